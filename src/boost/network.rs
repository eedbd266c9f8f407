//! A boosted classifier as plain parameters: what a fit makes, a file holds and predict compiles.

use crate::error::Result;
use crate::memory;

/// A value that a filter reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Node {
    /// A column of the members' joined columns.
    Feature(u32),
    /// The sum of the image's pixels that are neither below nor to the right of this one.
    Integral(u32),
    /// An earlier unit's output, -1 or +1.
    Unit(u32),
}

impl Node {
    /// Its place when features, integrals and units are numbered in that order.
    pub fn number(self, features: usize) -> usize {
        match self {
            Self::Feature(column) => column as usize,
            Self::Integral(pixel) => features + pixel as usize,
            Self::Unit(unit) => 2 * features + unit as usize,
        }
    }

    pub(super) fn from_number(number: u32, features: u32) -> Self {
        match number / features {
            0 => Self::Feature(number),
            1 => Self::Integral(number - features),
            _ => Self::Unit(number - 2 * features),
        }
    }

    pub(super) fn unit(self) -> Option<usize> {
        if let Self::Unit(unit) = self { Some(unit as usize) } else { None }
    }
}

/// One term of a filter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    /// What is read.
    pub node: Node,
    /// What it is multiplied by.
    pub weight: f32,
}

/// Where a split hangs in its tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// The earlier unit that sends rows to it.
    pub parent: u32,
    /// Whether those are the rows above that unit's threshold.
    pub above: bool,
}

/// A threshold on a filter. Its output is +1 above the threshold, and -1 elsewhere.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Unit {
    /// The filter. With no terms it is 0, and the unit is a constant.
    pub terms: Vec<Term>,
    /// The threshold.
    pub threshold: f32,
    /// The weight of its votes. It is 0 for a unit that only supplies other units.
    pub alpha: f32,
    /// A vote per class for the rows whose output is -1, and then one per class for +1. Each is -1 or +1, or
    /// 0 on a side that a tree splits further.
    pub votes: Vec<i8>,
    /// For a tree's inner split, the rows that it votes on.
    pub branch: Option<Branch>,
    /// The round that added it, from 0.
    pub round: u32,
    /// Its layer, from 0. Under soft growth that is one more than the highest that it reads.
    pub layer: u32,
}

impl Unit {
    /// The units whose outputs its filter reads.
    pub(super) fn inputs(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().filter_map(|term| term.node.unit())
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(Self { terms: memory::copied(&self.terms)?, votes: memory::copied(&self.votes)?, ..*self })
    }
}

/// Units in the order of their rounds. Each reads only units before it.
pub(super) struct Network {
    pub units: Vec<Unit>,
    /// The scores are divided by this before the softmax.
    pub temperature: f32,
}

impl Network {
    pub fn rounds(&self) -> usize {
        self.units.last().map_or(0, |unit| unit.round as usize + 1)
    }

    /// A copy with only the first `rounds` rounds.
    pub fn first_rounds(&self, rounds: usize) -> Result<Self> {
        let kept = self.units.partition_point(|unit| (unit.round as usize) < rounds);
        let mut units = memory::with_capacity(kept)?;
        for unit in &self.units[..kept] {
            units.push(unit.try_clone()?);
        }
        Ok(Self { units, ..*self })
    }

    /// Drops the units that neither vote nor lead to one that does.
    pub fn prune(&mut self) -> Result<()> {
        let mut needed = memory::collect(self.units.iter().map(|unit| unit.alpha > 0.0))?;
        for (index, unit) in self.units.iter_mut().enumerate().rev() {
            if unit.alpha == 0.0 {
                unit.branch = None;
            }
            if needed[index] {
                unit.inputs().for_each(|input| needed[input] = true);
            }
        }
        let places = memory::collect(
            needed.iter().scan(0, |kept, &needed| Some(std::mem::replace(kept, *kept + u32::from(needed)))),
        )?;
        let mut needed = needed.into_iter();
        self.units.retain(|_| needed.next() == Some(true));
        for unit in &mut self.units {
            let inputs = unit.terms.iter_mut().filter_map(|term| match &mut term.node {
                Node::Unit(input) => Some(input),
                _ => None,
            });
            for place in inputs.chain(unit.branch.as_mut().map(|branch| &mut branch.parent)) {
                *place = places[*place as usize];
            }
        }
        Ok(())
    }
}

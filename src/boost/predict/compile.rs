//! Turns a network into the program that predict runs.

use std::ops::Range;

use super::one_row::Fork;
use super::tables::{Stump, Tables, narrowed};
use crate::boost::file::Shape;
use crate::boost::network::{Network, Node, Term, Unit};
use crate::error::Result;
use crate::memory;
use crate::simd::*;

/// A bit per row of a block.
pub(super) type Bits = u32;

/// A term whose node is a place in the block's buffer of nodes.
#[derive(Clone, Copy)]
pub(super) struct Read {
    pub place: u32,
    pub weight: f32,
}

/// A filter, with the thresholds of all the units that share it.
pub(super) struct Sum {
    pub reads: Range<usize>,
    pub tests: Range<usize>,
}

pub(super) enum Step {
    Sum(Sum),
    /// A unit that reads two units: its output for each of theirs, as all bits or none.
    Logic {
        slot: u32,
        inputs: [u32; 2],
        truth: [[Bits; 2]; 2],
    },
    /// Writes a unit's outputs among the nodes, for the sums that read it.
    Spread {
        slot: u32,
        place: u32,
    },
}

/// Each unit that is not folded into the tables has a slot, which holds the rows on each side of it.
pub(in crate::boost) struct Program {
    /// The scores of a row that is above no threshold.
    pub bias: Vec<Line>,
    pub(super) tables: Tables,
    pub(super) steps: Vec<Step>,
    pub(super) reads: Vec<Read>,
    /// A threshold and its unit's slot.
    pub tests: Vec<(f32, u32)>,
    /// A tree's inner split, its parent, and the parent's side that leads to it.
    pub branches: Vec<(u32, u32, bool)>,
    /// The same tests and branches by slot, for one row. Empty if any unit reads another's output.
    pub(super) forks: Vec<Fork>,
    /// For each line of classes and each slot, what the rows above its threshold gain.
    pub gains: Vec<Line>,
    pub slots: usize,
    /// The nodes in the buffer: features, integrals, and then spread units.
    pub places: usize,
    pub reads_integrals: bool,
    pub inverse_temperature: f32,
}

impl Program {
    /// A network without units answers with the `prior`.
    pub fn new(network: &Network, shape: Shape, prior: &[f32]) -> Result<Self> {
        let (units, classes) = (&network.units[..], shape.classes);
        let (mut bias, gains) = fold_votes(units, classes)?;
        if units.is_empty() {
            let scores = prior.iter().map(|&share| f64::from(share.max(1e-30).ln() * network.temperature));
            bias = memory::collect(scores)?;
        }
        let gains_of = |unit: usize| &gains[unit * classes..][..classes];

        let mut is_read = memory::filled(units.len(), false)?;
        for unit in units {
            unit.inputs()
                .chain(unit.branch.map(|at| at.parent as usize))
                .for_each(|input| is_read[input] = true);
        }
        let (mut stumps, mut slotted) =
            (memory::with_capacity(units.len())?, memory::with_capacity(units.len())?);
        let mut slot_of = memory::zeroed::<u32>(units.len())?;
        for (index, unit) in units.iter().enumerate() {
            match unit.terms[..] {
                _ if is_read[index] || unit.branch.is_some() => slotted.push(index),
                [] if unit.threshold < 0.0 => {
                    bias.iter_mut().zip(gains_of(index)).for_each(|(sum, gain)| *sum += gain)
                }
                [Term { node: Node::Feature(feature), weight: 1.0 }] => {
                    stumps.push(Stump { feature, threshold: unit.threshold, steps: gains_of(index) });
                }
                _ => slotted.push(index),
            }
            slot_of[index] = slotted.len().saturating_sub(1) as u32;
        }

        let mut packed = memory::with_capacity(lines_for(classes) * slotted.len())?;
        for first in (0..classes).step_by(LANES) {
            packed.extend(slotted.iter().map(|&unit| narrowed(&gains_of(unit)[first..])));
        }
        let branches = slotted.iter().filter_map(|&unit| {
            units[unit].branch.map(|at| (slot_of[unit], slot_of[at.parent as usize], at.above))
        });
        let reads_integrals =
            units.iter().flat_map(|unit| &unit.terms).any(|term| matches!(term.node, Node::Integral(_)));
        let mut program = Self {
            bias: memory::collect(bias.chunks(LANES).map(narrowed))?,
            tables: Tables::new(&mut stumps, classes)?,
            steps: Vec::new(),
            reads: memory::with_capacity(slotted.iter().map(|&unit| units[unit].terms.len()).sum())?,
            tests: memory::with_capacity(slotted.len())?,
            branches: memory::collect(branches)?,
            forks: Vec::new(),
            gains: packed,
            slots: slotted.len(),
            places: shape.features * (1 + usize::from(reads_integrals)),
            reads_integrals,
            inverse_temperature: network.temperature.recip(),
        };
        program.schedule(units, &slotted, &slot_of, shape.features)?;
        if units.iter().all(|unit| unit.inputs().next().is_none()) {
            program.list_forks()?;
        }
        Ok(program)
    }

    fn list_forks(&mut self) -> Result<()> {
        self.forks = memory::zeroed(self.slots)?;
        for (index, step) in self.steps.iter().enumerate() {
            let Step::Sum(filter) = step else { continue };
            for &(threshold, slot) in &self.tests[filter.tests.clone()] {
                self.forks[slot as usize] = Fork { step: index as u32, threshold, gate: 0 };
            }
        }
        for &(slot, parent, above) in &self.branches {
            self.forks[slot as usize].gate = 1 + 2 * parent + u32::from(above);
        }
        Ok(())
    }

    /// First come the filters that read no unit, each once, and by length so that their loops are foreseen.
    fn schedule(
        &mut self,
        units: &[Unit],
        slotted: &[usize],
        slot_of: &[u32],
        features: usize,
    ) -> Result<()> {
        let is_upper = |unit: &usize| units[*unit].inputs().next().is_some();
        let mut lower = memory::collect(slotted.iter().copied().filter(|unit| !is_upper(unit)))?;
        let filter = |unit: usize| units[unit].terms.iter().map(|term| (term.node, term.weight.to_bits()));
        lower.sort_unstable_by(|&a, &b| {
            filter(a).len().cmp(&filter(b).len()).then_with(|| filter(a).cmp(filter(b)))
        });
        let upper = memory::collect(slotted.iter().copied().filter(is_upper))?;
        let mut place_of = memory::filled(units.len(), None)?;

        for sharing in lower.chunk_by(|&a, &b| filter(a).eq(filter(b))).chain(upper.chunks(1)) {
            let (unit, slot) = (&units[sharing[0]], slot_of[sharing[0]]);
            if let [
                Term { node: Node::Unit(a), weight: first },
                Term { node: Node::Unit(b), weight: second },
            ] = unit.terms[..]
            {
                let truth = [-first, first]
                    .map(|a| [-second, second].map(|b| if a + b > unit.threshold { !0 } else { 0 }));
                let inputs = [a, b].map(|input| slot_of[input as usize]);
                memory::push(&mut self.steps, Step::Logic { slot, inputs, truth })?;
                continue;
            }
            let (first_read, first_test) = (self.reads.len(), self.tests.len());
            for &Term { node, weight } in &unit.terms {
                if let Some(input) = node.unit().filter(|&input| place_of[input].is_none()) {
                    place_of[input] = Some(self.places);
                    memory::push(
                        &mut self.steps,
                        Step::Spread { slot: slot_of[input], place: self.places as u32 },
                    )?;
                    self.places += 1;
                }
                let place = node.unit().and_then(|input| place_of[input]).unwrap_or(node.number(features));
                self.reads.push(Read { place: place as u32, weight });
            }
            self.tests.extend(sharing.iter().map(|&unit| (units[unit].threshold, slot_of[unit])));
            let sum = Sum { reads: first_read..self.reads.len(), tests: first_test..self.tests.len() };
            memory::push(&mut self.steps, Step::Sum(sum))?;
        }
        Ok(())
    }

    /// Roughly what one row of a large batch costs.
    pub fn row_nanoseconds(&self) -> f64 {
        self.tables.nanoseconds() + 0.03 * self.reads.len() as f64 + 0.15 * self.gains.len() as f64
    }
}

/// The bias, and units × classes of gains, that score a row as the votes do. What a unit gives below its
/// threshold goes to all the rows that reach it, and so into its parent's side or the bias.
fn fold_votes(units: &[Unit], classes: usize) -> Result<(Vec<f64>, Vec<f64>)> {
    let (mut bias, mut gains) =
        (memory::zeroed::<f64>(classes)?, memory::zeroed::<f64>(units.len() * classes)?);
    let mut belows = memory::zeroed::<f64>(units.len() * classes)?;
    for (index, unit) in units.iter().enumerate().rev() {
        for class in 0..classes {
            let [below, above] =
                [class, classes + class].map(|vote| f64::from(unit.alpha) * f64::from(unit.votes[vote]));
            let below = below + belows[index * classes + class];
            gains[index * classes + class] += above - below;
            match unit.branch {
                Some(at) if at.above => gains[at.parent as usize * classes + class] += below,
                Some(at) => belows[at.parent as usize * classes + class] += below,
                None => bias[class] += below,
            }
        }
    }
    Ok((bias, gains))
}

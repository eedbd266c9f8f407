//! What one layer offers each round: stumps, and a pool of generated filters in which the strongest survive.

use rand::RngExt;

use super::candidate::Candidate;
use super::generator::Generator;
use super::inputs::Inputs;
use super::measure::Measure;
use super::search::Cut;
use super::table::{Outputs, Table};
use super::{Rng, round_work};
use crate::boost::network::{Node, Term};
use crate::boost::options::Filter;
use crate::boost::recipe::Recipe;
use crate::context::Context;
use crate::error::Result;
use crate::memory;

pub(super) struct Layer<'a> {
    pub inputs: Inputs,
    /// The rounds that it holds.
    pub size: usize,
    pub has_free_filter: bool,
    /// The families that are drawn at random.
    families: Vec<Filter>,
    /// The first `offered_stumps` are on offer this round. Each has its edge in the last search.
    stumps: Vec<(&'a Candidate, f32)>,
    offered_stumps: usize,
    pool: Vec<Candidate>,
}

impl<'a> Layer<'a> {
    /// With `stumps`, which are prepared once for the whole fit, they stand for the single filters.
    pub fn new(recipe: &Recipe, filters: &[Filter], stumps: &'a [Candidate]) -> Result<Self> {
        let is_drawn =
            |filter: &Filter| *filter != Filter::Free && (*filter != Filter::Single || stumps.is_empty());
        let stumps = memory::collect(
            stumps.iter().filter(|stump| !stump.thresholds.is_empty()).map(|stump| (stump, 0.0)),
        )?;
        Ok(Self {
            inputs: Inputs::default(),
            size: 0,
            has_free_filter: filters.contains(&Filter::Free),
            families: filters.iter().copied().filter(is_drawn).collect(),
            offered_stumps: recipe.stumps.min(stumps.len()),
            stumps,
            pool: Vec::new(),
        })
    }

    /// Whether it offers the same every round, so that one fruitless round means that all would be.
    pub fn is_exhaustive(&self) -> bool {
        self.families.is_empty() && !self.has_free_filter && self.offered_stumps == self.stumps.len()
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.stumps[..self.offered_stumps].iter().map(|(stump, _)| *stump).chain(&self.pool)
    }

    /// Takes note of how its [`Self::candidates`] did.
    pub fn record(&mut self, cuts: &[Cut]) {
        let stumps = self.stumps[..self.offered_stumps].iter_mut().map(|(_, merit)| merit);
        let merits = stumps.chain(self.pool.iter_mut().map(|candidate| &mut candidate.merit));
        merits.zip(cuts).for_each(|(merit, cut)| *merit = cut.gain);
    }

    pub fn remove_input(&mut self, node: Node) {
        self.inputs.remove(node);
        self.pool.retain(|candidate| candidate.terms.iter().all(|term| term.node != node));
    }

    /// Draws this round's offer. New filters, with `free` among them, take the places of the weakest quarter.
    /// Stumps need no preparing, so only their strongest quarter stays.
    pub fn renew(
        &mut self,
        context: &mut Context,
        (recipe, table, measure): (&Recipe<'a>, &Table, &Measure<'a>),
        outputs: &[Outputs],
        free: Option<Vec<Term>>,
        rng: &mut Rng,
    ) -> Result<()> {
        if self.offered_stumps < self.stumps.len() {
            self.stumps[..self.offered_stumps].sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
            for place in self.offered_stumps / 4..self.offered_stumps {
                let drawn = rng.random_range(place..self.stumps.len());
                self.stumps.swap(place, drawn);
            }
        }
        let places =
            if self.families.is_empty() || self.inputs.nodes().is_empty() { 0 } else { recipe.candidates };
        self.pool.sort_unstable_by(|a, b| b.merit.total_cmp(&a.merit));
        let kept = self.pool.len().min(places - places.div_ceil(4));

        let mut filters = memory::with_capacity(places - kept + 1)?;
        for _ in kept..places {
            let (family, anchor) =
                (self.families[rng.random_range(0..self.families.len())], self.anchor(kept, rng));
            filters.push(
                Generator { recipe, table, measure, inputs: &mut self.inputs, rng }.draw(family, anchor)?,
            );
        }
        filters.extend(free);
        let terms = filters.iter().map(Vec::len).sum::<usize>() / filters.len().max(1);
        let item_nanoseconds = 2000.0 + table.rows as f64 * (0.4 + 0.05 * terms as f64);
        let work = round_work(filters.len(), 1, item_nanoseconds);

        memory::reserve(&mut self.pool, kept + filters.len())?;
        self.pool.resize_with(kept + filters.len(), Candidate::default);
        self.pool[kept..].iter_mut().zip(filters).for_each(|(candidate, terms)| candidate.terms = terms);
        let level = context.level();
        context.run(work, &mut self.pool[kept..], |_, candidate, scratch| {
            candidate[0].prepare(level, table, outputs, scratch)
        })
    }

    /// The input that a new filter is drawn around: half of the time, one that a strong filter reads.
    fn anchor(&self, kept: usize, rng: &mut Rng) -> usize {
        let nodes = self.inputs.nodes();
        if kept > 0 && rng.random() {
            let terms = &self.pool[rng.random_range(0..kept.div_ceil(8))].terms;
            let term = terms.get(rng.random_range(0..terms.len().max(1)));
            if let Some(index) = term.and_then(|term| nodes.binary_search(&term.node).ok()) {
                return index;
            }
        }
        rng.random_range(0..nodes.len())
    }
}

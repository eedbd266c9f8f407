//! The one loop of AdaBoost.MH. Stumps, trees, filters and hierarchies differ only in what it is offered.

use rand::SeedableRng;

use super::growth::Schedule;
use super::held_out::Tally;
use super::layer::Layer;
use super::ledger::{Ballot, Ledger};
use super::measure::Measure;
use super::search::{Cut, Memory, Search, Sums};
use super::table::Outputs;
use super::weights::Weights;
use super::{Prepared, Rng, perceptron, replacement, tree};
use crate::boost::network::{Branch, Node, Unit};
use crate::boost::options::{Filter, Growth};
use crate::context::Context;
use crate::error::Result;
use crate::memory;
use crate::simd::lines_for;

/// An edge below this is rounding.
const EDGE_ROUNDING: f64 = 1e-6;
/// Sampled filters get this many fruitless rounds in a row before they count as spent.
const IDLE_ROUNDS: usize = 25;
/// On few rows, a tree of sampled filters is often right about them all by luck, and would outvote every other
/// round. So it counts as wrong about half a row, and only this many of them end the fit.
const PERFECT_TREES: usize = 100;

#[derive(PartialEq)]
enum Outcome {
    Added,
    /// The round's learner leaves nothing to learn.
    Final,
    Nothing,
}

/// A round's weak learner, before it has votes.
struct Proposal {
    layer: usize,
    /// Each with the leaves below and above its threshold, and its outputs if a layer may read them.
    splits: Vec<(Unit, [Option<u8>; 2], Outputs)>,
}

pub(super) struct Booster<'a> {
    prepared: &'a Prepared<'a>,
    measure: Measure<'a>,
    row_weights: Vec<f32>,
    rng: Rng,
    ledger: Ledger,
    schedule: Schedule<'a>,
    layers: Vec<Layer<'a>>,
    /// A full layer that failed to swap sits out until another has added a unit, or all have failed.
    resting: Vec<usize>,
    units: Vec<Unit>,
    outputs: Vec<Outputs>,
    /// The rows that have weight.
    rows: Vec<u32>,
    /// The weights of the rows last drawn, if any ever are.
    sample: Weights,
    leaf_of_row: Vec<u8>,
    /// Per leaf of a tree.
    sums: Vec<Sums>,
    round: usize,
    /// The latest rounds that added nothing.
    idle: usize,
    perfect_trees: usize,
    has_ended: bool,
}

impl<'a> Booster<'a> {
    /// A run on the rows that have weight here. It tallies the fit's other rows.
    pub fn new(prepared: &'a Prepared<'a>, row_weights: Vec<f32>, seed: u64) -> Result<Self> {
        let Prepared { recipe, table, labels, classes, ref stumps, .. } = *prepared;
        let schedule = Schedule::new(recipe);
        let mut layers = memory::with_capacity(recipe.layers)?;
        layers.push(Layer::new(recipe, &recipe.filters, stumps)?);
        for _ in 1..recipe.layers {
            layers.push(Layer::new(recipe, &recipe.upper_filters, &[])?);
        }
        for layer in &mut layers[schedule.readers_of_features()] {
            let features = (0..table.features as u32).map(Node::Feature);
            features.filter(|&node| table.scale(node) > 0.0).try_for_each(|node| layer.inputs.push(node))?;
        }
        let mut ledger = Ledger {
            weights: Weights::zeros(table.rows, classes)?,
            tally: Tally::new(&prepared.row_weights, &row_weights, classes)?,
            rate: recipe.rate,
        };
        ledger.restart(labels, &row_weights);
        let rows = memory::collect((0..table.rows as u32).filter(|&row| row_weights[row as usize] > 0.0))?;
        let draws_rows = rows.len() > recipe.search_rows || recipe.uses(Filter::Free);
        Ok(Self {
            prepared,
            measure: Measure::new(&prepared.geometry),
            row_weights,
            rng: Rng::seed_from_u64(seed),
            ledger,
            schedule,
            layers,
            resting: Vec::new(),
            units: Vec::new(),
            outputs: Vec::new(),
            rows,
            sample: Weights::zeros(if draws_rows { table.rows } else { 0 }, classes)?,
            leaf_of_row: memory::zeroed(table.rows)?,
            sums: memory::filled(recipe.leaves, Sums::new())?,
            round: 0,
            idle: 0,
            perfect_trees: 0,
            has_ended: false,
        })
    }

    pub fn rounds(&self) -> usize {
        self.round
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn tally(&self) -> &Tally {
        &self.ledger.tally
    }

    pub fn into_units(self) -> Vec<Unit> {
        self.units
    }

    /// One round.
    pub fn step(&mut self, context: &mut Context) -> Result<()> {
        if self.schedule.is_due(self.round, &self.layers) {
            self.advance();
        }
        let mut open = self.schedule.open_layers(&self.layers);
        if open.iter().all(|layer| self.resting.contains(layer)) {
            self.resting.clear();
        }
        let is_exhaustive = self.resting.is_empty() && self.is_exhaustive(&open);
        open.retain(|layer| !self.resting.contains(layer));
        let outcome = match self.propose(context, &open)? {
            Some(proposal) => self.settle(context, proposal, is_exhaustive)?,
            None => Outcome::Nothing,
        };
        self.round += 1;
        self.idle = if outcome == Outcome::Nothing { self.idle + 1 } else { 0 };
        let is_spent = self.idle >= if is_exhaustive { 1 } else { IDLE_ROUNDS };
        self.has_ended =
            outcome == Outcome::Final || (is_spent && (self.units.is_empty() || !self.advance()));
        Ok(())
    }

    /// Starts the next layer or ends the warm-up, and says whether there was any such thing left to do.
    fn advance(&mut self) -> bool {
        if !self.schedule.advance() {
            return false;
        }
        if self.prepared.recipe.options.preprocessing {
            self.units.iter_mut().for_each(|unit| unit.alpha = 0.0);
            self.ledger.restart(self.prepared.labels, &self.row_weights);
        }
        self.idle = 0;
        true
    }

    /// Whether these layers would find the same again, as long as the weights stay.
    fn is_exhaustive(&self, open: &[usize]) -> bool {
        self.rows.len() <= self.prepared.recipe.search_rows
            && open.iter().all(|&layer| self.layers[layer].is_exhaustive())
    }

    fn renew(&mut self, context: &mut Context, layer: usize) -> Result<()> {
        let Prepared { recipe, table, .. } = *self.prepared;
        let layer = &mut self.layers[layer];
        let mut free = None;
        if layer.has_free_filter && !layer.inputs.nodes().is_empty() {
            let rows =
                self.ledger.weights.draw(context, perceptron::ROWS, &mut self.rng, &mut self.sample)?;
            let search = Search { weights: &self.sample, rows: &rows, is_whole: false };
            let inputs = (layer.inputs.nodes(), &self.outputs[..]);
            free = Some(perceptron::learn(context.level(), table, inputs, search, &mut self.rng)?);
        }
        layer.renew(context, (recipe, table, &self.measure), &self.outputs, free, &mut self.rng)
    }

    /// The best learner that the `open` layers offer. It leaves its partition in `leaf_of_row`.
    fn propose(&mut self, context: &mut Context, open: &[usize]) -> Result<Option<Proposal>> {
        let recipe = self.prepared.recipe;
        open.iter().try_for_each(|&layer| self.renew(context, layer))?;
        let weights = &self.ledger.weights;
        let whole = Search { weights, rows: &self.rows, is_whole: true };
        let drawn;
        let search = if self.rows.len() > recipe.search_rows {
            drawn = weights.draw(context, recipe.search_rows, &mut self.rng, &mut self.sample)?;
            Search { weights: &self.sample, rows: &drawn, is_whole: false }
        } else {
            whole
        };

        let mut best: Option<(usize, (usize, Cut))> = None;
        for &layer in open {
            let candidates = memory::collect(self.layers[layer].candidates())?;
            let memory = Memory { kept: (recipe.leaves > 2).then_some(&mut self.sums[1]), parent: None };
            let [cuts, _] = search.run(context, &candidates, memory)?;
            let root = match search.is_whole || recipe.leaves > 2 {
                true => Cut::best(&cuts),
                false => whole.run_final(context, &candidates, &cuts)?,
            };
            self.layers[layer].record(&cuts);
            let is_best = |(_, cut): &(usize, Cut)| best.is_none_or(|(_, (_, best))| cut.gain > best.gain);
            if let Some(root) = root.filter(is_best) {
                best = Some((layer, root));
                self.sums.swap(0, 1);
            }
        }
        let Some((layer, root)) = best else { return Ok(None) };

        let blank = Unit {
            terms: Vec::new(),
            threshold: -1.0,
            alpha: 0.0,
            votes: Vec::new(),
            branch: None,
            round: self.round as u32,
            layer: layer as u32,
        };
        let keeps_outputs = recipe.layers > 1 || recipe.options.replacement;
        let constant_edge: f32 = weights.sums.iter().map(|sum| sum.abs()).sum();
        if recipe.leaves == 2 && constant_edge > root.1.gain + EDGE_ROUNDING as f32 {
            self.leaf_of_row.fill(1);
            let outputs =
                memory::filled(if keeps_outputs { lines_for(self.leaf_of_row.len()) } else { 0 }, !0)?;
            return Ok(Some(Proposal { layer, splits: vec![(blank, [Some(0), Some(1)], outputs)] }));
        }
        let candidates = memory::collect(self.layers[layer].candidates())?;
        let grown = tree::grow(context, search, &candidates, root, &mut self.sums, &mut self.leaf_of_row)?;
        let (first, mut splits) = (self.units.len() as u32, memory::with_capacity(grown.len())?);
        for tree::Split { candidate, cut, branch, leaves } in grown {
            let unit = Unit {
                terms: memory::copied(&candidate.terms)?,
                threshold: candidate.thresholds[usize::from(cut)],
                branch: branch.map(|branch| Branch { parent: first + branch.parent, ..branch }),
                ..blank.clone()
            };
            splits.push((unit, leaves, if keeps_outputs { candidate.outputs(cut)? } else { Vec::new() }));
        }
        Ok(Some(Proposal { layer, splits }))
    }

    /// Gives the proposal its votes and adds it, if it has an edge and there is room.
    fn settle(
        &mut self,
        context: &mut Context,
        Proposal { layer, splits }: Proposal,
        is_exhaustive: bool,
    ) -> Result<Outcome> {
        let Prepared { recipe, classes, .. } = *self.prepared;
        let mut ballot = if self.layers[layer].size < recipe.layer_size {
            self.ledger.elect(context, &self.leaf_of_row, splits.len() + 1, recipe.leaves > 2)?
        } else {
            let (held, new) = ((&self.units[..], &self.outputs[..]), &splits[0].0);
            let Some((old, ballot)) =
                replacement::make_room(context, &mut self.ledger, held, new, &self.leaf_of_row)?
            else {
                self.resting.push(layer);
                return Ok(Outcome::Nothing);
            };
            self.units[old].alpha = 0.0;
            self.layers[layer].size -= 1;
            self.layers.iter_mut().for_each(|layer| layer.remove_input(Node::Unit(old as u32)));
            ballot
        };
        if ballot.edge < EDGE_ROUNDING {
            return Ok(Outcome::Nothing);
        }
        let mut is_final = ballot.edge == 1.0;
        if is_final && splits.len() > 1 && !is_exhaustive {
            ballot.alpha = self.ledger.alpha(1.0 - 1.0 / self.rows.len() as f64);
            self.perfect_trees += 1;
            is_final = self.perfect_trees == PERFECT_TREES;
        }
        let Ballot { ref votes, alpha, .. } = ballot;
        self.ledger.cast(context, &self.leaf_of_row, &ballot)?;
        self.layers[layer].size += 1;
        self.resting.clear();
        for (mut unit, leaves, outputs) in splits {
            (unit.alpha, unit.votes) = (alpha as f32, memory::zeroed(2 * classes)?);
            for (side, leaf) in unit.votes.chunks_exact_mut(classes).zip(leaves) {
                leaf.inspect(|&leaf| side.copy_from_slice(&votes[usize::from(leaf) * classes..][..classes]));
            }
            self.adopt(layer, unit, outputs)?;
        }
        Ok(if is_final { Outcome::Final } else { Outcome::Added })
    }

    /// Adds a unit to the network, and offers it to the layers that read `layer`.
    fn adopt(&mut self, layer: usize, mut unit: Unit, outputs: Outputs) -> Result<()> {
        let recipe = self.prepared.recipe;
        if recipe.options.growth == Growth::Soft {
            unit.layer = unit.inputs().map(|input| self.units[input].layer + 1).max().unwrap_or(0);
        }
        memory::push(&mut self.outputs, outputs)?;
        if recipe.layers > 1 {
            self.measure.add(&unit, &self.outputs)?;
        }
        let node = Node::Unit(self.units.len() as u32);
        for reader in self.schedule.readers_of(layer).filter(|_| !unit.terms.is_empty()) {
            self.layers[reader].inputs.push(node)?;
        }
        memory::push(&mut self.units, unit)
    }
}

//! Fits networks: it prepares the rows once, and boosts on them for each side fit and bagged copy.

mod booster;
mod candidate;
mod generator;
mod growth;
mod held_out;
mod histogram;
mod inputs;
mod layer;
mod ledger;
mod measure;
mod perceptron;
mod replacement;
mod search;
mod shapes;
mod table;
#[cfg(test)]
mod tests;
mod tree;
mod weights;

use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

use self::booster::Booster;
use self::candidate::Candidate;
use self::held_out::{Judge, Keep, Verdict};
use self::histogram::RowLists;
use self::measure::Measure;
use self::table::Table;
use self::weights::Weights;
use super::network::Network;
use super::options::{Calibration, Filter};
use super::recipe::Recipe;
use crate::context::{Context, Progress, Work};
use crate::data::FitData;
use crate::error::{Result, ensure};
use crate::memory;
use crate::metrics::Estimate;

pub(super) struct Fitted {
    pub networks: Vec<Network>,
    /// Per feature.
    pub means: Vec<f32>,
    pub estimate: Option<Estimate>,
}

/// What every run of the booster on these rows shares. Rows are left out of a run by a weight of 0.
struct Prepared<'a> {
    recipe: &'a Recipe<'a>,
    table: &'a Table,
    labels: &'a [i32],
    classes: usize,
    /// One per feature, or none if the first layer has no single filters.
    stumps: Vec<Candidate>,
}

struct Fit<'a, 'b, 'c, 'd> {
    context: &'b mut Context,
    prepared: &'a Prepared<'a>,
    measure: Measure<'a>,
    row_weights: Vec<f32>,
    progress: Progress<'c, 'd>,
    rng: Rng,
}

/// A loop within a round. These follow each other so closely that the helpers are still awake, which makes much
/// shorter ones worth sharing.
fn round_work(items: usize, chunk: usize, item_nanoseconds: f64) -> Work {
    Work { items, chunk, item_nanoseconds: 8.0 * item_nanoseconds }
}

pub(super) fn fit(
    context: &mut Context,
    data: &FitData,
    classes: usize,
    recipe: &Recipe,
    mut progress: Progress,
) -> Result<Fitted> {
    let (options, labels, level) = (recipe.options, data.labels, context.level());
    progress.report("reading", 0.0)?;
    let table = Table::new(context, data, options.image.filter(|_| recipe.uses(Filter::Haar)))?;
    let items = if recipe.filters.contains(&Filter::Single) { table.features } else { 0 };
    let work = Work { items, chunk: 1, item_nanoseconds: 10.0 * table.rows as f64 };
    let (bins, searches_all_rows) = (recipe.bins, table.rows <= recipe.search_rows);
    let stumps = context.map(work, |feature, scratch| {
        let mut stump = Candidate::stump(level, &table, feature.start, (labels, classes), bins, scratch)?;
        if searches_all_rows {
            stump.lists = Some(RowLists::new(&stump.bins[..table.rows], Weights::width_for(classes))?);
        }
        Ok(stump)
    })?;
    let prepared = Prepared { recipe, table: &table, labels, classes, stumps };
    let mut fit = Fit {
        context,
        prepared: &prepared,
        measure: Measure::new(level, recipe, &table, labels, classes)?,
        row_weights: options.row_weights.map_or_else(|| memory::filled(table.rows, 1.0), memory::copied)?,
        progress,
        rng: Rng::seed_from_u64(options.seed),
    };
    let (networks, estimate) = match options.bags {
        Some(bags) => ((0..bags).map(|bag| fit.bagged_copy(bag, bags)).collect::<Result<_>>()?, None),
        None => fit.single().map(|(network, estimate)| (vec![network], estimate))?,
    };
    Ok(Fitted { networks, means: memory::copied(&table.means)?, estimate })
}

impl Fit<'_, '_, '_, '_> {
    /// A network on all rows, after a side fit if anything is to be chosen on held-out rows.
    fn single(&mut self) -> Result<(Network, Option<Estimate>)> {
        // The seeds come first, so that the side fit does not change what the main one draws.
        let (main_seed, side_seed) = (self.rng.random(), self.rng.random());
        let (mut rounds, mut verdict) = (self.prepared.recipe.rounds, None);
        let side_weights = held_out::without_a_tenth(self.prepared.labels, &self.row_weights, &mut self.rng)?;
        if let Some(mut judge) = self.judge(&side_weights)? {
            let side =
                self.boost((&side_weights, Some(&mut judge)), rounds, side_seed, ("side fit", 0, 1))?;
            let kept = *verdict.insert(judge.verdict(self.context.level(), side.rounds()));
            if kept.rounds < side.rounds() || self.prepared.recipe.options.patience.is_some() {
                rounds = kept.rounds;
            }
        }
        let row_weights = std::mem::take(&mut self.row_weights);
        let network = self.boost((&row_weights, None), rounds, main_seed, ("boosting", 0, 1))?;
        Ok((self.calibrated(network, verdict), verdict.map(|verdict| verdict.estimate)))
    }

    /// A network on a bootstrap sample. The rows that the sample leaves out take the place of a side fit.
    fn bagged_copy(&mut self, bag: usize, bags: usize) -> Result<Network> {
        let rows = memory::collect((0..self.row_weights.len()).filter(|&row| self.row_weights[row] > 0.0))?;
        let heaviest = self.row_weights.iter().copied().fold(0.0, f32::max);
        let mut sample = memory::zeroed::<f32>(self.row_weights.len())?;
        for _ in 0..rows.len() {
            let row = rows[self.rng.random_range(0..rows.len())];
            sample[row] += (self.row_weights[row] / heaviest).max(f32::MIN_POSITIVE);
        }
        let (mut judge, seed) = (self.judge(&sample)?, self.rng.random());
        let network =
            self.boost((&sample, judge.as_mut()), self.prepared.recipe.rounds, seed, ("bagging", bag, bags))?;
        let verdict = judge.map(|judge| judge.verdict(self.context.level(), network.rounds()));
        let network = network.first_rounds(verdict.map_or(usize::MAX, |verdict| verdict.rounds))?;
        Ok(self.calibrated(network, verdict))
    }

    /// A judge on the rows that `learned` leaves out, if the options need one and there are enough.
    fn judge(&self, learned: &[f32]) -> Result<Option<Judge>> {
        let Prepared { recipe: &Recipe { options, .. }, labels, classes, .. } = *self.prepared;
        let keep = match options.patience {
            Some(patience) => Keep::Best { patience },
            None if options.calibration == Calibration::None => return Ok(None),
            None if options.rounds.is_some() || options.preprocessing || options.replacement => Keep::Last,
            None => Keep::LastSound,
        };
        let judge = Judge::new(labels, classes, &self.row_weights, learned, keep)?;
        ensure!(
            judge.is_some() || options.patience.is_none(),
            InvalidData,
            "early stopping needs {} held-out rows, and {} rows leave too few",
            held_out::LEAST_ROWS,
            labels.len()
        );
        Ok(judge)
    }

    /// One run of the booster, which is number `run` of the `runs` in its `stage`.
    fn boost(
        &mut self,
        rows: (&[f32], Option<&mut Judge>),
        rounds: usize,
        seed: u64,
        (stage, run, runs): (&str, usize, usize),
    ) -> Result<Network> {
        let booster =
            Booster::new(self.context, self.prepared, &mut self.measure, rows, Rng::seed_from_u64(seed))?;
        let units = booster.run(rounds, |done| {
            self.progress.report(stage, (run as f64 + done as f64 / rounds as f64) / runs as f64)
        })?;
        // A score is half a log-odds against the rest. With two classes the other score supplies the other half.
        let mut network = Network { units, temperature: if self.prepared.classes == 2 { 1.0 } else { 0.5 } };
        network.prune()?;
        Ok(network)
    }

    fn calibrated(&self, network: Network, verdict: Option<Verdict>) -> Network {
        let verdict =
            verdict.filter(|_| self.prepared.recipe.options.calibration == Calibration::Temperature);
        Network { temperature: verdict.map_or(network.temperature, |verdict| verdict.temperature), ..network }
    }
}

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

use std::slice;

use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

use self::booster::Booster;
use self::candidate::Candidate;
use self::held_out::{Judge, Keep, Verdict};
use self::histogram::RowLists;
use self::measure::Geometry;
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
    /// Per class, its share of the rows' weight.
    pub prior: Vec<f32>,
    pub estimate: Option<Estimate>,
}

/// What every run of the booster on these rows shares. Rows are left out of a run by a weight of 0.
struct Prepared<'a> {
    recipe: &'a Recipe<'a>,
    table: &'a Table,
    labels: &'a [i32],
    classes: usize,
    row_weights: Vec<f32>,
    /// One per feature, or none if the first layer has no single filters.
    stumps: Vec<Candidate>,
    geometry: Geometry<'a>,
}

struct Fit<'a, 'b, 'c> {
    context: &'a mut Context,
    prepared: &'a Prepared<'a>,
    progress: Progress<'b, 'c>,
    rng: Rng,
}

/// A loop within a round. These follow each other so closely that the helpers are still awake, which makes
/// shorter ones worth sharing. Much shorter ones are not: every round moves the weights between the cores' caches.
fn round_work(items: usize, chunk: usize, item_nanoseconds: f64) -> Work {
    Work { items, chunk, item_nanoseconds: 2.0 * item_nanoseconds }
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
    let prepared = Prepared {
        recipe,
        table: &table,
        labels,
        classes,
        row_weights: options.row_weights.map_or_else(|| memory::filled(table.rows, 1.0), memory::copied)?,
        stumps,
        geometry: Geometry::new(level, recipe, &table, labels, classes)?,
    };
    let mut fit = Fit { context, prepared: &prepared, progress, rng: Rng::seed_from_u64(options.seed) };
    let (networks, estimate) = match options.bags {
        Some(bags) => ((0..bags).map(|bag| fit.bagged_copy(bag, bags)).collect::<Result<_>>()?, None),
        None => fit.single().map(|(network, estimate)| (vec![network], estimate))?,
    };
    Ok(Fitted { networks, means: memory::copied(&table.means)?, prior: prepared.prior()?, estimate })
}

impl Prepared<'_> {
    fn prior(&self) -> Result<Vec<f32>> {
        let mut sums = memory::zeroed::<f64>(self.classes)?;
        for (&label, &weight) in self.labels.iter().zip(&self.row_weights) {
            sums[label as usize] += f64::from(weight);
        }
        let total: f64 = sums.iter().sum();
        memory::collect(sums.iter().map(|sum| (sum / total) as f32))
    }
}

impl<'a> Fit<'a, '_, '_> {
    /// A network on all rows, after side fits if anything is to be chosen on held-out rows.
    fn single(&mut self) -> Result<(Network, Option<Estimate>)> {
        let Prepared { recipe, labels, ref row_weights, .. } = *self.prepared;
        // The seed comes first, so that the side fits do not change what the main one draws.
        let (seed, mut rounds, mut verdict) = (self.rng.random(), recipe.rounds, None);
        if self.keep().is_some() {
            let mut sides = Vec::new();
            for weights in held_out::side_weights(labels, row_weights, &mut self.rng)? {
                sides.push(Booster::new(self.prepared, weights, self.rng.random())?);
            }
            let judge = self.judge(&sides)?;
            if judge.is_some() {
                verdict = self.run(&mut sides, judge, rounds, ("side fit", 0, 1))?;
            }
            // Side fits that ran out of edge say nothing about where a fit on more rows should stop.
            let ran = sides.iter().map(Booster::rounds).max().unwrap_or(0);
            rounds = verdict.map(|verdict| verdict.rounds).filter(|&kept| kept < ran).unwrap_or(rounds);
        }
        let mut booster = Booster::new(self.prepared, memory::copied(row_weights)?, seed)?;
        self.run(slice::from_mut(&mut booster), None, rounds, ("boosting", 0, 1))?;
        let network = self.network(booster, verdict)?;
        // Without units the answer is the prior, which the held-out rows did not score.
        let estimate = verdict.filter(|_| !network.units.is_empty()).map(|verdict| verdict.estimate);
        Ok((network, estimate))
    }

    /// A network on a bootstrap sample. The rows that the sample leaves out take the place of a side fit.
    fn bagged_copy(&mut self, bag: usize, bags: usize) -> Result<Network> {
        let Prepared { recipe, ref row_weights, .. } = *self.prepared;
        let rows = memory::collect((0..row_weights.len()).filter(|&row| row_weights[row] > 0.0))?;
        let heaviest = row_weights.iter().copied().fold(0.0, f32::max);
        let mut sample = memory::zeroed::<f32>(row_weights.len())?;
        for _ in 0..rows.len() {
            let row = rows[self.rng.random_range(0..rows.len())];
            sample[row] += (row_weights[row] / heaviest).max(f32::MIN_POSITIVE);
        }
        let mut boosters = [Booster::new(self.prepared, sample, self.rng.random())?];
        let judge = self.judge(&boosters)?;
        let verdict = self.run(&mut boosters, judge, recipe.rounds, ("bagging", bag, bags))?;
        let [booster] = boosters;
        self.network(booster, verdict)?.first_rounds(verdict.map_or(usize::MAX, |verdict| verdict.rounds))
    }

    /// The round that held-out rows keep, if the options leave them anything to choose.
    fn keep(&self) -> Option<Keep> {
        let options = self.prepared.recipe.options;
        match options.patience {
            Some(_) => Some(Keep::Best),
            None if options.calibration == Calibration::None => None,
            None if options.rounds.is_some() || options.preprocessing || options.replacement => {
                Some(Keep::Last)
            }
            None => Some(Keep::LastSound),
        }
    }

    /// A judge on the rows that the boosters leave out, if the options need one and there are enough.
    fn judge(&self, boosters: &[Booster]) -> Result<Option<Judge>> {
        let Prepared { recipe, labels, classes, ref row_weights, .. } = *self.prepared;
        let Some(keep) = self.keep() else { return Ok(None) };
        let judge = Judge::new(
            boosters.iter().map(Booster::tally),
            (labels, classes),
            row_weights,
            (keep, recipe.options.patience.unwrap_or(0)),
        )?;
        ensure!(
            judge.is_some() || recipe.options.patience.is_none(),
            InvalidData,
            "early stopping needs {} held-out rows, and {} rows leave too few",
            held_out::LEAST_ROWS,
            labels.len()
        );
        Ok(judge)
    }

    /// Runs the boosters in step, as number `run` of the `runs` in a `stage`.
    fn run(
        &mut self,
        boosters: &mut [Booster<'a>],
        mut judge: Option<Judge>,
        rounds: usize,
        (stage, run, runs): (&str, usize, usize),
    ) -> Result<Option<Verdict>> {
        let (level, mut done) = (self.context.level(), 0);
        while done < rounds && !boosters.iter().all(Booster::has_ended) {
            self.progress.report(stage, (run as f64 + done as f64 / rounds as f64) / runs as f64)?;
            for booster in boosters.iter_mut().filter(|booster| !booster.has_ended()) {
                booster.step(self.context)?;
            }
            done += 1;
            let Some(judge) = &mut judge else { continue };
            if judge.is_due(done) {
                judge.hear(level, done, boosters.iter().map(Booster::tally));
            }
            if judge.has_heard_enough(done) {
                break;
            }
        }
        Ok(judge.map(|mut judge| judge.hear(level, done, boosters.iter().map(Booster::tally))))
    }

    fn network(&self, booster: Booster, verdict: Option<Verdict>) -> Result<Network> {
        let temperature = match verdict {
            Some(verdict) if self.prepared.recipe.options.calibration != Calibration::None => {
                verdict.temperature
            }
            // A score is half a log-odds against the rest. With two classes the other supplies the other half.
            _ if self.prepared.classes == 2 => 1.0,
            _ => 0.5,
        };
        let mut network = Network { units: booster.into_units(), temperature };
        network.prune()?;
        Ok(network)
    }
}

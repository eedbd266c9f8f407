//! Follows a fit on rows that it does not learn from, to choose its temperature and its number of rounds.

use rand::seq::SliceRandom;

use super::Rng;
use crate::calibrate::HeldOut;
use crate::error::Result;
use crate::memory;
use crate::metrics::{Estimate, EstimateBasis, first_largest};
use crate::simd::grid::{Grid, Order};
use crate::simd::*;

/// Fewer held-out rows than this say nothing.
pub(super) const LEAST_ROWS: usize = 5;
/// Side fits are repeated until they hold out this many rows, or every row.
const ENOUGH_ROWS: usize = 200;
const FOLDS: usize = 10;

/// The sums of votes on the rows that one run of the booster leaves out.
pub(super) struct Tally {
    rows: Vec<u32>,
    classes: usize,
    /// Rows × classes.
    scores: Vec<f32>,
}

impl Tally {
    /// For the rows that have weight in `all` and none in `learned`.
    pub fn new(all: &[f32], learned: &[f32], classes: usize) -> Result<Self> {
        let is_held_out = |&row: &u32| all[row as usize] > 0.0 && learned[row as usize] == 0.0;
        let rows = memory::collect((0..all.len() as u32).filter(is_held_out))?;
        Ok(Self { scores: memory::zeroed(rows.len() * classes)?, rows, classes })
    }

    pub fn restart(&mut self) {
        self.scores.fill(0.0);
    }

    pub fn add(&mut self, leaf_of_row: &[u8], votes: &[i8], alpha: f32) {
        for (scores, &row) in self.scores.chunks_exact_mut(self.classes).zip(&self.rows) {
            let votes = &votes[usize::from(leaf_of_row[row as usize]) * self.classes..];
            scores.iter_mut().zip(votes).for_each(|(score, &vote)| *score += alpha * f32::from(vote));
        }
    }
}

/// The row weights of each side fit, with another tenth of each class set to 0. One tenth of a small set
/// says too little, so that gets several.
pub(super) fn side_weights(labels: &[i32], row_weights: &[f32], rng: &mut Rng) -> Result<Vec<Vec<f32>>> {
    let mut rows = memory::collect((0..labels.len()).filter(|&row| row_weights[row] > 0.0))?;
    rows.shuffle(rng);
    rows.sort_unstable_by_key(|&row| labels[row]);
    let without = |fold: usize| {
        let mut kept = memory::copied(row_weights)?;
        rows.iter().skip(FOLDS - 1 - fold).step_by(FOLDS).for_each(|&row| kept[row] = 0.0);
        Ok(kept)
    };
    let folds = (FOLDS * ENOUGH_ROWS).div_ceil(rows.len()).min(FOLDS);
    (0..folds).map(without).collect()
}

/// How the held-out rows fared after some rounds.
#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub rounds: usize,
    pub temperature: f32,
    pub estimate: Estimate,
}

/// Which round of a fit is kept.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keep {
    Last,
    /// The last whose loss is not clearly above the least. The fit stops when that is long past.
    LastSound,
    /// That of least loss. The fit stops when it is as old as the patience.
    Best,
}

/// Hears the tallies of one or more runs as one set of rows.
pub(super) struct Judge {
    labels: Vec<u32>,
    weights: Vec<f32>,
    grid: Grid,
    scores: Vec<Line>,
    keep: Keep,
    // This and `kept` always hold values: Valgrind reports tests that the compiler hoists onto an empty one.
    patience: usize,
    least_loss: f64,
    last_hearing: usize,
    /// Of 0 rounds before the first hearing.
    kept: Verdict,
}

impl Judge {
    /// `None` if the tallies have too few rows.
    pub fn new<'a>(
        tallies: impl Iterator<Item = &'a Tally>,
        (labels, classes): (&[i32], usize),
        row_weights: &[f32],
        (keep, patience): (Keep, usize),
    ) -> Result<Option<Self>> {
        let mut rows = Vec::new();
        tallies.flat_map(|tally| &tally.rows).try_for_each(|&row| memory::push(&mut rows, row as usize))?;
        if rows.len() < LEAST_ROWS {
            return Ok(None);
        }
        let weights = || rows.iter().map(|&row| f64::from(row_weights[row]));
        let mean = weights().sum::<f64>() / rows.len() as f64;
        let grid = Grid::new(Order::RowsInLanes, rows.len(), classes);
        Ok(Some(Self {
            labels: memory::collect(rows.iter().map(|&row| labels[row] as u32))?,
            weights: memory::collect(weights().map(|weight| (weight / mean) as f32))?,
            grid,
            scores: memory::zeroed(grid.lines())?,
            keep,
            patience,
            least_loss: f64::INFINITY,
            last_hearing: 0,
            kept: Verdict {
                rounds: 0,
                temperature: 1.0,
                estimate: Estimate { basis: EstimateBasis::HeldOut, accuracy: 0.0, log_loss: 0.0 },
            },
        }))
    }

    /// Whether the rows are to be heard after this many rounds.
    pub fn is_due(&self, rounds: usize) -> bool {
        let longest_wait = match self.keep {
            Keep::Last => return false,
            Keep::LastSound => 20,
            Keep::Best => self.patience.min(20),
        };
        rounds >= self.last_hearing + (rounds / 10).clamp(1, longest_wait)
    }

    /// Whether more rounds would be wasted.
    pub fn has_heard_enough(&self, rounds: usize) -> bool {
        match self.keep {
            Keep::Last => false,
            Keep::LastSound => rounds >= 2 * self.kept.rounds + 200,
            Keep::Best => rounds >= self.kept.rounds + self.patience,
        }
    }

    /// Scores the tallies after `rounds` rounds, and gives the round to keep so far.
    pub fn hear<'a>(
        &mut self,
        level: Level,
        rounds: usize,
        tallies: impl Iterator<Item = &'a Tally>,
    ) -> Verdict {
        let Self { grid, ref labels, ref weights, .. } = *self;
        let mut right = 0.0;
        for (row, scores) in tallies.flat_map(|tally| tally.scores.chunks_exact(grid.columns)).enumerate() {
            grid.pack_row(&mut self.scores, row, scores);
            if first_largest(scores.iter().copied()).0 == labels[row] as usize {
                right += f64::from(weights[row]);
            }
        }
        let start = self.kept.temperature;
        let (temperature, log_loss) =
            HeldOut { grid, scores: &self.scores, labels, weights }.best_temperature(level, start);
        let rows = grid.rows as f64;
        let estimate =
            Estimate { basis: EstimateBasis::HeldOut, accuracy: (right / rows).min(1.0), log_loss };
        let allowance = match self.keep {
            Keep::Last => f64::INFINITY,
            // About one standard error of the difference between two rounds' losses.
            Keep::LastSound => (self.least_loss.max(1.0 / rows) / rows).sqrt() / 2.0,
            Keep::Best => 0.0,
        };
        if self.kept.rounds == 0 || log_loss < self.least_loss + allowance {
            self.kept = Verdict { rounds, temperature, estimate };
        }
        (self.least_loss, self.last_hearing) = (self.least_loss.min(log_loss), rounds);
        self.kept
    }
}

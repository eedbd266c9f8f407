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
    /// The last whose loss is not clearly above the least.
    LastSound,
    /// That of least loss. The fit stops when it is this many rounds old.
    Best {
        patience: usize,
    },
}

pub(super) struct Judge {
    rows: Vec<u32>,
    labels: Vec<u32>,
    weights: Vec<f32>,
    grid: Grid,
    scores: Vec<Line>,
    keep: Keep,
    least_loss: f64,
    last_hearing: usize,
    kept: Option<Verdict>,
}

/// The row weights with a tenth of each class set to 0.
pub(super) fn without_a_tenth(labels: &[i32], row_weights: &[f32], rng: &mut Rng) -> Result<Vec<f32>> {
    let mut rows = memory::collect((0..labels.len()).filter(|&row| row_weights[row] > 0.0))?;
    rows.shuffle(rng);
    rows.sort_by_key(|&row| labels[row]);
    let mut kept = memory::copied(row_weights)?;
    rows.iter().skip(9).step_by(10).for_each(|&row| kept[row] = 0.0);
    Ok(kept)
}

impl Judge {
    /// Judges on the rows that have weight in `all` and none in `learned`, if there are enough.
    pub fn new(
        labels: &[i32],
        classes: usize,
        all: &[f32],
        learned: &[f32],
        keep: Keep,
    ) -> Result<Option<Self>> {
        let is_held_out = |&row: &u32| all[row as usize] > 0.0 && learned[row as usize] == 0.0;
        let rows = memory::collect((0..labels.len() as u32).filter(is_held_out))?;
        if rows.len() < LEAST_ROWS {
            return Ok(None);
        }
        let weights = || rows.iter().map(|&row| f64::from(all[row as usize]));
        let (grid, mean) =
            (Grid::new(Order::RowsInLanes, rows.len(), classes), weights().sum::<f64>() / rows.len() as f64);
        Ok(Some(Self {
            labels: memory::collect(rows.iter().map(|&row| labels[row as usize] as u32))?,
            weights: memory::collect(weights().map(|weight| (weight / mean) as f32))?,
            rows,
            grid,
            scores: memory::zeroed(grid.lines())?,
            keep,
            least_loss: f64::INFINITY,
            last_hearing: 0,
            kept: None,
        }))
    }

    pub fn restart(&mut self) {
        self.scores.fill(Line::splat(0.0));
    }

    pub fn add(&mut self, leaf_of_row: &[u8], votes: &[i8], alpha: f32) {
        let classes = self.grid.columns;
        for (strip, rows) in self.scores.chunks_exact_mut(classes).zip(self.rows.chunks(LANES)) {
            for (lane, &row) in (0..LANES).zip(rows) {
                let votes = &votes[usize::from(leaf_of_row[row as usize]) * classes..];
                strip.iter_mut().zip(votes).for_each(|(line, &vote)| line.0[lane] += alpha * f32::from(vote));
            }
        }
    }

    /// Called after every round. It returns whether the fit should go on.
    pub fn after_round(&mut self, level: Level, rounds: usize) -> bool {
        let patience = match self.keep {
            Keep::Last => return true,
            Keep::LastSound => usize::MAX,
            Keep::Best { patience } => patience,
        };
        if rounds >= self.last_hearing + (rounds / 10).clamp(1, patience.min(20)) {
            self.hear(level, rounds);
        }
        self.kept.is_none_or(|kept| rounds - kept.rounds < patience)
    }

    fn hear(&mut self, level: Level, rounds: usize) -> Verdict {
        let Self { grid, ref scores, ref labels, ref weights, .. } = *self;
        let start = self.kept.map_or(1.0, |kept| kept.temperature);
        let (temperature, log_loss) =
            HeldOut { grid, scores, labels, weights }.best_temperature(level, start);
        let is_right = |&row: &usize| {
            let strip = &scores[row / LANES * grid.columns..][..grid.columns];
            first_largest(strip.iter().map(|line| line.0[row % LANES])).0 == labels[row] as usize
        };
        let right: f64 = (0..grid.rows).filter(is_right).map(|row| f64::from(weights[row])).sum();
        let estimate = Estimate {
            basis: EstimateBasis::HeldOut,
            accuracy: (right / grid.rows as f64).min(1.0),
            log_loss,
        };
        let verdict = Verdict { rounds, temperature, estimate };
        let allowance = match self.keep {
            Keep::Last => f64::INFINITY,
            // About one standard error of the difference between two rounds' losses.
            Keep::LastSound => (self.least_loss.max(1.0 / grid.rows as f64) / grid.rows as f64).sqrt() / 2.0,
            Keep::Best { .. } => 0.0,
        };
        if log_loss < self.least_loss + allowance {
            self.kept = Some(verdict);
        }
        (self.least_loss, self.last_hearing) = (self.least_loss.min(log_loss), rounds);
        verdict
    }

    /// The round to keep, of a fit that ended after `rounds`.
    pub fn verdict(mut self, level: Level, rounds: usize) -> Verdict {
        let last = self.hear(level, rounds);
        self.kept.unwrap_or(last)
    }
}

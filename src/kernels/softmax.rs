//! Sums of exponentials that stay in logs.

use crate::simd::grid::Grid;
use crate::simd::math::{exp, ln};
use crate::simd::*;

/// Stands for ln 0 where -inf would turn into NaN.
pub(crate) const LOG_ZERO: f32 = -1e30;

/// Turns each row of scores into probabilities, in place. Padding must be -inf.
#[inline(always)]
pub(crate) fn softmax_strip<S: Simd>(simd: S, grid: Grid, strip: &mut [Line]) {
    let top = strip_max(simd, grid, strip);
    let mut total = splat(simd, 0.0);
    for line in strip.iter_mut() {
        let term = exp(line.load(simd) - top);
        total += term;
        line.store(term);
    }
    scale_strip(simd, strip, grid.row_sum(total).max(f32::MIN_POSITIVE).recip());
}

/// Each row's largest value, or [`LOG_ZERO`].
#[inline(always)]
pub(crate) fn strip_max<S: Simd>(simd: S, grid: Grid, strip: &[Line]) -> Vector<S> {
    let mut top = splat(simd, LOG_ZERO);
    for line in strip {
        top = top.max(line.load(simd));
    }
    grid.row_max(top)
}

#[inline(always)]
pub(crate) fn scale_strip<S: Simd>(simd: S, strip: &mut [Line], factor: Vector<S>) {
    for line in strip {
        line.store(line.load(simd) * factor);
    }
}

/// A running ln Σ exp per cell, held as the largest term so far and the sum relative to it.
pub(crate) struct LogSums<'a> {
    pub largest: &'a mut [Line],
    relative: &'a mut [Line],
}

impl<'a> LogSums<'a> {
    pub fn start(largest: &'a mut [Line], relative: &'a mut [Line]) -> Self {
        largest.fill(Line::splat(LOG_ZERO));
        relative.fill(Line::splat(0.0));
        Self { largest, relative }
    }

    /// Adds exp(term + `log_weight`) to each cell, with one exponential.
    pub fn add(&mut self, level: Level, terms: &[Line], log_weight: f32) {
        dispatch!(level, simd => {
            for ((largest, relative), term) in self.largest.iter_mut().zip(self.relative.iter_mut()).zip(terms) {
                let (top, sum, term) = (largest.load(simd), relative.load(simd), term.load(simd) + log_weight);
                let new_top = top.max(term);
                let ratio = exp(top.min(term) - new_top);
                relative.store(term.simd_gt(top).select(sum.mul_add(ratio, 1.0), sum + ratio));
                largest.store(new_top);
            }
        });
    }

    /// The log of cell `line`'s sum; -inf if nothing was added.
    #[inline(always)]
    pub fn total<S: Simd>(&self, simd: S, line: usize) -> Vector<S> {
        self.largest[line].load(simd) + ln(self.relative[line].load(simd))
    }
}

/// Turns a grid of scores into probabilities, in place, and returns the summed log loss of the labels.
pub(crate) fn softmax_loss(level: Level, grid: Grid, scores: &mut [Line], labels: &[i32]) -> f64 {
    dispatch!(level, simd => {
        for strip in scores[..grid.lines()].chunks_exact_mut(grid.strip_lines()) {
            grid.pad(simd, strip, f32::NEG_INFINITY);
            softmax_strip(simd, grid, strip);
        }
    });
    let of_label = |(row, &label): (usize, &i32)| floats(scores)[grid.index(row, label as usize)];
    labels.iter().enumerate().map(|row| -f64::from(of_label(row).max(1e-30).ln())).sum()
}

//! Sums of exponentials that stay in logs.

use crate::context::Scratch;
use crate::error::Result;
use crate::simd::grid::{Grid, specialize};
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
    grid.row_max(lane_max(simd, strip))
}

#[inline(always)]
fn lane_max<S: Simd>(simd: S, strip: &[Line]) -> Vector<S> {
    let mut top = splat(simd, LOG_ZERO);
    for line in strip {
        top = top.max(line.load(simd));
    }
    top
}

#[inline(always)]
pub(crate) fn scale_strip<S: Simd>(simd: S, strip: &mut [Line], factor: Vector<S>) {
    for line in strip {
        line.store(line.load(simd) * factor);
    }
}

/// Running sums of exponentials, cell by cell, each relative to the largest term of its row so far.
pub(crate) struct RowSums<'a> {
    grid: Grid,
    /// A line per strip.
    tops: &'a mut [Line],
    relative: &'a mut [Line],
    is_empty: bool,
}

impl<'a> RowSums<'a> {
    /// Takes room for `grid` in either order.
    #[inline]
    pub fn take(grid: Grid, scratch: &mut Scratch<'a>) -> Result<Self> {
        Ok(Self { grid, tops: scratch.take(grid.rows)?, relative: scratch.take(grid.capacity())?, is_empty: true })
    }

    /// Adds the exponentials of `count` grids of terms, whose padding must be -inf.
    #[inline]
    pub fn add(&mut self, level: Level, terms: &[Line], count: usize) {
        let (grid, is_empty) = (self.grid, std::mem::take(&mut self.is_empty));
        dispatch!(level, simd => specialize!(grid => {
            for strip in 0..grid.strips() {
                let terms_of = |index: usize| grid.strip(terms, index * grid.strips() + strip);
                let old_top = if is_empty { splat(simd, LOG_ZERO) } else { self.tops[strip].load(simd) };
                let mut top = old_top;
                for index in 0..count {
                    top = top.max(lane_max(simd, terms_of(index)));
                }
                let (top, sums) = (grid.row_max(top), grid.strip_mut(self.relative, strip));
                self.tops[strip].store(top);
                if is_empty {
                    sums.iter_mut().for_each(|sum| sum.store(splat(simd, 0.0)));
                } else {
                    // Sums that would turn denormal are dropped first.
                    let (factor, least) = (exp(old_top - top), exp((top - old_top).min(160.0) - 79.0));
                    for sum in sums.iter_mut() {
                        sum.store(sum.load(simd).simd_gt(least).select(sum.load(simd), splat(simd, 0.0)) * factor);
                    }
                }
                for index in 0..count {
                    for (sum, term) in sums.iter_mut().zip(terms_of(index)) {
                        sum.store(sum.load(simd) + exp(term.load(simd) - top));
                    }
                }
            }
        }));
    }

    /// The log of the sum in one line of one strip; -inf if it is under e^-80 of the row's largest term.
    #[inline(always)]
    pub fn log_sum<S: Simd>(&self, simd: S, strip: usize, line: usize) -> Vector<S> {
        self.tops[strip].load(simd) + ln(self.grid.strip(self.relative, strip)[line].load(simd))
    }

    /// Each sum's share of its row's total. A row with no term is all zeros.
    #[inline]
    pub fn into_shares(self, level: Level) -> &'a mut [Line] {
        let grid = self.grid;
        dispatch!(level, simd => specialize!(grid => {
            for strip in 0..grid.strips() {
                let (sums, mut total) = (grid.strip_mut(self.relative, strip), splat(simd, 0.0));
                for sum in sums.iter() {
                    total += sum.load(simd);
                }
                scale_strip(simd, sums, grid.row_sum(total).max(0.5).recip());
            }
        }));
        self.relative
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

//! Sums of exponentials that stay in logs.

use std::f32::consts::LOG2_E;

use crate::context::Scratch;
use crate::error::Result;
use crate::simd::grid::{Grid, specialize};
use crate::simd::math::{SCALED_EXP2_OFFSET, add_scaled_exp2, exp, exp2_above, ln_scaled};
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
    /// A line per strip, in base 2.
    tops: &'a mut [Line],
    relative: &'a mut [Line],
    is_empty: bool,
}

impl<'a> RowSums<'a> {
    /// Takes room for `grid` in either order.
    #[inline]
    pub fn take(grid: Grid, scratch: &mut Scratch<'a>) -> Result<Self> {
        Ok(Self {
            grid,
            tops: scratch.take(grid.rows)?,
            relative: scratch.take(grid.capacity())?,
            is_empty: true,
        })
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// Adds the exponentials of `count` grids of terms, whose padding must be -inf.
    #[inline]
    pub fn add(&mut self, level: Level, terms: &[Line], count: usize) {
        let (grid, is_empty) = (self.grid, std::mem::take(&mut self.is_empty));
        let (tops, relative) = (&mut *self.tops, &mut *self.relative);
        dispatch!(level, simd => specialize!(grid => {
            let terms_of = |strip| (0..count).map(move |index| grid.strip(terms, index * grid.strips() + strip));
            // Two loops, so that no strip waits on its own maximum.
            for strip in 0..grid.strips() {
                let (top, sums) = (top_of(simd, grid, terms_of(strip)), grid.strip_mut(relative, strip));
                if is_empty {
                    sums.iter_mut().for_each(|sum| sum.store(splat(simd, 0.0)));
                    tops[strip].store(top);
                } else {
                    raise_top(simd, &mut tops[strip], top, sums);
                }
            }
            for strip in 0..grid.strips() {
                add_terms(simd, terms_of(strip), tops[strip].load(simd), grid.strip_mut(relative, strip));
            }
        }));
    }

    /// The log of the sum in one line of one strip; -inf if it is under e^-80 of the row's largest term.
    #[inline(always)]
    pub fn log_sum<S: Simd>(&self, simd: S, strip: usize, line: usize) -> Vector<S> {
        ln_scaled(
            self.grid.strip(self.relative, strip)[line].load(simd),
            self.tops[strip].load(simd) - SCALED_EXP2_OFFSET,
        )
    }

    /// Each sum's share of its row's total. A row with no term is all zeros.
    #[inline]
    pub fn into_shares(self, level: Level) -> &'a mut [Line] {
        let Self { grid, relative, .. } = self;
        dispatch!(level, simd => specialize!(grid => {
            for strip in 0..grid.strips() {
                share_out(simd, grid, grid.strip_mut(relative, strip));
            }
        }));
        relative
    }
}

/// Each row's largest term in some strips, in base 2.
#[inline(always)]
pub(crate) fn top_of<'a, S: Simd>(
    simd: S,
    grid: Grid,
    strips: impl Iterator<Item = &'a [Line]>,
) -> Vector<S> {
    let mut top = splat(simd, LOG_ZERO);
    for terms in strips {
        top = top.max(lane_max(simd, terms));
    }
    grid.row_max(top) * LOG2_E
}

#[inline(always)]
fn raise_top<S: Simd>(simd: S, top: &mut Line, at_least: Vector<S>, sums: &mut [Line]) {
    let new_top = top.load(simd).max(at_least);
    // Sums that would turn denormal are dropped first.
    let fall = top.load(simd) - new_top;
    let (factor, least) = (exp2_above(fall, -115.0), exp2_above((-fall).min(200.0) - 120.0, -125.0));
    for sum in sums {
        sum.store(sum.load(simd).simd_gt(least).select(sum.load(simd), splat(simd, 0.0)) * factor);
    }
    top.store(new_top);
}

/// Adds the exponentials of some strips of terms to `sums`, which are relative to 2^`top`.
#[inline(always)]
pub(crate) fn add_terms<'a, S: Simd>(
    simd: S,
    strips: impl Iterator<Item = &'a [Line]>,
    top: Vector<S>,
    sums: &mut [Line],
) {
    for terms in strips {
        for (sum, term) in sums.iter_mut().zip(terms) {
            sum.store(add_scaled_exp2(sum.load(simd), term.load(simd).mul_sub(LOG2_E, top)));
        }
    }
}

/// Divides each row by its total, which is 0 or else about 1 or more.
#[inline(always)]
pub(crate) fn share_out<S: Simd>(simd: S, grid: Grid, strip: &mut [Line]) {
    let mut total = splat(simd, 0.0);
    for sum in strip.iter() {
        total += sum.load(simd);
    }
    scale_strip(simd, strip, grid.row_sum(total).max(0.5).recip());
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

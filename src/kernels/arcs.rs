//! Arc lengths between unit vectors.
//!
//! They come from chords, not from acos of a dot product, which in f32 cannot resolve angles under 3.5e-4.

use std::f32::consts::PI;

use super::dense::{self, Finish};
use super::operands::{Pairing, Rows, Strips};
use super::tile::{
    self, Corner, Operands, Product, Registers, SquaredDifference, SquaredSum, Tile, each_register, unroll,
};
use crate::simd::grid::{Grid, specialize};
use crate::simd::math::{arc_each, squared_arc_each};
use crate::simd::*;

/// Up to this s, the points' own rounding does not show in s d², and exp(-s d²) spans under 200 powers of two.
const BROADEST_SCALE: f32 = 56.0;

/// Which angles can occur between two sets of points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Angles {
    /// No coordinate is negative, so no angle passes a right angle.
    Orthant,
    /// Any angle up to π.
    Sphere,
    /// x and -x are one point.
    Lines,
}

/// How distances are measured.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Metric {
    pub angles: Angles,
    /// Whether 2 - 2 x·y is exact enough for the squared chord. It takes half the operations.
    pub by_dot_product: bool,
}

impl Metric {
    pub fn exact(angles: Angles) -> Self {
        Self { angles, by_dot_product: false }
    }

    /// A metric that keeps `scale` × d² within about 5e-5. Each term of a dot product can lose 3e-8.
    pub fn for_kernel(angles: Angles, scale: f32, columns: usize) -> Self {
        let terms = columns.min(tile::COLUMN_RUN) + columns / tile::COLUMN_RUN;
        Self { angles, by_dot_product: scale <= BROADEST_SCALE && scale * terms as f32 <= 1000.0 }
    }

    #[inline(always)]
    pub(super) fn squared_chords<S: Simd, const R: usize, const V: usize>(
        self,
        simd: S,
        operands: &Operands<R, V>,
    ) -> Registers<S, R, V> {
        if !self.by_dot_product {
            return operands.sum::<S, SquaredDifference>(simd);
        }
        let mut tile = operands.sum::<S, Product>(simd);
        each_register!(R, V, |r, v| tile[r][v] = tile[r][v].mul_add(-2.0, 2.0));
        tile
    }

    #[inline(always)]
    pub(super) fn squared_arcs<S: Simd, const R: usize, const V: usize>(
        self,
        simd: S,
        operands: &Operands<R, V>,
    ) -> Registers<S, R, V> {
        let mut tile = self.squared_chords(simd, operands);
        if self.angles != Angles::Orthant {
            return self.fold(simd, operands, tile);
        }
        unroll!(R, [0 1 2 3 4 5], |r| tile[r] = squared_arc_each(tile[r]));
        tile
    }

    /// Squared arcs from squared chords that may span more than a right angle.
    #[inline(always)]
    pub(super) fn fold<S: Simd, const R: usize, const V: usize>(
        self,
        simd: S,
        operands: &Operands<R, V>,
        chords: Registers<S, R, V>,
    ) -> Registers<S, R, V> {
        let mut lines = [[Line::splat(0.0); V]; R];
        each_register!(R, V, |r, v| lines[r][v].store(chords[r][v]));
        let Operands { rows, strips } = *operands;
        fold_lines(simd, self, &rows, &strips, lines.as_flattened_mut());
        tile::load(simd, &lines)
    }
}

/// Out of line, so that every tile shape shares it.
#[inline(never)]
fn fold_lines<S: Simd>(simd: S, metric: Metric, rows: &[&[f32]], strips: &[&[Line]], lines: &mut [Line]) {
    // 4 - |x - y|² loses the digits of a short |x + y|². Lines need them sooner, as it is their distance.
    let measure_directly_under = match metric.angles {
        Angles::Lines if metric.by_dot_product => f32::NEG_INFINITY,
        Angles::Lines => 1.0,
        _ => (0.01 * rows[0].len() as f32).clamp(0.1, 1.0),
    };
    simd.vectorize(
        #[inline(always)]
        || {
            for (row, lines) in rows.iter().zip(lines.chunks_exact_mut(strips.len())) {
                for (strip, line) in strips.iter().zip(lines) {
                    let direct = line.load(simd);
                    let mut opposite = splat(simd, 4.0) - direct;
                    let inexact = opposite.simd_lt(measure_directly_under);
                    if inexact.any_true() {
                        let [[measured]] =
                            Operands { rows: [row], strips: [strip] }.sum::<S, SquaredSum>(simd);
                        opposite = inexact.select(measured, opposite);
                    }
                    line.store(squared_arc_of(metric.angles, direct, opposite));
                }
            }
        },
    );
}

/// The squared arc, from the squared chords to a point and to its opposite.
#[inline(always)]
fn squared_arc_of<S: Simd>(angles: Angles, direct: Vector<S>, opposite: Vector<S>) -> Vector<S> {
    let [shorter] = squared_arc_each([direct.min(opposite).max(0.0)]);
    if angles != Angles::Sphere {
        return shorter;
    }
    let longer = splat(shorter.simd, PI) - shorter.sqrt();
    opposite.simd_lt(direct).select(longer * longer, shorter)
}

/// The squared arc length of every pair. With `by_dot_product`, a value can be a rounding error below zero.
pub(crate) fn squared_arcs(level: Level, metric: Metric, pairing: Pairing, target: &mut [Line]) {
    #[derive(Clone, Copy)]
    struct SquaredArcs<'a>(Metric, Pairing<'a>);

    impl Tile for SquaredArcs<'_> {
        type Cell = Line;

        #[inline(always)]
        fn run<S: Simd, const R: usize, const V: usize>(&self, simd: S, at: Corner, target: &mut [Line]) {
            let tile = self.0.squared_arcs(simd, &self.1.operands::<R, V>(at));
            self.1.store(tile, at, target);
        }
    }

    let tile = SquaredArcs(metric, pairing);
    dispatch!(level, simd => tile::sweep::<_, _, 6>(simd, pairing.rows.count, pairing.strips.strips(), &tile, target));
}

/// The arc length of every pair, as dense rows.
pub(crate) fn arcs(level: Level, angles: Angles, rows: Rows, points: Strips, target: &mut [f32]) {
    #[derive(Clone, Copy)]
    struct Arcs(Angles);

    impl Finish for Arcs {
        #[inline(always)]
        fn values<S: Simd, const R: usize, const V: usize>(
            &self,
            simd: S,
            operands: &Operands<R, V>,
            _: usize,
        ) -> Registers<S, R, V> {
            let mut tile = operands.sum::<S, SquaredDifference>(simd);
            if self.0 == Angles::Orthant {
                unroll!(R, [0 1 2 3 4 5], |r| tile[r] = arc_each(tile[r]));
            } else {
                tile = Metric::exact(self.0).fold(simd, operands, tile);
                each_register!(R, V, |r, v| tile[r][v] = tile[r][v].sqrt());
            }
            tile
        }
    }

    dense::all_pairs(level, Arcs(angles), rows, points, target);
}

/// The arc length from each row of `left` to the same row of `right`.
#[inline]
pub(crate) fn paired_arcs(
    level: Level,
    angles: Angles,
    grid: Grid,
    left: &[Line],
    right: &[Line],
    target: &mut [f32],
) {
    dispatch!(level, simd => specialize!(grid => {
        for strip in 0..grid.strips() {
            let (left, right) = (grid.strip(left, strip), grid.strip(right, strip));
            let direct = grid.row_sum(paired_sum::<_, SquaredDifference>(simd, left, right));
            let lengths = match angles {
                Angles::Orthant => arc_each([direct])[0],
                _ => squared_arc_of(angles, direct, grid.row_sum(paired_sum::<_, SquaredSum>(simd, left, right))).sqrt(),
            };
            match &mut target[grid.rows_of(strip)] {
                whole if whole.len() == LANES => lengths.store_slice(whole),
                [only] => *only = lengths[0],
                part => part.copy_from_slice(&lengths.as_slice()[..part.len()]),
            }
        }
    }));
}

#[inline(always)]
fn paired_sum<S: Simd, T: tile::Term>(simd: S, left: &[Line], right: &[Line]) -> Vector<S> {
    const RUN: usize = 16;
    let ((left_runs, left_rest), (right_runs, right_rest)) =
        (left.as_chunks::<RUN>(), right.as_chunks::<RUN>());
    let mut total = paired_run::<S, T>(simd, left_rest, right_rest);
    for (left, right) in left_runs.iter().zip(right_runs) {
        total += paired_run::<S, T>(simd, left, right);
    }
    total
}

/// Short runs overlap each other, and keep small terms from vanishing.
#[inline(always)]
fn paired_run<S: Simd, T: tile::Term>(simd: S, left: &[Line], right: &[Line]) -> Vector<S> {
    let mut sum = splat(simd, 0.0);
    for (x, y) in left.iter().zip(right) {
        sum = T::add(sum, x.load(simd), y.load(simd));
    }
    sum
}

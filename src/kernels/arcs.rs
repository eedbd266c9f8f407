//! Arc lengths between unit vectors.
//!
//! They come from chords, not from acos of a dot product, which in f32 cannot resolve angles under 3.5e-4.

use std::f32::consts::PI;

use super::operands::{Pairing, Rows, Strips};
use super::tile::{self, Operands, Product, Registers, SquaredDifference, SquaredSum, Tile, each_register};
use crate::simd::grid::Grid;
use crate::simd::math::squared_arc;
use crate::simd::*;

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

    /// A metric that keeps `scale` × d² within about 3e-5.
    pub fn for_kernel(angles: Angles, scale: f32, columns: usize) -> Self {
        Self { angles, by_dot_product: scale * (columns as f32).sqrt() <= 100.0 }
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
        each_register!(R, V, |r, v| tile[r][v] = squared_arc(tile[r][v]));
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
    let shorter = squared_arc(direct.min(opposite).max(0.0));
    if angles != Angles::Sphere {
        return shorter;
    }
    let longer = splat(shorter.simd, PI) - shorter.sqrt();
    opposite.simd_lt(direct).select(longer * longer, shorter)
}

/// The squared arc length of every pair. With `by_dot_product`, a value can be a rounding error below zero.
pub(crate) fn squared_arcs(level: Level, metric: Metric, pairing: Pairing, target: &mut [Line]) {
    struct SquaredArcs<'a>(Metric, Pairing<'a>, &'a mut [Line]);

    impl Tile for SquaredArcs<'_> {
        #[inline(always)]
        fn run<S: Simd, const R: usize, const V: usize>(
            &mut self,
            simd: S,
            first_row: usize,
            first_strip: usize,
        ) {
            let Pairing { rows, strips, row_step, strip_step } = self.1;
            let tile = self
                .0
                .squared_arcs(simd, &Operands::<R, V>::new(rows, |r| first_row + r, strips, first_strip));
            let target = &mut self.2[first_row * row_step + first_strip * strip_step..];
            each_register!(R, V, |r, v| target[r * row_step + v * strip_step].store(tile[r][v]));
        }
    }

    let mut tile = SquaredArcs(metric, pairing, target);
    dispatch!(level, simd => tile::sweep::<_, _, 6>(simd, pairing.rows.count, pairing.strips.strips(), &mut tile));
}

/// The arc length of every pair, as dense rows.
pub(crate) fn arcs(level: Level, angles: Angles, rows: Rows, points: Strips, target: &mut [f32]) {
    struct Arcs<'a>(Metric, Rows<'a>, Strips<'a>, &'a mut [f32]);

    impl Tile for Arcs<'_> {
        #[inline(always)]
        fn run<S: Simd, const R: usize, const V: usize>(
            &mut self,
            simd: S,
            first_row: usize,
            first_strip: usize,
        ) {
            let Self(metric, rows, points, ref mut target) = *self;
            let operands = Operands::<R, V>::new(rows, |r| first_row + r, points, first_strip);
            let tile = Metric::exact(metric.angles).squared_arcs(simd, &operands);
            let target = &mut target[first_row * points.count + first_strip * LANES..];
            let width = points.count - first_strip * LANES;
            if width >= V * LANES {
                each_register!(R, V, |r, v| {
                    tile[r][v]
                        .sqrt()
                        .store_slice(&mut target[r * points.count..][..V * LANES][v * LANES..][..LANES]);
                });
            } else {
                let mut lines = [[Line::splat(0.0); V]; R];
                each_register!(R, V, |r, v| lines[r][v].store(tile[r][v].sqrt()));
                for (target, lines) in target.chunks_mut(points.count).zip(&lines) {
                    target[..width].copy_from_slice(&floats(lines)[..width]);
                }
            }
        }
    }

    // Narrow rows are bound by writing, which wants few streams. Wide ones are bound by reading the points.
    let rows_per_pass = if rows.columns <= 32 { 6 } else { rows.count.max(1) };
    for first in (0..rows.count).step_by(rows_per_pass) {
        let rows = rows.slice(first..rows.count.min(first + rows_per_pass));
        let mut tile = Arcs(Metric::exact(angles), rows, points, &mut target[first * points.count..]);
        dispatch!(level, simd => tile::sweep::<_, _, 6>(simd, rows.count, points.strips(), &mut tile));
    }
}

/// The arc length from each row of `left` to the same row of `right`.
pub(crate) fn paired_arcs(
    level: Level,
    angles: Angles,
    grid: Grid,
    left: &[Line],
    right: &[Line],
    target: &mut [f32],
) {
    use super::tile::Term;
    const RUN: usize = 64;
    dispatch!(level, simd => {
        let strips = left.chunks_exact(grid.strip_lines()).zip(right.chunks_exact(grid.strip_lines()));
        for (strip, (left, right)) in strips.take(grid.strips()).enumerate() {
            let zero = splat(simd, 0.0);
            let (mut direct, mut opposite) = (zero, zero);
            for (left, right) in left.chunks(RUN).zip(right.chunks(RUN)) {
                let (mut run_direct, mut run_opposite) = (zero, zero);
                for (x, y) in left.iter().zip(right) {
                    run_direct = SquaredDifference::add(run_direct, x.load(simd), y.load(simd));
                    run_opposite = SquaredSum::add(run_opposite, x.load(simd), y.load(simd));
                }
                (direct, opposite) = (direct + run_direct, opposite + run_opposite);
            }
            let lengths = squared_arc_of(angles, grid.row_sum(direct), grid.row_sum(opposite)).sqrt();
            match &mut target[grid.rows_of(strip)] {
                whole if whole.len() == LANES => lengths.store_slice(whole),
                [only] => *only = lengths[0],
                part => part.copy_from_slice(&lengths.as_slice()[..part.len()]),
            }
        }
    });
}

//! The fused KDE tile: distance, exponential and sum, with nothing stored between them.

use std::f32::consts::{LN_2, LOG2_E};

use crate::kernels::arcs::{Angles, Metric};
use crate::kernels::operands::{Rows, Strips};
use crate::kernels::tile::{self, Operands, Tile, each_register, unroll};
use crate::simd::math::{ARC_OVER_CHORD_SQUARED, SCALED_EXP2_OFFSET, add_scaled_exp2, horner, ln};
use crate::simd::*;

/// The distance given to a lane that holds no point. Its term is the smallest that a term can be.
const NO_POINT: f32 = 1e12;
/// Terms are held above 2^this, times the row's reference, so that none is denormal.
const LOWEST_EXPONENT: f32 = -100.0;
/// Terms may reach 2^this, times the row's reference, before the sum is rescaled.
const HIGHEST_EXPONENT: f32 = 60.0;
/// The steepest that the squared arc gets as a function of the squared chord, up to a right angle.
const STEEPEST_ARC: f32 = 1.6;

/// Where one row's partial sum stands: its terms are multiplied by 2^`shift`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Reference {
    shift: f32,
    /// A point nearer than this needs a new shift.
    trigger: f32,
}

impl Reference {
    const NONE: Self = Self { shift: 1e9, trigger: NO_POINT / 2.0 };
}

/// The running sums of a chunk of rows, lane by lane.
pub(super) struct Sums<'a> {
    rows: Rows<'a>,
    metric: Metric,
    /// -exponent / distance in base 2, as a polynomial in whichever distance the tile has.
    slope: [f32; 7],
    scale: f32,
    partial: &'a mut [Line],
    references: &'a mut [Reference],
}

impl<'a> Sums<'a> {
    pub fn start(
        rows: Rows<'a>,
        angles: Angles,
        scale: f32,
        partial: &'a mut [Line],
        references: &'a mut [Reference],
    ) -> Self {
        let (partial, references) = (&mut partial[..rows.count], &mut references[..rows.count]);
        references.fill(Reference::NONE);
        let metric = Metric::for_kernel(angles, scale, rows.columns);
        let shape =
            if angles == Angles::Orthant { ARC_OVER_CHORD_SQUARED } else { [0., 0., 0., 0., 0., 0., 1.] };
        let slope = shape.map(|coefficient| {
            (-f64::from(coefficient) * f64::from(scale) * std::f64::consts::LOG2_E) as f32
        });
        Self { rows, metric, slope, scale: scale * LOG2_E, partial, references }
    }

    /// Adds the terms of `points` to the listed rows. With `left_out`, there is one row, and that point is it.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, listed: &[u16], points: Strips<'a>, left_out: Option<usize>) {
        let mut tile = Visit { sums: self, listed, points, left_out };
        tile::sweep::<S, _, 4>(simd, listed.len(), points.strips(), &mut tile);
    }

    /// The natural log of a row's sum so far, in every lane.
    #[inline(always)]
    pub fn log_sum<S: Simd>(&self, simd: S, row: usize) -> Vector<S> {
        let Reference { shift, trigger } = self.references[row];
        let sum =
            if trigger == Reference::NONE.trigger { 0.0 } else { self.partial[row].load(simd).reduce_sum() };
        (ln(splat(simd, sum)) - SCALED_EXP2_OFFSET * LN_2) - shift * LN_2
    }

    /// Makes `nearest` the row's reference. Shifts are whole numbers, so rescaling is exact.
    #[inline(always)]
    fn move_reference<S: Simd>(&mut self, simd: S, row: usize, nearest: f32) {
        let distance = splat(simd, nearest);
        let shift = -((horner(distance, &self.slope) * distance)[0] as i32);
        let change = shift - self.references[row].shift as i32;
        let factor = f32::from_bits(((change.clamp(-126, 126) + 127) as u32) << 23);
        let kept = self.partial[row].load(simd);
        let significant = change > -100 && self.references[row].trigger != Reference::NONE.trigger;
        self.partial[row].store(if significant { kept.max(1e-7) * factor } else { splat(simd, 0.0) });
        let trigger = nearest - HIGHEST_EXPONENT / (STEEPEST_ARC * self.scale);
        self.references[row] = Reference { shift: shift as f32, trigger };
    }
}

struct Visit<'s, 'a> {
    sums: &'s mut Sums<'a>,
    listed: &'s [u16],
    points: Strips<'a>,
    left_out: Option<usize>,
}

impl Tile for Visit<'_, '_> {
    #[inline(always)]
    fn run<S: Simd, const R: usize, const V: usize>(
        &mut self,
        simd: S,
        first_row: usize,
        first_strip: usize,
    ) {
        let (sums, listed) = (&mut *self.sums, &self.listed[first_row..][..R]);
        let operands = Operands::<R, V>::new(sums.rows, |r| usize::from(listed[r]), self.points, first_strip);
        let mut tile = sums.metric.squared_chords(simd, &operands);
        if sums.metric.angles != Angles::Orthant {
            tile = sums.metric.fold(simd, &operands, tile);
        }

        let (lanes, no_point) = (Line::LANE_NUMBERS.load(simd), splat(simd, NO_POINT));
        let in_last_strip = self.points.count - (first_strip + V - 1) * LANES;
        if in_last_strip < LANES {
            let real = lanes.simd_lt(in_last_strip as f32);
            unroll!(R, [0 1 2 3], |r| tile[r][V - 1] = real.select(tile[r][V - 1], no_point));
        }
        if let (1, Some(own)) = (R, self.left_out) {
            let own = own as f32 - (first_strip * LANES) as f32;
            each_register!(R, V, |r, v| tile[r][v] =
                lanes.simd_eq(own - (v * LANES) as f32).select(no_point, tile[r][v]));
        }

        unroll!(R, [0 1 2 3], |r| {
            let row = usize::from(listed[r]);
            let mut nearest = tile[r][0];
            for v in 1..V {
                nearest = nearest.min(tile[r][v]);
            }
            if nearest.simd_lt(sums.references[row].trigger).any_true() {
                sums.move_reference(simd, row, nearest.reduce_min());
            }
            let (mut sum, shift) = (sums.partial[row].load(simd), sums.references[row].shift);
            unroll!(V, [0 1 2 3], |v| {
                let exponent = horner(tile[r][v], &sums.slope).mul_add(tile[r][v], shift);
                sum = add_scaled_exp2(sum, exponent.max(LOWEST_EXPONENT));
            });
            sums.partial[row].store(sum);
        });
    }
}

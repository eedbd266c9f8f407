//! The fused KDE tile: distance, exponential and sum, with nothing stored between them.

use super::shape::{Broad, Exponent, Shape};
use crate::context::Scratch;
use crate::error::Result;
use crate::kernels::arcs::{Angles, Metric};
use crate::kernels::operands::{Rows, Strips};
use crate::kernels::tile::{self, Corner, Operands, Product, Tile, each_register, unroll};
use crate::simd::math::{ROUNDING, each, exp, ln_positive, ln_scaled, scaled_exp2_each};
use crate::simd::*;

/// Adding this rounds any t that a bandwidth of 0.001 can give, from -8e6 to 0, to a whole number.
const DEEP_ROUNDING: f32 = 16_776_192.0;
/// The rounded t of a lane that has had no term yet. A lane with no point gets 0, far under it.
const NO_TERM: f32 = 8_388_608.0;

/// Points that may be added before the sums are settled. Each strip can lose 6e-8 of a sum to rounding.
pub(super) const POINTS_PER_SETTLING: usize = 8192;

/// Rows up to this wide spend most of a tile on the exponential, which wants spare registers.
const NARROW_COLUMNS: usize = 32;

/// One row's sum so far, lane by lane.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Partial {
    sum: Line,
    /// For a narrow kernel, the largest rounded t so far. The sum is relative to it.
    top: Line,
}

impl Partial {
    const EMPTY: Self = Self { sum: Line::splat(0.0), top: Line::splat(NO_TERM) };
}

pub(super) struct SumWork<'a> {
    partials: &'a mut [Partial],
    gained_rows: &'a mut [Line],
}

impl<'a> SumWork<'a> {
    pub fn take(rows: usize, columns: usize, scratch: &mut Scratch<'a>) -> Result<Self> {
        Ok(Self {
            partials: scratch.take(rows)?,
            gained_rows: scratch.take(lines_for(rows * columns.next_multiple_of(LANES)))?,
        })
    }
}

/// The running sums of some rows of a chunk.
pub(super) struct Sums<'a> {
    rows: Rows<'a>,
    shape: &'a Shape,
    partials: &'a mut [Partial],
}

impl<'a> Sums<'a> {
    #[inline(always)]
    pub fn start(rows: Rows<'a>, listed: &[u16], shape: &'a Shape, work: &'a mut SumWork) -> Self {
        listed.iter().for_each(|&row| work.partials[usize::from(row)] = Partial::EMPTY);
        let rows = match shape.exponent {
            Exponent::Broad(broad) => rows.scaled(broad.gain, floats_mut(work.gained_rows)),
            Exponent::Narrow(_) => rows,
        };
        Self { rows, shape, partials: work.partials }
    }

    /// Adds the terms of `points` to the listed rows. If the rows are among the points, `own_position` is
    /// where row 0 stands, wrapped below zero if it comes before them, and each row leaves itself out.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, listed: &[u16], points: Strips<'a>, own_position: Option<usize>) {
        let (rows, shape) = (self.rows, self.shape);
        let visit = Visit { rows, listed, points, own_position };
        match &shape.exponent {
            Exponent::Broad(broad) => visit.sweep::<S, _, 4>(simd, BroadTile(visit, *broad), self.partials),
            Exponent::Narrow(slope) => {
                visit.sweep::<S, _, 3>(simd, NarrowTile(visit, shape.metric, slope), self.partials)
            }
        }
    }

    /// Moves each listed row's sum into its total, which is a natural log.
    #[inline(always)]
    pub fn settle<S: Simd>(&mut self, simd: S, listed: &[u16], totals: &mut [Line]) {
        for (listed, totals) in listed.chunks(LANES).zip(totals) {
            let (mut sums, mut powers) = (Line::splat(0.0), Line::splat(Broad::POWER));
            for ((&row, sum), power) in listed.iter().zip(&mut sums.0).zip(&mut powers.0) {
                let Partial { sum: lanes, top } =
                    std::mem::replace(&mut self.partials[usize::from(row)], Partial::EMPTY);
                let mut lanes = lanes.load(simd);
                if let Exponent::Narrow(_) = self.shape.exponent {
                    let highest = top.load(simd).reduce_max();
                    lanes *= power_of_two(top.load(simd), splat(simd, highest - ROUNDING));
                    *power = highest - DEEP_ROUNDING;
                }
                *sum = lanes.reduce_sum();
            }
            let (new, old) =
                (ln_scaled(sums.load(simd), powers.load(simd)) + self.shape.log_offset, totals.load(simd));
            totals.store(new.max(old) + ln_positive(exp(-(new - old).abs()) + 1.0));
        }
    }
}

/// 2^(`rounded` - top), given top - [`ROUNDING`]. It is 0 where it would be denormal.
#[inline(always)]
fn power_of_two<S: Simd>(rounded: Vector<S>, lowered_top: Vector<S>) -> Vector<S> {
    Vector::from_bits((rounded - lowered_top).max(ROUNDING - 127.0).to_bits() << 23)
}

#[derive(Clone, Copy)]
struct Visit<'a> {
    rows: Rows<'a>,
    listed: &'a [u16],
    points: Strips<'a>,
    own_position: Option<usize>,
}

impl Visit<'_> {
    #[inline(always)]
    fn sweep<S: Simd, T: Tile, const NARROW_ROWS: usize>(&self, simd: S, tile: T, partials: &mut [T::Cell]) {
        let (rows, strips) = (self.listed.len(), self.points.strips());
        match self.points.columns {
            ..=NARROW_COLUMNS => tile::sweep::<S, T, NARROW_ROWS>(simd, rows, strips, &tile, partials),
            _ => tile::sweep::<S, T, 6>(simd, rows, strips, &tile, partials),
        }
    }

    /// Whether a tile has lanes past the last point, or may hold one of its own rows.
    #[inline(always)]
    fn has_idle_lanes(&self, first_strip: usize, strips: usize) -> bool {
        let end = (first_strip + strips) * LANES;
        let is_near = |position: usize| end.wrapping_sub(position) < self.rows.count + strips * LANES;
        self.points.count < end || self.own_position.is_some_and(is_near)
    }

    /// Sets the rounded t of the lanes that must add nothing to 0.
    #[inline(always)]
    fn silence<S: Simd, const V: usize>(
        &self,
        rounded: [Vector<S>; V],
        row: usize,
        first_strip: usize,
    ) -> [Vector<S>; V] {
        let (simd, first) = (rounded[0].simd, first_strip * LANES);
        let own =
            self.own_position.map_or(usize::MAX, |position| position.wrapping_add(row).wrapping_sub(first));
        let (own, count) = (own.min(V * LANES) as f32, (self.points.count - first) as f32);
        each!(V, |v| {
            let lanes = Line::LANE_NUMBERS.load(simd) + (v * LANES) as f32;
            (lanes.simd_lt(count) & lanes.simd_ne(own)).select(rounded[v], splat(simd, 0.0))
        })
    }
}

/// Splits each t into t + `rounding`, which is whole, and the rest.
#[inline(always)]
fn split<S: Simd, const V: usize>(t: [Vector<S>; V], rounding: f32) -> [[Vector<S>; V]; 2] {
    let rounded = each!(V, |v| t[v] + rounding);
    [rounded, each!(V, |v| t[v] - (rounded[v] - rounding))]
}

/// Σ 2^`rest` × `powers`. Adding a tile's terms together first keeps the rounding of long sums small.
#[inline(always)]
fn sum_terms<S: Simd, const V: usize>(rest: [Vector<S>; V], powers: [Vector<S>; V]) -> Vector<S> {
    let factors = scaled_exp2_each(rest);
    let mut sum = factors[0] * powers[0];
    for v in 1..V {
        sum = factors[v].mul_add(powers[v], sum);
    }
    sum
}

#[derive(Clone, Copy)]
struct BroadTile<'a>(Visit<'a>, Broad);

impl Tile for BroadTile<'_> {
    type Cell = Partial;
    const SUMS_STRIPS: bool = true;

    #[inline(always)]
    fn run<S: Simd, const R: usize, const V: usize>(&self, simd: S, at: Corner, target: &mut [Partial]) {
        let (visit, broad) = (&self.0, &self.1);
        let has_idle_lanes = visit.has_idle_lanes(at.strip, V);
        let listed: [u16; R] = *visit.listed[at.row..].first_chunk().expect("a tile has its rows");
        let tile = Operands::<R, V>::new(visit.rows, |r| usize::from(listed[r]), visit.points, at.strip)
            .sum::<S, Product>(simd);
        unroll!(R, [0 1 2 3 4 5], |r| {
            let (row, dots) = (usize::from(listed[r]), tile[r]);
            let fractions = each!(V, |v| splat(simd, broad.residue) / (dots[v] + broad.pole));
            let quadratics = each!(V, |v| (dots[v] + broad.square).mul_add(dots[v], broad.linear));
            let t = each!(V, |v| quadratics[v].mul_add(dots[v], fractions[v]));
            let [mut rounded, rest] = split(t, broad.rounding);
            if has_idle_lanes {
                rounded = visit.silence(rounded, row, at.strip);
            }
            let sum = &mut target[row].sum;
            sum.store(sum.load(simd) + sum_terms(rest, each!(V, |v| Vector::from_bits(rounded[v].to_bits() << 23))));
        });
    }
}

/// Each lane keeps its sum relative to its own largest term, which takes no branch at any bandwidth.
#[derive(Clone, Copy)]
struct NarrowTile<'a>(Visit<'a>, Metric, &'a [f32; 7]);

impl Tile for NarrowTile<'_> {
    type Cell = Partial;
    const SUMS_STRIPS: bool = true;

    #[inline(always)]
    fn run<S: Simd, const R: usize, const V: usize>(&self, simd: S, at: Corner, target: &mut [Partial]) {
        let (visit, metric, slope) = (&self.0, self.1, self.2);
        let has_idle_lanes = visit.has_idle_lanes(at.strip, V);
        let listed: [u16; R] = *visit.listed[at.row..].first_chunk().expect("a tile has its rows");
        let operands = Operands::<R, V>::new(visit.rows, |r| usize::from(listed[r]), visit.points, at.strip);
        let mut tile = metric.squared_chords(simd, &operands);
        if metric.angles != Angles::Orthant {
            tile = metric.fold(simd, &operands, tile);
        }
        // Each step runs over the whole tile, since the maximum makes a row's own chain long.
        let mut slopes = [[splat(simd, slope[0]); V]; R];
        unroll!(6, [0 1 2 3 4 5], |step| each_register!(R, V, |r, v| slopes[r][v] = slopes[r][v].mul_add(tile[r][v], slope[step + 1])));
        each_register!(R, V, |r, v| tile[r][v] *= slopes[r][v]);
        let mut rounded = tile;
        unroll!(R, [0 1 2 3 4 5], |r| [rounded[r], tile[r]] = split(tile[r], DEEP_ROUNDING));
        if has_idle_lanes {
            unroll!(R, [0 1 2 3 4 5], |r| rounded[r] = visit.silence(rounded[r], listed[r].into(), at.strip));
        }
        unroll!(R, [0 1 2 3 4 5], |r| {
            let Partial { sum, top } = &mut target[usize::from(listed[r])];
            let (old_top, mut new_top) = (top.load(simd), rounded[r][0]);
            for v in 1..V {
                new_top = new_top.max(rounded[r][v]);
            }
            new_top = new_top.max(old_top);
            let lowered = new_top - ROUNDING;
            let terms = sum_terms(tile[r], each!(V, |v| power_of_two(rounded[r][v], lowered)));
            sum.store(sum.load(simd).mul_add(power_of_two(old_top, lowered), terms));
            top.store(new_top);
        });
    }
}

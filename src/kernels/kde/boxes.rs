//! The bounding box of each block of points, and what it proves about their terms.
//!
//! A *gap* is the squared distance from a row to a box. No point of the block has a shorter squared chord.

use std::f32::consts::LOG2_E;

use super::shape::Shape;
use crate::error::Result;
use crate::kernels::arcs::Angles;
use crate::kernels::operands::Strips;
use crate::kernels::tile::TILE_STRIPS;
use crate::memory;
use crate::simd::grid::{Grid, Order};
use crate::simd::math::{ROUNDING, each, horner};
use crate::simd::*;

pub(super) const BLOCK: usize = TILE_STRIPS * LANES;

/// The boxes' corners, in *segments* of sixteen blocks. Padding boxes are far from everything.
pub(super) struct Boxes {
    grid: Grid,
    lows: Vec<Line>,
    highs: Vec<Line>,
}

impl Boxes {
    pub fn new(points: Strips) -> Result<Self> {
        const FAR: f32 = 1e3;
        let grid = Grid::new(Order::RowsInLanes, points.count.div_ceil(BLOCK), points.columns);
        let corners = || memory::filled(grid.lines(), Line::splat(FAR));
        let (mut lows, mut highs) = (corners()?, corners()?);
        dispatch!(Level::baseline(), simd => {
            for block in 0..grid.rows {
                let own = points.at_most(block * BLOCK, BLOCK);
                for (column, first) in own.strip(0).iter().enumerate() {
                    let (mut low, mut high) = (splat(simd, first.0[0]), splat(simd, first.0[0]));
                    for strip in 0..own.strips() {
                        let is_real = Line::LANE_NUMBERS.load(simd).simd_lt((own.count - strip * LANES) as f32);
                        let values = is_real.select(own.strip(strip)[column].load(simd), low);
                        (low, high) = (low.min(values), high.max(values));
                    }
                    floats_mut(&mut lows)[grid.index(block, column)] = low.reduce_min();
                    floats_mut(&mut highs)[grid.index(block, column)] = high.reduce_max();
                }
            }
        });
        Ok(Self { grid, lows, highs })
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.grid.rows
    }

    #[inline(always)]
    pub fn segments(&self) -> usize {
        lines_for(self.grid.rows)
    }

    /// Writes the rows' gaps, with segments `stride` lines apart, and returns each row's least.
    #[inline(always)]
    pub fn measure<S: Simd, const R: usize>(
        &self,
        simd: S,
        angles: Angles,
        rows: [&[f32]; R],
        target: &mut [Line],
        stride: usize,
    ) -> [f32; R] {
        let mut least = [splat(simd, f32::INFINITY); R];
        for segment in 0..self.segments() {
            let mut gaps = self.gaps(simd, segment, rows, 1.0);
            if angles == Angles::Lines {
                let opposite = self.gaps(simd, segment, rows, -1.0);
                gaps = each!(R, |r| gaps[r].min(opposite[r]));
            }
            target[segment * stride..][..R].iter_mut().zip(gaps).for_each(|(line, gaps)| line.store(gaps));
            least = each!(R, |r| least[r].min(gaps[r]));
        }
        each!(R, |r| least[r].reduce_min())
    }

    /// The gaps from `sign` × each row to one segment's boxes.
    #[inline(always)]
    fn gaps<S: Simd, const R: usize>(
        &self,
        simd: S,
        segment: usize,
        rows: [&[f32]; R],
        sign: f32,
    ) -> [Vector<S>; R] {
        let (columns, mut sums) = (self.grid.columns, [splat(simd, 0.0); R]);
        let (lows, highs) =
            (&self.lows[segment * columns..][..columns], &self.highs[segment * columns..][..columns]);
        let rows = each!(R, |r| &rows[r][..columns]);
        for column in 0..columns {
            sums = each!(R, |r| {
                let value = splat(simd, rows[r][column] * sign);
                let outside = value - value.max(lows[column].load(simd)).min(highs[column].load(simd));
                outside.mul_add(outside, sums[r])
            });
        }
        sums
    }
}

/// Converts between gaps and the log of the most that some number of points can add from there.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    log_points: f32,
    /// The kernel's s, less room for the rounding of gaps.
    scale: f32,
}

impl Bound {
    #[inline(always)]
    pub fn new(points: usize, shape: &Shape) -> Self {
        Self { log_points: (points as f32).ln(), scale: shape.scale * 0.9999 }
    }

    /// The gap past which the points add less than e^`allowed`.
    #[inline(always)]
    pub fn reach<S: Simd>(self, allowed: Vector<S>) -> Vector<S> {
        // No squared arc reaches 16. The chord's series alternates, so its first three terms lie above it.
        let arc = ((-allowed + self.log_points) / self.scale).min(16.0).max(-1.0);
        horner(arc, &[1.0 / 360.0, -1.0 / 12.0, 1.0]) * arc
    }

    /// The squared arc's series has no negative term, so its first three lie below it.
    #[inline(always)]
    pub fn most<S: Simd>(self, gap: Vector<S>) -> Vector<S> {
        horner(gap, &[self.scale / -90.0, self.scale / -12.0, -self.scale, self.log_points])
    }

    /// At least the share of e^`allowed` that the points can add: a power of two, from 2^-20 to 2^20.
    #[inline(always)]
    pub fn share<S: Simd>(self, gap: Vector<S>, allowed: f32) -> Vector<S> {
        let power = (self.most(gap) - allowed).mul_add(LOG2_E, 0.5).max(-20.0).min(20.0);
        Vector::from_bits((power + ROUNDING).to_bits() << 23)
    }
}

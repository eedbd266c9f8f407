//! Gaussian log-densities of arc length.

use super::arcs::{Angles, Metric};
use super::dense::{self, Finish};
use super::operands::{Pairing, Rows, Strips, TwoSided};
use super::tile::{self, Corner, Operands, Registers, Tile, each_register};
use crate::error::Result;
use crate::memory;
use crate::simd::grid::{Grid, Order};
use crate::simd::*;

/// The narrowest σ or bandwidth: f32 points cannot carry a narrower kernel.
pub(crate) const MIN_WIDTH: f64 = 1e-3;

/// The s in exp(-s d²) for a σ or a bandwidth.
#[inline(always)]
pub(crate) fn scale_of(width: f64) -> f32 {
    0.5 / (width * width) as f32
}

/// The exponents -d² / 2σ² of several Gaussians.
pub(crate) struct Exponents {
    metric: Metric,
    slopes: Vec<Line>,
}

impl Exponents {
    pub fn new(level: Level, angles: Angles, columns: usize, widths: &[f64]) -> Result<Self> {
        let mut slopes = memory::with_capacity(lines_for(widths.len()))?;
        let (whole, rest) = widths.as_chunks::<LANES>();
        let last = (!rest.is_empty()).then(|| std::array::from_fn(|lane| rest[lane.min(rest.len() - 1)]));
        let steepest = dispatch!(level, simd => {
            let mut steepest = splat(simd, 0.0);
            for widths in whole.iter().chain(&last) {
                let mut line = Line::splat(0.0);
                line.0.iter_mut().zip(widths).for_each(|(slope, &width)| *slope = -scale_of(width));
                steepest = steepest.min(line.load(simd));
                slopes.push(line);
            }
            steepest.reduce_min()
        });
        Ok(Self { metric: Metric::for_kernel(angles, -steepest, columns), slopes })
    }

    /// Fills `target`, a grid of the batch's rows × the means in the batch's order. Each mean's offset is added.
    #[inline]
    pub fn evaluate(
        &self,
        level: Level,
        grid: Grid,
        batch: &[Line],
        means: &TwoSided,
        offsets: &[Line],
        target: &mut [Line],
    ) {
        let pairing = Pairing::of(grid, batch, means);
        let tile = self.tile(grid.order, pairing, offsets);
        dispatch!(level, simd => tile::sweep::<_, _, 6>(simd, pairing.rows.count, pairing.strips.strips(), &tile, target));
    }

    /// As [`Self::evaluate`], for one row and at most sixteen means.
    #[inline(always)]
    pub fn evaluate_row<S: Simd>(
        &self,
        simd: S,
        row: &[f32],
        means: &TwoSided,
        offsets: &[Line],
        target: &mut Line,
    ) {
        let pairing = Pairing::row_major(Rows::one(row), means.strips());
        self.tile(Order::ColumnsInLanes, pairing, offsets).run::<S, 1, 1>(
            simd,
            Corner::default(),
            std::slice::from_mut(target),
        );
    }

    #[inline(always)]
    fn tile<'a>(&'a self, order: Order, pairing: Pairing<'a>, offsets: &'a [Line]) -> GridTile<'a> {
        GridTile { metric: self.metric, slopes: &self.slopes, offsets, order, pairing }
    }

    /// Fills `target` with a dense row of exponents for each of `rows`.
    pub fn evaluate_dense(&self, level: Level, rows: Rows, means: Strips, target: &mut [f32]) {
        dense::all_pairs(level, self, rows, means, target);
    }
}

impl Finish for &Exponents {
    #[inline(always)]
    fn values<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        operands: &Operands<R, V>,
        first_strip: usize,
    ) -> Registers<S, R, V> {
        let (mut tile, slopes) = (self.metric.squared_arcs(simd, operands), &self.slopes[first_strip..][..V]);
        each_register!(R, V, |r, v| tile[r][v] *= slopes[v].load(simd));
        tile
    }
}

#[derive(Clone, Copy)]
struct GridTile<'a> {
    metric: Metric,
    slopes: &'a [Line],
    offsets: &'a [Line],
    order: Order,
    pairing: Pairing<'a>,
}

impl Tile for GridTile<'_> {
    type Cell = Line;

    #[inline(always)]
    fn run<S: Simd, const R: usize, const V: usize>(&self, simd: S, at: Corner, target: &mut [Line]) {
        let Self { metric, slopes, .. } = *self;
        let mut tile = metric.squared_arcs(simd, &self.pairing.operands::<R, V>(at));
        if self.order == Order::RowsInLanes {
            let (slopes, offsets) = (&floats(slopes)[at.row..][..R], &floats(self.offsets)[at.row..][..R]);
            each_register!(R, V, |r, v| tile[r][v] = tile[r][v].mul_add(slopes[r], offsets[r]));
        } else {
            let (slopes, offsets) = (&slopes[at.strip..][..V], &self.offsets[at.strip..][..V]);
            each_register!(R, V, |r, v| tile[r][v] =
                tile[r][v].mul_add(slopes[v].load(simd), offsets[v].load(simd)));
        }
        self.pairing.store(tile, at, target);
    }
}

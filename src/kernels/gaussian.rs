//! Gaussian log-densities of arc length.

use super::arcs::{self, Angles, Metric};
use super::operands::{Pairing, TwoSided};
use crate::error::Result;
use crate::simd::grid::{Grid, padded};
use crate::simd::*;

/// The narrowest σ or bandwidth: f32 points cannot carry a narrower kernel.
pub(crate) const MIN_WIDTH: f64 = 1e-3;

/// The s in exp(-s d²) for a σ or a bandwidth.
pub(crate) fn scale_of(width: f64) -> f32 {
    (0.5 / (width * width)) as f32
}

/// The exponents -d² / 2σ² of several Gaussians.
pub(crate) struct Exponents {
    metric: Metric,
    slopes: Vec<Line>,
}

impl Exponents {
    pub fn new(angles: Angles, columns: usize, widths: &[f64]) -> Result<Self> {
        let narrowest = widths.iter().copied().fold(f64::INFINITY, f64::min);
        let slopes = padded(widths.iter().map(|&width| -scale_of(width)), 0.0)?;
        Ok(Self { metric: Metric::for_kernel(angles, scale_of(narrowest), columns), slopes })
    }

    /// Fills `target`, a grid of the batch's rows × the means in the batch's order. Each mean's offset is added.
    pub fn evaluate(
        &self,
        level: Level,
        grid: Grid,
        batch: &[Line],
        means: &TwoSided,
        offsets: &[Line],
        target: &mut [Line],
    ) {
        arcs::squared_arcs(level, self.metric, Pairing::of(grid, batch, means), target);
        let grid = grid.with_columns(means.rows().count);
        dispatch!(level, simd => {
            for strip in target[..grid.lines()].chunks_exact_mut(grid.strip_lines()) {
                for (index, line) in strip.iter_mut().enumerate() {
                    let (slope, offset) = (grid.per_column(simd, &self.slopes, index), grid.per_column(simd, offsets, index));
                    line.store(line.load(simd).mul_add(slope, offset));
                }
            }
        });
    }
}

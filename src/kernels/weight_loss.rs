//! The loss of Algorithm 1, mean acos²(p_y / ‖p‖), and its gradient, in one pass over the densities.

use std::f32::consts::FRAC_PI_2;

use super::softmax::{scale_strip, strip_max};
use crate::context::{Context, Work};
use crate::error::Result;
use crate::memory;
use crate::simd::grid::{Grid, Order, padded};
use crate::simd::math::{ARC_OVER_CHORD_SQUARED, exp, horner};
use crate::simd::*;

// Densities under e^-46 of their row's largest, and weights under 1e-15, count as 0, so no product is denormal.
const LEAST_LOG_DENSITY: f32 = -46.0;
const LEAST_WEIGHT: f64 = 1e-15;

/// Lines of densities in one task: long enough to amortise it, short enough for f32 sums.
const TASK_LINES: usize = 8192;

/// Log-densities per row, member and class, while they are gathered.
pub(crate) struct LogDensities(DensityTable);

/// Densities per row, member and class, each row scaled so that its largest is 1.
pub(crate) struct DensityTable {
    /// Rows × classes. Each of its lines stands here once per member.
    grid: Grid,
    members: usize,
    lines: Vec<Line>,
    labels: Vec<Line>,
}

impl LogDensities {
    /// All densities start at 0. The labels must be valid.
    pub fn new(labels: &[i32], members: usize, classes: usize) -> Result<Self> {
        let grid = Grid::new(Order::best_for(labels.len(), classes), labels.len(), classes);
        let lines = memory::filled(grid.lines().saturating_mul(members), Line::splat(f32::NEG_INFINITY))?;
        Ok(Self(DensityTable {
            grid,
            members,
            lines,
            labels: padded(labels.iter().map(|&label| label as f32), -1.0)?,
        }))
    }

    #[inline]
    pub fn set_row(&mut self, row: usize, member: usize, log_densities: impl Iterator<Item = f32>) {
        for (class, log_density) in log_densities.enumerate() {
            let cell = self.0.grid.index(row, class);
            self.0.lines[cell / LANES * self.0.members + member].0[cell % LANES] = log_density;
        }
    }

    pub fn finish(self, level: Level) -> DensityTable {
        let mut table = self.0;
        dispatch!(level, simd => {
            for strip in table.lines.chunks_exact_mut(table.grid.strip_lines() * table.members) {
                let top = strip_max(simd, table.grid, strip);
                for line in strip {
                    let relative = line.load(simd) - top;
                    line.store(relative.simd_gt(LEAST_LOG_DENSITY).select(exp(relative), splat(simd, 0.0)));
                }
            }
        });
        table
    }
}

impl DensityTable {
    pub fn members(&self) -> usize {
        self.members
    }

    #[inline(always)]
    fn strip(&self, strip: usize) -> &[Line] {
        let lines = self.grid.strip_lines() * self.members;
        &self.lines[strip * lines..][..lines]
    }

    fn work(&self) -> Work {
        let lines = self.grid.strip_lines() * self.members;
        Work {
            items: self.grid.strips(),
            chunk: TASK_LINES.div_ceil(lines).min(256),
            item_nanoseconds: lines as f64,
        }
    }

    /// The loss at α = w², and its gradient with respect to w.
    pub fn loss_and_gradient(&self, context: &mut Context, w: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let (level, work) = (context.level(), self.work());
        let alpha = |w: &f64| if w * w < LEAST_WEIGHT { 0.0 } else { (w * w) as f32 };
        let mut partial = memory::zeroed::<f32>(work.tasks() * (self.members + 1))?;
        context.run(work.by_task(), &mut partial[..], |task, partial, mut scratch| {
            let (alphas, mixture) = (scratch.take(self.members)?, scratch.take(self.grid.strip_lines())?);
            let sums = scratch.take::<Line>(self.members + 1)?;
            alphas.iter_mut().zip(w).for_each(|(to, w)| *to = alpha(w));
            dispatch!(level, simd => {
                sums.fill(Line::splat(0.0));
                for strip in work.items_of(task.start) {
                    self.add_strip(simd, strip, alphas, mixture, sums);
                }
                for (partial, sum) in partial.iter_mut().zip(sums.iter()) {
                    *partial = sum.load(simd).reduce_sum();
                }
            });
            Ok(())
        })?;
        let mean = |index: usize| {
            let tasks = partial[index..].iter().step_by(self.members + 1);
            tasks.map(|&sum| f64::from(sum)).sum::<f64>() / self.grid.rows as f64
        };
        for (member, (gradient, w)) in gradient.iter_mut().zip(w).enumerate() {
            *gradient = 2.0 * w * mean(member);
        }
        // With one row to a strip, all sixteen lanes hold that row's loss.
        let copies = if self.grid.order == Order::ColumnsInLanes { LANES as f64 } else { 1.0 };
        Ok(mean(self.members) / copies)
    }

    /// Mixes one strip, and scales each row by the factor returned, so that its largest entry is 1.
    #[inline(always)]
    fn mix<S: Simd>(&self, simd: S, strip: usize, alphas: &[f32], mixture: &mut [Line]) -> Vector<S> {
        let mut top = splat(simd, 0.0);
        for (mixed, densities) in mixture.iter_mut().zip(self.strip(strip).chunks_exact(self.members)) {
            let mut sum = splat(simd, 0.0);
            for (density, &alpha) in densities.iter().zip(alphas) {
                sum = density.load(simd).mul_add(alpha, sum);
            }
            top = top.max(sum);
            mixed.store(sum);
        }
        let top = self.grid.row_max(top);
        let factor = top.simd_gt(0.0).select(top.recip(), top);
        for mixed in mixture {
            let scaled = mixed.load(simd) * factor;
            mixed.store(scaled.simd_gt(1e-16).select(scaled, splat(simd, 0.0)));
        }
        factor
    }

    /// Adds one strip's ∂loss/∂α to `sums`, and its loss to their last line.
    #[inline(always)]
    fn add_strip<S: Simd>(
        &self,
        simd: S,
        strip: usize,
        alphas: &[f32],
        mixture: &mut [Line],
        sums: &mut [Line],
    ) {
        let (grid, zero) = (self.grid, splat(simd, 0.0));
        let factor = self.mix(simd, strip, alphas, mixture);
        let label = grid.per_row(simd, &self.labels, strip);
        let (mut right, mut wrong_squared) = (zero, zero);
        for (index, mixed) in mixture.iter().enumerate() {
            let (is_label, p) = (grid.column_numbers(simd, index).simd_eq(label), mixed.load(simd));
            right += is_label.select(p, zero);
            wrong_squared = is_label.select(wrong_squared, p.mul_add(p, wrong_squared));
        }
        let (right, wrong_squared) = (grid.row_sum(right), grid.row_sum(wrong_squared));

        // With θ the row's angle, these forms of its chord and of θ / sin θ have no cancellation near 0.
        let inverse_norm = right.mul_add(right, wrong_squared).max(1.0).sqrt().recip();
        let (cosine, sine_squared) = (right * inverse_norm, wrong_squared * inverse_norm * inverse_norm);
        let chord_over_sine_squared = splat(simd, 2.0) / (cosine + 1.0);
        let chord_squared = sine_squared * chord_over_sine_squared;
        let stretch = horner(chord_squared, &ARC_OVER_CHORD_SQUARED);
        let unanswered = label.simd_ge(0.0).select(splat(simd, FRAC_PI_2 * FRAC_PI_2), zero);
        let (losses, gradient) = sums.split_last_mut().expect("the loss has a line");
        losses.store(losses.load(simd) + factor.simd_gt(0.0).select(stretch * chord_squared, unanswered));

        let pull = (stretch * chord_over_sine_squared).sqrt() * inverse_norm * factor * 2.0;
        let (on_right, on_wrong) = (-(pull * sine_squared), pull * cosine * inverse_norm);
        for (index, densities) in self.strip(strip).chunks_exact(self.members).enumerate() {
            let is_label = grid.column_numbers(simd, index).simd_eq(label);
            let slope = is_label.select(on_right, on_wrong * mixture[index].load(simd));
            let slope = slope.abs().simd_gt(1e-17).select(slope, zero);
            for (sum, density) in gradient.iter_mut().zip(densities) {
                sum.store(density.load(simd).mul_add(slope, sum.load(simd)));
            }
        }
    }

    /// The mixture's probabilities at `alphas`, as dense rows. A row with no density gets the prior.
    pub fn probabilities(&self, level: Level, alphas: &[f64], prior: &[f32]) -> Result<Vec<f32>> {
        let alphas: Vec<f32> = alphas.iter().map(|&alpha| alpha as f32).collect();
        let mut probabilities = memory::zeroed(self.grid.rows * self.grid.columns)?;
        let mut mixture = memory::zeroed::<Line>(self.grid.strip_lines())?;
        for strip in 0..self.grid.strips() {
            dispatch!(level, simd => {
                self.mix(simd, strip, &alphas, &mut mixture);
                let mut total = splat(simd, 0.0);
                for mixed in &mixture {
                    total += mixed.load(simd);
                }
                scale_strip(simd, &mut mixture, self.grid.row_sum(total).max(0.5).recip());
            });
            let rows = self.grid.rows_of(strip);
            let target = &mut probabilities[rows.start * self.grid.columns..];
            Grid { rows: rows.len(), ..self.grid }.unpack(&mixture, target, self.grid.columns);
        }
        let unanswered =
            probabilities.chunks_exact_mut(prior.len()).filter(|row| row.iter().all(|&p| p == 0.0));
        unanswered.for_each(|row| row.copy_from_slice(prior));
        Ok(probabilities)
    }
}

//! Turns scores into probabilities: the temperature of a softmax, chosen on held-out rows.

use std::ops::RangeInclusive;

use crate::kernels::softmax::strip_max;
use crate::simd::grid::Grid;
use crate::simd::math::{exp, ln};
use crate::simd::*;

/// The temperatures that can be chosen.
pub(crate) const TEMPERATURES: RangeInclusive<f32> = 1e-4..=1e6;

/// Scores of rows that the scorer has not seen.
pub(crate) struct HeldOut<'a> {
    /// Rows × classes, with the rows in lanes.
    pub grid: Grid,
    pub scores: &'a [Line],
    pub labels: &'a [u32],
    /// Per row, with a mean of 1.
    pub weights: &'a [f32],
}

/// The mean log loss at one inverse temperature, with the first two derivatives of its smoothed form.
struct Loss {
    value: f64,
    slope: f64,
    curvature: f64,
}

impl HeldOut<'_> {
    /// The temperature with the least log loss, searched from `start`, and that loss.
    ///
    /// As in Platt's method the labels are smoothed, by half a row in all: otherwise rows that are all right
    /// would drive the temperature to zero.
    pub fn best_temperature(&self, level: Level, start: f32) -> (f32, f64) {
        const STEPS: usize = 60;
        let (mut low, mut high) =
            (1.0 / f64::from(*TEMPERATURES.end()), 1.0 / f64::from(*TEMPERATURES.start()));
        let mut scale = 1.0 / f64::from(start);
        let mut loss = self.loss(level, scale as f32);
        for _ in 0..STEPS {
            let step = loss.slope / loss.curvature;
            if loss.slope == 0.0 || step.abs() < 1e-3 * scale || high < 1.001 * low {
                break;
            }
            // The loss is convex in the scale, so Newton's steps need only be kept inside the bracket.
            *(if loss.slope > 0.0 { &mut high } else { &mut low }) = scale;
            scale = if (low..high).contains(&(scale - step)) { scale - step } else { (low * high).sqrt() };
            loss = self.loss(level, scale as f32);
        }
        (((1.0 / scale) as f32).clamp(*TEMPERATURES.start(), *TEMPERATURES.end()), loss.value)
    }

    fn loss(&self, level: Level, scale: f32) -> Loss {
        let (grid, rows) = (self.grid, self.grid.rows as f64);
        let smoothing = 0.5 / (rows + 1.0);
        let mut loss = Loss { value: 0.0, slope: 0.0, curvature: 0.0 };
        dispatch!(level, simd => {
            for (index, strip) in self.scores.chunks_exact(grid.columns).enumerate() {
                let top = strip_max(simd, grid, strip);
                let [mut total, mut first, mut second, mut plain] = [splat(simd, 0.0); 4];
                for line in strip {
                    let score = line.load(simd) - top;
                    let term = exp(score * scale);
                    (total, plain) = (total + term, plain + score);
                    (first, second) = (term.mul_add(score, first), (term * score).mul_add(score, second));
                }
                let (log_total, mean) = (ln(total), first / total);
                let variance = second / total - mean * mean;
                for (lane, row) in grid.rows_of(index).enumerate() {
                    let of_label = f64::from(strip[self.labels[row] as usize].0[lane] - top[lane]);
                    let target = of_label + smoothing * (f64::from(plain[lane]) / grid.columns as f64 - of_label);
                    let weight = f64::from(self.weights[row]) / rows;
                    loss.value += weight * (f64::from(log_total[lane]) - f64::from(scale) * of_label);
                    loss.slope += weight * (f64::from(mean[lane]) - target);
                    loss.curvature += weight * f64::from(variance[lane].max(0.0));
                }
            }
        });
        loss
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::grid::Order;

    #[test]
    fn the_temperature_matches_the_share_of_right_rows() {
        // Every row scores class 0 higher by 6, and 80 of 100 are class 0.
        let grid = Grid::new(Order::RowsInLanes, 100, 2);
        let scores = [Line::splat(3.0), Line::splat(-3.0)].repeat(grid.strips());
        let labels: Vec<u32> = (0..100).map(|row| u32::from(row >= 80)).collect();
        let held_out = HeldOut { grid, scores: &scores, labels: &labels, weights: &[1.0; 100] };
        let share: f64 = 0.8 + (0.5 - 0.8) * 0.5 / 101.0;
        for set in InstructionSet::available() {
            for start in [1e-3, 1.0, 1e5] {
                let (temperature, loss) = held_out.best_temperature(set.best_level().1, start);
                assert!((f64::from(temperature) * (share / (1.0 - share)).ln() / 6.0 - 1.0).abs() < 3e-3);
                assert!((loss + 0.8 * share.ln() + 0.2 * (1.0 - share).ln()).abs() < 1e-5);
            }
        }
    }
}

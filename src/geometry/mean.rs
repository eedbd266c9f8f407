//! Fréchet means, in f64 so that the order of the rows does not show in the result.

use wide::f64x4;

use super::maps::{aim, follow};
use super::principal_axis::principal_axis;
use super::{Space, norm, normalize};
use crate::error::{Result, ensure};
use crate::kernels::operands::Rows;
use crate::memory;

/// A mean has converged when its step is shorter than this, in radians.
const TOLERANCE: f64 = 1e-9;
const MOST_STEPS: usize = 10_000;

/// How a Fréchet mean is found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MeanEstimator {
    /// Iterated until it converges. The order of the rows does not matter.
    #[default]
    Converged,
    /// The paper's estimator: one pass, moving 1/k of the way to the k-th row. It depends on their order.
    Incremental,
}

pub(crate) struct Mean {
    pub point: Vec<f64>,
    /// The root mean squared distance from the points.
    pub deviation: f64,
}

/// The mean of at least one point.
pub(crate) fn frechet_mean(space: Space, points: Rows, estimator: MeanEstimator) -> Result<Mean> {
    ensure!(points.count > 0, ShapeMismatch, "there are no points to take the mean of");
    let mut step = memory::zeroed(points.columns)?;
    let mut point = match (estimator, space) {
        (MeanEstimator::Incremental, _) => incremental_mean(space, points)?,
        (MeanEstimator::Converged, Space::Sphere) => chordal_mean(points)?,
        (MeanEstimator::Converged, Space::Lines) => principal_axis(points)?,
    };
    let mut variance = mean_tangent(space, points, &point, &mut step);
    for _ in 0..if estimator == MeanEstimator::Converged { MOST_STEPS } else { 0 } {
        if norm(&step) < TOLERANCE {
            break;
        }
        follow(&point, &mut step, 1.0)?;
        std::mem::swap(&mut point, &mut step);
        variance = mean_tangent(space, points, &point, &mut step);
    }
    Ok(Mean { point, deviation: variance.sqrt() })
}

pub(super) fn add_scaled(sum: &mut [f64], point: &[f32], factor: f64) {
    sum.iter_mut().zip(point).for_each(|(sum, &value)| *sum += factor * f64::from(value));
}

/// x·y and x·x.
pub(super) fn products(x: &[f32], y: &[f64]) -> (f64, f64) {
    let ((x_quads, x_rest), (y_quads, y_rest)) = (x.as_chunks::<4>(), y.as_chunks::<4>());
    let (mut across, mut own) = (f64x4::ZERO, f64x4::ZERO);
    for (x, y) in x_quads.iter().zip(y_quads) {
        let x = f64x4::from_array(x.map(f64::from));
        (across, own) = (across + x * f64x4::from_array(*y), own + x * x);
    }
    let rest = x_rest.iter().map(|&x| f64::from(x)).zip(y_rest);
    rest.fold((across.reduce_add(), own.reduce_add()), |(across, own), (x, y)| (across + x * y, own + x * x))
}

fn chordal_mean(points: Rows) -> Result<Vec<f64>> {
    let mut sum = memory::zeroed(points.columns)?;
    points.iter().for_each(|point| add_scaled(&mut sum, point, 1.0));
    let has_direction = norm(&sum) > 1e-7 * points.count as f64;
    ensure!(has_direction, InvalidData, "the points balance around the sphere, so they have no unique mean");
    normalize(&mut sum);
    Ok(sum)
}

fn incremental_mean(space: Space, points: Rows) -> Result<Vec<f64>> {
    let (mut mean, mut next) = (memory::zeroed(points.columns)?, memory::zeroed(points.columns)?);
    add_scaled(&mut mean, points.row(0), 1.0);
    normalize(&mut mean);
    for (row, point) in points.iter().enumerate().skip(1) {
        next.fill(0.0);
        add_scaled(&mut next, point, 1.0);
        // Between perpendicular lines either way is a shortest path, and one-hot features are perpendicular.
        let has_path = aim(space, &mean, &mut next) || space == Space::Lines;
        ensure!(has_path, InvalidData, "row {row} is opposite the mean of the rows before it");
        follow(&mean, &mut next, 1.0 / (row + 1) as f64)?;
        std::mem::swap(&mut mean, &mut next);
    }
    Ok(mean)
}

/// Writes the mean of the log maps from `centre` to the points, and returns their mean squared distance.
fn mean_tangent(space: Space, points: Rows, centre: &[f64], tangent: &mut [f64]) -> f64 {
    tangent.fill(0.0);
    let (mut radial, mut squares) = (0.0, 0.0);
    for first in (0..points.count).step_by(4) {
        let quad = points.slice(first..points.count.min(first + 4));
        let (mut dots, mut sines) = ([1.0; 4], [0.0; 4]);
        for (lane, point) in quad.iter().enumerate() {
            // The points are unit only to f32 rounding, which acos would read as an angle of 3e-4.
            let (dot, own) = products(point, centre);
            (dots[lane], sines[lane]) = (dot, (own - dot * dot).max(0.0).sqrt());
        }
        let cosines = if space == Space::Lines { dots.map(f64::abs) } else { dots };
        let angles = f64x4::from_array(sines).atan2(f64x4::from_array(cosines)).to_array();
        for (lane, point) in quad.iter().enumerate() {
            let stretch = if sines[lane] > 1e-9 { angles[lane] / sines[lane] } else { 1.0 };
            let factor = if space == Space::Lines && dots[lane] < 0.0 { -stretch } else { stretch };
            add_scaled(tangent, point, factor);
            radial += factor * dots[lane];
            squares += angles[lane] * angles[lane];
        }
    }
    let count = points.count as f64;
    tangent.iter_mut().zip(centre).for_each(|(value, centre)| *value = (*value - radial * centre) / count);
    squares / count
}

//! The top eigenvector of Σ x xᵀ, by Lanczos iteration, which never forms that matrix.

use std::array::from_fn;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::mean::{add_scaled, products};
use super::{dot, norm, normalize};
use crate::error::Result;
use crate::kernels::operands::Rows;
use crate::memory;

const STEPS_PER_RESTART: usize = 24;
const MOST_RESTARTS: usize = 50;
const MOST_SQUARINGS: usize = 50;
const TOLERANCE: f64 = 1e-11;

type Projected = [[f64; STEPS_PER_RESTART]; STEPS_PER_RESTART];

/// A unit vector whose largest entry is positive. Neither the order nor the signs of the points affect it.
pub(super) fn principal_axis(points: Rows) -> Result<Vec<f64>> {
    // A fixed start settles ties between eigenvalues the same way every time.
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut axis = memory::collect((0..points.columns).map(|_| random.random_range(0.5..1.5)))?;
    for _ in 0..MOST_RESTARTS {
        normalize(&mut axis);
        if refine(points, &mut axis)? {
            break;
        }
    }
    let largest = axis.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(1.0);
    axis.iter_mut().for_each(|value| *value /= largest);
    normalize(&mut axis);
    Ok(axis)
}

/// Replaces `axis` with the best vector of its Krylov space, and returns whether that has converged.
fn refine(points: Rows, axis: &mut [f64]) -> Result<bool> {
    let mut basis = vec![memory::copied(axis)?];
    let mut projected = [[0.0; STEPS_PER_RESTART]; STEPS_PER_RESTART];
    let residual = loop {
        let step = basis.len() - 1;
        let mut image = memory::zeroed(points.columns)?;
        for point in points.iter() {
            add_scaled(&mut image, point, products(point, &basis[step]).0 / points.count as f64);
        }
        // Twice, since once leaves rounding errors that grow.
        for (index, vector) in basis.iter().enumerate().chain(basis.iter().enumerate()) {
            let overlap = dot(vector, &image);
            projected[step][index] += overlap;
            image.iter_mut().zip(vector).for_each(|(value, basis)| *value -= overlap * basis);
        }
        let residual = norm(&image);
        if residual < TOLERANCE || basis.len() == STEPS_PER_RESTART {
            break residual;
        }
        normalize(&mut image);
        basis.push(image);
    };
    let top = top_eigenvector(projected);
    for (column, value) in axis.iter_mut().enumerate() {
        *value = basis.iter().zip(top).map(|(vector, share)| vector[column] * share).sum();
    }
    Ok(residual * top[basis.len() - 1].abs() < TOLERANCE)
}

/// Squares a positive semi-definite matrix, given by its lower triangle, until only its top eigenvector is left.
fn top_eigenvector(lower: Projected) -> [f64; STEPS_PER_RESTART] {
    let mut power: Projected = from_fn(|row| from_fn(|column| lower[row.max(column)][row.min(column)]));
    let trace = |matrix: &Projected| (0..STEPS_PER_RESTART).map(|index| matrix[index][index]).sum::<f64>();
    for _ in 0..MOST_SQUARINGS {
        let factor = trace(&power).powi(-2);
        let square = |x: &[f64], y: &[f64]| {
            Some(dot(x, y) * factor).filter(|value| value.abs() > 1e-100).unwrap_or(0.0)
        };
        power = from_fn(|row| from_fn(|column| square(&power[row], &power[column])));
        // The eigenvalues summed to 1. Their squares do so too only when one of them is all.
        if trace(&power) > 1.0 - 1e-13 {
            break;
        }
    }
    let heaviest = (0..STEPS_PER_RESTART).max_by(|&a, &b| power[a][a].total_cmp(&power[b][b]));
    let mut vector = power[heaviest.unwrap_or(0)];
    normalize(&mut vector);
    vector
}

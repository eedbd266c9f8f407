//! Preconditioned L-BFGS.

use std::collections::VecDeque;

use crate::ensemble::dense::{add_scaled, dot};
use crate::error::Result;
use crate::memory;

const MOST_STEPS: usize = 40;
const MEMORY: usize = 8;
/// It stops once a step gains less than this share of the value.
const LEAST_GAIN: f64 = 1e-4;

/// One past step, the change in the gradient over it, and their dot product.
struct Secant {
    step: Vec<f32>,
    change: Vec<f32>,
    curvature: f64,
}

/// Minimises a positive `objective`, which gives its value and gradient. `precondition` applies a guess at
/// the inverse Hessian.
pub(super) fn minimise(
    x: &mut Vec<f32>,
    mut objective: impl FnMut(&[f32]) -> Result<(f64, Vec<f32>)>,
    precondition: impl Fn(&[f32]) -> Result<Vec<f32>>,
) -> Result<()> {
    let (mut value, mut gradient) = objective(x)?;
    let mut history = VecDeque::<Secant>::new();
    for _ in 0..MOST_STEPS {
        let direction = newton_direction(&history, &gradient, &precondition)?;
        let mut accepted = None;
        for length in (0..20).map(|halvings| 0.5f32.powi(halvings)) {
            let step = memory::collect(direction.iter().map(|value| -length * value))?;
            let next = memory::collect(x.iter().zip(&step).map(|(x, step)| x + step))?;
            let (next_value, next_gradient) = objective(&next)?;
            if next_value <= value + 1e-4 * dot(&gradient, &step) {
                accepted = Some((step, next, next_value, next_gradient));
                break;
            }
        }
        let Some((step, next, next_value, next_gradient)) = accepted else { break };
        let change = memory::collect(next_gradient.iter().zip(&gradient).map(|(next, last)| next - last))?;
        let (curvature, gain) = (dot(&step, &change), value - next_value);
        if curvature > 1e-10 {
            history.push_front(Secant { step, change, curvature });
            history.truncate(MEMORY);
        }
        (*x, value, gradient) = (next, next_value, next_gradient);
        if gain <= LEAST_GAIN * value {
            break;
        }
    }
    Ok(())
}

/// The two-loop recursion. `history` has the newest step first.
fn newton_direction(
    history: &VecDeque<Secant>,
    gradient: &[f32],
    precondition: impl Fn(&[f32]) -> Result<Vec<f32>>,
) -> Result<Vec<f32>> {
    let (mut direction, mut shares) = (memory::copied(gradient)?, Vec::new());
    for secant in history {
        let share = dot(&secant.step, &direction) / secant.curvature;
        add_scaled(&mut direction, -share as f32, &secant.change);
        shares.push(share);
    }
    let mut direction = precondition(&direction)?;
    if let Some(newest) = history.front() {
        let scale = newest.curvature / dot(&newest.change, &precondition(&newest.change)?);
        direction.iter_mut().for_each(|value| *value *= scale as f32);
    }
    for (secant, share) in history.iter().zip(shares).rev() {
        let correction = share - dot(&secant.change, &direction) / secant.curvature;
        add_scaled(&mut direction, correction as f32, &secant.step);
    }
    Ok(direction)
}

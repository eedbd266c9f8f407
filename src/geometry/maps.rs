//! The exponential and logarithmic maps, geodesics, and one step of Riemannian descent.

use super::embed::UNIT_TOLERANCE;
use super::{Space, dot, norm, normalize};
use crate::error::{Result, ensure, error};

/// Closer than this to having two shortest paths, f32 inputs cannot tell which one is meant.
const AMBIGUITY: f64 = 1e-7;

fn check_vector(name: &str, vector: &[f64], len: usize) -> Result<()> {
    ensure!(
        vector.len() == len,
        ShapeMismatch,
        "{name} has {} values, and the result has {len}",
        vector.len()
    );
    if vector.iter().fold(true, |all, value| all & value.is_finite()) {
        return Ok(());
    }
    match vector.iter().position(|value| !value.is_finite()) {
        Some(column) => Err(error!(InvalidData, "{name} holds {}", vector[column]).in_column(column)),
        None => Ok(()),
    }
}

/// Checks a unit vector, and returns its exact length.
pub(crate) fn check_point(name: &str, point: &[f64], len: usize) -> Result<f64> {
    check_vector(name, point, len)?;
    let length = norm(point);
    let is_unit = (length - 1.0).abs() <= f64::from(UNIT_TOLERANCE);
    ensure!(is_unit, InvalidData, "{name} has length {length}, not 1 within {UNIT_TOLERANCE}");
    Ok(length)
}

/// Replaces `vector` with the point reached from the unit vector `x` along `factor` times its tangent part.
pub(super) fn follow(x: &[f64], vector: &mut [f64], factor: f64) -> Result<()> {
    let square = dot(x, x);
    let radial = dot(x, vector) / square;
    vector.iter_mut().zip(x).for_each(|(value, x)| *value = (*value - radial * x) * factor);
    let distance = norm(vector);
    ensure!(distance.is_finite(), InvalidData, "the step is too long to follow");
    let (sine, cosine) = distance.sin_cos();
    let (along, kept) = (if distance > 0.0 { sine / distance } else { 0.0 }, cosine / square.sqrt());
    vector.iter_mut().zip(x).for_each(|(value, x)| *value = kept * x + along * *value);
    normalize(vector);
    Ok(())
}

/// Replaces the point `y` with the tangent at `x` that leads to it. Returns whether that tangent is unique.
pub(super) fn aim(space: Space, x: &[f64], y: &mut [f64]) -> bool {
    let (length, radial) = (norm(x), dot(x, y) / dot(x, x));
    y.iter_mut().zip(x).for_each(|(value, x)| *value -= radial * x);
    let sign = if space == Space::Lines && radial < 0.0 { -1.0 } else { 1.0 };
    let (sine, cosine) = (norm(y), sign * radial * length);
    let stretch = if sine > 0.0 { sign * sine.atan2(cosine) / sine } else { 0.0 };
    y.iter_mut().for_each(|value| *value *= stretch);
    match space {
        Space::Sphere => cosine > 0.0 || sine > AMBIGUITY,
        Space::Lines => cosine > AMBIGUITY,
    }
}

/// The point reached from the unit vector `x` along `tangent`, on a sphere or among lines alike.
///
/// Any part of `tangent` that lies along `x` is ignored.
pub fn exp_map(x: &[f64], tangent: &[f64], result: &mut [f64]) -> Result<()> {
    check_point("x", x, result.len())?;
    check_vector("tangent", tangent, result.len())?;
    result.copy_from_slice(tangent);
    follow(x, result, 1.0)
}

/// The tangent at `x` that [`exp_map`] takes to `y`. Its length is their distance.
///
/// Opposite points, and perpendicular lines, have no unique direction and give an error.
pub fn log_map(space: Space, x: &[f64], y: &[f64], result: &mut [f64]) -> Result<()> {
    check_point("x", x, result.len())?;
    check_point("y", y, result.len())?;
    result.copy_from_slice(y);
    let relation = if space == Space::Sphere { "opposite" } else { "perpendicular lines" };
    ensure!(
        aim(space, x, result),
        InvalidData,
        "x and y are {relation}, so there is no unique direction between them"
    );
    Ok(())
}

/// The point a share `t` of the way from `x` to `y` on the shortest path. It fails where [`log_map`] does.
pub fn geodesic(space: Space, x: &[f64], y: &[f64], t: f64, result: &mut [f64]) -> Result<()> {
    ensure!(t.is_finite(), InvalidArgument, "t is {t}");
    log_map(space, x, y, result)?;
    follow(x, result, t)
}

/// One step of Riemannian gradient descent from the unit vector `w`: the gradient is projected on the
/// tangent space, and the exponential map follows -`step` times it.
pub fn riemannian_step(w: &[f64], gradient: &[f64], step: f64, result: &mut [f64]) -> Result<()> {
    check_point("w", w, result.len())?;
    check_vector("gradient", gradient, result.len())?;
    ensure!(step.is_finite(), InvalidArgument, "step is {step}");
    result.copy_from_slice(gradient);
    follow(w, result, -step)
}

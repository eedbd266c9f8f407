//! The maps of spheres and lines, on single vectors.

use super::context::{arcmix_context, call};
use super::pointers::{array, buffer, choice};
use super::status::arcmix_status;
use crate::error::Result;
use crate::geometry::{Space, exp_map, geodesic, log_map, riemannian_step};
use crate::{limits, memory};

/// Where points live.
pub type arcmix_space = i32;

/// The unit sphere. The distance is acos(x.y), up to pi.
pub const ARCMIX_SPHERE: arcmix_space = 0;
/// The lines through the origin, Gr(1, d), where x and -x are one point. The distance is acos|x.y|.
pub const ARCMIX_LINES: arcmix_space = 1;

pub(super) const SPACES: &[(arcmix_space, Space)] =
    &[(ARCMIX_SPHERE, Space::Sphere), (ARCMIX_LINES, Space::Lines)];

/// Applies a map of two vectors through a copy, so that `result` may be one of them.
///
/// # Safety
/// The ABI's pointer contract.
unsafe fn apply(
    context: *mut arcmix_context,
    [(first_name, first), (second_name, second)]: [(&str, *const f64); 2],
    columns: usize,
    result: *mut f64,
    map: impl FnOnce(&[f64], &[f64], &mut [f64]) -> Result<()>,
) -> arcmix_status {
    // SAFETY: the caller's condition. The inputs' borrows end before `result`'s starts.
    unsafe {
        call(context, |_| {
            limits::check(columns, limits::MAX_COLUMNS, "columns")?;
            let mut mapped = memory::filled(columns, 0.0)?;
            map(array(first_name, first, columns)?, array(second_name, second, columns)?, &mut mapped)?;
            buffer("result", result, columns, columns)?.copy_from_slice(&mapped);
            Ok(())
        })
    }
}

/// The point reached from the unit vector `x` along `tangent`, on a sphere or among lines alike. Any part of
/// `tangent` that lies along `x` is ignored.
///
/// Here and in the next three calls, each vector has `columns` values, and `result` may be one of the inputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_exp_map(
    context: *mut arcmix_context,
    x: *const f64,
    tangent: *const f64,
    columns: usize,
    result: *mut f64,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe { apply(context, [("x", x), ("tangent", tangent)], columns, result, exp_map) }
}

/// The tangent at `x` that `arcmix_exp_map` takes to `y`. Opposite points, and perpendicular lines, have no
/// unique direction and give `ARCMIX_ERROR_INVALID_DATA`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_log_map(
    context: *mut arcmix_context,
    space: arcmix_space,
    x: *const f64,
    y: *const f64,
    columns: usize,
    result: *mut f64,
) -> arcmix_status {
    let map =
        |x: &[f64], y: &[f64], result: &mut [f64]| log_map(choice("space", space, SPACES)?, x, y, result);
    // SAFETY: the ABI's pointer contract.
    unsafe { apply(context, [("x", x), ("y", y)], columns, result, map) }
}

/// The point a share `t` of the way from `x` to `y` on the shortest path. It fails where `arcmix_log_map` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_geodesic(
    context: *mut arcmix_context,
    space: arcmix_space,
    x: *const f64,
    y: *const f64,
    t: f64,
    columns: usize,
    result: *mut f64,
) -> arcmix_status {
    let map =
        |x: &[f64], y: &[f64], result: &mut [f64]| geodesic(choice("space", space, SPACES)?, x, y, t, result);
    // SAFETY: the ABI's pointer contract.
    unsafe { apply(context, [("x", x), ("y", y)], columns, result, map) }
}

/// One step of Riemannian gradient descent from the unit vector `w`: `gradient` is projected on the tangent
/// space, and the exponential map follows -`step` times it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_riemannian_step(
    context: *mut arcmix_context,
    w: *const f64,
    gradient: *const f64,
    step: f64,
    columns: usize,
    result: *mut f64,
) -> arcmix_status {
    let map = |w: &[f64], gradient: &[f64], result: &mut [f64]| riemannian_step(w, gradient, step, result);
    // SAFETY: the ABI's pointer contract.
    unsafe { apply(context, [("w", w), ("gradient", gradient)], columns, result, map) }
}

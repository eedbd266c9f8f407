//! Point sets and their kernels.

use super::context::{arcmix_context, call};
use super::fit::{MEAN_ESTIMATORS, arcmix_mean_estimator};
use super::geometry::{SPACES, arcmix_space};
use super::matrix::{KINDS, arcmix_kind, arcmix_matrix};
use super::pointers::{array, buffer, choice, create, destroy, object, product, store_if_wanted};
use super::status::arcmix_status;
use crate::geometry::PointSet;

/// Rows embedded and packed once, for many kernel calls. Any number of threads can use it at once.
pub struct arcmix_points(PointSet);

/// Embeds a member's rows: probabilities and logits on a sphere, features as lines. Free the set with
/// `arcmix_points_free`; it borrows nothing. On failure `*points` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_points_embed(
    context: *mut arcmix_context,
    kind: arcmix_kind,
    matrix: *const arcmix_matrix,
    points: *mut *mut arcmix_points,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |context| {
            create("points", points, || {
                PointSet::embed(
                    &mut context.inner,
                    choice("kind", kind, KINDS)?,
                    &object("matrix", matrix)?.view()?,
                )
                .map(arcmix_points)
            })
        })
    }
}

/// As `arcmix_points_embed`, for rows that are unit vectors already, within 0.02.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_points_from_unit_vectors(
    context: *mut arcmix_context,
    space: arcmix_space,
    matrix: *const arcmix_matrix,
    points: *mut *mut arcmix_points,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |context| {
            create("points", points, || {
                let (space, matrix) = (choice("space", space, SPACES)?, object("matrix", matrix)?.view()?);
                PointSet::from_unit_vectors(&mut context.inner, space, &matrix).map(arcmix_points)
            })
        })
    }
}

/// Gives a set's number of points, their width, and its unit vectors row after row, which the set owns.
/// Each of the three may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_points_view(
    context: *mut arcmix_context,
    points: *const arcmix_points,
    rows: *mut usize,
    columns: *mut usize,
    values: *mut *const f32,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| {
            let points = &object("points", points)?.0;
            store_if_wanted(rows, points.rows());
            store_if_wanted(columns, points.columns());
            store_if_wanted(values, points.values().as_ptr());
            Ok(())
        })
    }
}

/// Frees a point set, once no thread is using it. Accepts NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_points_free(points: *mut arcmix_points) {
    // SAFETY: the ABI's pointer contract.
    unsafe { destroy(points) }
}

/// The arc length from every point of `from` to every point of `to`, within 1e-5 radians: a row of `result`
/// per point of `from`.
///
/// Here and in the next three calls, both sets share a space and a width, and `result` has room for
/// `capacity` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_arc_lengths(
    context: *mut arcmix_context,
    from: *const arcmix_points,
    to: *const arcmix_points,
    result: *mut f32,
    capacity: usize,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |context| {
            let (from, to) = (&object("from", from)?.0, &object("to", to)?.0);
            from.arc_lengths(
                &mut context.inner,
                to,
                buffer("result", result, capacity, product("result", from.rows(), to.rows())?)?,
            )
        })
    }
}

/// The arc length from each point of `from` to the point in the same row of `to`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_paired_arc_lengths(
    context: *mut arcmix_context,
    from: *const arcmix_points,
    to: *const arcmix_points,
    result: *mut f32,
    capacity: usize,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |context| {
            let from = &object("from", from)?.0;
            from.paired_arc_lengths(
                &mut context.inner,
                &object("to", to)?.0,
                buffer("result", result, capacity, from.rows())?,
            )
        })
    }
}

/// -d^2 / (2 sigma^2) from every query to every mean, each mean with its own sigma from 0.001 to 1000: a row
/// of `result` per query. The densities are not normalised.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_gaussian_log_densities(
    context: *mut arcmix_context,
    queries: *const arcmix_points,
    means: *const arcmix_points,
    sigmas: *const f64,
    sigma_count: usize,
    result: *mut f32,
    capacity: usize,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |context| {
            let (queries, means) = (&object("queries", queries)?.0, &object("means", means)?.0);
            let result =
                buffer("result", result, capacity, product("result", queries.rows(), means.rows())?)?;
            queries.gaussian_log_densities(
                &mut context.inner,
                means,
                array("sigmas", sigmas, sigma_count)?,
                result,
            )
        })
    }
}

/// ln of the sum over `points` of exp(-d^2 / (2 bandwidth^2)) for each query, with a bandwidth from 0.001 to
/// 1000. The densities are not normalised. The first call with a set as `points` also clusters it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_kde_log_densities(
    context: *mut arcmix_context,
    queries: *const arcmix_points,
    points: *const arcmix_points,
    bandwidth: f64,
    result: *mut f32,
    capacity: usize,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |context| {
            let (queries, points) = (&object("queries", queries)?.0, &object("points", points)?.0);
            queries.kde_log_densities(
                &mut context.inner,
                points,
                bandwidth,
                buffer("result", result, capacity, queries.rows())?,
            )
        })
    }
}

/// Writes the point with the least mean squared distance to `points` into `mean`, which has room for
/// `capacity` values, and the root of that mean into `*deviation` unless that is NULL.
///
/// Lines can have several such points; this one is reached from the top eigenvector of the sum of x x^T.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_frechet_mean(
    context: *mut arcmix_context,
    points: *const arcmix_points,
    estimator: arcmix_mean_estimator,
    mean: *mut f64,
    capacity: usize,
    deviation: *mut f64,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| {
            let (points, estimator) =
                (&object("points", points)?.0, choice("estimator", estimator, MEAN_ESTIMATORS)?);
            store_if_wanted(
                deviation,
                points.frechet_mean(estimator, buffer("mean", mean, capacity, points.columns())?)?,
            );
            Ok(())
        })
    }
}

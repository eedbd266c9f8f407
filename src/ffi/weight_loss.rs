//! The loss that a mixture's weights minimise.

use super::context::{arcmix_context, call};
use super::pointers::{array, buffer, create, destroy, object, product, store_if_wanted};
use super::status::arcmix_status;
use crate::ensemble::WeightLoss;

/// The mean over some rows of acos^2(p_y / |p|), where p_j is the sum of w_i^2 p_ij and y is the row's label,
/// packed once for many values of w. Any number of threads can use it at once.
pub struct arcmix_weight_loss(WeightLoss);

/// Takes ln p_ij as rows x members x classes, with any class prior added in and -inf for a density of 0, and
/// a label per row. Free the result with `arcmix_weight_loss_free`; it borrows nothing. On failure `*loss` is NULL.
///
/// A density under e^-46 of its row's largest counts as 0. A row with no density adds pi^2 / 4.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_weight_loss_create(
    context: *mut arcmix_context,
    log_densities: *const f32,
    labels: *const i32,
    rows: usize,
    members: usize,
    classes: usize,
    loss: *mut *mut arcmix_weight_loss,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |context| {
            create("loss", loss, || {
                let cells = product("log_densities", rows, product("log_densities", members, classes)?)?;
                let (log_densities, labels) =
                    (array("log_densities", log_densities, cells)?, array("labels", labels, rows)?);
                WeightLoss::new(&mut context.inner, log_densities, labels, members, classes)
                    .map(arcmix_weight_loss)
            })
        })
    }
}

/// Writes the loss at the unit vector `w` into `*value` unless that is NULL, and its gradient with respect to
/// `w` into `gradient`. Both vectors have `members` values, and must not overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_weight_loss_evaluate(
    context: *mut arcmix_context,
    loss: *const arcmix_weight_loss,
    w: *const f64,
    members: usize,
    value: *mut f64,
    gradient: *mut f64,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |context| {
            let (w, gradient) = (array("w", w, members)?, buffer("gradient", gradient, members, members)?);
            store_if_wanted(value, object("loss", loss)?.0.evaluate(&mut context.inner, w, gradient)?);
            Ok(())
        })
    }
}

/// Frees a weight loss, once no thread is using it. Accepts NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_weight_loss_free(loss: *mut arcmix_weight_loss) {
    // SAFETY: the ABI's pointer contract.
    unsafe { destroy(loss) }
}

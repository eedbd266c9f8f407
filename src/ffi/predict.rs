//! Predicting.

use super::context::{arcmix_context, call};
use super::matrix::arcmix_matrix;
use super::model::arcmix_model;
use super::pointers::{array, buffer, growable, object, optional_array, product, read_struct};
use super::status::arcmix_status;
use crate::data::{Batch, Outputs, RowStatus};
use crate::error::Result;
use crate::matrix::Matrix;
use crate::{limits, memory};

/// How one row was answered.
pub type arcmix_row_status = u8;

/// Answered from the members present.
pub const ARCMIX_ROW_ANSWERED: arcmix_row_status = 0;
/// No used member is present, so the answer is the class prior.
pub const ARCMIX_ROW_NO_MEMBERS: arcmix_row_status = 1;
/// A member holds a value that is not accepted, so the answer is the class prior.
pub const ARCMIX_ROW_INVALID: arcmix_row_status = 2;

const _: () = assert!(
    ARCMIX_ROW_ANSWERED == RowStatus::ANSWERED.0
        && ARCMIX_ROW_NO_MEMBERS == RowStatus::NO_MEMBERS.0
        && ARCMIX_ROW_INVALID == RowStatus::INVALID.0
);

/// Members' outputs for some rows.
#[repr(C)]
pub struct arcmix_batch {
    /// `sizeof(arcmix_batch)`.
    pub struct_size: usize,
    /// The number of rows, which may be 0.
    pub rows: usize,
    /// A matrix for every member of the fit, in that order. One whose `data` is NULL is absent from every
    /// row; that costs nothing if the member is unused. Element types may differ from the fit's.
    pub members: *const arcmix_matrix,
    /// The length of `members`.
    pub member_count: usize,
    /// NULL, or a mask of rows x members where 0 means absent. An absent cell may hold anything.
    pub present: *const u8,
    /// The length of `present`.
    pub present_count: usize,
}

/// The caller's buffers for predict, row-major. Each may be NULL, and only what is asked for is computed.
/// A capacity counts values, not bytes. They must not overlap each other or the batch.
#[repr(C)]
pub struct arcmix_outputs {
    /// `sizeof(arcmix_outputs)`.
    pub struct_size: usize,
    /// Rows x classes. Each row sums to 1.
    pub probabilities: *mut f32,
    /// The room in `probabilities`.
    pub probabilities_capacity: usize,
    /// Per row, the first class with the largest probability.
    pub labels: *mut i32,
    /// The room in `labels`.
    pub labels_capacity: usize,
    /// A status per row. With it a bad row is flagged and the rest are answered; without it the call fails.
    pub row_status: *mut arcmix_row_status,
    /// The room in `row_status`.
    pub row_status_capacity: usize,
    /// Per row, the share of fit rows that lie nearer to the fit data: near 1 for a row unlike any seen, and
    /// 1 for a row that was not answered. Not for boosted models.
    pub novelty: *mut f32,
    /// The room in `novelty`.
    pub novelty_capacity: usize,
    /// Rows x classes: ln(prior_j x sum of alpha_i p_ij), before it is normalised over the classes j. NaN in
    /// a row that was not answered. For the mixtures only.
    pub log_densities: *mut f32,
    /// The room in `log_densities`.
    pub log_densities_capacity: usize,
    /// Rows x members x classes: ln p_ij. NaN for a member that is unused or absent. For the mixtures only.
    pub member_log_densities: *mut f32,
    /// The room in `member_log_densities`.
    pub member_log_densities_capacity: usize,
}

growable!(arcmix_batch, arcmix_outputs);

/// Translates a batch into `members`, which the caller empties before its call returns.
///
/// # Safety
/// The ABI's pointer contract.
#[inline]
pub(super) unsafe fn read_batch<'a>(
    batch: *const arcmix_batch,
    members: &'a mut Vec<Option<Matrix<'static>>>,
) -> Result<Batch<'a>> {
    // SAFETY: the caller's condition.
    unsafe {
        let given = read_struct("batch", batch)?;
        limits::check(given.member_count, limits::MAX_MEMBERS, "members")?;
        memory::reserve(members, given.member_count)?;
        for (index, matrix) in array("batch.members", given.members, given.member_count)?.iter().enumerate() {
            members.push(if matrix.data.is_null() {
                None
            } else {
                Some(matrix.view().map_err(|error| error.in_member(index))?)
            });
        }
        let batch = Batch::new(given.rows, members);
        Ok(optional_array("batch.present", given.present, given.present_count)?
            .map_or(batch, |mask| batch.present(mask)))
    }
}

/// # Safety
/// The ABI's pointer contract.
#[inline]
unsafe fn output<'a, T: bytemuck::Pod>(
    name: &str,
    pointer: *mut T,
    capacity: usize,
    rows: usize,
    per_row: usize,
) -> Result<Option<&'a mut [T]>> {
    // SAFETY: the caller's condition.
    (!pointer.is_null())
        .then(|| unsafe { buffer(name, pointer, capacity, product(name, rows, per_row)?) })
        .transpose()
}

/// Answers every row of `batch`. A row's answer does not depend on the rows around it, beyond rounding.
/// After a failure the outputs may be partly written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_predict(
    context: *mut arcmix_context,
    model: *const arcmix_model,
    batch: *const arcmix_batch,
    outputs: *const arcmix_outputs,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |context| {
            let (model, batch) = (&object("model", model)?.inner, read_batch(batch, &mut context.members)?);
            let (to, rows, classes) =
                (read_struct("outputs", outputs)?, batch.rows(), model.description().classes);
            let per_member = model.description().members.len() * classes;
            let outputs = Outputs {
                probabilities: output(
                    "outputs.probabilities",
                    to.probabilities,
                    to.probabilities_capacity,
                    rows,
                    classes,
                )?,
                labels: output("outputs.labels", to.labels, to.labels_capacity, rows, 1)?,
                status: output("outputs.row_status", to.row_status.cast(), to.row_status_capacity, rows, 1)?,
                novelty: output("outputs.novelty", to.novelty, to.novelty_capacity, rows, 1)?,
                log_densities: output(
                    "outputs.log_densities",
                    to.log_densities,
                    to.log_densities_capacity,
                    rows,
                    classes,
                )?,
                member_log_densities: output(
                    "outputs.member_log_densities",
                    to.member_log_densities,
                    to.member_log_densities_capacity,
                    rows,
                    per_member,
                )?,
            };
            model.predict(&mut context.inner, &batch, outputs)
        })
    }
}

/// Grows the context's scratch memory, so that a successful `arcmix_predict` of up to `max_rows` rows with
/// this model allocates nothing and takes no lock. That holds for a context with one thread or with the
/// host's `parallel_for`; a context's own threads are woken with both. Reservations for several models add up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_context_reserve(
    context: *mut arcmix_context,
    model: *const arcmix_model,
    max_rows: usize,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |context| {
            let model = &object("model", model)?.inner;
            memory::reserve(&mut context.members, model.description().members.len())?;
            model.reserve(&mut context.inner, max_rows)
        })
    }
}

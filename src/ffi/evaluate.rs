//! Scoring a model on labelled rows.

use super::context::{arcmix_context, call};
use super::describe::entry;
use super::model::arcmix_model;
use super::pointers::{array, create, destroy, growable, object, write_struct};
use super::predict::{arcmix_batch, read_batch};
use super::status::arcmix_status;
use crate::metrics::{Interval, RELIABILITY_BINS, Scores};
use crate::model::Evaluation;

/// The number of equal-width bins of confidence in `arcmix_scores`.
pub const ARCMIX_RELIABILITY_BINS: usize = 15;

const _: () = assert!(ARCMIX_RELIABILITY_BINS == RELIABILITY_BINS);

/// How a model, each of its members and their plain average did. It is immutable.
pub struct arcmix_evaluation(Evaluation);

/// How well one set of probabilities did. Set `struct_size`; the rest is filled in.
#[repr(C)]
#[derive(Default)]
pub struct arcmix_scores {
    /// `sizeof(arcmix_scores)`.
    pub struct_size: usize,
    /// The rows scored. With none, as for a member that is never present, every field is 0.
    pub rows: u64,
    /// The share of rows whose first largest probability is the label's, from 0 to 1.
    pub accuracy: f64,
    /// The mean of -ln p of the label, with p clipped at 1e-15.
    pub log_loss: f64,
    /// The mean squared distance to the one-hot label, from 0 to 2.
    pub brier: f64,
    /// The mean gap between confidence and accuracy over the bins, weighted by their rows.
    pub calibration_error: f64,
    /// The rows whose largest probability fell in each bin, from the least confident up.
    pub bin_rows: [u64; ARCMIX_RELIABILITY_BINS],
    /// Their mean largest probability.
    pub bin_confidence: [f64; ARCMIX_RELIABILITY_BINS],
    /// The share of them that were right.
    pub bin_accuracy: [f64; ARCMIX_RELIABILITY_BINS],
}

/// A mean with its 95% confidence interval.
#[repr(C)]
pub struct arcmix_interval {
    /// The mean.
    pub mean: f64,
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// What a model gains over the plain average, from their differences row by row. Positive is better. With
/// fewer than two rows to compare, every number is NaN. Set `struct_size`; the rest is filled in.
#[repr(C)]
pub struct arcmix_gain {
    /// `sizeof(arcmix_gain)`.
    pub struct_size: usize,
    /// The model's accuracy less the average's.
    pub accuracy: arcmix_interval,
    /// The average's log loss less the model's.
    pub log_loss: arcmix_interval,
}

growable!(arcmix_scores, arcmix_gain);

fn scores_of(scores: Option<&Scores>) -> arcmix_scores {
    scores.map_or_else(arcmix_scores::default, |scores| arcmix_scores {
        struct_size: 0,
        rows: scores.rows,
        accuracy: scores.accuracy,
        log_loss: scores.log_loss,
        brier: scores.brier,
        calibration_error: scores.calibration_error,
        bin_rows: scores.reliability.map(|bin| bin.rows),
        bin_confidence: scores.reliability.map(|bin| bin.confidence),
        bin_accuracy: scores.reliability.map(|bin| bin.accuracy),
    })
}

fn interval_of(interval: Option<Interval>) -> arcmix_interval {
    let Interval { mean, low, high } =
        interval.unwrap_or(Interval { mean: f64::NAN, low: f64::NAN, high: f64::NAN });
    arcmix_interval { mean, low, high }
}

/// Scores a model on a batch with a label per row; free the result with `arcmix_evaluation_free`. Every
/// member in the batch is read, used or not. On failure `*evaluation` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_evaluate(
    context: *mut arcmix_context,
    model: *const arcmix_model,
    batch: *const arcmix_batch,
    labels: *const i32,
    label_count: usize,
    evaluation: *mut *mut arcmix_evaluation,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |context| {
            create("evaluation", evaluation, || {
                let (model, batch) = (object("model", model)?, read_batch(batch, &mut context.members)?);
                model
                    .inner
                    .evaluate(&mut context.inner, &batch, array("labels", labels, label_count)?)
                    .map(arcmix_evaluation)
            })
        })
    }
}

/// Gives the scores of the model and of the plain average of the members, and the model's gain over that
/// average. Each of the three may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_evaluation_summary(
    context: *mut arcmix_context,
    evaluation: *const arcmix_evaluation,
    model: *mut arcmix_scores,
    average: *mut arcmix_scores,
    gain: *mut arcmix_gain,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| {
            let found = &object("evaluation", evaluation)?.0;
            for (name, target, scores) in
                [("model", model, Some(&found.model)), ("average", average, found.average.as_ref())]
            {
                if !target.is_null() {
                    write_struct(name, target, &scores_of(scores))?;
                }
            }
            let (accuracy, log_loss) = (
                interval_of(found.gain.map(|gain| gain.accuracy)),
                interval_of(found.gain.map(|gain| gain.log_loss)),
            );
            if gain.is_null() {
                Ok(())
            } else {
                write_struct("gain", gain, &arcmix_gain { struct_size: 0, accuracy, log_loss })
            }
        })
    }
}

/// Gives the scores of the member at `index`, on the rows that it is present in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_evaluation_member(
    context: *mut arcmix_context,
    evaluation: *const arcmix_evaluation,
    index: usize,
    scores: *mut arcmix_scores,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| {
            let member = entry(&object("evaluation", evaluation)?.0.members, index, "members")?;
            write_struct("scores", scores, &scores_of(member.as_ref()))
        })
    }
}

/// Frees an evaluation. Accepts NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_evaluation_free(evaluation: *mut arcmix_evaluation) {
    // SAFETY: the ABI's pointer contract.
    unsafe { destroy(evaluation) }
}

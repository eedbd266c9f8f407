//! What a model holds.

use std::ffi::c_char;
use std::ptr::null;

use super::context::{arcmix_context, call};
use super::fit::{METHODS, arcmix_metadata, arcmix_method};
use super::matrix::{KINDS, arcmix_kind};
use super::model::arcmix_model;
use super::pointers::{code, growable, object, store, write_struct};
use super::status::arcmix_status;
use crate::error::{Result, error};
use crate::metrics::EstimateBasis;

/// Which predictions a fit's estimate scores.
pub type arcmix_estimate_basis = i32;

/// The fit gave no estimate.
pub const ARCMIX_ESTIMATE_NONE: arcmix_estimate_basis = 0;
/// Each row was left out of, or in another fold than, what predicted it.
pub const ARCMIX_ESTIMATE_HELD_OUT: arcmix_estimate_basis = 1;
/// The rows that the model was fitted on, so new rows may do worse.
pub const ARCMIX_ESTIMATE_FIT_ROWS: arcmix_estimate_basis = 2;

/// What a model holds. Set `struct_size`, and `arcmix_model_describe` fills in the rest.
#[repr(C)]
pub struct arcmix_model_info {
    /// `sizeof(arcmix_model_info)`.
    pub struct_size: usize,
    /// How it answers.
    pub method: arcmix_method,
    /// The format of its file.
    pub format_version: u32,
    /// The number of classes.
    pub classes: usize,
    /// The number of members, used or not.
    pub members: usize,
    /// The number of metadata entries.
    pub metadata_count: usize,
    /// The number of rows that it was fitted on.
    pub fit_rows: usize,
    /// The checksum of its file: equal models have equal fingerprints.
    pub fingerprint: u64,
    /// The accuracy that the fit expects, from 0 to 1.
    pub estimated_accuracy: f64,
    /// The log loss that the fit expects.
    pub estimated_log_loss: f64,
    /// What those two are based on.
    pub estimate_basis: arcmix_estimate_basis,
    /// For a mixture, non-zero if the descent on its weights converged.
    pub descent_converged: i32,
    /// For a mixture, the steps of that descent.
    pub descent_steps: usize,
    /// For a mixture, the loss that the descent reached.
    pub descent_loss: f64,
    /// All of the description as JSON, as `arcmix info --json` prints it. The model owns it.
    pub json: *const c_char,
}

/// What a model knows of one member. Set `struct_size`, and `arcmix_model_member` fills in the rest.
#[repr(C)]
pub struct arcmix_member_info {
    /// `sizeof(arcmix_member_info)`.
    pub struct_size: usize,
    /// The name given at the fit, or NULL. The model owns it.
    pub name: *const c_char,
    /// What its outputs are.
    pub kind: arcmix_kind,
    /// Non-zero if predict reads it. An unused member need not be run.
    pub used: i32,
    /// The width of its outputs.
    pub columns: usize,
    /// Its share of the answer: alpha for the mixtures. The weights sum to 1.
    pub weight: f64,
}

growable!(arcmix_model_info, arcmix_member_info);

pub(super) fn entry<'a, T>(entries: &'a [T], index: usize, what: &str) -> Result<&'a T> {
    entries
        .get(index)
        .ok_or_else(|| error!(InvalidArgument, "index is {index}, but there are {} {what}", entries.len()))
}

/// Describes a model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_model_describe(
    context: *mut arcmix_context,
    model: *const arcmix_model,
    info: *mut arcmix_model_info,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| {
            let model = object("model", model)?;
            let description = model.inner.description();
            let (estimate, descent) = (description.estimate, description.descent);
            let filled = arcmix_model_info {
                struct_size: 0,
                method: code(description.method, METHODS),
                format_version: description.format_version,
                classes: description.classes,
                members: description.members.len(),
                metadata_count: model.metadata.len(),
                fit_rows: description.fit_rows,
                fingerprint: model.inner.fingerprint(),
                estimated_accuracy: estimate.map_or(0.0, |estimate| estimate.accuracy),
                estimated_log_loss: estimate.map_or(0.0, |estimate| estimate.log_loss),
                estimate_basis: match estimate.map(|estimate| estimate.basis) {
                    None => ARCMIX_ESTIMATE_NONE,
                    Some(EstimateBasis::HeldOut) => ARCMIX_ESTIMATE_HELD_OUT,
                    Some(EstimateBasis::FitRows) => ARCMIX_ESTIMATE_FIT_ROWS,
                },
                descent_converged: descent.is_some_and(|descent| descent.converged).into(),
                descent_steps: descent.map_or(0, |descent| descent.steps),
                descent_loss: descent.map_or(0.0, |descent| descent.loss),
                json: model.json.as_ptr(),
            };
            write_struct("info", info, &filled)
        })
    }
}

/// Describes the member at `index`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_model_member(
    context: *mut arcmix_context,
    model: *const arcmix_model,
    index: usize,
    info: *mut arcmix_member_info,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| {
            let model = object("model", model)?;
            let member = entry(&model.inner.description().members, index, "members")?;
            let name = model.member_names[index].as_ref().map_or(null(), |name| name.as_ptr());
            let (kind, used) = (code(member.kind, KINDS), member.used.into());
            write_struct(
                "info",
                info,
                &arcmix_member_info {
                    struct_size: 0,
                    name,
                    kind,
                    used,
                    columns: member.columns,
                    weight: member.weight,
                },
            )
        })
    }
}

/// Gives the name of the class at `index`, or NULL if the classes have no names. The model owns it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_model_class_name(
    context: *mut arcmix_context,
    model: *const arcmix_model,
    index: usize,
    name: *mut *const c_char,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| {
            let model = object("model", model)?;
            let classes = model.inner.description().classes;
            crate::error::ensure!(
                index < classes,
                InvalidArgument,
                "index is {index}, but there are {classes} classes"
            );
            store("name", name, model.class_names.get(index).map_or(null(), |name| name.as_ptr()))
        })
    }
}

/// Gives the metadata entry at `index`, in the order of the keys. The model owns its text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_model_metadata(
    context: *mut arcmix_context,
    model: *const arcmix_model,
    index: usize,
    metadata: *mut arcmix_metadata,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| {
            let [key, value] = entry(&object("model", model)?.metadata, index, "metadata entries")?;
            store("metadata", metadata, arcmix_metadata { key: key.as_ptr(), value: value.as_ptr() })
        })
    }
}

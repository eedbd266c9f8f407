//! Model handles: saving, loading and freeing.

use std::ffi::{CString, c_char, c_void};
use std::path::Path;

use super::context::{arcmix_context, call};
use super::pointers::{array, buffer, create, destroy, object, store_if_wanted};
use super::status::arcmix_status;
use crate::error::Result;
use crate::model::Model;

/// A fitted model. It is immutable, so any number of threads can use it at once, each with its own context.
pub struct arcmix_model {
    pub(super) inner: Model,
    // Its text again, terminated for C.
    pub(super) member_names: Vec<Option<CString>>,
    pub(super) class_names: Vec<CString>,
    pub(super) metadata: Vec<[CString; 2]>,
    pub(super) json: CString,
}

impl arcmix_model {
    pub(super) fn new(inner: Model) -> Self {
        let terminated = |text: &String| CString::new(text.as_str()).expect("a description holds no NUL");
        let description = inner.description();
        Self {
            member_names: description
                .members
                .iter()
                .map(|member| member.name.as_ref().map(terminated))
                .collect(),
            class_names: description.class_names.iter().map(terminated).collect(),
            metadata: description
                .metadata
                .iter()
                .map(|(key, value)| [terminated(key), terminated(value)])
                .collect(),
            json: terminated(&inner.to_json()),
            inner,
        }
    }
}

/// # Safety
/// The ABI's pointer contract.
unsafe fn file_path<'a>(path: *const c_char) -> Result<&'a Path> {
    #[cfg(unix)]
    // SAFETY: the caller's condition.
    let path = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(
        unsafe { super::pointers::c_text("path", path) }?.to_bytes(),
    );
    #[cfg(not(unix))]
    // SAFETY: the caller's condition.
    let path = unsafe { super::pointers::text("path", path) }?;
    Ok(Path::new(path))
}

/// Reads a model file; free the model with `arcmix_model_free`. On failure `*model` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_model_load(
    context: *mut arcmix_context,
    path: *const c_char,
    model: *mut *mut arcmix_model,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| create("model", model, || Model::load(file_path(path)?).map(arcmix_model::new)))
    }
}

/// As `arcmix_model_load`, from the `size` bytes of a model file. The model does not borrow them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_model_from_bytes(
    context: *mut arcmix_context,
    bytes: *const c_void,
    size: usize,
    model: *mut *mut arcmix_model,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| {
            create("model", model, || {
                Model::from_bytes(array("bytes", bytes.cast(), size)?).map(arcmix_model::new)
            })
        })
    }
}

/// Writes a temporary file, syncs it and renames it to `path`. A failure leaves an old file as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_model_save(
    context: *mut arcmix_context,
    model: *const arcmix_model,
    path: *const c_char,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe { call(context, |_| object("model", model)?.inner.save(file_path(path)?)) }
}

/// Writes the model's file into `bytes`, which has room for `capacity`, and its length into `*size` unless
/// that is NULL. With `bytes` NULL it gives only the length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_model_to_bytes(
    context: *mut arcmix_context,
    model: *const arcmix_model,
    bytes: *mut c_void,
    capacity: usize,
    size: *mut usize,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |_| {
            let file = object("model", model)?.inner.to_bytes()?;
            store_if_wanted(size, file.len());
            if !bytes.is_null() {
                buffer("bytes", bytes.cast(), capacity, file.len())?.copy_from_slice(&file);
            }
            Ok(())
        })
    }
}

/// Frees a model, once no thread is using it. Accepts NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_model_free(model: *mut arcmix_model) {
    // SAFETY: the ABI's pointer contract.
    unsafe { destroy(model) }
}

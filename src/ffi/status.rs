//! Statuses and versions.

use std::ffi::{CStr, c_char};

use crate::error::{Error, ErrorKind};

/// What every call that can fail returns. Later releases may add values: treat any but `ARCMIX_OK` as a failure.
pub type arcmix_status = i32;

/// Success.
pub const ARCMIX_OK: arcmix_status = 0;
/// A NULL pointer, a short buffer, an unknown enumeration value or a bad option: a mistake in the calling code.
pub const ARCMIX_ERROR_INVALID_ARGUMENT: arcmix_status = 1;
/// Members, labels or a model disagree about a count or a width.
pub const ARCMIX_ERROR_SHAPE_MISMATCH: arcmix_status = 2;
/// A value in a member, a label or a vector is not accepted.
pub const ARCMIX_ERROR_INVALID_DATA: arcmix_status = 3;
/// The input is past one of the library's limits.
pub const ARCMIX_ERROR_LIMIT_EXCEEDED: arcmix_status = 4;
/// Memory could not be allocated.
pub const ARCMIX_ERROR_OUT_OF_MEMORY: arcmix_status = 5;
/// The operating system refused a file or a thread.
pub const ARCMIX_ERROR_IO: arcmix_status = 6;
/// A model file ends too early.
pub const ARCMIX_ERROR_MODEL_TRUNCATED: arcmix_status = 7;
/// A model file is damaged, or is not a model file.
pub const ARCMIX_ERROR_MODEL_DAMAGED: arcmix_status = 8;
/// A model file was written by a later release, in a format that this one cannot read.
pub const ARCMIX_ERROR_MODEL_TOO_NEW: arcmix_status = 9;
/// The progress callback asked to stop.
pub const ARCMIX_ERROR_CANCELLED: arcmix_status = 10;
/// A bug in arcmix. The context and the models stay usable.
pub const ARCMIX_ERROR_INTERNAL: arcmix_status = 11;
/// The `ARCMIX_SIMD` environment variable names no instruction set.
pub const ARCMIX_ERROR_ENVIRONMENT: arcmix_status = 12;

pub(super) fn status_of(error: &Error) -> arcmix_status {
    match error.kind() {
        ErrorKind::InvalidArgument => ARCMIX_ERROR_INVALID_ARGUMENT,
        ErrorKind::ShapeMismatch => ARCMIX_ERROR_SHAPE_MISMATCH,
        ErrorKind::InvalidData => ARCMIX_ERROR_INVALID_DATA,
        ErrorKind::LimitExceeded => ARCMIX_ERROR_LIMIT_EXCEEDED,
        ErrorKind::OutOfMemory => ARCMIX_ERROR_OUT_OF_MEMORY,
        ErrorKind::Io => ARCMIX_ERROR_IO,
        ErrorKind::ModelTruncated => ARCMIX_ERROR_MODEL_TRUNCATED,
        ErrorKind::ModelDamaged => ARCMIX_ERROR_MODEL_DAMAGED,
        ErrorKind::ModelTooNew => ARCMIX_ERROR_MODEL_TOO_NEW,
        ErrorKind::Cancelled => ARCMIX_ERROR_CANCELLED,
        ErrorKind::Internal => ARCMIX_ERROR_INTERNAL,
        ErrorKind::Environment => ARCMIX_ERROR_ENVIRONMENT,
    }
}

/// A static description of a status, for when there is no context to ask. Never NULL.
#[unsafe(no_mangle)]
pub extern "C" fn arcmix_status_message(status: arcmix_status) -> *const c_char {
    let message: &CStr = match status {
        ARCMIX_OK => c"success",
        ARCMIX_ERROR_INVALID_ARGUMENT => c"an argument is NULL, too short or out of range",
        ARCMIX_ERROR_SHAPE_MISMATCH => c"counts or widths disagree",
        ARCMIX_ERROR_INVALID_DATA => c"a value is not accepted",
        ARCMIX_ERROR_LIMIT_EXCEEDED => c"the input is past a limit",
        ARCMIX_ERROR_OUT_OF_MEMORY => c"out of memory",
        ARCMIX_ERROR_IO => c"the operating system refused a file or a thread",
        ARCMIX_ERROR_MODEL_TRUNCATED => c"the model file is cut short",
        ARCMIX_ERROR_MODEL_DAMAGED => c"the model file is damaged",
        ARCMIX_ERROR_MODEL_TOO_NEW => c"the model file has a newer format",
        ARCMIX_ERROR_CANCELLED => c"cancelled",
        ARCMIX_ERROR_INTERNAL => c"a bug in arcmix",
        ARCMIX_ERROR_ENVIRONMENT => c"ARCMIX_SIMD is not one of sse2, neon, avx2 and avx512",
        _ => c"an unknown status",
    };
    message.as_ptr()
}

/// The library's version as static text, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn arcmix_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

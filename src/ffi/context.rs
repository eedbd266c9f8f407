//! Contexts, and the boundary that turns errors and panics into statuses.

use std::ffi::{CString, c_char, c_void};

use super::pointers::{create, destroy, growable, read_options};
use super::status::{ARCMIX_ERROR_INVALID_ARGUMENT, ARCMIX_OK, arcmix_status, status_of};
use crate::context::{Context, ParallelFor, catch_panic};
use crate::error::Result;
use crate::matrix::Matrix;

/// Threads, scratch memory and the last error message. It belongs to one thread at a time, so give each
/// thread that calls arcmix its own, and keep it between calls.
pub struct arcmix_context {
    pub(super) inner: Context,
    /// Room to translate a batch's members without allocating. It is empty between calls.
    pub(super) members: Vec<Option<Matrix<'static>>>,
    message: CString,
}

/// One piece of work for the host to run: call it with the `task_data` that came with it.
pub type arcmix_task = Option<unsafe extern "C" fn(task_data: *mut c_void, index: usize)>;

/// The host's own threads. It calls `task(task_data, index)` for each index below `count`, on any threads
/// and in any order, and returns when all those calls have. Tasks never wait for each other. It must not
/// throw, or call arcmix with the same context.
pub type arcmix_parallel_for = Option<
    unsafe extern "C" fn(user_data: *mut c_void, count: usize, task: arcmix_task, task_data: *mut c_void),
>;

/// Options for `arcmix_context_create`.
#[repr(C)]
pub struct arcmix_context_options {
    /// `sizeof(arcmix_context_options)`.
    pub struct_size: usize,
    /// The most threads that a call works on, the caller's included. 1 starts none. 0 is as many as the
    /// process may use, by its CPU affinity and its container's quota. Results do not depend on it.
    pub threads: usize,
    /// If set, the context starts no thread, and gives the host up to `threads` tasks at a time.
    pub parallel_for: arcmix_parallel_for,
    /// Passed to `parallel_for`. It must outlive the context.
    pub parallel_for_data: *mut c_void,
}

growable!(arcmix_context_options);

struct Host {
    parallel_for: unsafe extern "C" fn(*mut c_void, usize, arcmix_task, *mut c_void),
    user_data: *mut c_void,
}

// SAFETY: the header says that a context may move between threads, so the host expects its callback there.
unsafe impl Send for Host {}

impl ParallelFor for Host {
    fn run(&self, count: usize, task: &(dyn Fn() + Sync)) {
        unsafe extern "C" fn trampoline(task: *mut c_void, _index: usize) {
            // SAFETY: this is the pointer made below, and the host calls us only before `run` returns.
            let task = unsafe { *task.cast::<&(dyn Fn() + Sync)>() };
            task();
        }
        // SAFETY: the host's callback takes the data that it was registered with.
        unsafe {
            (self.parallel_for)(self.user_data, count, Some(trampoline), (&raw const task).cast_mut().cast())
        }
    }
}

/// Runs the body of a call, and keeps the message of its error.
///
/// # Safety
/// `context` must be NULL, or a live context that no other thread is using.
#[inline]
pub(super) unsafe fn call(
    context: *mut arcmix_context,
    body: impl FnOnce(&mut arcmix_context) -> Result<()>,
) -> arcmix_status {
    // SAFETY: the caller's condition.
    let Some(context) = (unsafe { context.as_mut() }) else { return ARCMIX_ERROR_INVALID_ARGUMENT };
    let result = catch_panic(|| body(context));
    context.members.clear();
    let Err(error) = result else { return ARCMIX_OK };
    context.message = CString::new(error.to_string()).unwrap_or_default();
    status_of(&error)
}

/// Creates a context; free it with `arcmix_context_free`. `options` may be NULL. On failure `*context` is
/// NULL, and `arcmix_status_message` describes the status.
///
/// A context's own threads work only on large batches, and not at all in a child of `fork()`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_context_create(
    options: *const arcmix_context_options,
    context: *mut *mut arcmix_context,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    let created = catch_panic(|| unsafe {
        create("context", context, || {
            let options = read_options("options", options)?;
            let inner = match options.parallel_for {
                Some(parallel_for) => Context::on_host(
                    options.threads,
                    Host { parallel_for, user_data: options.parallel_for_data },
                ),
                None => Context::new(options.threads),
            };
            Ok(arcmix_context { inner: inner?, members: Vec::new(), message: CString::default() })
        })
    });
    created.map_or_else(|error| status_of(&error), |()| ARCMIX_OK)
}

/// Frees a context and joins its threads. Models and point sets made with it stay valid. Accepts NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_context_free(context: *mut arcmix_context) {
    // SAFETY: the ABI's pointer contract.
    unsafe { destroy(context) }
}

/// Why the last failed call on this context failed: one line of UTF-8 that names the argument, member, row
/// and column at fault, all counted from 0. It is valid until the next call on the context. Never NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_context_error(context: *const arcmix_context) -> *const c_char {
    // SAFETY: the ABI's pointer contract.
    unsafe { context.as_ref() }.map_or(c"context is NULL", |context| &context.message).as_ptr()
}

/// The most threads that a call on this context works on; 0 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_context_threads(context: *const arcmix_context) -> usize {
    // SAFETY: the ABI's pointer contract.
    unsafe { context.as_ref() }.map_or(0, |context| context.inner.threads())
}

/// The instruction set that this context's kernels run on, as static text: "sse2", "avx2", "avx512" or
/// "neon"; "" for NULL. The `ARCMIX_SIMD` environment variable, read when a context is created, can lower it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_context_instruction_set(context: *const arcmix_context) -> *const c_char {
    // SAFETY: the ABI's pointer contract.
    unsafe { context.as_ref() }.map_or(c"", |context| context.inner.instruction_set().c_name()).as_ptr()
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::ffi::status::ARCMIX_ERROR_INTERNAL;

    #[test]
    fn a_panic_becomes_a_status_and_leaves_the_context_usable() {
        let mut context = std::ptr::null_mut();
        // SAFETY: the context is live from its creation until it is freed, on this thread alone.
        unsafe {
            assert_eq!(arcmix_context_create(std::ptr::null(), &mut context), ARCMIX_OK);
            assert_eq!(call(context, |_| panic!("on purpose")), ARCMIX_ERROR_INTERNAL);
            assert_eq!(CStr::from_ptr(arcmix_context_error(context)), c"a bug in arcmix: on purpose");
            assert_eq!(call(context, |_| Ok(())), ARCMIX_OK);
            arcmix_context_free(context);
        }
    }
}

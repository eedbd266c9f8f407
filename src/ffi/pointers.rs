//! The only place where C's pointers become Rust's references.
//!
//! Each function checks what can be checked: NULL, alignment and size. The rest is its safety condition: the
//! pointer is NULL or valid, for the size given, for as long as the result is used.

use std::ffi::{CStr, c_char};

use crate::error::{Result, ensure, error};

#[inline]
fn check<T>(name: &str, pointer: *const T, len: usize) -> Result<()> {
    ensure!(!pointer.is_null(), InvalidArgument, "{name} is NULL");
    ensure!(pointer.is_aligned(), InvalidArgument, "{name} is not aligned to {} bytes", align_of::<T>());
    let fits = len.checked_mul(size_of::<T>()).is_some_and(|bytes| isize::try_from(bytes).is_ok());
    ensure!(fits, InvalidArgument, "the size of {name}, {len} values, overflows");
    Ok(())
}

#[inline]
pub(super) fn product(name: &str, rows: usize, per_row: usize) -> Result<usize> {
    rows.checked_mul(per_row)
        .ok_or_else(|| error!(InvalidArgument, "the size of {name}, {rows} x {per_row}, overflows"))
}

#[inline]
pub(super) unsafe fn object<'a, T>(name: &str, pointer: *const T) -> Result<&'a T> {
    check(name, pointer, 1)?;
    // SAFETY: it is not NULL, so it is valid.
    Ok(unsafe { &*pointer })
}

/// An empty array may be NULL.
#[inline]
pub(super) unsafe fn array<'a, T>(name: &str, pointer: *const T, len: usize) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    check(name, pointer, len)?;
    // SAFETY: it is not NULL, so it is valid for `len` values.
    Ok(unsafe { std::slice::from_raw_parts(pointer, len) })
}

#[inline]
pub(super) unsafe fn optional_array<'a, T>(
    name: &str,
    pointer: *const T,
    len: usize,
) -> Result<Option<&'a [T]>> {
    // SAFETY: the caller's condition carries over.
    (!pointer.is_null()).then(|| unsafe { array(name, pointer, len) }).transpose()
}

/// The first `needed` values of a buffer that holds `capacity`.
#[inline]
pub(super) unsafe fn buffer<'a, T: bytemuck::Pod>(
    name: &str,
    pointer: *mut T,
    capacity: usize,
    needed: usize,
) -> Result<&'a mut [T]> {
    if needed == 0 {
        return Ok(&mut []);
    }
    check(name, pointer, needed)?;
    ensure!(
        capacity >= needed,
        InvalidArgument,
        "{name} has room for {capacity} values, and {needed} are needed"
    );
    // SAFETY: it is not NULL, so it is valid for `capacity` values, and any bits are a valid `T`.
    Ok(unsafe { std::slice::from_raw_parts_mut(pointer, needed) })
}

pub(super) unsafe fn store<T>(name: &str, pointer: *mut T, value: T) -> Result<()> {
    check(name, pointer, 1)?;
    // SAFETY: it is not NULL, so it is valid.
    unsafe { pointer.write(value) };
    Ok(())
}

/// Stores a result that the caller may have declined with NULL.
pub(super) unsafe fn store_if_wanted<T>(pointer: *mut T, value: T) {
    if !pointer.is_null() {
        // SAFETY: it is not NULL, so it is valid.
        unsafe { pointer.write_unaligned(value) };
    }
}

pub(super) unsafe fn c_text<'a>(name: &str, pointer: *const c_char) -> Result<&'a CStr> {
    check(name, pointer, 1)?;
    // SAFETY: it is not NULL, so it is a terminated string.
    Ok(unsafe { CStr::from_ptr(pointer) })
}

pub(super) unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Result<&'a str> {
    // SAFETY: the caller's condition carries over.
    unsafe { c_text(name, pointer) }?.to_str().map_err(|_| error!(InvalidArgument, "{name} is not UTF-8"))
}

/// Gives C a new object, or NULL if `make` fails.
pub(super) unsafe fn create<T>(
    name: &str,
    result: *mut *mut T,
    make: impl FnOnce() -> Result<T>,
) -> Result<()> {
    // SAFETY: the caller's condition carries over.
    unsafe {
        store(name, result, std::ptr::null_mut())?;
        store(name, result, Box::into_raw(Box::new(make()?)))
    }
}

/// Frees what [`create`] gave.
pub(super) unsafe fn destroy<T>(pointer: *mut T) {
    if !pointer.is_null() {
        // SAFETY: it is not NULL, so it came from `create` and is freed once.
        let owned = unsafe { Box::from_raw(pointer) };
        // A destructor has no status to return, and must still not unwind into C.
        let _ = crate::context::catch_panic(move || {
            drop(owned);
            Ok(())
        });
    }
}

/// A struct that can grow.
///
/// # Safety
/// It must be `repr(C)`, start with its `struct_size`, have no padding at its end, and be valid for any
/// bits that C may store, all zeros included.
pub(super) unsafe trait Growable: Sized {}

#[inline]
unsafe fn stated_size<T: Growable>(name: &str, pointer: *const T) -> Result<usize> {
    const LARGEST: usize = 4096;
    // SAFETY: the struct starts with its size.
    let size = *unsafe { object(name, pointer.cast::<usize>()) }?;
    // The size of a pointer is a slip of `sizeof`, and any other multiple could cut a field in two.
    let plausible = size > size_of::<usize>() && size <= LARGEST && size.is_multiple_of(align_of::<usize>());
    ensure!(plausible, InvalidArgument, "{name}.struct_size is {size}; set it to the size of the struct");
    Ok(size)
}

/// Reads a struct of any release. Fields that it lacks are zero; fields that we lack must be.
#[inline]
pub(super) unsafe fn read_struct<T: Growable>(name: &str, pointer: *const T) -> Result<T> {
    // SAFETY: the struct is valid for its stated size, and `T` is valid as zeros overlaid with C's bytes.
    unsafe {
        let size = stated_size(name, pointer)?;
        if size == size_of::<T>() {
            return Ok(pointer.read());
        }
        let known = size.min(size_of::<T>());
        let unknown = array(name, pointer.cast::<u8>().add(known), size - known)?;
        ensure!(
            unknown.iter().all(|&byte| byte == 0),
            InvalidArgument,
            "{name} sets a field that this release of arcmix does not have"
        );
        let mut value = std::mem::MaybeUninit::<T>::zeroed();
        value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(pointer.cast(), known);
        Ok(value.assume_init())
    }
}

/// As [`read_struct`], where NULL means all defaults.
pub(super) unsafe fn read_options<T: Growable>(name: &str, pointer: *const T) -> Result<T> {
    // SAFETY: zeros are a valid `T`, and the caller's condition carries over.
    unsafe { if pointer.is_null() { Ok(std::mem::zeroed()) } else { read_struct(name, pointer) } }
}

/// Fills a struct of any release, keeping its `struct_size`. Fields that we lack become zero.
pub(super) unsafe fn write_struct<T: Growable>(name: &str, pointer: *mut T, value: &T) -> Result<()> {
    const START: usize = size_of::<usize>();
    // SAFETY: the struct is valid for its stated size, and no more than that or `T` is copied.
    unsafe {
        let size = stated_size(name, pointer)?;
        let fields = pointer.cast::<u8>().add(START);
        fields.write_bytes(0, size - START);
        fields.copy_from_nonoverlapping(
            std::ptr::from_ref(value).cast::<u8>().add(START),
            size.min(size_of::<T>()) - START,
        );
    }
    Ok(())
}

/// Declares structs [`Growable`]. Each is `repr(C)`, starts with its size, and holds only numbers and
/// nullable pointers, ending in an eight-byte one.
macro_rules! growable {
    ($($name:ty),+) => {
        $(
            const _: () = assert!(std::mem::offset_of!($name, struct_size) == 0);
            // SAFETY: see above.
            unsafe impl $crate::ffi::pointers::Growable for $name {}
        )+
    };
}

pub(super) use growable;

/// Looks an enumeration value up in its table.
pub(super) fn choice<T: Copy>(name: &str, value: i32, table: &[(i32, T)]) -> Result<T> {
    let found = table.iter().find(|(code, _)| *code == value);
    found
        .map(|(_, choice)| *choice)
        .ok_or_else(|| error!(InvalidArgument, "{name} is {value}, which is not a known value"))
}

/// The reverse of [`choice`].
pub(super) fn code<T: PartialEq>(choice: T, table: &[(i32, T)]) -> i32 {
    table.iter().find(|(_, known)| *known == choice).expect("the table is complete").0
}

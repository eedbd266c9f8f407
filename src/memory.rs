//! Allocation that returns an error instead of aborting the host.

use crate::error::{Error, Result, error};

fn exhausted<T>(len: usize) -> Error {
    error!(OutOfMemory, "could not allocate {} bytes", len as u128 * size_of::<T>() as u128)
}

/// Makes room for `len` elements in all.
#[inline]
pub(crate) fn reserve<T>(vector: &mut Vec<T>, len: usize) -> Result<()> {
    vector.try_reserve_exact(len.saturating_sub(vector.len())).map_err(|_| exhausted::<T>(len))
}

/// Appends a value, doubling the room when there is none.
pub(crate) fn push<T>(vector: &mut Vec<T>, value: T) -> Result<()> {
    vector.try_reserve(1).map_err(|_| exhausted::<T>(2 * vector.len()))?;
    vector.push(value);
    Ok(())
}

pub(crate) fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    reserve(&mut vector, len)?;
    Ok(vector)
}

pub(crate) fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    let mut vector = with_capacity(len)?;
    vector.resize(len, value);
    Ok(vector)
}

pub(crate) fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| exhausted::<T>(len))
}

pub(crate) fn copied<T: Copy>(values: &[T]) -> Result<Vec<T>> {
    let mut vector = with_capacity(values.len())?;
    vector.extend_from_slice(values);
    Ok(vector)
}

/// Collects an iterator that knows an upper bound on its length.
pub(crate) fn collect<T>(items: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let (at_least, at_most) = items.size_hint();
    let mut vector = with_capacity(at_most.unwrap_or(at_least))?;
    vector.extend(items);
    Ok(vector)
}

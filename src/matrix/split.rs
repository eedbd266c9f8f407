//! Hands disjoint parts of mutable buffers to threads, without a lock or an allocation.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Mutable buffers that hold the same number of elements for each item: slices, options and tuples of them.
pub(crate) trait Divisible: Send + Sized {
    type Shared: Sync;

    fn share(self, items: usize) -> Self::Shared;

    /// # Safety
    /// `items` must be within the count given to `share`, and overlap no range taken before.
    unsafe fn part(shared: &Self::Shared, items: Range<usize>) -> Self;
}

pub(crate) struct SharedSlice<'a, T> {
    first: *mut T,
    per_item: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: threads only take disjoint parts, which is sending `&mut [T]`.
unsafe impl<T: Send> Sync for SharedSlice<'_, T> {}

impl<'a, T: Send> Divisible for &'a mut [T] {
    type Shared = SharedSlice<'a, T>;

    fn share(self, items: usize) -> Self::Shared {
        let per_item = self.len().checked_div(items).unwrap_or(0);
        assert_eq!(per_item * items, self.len(), "the buffer divides evenly among the items");
        SharedSlice { first: self.as_mut_ptr(), per_item, borrow: PhantomData }
    }

    unsafe fn part(shared: &Self::Shared, items: Range<usize>) -> Self {
        let SharedSlice { first, per_item, .. } = *shared;
        // SAFETY: the caller keeps the items in range and disjoint, and so the elements are.
        unsafe { std::slice::from_raw_parts_mut(first.add(items.start * per_item), items.len() * per_item) }
    }
}

impl<D: Divisible> Divisible for Option<D> {
    type Shared = Option<D::Shared>;

    fn share(self, items: usize) -> Self::Shared {
        self.map(|buffer| buffer.share(items))
    }

    unsafe fn part(shared: &Self::Shared, items: Range<usize>) -> Self {
        // SAFETY: the caller's promise carries over.
        shared.as_ref().map(|shared| unsafe { D::part(shared, items) })
    }
}

macro_rules! divisible_tuple {
    ($($name:ident $index:tt),+) => {
        impl<$($name: Divisible),+> Divisible for ($($name,)+) {
            type Shared = ($($name::Shared,)+);

            fn share(self, items: usize) -> Self::Shared {
                ($(self.$index.share(items),)+)
            }

            unsafe fn part(shared: &Self::Shared, items: Range<usize>) -> Self {
                // SAFETY: the caller's promise carries over to each buffer.
                unsafe { ($($name::part(&shared.$index, items.clone()),)+) }
            }
        }
    };
}

divisible_tuple!(A 0, B 1);
divisible_tuple!(A 0, B 1, C 2);
divisible_tuple!(A 0, B 1, C 2, D 3, E 4, F 5);

/// Deals consecutive chunks of items, each once, to whichever thread asks next.
pub(crate) struct Dealer<D: Divisible> {
    shared: D::Shared,
    items: usize,
    chunk: usize,
    next: AtomicUsize,
}

impl<D: Divisible> Dealer<D> {
    pub fn new(buffers: D, items: usize, chunk: usize) -> Self {
        Self { shared: buffers.share(items), items, chunk, next: AtomicUsize::new(0) }
    }

    pub fn deal(&self) -> Option<(Range<usize>, D)> {
        let end_of = |start: usize| start.saturating_add(self.chunk).min(self.items);
        let advance = |start| (start < self.items).then(|| end_of(start));
        let start = self.next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok()?;
        // SAFETY: `next` only grows and never passes `items`, so this range is in bounds and dealt once.
        Some((start..end_of(start), unsafe { D::part(&self.shared, start..end_of(start)) }))
    }

    /// Deals nothing more.
    pub fn stop(&self) {
        self.next.store(self.items, Ordering::Relaxed);
    }
}

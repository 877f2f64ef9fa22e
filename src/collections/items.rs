//! A row of items that is dropped with its owner, also in a panic.

use core::ptr::NonNull;

/// Invariant: it owns the `len` items at `start`, and not their memory.
pub(crate) struct Items<T> {
    start: NonNull<T>,
    len: usize,
}

impl<T> Items<T> {
    #[inline(always)]
    pub fn none_at(start: NonNull<T>) -> Self {
        Self { start, len: 0 }
    }

    /// # Safety
    /// The items stay valid until this is dropped, and nothing else drops them.
    #[inline(always)]
    pub unsafe fn owning(items: NonNull<[T]>) -> Self {
        Self { start: items.cast(), len: items.len() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// # Safety
    /// The slot after the last item is unused, and lasts until this is dropped or forgotten.
    #[inline(always)]
    pub unsafe fn push(&mut self, item: T) {
        // SAFETY: the slot is unused.
        unsafe { self.start.add(self.len).write(item) };
        self.len += 1;
    }
}

impl<T> Drop for Items<T> {
    fn drop(&mut self) {
        // SAFETY: the items are valid, and nothing else drops them.
        unsafe { NonNull::slice_from_raw_parts(self.start, self.len).drop_in_place() }
    }
}

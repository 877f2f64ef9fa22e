//! A gap in a list, from which items have been taken.

use super::Vec;
use crate::collections::Pool;
use core::{marker::PhantomData, ops::Range, ptr, ptr::NonNull};

/// A gap in a list, which closes when it is dropped, even in a panic.
///
/// ```text
/// | items before |    gap    | items after |
///                ^ before    ^ after.start ^ after.end
/// ```
///
/// Meanwhile the list's own length ends where the gap was opened. So forgetting this leaks the
/// rest, and never leaves the list with an item that has been moved out.
///
/// Invariant: `start` and `len` are those of a borrowed list. The first `before` slots hold valid
/// items. So do those in `after`, which is within the capacity and does not start below `before`.
pub struct Gap<'a, T> {
    start: NonNull<T>,
    len: &'a mut usize,
    before: usize,
    after: Range<usize>,
    borrows: PhantomData<&'a mut [T]>,
}

// SAFETY: like a `&mut [T]`, it reaches the items, and never the pool.
unsafe impl<T: Send> Send for Gap<'_, T> {}
// SAFETY: a reference to it leads only to references to the items.
unsafe impl<T: Sync> Sync for Gap<'_, T> {}

impl<'a, T> Gap<'a, T> {
    /// Opens a gap over `range`. The items that are there become the caller's, to take or to leak.
    ///
    /// # Safety
    /// `range` does not run backwards, and ends within the list's length.
    #[inline]
    pub unsafe fn open<C: Pool>(list: &'a mut Vec<'_, T, C>, range: Range<usize>) -> Self {
        debug_assert!(range.start <= range.end && range.end <= list.len);
        let (before, after) = (range.start, range.end..list.len);
        list.len = before;
        Self { start: list.chunk.start(), len: &mut list.len, before, after, borrows: PhantomData }
    }

    /// Where the item at `index` goes. May be read or written only below the list's old length.
    #[inline]
    pub fn slot(&self, index: usize) -> *mut T {
        self.start.as_ptr().wrapping_add(index)
    }

    /// The items before the gap, and those after it.
    #[inline]
    fn sides(&mut self) -> (&mut [T], &mut [T]) {
        let before = ptr::slice_from_raw_parts_mut(self.slot(0), self.before);
        let after = ptr::slice_from_raw_parts_mut(self.slot(self.after.start), self.after.len());
        // SAFETY: both hold valid items, and `after` does not start below `before`.
        unsafe { (&mut *before, &mut *after) }
    }

    /// Moves the gap to the list's end, and drops each item on the way for which `keep` is false.
    /// That is shown the items that have been kept, and those that are left, starting with this
    /// one.
    #[inline]
    pub fn sweep(mut self, mut keep: impl FnMut(&mut [T], &mut [T]) -> bool) {
        while !self.after.is_empty() {
            let (before, after) = self.sides();
            let kept = keep(before, after);
            let item = self.slot(self.after.start);
            self.after.start += 1;
            if kept {
                // SAFETY: the item moves to the start of the gap, or onto itself.
                unsafe { ptr::copy(item, self.slot(self.before), 1) };
                self.before += 1;
            } else {
                // SAFETY: the item is now in the gap, so nothing else drops it.
                unsafe { item.drop_in_place() };
            }
        }
    }
}

impl<T> Drop for Gap<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the items after the gap are valid, and move to its start.
        unsafe { ptr::copy(self.slot(self.after.start), self.slot(self.before), self.after.len()) };
        *self.len = self.before + self.after.len();
    }
}

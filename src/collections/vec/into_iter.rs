//! Iterating over a `Vec` by value.

use super::Vec;
use crate::collections::{Pool, chunk::Chunk};
use core::{fmt, iter::FusedIterator, mem::ManuallyDrop, ops::Range, ptr, ptr::NonNull};

/// The items of a [`Vec`](crate::Vec), by value. Dropping it drops the rest, and frees the chunk.
pub struct IntoIter<'cx, T, C: Pool> {
    chunk: Chunk<'cx, T, C>,
    /// Invariant: the items at these indices are valid, and the iterator owns them.
    left: Range<usize>,
}

impl<'cx, T, C: Pool> IntoIterator for Vec<'cx, T, C> {
    type Item = T;
    type IntoIter = IntoIter<'cx, T, C>;

    fn into_iter(self) -> IntoIter<'cx, T, C> {
        let list = ManuallyDrop::new(self);
        // SAFETY: the list is never dropped, so the iterator alone has its chunk and its items.
        IntoIter { chunk: unsafe { ptr::read(&list.chunk) }, left: 0..list.len }
    }
}

impl<T, C: Pool> IntoIter<'_, T, C> {
    fn rest(&self) -> NonNull<[T]> {
        // SAFETY: `left` is within the chunk.
        NonNull::slice_from_raw_parts(
            unsafe { self.chunk.start().add(self.left.start) },
            self.left.len(),
        )
    }

    /// The items that are left.
    pub fn as_slice(&self) -> &[T] {
        // SAFETY: the items that are left are valid, and the iterator owns them.
        unsafe { self.rest().as_ref() }
    }

    /// The items that are left.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: the items that are left are valid, and the iterator owns them.
        unsafe { self.rest().as_mut() }
    }
}

impl<T, C: Pool> Iterator for IntoIter<'_, T, C> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        // SAFETY: the item was in `left`, and no longer is.
        self.left.next().map(|index| unsafe { self.chunk.start().add(index).read() })
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }
}

impl<T, C: Pool> DoubleEndedIterator for IntoIter<'_, T, C> {
    #[inline]
    fn next_back(&mut self) -> Option<T> {
        // SAFETY: the item was in `left`, and no longer is.
        self.left.next_back().map(|index| unsafe { self.chunk.start().add(index).read() })
    }
}

impl<T, C: Pool> ExactSizeIterator for IntoIter<'_, T, C> {}

impl<T, C: Pool> FusedIterator for IntoIter<'_, T, C> {}

impl<T, C: Pool> Drop for IntoIter<'_, T, C> {
    fn drop(&mut self) {
        // SAFETY: the items that are left are valid, and the iterator owns them.
        unsafe { self.rest().drop_in_place() }
    }
}

impl<T: fmt::Debug, C: Pool> fmt::Debug for IntoIter<'_, T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("IntoIter").field(&self.as_slice()).finish()
    }
}

#[cfg(feature = "defmt")]
impl<T: defmt::Format, C: Pool> defmt::Format for IntoIter<'_, T, C> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "IntoIter({})", self.as_slice());
    }
}

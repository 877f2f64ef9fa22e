//! Taking a range of items out of a list, one at a time.

use super::{Vec, gap::Gap};
use crate::base::error::AllocError;
use crate::collections::{Pool, range};
use core::ops::{Range, RangeBounds};
use core::{fmt, iter::FusedIterator, ptr};

/// The items that [`Vec::drain`] removes. Dropping it drops those that are left, and closes the
/// gap.
pub struct Drain<'a, T> {
    /// As a field, it closes even if an item's destructor panics.
    gap: Gap<'a, T>,
    /// Invariant: these slots are in the gap, and hold valid items that the iterator owns.
    left: Range<usize>,
}

impl<T, C: Pool> Vec<'_, T, C> {
    /// Removes the items in `range`, and returns them by value. The list keeps its capacity.
    ///
    /// If the iterator is forgotten, the list ends where the range began, and the rest are leaked.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[1, 2, 3, 4], &root)?;
    /// assert_eq!(list.drain(1..3)?.sum::<i32>(), 5);
    /// assert_eq!(list, [1, 4]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn drain(&mut self, range: impl RangeBounds<usize>) -> Result<Drain<'_, T>, AllocError> {
        let left = range::within(range, self.len)?;
        // SAFETY: `within` has checked the range against the length.
        Ok(Drain { gap: unsafe { Gap::open(self, left.clone()) }, left })
    }
}

impl<T> Drain<'_, T> {
    fn rest(&self) -> *mut [T] {
        ptr::slice_from_raw_parts_mut(self.gap.slot(self.left.start), self.left.len())
    }

    /// The items that are left.
    pub fn as_slice(&self) -> &[T] {
        // SAFETY: the items that are left are valid, and the iterator owns them.
        unsafe { &*self.rest() }
    }
}

impl<T> Iterator for Drain<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        // SAFETY: the item was in `left`, and no longer is.
        self.left.next().map(|index| unsafe { self.gap.slot(index).read() })
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }
}

impl<T> DoubleEndedIterator for Drain<'_, T> {
    #[inline]
    fn next_back(&mut self) -> Option<T> {
        // SAFETY: the item was in `left`, and no longer is.
        self.left.next_back().map(|index| unsafe { self.gap.slot(index).read() })
    }
}

impl<T> ExactSizeIterator for Drain<'_, T> {}

impl<T> FusedIterator for Drain<'_, T> {}

impl<T> Drop for Drain<'_, T> {
    fn drop(&mut self) {
        // SAFETY: the items that are left are valid, and the iterator owns them.
        unsafe { self.rest().drop_in_place() }
    }
}

impl<T: fmt::Debug> fmt::Debug for Drain<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Drain").field(&self.as_slice()).finish()
    }
}

#[cfg(feature = "defmt")]
impl<T: defmt::Format> defmt::Format for Drain<'_, T> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Drain({})", self.as_slice());
    }
}

impl<T> AsRef<[T]> for Drain<'_, T> {
    fn as_ref(&self) -> &[T] {
        self.as_slice()
    }
}

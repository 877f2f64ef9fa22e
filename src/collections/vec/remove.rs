//! Taking items out of a list.

use super::{Vec, gap::Gap};
use crate::base::error::AllocError;
use crate::collections::Pool;
use core::{mem, ptr};

impl<T, C: Pool> Vec<'_, T, C> {
    /// Removes the last item.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[1], &root)?;
    /// assert_eq!((list.pop(), list.pop()), (Some(1), None));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the item was valid, and the list no longer owns it.
        Some(unsafe { self.slot(self.len).read() })
    }

    /// Removes the last item if `take` is true of it.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[1, 2], &root)?;
    /// assert_eq!(list.pop_if(|n| *n == 2), Some(2));
    /// assert_eq!(list.pop_if(|n| *n == 2), None);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn pop_if(&mut self, take: impl FnOnce(&mut T) -> bool) -> Option<T> {
        self.last_mut().is_some_and(take).then(|| self.pop()).flatten()
    }

    /// Removes the item at `index`, and moves those after it.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&['a', 'b', 'c'], &root)?;
    /// assert_eq!(list.remove(0)?, 'a');
    /// assert_eq!(list, ['b', 'c']);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn remove(&mut self, index: usize) -> Result<T, AllocError> {
        if index >= self.len {
            return Err(AllocError::BadIndex);
        }
        // SAFETY: the index is below the length, and the item in the gap is ours to take.
        Ok(unsafe { Gap::open(self, index..index + 1).slot(index).read() })
    }

    /// Removes the item at `index` in constant time, by putting the last one there.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&['a', 'b', 'c'], &root)?;
    /// assert_eq!(list.swap_remove(0)?, 'a');
    /// assert_eq!(list, ['c', 'b']);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn swap_remove(&mut self, index: usize) -> Result<T, AllocError> {
        let last = (index < self.len).then(|| self.pop()).flatten().ok_or(AllocError::BadIndex)?;
        Ok(match self.get_mut(index) {
            Some(item) => mem::replace(item, last),
            None => last,
        })
    }

    /// Moves the items from `at` on to a new list in the same context. This one keeps its capacity.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[1, 2, 3], &root)?;
    /// assert_eq!(list.split_off(1)?, [2, 3]);
    /// assert_eq!(list, [1]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn split_off(&mut self, at: usize) -> Result<Self, AllocError> {
        let count = self.len.checked_sub(at).ok_or(AllocError::BadIndex)?;
        let mut tail = Self::with_capacity_in(count, self.context())?;
        // SAFETY: the new chunk has room for the items, and this list gives them up.
        unsafe { ptr::copy_nonoverlapping(self.slot(at), tail.as_mut_ptr(), count) };
        (self.len, tail.len) = (at, count);
        Ok(tail)
    }

    /// Drops the items from `len` on.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[1, 2, 3], &root)?;
    /// list.truncate(2);
    /// assert_eq!(list, [1, 2]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        if let Some(count) = self.len.checked_sub(len) {
            self.len = len;
            // SAFETY: the items were valid, and the list no longer owns them.
            unsafe { ptr::slice_from_raw_parts_mut(self.slot(len), count).drop_in_place() };
        }
    }

    /// Drops every item, and keeps the capacity.
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    /// Drops the items for which `keep` is false, and keeps the order of the rest.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[1, 2, 3, 4], &root)?;
    /// list.retain(|n| n % 2 == 0);
    /// assert_eq!(list, [2, 4]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.retain_mut(|item| keep(item));
    }

    /// Like [`retain`](Self::retain), but `keep` may change the items.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut timers = memcx::Vec::from_slice_in(&[1, 5], &root)?;
    /// timers.retain_mut(|ticks| {
    ///     *ticks -= 1;
    ///     *ticks > 0
    /// });
    /// assert_eq!(timers, [4]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn retain_mut(&mut self, mut keep: impl FnMut(&mut T) -> bool) {
        self.sweep(|_, rest| rest.first_mut().is_some_and(&mut keep));
    }

    /// Keeps only the first of each run of equal items.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[1, 1, 2, 1], &root)?;
    /// list.dedup();
    /// assert_eq!(list, [1, 2, 1]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn dedup(&mut self)
    where
        T: PartialEq,
    {
        self.dedup_by(|item, kept| item == kept);
    }

    /// Keeps only the first of each run of items with equal keys.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[11, 15, 20], &root)?;
    /// list.dedup_by_key(|n| *n / 10);
    /// assert_eq!(list, [11, 20]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn dedup_by_key<K: PartialEq>(&mut self, mut key: impl FnMut(&mut T) -> K) {
        self.dedup_by(|item, kept| key(item) == key(kept));
    }

    /// Drops each item for which `repeats(item, kept)` is true, where `kept` is the last item
    /// before it that was not dropped.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&["on", "ON", "off"], &root)?;
    /// list.dedup_by(|item, kept| item.eq_ignore_ascii_case(kept));
    /// assert_eq!(list, ["on", "off"]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn dedup_by(&mut self, mut repeats: impl FnMut(&mut T, &mut T) -> bool) {
        self.sweep(|kept, rest| {
            rest.first_mut().zip(kept.last_mut()).is_none_or(|(item, kept)| !repeats(item, kept))
        });
    }

    /// Asks `keep` about each item in turn, as `Gap::sweep` does.
    pub(in crate::collections) fn sweep(&mut self, keep: impl FnMut(&mut [T], &mut [T]) -> bool) {
        // SAFETY: an empty range at the start is within any list.
        unsafe { Gap::open(self, 0..0) }.sweep(keep);
    }
}

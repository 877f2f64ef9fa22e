//! Adding items to a list.

use super::Vec;
use crate::base::{bytes, error::AllocError};
use crate::collections::{Pool, range};
use core::ops::{Range, RangeBounds};
use core::{fmt, iter, ptr, slice};

impl<T, C: Pool> Vec<'_, T, C> {
    /// Adds an item at the end, in amortised constant time.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::new_in(&root);
    /// list.push(7)?;
    /// assert_eq!(list, [7]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn push(&mut self, item: T) -> Result<(), AllocError> {
        let len = self.len;
        if len == self.capacity() {
            self.chunk.grow(len, 1)?;
        }
        // SAFETY: there is room for one more.
        unsafe { self.chunk.start().add(len).write(item) };
        self.len = len + 1;
        Ok(())
    }

    /// Adds an item at the end if there is room, and never allocates.
    ///
    /// # Errors
    /// Gives the item back if the list is full.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut queue = memcx::Vec::new_in(&root);
    /// let job = queue.push_within_capacity("flush").unwrap_err();
    /// queue.reserve(1)?; // if this fails, the job is still ours
    /// assert!(queue.push_within_capacity(job).is_ok());
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn push_within_capacity(&mut self, item: T) -> Result<&mut T, T> {
        if self.len == self.capacity() {
            return Err(item);
        }
        let slot = self.slot(self.len);
        self.len += 1;
        // SAFETY: the slot is below the capacity, and is written before anything can read it.
        unsafe {
            slot.write(item);
            Ok(&mut *slot)
        }
    }

    /// Adds items until there are no more, or the capacity is used up.
    #[inline(always)]
    fn fill(&mut self, items: impl Iterator<Item = T>) {
        let (start, room) = (self.chunk.start(), self.capacity() - self.len);
        let mut len = LateLen { value: self.len, home: &mut self.len };
        items.take(room).for_each(|item| {
            // SAFETY: no more items are taken than there is room for.
            unsafe { start.add(len.value).write(item) };
            len.value += 1;
        });
    }

    /// Adds an item at `index`, and moves those after it.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[1, 3], &root)?;
    /// list.insert(1, 2)?;
    /// assert_eq!(list, [1, 2, 3]);
    /// assert_eq!(list.insert(9, 4), Err(memcx::AllocError::BadIndex));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn insert(&mut self, index: usize, item: T) -> Result<(), AllocError> {
        let after = self.len.checked_sub(index).ok_or(AllocError::BadIndex)?;
        self.reserve(1)?;
        // SAFETY: there is room for one more, and the slot that is vacated is filled at once.
        unsafe {
            ptr::copy(self.slot(index), self.slot(index + 1), after);
            self.slot(index).write(item);
        }
        self.len += 1;
        Ok(())
    }

    /// Moves every item of `other` to the end. `other` may be in another context, and keeps its
    /// capacity. After an error it keeps its items too.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[1], &root)?;
    /// let mut more = memcx::Vec::from_slice_in(&[2, 3], &root)?;
    /// list.append(&mut more)?;
    /// assert!(list == [1, 2, 3] && more.is_empty());
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn append<D: Pool>(&mut self, other: &mut Vec<'_, T, D>) -> Result<(), AllocError> {
        self.reserve(other.len)?;
        // SAFETY: there is room for the items, which are in another chunk. `other` gives them up.
        unsafe { ptr::copy_nonoverlapping(other.as_ptr(), self.slot(self.len), other.len) };
        self.len += other.len;
        other.len = 0;
        Ok(())
    }

    /// Adds a clone of each item. It adds all of them or none, unless a `clone` panics.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[1], &root)?;
    /// list.extend_from_slice(&[2, 3])?;
    /// assert_eq!(list, [1, 2, 3]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn extend_from_slice(&mut self, items: &[T]) -> Result<(), AllocError>
    where
        T: Clone,
    {
        self.reserve(items.len())?;
        self.fill(items.iter().cloned());
        Ok(())
    }

    /// Adds a clone of each of the list's own items in `range`.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[1, 2, 3], &root)?;
    /// list.extend_from_within(..2)?;
    /// assert_eq!(list, [1, 2, 3, 1, 2]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn extend_from_within(&mut self, range: impl RangeBounds<usize>) -> Result<(), AllocError>
    where
        T: Clone,
    {
        let range = range::within(range, self.len)?;
        self.reserve(range.len())?;
        // SAFETY: these items are valid, and `fill` neither moves the chunk nor writes below `len`.
        let items = unsafe { slice::from_raw_parts(self.slot(range.start), range.len()) };
        self.fill(items.iter().cloned());
        Ok(())
    }

    /// Adds each item of an iterator.
    ///
    /// # Errors
    /// The items that it has taken are then dropped, and it [gives back](Self#failure) the memory.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[0], &root)?;
    /// list.extend((1..4).map(|n| n * n))?;
    /// assert_eq!(list, [0, 1, 4, 9]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<(), AllocError> {
        let mut items = items.into_iter();
        self.all_or_none(|list| {
            list.reserve(items.size_hint().0)?;
            loop {
                list.fill(&mut items);
                // With room left, the iterator has ended, and must not be asked again.
                match (list.len == list.capacity()).then(|| items.next()).flatten() {
                    Some(item) => list.push(item)?,
                    None => return Ok(()),
                }
            }
        })
    }

    /// Runs `add`, which only adds at the end. If that fails, its items and its growth are undone.
    /// Every call that can grow a list more than once goes through here.
    #[inline(always)]
    pub(in crate::collections) fn all_or_none(
        &mut self,
        add: impl FnOnce(&mut Self) -> Result<(), AllocError>,
    ) -> Result<(), AllocError> {
        let (len, capacity) = (self.len, self.capacity());
        let result = add(self);
        if result.is_err() {
            self.truncate(len);
            self.chunk.retreat(capacity);
        }
        result
    }

    /// Truncates the list to `len`, or fills it to `len` with clones of `item`.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[1], &root)?;
    /// list.resize(3, 0)?;
    /// assert_eq!(list, [1, 0, 0]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn resize(&mut self, len: usize, item: T) -> Result<(), AllocError>
    where
        T: Clone,
    {
        self.truncate(len);
        let Some(clones) = (len - self.len).checked_sub(1) else { return Ok(()) };
        self.reserve(clones + 1)?;
        self.fill((0..clones).map(|_| item.clone()));
        self.fill(iter::once(item));
        Ok(())
    }

    /// Truncates the list to `len`, or fills it to `len` with what `make` returns.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let mut list = memcx::Vec::from_slice_in(&[Some(1)], &root)?;
    /// list.resize_with(3, Default::default)?;
    /// assert_eq!(list, [Some(1), None, None]);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn resize_with(
        &mut self,
        len: usize,
        mut make: impl FnMut() -> T,
    ) -> Result<(), AllocError> {
        self.truncate(len);
        let more = len - self.len;
        self.reserve(more)?;
        self.fill((0..more).map(|_| make()));
        Ok(())
    }
}

impl<C: Pool> Vec<'_, u8, C> {
    /// Adds bytes at the end.
    #[cfg_attr(not(memcx_small), inline(always))]
    pub(in crate::collections) fn append_bytes(&mut self, more: &[u8]) -> Result<(), AllocError> {
        self.reserve(more.len())?;
        let len = self.len;
        // SAFETY: there is room for them, and they cannot borrow from this list.
        unsafe { bytes::copy(more.as_ptr(), self.slot(len), more.len()) };
        self.len = len + more.len();
        Ok(())
    }

    /// Puts `new` in place of the bytes in `old`.
    pub(in crate::collections) fn replace_bytes(
        &mut self,
        old: Range<usize>,
        new: &[u8],
    ) -> Result<(), AllocError> {
        let old = range::within(old, self.len)?;
        self.reserve(new.len().saturating_sub(old.len()))?;
        let (end, after) = (old.start + new.len(), self.len - old.end);
        // SAFETY: there is room for `end + after` bytes, and `new` cannot borrow from this list.
        unsafe {
            ptr::copy(self.slot(old.end), self.slot(end), after);
            ptr::copy_nonoverlapping(new.as_ptr(), self.slot(old.start), new.len());
        }
        self.len = end + after;
        Ok(())
    }

    /// Adds formatted text at the end, all of it or none. What it adds is UTF-8.
    #[inline]
    pub(in crate::collections) fn append_fmt(
        &mut self,
        args: fmt::Arguments<'_>,
    ) -> Result<(), AllocError> {
        /// Keeps the first error, even if a value's `Display` drops it.
        struct Writer<'a, 'cx, C: Pool>(&'a mut Vec<'cx, u8, C>, Result<(), AllocError>);

        impl<C: Pool> fmt::Write for Writer<'_, '_, C> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                self.0.append_bytes(text.as_bytes()).map_err(|error| {
                    self.1 = self.1.and(Err(error));
                    fmt::Error
                })
            }
        }

        if let Some(literal) = args.as_str() {
            return self.append_bytes(literal.as_bytes());
        }
        self.all_or_none(|list| {
            let mut writer = Writer(list, Ok(()));
            let formatted = fmt::write(&mut writer, args).map_err(|_| AllocError::Format);
            writer.1.and(formatted)
        })
    }
}

/// A list's length, which is stored only when this is dropped, even in a panic. A loop that stored
/// it for each item could not become a `memset`, a `memcpy` or vector code.
struct LateLen<'a> {
    value: usize,
    home: &'a mut usize,
}

impl Drop for LateLen<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.home = self.value;
    }
}

//! A list that grows in a context.

use super::{Box, IntoIter, Pool, chunk::Chunk};
use crate::base::{bytes, error::AllocError};
use crate::raw::blocks::Terms;
use core::ops::{Deref, DerefMut};
use core::{mem::ManuallyDrop, ptr, ptr::NonNull, slice};

/// A list in a context. Dropping it drops its items and frees its chunk.
///
/// The methods have std's names. Where std's would abort or panic, these return an error and leave
/// the list as it was: [`BadIndex`](AllocError::BadIndex), or one of
/// [`Context::alloc_layout`](crate::Context::alloc_layout)'s. An item that could not be added is dropped.
///
/// ```
/// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
/// let mut readings = memcx::Vec::new_in(&root);
/// readings.extend_from_slice(&[21, 22, 85])?;
/// readings.retain(|&celsius| celsius < 60);
/// assert_eq!(readings, [21, 22]);
/// # Ok::<(), memcx::AllocError>(())
/// ```
pub struct Vec<'cx, T, C: Pool> {
    chunk: Chunk<'cx, T, C>,
    /// Invariant: this many items at the start of the chunk are valid, and the list owns them.
    len: usize,
}

impl<'cx, T, C: Pool> Vec<'cx, T, C> {
    /// An empty list, which takes no memory yet.
    #[inline]
    pub const fn new_in(context: &'cx C) -> Self {
        Self { chunk: Chunk::new(context), len: 0 }
    }

    /// An empty list with room for exactly `capacity` items.
    #[inline]
    pub fn with_capacity_in(capacity: usize, context: &'cx C) -> Result<Self, AllocError> {
        let mut list = Self::new_in(context);
        list.chunk.resize(capacity)?;
        Ok(list)
    }

    /// The context that holds the items.
    #[inline]
    pub const fn context(&self) -> &'cx C {
        self.chunk.context()
    }

    /// How many items fit without another allocation.
    #[inline]
    pub const fn capacity(&self) -> usize {
        self.chunk.capacity()
    }

    /// The items.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        self
    }

    /// The items.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self
    }

    #[inline]
    fn items(&self) -> NonNull<[T]> {
        NonNull::slice_from_raw_parts(self.chunk.start(), self.len)
    }

    /// Where the item at `index` goes. May be read or written only below the capacity.
    #[inline]
    fn slot(&self, index: usize) -> *mut T {
        self.chunk.start().as_ptr().wrapping_add(index)
    }

    /// Makes room for `additional` more items. It tries to double the capacity, and where there is
    /// no memory for that, takes as much of the increase as there is.
    #[inline]
    pub fn reserve(&mut self, additional: usize) -> Result<(), AllocError> {
        if additional > self.capacity() - self.len {
            self.chunk.grow(self.len, additional)?;
        }
        Ok(())
    }

    /// Makes room for `additional` more items, and no more.
    pub fn reserve_exact(&mut self, additional: usize) -> Result<(), AllocError> {
        let need = self.len.checked_add(additional).ok_or(AllocError::TooLarge)?;
        self.chunk.resize(need.max(self.capacity()))
    }

    /// Gives up the spare capacity. That never fails in an [`AllocSet`](crate::AllocSet) or a
    /// [`Bump`](crate::Bump). Another kind may need a new, smaller chunk.
    #[inline]
    pub fn shrink_to_fit(&mut self) -> Result<(), AllocError> {
        self.chunk.resize(self.len)
    }

    /// Adds an item at the end, in amortised constant time.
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

    /// Removes the last item.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the item was valid, and the list no longer owns it.
        Some(unsafe { self.slot(self.len).read() })
    }

    /// Adds an item at `index`, and moves those after it.
    pub fn insert(&mut self, index: usize, item: T) -> Result<(), AllocError> {
        // SAFETY: the gap is one item wide, and is filled at once.
        unsafe {
            self.open_gap(index, 1)?;
            self.slot(index).write(item);
        }
        self.len += 1;
        Ok(())
    }

    /// Moves the items from `index` on by `count`.
    ///
    /// # Safety
    /// After `Ok`, the caller fills the gap and adds to `len` before any user code runs.
    unsafe fn open_gap(&mut self, index: usize, count: usize) -> Result<(), AllocError> {
        let after = self.len.checked_sub(index).ok_or(AllocError::BadIndex)?;
        self.reserve(count)?;
        // SAFETY: there is room for `count` more.
        unsafe { ptr::copy(self.slot(index), self.slot(index + count), after) };
        Ok(())
    }

    /// Copies items in at `index`.
    pub(super) fn insert_copies(&mut self, index: usize, items: &[T]) -> Result<(), AllocError>
    where
        T: Copy,
    {
        // SAFETY: the gap is as wide as `items`, which cannot borrow from this list.
        unsafe {
            self.open_gap(index, items.len())?;
            ptr::copy_nonoverlapping(items.as_ptr(), self.slot(index), items.len());
        }
        self.len += items.len();
        Ok(())
    }

    /// Removes `count` items from `index` on, or as many as there are.
    pub(super) fn remove_copies(&mut self, index: usize, count: usize)
    where
        T: Copy,
    {
        let kept = index.min(self.len);
        drop(Gap {
            kept,
            seen: kept.saturating_add(count).min(self.len),
            len: self.len,
            list: self,
        });
    }

    /// Removes the item at `index`, and moves those after it.
    pub fn remove(&mut self, index: usize) -> Result<T, AllocError> {
        // SAFETY: the list gives the item up when the gap closes over it.
        let item = unsafe { ptr::read(self.get(index).ok_or(AllocError::BadIndex)?) };
        drop(Gap { kept: index, seen: index + 1, len: self.len, list: self });
        Ok(item)
    }

    /// Removes the item at `index` in constant time, by putting the last one there.
    pub fn swap_remove(&mut self, index: usize) -> Result<T, AllocError> {
        let last = (index < self.len).then(|| self.pop()).flatten().ok_or(AllocError::BadIndex)?;
        Ok(match self.get_mut(index) {
            Some(item) => core::mem::replace(item, last),
            None => last,
        })
    }

    /// Adds a clone of each item. It adds all of them or none, unless a `clone` panics.
    #[inline]
    pub fn extend_from_slice(&mut self, items: &[T]) -> Result<(), AllocError>
    where
        T: Clone,
    {
        self.reserve(items.len())?;
        self.fill(items.iter().cloned());
        Ok(())
    }

    /// Adds each item of an iterator. After an error, those that were added are dropped again.
    #[inline]
    pub fn extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<(), AllocError> {
        let (len, mut items) = (self.len, items.into_iter());
        self.reserve(items.size_hint().0)?;
        loop {
            self.fill(&mut items);
            // With room left, the iterator has ended, and must not be asked again.
            let Some(item) = (self.len == self.capacity()).then(|| items.next()).flatten() else {
                return Ok(());
            };
            self.push(item).inspect_err(|_| self.truncate(len))?;
        }
    }

    /// Truncates the list to `len`, or fills it to `len` with clones of `item`.
    #[inline]
    pub fn resize(&mut self, len: usize, item: T) -> Result<(), AllocError>
    where
        T: Clone,
    {
        self.truncate(len);
        let Some(clones) = (len - self.len).checked_sub(1) else { return Ok(()) };
        self.reserve(clones + 1)?;
        self.fill((0..clones).map(|_| item.clone()));
        self.fill(core::iter::once(item));
        Ok(())
    }

    /// Drops the items from `len` on.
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
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.retain_with_rest(|rest| rest.first().is_some_and(&mut keep));
    }

    /// Like `retain`, but `keep` is shown each item together with those after it.
    pub(super) fn retain_with_rest(&mut self, mut keep: impl FnMut(&[T]) -> bool) {
        let mut gap = Gap { kept: 0, seen: 0, len: self.len, list: self };
        while gap.seen < gap.len {
            let item = gap.list.slot(gap.seen);
            // SAFETY: the items from `seen` on are valid.
            let kept = keep(unsafe { slice::from_raw_parts(item, gap.len - gap.seen) });
            gap.seen += 1;
            if kept {
                // SAFETY: the item moves to the start of the gap, or onto itself.
                unsafe { ptr::copy(item, gap.list.slot(gap.kept), 1) };
                gap.kept += 1;
            } else {
                // SAFETY: the item is now in the gap, so nothing else drops it.
                unsafe { item.drop_in_place() };
            }
        }
    }

    /// Gives up the list. The items last until the context is reset, and are never dropped.
    #[inline]
    pub fn leak(self) -> &'cx mut [T] {
        // SAFETY: the items are valid, and nothing else has the chunk.
        unsafe { ManuallyDrop::new(self).items().as_mut() }
    }

    /// Turns the list into a box, with no spare capacity.
    ///
    /// # Errors
    /// Gives the list back if [`shrink_to_fit`](Self::shrink_to_fit) fails.
    pub fn into_boxed_slice(mut self) -> Result<Box<'cx, [T], C>, Self> {
        let context = self.context();
        // An empty chunk comes from the context too, since the box will free it there.
        let start = match self.shrink_to_fit() {
            Ok(()) if size_of_val(self.as_slice()) != 0 => Ok(self.chunk.start()),
            Ok(()) => context
                .alloc_on(core::alloc::Layout::for_value(self.as_slice()), Terms::empty())
                .map(NonNull::cast),
            Err(error) => Err(error),
        };
        let Ok(start) = start else { return Err(self) };
        // SAFETY: the chunk has the layout of the items, and the list gives both up.
        Ok(unsafe {
            Box::from_raw_in(
                NonNull::slice_from_raw_parts(start, ManuallyDrop::new(self).len),
                context,
            )
        })
    }
}

impl<C: Pool> Vec<'_, u8, C> {
    /// Adds bytes at the end.
    #[cfg_attr(not(memcx_small), inline(always))]
    pub(super) fn append_bytes(&mut self, more: &[u8]) -> Result<(), AllocError> {
        self.reserve(more.len())?;
        let len = self.len;
        // SAFETY: there is room for them, and they cannot borrow from this list.
        unsafe { bytes::copy(more.as_ptr(), self.slot(len), more.len()) };
        self.len = len + more.len();
        Ok(())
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

/// A gap in a list, which closes when it is dropped, even in a panic.
///
/// Invariant: of the list's first `len` slots, those in `kept..seen` hold nothing that needs
/// dropping, and the rest hold valid items.
struct Gap<'a, 'cx, T, C: Pool> {
    kept: usize,
    seen: usize,
    len: usize,
    list: &'a mut Vec<'cx, T, C>,
}

impl<T, C: Pool> Drop for Gap<'_, '_, T, C> {
    fn drop(&mut self) {
        let after = self.len - self.seen;
        // SAFETY: the items after the gap are valid, and move to its start.
        unsafe { ptr::copy(self.list.slot(self.seen), self.list.slot(self.kept), after) };
        self.list.len = self.kept + after;
    }
}

impl<T, C: Pool> Drop for Vec<'_, T, C> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the first `len` items are valid, and the list owns them.
        unsafe { self.items().drop_in_place() }
    }
}

impl<T, C: Pool> Deref for Vec<'_, T, C> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items are valid, and the list owns them.
        unsafe { self.items().as_ref() }
    }
}

impl<T, C: Pool> DerefMut for Vec<'_, T, C> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the first `len` items are valid, and the list owns them.
        unsafe { self.items().as_mut() }
    }
}

impl<'cx, T, C: Pool> IntoIterator for Vec<'cx, T, C> {
    type Item = T;
    type IntoIter = IntoIter<'cx, T, C>;

    fn into_iter(self) -> IntoIter<'cx, T, C> {
        let list = ManuallyDrop::new(self);
        // SAFETY: the list gives up its chunk and its items.
        unsafe { IntoIter::new(ptr::read(&list.chunk), list.len) }
    }
}

impl<'a, T, C: Pool> IntoIterator for &'a Vec<'_, T, C> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    fn into_iter(self) -> slice::Iter<'a, T> {
        self.iter()
    }
}

impl<'a, T, C: Pool> IntoIterator for &'a mut Vec<'_, T, C> {
    type Item = &'a mut T;
    type IntoIter = slice::IterMut<'a, T>;

    fn into_iter(self) -> slice::IterMut<'a, T> {
        self.iter_mut()
    }
}

#[cfg(feature = "std")]
impl<C: Pool> std::io::Write for Vec<'_, u8, C> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.append_bytes(bytes).map_err(|_| std::io::ErrorKind::OutOfMemory)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

like_target!([T, C: Pool] Vec<'_, T, C>, [T], T);

equal_by_contents! {
    [T: PartialEq<U>, U, C: Pool, D: Pool] Vec<'_, T, C>, Vec<'_, U, D>;
    [T: PartialEq<U>, U, C: Pool] Vec<'_, T, C>, [U];
    [T: PartialEq<U>, U, C: Pool] Vec<'_, T, C>, &[U];
    [T: PartialEq<U>, U, C: Pool] [T], Vec<'_, U, C>;
    [T: PartialEq<U>, U, C: Pool] &[T], Vec<'_, U, C>;
    [T: PartialEq<U>, U, C: Pool, const N: usize] Vec<'_, T, C>, [U; N];
    [T: PartialEq<U>, U, C: Pool, const N: usize] Vec<'_, T, C>, &[U; N];
}

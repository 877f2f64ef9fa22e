//! A queue that grows in a context.

use super::{Items, Pool, chunk::Chunk};
use crate::base::error::AllocError;
use core::{fmt, iter::Chain, iter::FusedIterator, ptr::NonNull, slice};

/// A queue with two ends, as a ring in one chunk. Dropping it drops its items and frees the chunk.
///
/// ```
/// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
/// let mut outbox = memcx::Deque::new_in(&root);
/// outbox.push_back("reading")?;
/// outbox.push_front("alarm")?;
/// assert!(outbox.iter().eq(&["alarm", "reading"]));
/// assert_eq!((outbox.pop_front(), outbox.len()), (Some("alarm"), 1));
/// # Ok::<(), memcx::AllocError>(())
/// ```
///
/// It grows as a [`Vec`](super::Vec) does, and keeps its room. So a push cannot fail while the queue is
/// shorter than it has once been. To give the room back after a burst, replace it with a new one.
pub struct Deque<'cx, T, C: Pool> {
    chunk: Chunk<'cx, T, C>,
    /// Invariant: it is below the capacity, or zero.
    head: usize,
    /// Invariant: this many items from `head` on are valid, wrapping round, and the queue owns them.
    len: usize,
}

impl<'cx, T, C: Pool> Deque<'cx, T, C> {
    /// An empty queue, which takes no memory yet.
    pub const fn new_in(context: &'cx C) -> Self {
        Self { chunk: Chunk::new(context), head: 0, len: 0 }
    }

    /// The number of items.
    pub const fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no items.
    pub const fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Adds an item after the last.
    ///
    /// # Errors
    /// As for [`Context::alloc_layout`](crate::Context::alloc_layout). The item is then dropped, and the
    /// queue is as it was.
    pub fn push_back(&mut self, item: T) -> Result<(), AllocError> {
        self.make_room()?;
        // SAFETY: there is room, so the slot after the last item is free.
        unsafe { self.slot(self.index(self.len)).write(item) };
        self.len += 1;
        Ok(())
    }

    /// Adds an item before the first.
    ///
    /// # Errors
    /// As for [`push_back`](Self::push_back).
    pub fn push_front(&mut self, item: T) -> Result<(), AllocError> {
        self.make_room()?;
        self.head = self.index(self.chunk.capacity() - 1);
        // SAFETY: there is room, so the slot before the first item is free.
        unsafe { self.slot(self.head).write(item) };
        self.len += 1;
        Ok(())
    }

    /// Takes the first item out.
    pub fn pop_front(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the slot has the first item, which the queue gives up here.
        let item = unsafe { self.slot(self.head).read() };
        self.head = self.index(1);
        Some(item)
    }

    /// Takes the last item out.
    pub fn pop_back(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the slot has the last item, which the queue has just given up.
        Some(unsafe { self.slot(self.index(self.len)).read() })
    }

    /// The items, in order. The second slice is empty unless they wrap round, and the first only if the
    /// queue is.
    pub fn as_slices(&self) -> (&[T], &[T]) {
        let (first, second) = self.parts();
        // SAFETY: both have valid items, which are borrowed with the queue.
        unsafe { (first.as_ref(), second.as_ref()) }
    }

    /// The items, from the first to the last.
    pub fn iter(&self) -> Chain<slice::Iter<'_, T>, slice::Iter<'_, T>> {
        let (first, second) = self.as_slices();
        first.iter().chain(second)
    }

    /// The same, for changing them.
    pub fn iter_mut(&mut self) -> Chain<slice::IterMut<'_, T>, slice::IterMut<'_, T>> {
        let (mut first, mut second) = self.parts();
        // SAFETY: both have valid items, which are borrowed with the queue, and they do not overlap.
        unsafe { first.as_mut().iter_mut().chain(second.as_mut()) }
    }

    fn parts(&self) -> (NonNull<[T]>, NonNull<[T]>) {
        let first = self.len.min(self.chunk.capacity() - self.head);
        // SAFETY: `head` is within the chunk.
        let head = unsafe { self.slot(self.head) };
        let wrapped = NonNull::slice_from_raw_parts(self.chunk.start(), self.len - first);
        (NonNull::slice_from_raw_parts(head, first), wrapped)
    }

    /// The index that is `steps` after the head, for at most a whole turn. A sum could overflow, since
    /// items of no size have the greatest capacity.
    fn index(&self, steps: usize) -> usize {
        steps.checked_sub(self.chunk.capacity() - self.head).unwrap_or_else(|| self.head + steps)
    }

    /// # Safety
    /// `index` is at most the capacity.
    unsafe fn slot(&self, index: usize) -> NonNull<T> {
        // SAFETY: it is within the chunk, or at its end.
        unsafe { self.chunk.start().add(index) }
    }

    /// A full ring grows at its end. If the items wrap, those from the head on move up to the new end.
    #[inline]
    fn make_room(&mut self) -> Result<(), AllocError> {
        if self.len < self.chunk.capacity() {
            return Ok(());
        }
        self.chunk.grow(self.len, 1)?;
        if self.head != 0 {
            let count = self.len - self.head;
            let head = self.chunk.capacity() - count;
            // SAFETY: both ranges are within the chunk, and the new one is past the wrapped items.
            unsafe { self.slot(self.head).copy_to(self.slot(head), count) };
            self.head = head;
        }
        Ok(())
    }
}

impl<T, C: Pool> Drop for Deque<'_, T, C> {
    fn drop(&mut self) {
        let (first, second) = self.parts();
        // SAFETY: both are valid, and the queue that owned them is going. The second is dropped even if
        // the first panics.
        drop(unsafe { (Items::owning(first), Items::owning(second)) });
    }
}

impl<T: fmt::Debug, C: Pool> fmt::Debug for Deque<'_, T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

#[cfg(feature = "defmt")]
impl<T: defmt::Format, C: Pool> defmt::Format for Deque<'_, T, C> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "[");
        for (at, item) in self.iter().enumerate() {
            defmt::write!(f, "{=str}{}", if at == 0 { "" } else { ", " }, item);
        }
        defmt::write!(f, "]");
    }
}

impl<'a, T, C: Pool> IntoIterator for &'a Deque<'_, T, C> {
    type Item = &'a T;
    type IntoIter = Chain<slice::Iter<'a, T>, slice::Iter<'a, T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T, C: Pool> IntoIterator for &'a mut Deque<'_, T, C> {
    type Item = &'a mut T;
    type IntoIter = Chain<slice::IterMut<'a, T>, slice::IterMut<'a, T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

impl<'cx, T, C: Pool> IntoIterator for Deque<'cx, T, C> {
    type Item = T;
    type IntoIter = DequeIntoIter<'cx, T, C>;

    fn into_iter(self) -> Self::IntoIter {
        DequeIntoIter(self)
    }
}

/// The items of a [`Deque`], by value. Dropping it drops those that are left.
pub struct DequeIntoIter<'cx, T, C: Pool>(Deque<'cx, T, C>);

impl<T, C: Pool> Iterator for DequeIntoIter<'_, T, C> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.pop_front()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len, Some(self.0.len))
    }
}

impl<T, C: Pool> DoubleEndedIterator for DequeIntoIter<'_, T, C> {
    fn next_back(&mut self) -> Option<T> {
        self.0.pop_back()
    }
}

impl<T, C: Pool> ExactSizeIterator for DequeIntoIter<'_, T, C> {}

impl<T, C: Pool> FusedIterator for DequeIntoIter<'_, T, C> {}

impl<T: fmt::Debug, C: Pool> fmt::Debug for DequeIntoIter<'_, T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DequeIntoIter").field(&self.0).finish()
    }
}

#[cfg(feature = "defmt")]
impl<T: defmt::Format, C: Pool> defmt::Format for DequeIntoIter<'_, T, C> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "DequeIntoIter({})", self.0);
    }
}

//! Room for a number of items, which a `Vec` and its iterator own in turn.

use crate::base::error::AllocError;
use crate::context::Context;
use crate::raw::blocks::Terms;
use core::{alloc::Layout, marker::PhantomData, ptr::NonNull};

/// Frees the room when it is dropped, and knows nothing of the items in it.
///
/// Invariant: `start` is a chunk of `context` with room for exactly `capacity` items, or dangling
/// if that is no bytes.
pub struct Chunk<'cx, T> {
    start: NonNull<T>,
    capacity: usize,
    context: &'cx Context,
    owns: PhantomData<T>,
}

impl<'cx, T> Chunk<'cx, T> {
    #[inline]
    pub const fn new(context: &'cx Context) -> Self {
        let capacity = if size_of::<T>() == 0 { usize::MAX } else { 0 };
        Self { start: NonNull::dangling(), capacity, context, owns: PhantomData }
    }

    #[inline]
    pub const fn start(&self) -> NonNull<T> {
        self.start
    }

    #[inline]
    pub const fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline]
    pub const fn context(&self) -> &'cx Context {
        self.context
    }

    #[inline]
    fn layout(&self) -> Layout {
        // SAFETY: the chunk was allocated with this layout, or it has no bytes.
        unsafe {
            Layout::from_size_align_unchecked(self.capacity * size_of::<T>(), align_of::<T>())
        }
    }

    /// Changes the room, and keeps the bytes of as many items as fit.
    pub fn resize(&mut self, capacity: usize) -> Result<(), AllocError> {
        self.resize_on(capacity, Terms::empty())
    }

    fn resize_on(&mut self, capacity: usize, terms: Terms) -> Result<(), AllocError> {
        if size_of::<T>() != 0 && capacity != self.capacity {
            let new = Layout::array::<T>(capacity).map_err(|_| AllocError::TooLarge)?;
            let start = match self.capacity {
                0 => self.context.alloc_chunk(new, terms),
                // SAFETY: `start` is a chunk of the context, with this layout.
                _ => unsafe {
                    self.context.realloc_on(self.start.cast(), self.layout(), new, terms)
                },
            };
            (self.start, self.capacity) = (start?.cast(), capacity);
        }
        Ok(())
    }

    /// Makes room for at least `need` items, and if it can for twice as many as now.
    ///
    /// Where there is no memory for that, it halves the spare room until it fits. Falling straight
    /// to `need` would copy the whole list at every push. Only the last try counts as a refusal.
    #[cold]
    pub fn grow(&mut self, need: usize) -> Result<(), AllocError> {
        let least = match size_of::<T>() {
            1 => 8,
            ..=64 => 4,
            _ => 1,
        };
        let mut spare = self.capacity.saturating_mul(2).max(least).saturating_sub(need);
        loop {
            let terms = if spare == 0 { Terms::empty() } else { Terms::TENTATIVE };
            match self.resize_on(need + spare, terms) {
                Err(_) if spare != 0 => spare /= 2,
                result => return result,
            }
        }
    }
}

impl<T> Drop for Chunk<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.layout().size() != 0 {
            // SAFETY: the invariant.
            unsafe { self.context.free(self.start.cast(), self.layout()) }
        }
    }
}

//! Room for a number of items, which a `Deque` owns, or a `Vec` and its iterator in turn.

use super::Pool;
use crate::base::{arith::dangling, error::AllocError};
use crate::raw::{mode::AllocMode, source_ref::Reply};
use core::{alloc::Layout, marker::PhantomData, ptr::NonNull};

/// Frees the room when it is dropped, and knows nothing of the items in it.
///
/// Invariant: `start` is a chunk of `context` with room for exactly `capacity` items, or dangling
/// if that is no bytes.
pub struct Chunk<'cx, T, C: Pool> {
    start: NonNull<T>,
    capacity: usize,
    context: &'cx C,
    owns: PhantomData<T>,
}

// SAFETY: it owns its items, and a `Sync` pool lets any thread resize and free the room.
unsafe impl<T: Send, C: Pool + Sync> Send for Chunk<'_, T, C> {}
// SAFETY: a reference to it leads only to references to the items and the pool.
unsafe impl<T: Sync, C: Pool + Sync> Sync for Chunk<'_, T, C> {}

impl<'cx, T, C: Pool> Chunk<'cx, T, C> {
    /// The capacity that a growing list starts with: about 32 bytes, and four items unless they are
    /// large.
    const FIRST: usize = match size_of::<T>() {
        size @ 1..=8 => 32 / size,
        ..=64 => 4,
        _ => 1,
    };

    #[inline]
    pub const fn new(context: &'cx C) -> Self {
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
    pub const fn context(&self) -> &'cx C {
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
    #[inline]
    pub fn resize(&mut self, capacity: usize) -> Result<(), AllocError> {
        if size_of::<T>() != 0 && capacity != self.capacity {
            let new = Layout::array::<T>(capacity).map_err(|_| AllocError::TooLarge)?;
            let start = match self.capacity {
                0 => self.context.alloc_on(new, AllocMode::empty()),
                // SAFETY: `start` is a chunk of the context, with this layout.
                _ => unsafe {
                    self.context.realloc_on(
                        self.start.cast(),
                        self.layout(),
                        new,
                        AllocMode::empty(),
                    )
                },
            };
            (self.start, self.capacity) = (start?.cast(), capacity);
        }
        Ok(())
    }

    /// Makes room for `more` items beyond the first `len`, where there is none now.
    ///
    /// The call takes and returns the fields by value, so that a list that is being filled can stay
    /// in registers. That saves a fifth of the instructions of a loop of `push`.
    #[inline(always)]
    pub fn grow(&mut self, len: usize, more: usize) -> Result<(), AllocError> {
        // SAFETY: the fields are this chunk's, and are replaced at once.
        let room = unsafe {
            Self::grown(self.context, self.start, self.capacity, len.saturating_add(more))
        }
        .unpack()?;
        (self.start, self.capacity) = (room.cast(), room.len());
        Ok(())
    }

    /// Returns to the `capacity` that it had before a call that has failed, if it can. As in
    /// `grow`, the fields go by value, so that a call that succeeds pays nothing for this.
    #[inline(always)]
    pub fn retreat(&mut self, capacity: usize) {
        if capacity < self.capacity {
            // SAFETY: this is the old layout with fewer items, so its size is within bounds.
            let new = unsafe {
                Layout::from_size_align_unchecked(capacity * size_of::<T>(), align_of::<T>())
            };
            // SAFETY: a chunk whose capacity has grown has bytes, and is replaced at once.
            let moved = unsafe { retreat(self.context, self.start.cast(), self.layout(), new) };
            if let Some(start) = moved {
                (self.start, self.capacity) = (start.cast(), capacity);
            }
        }
    }

    /// A place for at least `need` items, with its capacity for its length.
    ///
    /// # Safety
    /// `start` and `capacity` meet the invariant. After `Ok`, only the result is used.
    #[cold]
    #[inline(never)]
    unsafe fn grown(context: &C, start: NonNull<T>, capacity: usize, need: usize) -> Reply {
        if size_of::<T>() == 0 {
            return Reply::pack(Err(AllocError::TooLarge));
        }
        // Most lists start here. A small core saves the flash of this path, for each type of item.
        if usize::BITS >= 64
            && capacity == 0
            && need <= Self::FIRST
            && let Ok(first) = Layout::array::<T>(Self::FIRST)
            && let Some(start) = context.alloc_at_once(first)
        {
            return Reply::pack(Ok(NonNull::slice_from_raw_parts(start, Self::FIRST)));
        }
        let ample = (2 * capacity).max(Self::FIRST);
        // SAFETY: `start` is a chunk of the context with the layout for `capacity`, or has no
        // bytes.
        unsafe {
            let old = Layout::from_size_align_unchecked(capacity * size_of::<T>(), align_of::<T>());
            grow(context, start.cast(), old, size_of::<T>(), need, ample)
        }
    }
}

/// Gives a chunk room for `ample` items of `item` bytes, or for `need` if that is more. It is not
/// generic in the item, so that in a small build all the lists of a pool share one copy.
///
/// Where there is no memory for that, it halves the spare room until it fits. Falling straight to
/// `need` would copy the whole list at every push. Only the last try counts as a refusal.
///
/// # Safety
/// `start` and `old` are as `Context::realloc` needs them, or else `old` has no bytes.
#[cfg_attr(memcx_small, inline(never))]
#[cfg_attr(not(memcx_small), inline(always))]
unsafe fn grow<C: Pool>(
    context: &C,
    start: NonNull<u8>,
    old: Layout,
    item: usize,
    need: usize,
    ample: usize,
) -> Reply {
    let mut spare = ample.saturating_sub(need);
    loop {
        let mode = if spare == 0 { AllocMode::empty() } else { AllocMode::TENTATIVE };
        let new = Layout::from_size_align((need + spare).saturating_mul(item), old.align());
        let grown = new.map_err(|_| AllocError::TooLarge).and_then(|new| match old.size() {
            0 => context.alloc_on(new, mode),
            // SAFETY: the chunk is live with the layout `old`, and stays so after an error.
            _ => unsafe { context.realloc_on(start, old, new, mode) },
        });
        match grown {
            Err(_) if spare != 0 => spare /= 2,
            _ => {
                return Reply::pack(
                    grown.map(|start| NonNull::slice_from_raw_parts(start, need + spare)),
                );
            }
        }
    }
}

/// Shrinks a chunk that a failed call has grown, and returns its place unless that is refused. The
/// call has counted its refusal already, so this counts none.
///
/// # Safety
/// `start` and `old` are as `Context::realloc` needs them. After `Some`, only the result is used.
#[cold]
#[inline(never)]
unsafe fn retreat<C: Pool>(
    pool: &C,
    start: NonNull<u8>,
    old: Layout,
    new: Layout,
) -> Option<NonNull<u8>> {
    let moved = if new.size() == 0 {
        // SAFETY: the chunk is live with the layout `old`, and none of its bytes is kept.
        unsafe { pool.free(start, old) };
        Some(dangling(new.align()))
    } else {
        // SAFETY: the chunk is live with the layout `old`, and stays so after an error.
        unsafe { pool.realloc_on(start, old, new, AllocMode::TENTATIVE) }.ok()
    };
    pool.tidy();
    moved
}

impl<T, C: Pool> Drop for Chunk<'_, T, C> {
    #[inline]
    fn drop(&mut self) {
        if self.layout().size() != 0 {
            // SAFETY: `start` is a chunk of the context, with this layout.
            unsafe { self.context.free(self.start.cast(), self.layout()) }
        }
    }
}

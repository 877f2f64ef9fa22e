//! Two sources as one.

use super::contract::{BlockSource, Bounds, Hints};
use super::{Region, contract::granted_layout};
use crate::base::error::AllocError;
use core::{alloc::Layout, ptr::NonNull};

/// Grants from one source while it can, and then from another: fast RAM first, or a buffer on the
/// stack and then the heap. Nest it for more regions.
///
/// It has the first source's hints, but is [bounded](Hints::bounded) only if the second is, and
/// fails with the second's error. A resize keeps a block in its source, and a join needs both blocks
/// to be from the same one.
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Fallback<A, B> {
    first: A,
    second: B,
}

impl<A: Region, B: BlockSource> Fallback<A, B> {
    /// A source that tries `first`, then `second`.
    pub const fn new(first: A, second: B) -> Self {
        Self { first, second }
    }

    fn acquire_second(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = self.second.acquire(layout)?;
        if !self.first.contains(block.cast()) {
            return Ok(block);
        }
        // `second` was carved from `first`, so `release` could not tell whose block this is.
        // SAFETY: the block was just granted for this layout.
        unsafe { self.second.release(block.cast(), granted_layout(block, layout)) };
        Err(AllocError::OutOfMemory)
    }

    /// Moves a block within `second`. Left to itself, `second` might pick an address that `first`
    /// contains, and by then the old block would be gone.
    ///
    /// # Safety
    /// As for `BlockSource::resize_within`, and the block is `second`'s.
    unsafe fn move_in_second(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        let layout = Layout::from_size_align(bounds.least, old.align()).ok()?;
        let moved = self.acquire_second(layout).ok()?;
        if moved.len() > bounds.most {
            // SAFETY: the block was just granted for this layout.
            unsafe { self.second.release(moved.cast(), granted_layout(moved, layout)) };
            return None;
        }
        // SAFETY: both blocks are live, so they are distinct, and each holds this many bytes.
        unsafe { moved.cast().copy_from_nonoverlapping(block, old.size().min(bounds.least)) };
        // SAFETY: the old block is `second`'s, and is not used after a resize that succeeds.
        unsafe { self.second.release(block, old) };
        Some(moved)
    }
}

// SAFETY: each block is one source's, and goes back to that one: `first` contains its own blocks,
// and none of those that are granted from `second`. `second` itself never moves a block.
unsafe impl<A: Region, B: BlockSource> BlockSource for Fallback<A, B> {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.first.acquire(layout).or_else(|_| self.acquire_second(layout))
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is live in one of the two, and its address tells which.
        unsafe {
            if self.first.contains(block) {
                self.first.release(block, layout)
            } else {
                self.second.release(block, layout)
            }
        }
    }

    /// In `second`, only in place. The context's own copy is better than `move_in_second`, since
    /// it can bring the bytes back to `first`.
    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, size: usize) -> Option<NonNull<[u8]>> {
        if self.first.contains(block) {
            // SAFETY: the address shows that the block is `first`'s.
            unsafe { self.first.resize(block, old, size) }
        } else {
            // SAFETY: the address shows that the block is `second`'s.
            unsafe { self.second.resize_within(block, old, Bounds::at_least(size).in_place()) }
        }
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        if self.first.contains(block) {
            // SAFETY: the address shows that the block is `first`'s.
            return unsafe { self.first.resize_within(block, old, bounds) };
        }
        // SAFETY: the address shows that the block is `second`'s.
        let resized = unsafe { self.second.resize_within(block, old, bounds.in_place()) };
        if resized.is_some() || bounds.in_place {
            return resized;
        }
        // SAFETY: the block is `second`'s, and the refusal has left it live.
        unsafe { self.move_in_second(block, old, bounds) }
    }

    unsafe fn join_blocks(
        &self,
        lower: NonNull<[u8]>,
        upper: NonNull<[u8]>,
    ) -> Option<NonNull<[u8]>> {
        match (self.first.contains(lower.cast()), self.first.contains(upper.cast())) {
            // SAFETY: the addresses show that both blocks are `first`'s.
            (true, true) => unsafe { self.first.join_blocks(lower, upper) },
            // SAFETY: the addresses show that both blocks are `second`'s.
            (false, false) => unsafe { self.second.join_blocks(lower, upper) },
            _ => None,
        }
    }

    fn hints(&self) -> Hints {
        self.first.hints().with_bounded(self.second.hints().bounded)
    }
}

// SAFETY: each block is in one of the two regions.
unsafe impl<A: Region, B: Region> Region for Fallback<A, B> {
    fn contains(&self, ptr: NonNull<u8>) -> bool {
        self.first.contains(ptr) || self.second.contains(ptr)
    }
}

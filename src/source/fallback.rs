//! Two sources as one.

use super::contract::{BlockSource, Bounds, Hints};
use super::{Region, Request, contract::granted_layout};
use crate::base::error::AllocError;
use core::{alloc::Layout, ptr::NonNull};

/// Grants from one source while it can, and then from another: fast RAM first, or a buffer on the
/// stack and then the heap. Nest it for more regions.
///
/// It has the first source's hints, but is [bounded](Hints::bounded) only if the second is, and
/// fails with the second's error. A resize keeps a block in its source.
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

    fn acquire_second(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        // A block of no bytes could be at any address, even in memory that `first` is yet to get.
        let request = match request.least().size() {
            0 => request.with_usual(1).only_usual(),
            _ => request,
        };
        let block = self.second.acquire_within(request)?;
        if !self.first.contains(block.cast()) {
            return Ok(block);
        }
        // `second` was carved from `first`, so `release` could not tell whose block this is.
        // SAFETY: the block was just granted for this layout.
        unsafe { self.second.release(block.cast(), granted_layout(block, request.least())) };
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
        let moved = self.acquire_second(Request::new(layout).tentative_if(true)).ok()?;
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
        self.acquire_within(Request::new(layout))
    }

    fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        let block = self.first.acquire_within(request.tentative_if(true));
        block.or_else(|_| self.acquire_second(request))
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
        // With no bound on the size, the context has room for a copy of its own. That is better
        // than a move here, since it can bring the bytes back to `first`.
        if resized.is_some() || bounds.in_place || bounds.most == usize::MAX {
            return resized;
        }
        // SAFETY: the block is `second`'s, and the refusal has left it live.
        unsafe { self.move_in_second(block, old, bounds) }
    }

    fn hints(&self) -> Hints {
        let (first, second) = (self.first.hints(), self.second.hints());
        first.with_bounded(second.bounded).with_wipe(first.wipe || second.wipe)
    }
}

// SAFETY: each block is in one of the two regions.
unsafe impl<A: Region, B: Region> Region for Fallback<A, B> {
    fn contains(&self, ptr: NonNull<u8>) -> bool {
        self.first.contains(ptr) || self.second.contains(ptr)
    }
}

//! Two sources as one.

use super::contract::{BlockSource, Hints};
use super::{Region, contract::granted_layout};
use crate::base::error::AllocError;
use core::{alloc::Layout, ptr::NonNull};

/// Grants from one source while it can, and then from another: fast RAM first, or a buffer on the
/// stack and then the heap. Nest it for more regions.
///
/// It has the first source's hints, and fails with the second's error.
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
}

// SAFETY: each block is one source's, and goes back to that one: `first` contains its own blocks,
// and none of those that are granted from `second`.
unsafe impl<A: Region, B: BlockSource> BlockSource for Fallback<A, B> {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.first.acquire(layout).or_else(|_| {
            let block = self.second.acquire(layout)?;
            if !self.first.contains(block.cast()) {
                return Ok(block);
            }
            // `second` was carved from `first`, so `release` could not tell whose block this is.
            // SAFETY: the block was just granted for this layout.
            unsafe { self.second.release(block.cast(), granted_layout(block, layout)) };
            Err(AllocError::OutOfMemory)
        })
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise, and the address tells whose block it is.
        unsafe {
            if self.first.contains(block) {
                self.first.release(block, layout)
            } else {
                self.second.release(block, layout)
            }
        }
    }

    /// Only in `first`: `second` might move a block to an address that `first` contains.
    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, size: usize) -> Option<NonNull<[u8]>> {
        // SAFETY: the caller's promise, and the block is `first`'s.
        self.first.contains(block).then(|| unsafe { self.first.resize(block, old, size) })?
    }

    fn hints(&self) -> Hints {
        self.first.hints()
    }
}

// SAFETY: each block is in one of the two regions.
unsafe impl<A: Region, B: Region> Region for Fallback<A, B> {
    fn contains(&self, ptr: NonNull<u8>) -> bool {
        self.first.contains(ptr) || self.second.contains(ptr)
    }
}

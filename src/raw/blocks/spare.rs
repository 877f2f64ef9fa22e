//! The rules for a block that a kind keeps although it has no live chunk.
//!
//! Such a spare saves two calls of the source each time that the live chunks cross the end of a
//! block. It must not cost much memory, and must never be the reason why a request fails.

use super::{Blocks, Terms};
use crate::base::error::Result;
use core::{alloc::Layout, ptr::NonNull};

impl Blocks {
    /// Whether a block of `size` bytes is small enough to keep even when no chunk is live.
    #[inline]
    pub fn is_small(&self, size: usize) -> bool {
        size / 2 <= self.growth.first()
    }

    /// Whether an empty block of `size` bytes is worth keeping: it is small, or the context's other
    /// blocks outweigh it.
    #[inline]
    pub fn is_worth_keeping(&self, size: usize) -> bool {
        self.is_small(size) || size <= self.held() / 2
    }

    /// Like `alloc_own`. If that fails while the context `has_spare`, it has the kind
    /// `release_spare` and asks again. Only the last failure is counted.
    #[inline(always)]
    pub fn alloc_own_despite_spare(
        &self,
        layout: Layout,
        terms: Terms,
        has_spare: impl FnOnce() -> bool,
        release_spare: impl FnOnce(),
    ) -> Result<NonNull<u8>> {
        self.may_grow(terms)?;
        if has_spare() {
            match self.alloc_own(layout, terms | Terms::TENTATIVE) {
                Ok(chunk) => return Ok(chunk),
                Err(_) => release_spare(),
            }
        }
        self.alloc_own(layout, terms)
    }
}

//! A context as the source of another.

use super::Context;
use crate::base::error::Result;
use crate::kind::Kind;
use crate::raw::blocks::Terms;
use crate::source::contract::{BlockSource, Bounds, Hints};
use core::{alloc::Layout, ptr::NonNull};

/// A sub-arena: each block is a chunk of this context, so a whole tree can live inside it.
// SAFETY: chunks are aligned, distinct and as large as asked. They last until a reset or delete,
// which needs the handle that this reference borrows. Allocation runs no user code.
unsafe impl<K: Kind> BlockSource for Context<K> {
    #[inline]
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>> {
        Ok(NonNull::slice_from_raw_parts(self.alloc_layout(layout)?, layout.size()))
    }

    #[inline]
    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the size granted is the size that was allocated.
        unsafe { self.free(block, layout) }
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        let new = Layout::from_size_align(bounds.least, old.align())
            .ok()
            .filter(|_| bounds.suit_realloc())?;
        // SAFETY: the size granted is the size that was allocated.
        let block = unsafe { self.realloc_on(block, old, new, Terms::TENTATIVE) }.ok()?;
        Some(NonNull::slice_from_raw_parts(block, new.size()))
    }

    fn hints(&self) -> Hints {
        let blocks = self.0.blocks();
        let limited = blocks.limits().nearest().is_some() || blocks.is_frozen(Terms::empty());
        Hints::new()
            .with_bounded(limited || blocks.supply().is_bounded())
            .with_block_size(128 * size_of::<usize>())
            .with_block_per_chunk(self.0.blocks().growth().block_per_chunk())
    }
}

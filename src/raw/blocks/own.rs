//! Freeing and resizing a chunk that has a block of its own.

use super::record::{Block, RECORD};
use super::{Blocks, Detached};
use crate::base::arith::{self, GRAIN};
use crate::base::{list::List, poison};
use crate::raw::status::Marks;
use core::{alloc::Layout, ptr::NonNull};

impl Blocks {
    /// Frees a chunk that has a block of its own. Under `NO_GROW` the block stays, abandoned.
    ///
    /// # Safety
    /// This context's `alloc_own` or `resize_own` gave `chunk` for `size` bytes. The pointer has
    /// the provenance of its block, and is not used again.
    pub unsafe fn free_own(&self, chunk: NonNull<u8>, size: usize) {
        // SAFETY: the block is on the list, and held only this chunk.
        unsafe {
            let block = Block::of_own_chunk(chunk, size);
            if self.status.any(Marks::NO_GROW) {
                block.abandon();
            } else {
                self.release_block(block);
            }
        }
    }

    /// Gives back the blocks that `free_own` had to keep.
    pub fn release_abandoned(&self) {
        // They are gathered first, since the list may change during a call of the source.
        let doomed = List::new();
        // SAFETY: only the latest item leaves the list, and nothing is released yet.
        for block in unsafe { self.iter() }.filter(|block| block.is_abandoned()) {
            self.limits().discharge(block.size());
            // SAFETY: the block is on the context's list, and then only on `doomed`.
            unsafe {
                self.remove(block);
                doomed.push(block.node());
            }
        }
        // SAFETY: the context has forgotten the blocks, and each one's only chunk has been freed.
        unsafe {
            let blocks = doomed.first().map(|node| Detached(Block::of_node(node)));
            self.hand_back(blocks, self.status.any(Marks::WIPE));
        }
    }

    /// Resizes a chunk that has a block of its own, within the block's slack or through the source.
    /// `None` leaves the chunk as it was.
    ///
    /// # Safety
    /// As for `free_own`, with `old` for the size, if the result is `Some`. `new` is a layout's
    /// size, and not zero.
    pub unsafe fn resize_own(
        &self,
        chunk: NonNull<u8>,
        old: usize,
        new: usize,
    ) -> Option<NonNull<u8>> {
        debug_assert!(new != 0);
        // SAFETY: the chunk has a block of its own, and this size.
        let block = unsafe { Block::of_own_chunk(chunk, old) };
        let (start, layout) = block.extent();
        let offset = arith::round_up(new, GRAIN);
        let need = Layout::from_size_align(offset + RECORD, layout.align()).ok()?.size();
        let stays = need <= layout.size() && (new >= old || need > layout.size() / 2);
        // A source's resize cannot be undone if it overshoots a limit, and may leave an unwiped
        // copy behind.
        if !stays && (self.limit.get().is_some() || self.status.any(Marks::NO_GROW | Marks::WIPE)) {
            return None;
        }
        // SAFETY: the block is on the list, and `old` is within it.
        let slack = unsafe {
            self.remove(block);
            start.add(old)
        };
        poison::open(slack, layout.size() - old);
        let unchanged = NonNull::slice_from_raw_parts(start, layout.size());
        let resized = if stays {
            Some(unchanged)
        } else {
            // SAFETY: `extent` gave what the source granted, and `need` makes a layout.
            unsafe { self.supply.resize(start, layout, need) }
        };
        let (granted, size) = resized.map_or((unchanged, old), |granted| (granted, new));
        // SAFETY: either way the block is off the list, and holds `size` bytes and a record.
        unsafe {
            poison::close(granted.cast::<u8>().add(size), granted.len() - size);
            self.add(granted, layout.align(), arith::round_up(size, GRAIN));
        }
        resized.map(NonNull::cast)
    }
}

//! Large chunks, each in a block of its own.
//!
//! Such a block keeps its record behind the chunk. The chunk then has the block's alignment, with
//! no padding, and the layout given to `free` leads to the record.

use super::{ABANDONED, Block, RECORD, obtain};
use crate::base::arith::{self, GRAIN};
use crate::base::error::Result;
use crate::base::poison;
use crate::header::{Header, bit, recover};
use crate::{base::list::List, tree::Limit};
use core::{alloc::Layout, ptr::NonNull};

impl Block {
    /// # Safety
    /// `chunk` is live and has an own block, and `size` is its size.
    #[inline]
    unsafe fn of_own_chunk(chunk: NonNull<u8>, size: usize) -> Self {
        // SAFETY: `alloc_own` or `resize_own` put the record there.
        Self(unsafe { recover(chunk).add(arith::round_up(size, GRAIN)) }.cast())
    }
}

impl Header {
    /// Allocates a chunk in a block of its own. `size` and `align` are those of a layout that is
    /// not empty, each rounded up to `GRAIN`.
    #[inline(always)]
    pub fn alloc_own(&self, size: usize, align: usize, no_grow: bool) -> Result<NonNull<u8>> {
        self.may_grow(no_grow).map_err(|error| self.refuse(error))?;
        self.add_own_block(size, align)
    }

    #[inline(never)]
    fn add_own_block(&self, size: usize, align: usize) -> Result<NonNull<u8>> {
        let granted = obtain(self.source.get(), self.limit(), size + RECORD, align, true);
        let granted = granted.map_err(|error| self.refuse(error))?;
        poison::close(granted.cast(), granted.len());
        // SAFETY: the block is new, and has room for the record at `size`.
        unsafe { self.add_block(granted, align, size) };
        Ok(granted.cast())
    }

    /// Frees a chunk that has a block of its own.
    ///
    /// # Safety
    /// The chunk is this context's, has an own block and is `size` bytes. It is not used again.
    pub unsafe fn free_own(&self, chunk: NonNull<u8>, size: usize) {
        // SAFETY: the caller's promise.
        let block = unsafe { Block::of_own_chunk(chunk, size) };
        if self.has(bit::NO_GROW) {
            block.record().origin.update(|origin| origin | ABANDONED);
        } else {
            // SAFETY: the block held only this chunk.
            unsafe { self.release(block) };
        }
    }

    /// Gives back the blocks that `free_own` had to keep.
    pub fn release_abandoned(&self) {
        // Gathered first, since the list may change during a call of the source.
        let doomed = List::new();
        // The iterator finds each block's successor before it yields the block.
        for block in self.blocks().filter(|block| block.is_abandoned()) {
            Limit::discharge(self.limit(), block.size());
            // SAFETY: the block is on the context's list, and then only on `doomed`.
            unsafe {
                self.remove_block(block);
                doomed.push(block.0.cast());
            }
        }
        // SAFETY: the context has forgotten the blocks, and each one's only chunk has been freed.
        unsafe {
            self.hand_back_all(doomed.first().map(|node| Block(node.cast())), self.has(bit::WIPE))
        };
    }

    /// Resizes a chunk that has an own block, within the block's slack or through the source.
    /// `None` leaves the chunk as it was.
    ///
    /// # Safety
    /// As for `free_own`, with `old` for the size. `new` is a layout's size, and not zero.
    pub unsafe fn resize_own(
        &self,
        chunk: NonNull<u8>,
        old: usize,
        new: usize,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise.
        let block = unsafe { Block::of_own_chunk(chunk, old) };
        let (start, layout) = block.extent();
        let offset = arith::round_up(new, GRAIN);
        let need = Layout::from_size_align(offset + RECORD, layout.align()).ok()?.size();
        let stays = need <= layout.size() && (new >= old || need > layout.size() / 2);
        // A source's resize cannot be undone if it overshoots a limit, and may leave an unwiped
        // copy behind.
        if !stays && (self.limit().is_some() || self.has(bit::NO_GROW | bit::WIPE)) {
            return None;
        }
        // SAFETY: the block is on the list, and `old` is within it.
        let slack = unsafe {
            self.remove_block(block);
            start.add(old)
        };
        poison::open(slack, layout.size() - old);
        let unchanged = NonNull::slice_from_raw_parts(start, layout.size());
        let resized = if stays {
            Some(unchanged)
        } else {
            // SAFETY: `extent` gave what the source granted, and `need` makes a layout.
            unsafe { self.source.get().resize(start, layout, need) }
        };
        let (granted, size) = resized.map_or((unchanged, old), |granted| (granted, new));
        // SAFETY: either way the block is off the list, and holds `size` bytes and a record.
        unsafe {
            poison::close(granted.cast::<u8>().add(size), granted.len() - size);
            self.add_block(granted, layout.align(), arith::round_up(size, GRAIN));
        }
        resized.map(NonNull::cast)
    }
}

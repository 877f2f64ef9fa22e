//! Freeing and resizing a chunk that has a block of its own.

use super::Blocks;
use super::record::{Block, RECORD};
use crate::base::arith::{self, GRAIN};
use crate::base::poison;
use crate::raw::status::Marks;
use core::ptr::NonNull;

/// Fewer bytes than this are not worth a call of the source when a chunk shrinks.
const SURPLUS_MIN: usize = 64;

impl Blocks {
    /// Frees a chunk that has a block of its own. Under `NO_GROW` the block stays, abandoned.
    ///
    /// # Safety
    /// This context's `alloc_own` or `resize_own` gave `chunk` for `size` bytes, or for a size that
    /// rounds up to the same multiple of `GRAIN`. The pointer has the provenance of its block, and
    /// is not used again.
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
        // SAFETY: an abandoned block's only chunk has been freed.
        unsafe { self.release_where(&mut Block::is_abandoned) }
    }

    /// Resizes a chunk that has a block of its own, within the block or through the source. `None`
    /// leaves the chunk as it was, to be copied. A chunk that shrinks stays in its block if copying
    /// would gain less than half of that, or if the caller must `insist`.
    ///
    /// # Safety
    /// As for `free_own`, with `old` for the size, if the result is `Some`. `new` is not zero. If it
    /// is below `old`, the bytes past it are not used again whatever the result.
    pub unsafe fn resize_own(
        &self,
        chunk: NonNull<u8>,
        old: usize,
        new: usize,
        insist: bool,
    ) -> Option<NonNull<u8>> {
        debug_assert!(new != 0 && (!insist || new <= old));
        // SAFETY: the chunk has a block of its own, and this size.
        let block = unsafe { Block::of_own_chunk(chunk, old) };
        let (start, layout) = block.extent();
        let need = arith::stride(new) + RECORD;
        if need > (isize::MAX as usize + 1) - layout.align() {
            return None;
        }
        // SAFETY: the block is on the list, and `old` is within it.
        unsafe {
            self.remove(block);
            poison::open(start.add(old), layout.size() - old);
        }
        let surplus = layout.size().checked_sub(need);
        let asks_source = surplus.is_none_or(|surplus| new < old && surplus >= SURPLUS_MIN);
        // A move cannot be undone, so a block that could land in the keeper does not move.
        let pinned = need < self.keeper_size();
        // SAFETY: the block is the source's and is off the list. Only `new` bytes of it are needed.
        let resized =
            asks_source.then(|| unsafe { self.resize_block(start, layout, need, pinned) });
        let unchanged = NonNull::slice_from_raw_parts(start, layout.size());
        let stays = surplus.is_some_and(|surplus| !asks_source || surplus < need || insist);
        let resized = resized.flatten().or(stays.then_some(unchanged));
        let (granted, size) = resized.map_or((unchanged, old), |granted| (granted, new));
        // SAFETY: either way the block is off the list, and holds `size` bytes and a record.
        unsafe {
            poison::close(granted.cast::<u8>().add(size), granted.len() - size);
            self.add(granted, layout.align(), arith::round_up(size, GRAIN));
        }
        resized.map(NonNull::cast)
    }

    /// Shrinks a chunk that has a block of its own to `new` bytes, for a kind that will take it for
    /// an ordinary chunk from now on. The block is then among the `payloads`, with just those bytes.
    ///
    /// # Safety
    /// As for `resize_own`, and `new` is at most `old`. The chunk is not given to that or to
    /// `free_own` again.
    pub unsafe fn adopt_own(&self, chunk: NonNull<u8>, old: usize, new: usize) -> NonNull<u8> {
        // SAFETY: the contract is the same, and a chunk that insists on shrinking always can.
        unsafe {
            let chunk = self.resize_own(chunk, old, new, true).unwrap_unchecked();
            Block::of_own_chunk(chunk, new).adopt();
            chunk
        }
    }
}

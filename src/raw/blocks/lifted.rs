//! Taking a chunk's block out of its context for a while, so that the source can resize it with no
//! lock held.

use super::Blocks;
use super::record::{Block, HEAD, OWN_RECORD, RECORD};
use crate::raw::source_ref::Grant;
use core::{alloc::Layout, ptr::NonNull};

/// A block that holds one live chunk, and is on no list. It is still counted, and charged.
#[derive(Clone, Copy)]
pub struct Lifted {
    pub start: NonNull<u8>,
    pub layout: Layout,
    /// Where the chunk is in the block.
    pub offset: usize,
    /// The bytes that the chunk takes now, and those that it is to take.
    pub old_len: usize,
    pub new_len: usize,
    pub is_own: bool,
    /// The kind will take the chunk for an ordinary one from now on. It is shrinking, and must.
    pub is_to_be_adopted: bool,
}

impl Lifted {
    /// The size of a block that just holds the resized chunk.
    #[inline(always)]
    pub fn least(&self) -> usize {
        self.offset + self.new_len + if self.is_own { OWN_RECORD } else { RECORD - HEAD }
    }
}

impl Blocks {
    /// # Safety
    /// The block is on this context's list. Its payload starts with its only chunk, which takes
    /// `old_len` bytes, and nothing else points into it. `new_len` is a multiple of `GRAIN`, is not
    /// zero, and is at most a stride above `isize::MAX`.
    #[inline(always)]
    pub unsafe fn lift(&self, block: Block, old_len: usize, new_len: usize) -> Lifted {
        let (start, layout) = block.extent();
        // SAFETY: the block is on the list.
        unsafe { block.unlink() };
        let is_own = block.is_own();
        let offset = if is_own { 0 } else { HEAD };
        Lifted { start, layout, offset, old_len, new_len, is_own, is_to_be_adopted: false }
    }

    /// Lifts the block of a chunk that has one of its own.
    ///
    /// # Safety
    /// `chunk` is this context's, takes `old_len` bytes of an own block, and has its provenance.
    /// `new_len` is as for `lift`.
    #[inline(always)]
    pub unsafe fn lift_own(&self, chunk: NonNull<u8>, old_len: usize, new_len: usize) -> Lifted {
        // SAFETY: an own block has only the one chunk.
        unsafe { self.lift(Block::of_own_chunk(chunk, old_len), old_len, new_len) }
    }

    /// Puts a lifted own block back, with a chunk of `len` bytes, and returns that.
    ///
    /// # Safety
    /// `now` is the block, or what the source made of it. It has room for `len` and the record.
    #[inline(always)]
    pub unsafe fn put_back_own(&self, lifted: &Lifted, now: Grant, len: usize) -> NonNull<u8> {
        // SAFETY: the block is counted, is on no list, and has the room.
        let block = unsafe { self.link_own(now, lifted.layout.align(), lifted.offset + len) };
        if lifted.is_to_be_adopted {
            // SAFETY: the kind no longer takes the chunk for one with a block of its own.
            unsafe { block.adopt() };
        }
        // SAFETY: the chunk is within the block.
        unsafe { now.cast().add(lifted.offset) }
    }
}

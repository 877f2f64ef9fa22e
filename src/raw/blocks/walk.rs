//! Looking at the blocks, in time linear in their number.

use super::record::{Block, Link, RECORD};
use super::{Blocks, Outgoing};
use crate::base::arith;
use core::{iter, ops::Range, ptr::NonNull};

impl Blocks {
    /// Every block but the keeper, newest first.
    ///
    /// # Safety
    /// No block leaves the list while the iterator or its items are in use, but the latest item.
    pub unsafe fn iter(&self) -> impl Iterator<Item = Block> {
        // This finds a block's successor before it yields the block.
        iter::successors(self.list.get(), |block| block.next())
    }

    /// Retires each block that `is_unused` picks.
    ///
    /// # Safety
    /// Nothing uses those again. `is_unused` neither adds nor retires a block.
    pub unsafe fn retire_where(
        &self,
        out: &mut Outgoing,
        mut is_unused: impl FnMut(Block) -> bool,
    ) {
        // SAFETY: only the latest item leaves the list.
        for block in unsafe { self.iter() }.filter(|&block| is_unused(block)) {
            // SAFETY: the block is on the list, and is unused.
            unsafe { self.retire(block, out) };
        }
    }

    /// Retires the blocks that `free_own` had to keep.
    pub fn retire_abandoned(&self, out: &mut Outgoing) {
        self.take_spare(self.abandoned());
        // SAFETY: an abandoned block's only chunk has been freed.
        unsafe { self.retire_where(out, Block::is_abandoned) }
    }

    /// The bytes of the blocks that `free_own` had to keep.
    pub fn abandoned(&self) -> usize {
        // SAFETY: no block leaves the list here.
        unsafe { self.iter() }.filter(|block| block.is_abandoned()).map(Block::size).sum()
    }

    /// Whether the list is whole, and adds up to the bytes held. A block that is lent or lifted is
    /// counted without being on it.
    pub fn is_intact(&self) -> bool {
        let mut link = NonNull::from(&self.list).cast::<Link>();
        let (mut count, mut bytes) = (self.count.get(), self.grown.get());
        // SAFETY: the link is the list's, or that of a block whose size has passed the test below.
        while let Some(block) = unsafe { link.read() } {
            if !block.follows(link) || count == 0 || !(RECORD..=bytes).contains(&block.size()) {
                return false;
            }
            (link, count, bytes) = (block.next_place(), count - 1, bytes - block.size());
        }
        count != 0 || bytes == 0
    }

    /// The start of the innermost block that `ptr` points into.
    pub fn block_around(&self, ptr: NonNull<u8>) -> Option<NonNull<u8>> {
        // SAFETY: no block leaves the list here.
        let blocks = unsafe { self.iter() }.map(Block::extent);
        let all = iter::once((self.keeper(), self.keeper_layout())).chain(blocks);
        all.filter(|(start, layout)| {
            arith::is_within(ptr.addr().get(), start.addr().get(), layout.size())
        })
        .min_by_key(|(_, layout)| layout.size())
        .map(|(start, _)| start)
    }

    /// The addresses where a block keeps its chunks, for the first block whose addresses `suit`.
    pub fn find_payload(&self, suit: impl Fn(&Range<usize>) -> bool) -> Option<Range<usize>> {
        // SAFETY: no block leaves the list here.
        let others = unsafe { self.iter() }.map(Block::payload);
        let others = others.map(|payload| payload.start().addr().get()..payload.end().addr().get());
        iter::once(self.keeper_start().addr().get()..self.keeper_end()).chain(others).find(suit)
    }
}

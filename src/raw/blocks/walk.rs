//! Looking at the blocks, in time linear in their number.

use super::Blocks;
use super::record::Block;
use crate::base::arith;
use core::{iter, ops::Range, ptr::NonNull};

impl Blocks {
    /// # Safety
    /// No block is released while the iterator or its items are in use, except that the latest
    /// item may leave the list.
    pub(super) unsafe fn iter(&self) -> impl Iterator<Item = Block> {
        // SAFETY: the node is on the list.
        let first = self.list.first().map(|node| unsafe { Block::of_node(node) });
        iter::successors(first, |block| block.next())
    }

    /// The payloads of the ordinary blocks, and the chunks of any adopted ones, newest first.
    ///
    /// # Safety
    /// While the iterator is in use, no block is released but that of the latest item.
    pub unsafe fn payloads(&self) -> impl Iterator<Item = NonNull<[u8]>> {
        // SAFETY: `iter` finds a block's successor before it yields the block.
        unsafe { self.iter() }.filter(|block| block.is_pooled()).map(Block::chunks)
    }

    /// The same, each with whether its block is an ordinary one.
    ///
    /// # Safety
    /// As for `payloads`.
    #[cfg(target_pointer_width = "64")]
    pub unsafe fn payloads_and_forms(&self) -> impl Iterator<Item = (NonNull<[u8]>, bool)> {
        // SAFETY: `iter` finds a block's successor before it yields the block.
        let pooled = unsafe { self.iter() }.filter(|block| block.is_pooled());
        pooled.map(|block| (block.chunks(), !block.is_own()))
    }

    /// The payload of the ordinary block before the newest, or else the keeper's.
    pub fn previous_payload(&self) -> NonNull<[u8]> {
        // SAFETY: nothing is released here.
        let mut ordinary = unsafe { self.iter() }.filter(|block| !block.is_own());
        ordinary.nth(1).map_or(self.keeper_payload(), Block::payload)
    }

    /// The number of blocks with the keeper, and the bytes of those that are abandoned.
    pub fn census(&self) -> (usize, usize) {
        // SAFETY: nothing is released here.
        unsafe { self.iter() }.fold((1, 0), |(count, abandoned), block| {
            (count + 1, abandoned + if block.is_abandoned() { block.size() } else { 0 })
        })
    }

    /// Whether the list is whole, and adds up to the bytes held.
    pub fn is_intact(&self) -> bool {
        // SAFETY: nothing is released here.
        let sum = || unsafe { self.iter() }.try_fold(0, |sum, block| block.size().checked_add(sum));
        self.list.is_intact() && sum() == Some(self.grown.get())
    }

    /// The start of the innermost block that `ptr` points into.
    pub fn block_around(&self, ptr: NonNull<u8>) -> Option<NonNull<u8>> {
        // SAFETY: nothing is released here.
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
        // SAFETY: nothing is released here.
        let all =
            iter::once(self.keeper_payload()).chain(unsafe { self.iter() }.map(Block::chunks));
        all.map(|payload| payload.addr().get()..arith::end_of(payload)).find(suit)
    }
}

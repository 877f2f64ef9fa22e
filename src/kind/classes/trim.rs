//! Finding the blocks that have no live chunk.
//!
//! A chunk does not know its block, and a block has no count of its chunks. So this adds up the
//! free bytes of each block, for a batch of blocks at a time.

use super::medium::Medium;
use super::{Body, Classes};
use crate::base::{arith, poison};
use crate::engine::Span;
use crate::raw::blocks::{Block, Outgoing};
use core::{cmp::Reverse, iter, ptr::NonNull};

fn bytes_of(span: Span) -> NonNull<[u8]> {
    NonNull::slice_from_raw_parts(span.start(), span.len())
}

/// Orders payloads by address. Where two start together, the inner one is last.
fn rank(payload: NonNull<[u8]>) -> (usize, Reverse<usize>) {
    (payload.addr().get(), Reverse(payload.len()))
}

/// Payloads in the order of their `rank`, each with its bytes that are not known to be free.
struct Batch(heapless::Vec<(NonNull<[u8]>, usize), 64>);

impl Batch {
    /// The lowest of `payloads`, as many as fit.
    fn lowest(payloads: impl Iterator<Item = NonNull<[u8]>>) -> Self {
        let Self(mut batch) = Self(heapless::Vec::new());
        for payload in payloads {
            let place = batch.partition_point(|&(other, _)| rank(other) < rank(payload));
            if batch.is_full() && place < batch.len() {
                batch.pop();
            }
            // This fails only for a payload above a full batch, which a later one takes.
            let _ = batch.insert(place, (payload, payload.len()));
        }
        Self(batch)
    }

    /// The bytes in use in the payload that `ptr` is in, if that is in the batch.
    fn used(&mut self, ptr: NonNull<u8>) -> Option<&mut usize> {
        let above = self.0.partition_point(|(payload, _)| payload.addr() <= ptr.addr());
        let (payload, used) = self.0.get_mut(above.checked_sub(1)?)?;
        (ptr.addr().get() < arith::end_of(*payload)).then_some(used)
    }

    /// This does not go by the address, which a block may share with one that is inside it.
    fn has_empty(&self, payload: Span) -> bool {
        self.0.contains(&(bytes_of(payload), 0))
    }

    fn is_empty_around(&mut self, ptr: NonNull<u8>) -> bool {
        self.used(ptr).is_some_and(|used| *used == 0)
    }
}

impl Body<Classes> {
    pub(super) fn trim(&self, out: &mut Outgoing) {
        let (blocks, mut done) = (self.blocks(), None);
        loop {
            // SAFETY: the iterator is used up before any block leaves.
            let others = unsafe { blocks.iter() }.filter(|it| it.is_pooled()).map(Block::payload);
            let all = iter::once(blocks.keeper_payload()).chain(others).map(bytes_of);
            let mut batch =
                Batch::lowest(all.filter(|&it| !it.is_empty() && Some(rank(it)) > done));
            let Some(&(last, _)) = batch.0.last() else { break };
            done = Some(rank(last));
            self.retain_free(|start, len| {
                batch.used(start).into_iter().for_each(|used| *used -= len);
                true
            });
            self.retain_free(|start, _| !batch.is_empty_around(start));
            if batch.has_empty(blocks.keeper_payload()) {
                let (tail, tail_len) = (self.cursor().at(), self.cursor().room());
                // SAFETY: the keeper has no live chunk, and the lists have forgotten its free ones.
                // The cursor leaves its tail unused.
                unsafe {
                    self.header().rewind();
                    self.keep(tail, tail_len);
                }
            }
            // SAFETY: such a block has no live chunk, and nothing points into it any more.
            unsafe {
                blocks.retire_where(out, |it| it.is_pooled() && batch.has_empty(it.payload()))
            };
        }
        // SAFETY: no block leaves the list here.
        let has_adopted = unsafe { blocks.iter() }.any(|block| block.is_own() && block.is_pooled());
        self.state().has_adopted.set(has_adopted);
    }

    /// Shows `keep` each range that no live chunk has, and forgets those that it refuses.
    fn retain_free(&self, mut keep: impl FnMut(NonNull<u8>, usize) -> bool) {
        let state = self.state();
        let mut keep_listed = |start, len| {
            let is_kept = keep(start, len);
            self.blocks().take_spare(if is_kept { 0 } else { len });
            is_kept
        };
        for (list, size) in self.small_lists() {
            list.retain(|chunk| keep_listed(chunk, size));
        }
        state.spans.retain(&mut keep_listed);
        if let Some(medium) = state.medium() {
            medium.retain(&mut keep_listed);
        }
        // A cursor with no room may be just past its block, where another could start.
        if self.cursor().room() == 0 || !keep(self.cursor().at(), self.cursor().room()) {
            self.header().park_cursor();
        }
        let (Some(medium), Some(table)) = (state.medium(), state.medium.get()) else { return };
        if !keep(table.cast(), Medium::SIZE) {
            medium.retain(|chunk, size| {
                // SAFETY: the chunk is free and above `SMALL_MAX`, and leaves its list here.
                unsafe { state.spans.push(chunk, size) };
                false
            });
            state.medium.set(None);
            poison::close(table.cast(), Medium::SIZE);
        }
    }
}

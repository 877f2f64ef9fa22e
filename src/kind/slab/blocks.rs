//! The blocks of slots beside the keeper: sizing them, making them and giving them back.
//!
//! Slots with words are in ordinary blocks. To `Blocks`, a block of bare slots is one chunk with a
//! block of its own, which gives it the slots' alignment and puts the record at its end.

use super::Slab;
use super::index::Trailer;
use super::slots::{SLOTS, Slots};
use crate::base::arith::{WORD, end_of};
use crate::base::error::{AllocError, Result};
use crate::base::fault::Fault;
use crate::base::poison;
use crate::kind::cutter::Body;
use crate::raw::audit::Audit;
use crate::raw::blocks::{Blocks, Terms};
use core::{alloc::Layout, iter, ptr::NonNull};

/// The most slots that a block is given beyond its usual size, to make it waste less.
const STRETCH_MAX: usize = 16;

/// The greatest unit that a source is expected to round a block up to, unless it hints at less.
const PAGE: usize = 4096;

impl Body<Slab> {
    /// Adds a block with at least one slot. It is in no bin.
    ///
    /// If the source or a limit refuses, it asks for fewer slots. The last steps are of one slot,
    /// since a block costs up to a slot's room and several small ones would waste that each.
    #[cold]
    #[inline(never)]
    pub(super) fn grow(&self, terms: Terms) -> Result<NonNull<Slots>> {
        let mut count = self.slots_to_ask_for();
        while count > 1 {
            if let Ok(block) = self.add_block(count, terms | Terms::TENTATIVE) {
                return Ok(block);
            }
            count = if count > STRETCH_MAX / 2 { count / 2 } else { count - 1 };
        }
        self.add_block(1, terms)
    }

    /// The bytes of a payload that are in no slot, at most.
    fn front_or_trailer(&self) -> usize {
        let shape = &self.state().shape;
        if shape.has_words() { SLOTS + (shape.align() - WORD) } else { size_of::<Trailer>() }
    }

    /// The fewest slots that make a block of the usual size or more, and fill seven eighths of it.
    ///
    /// A block is counted as rounded up to a page and to the slots' alignment. Many sources lose
    /// the difference, so that a block of one page-sized slot would cost two pages.
    fn slots_to_ask_for(&self) -> usize {
        let (shape, blocks) = (&self.state().shape, self.blocks());
        let (stride, overhead) = (shape.stride(), Blocks::OVERHEAD + self.front_or_trailer());
        let slots_in = |size: usize| size.saturating_sub(overhead).checked_div(stride).unwrap_or(0);
        let usual = blocks.next_block(stride + self.front_or_trailer());
        // Asked for one slot, `Blocks::grow` gives the usual size. That suits `Recycle` best, so
        // four fifths are enough there.
        if shape.has_words() && slots_in(usual) * stride >= usual - usual / 5 {
            return 1;
        }
        let unit = blocks.growth().first().min(PAGE).max(shape.align());
        let well_filled = |count: usize| {
            let size = count.checked_mul(stride)?.checked_add(overhead)?;
            let size = size.checked_next_multiple_of(unit)?;
            Some(slots_in(size)).filter(|&count| count * stride >= size - size / 8)
        };
        let least = slots_in(usual).max(1);
        (least..=STRETCH_MAX).find_map(well_filled).unwrap_or(least)
    }

    /// Adds a block with `count` slots. An ordinary block may have more.
    fn add_block(&self, count: usize, terms: Terms) -> Result<NonNull<Slots>> {
        let (state, blocks) = (self.state(), self.blocks());
        let room = count.saturating_mul(state.shape.stride());
        let size = room.saturating_add(self.front_or_trailer());
        if state.shape.has_words() {
            let payload = blocks.grow(size, terms)?;
            let block = payload.cast::<Slots>();
            poison::open(block.cast(), SLOTS);
            // SAFETY: the payload is new and aligned, and longer than `SLOTS`.
            unsafe {
                block.write(Slots::new(state.shape, payload.cast().add(SLOTS), end_of(payload)));
            }
            return Ok(block);
        }
        let layout = Layout::from_size_align(size, state.shape.align())
            .map_err(|_| blocks.refuse(AllocError::TooLarge, terms))?;
        let start = blocks.alloc_own(layout, terms)?;
        // SAFETY: the memory is new. A bare slot is a multiple of `GRAIN`, so the trailer is
        // aligned. `release` takes it out of the index, and a reset clears that.
        unsafe {
            let trailer = start.add(room).cast::<Trailer>();
            poison::open(trailer.cast(), size_of::<Trailer>());
            trailer
                .write(Trailer::new(Slots::new(state.shape, start, trailer.addr().get()), start));
            state.index.insert(trailer);
            Ok(trailer.cast())
        }
    }

    /// # Safety
    /// `grow` gave the block. It has no live chunk, is not current and is in no bin.
    pub(super) unsafe fn release(&self, block: NonNull<Slots>) {
        let state = self.state();
        debug_assert!(block != self.keeper_block() && block != state.current.get());
        if state.shape.has_words() {
            // SAFETY: the `Slots` starts the payload, and nothing points to it any more.
            return unsafe { self.blocks().release(block.cast()) };
        }
        state.index.remove(block.cast());
        // SAFETY: the `Slots` starts the trailer, which ends what `alloc_own` gave.
        unsafe {
            let start = block.cast::<Trailer>().as_ref().start();
            let size = block.addr().get() - start.addr().get() + size_of::<Trailer>();
            self.blocks().free_own(start, size);
        }
    }

    /// Examines every block but the keeper, and returns their free bytes.
    pub(super) fn survey_blocks(&self, audit: &Audit<'_>) -> core::result::Result<usize, Fault> {
        let (state, mut free) = (self.state(), 0);
        // SAFETY: nothing is released here.
        for payload in unsafe { self.blocks().payloads() } {
            // SAFETY: each ordinary block's payload is its `Slots`, and then the slots.
            let (slots, start) =
                unsafe { (payload.cast::<Slots>().as_ref(), payload.cast().add(SLOTS)) };
            free += slots.survey(state.shape, start, end_of(payload), audit)?;
        }
        let next = |block: &NonNull<Trailer>| state.index.after(block.addr().get());
        for block in iter::successors(state.index.after(0), next) {
            // SAFETY: a trailer in the index is live.
            let trailer = unsafe { block.as_ref() };
            if state.index.find(trailer.start().addr().get()) != Some(block) {
                return Err(Fault::BlockList);
            }
            free +=
                trailer.slots().survey(state.shape, trailer.start(), block.addr().get(), audit)?;
        }
        Ok(free)
    }
}

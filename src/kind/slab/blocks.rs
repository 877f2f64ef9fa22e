//! The blocks of slots beside the keeper: sizing them, making them and giving them back.
//!
//! Slots with words are in ordinary blocks. To `Blocks`, a block of bare slots is one chunk with a
//! block of its own, which gives it the slots' alignment and puts the record at its end.

use super::Slab;
use super::index::Trailer;
use super::slots::{SLOTS, Slots};
use crate::base::arith::{GRAIN, WORD, round_down, round_up};
use crate::base::fault::Fault;
use crate::base::poison;
use crate::kind::cutter::Body;
use crate::raw::blocks::{Block, Need, ORDINARY_MAX, OWN_RECORD, Outgoing, RECORD};
use crate::raw::source_ref::Grant;
use core::{alloc::Layout, iter, ptr::NonNull};

/// The most slots that a block is given beyond its usual size, to make it waste less.
const STRETCH_MAX: usize = 16;

/// The greatest unit that a source is expected to round a block up to, unless it hints at less.
const PAGE: usize = 4096;

impl Body<Slab> {
    /// A block with at least one slot.
    pub(super) fn need_slots(&self) -> Option<Need> {
        let (shape, usual) = (&self.state().shape, self.usual_size());
        let len = round_up(shape.stride() + self.front_or_trailer(), GRAIN);
        // A source of pages must be free to round the block up.
        let first = self.blocks().growth().first();
        let wish = if first.is_power_of_two() { round_up(usual, first.min(PAGE)) } else { usual };
        if shape.has_words() {
            // SAFETY: both sizes are cut to that bound.
            return unsafe { Need::ordinary(len, usual.min(ORDINARY_MAX), wish.min(ORDINARY_MAX)) };
        }
        let need = Need::own(len, Layout::from_size_align(0, shape.align()).ok()?)?;
        Some(Need { request: need.request.with_usual(usual).with_wish(wish), ..need })
    }

    /// The bytes of a payload that are in no slot, at most.
    fn front_or_trailer(&self) -> usize {
        let shape = &self.state().shape;
        if shape.has_words() { SLOTS + (shape.align() - WORD) } else { size_of::<Trailer>() }
    }

    /// The size of a block with the fewest slots that reach the usual size, and fill seven eighths
    /// of it.
    ///
    /// A block is counted as rounded up to a page and to the slots' alignment. Many sources lose
    /// the difference, so that a block of one page-sized slot would cost two pages.
    fn usual_size(&self) -> usize {
        let (shape, blocks) = (&self.state().shape, self.blocks());
        let record = if shape.has_words() { RECORD } else { OWN_RECORD };
        let (stride, overhead) =
            (shape.stride(), record + round_up(self.front_or_trailer(), GRAIN));
        let slots_in = |size: usize| size.saturating_sub(overhead).checked_div(stride).unwrap_or(0);
        let usual = blocks.growth().next_block(blocks.held(), stride + overhead);
        // The context's usual size suits `Recycle` best, so four fifths of that are enough, unless
        // the slots lose much to their alignment as well.
        let slack = usual / if shape.align() > GRAIN { 8 } else { 5 };
        if shape.has_words() && slots_in(usual) * stride >= usual - slack {
            return usual;
        }
        let unit = round_down(blocks.growth().first().min(PAGE), shape.align()).max(shape.align());
        let well_filled = |count: usize| {
            let size = count.checked_mul(stride)?.checked_add(overhead)?;
            let size = size.checked_next_multiple_of(unit)?;
            Some(slots_in(size)).filter(|&count| count * stride >= size - size / 8)
        };
        let least = slots_in(usual).max(1);
        let count = (least..=STRETCH_MAX).find_map(well_filled).unwrap_or(least);
        round_up(count * stride, GRAIN) + overhead
    }

    /// Takes in a block, with as many slots as it has room for. It is in no bin.
    ///
    /// # Safety
    /// The block was granted for `need_slots`, and has been admitted.
    pub(super) unsafe fn link_slots(&self, granted: Grant) -> NonNull<Slots> {
        let (state, blocks) = (self.state(), self.blocks());
        let block = if state.shape.has_words() {
            // SAFETY: the payload is new and aligned, and longer than `SLOTS`.
            unsafe {
                let payload = blocks.link_ordinary(granted);
                let (start, end) = (payload.start().add(SLOTS), payload.end().addr().get());
                poison::open(payload.start(), SLOTS);
                payload.start().cast().write(Slots::new(state.shape, start, end));
                payload.start().cast::<Slots>()
            }
        } else {
            let room = granted.len() - OWN_RECORD - size_of::<Trailer>();
            let room = room - room.checked_rem(state.shape.stride()).unwrap_or(0);
            // SAFETY: the memory is new. A bare slot is a multiple of `GRAIN`, so the trailer is
            // aligned. `retire` takes it out of the index, and a reset clears that.
            unsafe {
                blocks.link_own(granted, state.shape.align(), room + size_of::<Trailer>());
                let (start, trailer) = (granted.cast(), granted.cast::<Trailer>().byte_add(room));
                poison::open(trailer.cast(), size_of::<Trailer>());
                trailer.write(Trailer::new(
                    Slots::new(state.shape, start, trailer.addr().get()),
                    start,
                ));
                state.index.insert(trailer);
                trailer.cast()
            }
        };
        // SAFETY: the `Slots` has just been written.
        blocks.add_spare(unsafe { block.as_ref() }.fresh_bytes());
        block
    }

    /// # Safety
    /// `link_slots` gave the block. It has no live chunk, is not current and is in no bin.
    pub(super) unsafe fn retire(&self, slots: NonNull<Slots>, out: &mut Outgoing) {
        let state = self.state();
        debug_assert!(slots != self.keeper_block() && slots != state.current.get());
        // SAFETY: the `Slots` starts an ordinary payload, or else the trailer that ends an own one.
        // Nothing points to it any more.
        unsafe {
            let (block, start) = if state.shape.has_words() {
                (Block::of_payload(slots.cast()), slots.cast().add(SLOTS))
            } else {
                state.index.remove(slots.cast());
                let start = slots.cast::<Trailer>().as_ref().start();
                let len = slots.addr().get() - start.addr().get() + size_of::<Trailer>();
                (Block::of_own_chunk(start, len), start)
            };
            self.blocks().take_spare(slots.as_ref().end() - state.shape.first_slot(start).addr());
            self.blocks().retire(block, out);
        }
    }

    /// Examines every block but the keeper, and returns their free bytes.
    pub(super) fn survey_blocks(&self) -> Result<usize, Fault> {
        let (state, mut free) = (self.state(), 0);
        // SAFETY: no block leaves the list here.
        for payload in unsafe { self.blocks().iter() }.filter(|it| !it.is_own()).map(Block::payload)
        {
            // SAFETY: each ordinary block's payload is its `Slots`, and then the slots.
            let (slots, start) =
                unsafe { (payload.start().cast::<Slots>().as_ref(), payload.start().add(SLOTS)) };
            free += slots.survey(state.shape, start, payload.end().addr().get())?;
        }
        let next = |block: &NonNull<Trailer>| state.index.after(block.addr().get());
        for block in iter::successors(state.index.after(0), next) {
            // SAFETY: a trailer in the index is live.
            let trailer = unsafe { block.as_ref() };
            if state.index.find(trailer.start().addr().get()) != Some(block) {
                return Err(Fault::BlockList);
            }
            free += trailer.slots().survey(state.shape, trailer.start(), block.addr().get())?;
        }
        Ok(free)
    }
}

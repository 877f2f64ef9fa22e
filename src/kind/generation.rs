//! Generation, for chunks that are freed in about the order of their allocation.
//!
//! ```text
//! | Block | Tally | chunk, word | chunk, word |      free      |
//!           ^--------------'-------------'    ^ cursor
//! ```
//!
//! The last word of each chunk's stride points to its block's tally of live bytes. A chunk costs
//! its size and that word, rounded up to `GRAIN`.
//!
//! The tally also follows one run of neighbours that were freed in order. A long run is used again
//! before the context grows, so that a few survivors waste less of their block.

use super::cutter::{Birth, Body, Cutter, rejoin};
use crate::base::arith::{
    GRAIN, SMALL_MAX, WORD, dangling, end_of, last_byte, padding, round_down, round_up,
};
use crate::base::error::Result;
use crate::base::fault::Fault;
use crate::base::list::{List, Node};
use crate::base::poison;
use crate::raw::audit::Audit;
use crate::raw::blocks::{Blocks, Terms};
use crate::raw::header::Header;
use crate::raw::ops::{Resize, Resized};
use core::{alloc::Layout, cell::Cell, ptr::NonNull};

/// The kind for chunks that are freed in about the order of their allocation: a queue, a log, a
/// window of packets.
///
/// A block goes back to the source when its last chunk is freed, bar one spare. One survivor keeps
/// its whole block, of which only a long run of chunks freed in order is used again. So a queue
/// that is never empty needs room for a second block. Each chunk costs one more word.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Generation;

/// Invariant: every `Tally` pointer, here and behind a live chunk, is to `keeper` or to the
/// payload of a live ordinary block.
pub(crate) struct State {
    /// A chunk whose `last_byte` is below this has a word: `SMALL_MAX`, or zero when each chunk
    /// has a block of its own.
    small: usize,
    /// The tally of the cursor's block.
    current: Cell<NonNull<Tally>>,
    /// Blocks whose run is long or is their unused tail, and the keeper when it is empty.
    runs: List,
    /// Other empty blocks: at most one, unless `NO_GROW` kept more.
    spares: List,
    keeper: Tally,
}

/// Invariant: `run_start..run_end` is unused memory of this block, apart from the cursor's range.
/// The run of an empty block on a list is the whole block.
#[repr(C)]
struct Tally {
    node: Node,
    /// The strides of the live chunks.
    live: Cell<usize>,
    run_start: Cell<NonNull<u8>>,
    /// Zero when there is no run.
    run_end: Cell<usize>,
    /// The address at which the run becomes worth using, or `LISTED` when the block is on a list.
    due: Cell<usize>,
}

const TALLY: usize = round_up(size_of::<Tally>(), GRAIN);
const LISTED: usize = usize::MAX;

/// A shorter tail is not listed as a run: it would serve few chunks, and hide longer runs.
const TAIL_MIN: usize = 2 * SMALL_MAX;

impl Tally {
    const fn new() -> Self {
        let (live, run_start) = (Cell::new(0), Cell::new(NonNull::dangling()));
        Self { node: Node::new(), live, run_start, run_end: Cell::new(0), due: Cell::new(0) }
    }

    #[inline(always)]
    fn run_len(&self) -> usize {
        self.run_end.get().saturating_sub(self.run_start.get().addr().get())
    }

    /// Takes the block off its list, and forgets its run.
    #[inline]
    fn unlist(&self) {
        if self.due.replace(0) == LISTED {
            // SAFETY: `LISTED` says that the node is on a list.
            unsafe { self.node.unlink() };
        }
        self.run_end.set(0);
    }
}

/// The bytes that a chunk and its word take. `size` is a layout's.
#[inline(always)]
const fn stride(size: usize) -> usize {
    round_up(size + WORD, GRAIN)
}

/// # Safety
/// The `stride` bytes at `chunk` are in one block.
#[inline(always)]
unsafe fn word(chunk: NonNull<u8>, stride: usize) -> NonNull<NonNull<Tally>> {
    // SAFETY: the caller's promise.
    unsafe { chunk.add(stride - WORD) }.cast()
}

impl Cutter for Generation {
    type State = State;

    const NAME: &'static str = "Generation";

    #[inline]
    unsafe fn init(body: NonNull<Body<Self>>, _: Birth) {
        // SAFETY: the header has been written.
        let header = unsafe { body.cast::<Header>().as_ref() };
        let small = if header.blocks().growth().block_per_chunk() { 0 } else { SMALL_MAX };
        let (current, runs, spares) = (Cell::new(NonNull::dangling()), List::new(), List::new());
        let state = State { small, current, runs, spares, keeper: Tally::new() };
        // SAFETY: the keeper has room for the state, which is written before it is borrowed.
        unsafe {
            Body::state_place(body).write(state);
            Self::reset(body.as_ref());
        }
    }

    #[inline]
    unsafe fn reset(body: &Body<Self>) {
        let state = body.state();
        state.keeper.live.set(0);
        state.current.set(NonNull::from(&state.keeper));
        state.keeper.run_end.set(0);
        state.keeper.due.set(0);
        state.runs.take();
        state.spares.take();
    }

    fn trim(body: &Body<Self>) {
        // SAFETY: each spare is the payload of an ordinary block, which has no live chunk.
        unsafe { body.blocks().release_spares(&body.state().spares) }
    }

    #[inline]
    fn alloc(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        if layout.align() <= GRAIN
            && last_byte(layout.size()) < SMALL_MAX
            && let Some(chunk) = body.cursor().cut(stride(layout.size()))
        {
            // SAFETY: the chunk was just cut, with this stride.
            return Ok(unsafe { body.enrol(chunk, stride(layout.size())) });
        }
        rejoin(body.alloc_slow(layout, terms))
    }

    #[inline]
    unsafe fn free(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) {
        if layout.align() <= GRAIN && last_byte(layout.size()) < body.state().small {
            // SAFETY: the caller's promise, and so small a chunk has a word.
            unsafe { body.withdraw(chunk, stride(layout.size())) }
        } else {
            // SAFETY: the caller's promise.
            unsafe { body.free_slow(chunk, layout) }
        }
    }

    #[inline]
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized {
        let Resize { old, new, .. } = resize;
        let header = body.header();
        if let Some(resized) = Resized::if_large(
            header,
            chunk,
            header.blocks().growth().is_large(old),
            header.blocks().growth().is_large(new),
        ) {
            return resized;
        }
        let (old, new) = (stride(old.size()), stride(new.size()));
        // SAFETY: the caller's promise.
        if !unsafe { header.cursor().recut(chunk, old, new) } && new > old {
            return Resized::No;
        }
        // SAFETY: the chunk had a word at `old`, and now has `new` bytes.
        unsafe {
            let tally = poison::load(word(chunk, old));
            poison::store(word(chunk, new), tally);
            tally.as_ref().live.update(|live| live - old + new);
        }
        Resized::InPlace
    }

    fn survey(body: &Body<Self>, _: &mut Audit<'_>) -> core::result::Result<usize, Fault> {
        if !body.state().runs.is_intact() || !body.state().spares.is_intact() {
            return Err(Fault::BlockList);
        }
        // SAFETY: nothing is released here.
        let payloads = unsafe { body.blocks().payloads() };
        let mut tallies = payloads.map(NonNull::cast).chain([body.keeper_tally()]);
        tallies.try_fold(0, |free, tally| {
            // SAFETY: each ordinary block starts with a tally.
            let (live, (start, end)) = unsafe { (tally.as_ref().live.get(), body.span(tally)) };
            let unused = round_down(end - start.addr().get(), GRAIN).checked_sub(live);
            Ok(free + unused.filter(|_| live.is_multiple_of(GRAIN)).ok_or(Fault::BlockCount)?)
        })
    }
}

impl Body<Generation> {
    #[inline(always)]
    fn keeper_tally(&self) -> NonNull<Tally> {
        NonNull::from(&self.state().keeper)
    }

    /// Where a block's chunks start and end.
    ///
    /// # Safety
    /// `tally` meets the invariant of `State`.
    #[inline]
    unsafe fn span(&self, tally: NonNull<Tally>) -> (NonNull<u8>, usize) {
        if tally == self.keeper_tally() {
            return (self.blocks().keeper_start(), self.blocks().keeper_end());
        }
        // SAFETY: any other tally is a block's payload.
        unsafe { (tally.cast().add(TALLY), end_of(Blocks::payload_from(tally.cast()))) }
    }

    /// Counts a chunk into the current block, and returns it.
    ///
    /// # Safety
    /// The `stride` bytes at `chunk` were just cut at the cursor.
    #[inline(always)]
    unsafe fn enrol(&self, chunk: NonNull<u8>, stride: usize) -> NonNull<u8> {
        let tally = self.state().current.get();
        // SAFETY: the caller's promise, and the invariant.
        unsafe {
            poison::store(word(chunk, stride), tally);
            tally.as_ref().live.update(|live| live + stride);
        }
        chunk
    }

    /// Counts a chunk out of its block.
    ///
    /// # Safety
    /// The chunk is live, has a word and this stride, and is not used again.
    #[inline(always)]
    unsafe fn withdraw(&self, chunk: NonNull<u8>, stride: usize) {
        // SAFETY: the caller's promise.
        let tally = unsafe { poison::load(word(chunk, stride)) };
        // SAFETY: the invariant.
        let Tally { live, run_end, due, .. } = unsafe { tally.as_ref() };
        let end = chunk.addr().get() + stride;
        live.set(live.get() - stride);
        if live.get() == 0 {
            // SAFETY: the block has just become empty.
            unsafe { self.emptied(tally) };
        } else if run_end.get() == chunk.addr().get() && end < due.get() {
            run_end.set(end);
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.update_run(tally, chunk, end) };
        }
    }

    /// Adds a freed chunk to its block's run, or starts another with it unless that one is long.
    ///
    /// # Safety
    /// `block` meets the invariant, and `chunk..end` has just been freed in it.
    #[inline(never)]
    unsafe fn update_run(&self, block: NonNull<Tally>, chunk: NonNull<u8>, end: usize) {
        // SAFETY: the caller's promise.
        let tally = unsafe { block.as_ref() };
        let worth = (self.blocks().growth().first() / 4).max(SMALL_MAX);
        if tally.run_end.get() != chunk.addr().get() {
            if tally.run_len() >= worth {
                return;
            }
            tally.unlist();
            tally.run_start.set(chunk);
            tally.due.set(chunk.addr().get().saturating_add(worth).min(LISTED - 1));
        }
        tally.run_end.set(end);
        if tally.due.get() != LISTED && end >= tally.due.get() {
            // SAFETY: the block is on no list.
            unsafe { self.list(&self.state().runs, block) };
        }
    }

    /// # Safety
    /// `block` meets the invariant, and is on no list.
    #[inline(always)]
    unsafe fn list(&self, list: &List, block: NonNull<Tally>) {
        // SAFETY: the caller's promise. A block is unlisted before it is released.
        unsafe {
            block.as_ref().due.set(LISTED);
            list.push(block.cast());
        }
    }

    /// # Safety
    /// As for `list`. The block is empty and not current, and its chunks lie in `start..end`.
    #[inline(always)]
    unsafe fn shelve_empty(&self, block: NonNull<Tally>, start: NonNull<u8>, end: usize) {
        let list =
            if block == self.keeper_tally() { &self.state().runs } else { &self.state().spares };
        // SAFETY: the caller's promise.
        unsafe {
            block.as_ref().run_start.set(start);
            block.as_ref().run_end.set(end);
            self.list(list, block);
        }
    }

    /// Rewinds an empty block if it is current, and else keeps it in place of the last spare.
    ///
    /// # Safety
    /// `block` meets the invariant, and has no live chunk.
    #[cold]
    #[inline(never)]
    unsafe fn emptied(&self, block: NonNull<Tally>) {
        let (header, state) = (self.header(), self.state());
        // SAFETY: the caller's promise.
        let (tally, (start, end)) = unsafe { (block.as_ref(), self.span(block)) };
        tally.unlist();
        if block == state.current.get() {
            // SAFETY: the block is empty.
            return unsafe { header.cursor().aim(start, end) };
        }
        let replaces = block != self.keeper_tally() && !header.blocks().is_frozen(Terms::empty());
        let older = state.spares.first().filter(|_| replaces);
        // SAFETY: the block is empty, and was just unlisted.
        unsafe { self.shelve_empty(block, start, end) };
        if let Some(older) = older {
            // SAFETY: a spare is the payload of an ordinary block, which has no live chunk.
            unsafe {
                older.as_ref().unlink();
                header.blocks().release(older.cast());
            }
        }
    }

    #[inline(never)]
    fn alloc_slow(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let (header, last) = (self.header(), last_byte(layout.size()));
        if layout.align() <= GRAIN && last < self.state().small {
            return self.refill(stride(layout.size()), GRAIN, terms);
        }
        if layout.size() == 0 {
            return Ok(dangling(layout.align()));
        }
        let (stride, large) = (stride(layout.size()), header.blocks().growth().is_large(layout));
        if (!large || header.blocks().in_keeper(header.cursor().at()))
            && let Some(chunk) = header.cursor().cut_aligned(stride, layout.align())
        {
            // SAFETY: the chunk was just cut, with this stride.
            return Ok(unsafe { self.enrol(chunk, stride) });
        }
        if large {
            if self.state().keeper.run_len().saturating_sub(layout.align()) >= stride {
                // SAFETY: the keeper's run is long enough.
                return unsafe {
                    self.move_cursor(self.keeper_tally(), stride, layout.align().max(GRAIN), terms)
                };
            }
            return header.blocks().alloc_own(layout, terms);
        }
        self.refill(stride, layout.align().max(GRAIN), terms)
    }

    /// Finds room for a chunk in one of the two newest runs, a spare or a new block.
    #[inline(never)]
    fn refill(&self, stride: usize, align: usize, terms: Terms) -> Result<NonNull<u8>> {
        let need = stride + (align - GRAIN);
        let long_enough = |node: &NonNull<Node>| {
            // SAFETY: a node on either list starts a tally.
            let tally = unsafe { node.cast::<Tally>().as_ref() };
            // A listed block has a run, so `run_len`'s test would only lengthen the worst case.
            tally.run_end.get() - tally.run_start.get().addr().get() >= need
        };
        let newest = self.state().runs.first();
        let found = (newest.filter(long_enough))
            // SAFETY: the list's invariant.
            .or_else(|| unsafe { newest?.as_ref() }.next().filter(long_enough))
            .or_else(|| self.state().spares.first().filter(long_enough));
        let Some(block) = found else {
            return self.grow(stride, align, terms);
        };
        // SAFETY: the block's run is long enough.
        unsafe { self.move_cursor(block.cast(), stride, align, terms) }
    }

    #[cold]
    #[inline(never)]
    fn grow(&self, stride: usize, align: usize, terms: Terms) -> Result<NonNull<u8>> {
        let header = self.header();
        let payload = header.blocks().grow(TALLY + stride + (align - GRAIN), terms)?;
        let (new, old) = (payload.cast::<Tally>(), self.state().current.get());
        // SAFETY: the invariant.
        let tally = unsafe { old.as_ref() };
        if header.cursor().room() >= TAIL_MIN && tally.due.get() != LISTED && tally.live.get() != 0
        {
            tally.run_start.set(header.cursor().at());
            tally.run_end.set(header.cursor().at().addr().get() + header.cursor().room());
            // SAFETY: the block is on no list, and the cursor is about to leave its tail.
            unsafe { self.list(&self.state().runs, old) };
        }
        poison::open(new.cast(), TALLY);
        // SAFETY: the block is new. It has room for a tally, and the rest is a long enough run.
        unsafe {
            let (run_start, run_end) =
                (Cell::new(payload.cast::<u8>().add(TALLY)), Cell::new(end_of(payload)));
            new.write(Tally { run_start, run_end, ..Tally::new() });
            self.move_cursor(new, stride, align, terms)
        }
    }

    /// Moves the cursor to a block's run, and cuts a chunk there.
    ///
    /// # Safety
    /// `block` meets the invariant. Its run has room for the stride at the alignment.
    #[inline(always)]
    unsafe fn move_cursor(
        &self,
        block: NonNull<Tally>,
        stride: usize,
        align: usize,
        terms: Terms,
    ) -> Result<NonNull<u8>> {
        let (header, old) = (self.header(), self.state().current.replace(block));
        let (old_start, old_end) = (header.cursor().at(), header.cursor().end());
        // SAFETY: the caller's promise. The chunk and the cursor's range are within the run.
        let chunk = unsafe {
            let tally = block.as_ref();
            let start = tally.run_start.get();
            let chunk = start.add(padding(start.addr().get(), align));
            header.cursor().aim(chunk.add(stride), tally.run_end.get());
            tally.unlist();
            self.enrol(chunk, stride)
        };
        // SAFETY: the invariant. A block that was too small may be left empty. The cursor then
        // covered all of it, and it is on no list.
        unsafe {
            match (old.as_ref().live.get(), header.blocks().is_frozen(terms)) {
                (0, false) => self.emptied(old),
                (0, true) => self.shelve_empty(old, old_start, old_end),
                _ => {}
            }
        }
        Ok(chunk)
    }

    /// # Safety
    /// As for `Cutter::free`.
    #[inline(never)]
    unsafe fn free_slow(&self, chunk: NonNull<u8>, layout: Layout) {
        let header = self.header();
        if layout.size() == 0 {
            return;
        }
        if header.blocks().growth().is_large(layout) && !header.blocks().in_keeper(chunk) {
            // SAFETY: a large chunk outside the keeper has a block of its own.
            unsafe { header.blocks().free_own(chunk, layout.size()) }
        } else {
            // SAFETY: any other chunk has a word.
            unsafe { self.withdraw(chunk, stride(layout.size())) }
        }
    }
}

//! Generation, for chunks that are freed in about the order of their allocation.
//!
//! ```text
//! | Record | Tally | fence | chunk, word |  cursor  | chunk, word | hole | chunk, word |  run  |
//!            ^----------------------'------------------------'--------------------'
//! ```
//!
//! Chunks are cut at a cursor, and each ends in a word that points to its block's tally of live
//! bytes. A freed chunk merges with the free memory on both sides of it, so a block is a ring: the
//! cursor chases the oldest chunk, and at the block's end it moves to the space behind that.
//!
//! Free memory is in one of three forms. The *cursor* is where chunks are cut. The *run* is where
//! a chunk was freed last. The state has the bounds of both, so a chunk that is freed in order only
//! moves the end of one. All else is *holes*, which carry their own bounds, and wait on lists.

mod blocks;
mod holes;
mod space;
mod word;

use super::cutter::{Birth, Body, Cutter};
use crate::base::arith::{GRAIN, PAD_MAX, SMALL_MAX, dangling, last_byte, padded_size};
use crate::base::error::{AllocError, Result};
use crate::base::fault::Fault;
use crate::raw::audit::Audit;
use crate::raw::blocks::Terms;
use crate::raw::cursor::Cursor;
use crate::raw::header::Header;
use crate::raw::ops::{Resize, Resized};
use core::{alloc::Layout, cell::Cell, ptr::NonNull};
use holes::Holes;
use word::{Tally, Word, stride};

/// The kind for chunks that are freed in about the order of their allocation: a queue, a log, a
/// window of packets.
///
/// A chunk costs its size and one word, rounded up to 8 bytes. Freed neighbours merge in constant
/// time, and each block is used as a ring. An empty block goes back to the source, bar one spare,
/// which goes too when a request would fail for it.
///
/// # How much a queue can hold
///
/// Count each chunk at its cost, plus its alignment if that is above 8.
///
/// - In one block, a queue runs for ever if its chunks and one more of the largest fit in what is
///   [`free`](crate::Stats::free) at the start.
/// - In many blocks, allow it half of the memory, less the largest chunk. On an arena or on pages,
///   allow a third if some chunks are too large for the [blocks](crate::Config::blocks), since
///   blocks of many sizes fragment the source.
///
/// The same shares leave room for chunks that are freed a few places out of turn, or are resized
/// about once each, except that one block is then good for half, less the largest chunk. Greater
/// disorder has no promise: the holes among live chunks are used again, but the search for one is
/// short and may miss. For chunks of unrelated lifetimes, use an [`AllocSet`](crate::AllocSet).
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Generation;

/// Invariants:
///
/// - Every `Tally` pointer, whether here, in a word or in a hole, is to `keeper` or starts the
///   payload of a live ordinary block, with the block's provenance.
/// - The live chunks, the cursor, the run and the holes fill the blocks, at multiples of `GRAIN`.
///   No two free ranges touch, even if one of them is an empty cursor.
/// - A chunk's word is flagged exactly if the run or a hole starts right after it.
/// - A cursor or a run that has no place is *parked*: empty, and at the keeper's fence, where
///   no chunk starts or ends. The run is never empty otherwise.
pub(crate) struct State {
    /// The largest chunk that goes in an ordinary block, or zero if there are none. A larger one
    /// is *large*: it is in the keeper, or else has a block of its own and no word.
    ordinary_max: usize,
    cursor: Cursor,
    /// The cursor's block.
    current: Cell<NonNull<Tally>>,
    run: Cursor,
    run_block: Cell<NonNull<Tally>>,
    /// The ordinary block that became empty last. It may have been filled again since.
    spare: Cell<Option<NonNull<Tally>>>,
    keeper: Tally,
    /// The keeper's holes are apart from the others, since only they can take a large chunk.
    keeper_holes: Holes,
    other_holes: Holes,
}

/// The cursor moves to a shorter hole than this only if the context cannot grow. Such a hole serves
/// few chunks, and those would keep an old block from becoming empty.
const WORTH_A_MOVE: usize = SMALL_MAX;

impl Cutter for Generation {
    type State = State;

    const NAME: &'static str = "Generation";

    #[inline]
    unsafe fn init(body: NonNull<Body<Self>>, _: Birth) {
        // SAFETY: a body starts with its header, which has been written.
        let blocks = unsafe { body.cast::<Header>().as_ref() }.blocks();
        let start = blocks.keeper_start();
        // SAFETY: the range is empty, and the keeper's payload starts aligned.
        let parked = || unsafe { Cursor::new(start, start.addr().get()) };
        let growth = blocks.growth();
        let ordinary_max = growth.first().min(growth.max() / 4).max(SMALL_MAX);
        let state = State {
            ordinary_max: if growth.block_per_chunk() { 0 } else { ordinary_max },
            cursor: parked(),
            current: Cell::new(NonNull::dangling()),
            run: parked(),
            run_block: Cell::new(NonNull::dangling()),
            spare: Cell::new(None),
            keeper: Tally::new(),
            keeper_holes: Holes::new(blocks.keeper_size() / 32),
            // Every empty block of the usual size is long, so that no short hole hides it.
            other_holes: Holes::new(ordinary_max.saturating_add(GRAIN).min(growth.first() / 4 * 3)),
        };
        // SAFETY: the keeper has room for the state, which is written before it is borrowed. A new
        // context has no chunk, and no block but its keeper.
        unsafe {
            Body::state_place(body).write(state);
            Self::reset(body.as_ref());
        }
    }

    #[inline]
    unsafe fn reset(body: &Body<Self>) {
        let (state, keeper) = (body.state(), body.keeper_block());
        state.keeper.clear();
        state.spare.set(None);
        state.current.set(keeper);
        state.run_block.set(keeper);
        // SAFETY: no chunk is used again, so all that was free is forgotten, and the keeper is like
        // a new block.
        unsafe {
            state.keeper_holes.clear();
            state.other_holes.clear();
            body.park(&state.run);
            body.park(&state.cursor);
            // A chunk that was cut at the header's cursor would have no word.
            body.header().park_cursor();
            let whole = body.whole(keeper);
            if whole.len() != 0 {
                body.move_cursor(whole);
            }
        }
    }

    fn trim(body: &Body<Self>) {
        body.release_empty_blocks();
    }

    #[inline(always)]
    fn alloc_fast(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        if body.is_plain(layout) { body.cut(layout) } else { None }
    }

    /// Serves a request that is not plain, or that the cursor has no room for.
    ///
    /// Every call here is its last step, so it saves no register. That keeps the worst case under
    /// `NO_GROW` short.
    #[inline(never)]
    fn alloc_slow(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        if !body.is_plain(layout) {
            return match layout.size() {
                0 => Ok(dangling(layout.align())),
                _ if layout.align() > GRAIN => body.alloc_aligned(layout, terms),
                _ => body.alloc_large(layout, terms),
            };
        }
        // SAFETY: a stride is not zero, and the cursor moves to a span that has room for it.
        unsafe {
            let need = body.least_move(stride(layout), terms);
            if let Some(span) = body.claim_longest(need, false) {
                body.move_cursor(span);
                return Ok(body.enrol(stride(layout)));
            }
        }
        body.alloc_by_growth(layout, terms)
    }

    #[inline(always)]
    unsafe fn free_fast(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) -> bool {
        let plain = body.is_plain(layout);
        if plain {
            // SAFETY: the chunk is live and given up, and a plain one has a word.
            unsafe { body.withdraw(chunk, stride(layout)) }
        }
        plain
    }

    /// Frees a chunk that is not plain.
    #[inline(never)]
    unsafe fn free_slow(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) {
        if layout.size() == 0 {
            return;
        }
        if body.blocks().in_keeper(chunk) || !body.is_large(layout) {
            // SAFETY: such a chunk has a word, at the end of its stride.
            unsafe {
                let end = chunk.add(stride(layout));
                body.vacate(chunk, end.addr().get(), Word::load_before(end));
            }
        } else {
            // SAFETY: a large chunk outside the keeper has a block of its own.
            unsafe { body.free_own(chunk, layout.size()) }
        }
    }

    #[inline]
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized {
        let Resize { old, new, .. } = resize;
        Resized::if_large(body.header(), chunk, body.is_large(old), body.is_large(new))
            .unwrap_or_else(|| {
                // SAFETY: the chunk is live, and has a word since it has no block of its own.
                let done = unsafe { body.restride(chunk, stride(old), stride(new)) };
                Resized::in_place_if(done)
            })
    }

    fn survey(body: &Body<Self>, audit: &mut Audit<'_>) -> core::result::Result<usize, Fault> {
        let State { cursor, run, keeper_holes, other_holes, .. } = body.state();
        if !audit.covers(cursor) || !audit.covers(run) {
            return Err(Fault::Cursor);
        }
        let in_holes = match audit.is_strict() {
            true => keeper_holes.survey(audit)? + other_holes.survey(audit)?,
            false => 0,
        };
        // The tallies also count the holes that are too short for a list.
        let free = body.unused_bytes().ok_or(Fault::BlockCount)?;
        if cursor.room() + run.room() + in_holes <= free {
            Ok(free)
        } else {
            Err(Fault::BlockCount)
        }
    }
}

impl Body<Generation> {
    /// Whether a chunk has a size, is not large, and needs no padding.
    #[inline(always)]
    fn is_plain(&self, layout: Layout) -> bool {
        layout.align() <= GRAIN && last_byte(layout.size()) < self.state().ordinary_max
    }

    #[inline(always)]
    fn is_large(&self, layout: Layout) -> bool {
        padded_size(layout) > self.state().ordinary_max || layout.align() > PAD_MAX
    }

    /// Cuts a chunk right at the cursor, with no regard to its alignment.
    #[inline(always)]
    fn cut(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (cursor, stride) = (&self.state().cursor, stride(layout));
        // SAFETY: the cursor has room for the stride.
        (cursor.end() - cursor.at().addr().get() >= stride).then(|| unsafe { self.enrol(stride) })
    }

    /// Makes a chunk of the cursor's next bytes, and counts it into its block.
    ///
    /// # Safety
    /// The cursor has room for `stride`, which is a layout's.
    #[inline(always)]
    unsafe fn enrol(&self, stride: usize) -> NonNull<u8> {
        let State { cursor, current, .. } = self.state();
        let (chunk, block) = (cursor.at(), current.get());
        debug_assert!(stride <= cursor.room());
        // SAFETY: the stride is within the cursor, whose block is the current one.
        unsafe {
            cursor.aim(chunk.add(stride), cursor.end());
            Word::of_chunk(block, false).store_before(chunk.add(stride));
            block.as_ref().add(stride);
        }
        chunk
    }

    /// Counts a chunk out of its block, and adds it to the free memory.
    ///
    /// # Safety
    /// The chunk is live, has a word and this stride, and is not used again.
    #[inline(always)]
    unsafe fn withdraw(&self, chunk: NonNull<u8>, stride: usize) {
        let State { cursor, run, .. } = self.state();
        let (start, end) = (chunk.addr().get(), chunk.addr().get() + stride);
        // SAFETY: the stride ends in the word.
        let word = unsafe { Word::load_before(chunk.add(stride)) };
        // SAFETY: a live chunk's word points to the tally of its block.
        if let Some(tally) = unsafe { word.unflagged_block().map(|block| block.as_ref()) }
            && tally.live() != stride
        {
            // The block stays in use, and no hole follows. If the chunk follows the run or the
            // cursor, as the oldest does, it only has to lengthen that.
            if start == run.end() && end != cursor.at().addr().get() {
                tally.subtract(stride);
                // SAFETY: the chunk is given up, and is in the block of the range that it touches.
                return unsafe { run.aim(run.at(), end) };
            }
            if start == cursor.end() {
                tally.subtract(stride);
                // SAFETY: as above.
                return unsafe { cursor.aim(cursor.at(), end) };
            }
        }
        // SAFETY: the range is the chunk, which is given up, and `word` is its own.
        unsafe { self.vacate(chunk, end, word) }
    }

    /// Serves a large request from the keeper, or else with a block of its own.
    #[inline(never)]
    fn alloc_large(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        if self.state().current.get() == self.keeper_block()
            && let Some(chunk) = self.cut(layout)
        {
            return Ok(chunk);
        }
        // SAFETY: a stride is not zero, and the cursor moves to a span that has room for it.
        unsafe {
            if let Some(span) = self.claim_longest(stride(layout), true) {
                self.move_cursor(span);
                return Ok(self.enrol(stride(layout)));
            }
        }
        self.alloc_by_growth(layout, terms)
    }

    /// The same steps, for an ordinary or a large chunk that may need padding.
    #[inline(never)]
    fn alloc_aligned(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let large = self.is_large(layout);
        if (!large || self.state().current.get() == self.keeper_block())
            && let Some(chunk) = self.cut_aligned(layout)
        {
            return Ok(chunk);
        }
        // SAFETY: the room for a chunk is not zero, and the cursor moves to the span at once.
        unsafe {
            if let Some(span) = self.claim_longest(self.least_move(room_for(layout), terms), large)
            {
                self.move_cursor(span);
                return self.cut_aligned(layout).ok_or(AllocError::OutOfMemory);
            }
        }
        self.alloc_by_growth(layout, terms)
    }

    /// The shortest range that the cursor moves to at once, for a chunk that takes `need` bytes.
    #[inline(always)]
    fn least_move(&self, need: usize, terms: Terms) -> usize {
        if self.blocks().is_frozen(terms) { need } else { need.max(WORTH_A_MOVE) }
    }

    /// Serves a request that the longest free range will not do for. Before it fails it looks at
    /// more holes, which `NO_GROW` has no time for.
    #[cold]
    #[inline(never)]
    fn alloc_by_growth(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        if self.blocks().is_frozen(terms) {
            return Err(self.blocks().refuse(AllocError::WouldGrow, terms));
        }
        let need = room_for(layout);
        if self.is_large(layout) {
            self.file_run();
            let Some(hole) = self.state().keeper_holes.search(need) else {
                return self.alloc_own(layout, terms);
            };
            // SAFETY: the hole was just found on a list.
            unsafe { self.move_cursor(hole.remove()) };
        } else {
            self.find_room(need, terms)?;
        }
        self.cut_aligned(layout).ok_or(AllocError::OutOfMemory)
    }
}

/// The length of a range that holds a chunk wherever the range starts.
#[inline(always)]
fn room_for(layout: Layout) -> usize {
    stride(layout).saturating_add(layout.align().saturating_sub(GRAIN))
}

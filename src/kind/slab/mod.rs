//! Slab, for many chunks of one layout.
//!
//! ```text
//! | Record | Slots | word, chunk | word, chunk | word, chunk |   never used   |
//!            ^-------'-------------'-------------'           ^ fresh          ^ end
//! ```
//!
//! The word before each chunk points to its block's `Slots`, which has the block's free list. The
//! keeper's `Slots` is in the state. Chunks come from the current block, and the others wait in
//! bins. A request that does not fit a slot is *odd*, and is served apart.
//!
//! Where the word would cost a whole step of a great alignment, the slots are *bare*: they have no
//! word, and `free` looks the block up in an index.

mod bins;
mod blocks;
mod index;
mod odd;
mod shape;
mod slots;
mod spares;

use super::cutter::{Birth, Body, Cutter};
use crate::base::arith::{GRAIN, dangling, round_up};
use crate::base::error::{AllocError, Result};
use crate::base::fault::Fault;
use crate::base::list::List;
use crate::base::poison;
use crate::raw::audit::Audit;
use crate::raw::blocks::Terms;
use crate::raw::header::Header;
use crate::raw::ops::{Resize, Resized};
use core::{alloc::Layout, cell::Cell, ptr::NonNull};
use index::Index;
use shape::Shape;
use slots::Slots;

/// The kind for many chunks of one layout, freed in any order: nodes, descriptors, packets.
///
/// It fills its fuller blocks first. An empty block goes back to the source, bar a spare, which
/// goes too when a request would fail for it.
///
/// A chunk costs its size and one word, rounded up to its alignment. Where that would waste a step
/// of the alignment, as for 64 bytes aligned to 64, it has no word, and freeing it takes time
/// logarithmic in the number of blocks. So buffers of 64 bytes to a page fill three quarters or
/// more of any memory that has room for 32 of them and is at least 16 KiB. For that, a block may
/// be larger than [`Config::blocks`](crate::Config::blocks) says, up to about 16 chunks.
///
/// # Other layouts
///
/// A smaller request takes a whole chunk. A larger one, or one aligned to more than the Slab's
/// layout or to more than 4,096, is stacked at the keeper's far end, or gets a block of its own.
/// Space on that stack comes back only when the newest or the last of its chunks is freed. So a
/// Slab that cannot grow promises nothing for a steady flow of such requests.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Slab;

/// Invariants:
///
/// - Every `Slots` pointer, whether here, in a bin or before a chunk, is to `keeper` or to that of
///   a live block, with the block's provenance. Each was made for `shape`.
/// - The current block and the full ones are in no bin. Every other block is in one.
/// - With bare slots, `index` has every block but the keeper. Otherwise it has none.
/// - The blocks in `empty` have no live chunk, and the keeper is never among them.
pub(crate) struct State {
    shape: Shape,
    current: Cell<NonNull<Slots>>,
    /// The blocks that are more than half full.
    dense: List,
    /// The other blocks with a live chunk. The keeper is here when it is empty too, since it cannot
    /// be released.
    sparse: List,
    /// At most one block, unless `NO_GROW` kept more.
    empty: List,
    index: Index,
    /// The number of live odd chunks in the keeper.
    odd: Cell<usize>,
    keeper: Slots,
}

impl Cutter for Slab {
    type State = State;

    const NAME: &'static str = "Slab";

    #[inline]
    fn vet(chunk: Layout) -> Result<()> {
        Shape::of(chunk).map(drop)
    }

    #[inline]
    unsafe fn init(body: NonNull<Body<Self>>, Birth { chunk, .. }: Birth) {
        // SAFETY: a body starts with its header, which has been written.
        let blocks = unsafe { body.cast::<Header>().as_ref() }.blocks();
        let has_slots = !blocks.growth().block_per_chunk();
        let shape = Shape::of(chunk).ok().filter(|_| has_slots).unwrap_or(Shape::NONE);
        let state = State {
            shape,
            current: Cell::new(NonNull::dangling()),
            dense: List::new(),
            sparse: List::new(),
            empty: List::new(),
            index: Index::new(),
            odd: Cell::new(0),
            // SAFETY: the payload of a new keeper is unused.
            keeper: unsafe { Slots::new(shape, blocks.keeper_start(), blocks.keeper_end()) },
        };
        // SAFETY: the keeper has room for the state, which is written before it is borrowed.
        let body = unsafe {
            Body::state_place(body).write(state);
            body.as_ref()
        };
        body.state().current.set(body.keeper_block());
        body.header().park_cursor();
    }

    #[inline]
    unsafe fn reset(body: &Body<Self>) {
        let (state, blocks) = (body.state(), body.blocks());
        for bin in [&state.dense, &state.sparse, &state.empty] {
            bin.take();
        }
        state.current.set(body.keeper_block());
        state.index.clear();
        state.odd.set(0);
        // SAFETY: no chunk is used again, and the bins have just forgotten the keeper.
        unsafe { state.keeper.reset(state.shape, blocks.keeper_start(), blocks.keeper_end()) };
        body.header().park_cursor();
    }

    fn trim(body: &Body<Self>) {
        let state = body.state();
        body.release_empty_blocks();
        // SAFETY: the keeper's `Slots` was made for this shape and this start.
        unsafe { state.keeper.rewind_if_empty(state.shape, body.blocks().keeper_start()) };
    }

    #[inline(always)]
    fn alloc_fast(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: a request fits a slot.
        if body.state().shape.fits_with_word(layout) { unsafe { body.take_slot() } } else { None }
    }

    /// Serves a request that is empty, odd or for a bare slot, or that found its block full.
    #[cold]
    #[inline(never)]
    fn alloc_slow(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let shape = &body.state().shape;
        if layout.size() == 0 {
            return Ok(dangling(layout.align()));
        }
        if !shape.fits(layout) {
            return body.alloc_odd(layout, terms);
        }
        // SAFETY: this request fits a slot.
        let take = || unsafe { body.take_slot() };
        if !shape.has_words()
            && let Some(chunk) = take()
        {
            return Ok(chunk);
        }
        body.replace_full_block(terms)?;
        take().ok_or(AllocError::OutOfMemory)
    }

    #[inline(always)]
    unsafe fn free_fast(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) -> bool {
        let has_word = body.state().shape.fits_with_word(layout);
        if has_word {
            // SAFETY: such a chunk is in a slot, behind a word that points to its block.
            unsafe { body.return_slot(poison::load(chunk.cast().sub(1)), chunk) }
        }
        has_word
    }

    /// Frees a chunk that is empty, odd or in a bare slot.
    #[cold]
    #[inline(never)]
    unsafe fn free_slow(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) {
        let state = body.state();
        debug_assert!(!state.shape.fits_with_word(layout));
        if state.shape.fits(layout) {
            let block = state.index.find(chunk.addr().get());
            debug_assert!(block.is_none() == body.blocks().in_keeper(chunk));
            // SAFETY: the chunk is in a slot, and the index lacks no block but the keeper.
            unsafe { body.return_slot(block.map_or(body.keeper_block(), NonNull::cast), chunk) }
        } else if layout.size() != 0 {
            // SAFETY: a chunk that has a size and fits no slot came from `alloc_odd`.
            unsafe { body.free_odd(chunk, layout.size()) }
        }
    }

    #[inline]
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized {
        let Resize { old, new, .. } = resize;
        let (was_odd, will_be_odd) = (!body.state().shape.fits(old), !body.state().shape.fits(new));
        Resized::if_large(body.header(), chunk, was_odd, will_be_odd).unwrap_or_else(|| {
            let same_extent = round_up(old.size(), GRAIN) == round_up(new.size(), GRAIN);
            if was_odd && will_be_odd && !same_extent && resize.may_slide {
                // SAFETY: the chunk is a live odd one, in the keeper.
                return unsafe { body.slide_odd(chunk, old, new) }.map_or(Resized::No, Resized::At);
            }
            Resized::in_place_if(was_odd == will_be_odd && (!was_odd || same_extent))
        })
    }

    fn survey(body: &Body<Self>, audit: &mut Audit<'_>) -> core::result::Result<usize, Fault> {
        let (State { shape, dense, sparse, empty, keeper, .. }, blocks) =
            (body.state(), body.blocks());
        let free = keeper.survey(*shape, blocks.keeper_start(), blocks.keeper_end(), audit)?
            + body.survey_blocks(audit)?;
        let bins_intact = [dense, sparse, empty].iter().all(|bin| bin.is_intact());
        if bins_intact { Ok(free) } else { Err(Fault::BlockList) }
    }
}

impl Body<Slab> {
    #[inline(always)]
    fn keeper_block(&self) -> NonNull<Slots> {
        NonNull::from(&self.state().keeper)
    }

    /// Takes a slot of the current block.
    ///
    /// # Safety
    /// Some request fits the shape's slots.
    #[inline(always)]
    unsafe fn take_slot(&self) -> Option<NonNull<u8>> {
        // SAFETY: the current block is live, and was made for the state's shape, whose stride is at
        // least the size of that request.
        unsafe { Slots::take(self.state().current.get(), &self.state().shape) }
    }

    /// # Safety
    /// `chunk` is live in a slot of `block`, which is this context's. It is not used again.
    #[inline(always)]
    unsafe fn return_slot(&self, block: NonNull<Slots>, chunk: NonNull<u8>) {
        // SAFETY: the chunk has kept its block live until now, and only `refile` can release it.
        unsafe {
            if block.as_ref().put(chunk) {
                self.refile(block);
            }
        }
    }
}

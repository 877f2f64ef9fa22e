//! Slab, for many chunks of one layout.
//!
//! ```text
//! | record | Slots | word, chunk | word, chunk | word, chunk |   never used   |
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

use super::cutter::{Body, Cutter, InitArgs, Resize, Resized};
use super::dispatch::Dispatch;
use crate::base::error::Result;
use crate::base::fault::Fault;
use crate::base::list::List;
use crate::base::poison;
use crate::raw::audit::Audit;
use crate::raw::blocks::{Need, Outgoing};
use crate::raw::header::Header;
use crate::raw::source_ref::Grant;
use core::{alloc::Layout, cell::Cell, ptr::NonNull};
use index::Index;
use shape::Shape;
use slots::Slots;

/// The kind for many chunks of one layout, freed in any order: nodes, descriptors, packets.
///
/// It fills its fuller blocks first. An empty block goes back to the source, bar a spare, which
/// goes too before the Slab asks for another block.
///
/// A word before each chunk leads to its block. Where that would waste a step
/// of the alignment, as for 64 bytes aligned to 64, it has no word, and freeing it takes time
/// logarithmic in the number of blocks. So buffers of 64 bytes to a page fill three quarters or
/// more of any memory that has room for 32 of them and is at least 16 KiB. For that, a block may
/// be larger than [`Config::blocks`](crate::Config::blocks) says, up to about 16 chunks.
///
/// # Other layouts
///
/// A smaller request takes a whole chunk. A larger one, or one aligned to more than the Slab's
/// layout or to more than 4,096, is stacked at the keeper's far end, or gets a block of its own.
/// Space on that stack comes back only when the newest or the last of its chunks is freed. So give
/// a steady flow of such requests a context of another kind.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Slab;

impl Dispatch for Slab {
    const NAME: &'static str = "Slab";

    type Bounded = Self;
    type Ample = Self;
    type Shared = Self;
}

/// Invariants:
///
/// - Every `Slots` pointer, whether here, in a bin or before a chunk, is to `keeper` or to that of
///   a live block, with the block's provenance. Each was made for `shape`.
/// - The current block and the full ones are in no bin. Every other block is in one.
/// - With bare slots, `index` has every block but the keeper. Otherwise it has none.
/// - The blocks in `empty` have no live chunk, and the keeper is never among them.
/// - The spare bytes are the `free_bytes` of all the `Slots`, and those of any abandoned blocks.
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

    const VET: Option<fn(Layout) -> Result<()>> = Some(|chunk| Shape::of(chunk).map(drop));

    #[inline]
    unsafe fn init(body: NonNull<Body<Self>>, InitArgs { chunk, .. }: InitArgs) {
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
        blocks.set_spare(body.state().keeper.fresh_bytes());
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
        blocks.set_spare(state.keeper.fresh_bytes());
    }

    #[inline(always)]
    fn alloc_fast(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: a request fits a slot.
        if body.state().shape.fits_with_word(layout) { unsafe { body.take_slot() } } else { None }
    }

    #[inline(always)]
    fn alloc_held(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        if !body.state().shape.fits(layout) {
            return body.cut_odd(layout);
        }
        // SAFETY: this request fits a slot.
        let take = || unsafe { body.take_slot() };
        take().or_else(|| if body.replace_full_block() { take() } else { None })
    }

    fn need(body: &Body<Self>, layout: Layout) -> Option<Need> {
        if body.state().shape.fits(layout) { body.need_slots() } else { body.need_odd(layout) }
    }

    unsafe fn alloc_in(body: &Body<Self>, block: Grant, layout: Layout) -> NonNull<u8> {
        // SAFETY: `need` made the same choice. A block of slots has at least one, which the request
        // fits.
        unsafe {
            if !body.state().shape.fits(layout) {
                return body.link_odd(block, layout);
            }
            body.make_current(body.link_slots(block));
            body.take_slot().unwrap_unchecked()
        }
    }

    #[cold]
    fn alloc_last_resort(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        Self::alloc_held(body, layout)
    }

    #[inline(always)]
    unsafe fn free_fast(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) -> bool {
        if !body.state().shape.fits_with_word(layout) {
            return false;
        }
        // SAFETY: such a chunk is behind a word, which points to its block if it is in a slot.
        unsafe {
            let Some(block) = Body::word_before(chunk) else { return false };
            let stays_in_bin = !block.as_ref().is_about_to_reach_floor();
            if stays_in_bin {
                body.put_slot(block, chunk);
            }
            stays_in_bin
        }
    }

    #[inline(always)]
    unsafe fn free(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout, out: &mut Outgoing) {
        // SAFETY: the chunk is live, and goes back to where it is from.
        unsafe {
            match body.slots_of(chunk, layout) {
                Some(block) if body.put_slot(block, chunk) => body.refile(block, out),
                Some(_) => {}
                None => body.free_odd(chunk, layout, out),
            }
        }
    }

    #[inline]
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized {
        let fits = body.state().shape.fits(resize.new);
        // SAFETY: the chunk is live with the old layout.
        match unsafe { body.slots_of(chunk, resize.old) } {
            Some(_) if fits => {
                resize.close_tail(chunk);
                Resized::At(chunk)
            }
            // SAFETY: the chunk is an odd one, and stays so.
            None if !fits || resize.must_shrink_in_place => unsafe {
                body.resize_odd(chunk, resize)
            },
            _ => Resized::No,
        }
    }

    fn retire_spares(body: &Body<Self>, out: &mut Outgoing) {
        body.retire_empty_blocks(out);
    }

    fn trim(body: &Body<Self>, out: &mut Outgoing) {
        let state = body.state();
        body.retire_empty_blocks(out);
        // SAFETY: the keeper's `Slots` was made for this shape and this start.
        unsafe { state.keeper.rewind_if_empty(state.shape, body.blocks().keeper_start()) };
    }

    fn survey(body: &Body<Self>, _: &mut Audit<'_>) -> core::result::Result<usize, Fault> {
        let (State { shape, dense, sparse, empty, keeper, .. }, blocks) =
            (body.state(), body.blocks());
        let free = keeper.survey(*shape, blocks.keeper_start(), blocks.keeper_end())?
            + body.survey_blocks()?;
        let bins_intact = [dense, sparse, empty].iter().all(|bin| bin.is_intact());
        if bins_intact { Ok(free) } else { Err(Fault::BlockList) }
    }
}

impl Body<Slab> {
    #[inline(always)]
    fn keeper_block(&self) -> NonNull<Slots> {
        NonNull::from(&self.state().keeper)
    }

    /// # Safety
    /// The chunk is live, and its layout fits a slot that has a word.
    #[inline(always)]
    unsafe fn word_before(chunk: NonNull<u8>) -> Option<NonNull<Slots>> {
        // SAFETY: a slot has the word, and so has an odd chunk that could come to fit one.
        unsafe { poison::load(chunk.cast().sub(1)) }
    }

    /// The block of a chunk, unless it is odd. One that fits a slot is odd if it had to shrink where
    /// it was.
    ///
    /// # Safety
    /// The chunk is live with this layout.
    #[inline(always)]
    unsafe fn slots_of(&self, chunk: NonNull<u8>, layout: Layout) -> Option<NonNull<Slots>> {
        let (state, addr) = (self.state(), chunk.addr().get());
        if !state.shape.fits(layout) {
            None
        } else if state.shape.has_words() {
            // SAFETY: the layout fits a slot that has a word.
            unsafe { Self::word_before(chunk) }
        } else {
            let is_in_keeper = self.blocks().in_keeper(chunk) && addr < state.keeper.end();
            let in_keeper = is_in_keeper.then(|| self.keeper_block());
            state.index.find(addr).map(NonNull::cast).or(in_keeper)
        }
    }

    /// Takes a slot of the current block.
    ///
    /// # Safety
    /// Some request fits the shape's slots.
    #[inline(always)]
    unsafe fn take_slot(&self) -> Option<NonNull<u8>> {
        // SAFETY: the current block is live, and was made for the state's shape, whose stride is at
        // least the size of that request.
        let chunk = unsafe { Slots::take(self.state().current.get(), &self.state().shape) }?;
        self.blocks().take_spare(self.state().shape.stride());
        Some(chunk)
    }

    /// Takes a chunk back, and says whether its block now belongs in another bin.
    ///
    /// # Safety
    /// `chunk` is live in a slot of `block`, which is this context's. It is not used again.
    #[inline(always)]
    unsafe fn put_slot(&self, block: NonNull<Slots>, chunk: NonNull<u8>) -> bool {
        self.blocks().add_spare(self.state().shape.stride());
        // SAFETY: the chunk has kept its block live until now.
        unsafe { block.as_ref().put(chunk) }
    }
}

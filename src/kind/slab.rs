//! Slab, for many chunks of one layout.
//!
//! ```text
//! | Block | Slots | word, chunk | word, chunk | word, chunk |   never used   |
//!           ^-------'-------------'-------------'           ^ fresh          ^ end
//! ```
//!
//! The word before each chunk points to its block's `Slots`, which has the block's free list. A
//! chunk costs its size and that word, rounded up to its alignment.
//!
//! Chunks come from the current block. The others wait in two bins, for more and for less than
//! half full, and the fuller bin is used first, so that the emptier blocks drain. `free` counts
//! down to the point where its block changes bin, which keeps the bins off the fast path.
//!
//! A request that does not fit a slot is odd. It is cut from the keeper's far end, or gets a block
//! of its own.

use super::cutter::{Birth, Body, Cutter, rejoin};
use crate::base::arith::{
    self, BLOCK_MAX, GRAIN, PAD_MAX, WORD, dangling, end_of, round_down, round_up,
};
use crate::base::error::{AllocError, Result};
use crate::base::fault::Fault;
use crate::base::list::{FreeList, List, Node};
use crate::base::poison;
use crate::raw::audit::Audit;
use crate::raw::blocks::Terms;
use crate::raw::header::Header;
use crate::raw::ops::{Resize, Resized};
use core::{alloc::Layout, cell::Cell, ptr::NonNull};

/// The kind for many chunks of one layout, freed in any order: nodes, descriptors, packets.
///
/// It fills its fuller blocks first, and gives empty ones back to the source, bar a spare. Each
/// chunk costs one more word, rounded up to its alignment. A smaller request takes a whole chunk.
/// A larger one gets a block of its own, or is cut from the keeper, where its space is used again
/// only if it is the newest or the last of them.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Slab;

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// The bytes of a chunk. Zero makes every request odd.
    size: usize,
    /// At least `WORD`, and at most `PAD_MAX`.
    align: usize,
    /// `size` and a word; a multiple of `align`.
    stride: usize,
}

/// Invariant: every `Slots` pointer, here and before a chunk, is to `keeper` or to the payload of
/// a live ordinary block. The current block and the full ones are in no bin.
pub(crate) struct State {
    shape: Shape,
    current: Cell<NonNull<Slots>>,
    dense: List,
    /// Also takes the keeper when that is empty, since it cannot be released.
    sparse: List,
    /// At most one block, unless `NO_GROW` kept more.
    empty: List,
    /// The live odd chunks in the keeper.
    odd: Cell<usize>,
    keeper: Slots,
}

#[repr(C)]
struct Slots {
    node: Node,
    free: FreeList,
    /// The word of the first slot never used. May be past `end` in a tiny keeper.
    fresh: Cell<*mut u8>,
    end: Cell<usize>,
    /// The live chunks are `floor + countdown`, wrapping. The block is filed again when
    /// `countdown` reaches zero.
    countdown: Cell<usize>,
    floor: Cell<usize>,
    /// Half the number of slots.
    half: usize,
}

const SLOTS: usize = round_up(size_of::<Slots>(), GRAIN);

/// In the order of preference for the next chunk, least first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Bin {
    Full,
    Empty,
    Sparse,
    Dense,
}

impl Shape {
    /// No request fits a slot.
    const NONE: Self = Self { size: 0, align: WORD, stride: WORD };

    #[inline]
    fn of(chunk: Layout) -> Result<Self> {
        let chunk = poison::pad(chunk).map_err(|_| AllocError::BadSlabChunk)?;
        let align = chunk.align().max(WORD);
        let stride = round_up(chunk.size().max(WORD) + WORD, align);
        // Twice `SLOTS` also covers the block's record.
        if stride.saturating_add(align).saturating_add(2 * SLOTS) > BLOCK_MAX {
            return Err(AllocError::BadSlabChunk);
        }
        // The word would cost such a chunk a whole step of its alignment. A block of its own is
        // cheaper.
        if align > PAD_MAX {
            return Ok(Self::NONE);
        }
        Ok(Self { size: stride - WORD, align, stride })
    }

    /// Where the first slot's word goes in memory that starts at `start`.
    #[inline]
    fn first_slot(self, start: NonNull<u8>) -> *mut u8 {
        start
            .as_ptr()
            .wrapping_add(arith::padding(start.addr().get().wrapping_add(WORD), self.align))
    }

    fn slots(self, start: NonNull<u8>, end: usize) -> Slots {
        let fresh = self.first_slot(start);
        let count = (end - start.addr().get()).checked_div(self.stride).unwrap_or(0);
        Slots {
            node: Node::new(),
            free: FreeList::new(),
            fresh: Cell::new(fresh),
            end: Cell::new(end),
            countdown: Cell::new(1),
            floor: Cell::new(usize::MAX),
            half: count / 2,
        }
    }

    #[inline(always)]
    fn fits(&self, layout: Layout) -> bool {
        let aligned = layout.align() <= WORD || layout.align() <= self.align;
        aligned && layout.size().wrapping_sub(1) < self.size
    }
}

impl Slots {
    #[inline(always)]
    fn live(&self) -> usize {
        self.floor.get().wrapping_add(self.countdown.get())
    }

    #[inline(always)]
    fn has_fresh(&self, stride: usize) -> bool {
        !arith::is_past(self.fresh.get().addr().wrapping_add(stride), self.end.get())
    }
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
        // SAFETY: the header has been written.
        let header = unsafe { body.cast::<Header>().as_ref() };
        let has_slots = !header.blocks().growth().block_per_chunk();
        let shape = Shape::of(chunk).ok().filter(|_| has_slots).unwrap_or(Shape::NONE);
        let state = State {
            shape,
            current: Cell::new(NonNull::dangling()),
            dense: List::new(),
            sparse: List::new(),
            empty: List::new(),
            odd: Cell::new(0),
            keeper: shape.slots(header.blocks().keeper_start(), header.blocks().keeper_end()),
        };
        // SAFETY: the keeper has room for the state, which is written before it is borrowed.
        let state = unsafe {
            Body::state_place(body).write(state);
            body.as_ref().state()
        };
        state.current.set(NonNull::from(&state.keeper));
    }

    #[inline]
    unsafe fn reset(body: &Body<Self>) {
        let state = body.state();
        for bin in [&state.dense, &state.sparse, &state.empty] {
            bin.take();
        }
        state.current.set(NonNull::from(&state.keeper));
        state.odd.set(0);
        state.keeper.node.forget();
        state.keeper.end.set(body.blocks().keeper_end());
        state.keeper.countdown.set(1);
        state.keeper.floor.set(usize::MAX);
        // SAFETY: the caller's promise.
        unsafe { body.rewind_keeper() };
    }

    fn trim(body: &Body<Self>) {
        // SAFETY: each empty block's `Slots` is its payload, and the keeper is never among them.
        unsafe { body.blocks().release_spares(&body.state().empty) }
    }

    #[inline]
    fn alloc(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        if body.state().shape.fits(layout)
            && let Some(chunk) = body.take_slot()
        {
            return Ok(chunk);
        }
        rejoin(body.alloc_slow(layout, terms))
    }

    #[inline]
    unsafe fn free(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) {
        if !body.state().shape.fits(layout) {
            // SAFETY: the caller's promise.
            return unsafe { body.free_odd(chunk, layout) };
        }
        // SAFETY: the chunk is in a slot, so the word before it points to its block's `Slots`.
        let block = unsafe { poison::load(chunk.cast::<NonNull<Slots>>().sub(1)) };
        // SAFETY: the invariant.
        let slots = unsafe { block.as_ref() };
        // SAFETY: the caller gives the chunk up, and a slot holds an aligned word.
        unsafe { slots.free.push(chunk) };
        slots.countdown.set(slots.countdown.get() - 1);
        if slots.countdown.get() == 0 {
            // SAFETY: the invariant.
            unsafe { body.refile(block) };
        }
    }

    #[inline]
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized {
        let Resize { old, new, .. } = resize;
        let (was_odd, will_be_odd) = (!body.state().shape.fits(old), !body.state().shape.fits(new));
        Resized::if_large(body.header(), chunk, was_odd, will_be_odd).unwrap_or_else(|| {
            let same_extent = round_up(old.size(), GRAIN) == round_up(new.size(), GRAIN);
            Resized::in_place_if(was_odd == will_be_odd && (!was_odd || same_extent))
        })
    }

    fn survey(body: &Body<Self>, _: &mut Audit<'_>) -> core::result::Result<usize, Fault> {
        let State { shape, dense, sparse, empty, keeper, .. } = body.state();
        let mut free =
            shape.survey(keeper, body.blocks().keeper_start(), body.blocks().keeper_end())?;
        // SAFETY: nothing is released here.
        for payload in unsafe { body.blocks().payloads() } {
            // SAFETY: each ordinary block's payload is its `Slots`, and then the slots.
            let (slots, start) = unsafe { (payload.cast().as_ref(), payload.cast().add(SLOTS)) };
            free += shape.survey(slots, start, end_of(payload))?;
        }
        let bins_intact = [dense, sparse, empty].iter().all(|bin| bin.is_intact());
        if bins_intact { Ok(free) } else { Err(Fault::BlockList) }
    }
}

impl Shape {
    /// The free bytes of one block, whose slots lie in `start..end`.
    fn survey(
        self,
        slots: &Slots,
        start: NonNull<u8>,
        end: usize,
    ) -> core::result::Result<usize, Fault> {
        let first = self.first_slot(start).addr();
        let used = slots.fresh.get().addr().wrapping_sub(first);
        if used > end.saturating_sub(first) || slots.end.get() > end {
            return Err(Fault::Cursor);
        }
        let cut = used.checked_div(self.stride).unwrap_or(0);
        let mut left = cut;
        let listed = slots.free.count(|chunk| {
            let offset = chunk.addr().get().wrapping_sub(first).wrapping_sub(WORD);
            let is_slot = offset < used && offset.checked_rem(self.stride) == Some(0);
            is_slot && left.checked_sub(1).map(|rest| left = rest).is_some()
        });
        let listed = listed.ok_or(Fault::FreeList)?;
        if slots.live() != cut - listed {
            return Err(Fault::BlockCount);
        }
        Ok(listed * self.stride + slots.end.get().saturating_sub(slots.fresh.get().addr()))
    }
}

impl Body<Slab> {
    /// Takes a slot of the current block.
    #[inline(always)]
    fn take_slot(&self) -> Option<NonNull<u8>> {
        let block = self.state().current.get();
        // SAFETY: the invariant.
        let slots = unsafe { block.as_ref() };
        let chunk = slots.free.pop().or_else(|| {
            let (word, stride) = (slots.fresh.get(), self.state().shape.stride);
            slots.has_fresh(stride).then(|| {
                slots.fresh.set(word.wrapping_add(stride));
                // SAFETY: the `stride` bytes at `word` are in the block, and have never been used.
                unsafe {
                    let word = NonNull::new_unchecked(word);
                    poison::store(word.cast(), block);
                    word.add(WORD)
                }
            })
        })?;
        slots.countdown.set(slots.countdown.get() + 1);
        Some(chunk)
    }

    /// Makes every slot of the keeper fresh.
    ///
    /// # Safety
    /// None is live.
    unsafe fn rewind_keeper(&self) {
        self.state().keeper.free.clear();
        self.state().keeper.fresh.set(self.state().shape.first_slot(self.blocks().keeper_start()));
    }

    /// Finds a block's bin, and sets its countdown to reach zero when that changes. An empty
    /// block's never does, so that one chunk allocated and freed in turn stays on the fast path.
    #[inline]
    fn arm(&self, slots: &Slots) -> Bin {
        let live = slots.live();
        let (bin, floor) = if slots.free.is_empty() && !slots.has_fresh(self.state().shape.stride) {
            (Bin::Full, live.wrapping_sub(1))
        } else if live > slots.half {
            (Bin::Dense, slots.half)
        } else if live > 0 {
            (Bin::Sparse, 0)
        } else {
            (
                if core::ptr::eq(slots, &self.state().keeper) { Bin::Sparse } else { Bin::Empty },
                usize::MAX,
            )
        };
        slots.floor.set(floor);
        slots.countdown.set(live.wrapping_sub(floor));
        bin
    }

    /// Puts a block into `bin`, or releases it if it is one spare too many.
    ///
    /// # Safety
    /// `block` meets the invariant, is not current and is in no bin. `bin` is what `arm` gave.
    #[inline]
    unsafe fn shelve(&self, block: NonNull<Slots>, bin: Bin) {
        let state = self.state();
        let list = match bin {
            Bin::Full => return,
            Bin::Dense => &state.dense,
            Bin::Sparse => &state.sparse,
            Bin::Empty
                if state.empty.first().is_none() || self.blocks().is_frozen(Terms::empty()) =>
            {
                &state.empty
            }
            // SAFETY: an empty block is never the keeper, and nothing points to it.
            Bin::Empty => return unsafe { self.blocks().release(block.cast()) },
        };
        // SAFETY: the caller's promise. A block leaves its bin before it is released.
        unsafe { list.push(block.cast()) };
    }

    /// Makes the first block of a bin current, and returns the block that was.
    #[inline]
    fn switch_to(&self, bin: &List) -> Option<NonNull<Slots>> {
        let node = bin.first()?;
        // SAFETY: a node in a bin starts a live `Slots`, and leaves bins only this way.
        unsafe { node.as_ref().detach() };
        Some(self.state().current.replace(node.cast()))
    }

    /// Files a block whose bin may have changed, and keeps the fullest block current.
    ///
    /// # Safety
    /// `block` meets the invariant.
    #[cold]
    #[inline(never)]
    unsafe fn refile(&self, block: NonNull<Slots>) {
        let state = self.state();
        let current = state.current.get();
        // SAFETY: the invariant.
        let current_bin = self.arm(unsafe { current.as_ref() });
        let loser = if block == current {
            let dense = (current_bin < Bin::Dense).then(|| self.switch_to(&state.dense)).flatten();
            let sparse =
                || (current_bin < Bin::Sparse).then(|| self.switch_to(&state.sparse)).flatten();
            dense.or_else(sparse).map(|old| (old, current_bin))
        } else {
            // SAFETY: the caller's promise.
            let slots = unsafe { block.as_ref() };
            // SAFETY: a block leaves bins only this way.
            unsafe { slots.node.detach() };
            let bin = self.arm(slots);
            // A full current block is replaced by the next allocation, which looks at every bin.
            let fuller = bin > current_bin && (current_bin != Bin::Full || bin == Bin::Dense);
            Some(if fuller { (state.current.replace(block), current_bin) } else { (block, bin) })
        };
        if let Some((block, bin)) = loser {
            // SAFETY: the block is not current, is in no bin, and was just armed.
            unsafe { self.shelve(block, bin) };
        }
    }

    #[cold]
    #[inline(never)]
    fn alloc_slow(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let (header, state) = (self.header(), self.state());
        if layout.size() == 0 {
            return Ok(dangling(layout.align()));
        }
        if !state.shape.fits(layout) {
            return self
                .cut_odd(layout)
                .map_or_else(|| header.blocks().alloc_own(layout, terms), Ok);
        }
        let switched = [&state.dense, &state.sparse, &state.empty]
            .into_iter()
            .find_map(|bin| self.switch_to(bin));
        let full = match switched {
            Some(full) => full,
            None => state.current.replace(self.grow(terms)?),
        };
        // SAFETY: the invariant.
        self.arm(unsafe { full.as_ref() });
        self.take_slot().ok_or(AllocError::OutOfMemory)
    }

    fn grow(&self, terms: Terms) -> Result<NonNull<Slots>> {
        let shape = self.state().shape;
        let payload = self.blocks().grow(SLOTS + (shape.align - WORD) + shape.stride, terms)?;
        let slots = payload.cast::<Slots>();
        poison::open(slots.cast(), SLOTS);
        // SAFETY: the block is new, and has room for `Slots`.
        unsafe { slots.write(shape.slots(payload.cast().add(SLOTS), end_of(payload))) };
        Ok(slots)
    }

    /// Cuts an odd chunk from the far end of the keeper.
    fn cut_odd(&self, layout: Layout) -> Option<NonNull<u8>> {
        let keeper = &self.state().keeper;
        if keeper.live() == 0 {
            // SAFETY: no slot is live.
            unsafe { self.rewind_keeper() };
        }
        let top =
            round_down(keeper.end.get(), GRAIN).checked_sub(round_up(layout.size(), GRAIN))?;
        let addr = Some(round_down(top, layout.align()))
            .filter(|&addr| addr >= keeper.fresh.get().addr())?;
        self.state().odd.set(self.state().odd.get() + 1);
        // SAFETY: `addr` is the lowest odd chunk, and not below `fresh`.
        unsafe { self.move_keeper_end(addr) };
        NonNull::new(self.blocks().keeper_start().as_ptr().with_addr(addr))
    }

    /// Gives the keeper more or fewer fresh slots, which may change its bin.
    ///
    /// # Safety
    /// `end` is in the keeper, above every slot that has been used, and below every live odd chunk.
    unsafe fn move_keeper_end(&self, end: usize) {
        let keeper = &self.state().keeper;
        keeper.end.set(end);
        if self.state().current.get() != NonNull::from(keeper) {
            // SAFETY: a block leaves bins only this way. The keeper is not current.
            unsafe {
                keeper.node.detach();
                self.shelve(NonNull::from(keeper), self.arm(keeper));
            }
        }
    }

    /// # Safety
    /// As for `Cutter::free`, and the layout does not fit a slot.
    #[cold]
    #[inline(never)]
    unsafe fn free_odd(&self, chunk: NonNull<u8>, layout: Layout) {
        let (header, state) = (self.header(), self.state());
        if layout.size() == 0 {
            return;
        }
        if !header.blocks().in_keeper(chunk) {
            // SAFETY: an odd chunk outside the keeper has a block of its own.
            return unsafe { header.blocks().free_own(chunk, layout.size()) };
        }
        state.odd.set(state.odd.get() - 1);
        if state.odd.get() == 0 {
            // SAFETY: no odd chunk is left.
            unsafe { self.move_keeper_end(header.blocks().keeper_end()) };
        } else if chunk.addr().get() == state.keeper.end.get() {
            // SAFETY: the chunk was the lowest, so the others are above its end.
            unsafe { self.move_keeper_end(chunk.addr().get() + round_up(layout.size(), GRAIN)) };
        }
    }
}

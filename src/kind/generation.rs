//! Generation, for chunks that are freed in about the order of their allocation.
//!
//! ```text
//! | Block | Tally | chunk, word | chunk, word |      free      |
//!           ^--------------'-------------'    ^ cursor
//! ```
//!
//! The last word of each chunk's stride points to its block's tally of live bytes. A chunk costs
//! its size and that word, rounded up to `GRAIN`. Space is reused only when a whole block is empty.

use super::{Cutter, Kind, Ops, Resized, Tag};
use crate::arith::{GRAIN, SMALL_MAX, WORD, last_byte, round_down, round_up};
use crate::block::Block;
use crate::check::{Audit, Fault};
use crate::error::Result;
use crate::header::{bit, dangling, padded_size, recover};
use crate::{AllocError, Context, hooks};
use core::{alloc::Layout, cell::Cell, ptr::NonNull};

/// The kind for chunks that are freed in about the order of their allocation: a queue, a log, a
/// window of packets.
///
/// A block goes back to the source when its last chunk is freed, bar one spare. One survivor
/// keeps its whole block. Each chunk costs one more word.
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
    /// Empty blocks: at most one, unless `NO_GROW` kept more.
    spares: Cell<Option<NonNull<Tally>>>,
    keeper: Tally,
}

struct Tally {
    /// The strides of the live chunks.
    live: Cell<usize>,
    next_spare: Cell<Option<NonNull<Tally>>>,
}

const TALLY: usize = round_up(size_of::<Tally>(), GRAIN);

impl Tally {
    const fn new() -> Self {
        Self { live: Cell::new(0), next_spare: Cell::new(None) }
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
    unsafe { recover(chunk).add(stride - WORD) }.cast()
}

impl Kind for Generation {}

impl Cutter for Generation {
    type State = State;
    type Shape = ();

    const NAME: &'static str = "Generation";
    const OPS: &'static Ops = &Ops::of::<Self>(Tag::Generation);

    #[inline(always)]
    fn shape(_: Layout) -> Result<()> {
        Ok(())
    }

    #[inline]
    unsafe fn init(context: NonNull<Context<Self>>, (): ()) {
        let context = context.as_ptr();
        // SAFETY: the caller's promise. The state is written before it is borrowed.
        unsafe {
            let small = if (*context).header.block_per_chunk() { 0 } else { SMALL_MAX };
            let (current, spares) = (Cell::new(NonNull::dangling()), Cell::new(None));
            (&raw mut (*context).state).write(State {
                small,
                current,
                spares,
                keeper: Tally::new(),
            });
            Self::reset(&*context);
        }
    }

    #[inline]
    unsafe fn reset(Context { state, .. }: &Context<Self>) {
        state.keeper.live.set(0);
        state.current.set(NonNull::from(&state.keeper));
        state.spares.set(None);
    }

    #[inline(always)]
    fn alloc(context: &Context<Self>, layout: Layout, no_grow: bool) -> Result<NonNull<u8>> {
        if layout.align() <= GRAIN
            && last_byte(layout.size()) < SMALL_MAX
            && let Some(chunk) = context.header.cut(stride(layout.size()))
        {
            // SAFETY: the chunk was just cut, with this stride.
            return Ok(unsafe { context.enrol(chunk, stride(layout.size())) });
        }
        context.alloc_slow(layout, no_grow)
    }

    #[inline(always)]
    unsafe fn free(context: &Context<Self>, chunk: NonNull<u8>, layout: Layout) {
        if layout.align() <= GRAIN && last_byte(layout.size()) < context.state.small {
            // SAFETY: the caller's promise, and so small a chunk has a word.
            unsafe { context.withdraw(chunk, stride(layout.size())) }
        } else {
            // SAFETY: the caller's promise.
            unsafe { context.free_slow(chunk, layout) }
        }
    }

    #[inline]
    unsafe fn resize(
        context: &Context<Self>,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Resized {
        let header = &context.header;
        if let Some(resized) =
            Resized::if_large(header, chunk, header.is_large(old), header.is_large(new))
        {
            return resized;
        }
        let (old, new) = (stride(old.size()), stride(new.size()));
        // SAFETY: the caller's promise.
        if !unsafe { header.recut(chunk, old, new) } && new > old {
            return Resized::No;
        }
        // SAFETY: the chunk had a word at `old`, and now has `new` bytes.
        unsafe {
            let tally = hooks::load(word(chunk, old));
            hooks::store(word(chunk, new), tally);
            tally.as_ref().live.update(|live| live - old + new);
        }
        Resized::InPlace
    }

    fn survey(context: &Context<Self>, _: &mut Audit<'_>) -> core::result::Result<usize, Fault> {
        let blocks = context.header.blocks().filter(|block| !block.is_own());
        let mut tallies =
            blocks.map(|block| block.payload().cast()).chain([context.keeper_tally()]);
        tallies.try_fold(0, |free, tally| {
            // SAFETY: each ordinary block starts with a tally.
            let (live, (start, end)) = unsafe { (tally.as_ref().live.get(), context.span(tally)) };
            let unused = round_down(end - start.addr().get(), GRAIN).checked_sub(live);
            Ok(free + unused.filter(|_| live.is_multiple_of(GRAIN)).ok_or(Fault::BlockCount)?)
        })
    }
}

impl Context<Generation> {
    #[inline(always)]
    fn keeper_tally(&self) -> NonNull<Tally> {
        NonNull::from(&self.state.keeper)
    }

    /// Where a block's chunks start and end.
    ///
    /// # Safety
    /// `tally` meets the invariant of `State`.
    #[inline]
    unsafe fn span(&self, tally: NonNull<Tally>) -> (NonNull<u8>, usize) {
        if tally == self.keeper_tally() {
            return (self.header.start, self.header.keeper_end);
        }
        // SAFETY: any other tally is a block's payload.
        unsafe { (tally.cast().add(TALLY), Block::of_payload(tally.cast()).end()) }
    }

    /// Counts a chunk into the current block, and returns it.
    ///
    /// # Safety
    /// The `stride` bytes at `chunk` were just cut at the cursor.
    #[inline(always)]
    unsafe fn enrol(&self, chunk: NonNull<u8>, stride: usize) -> NonNull<u8> {
        let tally = self.state.current.get();
        // SAFETY: the caller's promise, and the invariant.
        unsafe {
            hooks::store(word(chunk, stride), tally);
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
        let tally = unsafe { hooks::load(word(chunk, stride)) };
        // SAFETY: the invariant.
        let live = &unsafe { tally.as_ref() }.live;
        live.set(live.get() - stride);
        if live.get() == 0 {
            // SAFETY: the block has just become empty.
            unsafe { self.emptied(tally) };
        }
    }

    /// Rewinds, keeps or releases a block.
    ///
    /// # Safety
    /// `tally` meets the invariant. Its block has no live chunk, and is not a spare.
    #[cold]
    #[inline(never)]
    unsafe fn emptied(&self, tally: NonNull<Tally>) {
        if tally == self.state.current.get() {
            // SAFETY: the caller's promise.
            unsafe { self.make_current(tally) };
        } else if tally != self.keeper_tally() {
            let mut others = self.state.spares.replace(Some(tally));
            if let Some(older) = others.filter(|_| !self.header.has(bit::NO_GROW)) {
                // SAFETY: a spare is an ordinary block with no live chunk, and it leaves the list.
                unsafe {
                    others = older.as_ref().next_spare.get();
                    self.header.release(Block::of_payload(older.cast()));
                }
            }
            // SAFETY: the caller's promise.
            unsafe { tally.as_ref() }.next_spare.set(others);
        }
    }

    /// # Safety
    /// As for `emptied`.
    #[inline]
    unsafe fn make_current(&self, tally: NonNull<Tally>) {
        self.state.current.set(tally);
        // SAFETY: the caller's promise.
        unsafe {
            let (start, end) = self.span(tally);
            self.header.aim(start, end);
        }
    }

    #[inline(never)]
    fn alloc_slow(&self, layout: Layout, no_grow: bool) -> Result<NonNull<u8>> {
        let header = &self.header;
        if layout.size() == 0 {
            return Ok(dangling(layout.align()));
        }
        let (stride, large) = (stride(layout.size()), header.is_large(layout));
        let in_reach = !large || header.in_keeper(header.cursor.get());
        let chunk = match in_reach.then(|| header.cut_aligned(stride, layout.align())).flatten() {
            Some(chunk) => chunk,
            None if large => return header.alloc_own(layout.size(), layout.align(), no_grow),
            None => {
                self.refill(self::stride(padded_size(layout)), no_grow)?;
                header.cut_aligned(stride, layout.align()).ok_or(AllocError::OutOfMemory)?
            }
        };
        // SAFETY: the chunk was just cut, with this stride.
        Ok(unsafe { self.enrol(chunk, stride) })
    }

    /// Moves the cursor to an empty block with room for `need` bytes.
    #[cold]
    fn refill(&self, need: usize, no_grow: bool) -> Result<()> {
        let (header, state) = (&self.header, &self.state);
        let fits = |tally| {
            // SAFETY: given only tallies from the state.
            let (start, end) = unsafe { self.span(tally) };
            end - start.addr().get() >= need
        };
        let old = state.current.get();
        let new = if state.keeper.live.get() == 0
            && old != self.keeper_tally()
            && fits(self.keeper_tally())
        {
            self.keeper_tally()
        } else if let Some(spare) = state.spares.get().filter(|&spare| fits(spare)) {
            // SAFETY: the invariant.
            state.spares.set(unsafe { spare.as_ref() }.next_spare.get());
            spare
        } else {
            self.grow(need, no_grow).map_err(|error| header.refuse(error))?
        };
        // SAFETY: `new` is empty, and no longer a spare.
        unsafe { self.make_current(new) };
        // SAFETY: the invariant.
        let left = unsafe { old.as_ref() };
        if left.live.get() == 0 && old != self.keeper_tally() {
            if no_grow {
                left.next_spare.set(state.spares.replace(Some(old)));
            } else {
                // SAFETY: the block is empty, and was current, so it is no spare.
                unsafe { self.emptied(old) };
            }
        }
        Ok(())
    }

    fn grow(&self, need: usize, no_grow: bool) -> Result<NonNull<Tally>> {
        let tally = self.header.grow(TALLY + need, no_grow)?.payload();
        hooks::open(tally, TALLY);
        // SAFETY: the block is new, and has room for a tally.
        unsafe { tally.cast().write(Tally::new()) };
        Ok(tally.cast())
    }

    /// # Safety
    /// As for `Cutter::free`.
    #[inline(never)]
    unsafe fn free_slow(&self, chunk: NonNull<u8>, layout: Layout) {
        let header = &self.header;
        if layout.size() == 0 {
            return;
        }
        if header.is_large(layout) && !header.in_keeper(chunk) {
            // SAFETY: a large chunk outside the keeper has a block of its own.
            unsafe { header.free_own(chunk, layout.size()) }
        } else {
            // SAFETY: any other chunk has a word.
            unsafe { self.withdraw(chunk, stride(layout.size())) }
        }
    }
}

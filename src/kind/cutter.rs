//! What a way of cutting chunks implements.
//!
//! A cutter never calls a source. Each of its steps works within the blocks that the context has,
//! says what block it needs, or hands back blocks that have left. The `driver` calls the source
//! between the steps. So a shared context can hold its lock for just the steps, and a source that
//! comes back into the tree always finds it whole.

use crate::base::arith::{GRAIN, WORD, round_up};
use crate::base::error::Result;
use crate::base::fault::Fault;
use crate::base::poison;
use crate::raw::audit::Audit;
use crate::raw::blocks::{Blocks, Lifted, Need, Outgoing};
use crate::raw::cursor::Cursor;
use crate::raw::header::Header;
use crate::raw::source_ref::Grant;
use core::{alloc::Layout, mem::offset_of, ptr::NonNull};

/// The start of a keeper: a header, and the state of its cutter.
///
/// Invariant: the header's status names `C`.
#[repr(C)]
pub(crate) struct Body<C: Cutter> {
    header: Header,
    state: C::State,
}

impl<C: Cutter> Body<C> {
    /// The bytes that it takes of a keeper, in whole words even where a word needs no alignment.
    pub const SIZE: usize = {
        assert!(align_of::<Self>() <= GRAIN);
        round_up(size_of::<Self>(), WORD)
    };

    /// # Safety
    /// The header's status names `C`.
    #[inline(always)]
    pub unsafe fn around(header: &Header) -> &Self {
        // SAFETY: the state follows the header, and `pointer` has the provenance of both.
        unsafe { header.pointer().cast().as_ref() }
    }

    pub(super) const STATE_OFFSET: usize = offset_of!(Self, state);

    /// Where `Cutter::init` writes the state.
    #[inline(always)]
    pub(super) fn state_place(body: NonNull<Self>) -> *mut C::State {
        body.as_ptr().wrapping_byte_add(Self::STATE_OFFSET).cast()
    }

    #[inline(always)]
    pub fn header(&self) -> &Header {
        &self.header
    }

    #[inline(always)]
    pub(super) fn state(&self) -> &C::State {
        &self.state
    }

    #[inline(always)]
    pub fn blocks(&self) -> &Blocks {
        self.header.blocks()
    }

    #[inline(always)]
    pub(super) fn cursor(&self) -> &Cursor {
        C::cursor(self)
    }
}

/// What a cutter is told when a context is created.
#[derive(Clone, Copy)]
pub(crate) struct InitArgs {
    /// The layout given to `Config::slab`.
    pub chunk: Layout,
    /// For a cutter that merges, the length up to which its table is to tell runs apart.
    pub longest_run: usize,
    /// Chunks will be freed in about the order of their allocation.
    pub is_queue: bool,
}

/// A request to resize a chunk. Neither size is zero, and the alignments are equal or both at most
/// `GRAIN`.
#[derive(Clone, Copy)]
pub(crate) struct Resize {
    pub old: Layout,
    pub new: Layout,
    /// If the chunk is shrinking, it cannot be copied instead.
    pub must_shrink_in_place: bool,
    /// The cutter may move the chunk's bytes itself, since no lock is held and nothing is to be wiped.
    pub may_slide: bool,
}

impl Resize {
    /// Tells the checking tools of the bytes that a shrinking chunk gives up.
    #[inline(always)]
    pub fn close_tail(self, chunk: NonNull<u8>) {
        poison::close_tail(chunk, self.new.size(), self.old.size());
    }

    /// The old size and the new one, rounded up to `GRAIN`.
    #[inline(always)]
    pub fn rounded(self) -> (usize, usize) {
        (round_up(self.old.size(), GRAIN), round_up(self.new.size(), GRAIN))
    }
}

/// What a cutter made of a request to resize a chunk.
pub(crate) enum Resized {
    /// The chunk now has the new layout and this place, and what it gave up has been closed.
    At(NonNull<u8>),
    /// The chunk is alone in this block, which the source should resize. `put_back` is called next.
    WithBlock(Lifted),
    /// The chunk must be copied.
    No,
}

/// A way of cutting chunks.
///
/// Every chunk that it is given has its block's provenance. No layout has size zero, except in the
/// two fast paths. Those are inlined shortcuts, which a caller is free to leave out.
pub(crate) trait Cutter: Sized + 'static {
    /// Follows the header in the keeper. Anything in it that changes is in a cell.
    type State;

    /// Whether it uses the engine, whose heads follow the state and whose sentinel precedes the
    /// payload.
    const MERGES: bool = false;

    /// Whether a caller that does not know the kind has its fast paths inlined.
    const IS_INLINED_FOR_ANY: bool = false;

    /// Checks a `Config`'s chunk, before any memory is acquired.
    const VET: Option<fn(Layout) -> Result<()>> = None;

    /// Writes the state.
    ///
    /// # Safety
    /// `body` has the provenance of its keeper, and a new header whose status names this cutter.
    /// The keeper's reserved bytes cover what it needs, and `VET` has passed the chunk.
    unsafe fn init(body: NonNull<Body<Self>>, args: InitArgs);

    /// Forgets every chunk.
    ///
    /// # Safety
    /// No chunk is used again. Only the keeper is left.
    unsafe fn reset(body: &Body<Self>);

    #[inline(always)]
    fn cursor(body: &Body<Self>) -> &Cursor {
        body.header().cursor()
    }

    /// Allocates a chunk in the common case, and changes nothing otherwise.
    fn alloc_fast(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>>;

    /// Allocates a chunk in the blocks that the context has.
    fn alloc_held(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>>;

    /// The block for a chunk that `alloc_held` had no room for, unless none could be that large.
    fn need(body: &Body<Self>, layout: Layout) -> Option<Need>;

    /// Takes in a block, and allocates a chunk in it.
    ///
    /// # Safety
    /// The block was granted for what `need` gave for this layout, and has been admitted.
    unsafe fn alloc_in(body: &Body<Self>, block: Grant, layout: Layout) -> NonNull<u8>;

    /// Tries once more, and harder, when there is no block to be had. In a shared context, another
    /// CPU may also have made room since `alloc_held`.
    #[inline(always)]
    fn alloc_last_resort(_body: &Body<Self>, _layout: Layout) -> Option<NonNull<u8>> {
        None
    }

    /// Frees a chunk in the common case, and says whether it did.
    ///
    /// # Safety
    /// As for `free`, if the result is `true`.
    unsafe fn free_fast(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) -> bool;

    /// # Safety
    /// `chunk` is a live chunk of this context with this layout, and is not used again.
    unsafe fn free(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout, out: &mut Outgoing);

    /// Changes a chunk's size without copying it, if it can. It always can if that must shrink in place.
    ///
    /// # Safety
    /// `chunk` is a live chunk of this context with the layout `resize.old`, and the request is as
    /// `Resize` describes.
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized;

    /// Takes back the block that `resize` lifted, and returns its chunk, which now has `layout` and
    /// takes `len` bytes.
    ///
    /// # Safety
    /// `now` is that block, or what the source made of it. `len` is one of the lifted block's two,
    /// and there is room for it.
    #[inline(always)]
    unsafe fn put_back(
        body: &Body<Self>,
        lifted: &Lifted,
        now: Grant,
        len: usize,
        _layout: Layout,
    ) -> NonNull<u8> {
        // SAFETY: a cutter that lifts other blocks than own ones has its own method.
        unsafe { body.blocks().put_back_own(lifted, now, len) }
    }

    /// Retires the empty blocks that it keeps in reserve, in a bounded number of steps.
    #[inline(always)]
    fn retire_spares(_body: &Body<Self>, _out: &mut Outgoing) {}

    /// Whether a refusal is to be followed by a `trim`, since it may have empty blocks that only that finds.
    #[inline(always)]
    fn may_gain_by_trim(_body: &Body<Self>) -> bool {
        false
    }

    /// Retires every block that has no live chunk.
    fn trim(body: &Body<Self>, out: &mut Outgoing);

    /// Retires the blocks that a list went through before memory ran out, if `free` has not.
    #[inline(always)]
    fn tidy(_body: &Body<Self>, _out: &mut Outgoing) {}

    /// Examines the state, and returns the free bytes that are not at the cursor.
    fn survey(body: &Body<Self>, audit: &mut Audit<'_>) -> core::result::Result<usize, Fault>;
}

/// For the cutters that tell a chunk with a block of its own by its size and its address. Such a
/// chunk takes its size, rounded up to `GRAIN`.
impl<C: Cutter> Body<C> {
    #[inline(always)]
    pub(super) fn need_own(layout: Layout) -> Option<Need> {
        Need::own(round_up(layout.size(), GRAIN), layout)
    }

    /// # Safety
    /// As for `Cutter::alloc_in`, where the need was `need_own`.
    #[inline(always)]
    pub(super) unsafe fn alloc_in_own(&self, block: Grant, layout: Layout) -> NonNull<u8> {
        // SAFETY: the block has room for this and its record.
        unsafe { self.blocks().link_own(block, layout.align(), round_up(layout.size(), GRAIN)) };
        block.cast()
    }
}

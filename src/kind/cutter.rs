//! What a kind implements.

use crate::base::arith::{self, GRAIN};
use crate::base::error::Result;
use crate::base::fault::Fault;
use crate::raw::audit::Audit;
use crate::raw::blocks::{Blocks, Terms};
use crate::raw::cursor::Cursor;
use crate::raw::header::Header;
use crate::raw::ops::{self, Ops, Resize, Resized};
use core::{alloc::Layout, mem::transmute, ptr::NonNull};

/// How a context cuts chunks: [`AllocSet`](crate::AllocSet), [`Slab`](crate::Slab),
/// [`Generation`](crate::Generation), [`Bump`](crate::Bump), or [`AnyKind`](crate::AnyKind) for one
/// that is decided at run time.
///
/// Every kind serves every [`Layout`]. The trait is sealed.
#[expect(private_bounds, reason = "seals the trait, and keeps the supertrait's methods private")]
pub trait Kind: Cutter {}

/// The start of a keeper: a header, and the state of its kind.
///
/// Invariant: the header's tag names `K`. Or else `K` is `AnyKind`, and the header has its table.
#[repr(C)]
pub(crate) struct Body<K: Cutter> {
    header: Header,
    state: K::State,
}

impl<K: Cutter> Body<K> {
    /// The bytes that it takes of a keeper.
    pub const SIZE: usize = {
        assert!(align_of::<Self>() <= GRAIN);
        arith::round_up(size_of::<Self>(), GRAIN)
    };

    /// # Safety
    /// The header meets the invariant for `K`.
    #[inline(always)]
    pub(super) unsafe fn around(header: &Header) -> &Self {
        // SAFETY: the state follows the header, and `pointer` has the provenance of both.
        unsafe { header.pointer().cast().as_ref() }
    }

    /// Where `Cutter::init` writes the state.
    #[inline(always)]
    pub(super) fn state_place(body: NonNull<Self>) -> *mut K::State {
        body.as_ptr().wrapping_byte_add(core::mem::offset_of!(Self, state)).cast()
    }

    #[inline(always)]
    pub fn header(&self) -> &Header {
        &self.header
    }

    #[inline(always)]
    pub(super) fn state(&self) -> &K::State {
        &self.state
    }

    #[inline(always)]
    pub fn blocks(&self) -> &Blocks {
        self.header.blocks()
    }

    #[inline(always)]
    pub(super) fn cursor(&self) -> &Cursor {
        self.header.cursor()
    }
}

/// What a kind is told when a context is created.
#[derive(Clone, Copy)]
pub(crate) struct Birth {
    /// The layout given to `Config::slab`.
    pub chunk: Layout,
    /// Whether the context's memory can run out. Below 64 bits it always can.
    pub bounded: bool,
}

type Alloc<K> = fn(&Body<K>, Layout, Terms) -> Result<NonNull<u8>>;
type Free<K> = unsafe fn(&Body<K>, NonNull<u8>, Layout);
type Resizer<K> = unsafe fn(&Body<K>, NonNull<u8>, Resize) -> Resized;
type Reset<K> = unsafe fn(&Body<K>);

/// The operations of a kind.
///
/// `alloc_fast` and `free_fast` hold only the common case, and are inlined. The rest is one call, of
/// `alloc_slow` or `free_slow`. Every chunk that a kind is given has its block's provenance.
pub(crate) trait Cutter: Sized + 'static {
    /// Follows the header in the keeper. Anything in it that changes is in a `Cell`.
    type State;

    const NAME: &'static str;

    /// The bytes at the start of a keeper that the header and the state take, where memory is ample
    /// and where it is bounded.
    const AMPLE_SIZE: usize = Body::<Self>::SIZE;
    const BOUNDED_SIZE: usize = Body::<Self>::SIZE;

    /// Whether its default blocks are half the size of its default keeper where memory is bounded.
    const HALF_STEPS: bool = false;

    /// Whether `resize` never refuses a chunk that insists on shrinking.
    const ALWAYS_SHRINKS: bool = false;

    /// The bytes of its keeper that a shared context would like beside its state.
    const SHARED_EXTRA: usize = 0;

    /// What a header needs for calls through `&Context`. `None` if it has that already.
    const OPS: Option<&'static Ops> = Some(&Self::OWN_OPS);

    const OWN_OPS: Ops = {
        let (alloc, free): (Alloc<Self>, Free<Self>) = match Self::IN_SHORTCUT {
            true => (Self::alloc_slow, Self::free_slow),
            false => (Self::alloc_apart, Self::free_apart),
        };
        let (reset, resize): (Reset<Self>, Resizer<Self>) = (Self::reset, Self::resize);
        // SAFETY: a reference and a `NonNull` are passed alike, and the table's callers give it a
        // pointer to a body of this kind. Wrappers that cast it would cost a second call.
        unsafe {
            Ops {
                alloc: transmute::<Alloc<Self>, ops::Alloc>(alloc),
                free: transmute::<Free<Self>, ops::Free>(free),
                resize: transmute::<Resizer<Self>, ops::Resizer>(resize),
                reset: transmute::<Reset<Self>, ops::Reset>(reset),
            }
        }
    };

    /// Whether `AnyKind`'s fast paths do all that this kind's do, so that its table can go straight
    /// to the slow ones.
    const IN_SHORTCUT: bool = false;

    /// Checks a `Config`'s chunk, before any memory is acquired.
    #[inline(always)]
    fn vet(_chunk: Layout) -> Result<()> {
        Ok(())
    }

    /// Writes the state. The default suits a state of no size.
    ///
    /// # Safety
    /// `body` has the provenance of its keeper, and a new header. `vet` has passed the chunk, and
    /// the size that `birth` calls for is set aside.
    #[inline(always)]
    unsafe fn init(_body: NonNull<Body<Self>>, _birth: Birth) {
        const { assert!(size_of::<Self::State>() == 0) }
    }

    /// Forgets every chunk.
    ///
    /// # Safety
    /// No chunk is used again. Only the keeper is left, and the cursor is at its start.
    unsafe fn reset(body: &Body<Self>);

    /// Gives back every block that has no live chunk. `NO_GROW` is not set.
    fn trim(body: &Body<Self>);

    /// Called when `NO_GROW` has been set or cleared. Clearing it gives back the blocks that became
    /// empty under it.
    fn follow_no_grow(body: &Body<Self>) {
        if !body.blocks().is_frozen(Terms::empty()) {
            Self::trim(body);
        }
    }

    /// # Safety
    /// The context is new, and its memory is bounded. `extra` is `SHARED_EXTRA` unused bytes among
    /// the reserved ones of its keeper, aligned to `GRAIN`.
    unsafe fn take_extra(_body: &Body<Self>, _extra: NonNull<u8>) {}

    /// Gives up some speed for a shorter worst call, since the context is used under a lock. It is
    /// called after creation, and after each call that may have added a block.
    fn keep_calls_short(_body: &Body<Self>) {}

    /// Allocates a chunk in the common case, and changes nothing otherwise.
    fn alloc_fast(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>>;

    /// Allocates a chunk that `alloc_fast` did not. One of size zero takes no memory.
    fn alloc_slow(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>>;

    /// Frees a chunk in the common case, and says whether it did.
    ///
    /// # Safety
    /// As for `free`, if the result is `true`.
    unsafe fn free_fast(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) -> bool;

    /// # Safety
    /// As for `free`, and `free_fast` has refused the chunk.
    unsafe fn free_slow(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout);

    #[inline]
    fn alloc(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        match Self::alloc_fast(body, layout) {
            Some(chunk) => Ok(chunk),
            None => rejoin(Self::alloc_slow(body, layout, terms)),
        }
    }

    /// # Safety
    /// `chunk` is a live chunk of this context with this layout, and is not used again.
    #[inline]
    unsafe fn free(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the chunk goes to one of the two.
        unsafe {
            if !Self::free_fast(body, chunk, layout) {
                Self::free_slow(body, chunk, layout);
            }
        }
    }

    /// All of `alloc` as one call, for a caller that has not tried this kind's fast path.
    #[inline(never)]
    fn alloc_apart(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        Self::alloc_fast(body, layout).map_or_else(|| Self::alloc_slow(body, layout, terms), Ok)
    }

    /// # Safety
    /// As for `free`.
    #[inline(never)]
    unsafe fn free_apart(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the contract is the same.
        unsafe { Self::free(body, chunk, layout) }
    }

    /// Resizes a chunk where it is in the common case, and says whether it did.
    ///
    /// # Safety
    /// `chunk` is a live chunk of this context with the layout `old`.
    #[inline(always)]
    unsafe fn resize_fast(
        _body: &Body<Self>,
        _chunk: NonNull<u8>,
        _old: Layout,
        _new: Layout,
    ) -> bool {
        false
    }

    /// Changes a chunk's size without copying it, if it can.
    ///
    /// # Safety
    /// `chunk` is a live chunk of this context with the layout `resize.old`, and the request is as
    /// `Resize` describes.
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized;

    /// Examines the state, and returns the bytes that are free.
    fn survey(body: &Body<Self>, audit: &mut Audit<'_>) -> core::result::Result<usize, Fault>;
}

/// Passes a slow path's result back to an inlined caller.
///
/// Without the opaque step on the error, the compiler merges this result with the fast path's
/// `Ok`, and the caller then tests that `Ok` on every allocation: two more instructions on eight.
#[inline(always)]
fn rejoin(result: Result<NonNull<u8>>) -> Result<NonNull<u8>> {
    match result {
        Ok(chunk) => Ok(chunk),
        Err(error) => Err(core::hint::black_box(error)),
    }
}

//! How a context cuts chunks. Each kind has a file, and knows nothing of the others.

mod alloc_set;
mod any;
mod bump;
mod generation;
mod slab;

pub use alloc_set::AllocSet;
pub use any::AnyKind;
pub(crate) use any::{Ops, Tag};
pub use bump::Bump;
pub use generation::Generation;
pub use slab::Slab;

use crate::Context;
use crate::base::error::Result;
use crate::header::Header;
use core::{alloc::Layout, ptr::NonNull};

/// How a context cuts chunks: [`AllocSet`], [`Slab`], [`Generation`], [`Bump`], or [`AnyKind`]
/// for one that is decided at run time.
///
/// Every kind serves every [`Layout`]. The trait is sealed.
#[expect(private_bounds, reason = "seals the trait, and keeps the supertrait's methods private")]
pub trait Kind: Cutter {}

/// What `Cutter::resize` made of a chunk.
pub(crate) enum Resized {
    /// The chunk now has the new layout.
    InPlace,
    /// The chunk has a block of its own, and would have at the new size too.
    OwnBlock,
    /// The chunk must be copied.
    No,
}

impl Resized {
    #[inline(always)]
    fn in_place_if(done: bool) -> Self {
        if done { Self::InPlace } else { Self::No }
    }

    /// The answer for a chunk that has a block of its own, or would need one.
    #[inline(always)]
    fn if_large(header: &Header, chunk: NonNull<u8>, was: bool, will_be: bool) -> Option<Self> {
        let outside = (was || will_be) && !header.in_keeper(chunk);
        outside.then_some(if was && will_be { Self::OwnBlock } else { Self::No })
    }
}

/// Passes a slow path's result back to an inlined caller.
///
/// Without the opaque step on the error, the compiler merges this result with the fast path's
/// `Ok`, and the caller then tests that `Ok` on every allocation.
#[inline(always)]
fn rejoin(result: Result<NonNull<u8>>) -> Result<NonNull<u8>> {
    match result {
        Ok(chunk) => Ok(chunk),
        Err(error) => Err(core::hint::black_box(error)),
    }
}

/// The operations of a kind. `alloc` and `free` hold only the common case, and are inlined.
pub(crate) trait Cutter: Sized + 'static {
    /// Follows the header in the keeper. Anything in it that changes is in a `Cell`.
    type State;
    /// What `init` needs from the `Config`.
    type Shape;

    const NAME: &'static str;
    /// `None` for `AnyKind`, which uses its header's.
    const OPS: Option<&'static Ops>;

    /// Names the kind and checks the `Config`'s chunk, before any memory is acquired.
    fn shape(chunk: Layout) -> Result<(Tag, Self::Shape)>;

    /// Writes the state.
    ///
    /// # Safety
    /// `context` has the provenance of its keeper, and a new header.
    unsafe fn init(context: NonNull<Context<Self>>, shape: Self::Shape)
    where
        Self: Kind;

    /// Forgets every chunk.
    ///
    /// # Safety
    /// No chunk is used again. Only the keeper is left, and the cursor is at its start.
    unsafe fn reset(context: &Context<Self>)
    where
        Self: Kind;

    /// Gives back the empty blocks that `NO_GROW` made the kind keep.
    fn trim(_: &Context<Self>)
    where
        Self: Kind,
    {
    }

    fn alloc(context: &Context<Self>, layout: Layout, no_grow: bool) -> Result<NonNull<u8>>
    where
        Self: Kind;

    /// # Safety
    /// `chunk` is a live chunk of this context with this layout, and is not used again.
    unsafe fn free(context: &Context<Self>, chunk: NonNull<u8>, layout: Layout)
    where
        Self: Kind;

    /// Changes a chunk's size without moving it or entering the source, if it can.
    ///
    /// # Safety
    /// `chunk` is a live chunk of this context with the layout `old`. Neither size is zero, and
    /// the alignments are equal or both at most `GRAIN`.
    unsafe fn resize(
        context: &Context<Self>,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Resized
    where
        Self: Kind;
}

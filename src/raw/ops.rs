//! The table through which a header reaches a kind that it does not know.

use super::blocks::Terms;
use super::header::Header;
use crate::base::{error::Result, poison};
use core::{alloc::Layout, ptr::NonNull};

/// One kind's operations. Each is given a header of that kind, with the provenance of its keeper,
/// and has the contract of the kind's method of the same name.
pub struct Ops {
    pub alloc: Alloc,
    pub free: Free,
    pub resize: Resizer,
    pub reset: Reset,
}

pub type Alloc = unsafe fn(NonNull<Header>, Layout, Terms) -> Result<NonNull<u8>>;
pub type Free = unsafe fn(NonNull<Header>, NonNull<u8>, Layout);
pub type Resizer = unsafe fn(NonNull<Header>, NonNull<u8>, Resize) -> Resized;
pub type Reset = unsafe fn(NonNull<Header>);

/// A request to resize a chunk. Neither size is zero, and the alignments are equal or both at most
/// `GRAIN`.
#[derive(Clone, Copy)]
pub struct Resize {
    pub old: Layout,
    pub new: Layout,
    /// The chunk is shrinking, and there is no memory to copy it to.
    pub insist: bool,
    /// The kind may move the chunk's bytes itself, since no lock is held.
    pub may_slide: bool,
}

impl Resize {
    /// Tells the checking tools of the bytes that a shrinking chunk gives up.
    #[inline(always)]
    pub fn close_tail(self, chunk: NonNull<u8>) {
        poison::close_tail(chunk, self.new.size(), self.old.size());
    }
}

/// What a kind made of a request to resize a chunk.
pub enum Resized {
    /// The chunk now has the new layout.
    InPlace,
    /// The chunk now has the new layout and this place, and the kind has closed what it gave up.
    At(NonNull<u8>),
    /// The chunk has a block of its own, and would have at the new size too.
    OwnBlock,
    /// The chunk must be copied.
    No,
}

impl Resized {
    #[inline(always)]
    pub fn in_place_if(done: bool) -> Self {
        if done { Self::InPlace } else { Self::No }
    }

    /// The answer for a chunk that has a block of its own, or would need one. `was` and `will_be`
    /// say whether it is large at its old size and at its new one.
    #[inline(always)]
    pub fn if_large(header: &Header, chunk: NonNull<u8>, was: bool, will_be: bool) -> Option<Self> {
        let outside = (was || will_be) && !header.blocks().in_keeper(chunk);
        outside.then_some(if was && will_be { Self::OwnBlock } else { Self::No })
    }
}

//! Finding the block of a chunk that has no word.
//!
//! ```text
//! | chunk | chunk | chunk | chunk | Trailer | record |
//! ```
//!
//! Such a block starts with its first chunk, so that no padding is lost, and its `Slots` is in a
//! trailer. The trailers form a search tree by address.
//!
//! Blocks that were aligned to their size would need no search, but a source that is small or
//! fragmented often has no such place while it has plenty of memory.
//!
//! The tree is a treap: each trailer is above those of lower rank, and its rank is a hash of its
//! address. So the expected depth is logarithmic, with no rotations, recursion or stored balance.

use super::slots::Slots;
use core::{cell::Cell, ptr::NonNull};

/// The end of a block whose slots lie from `start` up to the trailer itself.
#[repr(C, align(8))]
pub struct Trailer {
    /// First, so that a pointer to either is a pointer to both.
    slots: Slots,
    start: NonNull<u8>,
    lower: Index,
    higher: Index,
}

impl Trailer {
    pub fn new(slots: Slots, start: NonNull<u8>) -> Self {
        Self { slots, start, lower: Index::new(), higher: Index::new() }
    }

    pub fn slots(&self) -> &Slots {
        &self.slots
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }
}

/// A tree of trailers, or a branch of one.
///
/// Invariant: each trailer in it is live, and the pointer has the provenance of its block.
pub struct Index(Cell<Option<NonNull<Trailer>>>);

/// Two rounds of mixing, since blocks are often evenly spaced, and one leaves a pattern in those.
fn rank(trailer: NonNull<Trailer>) -> u32 {
    let mix = |bits: u32| (bits ^ bits >> 15).wrapping_mul(0x9E37_79B1);
    mix(mix((trailer.addr().get() / align_of::<Trailer>()) as u32))
}

impl Index {
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    #[inline(always)]
    pub fn clear(&self) {
        self.0.set(None);
    }

    #[inline(always)]
    fn top(&self) -> Option<(NonNull<Trailer>, &Trailer)> {
        // SAFETY: a trailer in the tree is live.
        self.0.get().map(|top| (top, unsafe { top.as_ref() }))
    }

    /// The block that has a slot at `addr`.
    #[inline]
    pub fn find(&self, addr: usize) -> Option<NonNull<Trailer>> {
        let mut branch = self;
        loop {
            let (top, trailer) = branch.top()?;
            branch = match addr {
                _ if addr >= top.addr().get() => &trailer.higher,
                _ if addr < trailer.start.addr().get() => &trailer.lower,
                _ => return Some(top),
            };
        }
    }

    /// The first trailer above `addr`. It passes over any that is out of order, so that it ends
    /// even in a tree that a stray write has damaged.
    pub fn after(&self, addr: usize) -> Option<NonNull<Trailer>> {
        let (mut branch, mut found, mut bounds) = (self, None, 0..usize::MAX);
        while let Some((top, trailer)) = branch.top() {
            match top.addr().get() {
                at if !bounds.contains(&at) => break,
                at if at > addr => (branch, found, bounds.end) = (&trailer.lower, Some(top), at),
                at => (branch, bounds.start) = (&trailer.higher, at + 1),
            }
        }
        found
    }

    /// # Safety
    /// The trailer is new, has the provenance of its block, and stays live until it is removed or
    /// the tree is cleared.
    pub unsafe fn insert(&self, new: NonNull<Trailer>) {
        let mut branch = self;
        while let Some((top, trailer)) = branch.top().filter(|&(top, _)| rank(top) > rank(new)) {
            branch = if new < top { &trailer.lower } else { &trailer.higher };
        }
        // The new trailer takes over this branch, whose trailers are dealt out to its two sides.
        let rest = Self(Cell::new(branch.0.replace(Some(new))));
        // SAFETY: the new trailer is live.
        let Trailer { lower, higher, .. } = unsafe { new.as_ref() };
        let (mut lower, mut higher) = (lower, higher);
        while let Some(top) = rest.0.get() {
            // SAFETY: the trailer was in the tree.
            let trailer = unsafe { top.as_ref() };
            let (side, onward) = if top < new {
                (&mut lower, &trailer.higher)
            } else {
                (&mut higher, &trailer.lower)
            };
            side.0.set(Some(top));
            rest.0.set(onward.0.take());
            *side = onward;
        }
    }

    /// Takes a trailer out of the tree, if it is there.
    pub fn remove(&self, old: NonNull<Trailer>) {
        let mut branch = self;
        let (mut lower, mut higher) = loop {
            let Some((top, trailer)) = branch.top() else { return };
            if top == old {
                break (trailer.lower.0.get(), trailer.higher.0.get());
            }
            branch = if old < top { &trailer.lower } else { &trailer.higher };
        };
        // Its two sides are zipped together by rank, along the edges that faced it.
        while let (Some(low), Some(high)) = (lower, higher) {
            // SAFETY: both trailers are in the tree.
            let (top, side, onward) = unsafe {
                if rank(low) > rank(high) {
                    (low, &mut lower, &low.as_ref().higher)
                } else {
                    (high, &mut higher, &high.as_ref().lower)
                }
            };
            branch.0.set(Some(top));
            *side = onward.0.get();
            branch = onward;
        }
        branch.0.set(lower.or(higher));
    }
}

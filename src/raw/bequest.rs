//! What a tree remembers of the last context that grew and was then reset or deleted.
//!
//! Where memory is bounded, blocks are small, and a context for each request would go to the source
//! several times for the same memory that the last one has just given back. So its heir takes that
//! much in its first step. The heir is the next context to grow, if it has the same name and the same
//! keeper. Contexts that live side by side have different keepers, and so take only what they need.

use core::cell::Cell;

/// An heir passes on all that it took, used or not. So one bequest in this many is dropped, and the
/// next context finds its size afresh.
const RENEWAL: u8 = 16;

pub struct Bequest {
    /// Stands for the context's name and place.
    key: Cell<usize>,
    bytes: Cell<u16>,
    count: Cell<u8>,
}

impl Bequest {
    /// A build for size does without, which saves about 130 bytes of flash.
    pub const IS_KEPT: bool = !cfg!(memcx_small);

    #[inline(always)]
    pub const fn new() -> Self {
        Self { key: Cell::new(0), bytes: Cell::new(0), count: Cell::new(0) }
    }

    #[inline]
    pub fn leave(&self, key: usize, bytes: usize) {
        self.count.set(self.count.get().wrapping_add(1));
        self.key.set(if self.count.get().is_multiple_of(RENEWAL) { 0 } else { key });
        self.bytes.set(u16::try_from(bytes).unwrap_or(u16::MAX));
    }

    /// The bytes that were left for this key, or zero.
    #[inline]
    pub fn claim(&self, key: usize) -> usize {
        if self.key.get() == key { self.bytes.take().into() } else { 0 }
    }
}

//! What a tree remembers of the last context that grew and was then reset or deleted.
//!
//! Where memory is bounded, blocks are small, and a context for each request would go to the source
//! several times for the same memory that the last one has just given back. So the next context of
//! the same name takes that much in its first step. It is handed on once, so contexts that live side
//! by side cannot each take more than they need.

use core::cell::Cell;

/// An heir passes on all that it took, used or not. So one bequest in this many is dropped, and the
/// next context finds its size afresh.
const RENEWAL: u8 = 16;

pub struct Bequest {
    /// The address of the context's name.
    name: Cell<usize>,
    bytes: Cell<u16>,
    count: Cell<u8>,
}

impl Bequest {
    #[inline(always)]
    pub const fn new() -> Self {
        Self { name: Cell::new(0), bytes: Cell::new(0), count: Cell::new(0) }
    }

    #[inline]
    pub fn leave(&self, name: &'static str, bytes: usize) {
        self.count.set(self.count.get().wrapping_add(1));
        self.name.set(if self.count.get().is_multiple_of(RENEWAL) {
            0
        } else {
            name.as_ptr().addr()
        });
        self.bytes.set(u16::try_from(bytes).unwrap_or(u16::MAX));
    }

    /// The bytes that were left for this name, or zero.
    #[inline]
    pub fn claim(&self, name: &'static str) -> usize {
        if self.name.get() == name.as_ptr().addr() { self.bytes.take().into() } else { 0 }
    }
}

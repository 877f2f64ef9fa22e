//! Chunks with an alignment above `GRAIN`.
//!
//! ```text
//! outer chunk:  | skipped | chunk | Inset | slack |
//! ```
//!
//! Unless it is large, such a chunk sits inside a larger one. Skipping the cursor ahead would be
//! denser, but the lists could not find the chunk again.

use super::{Body, Classes, shortcut};
use crate::base::arith::{self, GRAIN, round_up};
use crate::base::{error::Result, poison};
use crate::raw::blocks::Terms;
use core::{alloc::Layout, ptr::NonNull};

/// Where a chunk is in its outer chunk. It follows the chunk, so that a large chunk has room for
/// one when it must shrink where it is.
#[derive(Clone, Copy)]
pub struct Inset {
    skipped: u32,
    /// The bytes of the outer chunk from the inner one's start on.
    rest: u32,
}

const _: () = assert!(size_of::<Inset>() == GRAIN);

impl Inset {
    /// The bytes that a chunk and its inset take.
    pub fn need(size: usize) -> usize {
        round_up(size, GRAIN) + GRAIN
    }

    /// For a chunk that starts its outer one, whose `len` is a class's size or less.
    pub fn flush(len: usize) -> Self {
        Self { skipped: 0, rest: len as u32 }
    }

    pub fn rest(self) -> usize {
        self.rest as usize
    }

    /// # Safety
    /// `chunk` is a live chunk of `size` bytes inside another.
    pub unsafe fn read(chunk: NonNull<u8>, size: usize) -> Self {
        // SAFETY: `write` put the inset there.
        unsafe { poison::load(chunk.add(round_up(size, GRAIN)).cast()) }
    }

    /// # Safety
    /// The inset is true of `chunk`, whose `size` bytes and the inset fit in `rest`.
    pub unsafe fn write(self, chunk: NonNull<u8>, size: usize) {
        debug_assert!(Self::need(size) <= self.rest());
        // SAFETY: the place is in the outer chunk, and past the inner one.
        unsafe { poison::store(chunk.add(round_up(size, GRAIN)).cast(), self) }
    }
}

impl Body<Classes> {
    #[inline(never)]
    pub(super) fn alloc_aligned(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let class = self.outer_class(layout).filter(|_| layout.align() > GRAIN);
        let Some(class) = class else { return self.alloc_large(layout, terms) };
        let plain = Layout::from_size_align(class.size(), GRAIN).ok();
        let outer = match plain.and_then(|plain| shortcut::alloc(self.header(), plain, false)) {
            Some(outer) => outer,
            None => self.alloc_class(class, terms)?,
        };
        let skipped = arith::padding(outer.addr().get(), layout.align());
        let inset = Inset { skipped: skipped as u32, rest: (class.size() - skipped) as u32 };
        // SAFETY: the outer chunk has a whole alignment to spare, and the skip is at least `GRAIN`
        // less than that, which leaves room for the inset.
        unsafe {
            inset.write(outer.add(skipped), layout.size());
            Ok(outer.add(skipped))
        }
    }

    /// # Safety
    /// As for `Cutter::free`, and the alignment is above `GRAIN`.
    #[inline(never)]
    pub(super) unsafe fn free_aligned(&self, chunk: NonNull<u8>, layout: Layout) {
        if self.outer_class(layout).is_none() {
            // SAFETY: a chunk with no outer one is large or empty.
            return unsafe { self.free_large(chunk, layout.size()) };
        }
        // SAFETY: the chunk is inside another, which its inset describes and which is given up.
        unsafe {
            let Inset { skipped, rest } = Inset::read(chunk, layout.size());
            let (outer, len) = (chunk.sub(skipped as usize), (skipped + rest) as usize);
            match self.class_of(len) {
                _ if self.cursor().uncut(outer, len) => {}
                Some(class) if class.size() == len => self.free_class(outer, class),
                _ => self.keep(outer, len),
            }
        }
    }
}

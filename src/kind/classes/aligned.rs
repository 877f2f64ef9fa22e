//! Chunks with an alignment above `GRAIN`.
//!
//! ```text
//! outer chunk:  | skipped | chunk | Inset | slack |
//! ```
//!
//! Unless it is large, such a chunk sits inside a larger one. Skipping the cursor ahead would be
//! denser, but the lists could not find the chunk again.

use super::{Body, Class, Classes};
use crate::base::arith::{self, GRAIN, round_up};
use crate::base::poison;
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

/// The chunk for `layout` in an outer one, which is that itself unless the alignment is above
/// `GRAIN`.
///
/// # Safety
/// `outer` is a new chunk of this class, which is the layout's `outer_class`.
#[inline(always)]
pub(super) unsafe fn inner_chunk(outer: NonNull<u8>, class: Class, layout: Layout) -> NonNull<u8> {
    if layout.align() <= GRAIN {
        return outer;
    }
    let skipped = arith::padding(outer.addr().get(), layout.align());
    let inset = Inset { skipped: skipped as u32, rest: (class.size() - skipped) as u32 };
    // SAFETY: the outer chunk has a whole alignment to spare, and the skip is at least `GRAIN` less
    // than that, which leaves room for the inset.
    unsafe {
        inset.write(outer.add(skipped), layout.size());
        outer.add(skipped)
    }
}

impl Body<Classes> {
    #[inline(never)]
    pub(super) fn take_aligned(&self, layout: Layout) -> Option<NonNull<u8>> {
        let Some(class) = self.outer_class(layout) else { return self.take_large(layout) };
        // SAFETY: the outer chunk is new.
        Some(unsafe { inner_chunk(self.take_class(class)?, class, layout) })
    }

    /// # Safety
    /// As for `Cutter::free`. The alignment is above `GRAIN`, and the layout has an `outer_class`.
    #[inline(never)]
    pub(super) unsafe fn free_inner(&self, chunk: NonNull<u8>, layout: Layout) {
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

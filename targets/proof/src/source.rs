//! A source that counts, fails on demand, and is no better aligned than it must be.

use core::{alloc::Layout, cell::Cell, ptr::NonNull};
use memcx::{AllocError, BlockSource, source::StaticArena};

static ARENA: StaticArena<{ 1024 * 1024 }> = StaticArena::new();

/// Grants exactly the size asked for, at an odd multiple of the alignment, full of junk.
#[derive(Default)]
pub struct Exact {
    pub held: Cell<usize>,
    pub acquires: Cell<usize>,
    pub failing: Cell<bool>,
}

/// The arena's block that holds a block of `layout`, one alignment in.
fn outer(layout: Layout) -> Option<Layout> {
    let size = layout.size().checked_add(layout.align())?;
    Layout::from_size_align(size, layout.align().checked_mul(2)?).ok()
}

// SAFETY: each block lies within a block of the arena, at a multiple of its alignment.
unsafe impl BlockSource for Exact {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.acquires.update(|count| count + 1);
        let outer = outer(layout).filter(|_| !self.failing.get()).ok_or(AllocError::OutOfMemory)?;
        let start = (&ARENA).acquire(outer)?.cast::<u8>();
        self.held.update(|held| held + layout.size());
        // SAFETY: the outer block is new, and has room for the offset and the size.
        unsafe {
            start.write_bytes(0xa5, outer.size());
            Ok(NonNull::slice_from_raw_parts(start.add(layout.align()), layout.size()))
        }
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        self.held.update(|held| held - layout.size());
        let outer = outer(layout).expect("a layout that was granted");
        // SAFETY: the caller's promise, so `acquire` got this outer block with this layout.
        unsafe { (&ARENA).release(block.sub(layout.align()), outer) };
    }
}

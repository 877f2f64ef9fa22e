//! Taking a chunk's own block out of its context for a while, so that the source can resize it with
//! no lock held.

use super::Blocks;
use crate::base::poison;
use crate::raw::supply::{Grant, expose};
use core::{alloc::Layout, ptr::NonNull};

/// An own block that is on no list. The limits are still charged for it.
pub struct Lifted {
    start: NonNull<u8>,
    layout: Layout,
    /// The bytes of its chunk, and where its record was.
    size: usize,
    offset: usize,
}

impl Lifted {
    /// The start of the block, and the layout that the source knows it by.
    pub fn extent(&self) -> (NonNull<u8>, Layout) {
        (self.start, self.layout)
    }
}

impl Blocks {
    /// Lifts the newest block, if `chunk` has it to itself. `resize_own` leaves a block the newest.
    ///
    /// # Safety
    /// `chunk` is live and has `size` bytes. It is given to no other method before `restore_own`.
    pub unsafe fn lift_own(&self, chunk: NonNull<u8>, size: usize) -> Option<Lifted> {
        // SAFETY: nothing is released here.
        let block = unsafe { self.iter() }.next()?;
        let (start, layout) =
            Some(block.extent()).filter(|it| it.0 == chunk && !block.is_pooled())?;
        // SAFETY: the block is on the list, and holds the chunk. The source may copy all of it.
        unsafe {
            self.remove(block);
            poison::reveal(start.add(size), layout.size() - size);
        }
        Some(Lifted { start, layout, size, offset: block.chunks().len() })
    }

    /// Puts a lifted block back, and returns its chunk, which has the size that it had.
    ///
    /// # Safety
    /// `now` is the block, or what the source made of it. It has kept the bytes up to the end of the
    /// record, and the limits are charged for it.
    pub unsafe fn restore_own(&self, lifted: Lifted, now: Grant) -> NonNull<u8> {
        expose(&now);
        // SAFETY: the block is on no list, and has room for the chunk and then the record.
        unsafe {
            poison::close(now.cast::<u8>().add(lifted.size), now.len() - lifted.size);
            self.add(now, lifted.layout.align(), lifted.offset);
        }
        now.cast()
    }
}

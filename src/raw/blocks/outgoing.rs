//! Blocks on their way back to the source.

use super::record::{Block, Link};
use crate::raw::scrub::scrub;
use crate::raw::source_ref::SourceRef;

/// The blocks that have left a context during one step. They go back after it, when the context is
/// whole and its lock is free.
///
/// Invariant: it owns a chain of unused blocks, which are linked by their `next` alone.
#[must_use]
pub struct Outgoing(pub(super) Link);

impl Outgoing {
    pub const NONE: Self = Self(None);

    /// # Safety
    /// The block is on no list, and nothing uses it again.
    #[inline(always)]
    pub(super) unsafe fn with(self, block: Block) -> Self {
        // SAFETY: the block is live, and is now this chain's.
        unsafe { block.next_place().write(self.0) };
        Self(Some(block))
    }

    #[inline(always)]
    pub fn take(&mut self) -> Self {
        Self(self.0.take())
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The number of blocks, and their bytes.
    pub fn census(&self) -> (usize, usize) {
        let blocks = core::iter::successors(self.0, |block| block.next());
        blocks.fold((0, 0), |(count, bytes), block| (count + 1, bytes + block.size()))
    }

    /// # Safety
    /// The blocks are this source's.
    #[inline(always)]
    pub unsafe fn release(mut self, source: SourceRef<'_>, wipe: bool) {
        while let Some(block) = self.0 {
            self.0 = block.next();
            let (start, layout) = block.extent();
            // SAFETY: the block is unused, its successor has been read, and `extent` gives what the
            // source granted.
            unsafe {
                scrub(start, layout.size(), wipe);
                source.release(start, layout);
            }
        }
    }
}

//! Resizing a chunk where it is.

use super::{Body, Merging, OWN, Runs};
use crate::engine::Span;
use crate::kind::cutter::Resized;
use crate::raw::blocks::ORDINARY_MAX;

impl Body<Merging> {
    /// Makes a chunk take `len` bytes, with the free memory above it or with its whole block.
    ///
    /// # Safety
    /// The span is a live chunk of this context, and `len` is a stride. If that is shorter, the
    /// rest is not used again.
    #[inline(always)]
    pub(super) unsafe fn resize(&self, chunk: Span, len: usize) -> Resized {
        let (blocks, cursor) = (self.blocks(), self.cursor_span());
        if len == chunk.len() {
            return Resized::At(chunk.start());
        }
        // SAFETY: a live chunk ends in its tag, which says whether it has a block of its own.
        if unsafe { Runs::tag(chunk.end()) } == OWN {
            // SAFETY: it has.
            return Resized::WithBlock(unsafe { blocks.lift_own(chunk.start(), chunk.len(), len) });
        }
        let is_newest = cursor.start() == chunk.end();
        // SAFETY: the chunk is a used span, and what is above it is in the same block.
        let (above, reach, alone_in) = unsafe {
            let above = if is_newest { cursor } else { Runs::run_above(chunk.end()) };
            let reach = Span::new(chunk.start(), chunk.len() + above.len());
            (above, reach, Self::block_around(reach))
        };
        // A block follows its only chunk if that has outgrown it, or leaves much of it free.
        let first = blocks.growth().first();
        let is_misfit = len > reach.len() || len < chunk.len() && reach.len() - len > first;
        let block =
            alone_in.filter(|_| is_misfit && len <= ORDINARY_MAX / 2 && !blocks.is_frozen());
        if block.is_none() && len > reach.len() {
            return Resized::No;
        }
        if is_newest {
            self.park();
        } else if above.len() != 0 {
            // SAFETY: it is a run, which the chunk takes over.
            unsafe { self.remove_run(above) };
        }
        if let Some(block) = block {
            // SAFETY: the block has only this chunk, and the table has forgotten the rest of it.
            return Resized::WithBlock(unsafe { blocks.lift(block, chunk.len(), len) });
        }
        // As in `free`, the cursor does not take over much of a large chunk.
        let keeps_cursor = is_newest && chunk.len() < len + first;
        // SAFETY: the chunk has taken what was above it, and has room for `len` now.
        Resized::At(unsafe { self.place(reach, len, if keeps_cursor { 0 } else { usize::MAX }) })
    }
}

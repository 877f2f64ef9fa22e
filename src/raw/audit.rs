//! Following a context's free lists when they may be damaged.

use super::blocks::Blocks;
use super::cursor::Cursor;
use crate::base::arith::GRAIN;
use core::ops::Range;

/// Decides whether the addresses on a context's free lists may be followed.
pub struct Audit<'b> {
    blocks: &'b Blocks,
    /// The last payload that held an address, and so the likeliest to hold the next.
    recent: Range<usize>,
    /// More free bytes than the context holds mean that a list loops.
    #[cfg(target_pointer_width = "64")]
    bytes_left: usize,
}

impl<'b> Audit<'b> {
    pub fn new(blocks: &'b Blocks) -> Self {
        let recent = blocks.keeper_start().addr().get()..blocks.keeper_end();
        Self {
            blocks,
            recent,
            #[cfg(target_pointer_width = "64")]
            bytes_left: blocks.held(),
        }
    }

    /// Whether the `len` bytes at `addr` are aligned, and where a block keeps its chunks.
    pub fn contains(&mut self, addr: usize, len: usize) -> bool {
        // One payload may start where another ends, so the address alone does not say which it is.
        let holds = |payload: &Range<usize>| {
            payload.start <= addr && payload.end.checked_sub(addr).is_some_and(|room| len <= room)
        };
        if !holds(&self.recent) {
            let Some(payload) = self.blocks.find_payload(holds) else { return false };
            self.recent = payload;
        }
        addr.is_multiple_of(GRAIN)
    }

    /// Whether a cursor's range is in one block.
    pub fn covers(&mut self, cursor: &Cursor) -> bool {
        let at = cursor.at().addr().get();
        cursor.end().checked_sub(at).is_some_and(|room| self.contains(at, room))
    }

    /// Like `contains`, and counts the bytes as free.
    #[cfg(target_pointer_width = "64")]
    pub fn accept(&mut self, addr: usize, len: usize) -> bool {
        let Some(left) = self.bytes_left.checked_sub(len) else { return false };
        self.bytes_left = left;
        self.contains(addr, len)
    }
}

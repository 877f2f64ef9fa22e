//! Verifying a subtree's bookkeeping.

use crate::base::arith::GRAIN;
use crate::base::fault::{Corruption, Fault};
use crate::base::list::FreeList;
use crate::header::Header;
use crate::{Context, Kind};
use core::{ops::Range, ptr::NonNull};

impl Corruption {
    pub(crate) fn new(header: &Header, fault: Fault) -> Self {
        Self { name: header.name, id: header.id(), fault }
    }
}

impl<K: Kind> Context<K> {
    /// Verifies the links, blocks, free lists and limits of this context and its descendants.
    ///
    /// With the `checks` feature it also verifies each live chunk's guard, and reports the first
    /// misuse of `free` or `realloc`, even in a descendant that has since been deleted.
    ///
    /// Takes constant stack, and time linear in the contexts, blocks and free chunks. But an
    /// AllocSet's free chunks are each looked up among its blocks, which at worst multiplies the two.
    ///
    /// # Errors
    /// The first fault found.
    pub fn check(&self) -> Result<(), Corruption> {
        // The walk follows a context's children only after it has yielded that context, so a
        // broken list is reported before it is followed.
        let mut held = 0_usize;
        // SAFETY: no user code runs.
        for (header, _) in unsafe { self.header.subtree() } {
            header.ledger.verify(header)?;
            header.verify().map_err(|fault| Corruption::new(header, fault))?;
            held = held.wrapping_add(header.held());
        }
        match self.header.own_limit() {
            Some(limit) if limit.held.get() != held => {
                Err(Corruption::new(&self.header, Fault::Limit))
            }
            _ => Ok(()),
        }
    }
}

impl Header {
    fn verify(&self) -> Result<(), Fault> {
        let ensure = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
        ensure(self.children.is_intact(), Fault::Tree)?;
        // SAFETY: no user code runs.
        for child in unsafe { self.children() } {
            ensure(child.parent.get() == Some(NonNull::from(self)), Fault::Tree)?;
            let above = child.own_limit().map_or(&child.limit, |own| &own.outer);
            ensure(above.get() == self.limit.get(), Fault::Limit)?;
        }
        let within =
            self.limit().is_none_or(|limit| (self.held()..=limit.max).contains(&limit.held.get()));
        ensure(within, Fault::Limit)?;
        ensure(self.blocks.is_intact(), Fault::BlockList)?;
        let grown = self.blocks().try_fold(0, |sum, block| block.size().checked_add(sum));
        ensure(grown == Some(self.grown.get()), Fault::BlockList)?;

        let mut audit = Audit::strict(self);
        let cursor = self.cursor.get().addr().get();
        let room = self.end.get().checked_sub(cursor);
        ensure(room.is_some_and(|room| audit.contains(cursor, room)), Fault::Cursor)?;
        self.survey(&mut audit).map(drop)
    }
}

/// Decides whether the addresses on a context's free lists may be followed.
pub(crate) struct Audit<'h> {
    header: &'h Header,
    /// The last range that held an address, and so the likeliest to hold the next.
    recent: Range<usize>,
    /// More free bytes than the context holds mean that a list loops.
    bytes_left: usize,
}

impl<'h> Audit<'h> {
    fn strict(header: &'h Header) -> Self {
        Self {
            header,
            recent: header.start.addr().get()..header.keeper_end,
            bytes_left: header.held(),
        }
    }

    /// Takes any address for one in a block, which spares the search.
    pub fn trusting(header: &'h Header) -> Self {
        Self { recent: 0..usize::MAX, ..Self::strict(header) }
    }

    /// Whether the `len` bytes at `addr` are aligned, and where a block keeps its chunks.
    pub fn contains(&mut self, addr: usize, len: usize) -> bool {
        let holds = |range: &Range<usize>| {
            range.start <= addr && addr <= range.end && len <= range.end - addr
        };
        if !holds(&self.recent) {
            let blocks = self.header.blocks().filter(|block| !block.is_own());
            let ranges = blocks.map(|block| block.payload().addr().get()..block.end());
            let Some(range) =
                [Self::strict(self.header).recent].into_iter().chain(ranges).find(holds)
            else {
                return false;
            };
            self.recent = range;
        }
        addr.is_multiple_of(GRAIN)
    }

    /// Like `contains`, and counts the bytes as free.
    pub fn accept(&mut self, addr: usize, len: usize) -> bool {
        let Some(left) = self.bytes_left.checked_sub(len) else { return false };
        self.bytes_left = left;
        self.contains(addr, len)
    }

    /// The bytes on a list of chunks of `size` bytes.
    pub fn free_list(&mut self, list: &FreeList, size: usize) -> Result<usize, Fault> {
        list.count(|addr| self.accept(addr, size)).map(|count| count * size).ok_or(Fault::FreeList)
    }
}

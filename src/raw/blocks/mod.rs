//! The blocks that a context holds, and the counts of them. Nothing here calls the source.

#![cfg_attr(
    not(target_pointer_width = "64"),
    allow(clippy::unnecessary_cast, reason = "`Narrow` is a word")
)]

mod lifted;
mod need;
mod outgoing;
mod record;
mod walk;

pub use lifted::Lifted;
pub use need::{Need, Purpose, Refusal};
pub use outgoing::Outgoing;
pub use record::{Block, FIRST, ORDINARY_MAX, OWN_RECORD, RECORD};

use super::growth::Growth;
use super::limit::{Chain, Limit};
use super::source_ref::Grant;
use super::status::{InitialStatus, Marks, Status};
use super::stored::StoredRef;
use crate::base::arith::{self, GRAIN, Narrow};
use crate::base::poison;
use crate::engine::Span;
use core::{alloc::Layout, cell::Cell, ptr::NonNull};
use record::Link;

/// A keeper that has been acquired and charged to its limits, before its header is written.
pub struct NewKeeper {
    /// Aligned to `GRAIN`.
    pub block: Grant,
    /// The bytes at its start that are not for chunks. A multiple of `GRAIN`, and at most its size.
    pub reserved: usize,
    /// The nearest limit, which is in this keeper or in an ancestor's.
    pub limit: Option<NonNull<Limit>>,
}

/// Invariants, which hold whenever code outside this crate runs:
///
/// - This is at the start of its keeper, a live block of the context's source that is aligned to
///   `GRAIN` and ends at `keeper_end`. `start` is within it, and aligned too.
/// - Each block on `list` is a live block of that source. `count` and `grown` cover those, and any
///   that are lent or lifted. The status has `NEEDS_TEARDOWN` if there are any.
/// - `stored` and `limit` outlive the context: each is in its keeper or in an ancestor's.
///
/// A block may lie inside a live chunk of this same context, since a router that is a source grants
/// chunks of its scope's context. So an address does not tell which block a chunk is in. It tells
/// only that a chunk in the keeper has no block of its own.
///
/// The fields that start at zero are kept apart, since the compiler would clear a long row of them
/// with `memset`, and so link that into a small program.
#[repr(C)]
pub struct Blocks {
    /// Where the keeper's chunks begin. It also carries the provenance of the whole keeper, which a
    /// reference to the header lacks.
    start: NonNull<u8>,
    keeper_end: usize,
    /// The nearest limit, this context's or an ancestor's.
    limit: Cell<Option<NonNull<Limit>>>,
    /// Every block but the keeper, newest first.
    list: Cell<Link>,
    growth: Growth,
    grown: Cell<usize>,
    /// The most that `grown` was before it last fell.
    peak: Cell<usize>,
    stored: StoredRef<'static>,
    /// It wraps round, and only figures depend on it.
    count: Cell<Narrow>,
    last_refused: Cell<Narrow>,
    /// The free bytes that are not at a cursor. The kind keeps this up to date, so that a report
    /// need not walk its lists.
    spare: Cell<usize>,
    status: Status,
}

/// The same address, with the provenance that was exposed when its block was acquired.
#[inline(always)]
fn exposed(ptr: NonNull<u8>) -> NonNull<u8> {
    // SAFETY: the address is that of a `NonNull`.
    unsafe { NonNull::new_unchecked(core::ptr::with_exposed_provenance_mut(ptr.addr().get())) }
}

impl Blocks {
    /// # Safety
    /// The result is written at the keeper's start before it is used. The stored source and the
    /// keeper's limit outlive the context.
    #[inline(always)]
    pub unsafe fn new(
        keeper: NewKeeper,
        stored: StoredRef<'_>,
        growth: Growth,
        status: InitialStatus,
    ) -> Self {
        let NewKeeper { block, reserved, limit } = keeper;
        debug_assert!(reserved.is_multiple_of(GRAIN) && reserved <= block.len());
        // SAFETY: the reserved bytes are within the keeper, and the source outlives the context.
        let (start, stored) =
            unsafe { (block.cast::<u8>().add(reserved), stored.extend_lifetime()) };
        poison::close(start, block.len() - reserved);
        Self {
            start,
            keeper_end: arith::end_of(block),
            limit: Cell::new(limit),
            list: Cell::new(None),
            growth,
            grown: Cell::new(0),
            peak: Cell::new(0),
            stored,
            count: Cell::new(0),
            last_refused: Cell::new(0),
            spare: Cell::new(0),
            status: status.status(),
        }
    }

    #[inline(always)]
    pub fn status(&self) -> &Status {
        &self.status
    }

    #[inline(always)]
    pub fn stored(&self) -> StoredRef<'_> {
        self.stored
    }

    #[inline(always)]
    pub fn growth(&self) -> Growth {
        self.growth
    }

    #[inline(always)]
    pub fn limits(&self) -> Chain<'_> {
        // SAFETY: the limit outlives this context.
        unsafe { Chain::at(self.limit.get()) }
    }

    /// The limit that is in this context's keeper.
    #[inline]
    pub fn own_limit(&self) -> Option<&Limit> {
        let reserved = self.keeper().addr().get()..self.start.addr().get();
        self.limits().nearest().filter(|&limit| reserved.contains(&(&raw const *limit).addr()))
    }

    /// The limits that are the ancestors'.
    pub fn outer_limits(&self) -> Chain<'_> {
        self.own_limit().map_or(self.limits(), Limit::outer)
    }

    /// Replaces the limits that are the ancestors'. It moves no charge.
    ///
    /// # Safety
    /// The new limits outlive this context, and its own is not among them.
    pub unsafe fn set_outer_limits(&self, outer: Chain<'_>) {
        match self.own_limit() {
            // SAFETY: the record is in this keeper, so the new limits outlive it too.
            Some(own) => unsafe { own.set_outer(outer) },
            None => self.limit.set(outer.pointer()),
        }
    }

    /// The keeper's first byte, with the provenance of all of it.
    #[inline(always)]
    pub fn keeper(&self) -> NonNull<u8> {
        let this = NonNull::from(self).cast();
        // The compiler does not see that `with_addr` gives the same address, and computes it.
        if cfg!(miri) { self.start.with_addr(this.addr()) } else { exposed(this) }
    }

    /// The layout to release the keeper with.
    #[inline(always)]
    pub fn keeper_layout(&self) -> Layout {
        // SAFETY: the source granted this size at this alignment.
        unsafe { Layout::from_size_align_unchecked(self.keeper_size(), GRAIN) }
    }

    #[inline(always)]
    pub fn keeper_size(&self) -> usize {
        self.keeper_end - self.keeper().addr().get()
    }

    /// Where the keeper's chunks begin.
    #[inline(always)]
    pub fn keeper_start(&self) -> NonNull<u8> {
        self.start
    }

    #[inline(always)]
    pub fn keeper_end(&self) -> usize {
        self.keeper_end
    }

    /// The whole grains of the keeper that are for chunks.
    #[inline(always)]
    pub fn keeper_payload(&self) -> Span {
        let len = arith::round_down(self.keeper_end - self.start.addr().get(), GRAIN);
        // SAFETY: `start` is aligned, and has the keeper's provenance.
        unsafe { Span::new(self.start, len) }
    }

    #[inline(always)]
    pub fn in_keeper(&self, ptr: NonNull<u8>) -> bool {
        arith::is_within(ptr.addr().get(), self.keeper().addr().get(), self.keeper_size())
    }

    /// The bytes of all the blocks, the keeper included.
    #[inline]
    pub fn held(&self) -> usize {
        self.keeper_size() + self.grown.get()
    }

    /// The number of blocks, the keeper included.
    pub fn count(&self) -> usize {
        self.count.get() as usize + 1
    }

    pub fn last_refused(&self) -> usize {
        self.last_refused.get() as usize
    }

    pub fn peak(&self) -> usize {
        self.keeper_size() + self.grown.get().max(self.peak.get())
    }

    /// Lowers the peak to what is held, and that of the context's own limit.
    pub fn reset_peaks(&self) {
        self.peak.set(0);
        if let Some(limit) = self.own_limit() {
            limit.reset_peak();
        }
    }

    /// Gives a pointer to a chunk the provenance of its whole block.
    ///
    /// A pointer that a user gives back may cover only the chunk's payload. Each block's provenance
    /// is exposed when it is acquired, so this costs nothing. Miri's strict mode forbids that way,
    /// so under Miri it searches the blocks.
    #[inline(always)]
    pub fn recover(&self, chunk: NonNull<u8>) -> NonNull<u8> {
        if cfg!(miri) {
            return self.block_around(chunk).map_or(chunk, |block| block.with_addr(chunk.addr()));
        }
        exposed(chunk)
    }

    #[inline(always)]
    pub fn spare(&self) -> usize {
        self.spare.get()
    }

    #[inline(always)]
    pub fn set_spare(&self, bytes: usize) {
        self.spare.set(bytes);
    }

    /// This and `take_spare` wrap round, so that a step may make them in any order.
    #[inline(always)]
    pub fn add_spare(&self, bytes: usize) {
        self.spare.set(self.spare.get().wrapping_add(bytes));
    }

    #[inline(always)]
    pub fn take_spare(&self, bytes: usize) {
        self.spare.set(self.spare.get().wrapping_sub(bytes));
    }

    /// Whether `NO_GROW` keeps the context from its source, and so from retiring a block.
    #[inline(always)]
    pub fn is_frozen(&self) -> bool {
        self.status.any(Marks::NO_GROW)
    }

    /// Whether a block of `size` bytes is small enough to keep even when no chunk is live. Such a
    /// spare saves two calls of the source each time that the live chunks cross the end of a block.
    #[inline]
    pub fn is_small(&self, size: usize) -> bool {
        size / 2 <= self.growth.first()
    }

    /// Replaces the source, which has moved.
    ///
    /// # Safety
    /// It is the same source, and outlives the context. Nothing else refers to the header.
    #[inline(always)]
    pub unsafe fn set_stored(this: NonNull<Self>, stored: StoredRef<'_>) {
        // SAFETY: nothing else refers to the header, and the source outlives it.
        unsafe { (*this.as_ptr()).stored = stored.extend_lifetime() }
    }

    /// Counts blocks as held. It charges no limit.
    #[inline(always)]
    pub fn count_in(&self, blocks: usize, bytes: usize) {
        self.count.set(self.count.get().wrapping_add(blocks as Narrow));
        self.grown.set(self.grown.get() + bytes);
        self.status.set_needs_teardown();
    }

    /// Counts blocks as no longer held, and takes them off the limits. The peak is kept here, and
    /// not when blocks are added, since deleting a context never needs it.
    #[cfg_attr(not(memcx_small), inline(always))]
    pub fn count_out(&self, blocks: usize, bytes: usize) {
        self.peak.set(self.peak.get().max(self.grown.get()));
        self.count.set(self.count.get().wrapping_sub(blocks as Narrow));
        self.grown.set(self.grown.get() - bytes);
        self.limits().discharge(bytes);
    }

    /// Counts bytes that a resize in progress may add to a block, so that no other CPU takes their
    /// room. They raise a peak only if something else changes meanwhile.
    pub fn reserve(&self, bytes: usize) {
        self.grown.set(self.grown.get() + bytes);
        self.limits().reserve(bytes);
    }

    /// Counts a block as having a `new` size, and ends what was `reserved` for that.
    #[inline]
    pub fn recount(&self, old: usize, new: usize, reserved: usize) {
        let grown = self.grown.get() - reserved;
        self.peak.set(self.peak.get().max(grown));
        self.grown.set(grown - old + new);
        self.limits().recharge(old + reserved, new);
    }

    /// Puts an ordinary block on the list, and returns its payload.
    ///
    /// # Safety
    /// The block has been admitted or lifted as an ordinary one, and is on no list.
    #[inline(always)]
    pub unsafe fn link_ordinary(&self, granted: Grant) -> Span {
        // SAFETY: such a block has a size that suits a record. The list stays in its keeper.
        unsafe {
            let block = Block::new_ordinary(granted);
            block.link(NonNull::from(&self.list).cast());
            Span::new(
                granted.cast().add(record::HEAD),
                arith::round_down(granted.len() - RECORD, GRAIN),
            )
        }
    }

    /// Puts an own block on the list, with a payload of `len` bytes.
    ///
    /// # Safety
    /// The block has been admitted or lifted as an own one, and is on no list. It was asked for
    /// with this `align`, and has room for its record behind `len`, a multiple of `GRAIN`.
    #[cfg_attr(not(memcx_small), inline)]
    pub unsafe fn link_own(&self, granted: Grant, align: usize, len: usize) -> Block {
        // SAFETY: `Need::own` asks for at least `GRAIN`. The list stays in its keeper.
        unsafe {
            let block = Block::new_own(granted, align.max(GRAIN), len);
            block.link(NonNull::from(&self.list).cast());
            block
        }
    }

    /// Takes a block out of the context, to go back to the source.
    ///
    /// # Safety
    /// The block is on this context's list, and nothing uses it again.
    #[inline(always)]
    pub unsafe fn retire(&self, block: Block, out: &mut Outgoing) {
        // SAFETY: the contract is the same.
        *out = unsafe { self.retire_before(block, out.take()) };
    }

    /// `retire` by value, so that its caller can keep the chain in a register.
    ///
    /// # Safety
    /// As for `retire`.
    #[cfg_attr(not(memcx_small), inline(always))]
    unsafe fn retire_before(&self, block: Block, rest: Outgoing) -> Outgoing {
        self.count_out(1, block.size());
        // SAFETY: the block is on the list, and is unused.
        unsafe {
            block.unlink();
            rest.with(block)
        }
    }

    /// Frees a chunk that has a block of its own. Under `NO_GROW` the block stays, abandoned.
    ///
    /// # Safety
    /// `chunk` is this context's, takes `len` bytes of an own block, and has its provenance. It is
    /// not used again.
    #[inline(always)]
    pub unsafe fn free_own(&self, chunk: NonNull<u8>, len: usize, out: &mut Outgoing) {
        // SAFETY: the block is on the list, and held only this chunk.
        unsafe {
            let block = Block::of_own_chunk(chunk, len);
            if self.is_frozen() {
                block.abandon();
                self.add_spare(block.size());
            } else {
                self.retire(block, out);
            }
        }
    }

    /// Takes every block off the list, but leaves them counted.
    ///
    /// # Safety
    /// Nothing uses those blocks again, the cursor and the kind's state included.
    #[inline(always)]
    pub unsafe fn unlink_all(&self) -> Outgoing {
        Outgoing(self.list.take())
    }

    /// Retires every block but the keeper.
    ///
    /// # Safety
    /// As for `unlink_all`, and no block is lent or lifted.
    #[inline(always)]
    pub unsafe fn retire_all(&self) -> Outgoing {
        self.count_out(self.count() - 1, self.grown.get());
        self.set_spare(0);
        // SAFETY: nothing uses the blocks again.
        unsafe { self.unlink_all() }
    }
}

//! The blocks that a context holds, and all its dealings with its source and its limits.

mod lift;
mod own;
mod record;
mod reshape;
mod spare;
mod walk;

pub use lift::Lifted;

use super::growth::Growth;
use super::limit::{Chain, Limit};
use super::scrub::scrub;
use super::site::Site;
use super::status::{Marks, Seed, Status};
use super::supply::{Grant, Supply};
use crate::base::arith::{self, GRAIN};
use crate::base::error::{AllocError, Result};
use crate::base::{list::List, poison};
use core::{alloc::Layout, cell::Cell, ptr::NonNull};
use record::{Block, RECORD, Record};

bitflags::bitflags! {
    /// How one request may be served.
    #[derive(Clone, Copy)]
    pub struct Terms: u32 {
        /// It must not enter the source.
        const NO_GROW = 1;
        /// The caller has another way, so nothing counts a failure as a refusal.
        const TENTATIVE = 1 << 1;
        /// The chunk replaces a smaller one, and so may well grow again.
        const GROWING = 1 << 2;
    }
}

/// Invariants, which hold whenever code outside this crate runs:
///
/// - This is at the start of its keeper, a live block of `supply` that is aligned to `GRAIN` and
///   ends at `keeper_end`. `start` is within it, and aligned too.
/// - Each block on `list` is a live block of `supply`, and `grown` is their bytes. The status has
///   `EXTRAS` if there are any.
/// - `supply` and `limit` outlive the context: each is in its keeper or in an ancestor's.
///
/// A block may lie inside a live chunk of this same context, since a router that is a source grants
/// chunks of its scope's context. So an address does not tell which block a chunk is in. It tells
/// only that a chunk in the keeper is not from `alloc_own`.
///
/// The fields that start at zero come in pairs, which a wide store clears. A longer run of them
/// would link `memset` into a small program.
#[repr(C)]
pub struct Blocks {
    /// Where the keeper's chunks begin. It also carries the provenance of the whole keeper, which a
    /// reference to the header lacks.
    start: NonNull<u8>,
    keeper_end: usize,
    /// The nearest limit, this context's or an ancestor's.
    limit: Cell<Option<NonNull<Limit>>>,
    /// Every block but the keeper, newest first.
    list: List,
    growth: Growth,
    grown: Cell<usize>,
    /// The most that `grown` was before it last fell.
    peak: Cell<usize>,
    supply: Supply<'static>,
    status: Status,
}

/// Blocks that have left their context, and are yet to go back to its source.
#[must_use]
pub struct Detached(Block);

/// The same address, with the provenance that was exposed when its block was acquired.
#[inline(always)]
fn exposed(ptr: NonNull<u8>) -> NonNull<u8> {
    // SAFETY: the address is that of a `NonNull`.
    unsafe { NonNull::new_unchecked(core::ptr::with_exposed_provenance_mut(ptr.addr().get())) }
}

impl Blocks {
    /// The bytes of each block beside the keeper that are not payload.
    pub const OVERHEAD: usize = RECORD;

    /// # Safety
    /// `supply` granted the site's keeper, and the result is written at its start before it is
    /// used. The site's `reserved` is a multiple of `GRAIN`. The supply and the site's limit
    /// outlive the context.
    #[inline(always)]
    pub unsafe fn new(site: Site, supply: Supply<'_>, growth: Growth, seed: Seed) -> Self {
        debug_assert!(site.reserved.is_multiple_of(GRAIN) && site.reserved <= site.keeper.len());
        // SAFETY: the reserved bytes are within the keeper, and the supply outlives the context.
        let (start, supply) =
            unsafe { (site.keeper.cast::<u8>().add(site.reserved), supply.unbounded()) };
        poison::close(start, site.keeper.len() - site.reserved);
        Self {
            start,
            keeper_end: arith::end_of(site.keeper),
            limit: Cell::new(site.limit),
            list: List::new(),
            growth,
            grown: Cell::new(0),
            peak: Cell::new(0),
            supply,
            status: seed.status(),
        }
    }

    #[inline(always)]
    pub fn status(&self) -> &Status {
        &self.status
    }

    #[inline(always)]
    pub fn supply(&self) -> Supply<'_> {
        self.supply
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

    /// The part of the keeper that is for chunks.
    #[inline(always)]
    pub fn keeper_payload(&self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(self.start, self.keeper_end - self.start.addr().get())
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

    /// The bytes of the blocks beside the keeper.
    #[inline(always)]
    pub fn grown(&self) -> usize {
        self.grown.get()
    }

    pub fn peak(&self) -> usize {
        self.keeper_size() + self.grown.get().max(self.peak.get())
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

    /// Adds an ordinary block, and returns its payload, which has at least `least` bytes. If the
    /// source or a limit refuses the usual size, it tries smaller ones.
    #[inline(always)]
    pub fn grow(&self, least: usize, terms: Terms) -> Result<NonNull<[u8]>> {
        self.may_grow(terms)?;
        self.add_ordinary(least, self.next_block(least), terms).map(Block::payload)
    }

    /// The usual size of the next block, when its payload must have `least` bytes.
    #[inline]
    pub fn next_block(&self, least: usize) -> usize {
        self.growth.next_block(self.held(), least.saturating_add(RECORD))
    }

    /// Like `grow`, with the kind's own choice of the usual size.
    #[inline(always)]
    pub fn grow_by(&self, least: usize, usual: usize, terms: Terms) -> Result<NonNull<[u8]>> {
        self.may_grow(terms)?;
        self.add_ordinary(least, usual, terms).map(Block::payload)
    }

    /// Allocates a chunk in a block of its own, which is outside the keeper.
    #[inline(always)]
    pub fn alloc_own(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        self.may_grow(terms)?;
        self.add_own::<true>(layout, terms)
    }

    /// Like `alloc_own`, for a kind that does not tell such a chunk by its address.
    #[inline(always)]
    pub fn alloc_own_anywhere(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        self.may_grow(terms)?;
        self.add_own::<false>(layout, terms)
    }

    /// Whether a request on these terms must stay out of the source.
    #[inline(always)]
    pub fn is_frozen(&self, terms: Terms) -> bool {
        self.status.any(Marks::NO_GROW) | terms.contains(Terms::NO_GROW)
    }

    /// This is inlined before each call for a block, which keeps a refusal under `NO_GROW` short.
    #[inline(always)]
    pub fn may_grow(&self, terms: Terms) -> Result<()> {
        if self.is_frozen(terms) { Err(self.refuse(AllocError::WouldGrow, terms)) } else { Ok(()) }
    }

    /// Counts a failed request unless it was tentative, and passes its error on.
    #[inline(always)]
    pub fn refuse(&self, error: AllocError, terms: Terms) -> AllocError {
        if terms.contains(Terms::TENTATIVE) { error } else { self.status.refuse(error) }
    }

    #[cfg_attr(not(memcx_small), inline(never))]
    fn add_ordinary(&self, least: usize, usual: usize, terms: Terms) -> Result<Block> {
        let (need, mut size) = (least.saturating_add(RECORD), usual.min(self.limits().room()));
        let granted = loop {
            size = size.max(need);
            match self.acquire(
                size,
                Layout::new::<Record>(),
                if size > need { Terms::TENTATIVE } else { terms },
            ) {
                Err(_) if size > need => size /= 2,
                result => break result?,
            }
        };
        // SAFETY: the block is new, and has room for a record at its start.
        Ok(unsafe { self.add(granted, GRAIN, 0) })
    }

    #[cfg_attr(not(memcx_small), inline(never))]
    fn add_own<const OUTSIDE: bool>(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        // Not zero, or the record would be where an ordinary block has it.
        let size = arith::round_up(layout.size().max(1), GRAIN);
        let granted = self.acquire(size + RECORD, layout, terms)?;
        // SAFETY: the block is new, and has room for a record at `size`.
        let block = unsafe { self.add(granted, layout.align().max(GRAIN), size) };
        if OUTSIDE && self.in_keeper(granted.cast()) {
            // SAFETY: the block is on the list, and nobody has its chunk.
            return Err(unsafe { self.decline(block, terms) });
        }
        Ok(granted.cast())
    }

    /// # Safety
    /// As for `release_block`.
    #[cold]
    unsafe fn decline(&self, block: Block, terms: Terms) -> AllocError {
        // SAFETY: the contract is the same.
        unsafe { self.release_block(block) };
        self.refuse(AllocError::OutOfMemory, terms)
    }

    /// Acquires a block that is aligned as `like` is, and at least to `GRAIN`. It is charged to the
    /// limits, and closed to the checking tools.
    #[inline]
    fn acquire(&self, size: usize, like: Layout, terms: Terms) -> Result<Grant> {
        let align = like.align().max(GRAIN);
        if size > (isize::MAX as usize + 1) - align {
            return Err(self.refuse(AllocError::TooLarge, terms));
        }
        // SAFETY: the alignment is a power of two, and the size was just tested against it.
        let layout = unsafe { Layout::from_size_align_unchecked(size, align) };
        self.limits()
            .acquire(self.supply, layout, !terms.contains(Terms::TENTATIVE))
            .inspect(|granted| poison::close(granted.cast(), granted.len()))
            .map_err(|error| self.refuse(error, terms))
    }

    /// # Safety
    /// This context's source granted the block, which is as `Block::new` needs it.
    #[inline]
    unsafe fn add(&self, granted: Grant, align: usize, offset: usize) -> Block {
        self.grown.set(self.grown.get() + granted.len());
        self.status.note_extras();
        // SAFETY: each way to release a block takes it off the list first.
        unsafe { Block::new(granted, align, offset, &self.list) }
    }

    /// # Safety
    /// The block is on this context's list.
    #[inline(always)]
    unsafe fn remove(&self, block: Block) {
        // SAFETY: a block on the list is live.
        unsafe { block.node().as_ref().unlink() };
        self.count_out(block.size());
    }

    /// Takes bytes off `grown`. The peak is kept here, and not when blocks are added, since
    /// deleting a context never needs it.
    #[inline(always)]
    fn count_out(&self, bytes: usize) {
        self.peak.set(self.peak.get().max(self.grown.get()));
        self.grown.set(self.grown.get() - bytes);
    }

    /// The whole payload of an ordinary block.
    ///
    /// # Safety
    /// `start` is the start of a payload that `grow` gave, and its block is live.
    #[inline(always)]
    pub unsafe fn payload_from(start: NonNull<u8>) -> NonNull<[u8]> {
        // SAFETY: `grow` gives the payloads of ordinary blocks, with their provenance.
        unsafe { Block::of_payload(start) }.payload()
    }

    /// Gives an ordinary block back to the source.
    ///
    /// # Safety
    /// `start` is the start of a payload that this context's `grow` gave. Nothing uses it again.
    #[inline(always)]
    pub unsafe fn release(&self, start: NonNull<u8>) {
        // SAFETY: such a block is on the list until it is released.
        unsafe { self.release_block(Block::of_payload(start)) }
    }

    /// # Safety
    /// The block is on this context's list, and nothing uses it again.
    unsafe fn release_block(&self, block: Block) {
        // SAFETY: the block is on the list.
        unsafe { self.remove(block) };
        self.limits().discharge(block.size());
        // SAFETY: the block has left the list, and is unused.
        unsafe { self.hand_back_one(block, self.status.any(Marks::WIPE)) };
    }

    /// Gives back each of the `payloads` that `is_empty` picks.
    ///
    /// # Safety
    /// Nothing uses those again. `is_empty` neither adds nor releases a block.
    pub unsafe fn release_payloads(&self, mut is_empty: impl FnMut(NonNull<[u8]>) -> bool) {
        // SAFETY: the contract is the same.
        unsafe { self.release_where(&mut |block| block.is_pooled() && is_empty(block.chunks())) }
    }

    /// # Safety
    /// Nothing uses the blocks that `is_unused` picks, and it neither adds nor releases a block.
    unsafe fn release_where(&self, is_unused: &mut dyn FnMut(Block) -> bool) {
        // They are gathered first, since the list may change during a call of the source.
        let doomed = List::new();
        // SAFETY: only the latest item leaves the list, and nothing is released yet.
        for block in unsafe { self.iter() }.filter(|&block| is_unused(block)) {
            self.limits().discharge(block.size());
            // SAFETY: the block is on the context's list, and then only on `doomed`.
            unsafe {
                self.remove(block);
                doomed.push(block.node());
            }
        }
        // SAFETY: the blocks were this context's, which has forgotten them.
        unsafe {
            let blocks = doomed.first().map(|node| Detached(Block::of_node(node)));
            self.hand_back(blocks, self.status.any(Marks::WIPE));
        }
    }

    /// Forgets every block but the keeper, and takes them off the limits.
    ///
    /// # Safety
    /// Nothing uses those blocks again, the cursor and the kind's state included.
    #[inline(always)]
    pub unsafe fn detach_all(&self) -> Option<Detached> {
        self.limits().discharge(self.grown.get());
        self.count_out(self.grown.get());
        // SAFETY: the node was on the list, and its block lives until it is handed back.
        self.list.take().map(|node| Detached(unsafe { Block::of_node(node) }))
    }

    /// Like `detach_all` for a context that is being deleted, whose counts no longer matter.
    ///
    /// # Safety
    /// As for `detach_all`. The context is out of its tree, and its list is not read again.
    #[inline(always)]
    pub unsafe fn remains(&self) -> Option<Detached> {
        // SAFETY: the node is on the list.
        self.list.first().map(|node| Detached(unsafe { Block::of_node(node) }))
    }

    /// Gives detached blocks back to the source.
    ///
    /// # Safety
    /// They were this context's.
    #[inline(always)]
    pub unsafe fn hand_back(&self, blocks: Option<Detached>, wipe: bool) {
        let mut next = blocks.map(|Detached(first)| first);
        while let Some(block) = next {
            next = block.next();
            // SAFETY: a detached block is unused, and its successor has been read.
            unsafe { self.hand_back_one(block, wipe) };
        }
    }

    /// # Safety
    /// The block was this context's, and is not used again, even through a list.
    #[inline]
    unsafe fn hand_back_one(&self, block: Block, wipe: bool) {
        let (start, layout) = block.extent();
        // SAFETY: the block is unused, and `extent` gives what the source granted.
        unsafe {
            scrub(start, layout.size(), wipe);
            self.supply.release(start, layout);
        }
    }
}

//! The record of a limit, and the chain of them that a block is charged to.
//!
//! Limits as wrappers around the source would recurse, and `child_in` would escape them.

use super::growth::Growth;
use super::supply::{Grant, Reply, Supply};
use crate::base::error::{AllocError, Result};
use crate::source::contract::granted_layout;
use core::{alloc::Layout, cell::Cell, iter, ptr::NonNull};

/// Invariant: `outer` outlives this record. It is in the keeper of an ancestor.
pub struct Limit {
    max: Cell<usize>,
    /// The bytes of every block in the subtree.
    held: Cell<usize>,
    peak: Cell<usize>,
    /// The count, below `LOWERED`.
    refusals: Cell<u32>,
    outer: Cell<Option<NonNull<Limit>>>,
    calls: &'static Calls,
}

/// The limit has been lowered, and so may hold more than its `max`. A field of its own would add 8
/// bytes to each keeper that has a limit.
const LOWERED: u32 = 1 << 31;

/// What every context needs from its limits. It is reached through the record, so that a program
/// that creates no limit links none of it.
struct Calls {
    room: fn(&Limit) -> usize,
    scale: fn(&Limit, Growth) -> Growth,
    acquire: fn(&Limit, Supply<'_>, Layout, bool) -> Reply,
    recharge: fn(&Limit, usize, usize),
}

const CALLS: Calls = Calls {
    room: |nearest| nearest.chain().iter().fold(usize::MAX, |room, limit| room.min(limit.left())),
    scale: |nearest, growth| {
        growth
            .under_limit(nearest.chain().iter().fold(usize::MAX, |max, limit| max.min(limit.max())))
    },
    acquire: |nearest, supply, layout, counts| {
        Reply::pack(nearest.chain().acquire_charged(supply, layout, counts))
    },
    recharge: |nearest, old, new| {
        for limit in nearest.chain().iter() {
            limit.held.set(limit.held() - old + new);
            limit.peak.set(limit.peak().max(limit.held()));
        }
    },
};

impl Limit {
    /// # Safety
    /// The limits of `outer` outlive this one.
    #[inline]
    pub unsafe fn new(max: usize, outer: Chain<'_>) -> Self {
        let (held, peak, refusals) = (Cell::new(0), Cell::new(0), Cell::new(0));
        Self {
            max: Cell::new(max),
            held,
            peak,
            refusals,
            outer: Cell::new(outer.pointer()),
            calls: &CALLS,
        }
    }

    /// Moves a limit that has been charged once into its keeper. It goes field by field, since a
    /// copy of the whole would link `memcpy` into a small program.
    ///
    /// # Safety
    /// `place` is valid for a write, and the outer limits outlive it.
    #[inline(always)]
    pub unsafe fn move_to(self, place: NonNull<Self>) {
        // SAFETY: the outer limits are the same, and the record is written before it is borrowed.
        let moved = unsafe {
            place.write(Self::new(self.max(), self.outer()));
            place.as_ref()
        };
        moved.held.set(self.held());
        moved.peak.set(self.held());
    }

    #[inline(always)]
    pub fn max(&self) -> usize {
        self.max.get()
    }

    /// It may be below what is held.
    #[inline]
    pub fn set_max(&self, max: usize) {
        if max < self.max.replace(max) {
            self.refusals.update(|word| word | LOWERED);
        }
    }

    /// Whether it holds no more than it may, as far as can be told.
    pub fn is_kept(&self) -> bool {
        self.held() <= self.max() || self.refusals.get() & LOWERED != 0
    }

    #[inline(always)]
    pub fn held(&self) -> usize {
        self.held.get()
    }

    pub fn peak(&self) -> usize {
        self.peak.get()
    }

    pub fn refusals(&self) -> u32 {
        self.refusals.get() & !LOWERED
    }

    #[inline(always)]
    fn left(&self) -> usize {
        self.max().saturating_sub(self.held())
    }

    /// This limit, and those above it.
    #[inline(always)]
    pub fn chain(&self) -> Chain<'_> {
        Chain(Some(self))
    }

    /// The limits above this one.
    #[inline(always)]
    pub fn outer(&self) -> Chain<'_> {
        // SAFETY: the outer limit outlives this record.
        unsafe { Chain::at(self.outer.get()) }
    }

    /// # Safety
    /// The limits of `outer` outlive this one, which is not among them.
    pub unsafe fn set_outer(&self, outer: Chain<'_>) {
        self.outer.set(outer.pointer());
    }

    /// Counts a request that this limit refused.
    #[inline]
    pub fn refuse(&self) -> AllocError {
        self.refusals.update(|word| word + u32::from(self.refusals() < LOWERED - 1));
        AllocError::LimitExceeded
    }
}

/// The limits that cover a context, from the nearest outwards. There may be none.
#[derive(Clone, Copy)]
pub struct Chain<'a>(Option<&'a Limit>);

impl<'a> Chain<'a> {
    pub const NONE: Self = Self(None);

    /// # Safety
    /// `nearest` is live for `'a`.
    #[inline(always)]
    pub unsafe fn at(nearest: Option<NonNull<Limit>>) -> Self {
        // SAFETY: the limit is live for `'a`, and nothing borrows one mutably.
        Self(nearest.map(|limit| unsafe { limit.as_ref() }))
    }

    #[inline(always)]
    pub fn nearest(self) -> Option<&'a Limit> {
        self.0
    }

    #[inline(always)]
    pub fn pointer(self) -> Option<NonNull<Limit>> {
        self.0.map(NonNull::from)
    }

    #[inline(always)]
    fn iter(mut self) -> impl Iterator<Item = &'a Limit> {
        iter::from_fn(move || self.0.inspect(|limit| self = limit.outer()))
    }

    /// The most that can be charged.
    #[inline(always)]
    pub fn room(self) -> usize {
        self.0.map_or(usize::MAX, |limit| (limit.calls.room)(limit))
    }

    /// A source's default sizes, made to suit the tightest limit.
    #[inline(always)]
    pub fn scale(self, growth: Growth) -> Growth {
        self.0.map_or(growth, |limit| (limit.calls.scale)(limit, growth))
    }

    /// Whether any of the limits could refuse a block.
    pub fn is_finite(self) -> bool {
        self.iter().any(|limit| limit.max() != usize::MAX)
    }

    /// The nearest limit that has no room for `bytes`.
    #[inline]
    pub fn refuser(self, bytes: usize) -> Option<&'a Limit> {
        self.iter().find(|limit| limit.left() < bytes)
    }

    /// Acquires a block, and charges it. A limit that refuses counts that only if `counts`.
    #[inline(always)]
    pub fn acquire(self, supply: Supply<'_>, layout: Layout, counts: bool) -> Result<Grant> {
        match self.0 {
            None => supply.acquire(layout),
            Some(limit) => (limit.calls.acquire)(limit, supply, layout, counts).unpack(),
        }
    }

    #[inline(always)]
    fn acquire_charged(self, supply: Supply<'_>, layout: Layout, counts: bool) -> Result<Grant> {
        let mut refuser = self.refuser(layout.size());
        if refuser.is_none() {
            let block = supply.acquire(layout)?;
            // The source may have granted more than it was asked for.
            refuser = self.refuser(block.len());
            if refuser.is_none() {
                self.charge(block.len());
                return Ok(block);
            }
            // SAFETY: the block was just granted for this layout.
            unsafe { supply.release(block.cast(), granted_layout(block, layout)) };
        }
        Err(refuser.filter(|_| counts).map_or(AllocError::LimitExceeded, Limit::refuse))
    }

    #[inline(always)]
    pub fn charge(self, bytes: usize) {
        self.recharge(0, bytes);
    }

    #[inline(always)]
    pub fn discharge(self, bytes: usize) {
        self.recharge(bytes, 0);
    }

    /// Charges bytes that may yet be taken off again unused. They raise the peak only if something
    /// else is charged meanwhile.
    pub fn reserve(self, bytes: usize) {
        self.iter().for_each(|limit| limit.held.set(limit.held() + bytes));
    }

    /// Replaces a charge of `old` bytes with one of `new`.
    #[inline]
    pub fn recharge(self, old: usize, new: usize) {
        if let Some(limit) = self.0 {
            (limit.calls.recharge)(limit, old, new);
        }
    }
}

impl PartialEq for Chain<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.pointer() == other.pointer()
    }
}

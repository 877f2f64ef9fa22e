//! The record of a limit, and the chain of them that a block is charged to.
//!
//! Limits as wrappers around the source would recurse, and `child_in` would escape them.

use core::{cell::Cell, iter, ptr::NonNull};

/// Invariant: `outer` outlives this record. It is in the keeper of an ancestor.
pub struct Limit {
    max: Cell<usize>,
    /// The bytes of every block in the subtree.
    held: Cell<usize>,
    peak: Cell<usize>,
    /// The count, below `LOWERED`.
    refusals: Cell<u32>,
    outer: Cell<Option<NonNull<Limit>>>,
}

/// The limit has been lowered, and so may hold more than its `max`. A field of its own would add 8
/// bytes to each keeper that has a limit.
const LOWERED: u32 = 1 << 31;

impl Limit {
    /// A limit that holds a keeper of `held` bytes.
    ///
    /// # Safety
    /// The limits of `outer` outlive this one.
    #[inline(always)]
    pub unsafe fn new(max: usize, held: usize, outer: Chain<'_>) -> Self {
        let (max, held, peak) = (Cell::new(max), Cell::new(held), Cell::new(held));
        Self { max, held, peak, refusals: Cell::new(0), outer: Cell::new(outer.pointer()) }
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

    pub fn reset_peak(&self) {
        self.peak.set(self.held());
    }

    pub fn refusals(&self) -> u32 {
        self.refusals.get() & !LOWERED
    }

    #[inline(always)]
    fn left(&self) -> usize {
        self.max().saturating_sub(self.held())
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
    #[cfg_attr(not(memcx_small), inline)]
    pub fn room(self) -> usize {
        self.iter().fold(usize::MAX, |room, limit| room.min(limit.left()))
    }

    /// The lowest of the limits.
    #[inline]
    pub fn budget(self) -> usize {
        self.iter().fold(usize::MAX, |budget, limit| budget.min(limit.max()))
    }

    /// Whether any of the limits could refuse a block.
    pub fn is_finite(self) -> bool {
        self.iter().any(|limit| limit.max() != usize::MAX)
    }

    /// Has the nearest limit that has no room for `bytes` count a refusal, and says whether there is
    /// one.
    #[inline]
    pub fn count_refusal(self, bytes: usize) -> bool {
        let Some(limit) = self.iter().find(|limit| limit.left() < bytes) else { return false };
        limit.refusals.update(|word| word + u32::from(limit.refusals() < LOWERED - 1));
        true
    }

    /// Charges `bytes` if there is room, and says whether there was.
    #[inline(always)]
    pub fn try_charge(self, bytes: usize) -> bool {
        let has_room = bytes <= self.room();
        if has_room {
            self.charge(bytes);
        }
        has_room
    }

    #[inline(always)]
    pub fn charge(self, bytes: usize) {
        self.recharge(0, bytes);
    }

    #[inline(always)]
    pub fn discharge(self, bytes: usize) {
        self.iter().for_each(|limit| limit.held.set(limit.held() - bytes));
    }

    /// Charges bytes that may yet be taken off again unused. They raise the peak only if something
    /// else is charged meanwhile.
    pub fn reserve(self, bytes: usize) {
        self.iter().for_each(|limit| limit.held.set(limit.held() + bytes));
    }

    /// Replaces a charge of `old` bytes with one of `new`.
    #[cfg_attr(not(memcx_small), inline)]
    pub fn recharge(self, old: usize, new: usize) {
        for limit in self.iter() {
            limit.held.set(limit.held() - old + new);
            limit.peak.set(limit.peak().max(limit.held()));
        }
    }
}

impl PartialEq for Chain<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.pointer() == other.pointer()
    }
}

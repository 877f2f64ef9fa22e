//! The record of a limit, and the chain of them that a block is charged to.
//!
//! Limits as wrappers around the source would recurse, and `child_in` would escape them.

use crate::AllocError;
use core::{cell::Cell, iter, ptr::NonNull};

/// Invariant: `outer` is in an ancestor's keeper, and so outlives this record.
pub struct Limit {
    pub max: usize,
    /// The bytes of every block in the subtree; at most `max`.
    pub held: Cell<usize>,
    pub peak: Cell<usize>,
    pub refusals: Cell<u32>,
    pub outer: Cell<Option<NonNull<Limit>>>,
}

impl Limit {
    #[inline]
    pub fn new(max: usize, outer: Option<NonNull<Limit>>) -> Self {
        let (held, peak, refusals) = (Cell::new(0), Cell::new(0), Cell::new(0));
        Self { max, held, peak, refusals, outer: Cell::new(outer) }
    }

    #[inline(always)]
    fn outer(&self) -> Option<&Limit> {
        // SAFETY: the invariant.
        self.outer.get().map(|outer| unsafe { outer.as_ref() })
    }

    #[inline(always)]
    fn chain(mut next: Option<&Limit>) -> impl Iterator<Item = &Limit> {
        iter::from_fn(move || next.inspect(|limit| next = limit.outer()))
    }

    #[inline(always)]
    fn left(&self) -> usize {
        self.max.saturating_sub(self.held.get())
    }

    /// The most that can be charged to the chain.
    #[inline]
    pub fn room(nearest: Option<&Limit>) -> usize {
        Self::chain(nearest).fold(usize::MAX, |room, limit| room.min(limit.left()))
    }

    /// The nearest limit on the chain that has no room for `bytes`.
    #[inline]
    pub fn refuser(nearest: Option<&Limit>, bytes: usize) -> Option<&Limit> {
        Self::chain(nearest).find(|limit| limit.left() < bytes)
    }

    /// Counts a request that this limit refused.
    #[inline]
    pub fn refuse(&self) -> AllocError {
        self.refusals.set(self.refusals.get().saturating_add(1));
        AllocError::LimitExceeded
    }

    #[inline]
    pub fn charge(nearest: Option<&Limit>, bytes: usize) {
        for limit in Self::chain(nearest) {
            limit.held.set(limit.held.get() + bytes);
            limit.peak.set(limit.peak.get().max(limit.held.get()));
        }
    }

    #[inline]
    pub fn discharge(nearest: Option<&Limit>, bytes: usize) {
        for limit in Self::chain(nearest) {
            limit.held.set(limit.held.get() - bytes);
        }
    }
}

//! The record of a limit, and the chain of them that a block is charged to.
//!
//! Limits as wrappers around the source would recurse, and `child_in` would escape them.

use super::stored::{Reply, Source};
use crate::base::error::AllocError;
use crate::source::contract::granted_layout;
use core::{alloc::Layout, cell::Cell, iter, ptr::NonNull};

/// Invariant: `outer` is in an ancestor's keeper, and so outlives this record.
pub struct Limit {
    pub max: usize,
    /// The bytes of every block in the subtree; at most `max`.
    pub held: Cell<usize>,
    pub peak: Cell<usize>,
    pub refusals: Cell<u32>,
    pub outer: Cell<Option<NonNull<Limit>>>,
    calls: &'static Calls,
}

/// What every context needs from its limit. Reached through the record, so that a program that
/// creates no limit links none of it.
struct Calls {
    room: fn(&Limit) -> usize,
    acquire: fn(&Limit, Source, Layout, bool) -> Reply,
    discharge: fn(&Limit, usize),
}

const CALLS: Calls = Calls {
    room: |nearest| {
        Limit::chain(Some(nearest)).fold(usize::MAX, |room, limit| room.min(limit.left()))
    },
    acquire: Limit::acquire_charged,
    discharge: |nearest, bytes| {
        Limit::chain(Some(nearest)).for_each(|limit| limit.held.update(|held| held - bytes))
    },
};

impl Limit {
    #[inline]
    pub fn new(max: usize, outer: Option<NonNull<Limit>>) -> Self {
        let (held, peak, refusals) = (Cell::new(0), Cell::new(0), Cell::new(0));
        Self { max, held, peak, refusals, outer: Cell::new(outer), calls: &CALLS }
    }

    /// Field by field, since a copy of the whole would link `memcpy` into a small program.
    ///
    /// # Safety
    /// `place` is valid for a write.
    #[inline(always)]
    pub unsafe fn move_to(self, place: NonNull<Self>) {
        // SAFETY: the caller's promise. A new limit has refused nothing, and has just peaked.
        unsafe {
            place.write(Self::new(self.max, self.outer.get()));
            place.as_ref().held.set(self.held.get());
            place.as_ref().peak.set(self.held.get());
        }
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
    #[inline(always)]
    pub fn room(nearest: Option<&Limit>) -> usize {
        nearest.map_or(usize::MAX, |limit| (limit.calls.room)(limit))
    }

    /// The nearest limit on the chain that has no room for `bytes`.
    #[inline]
    pub fn refuser(nearest: Option<&Limit>, bytes: usize) -> Option<&Limit> {
        Self::chain(nearest).find(|limit| limit.left() < bytes)
    }

    /// Acquires a block, and charges it to this limit and those above.
    #[inline(always)]
    pub fn acquire(&self, source: Source, layout: Layout, last_try: bool) -> Reply {
        (self.calls.acquire)(self, source, layout, last_try)
    }

    fn acquire_charged(&self, source: Source, layout: Layout, last_try: bool) -> Reply {
        let mut refuser = Self::refuser(Some(self), layout.size());
        if refuser.is_none() {
            let block = match source.acquire(layout) {
                Ok(block) => block,
                refused => return Reply::pack(refused),
            };
            refuser = Self::refuser(Some(self), block.len());
            if refuser.is_none() {
                Self::charge(Some(self), block.len());
                return Reply::pack(Ok(block));
            }
            // SAFETY: the block was just granted for this layout.
            unsafe { source.release(block.cast(), granted_layout(block, layout)) };
        }
        Reply::pack(Err(refuser
            .filter(|_| last_try)
            .map_or(AllocError::LimitExceeded, Self::refuse)))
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
        if let Some(limit) = nearest {
            (limit.calls.discharge)(limit, bytes);
        }
    }
}

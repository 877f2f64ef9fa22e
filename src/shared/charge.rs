//! Having the trees above a guest pay for its blocks.
//!
//! No two locks are ever held at once, so a block cannot be charged to all of them in one step. It is
//! *reserved* in each tree in turn, then taken from the source, and then *settled* at the size that
//! was granted. A limit so never has room that the source has not.

use super::context::SharedContext;
use super::retry::Watcher;
use crate::base::error::AllocError;
use crate::lock::Lock;
use crate::raw::blocks::Refusal;
use crate::raw::limit::Chain;
use crate::raw::source_ref::{self, Grant, Locate, SourceRef};
use crate::source::Request;
use crate::source::contract::{BlockSource, Bounds, Hints};
use core::{alloc::Layout, iter, ptr::NonNull};

/// Beyond its usual size, a request reserves at most this part of the room. The source may not grant
/// that much, and meanwhile other CPUs could be refused for it.
const SHARE: usize = 16;

/// A source whose blocks are charged to the limits of `payer` and of all its ancestors. Each of
/// those has been created.
pub(super) struct Charged<'a, L: Lock + 'static> {
    pub payer: Option<&'a SharedContext<L>>,
    pub source: SourceRef<'static>,
}

impl<'a, L: Lock> Charged<'a, L> {
    /// The source of a context, as the trees above its own pay for it.
    #[inline(always)]
    fn above(context: &'a SharedContext<L>) -> Self {
        Self { payer: context.top().parent(), source: context.real_source() }
    }

    /// Runs `step` on the limits of each tree, nearest first, under that tree's lock.
    #[inline(always)]
    fn steps<T>(&self, step: impl Fn(Chain<'_>) -> T) -> impl Iterator<Item = T> {
        iter::successors(self.payer, |payer| payer.top().parent()).filter_map(move |payer| {
            let header = payer.header()?;
            Some(payer.with_lock(|| step(header.blocks().limits())))
        })
    }

    fn room(&self) -> usize {
        self.steps(|limits| limits.room()).fold(usize::MAX, usize::min)
    }

    /// Reserves `bytes` in every tree or in none, and says which.
    fn reserve(&self, bytes: usize) -> bool {
        let try_reserve = |limits: Chain<'_>| {
            let has_room = bytes <= limits.room();
            if has_room {
                limits.reserve(bytes);
            }
            has_room
        };
        let Some(paid) = self.steps(try_reserve).position(|has_room| !has_room) else {
            return true;
        };
        self.steps(|limits| limits.discharge(bytes)).take(paid).for_each(drop);
        false
    }

    /// Replaces a charge or a reservation of `old` bytes with a charge of `new`, which is no more.
    fn settle(&self, old: usize, new: usize) {
        self.steps(|limits| limits.recharge(old, new)).for_each(drop);
    }

    fn discharge(&self, bytes: usize) {
        self.steps(|limits| limits.discharge(bytes)).for_each(drop);
    }

    /// Has the nearest limit that has no room for `bytes` count a refusal.
    fn count_refusal(&self, bytes: usize) {
        self.steps(|limits| limits.count_refusal(bytes)).any(|is_counted| is_counted);
    }

    /// It asks again only if another CPU has taken the room, or the source has rounded a block up
    /// past a limit.
    pub fn obtain(&self, request: &Request) -> Result<Grant, Refusal> {
        // What an outer limit will refuse is not reserved in an inner one, where it would refuse others.
        let room = self.room();
        if request.least().size() > room {
            return Err(Refusal::by_limit(request.least().size()));
        }
        let mut request = request.at_most(request.usual().size().max(room / SHARE).min(room));
        loop {
            match self.try_obtain(&request) {
                Err(refusal) if refusal.bytes != 0 && !request.is_exact() => {}
                result => return result,
            }
            request = request.only_least();
        }
    }

    #[inline(always)]
    fn try_obtain(&self, request: &Request) -> Result<Grant, Refusal> {
        let reserved = request.wish();
        if !self.reserve(reserved) {
            return Err(Refusal::by_limit(reserved));
        }
        let block = self.source.acquire(request).inspect_err(|_| self.discharge(reserved))?;
        if block.len() > reserved && !self.reserve(block.len() - reserved) {
            // SAFETY: the source has just granted the block.
            unsafe { self.source.decline(block, request) };
            self.discharge(reserved);
            return Err(Refusal::by_limit(block.len()));
        }
        self.settle(reserved.max(block.len()), block.len());
        Ok(block)
    }

    /// # Safety
    /// As for `BlockSource::release`.
    pub unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the contract is the same.
        unsafe { self.source.release(block, layout) };
        self.discharge(layout.size());
    }

    /// A resize cannot be undone, so this reserves all that it could add. A source may round up by
    /// its hint.
    ///
    /// # Safety
    /// As for `BlockSource::resize_within`.
    pub unsafe fn resize(&self, block: NonNull<u8>, old: Layout, bounds: Bounds) -> Option<Grant> {
        let mut most = old.size();
        if bounds.least > old.size() {
            let rounded = bounds.least.saturating_add(self.source.hints().block_size);
            most = rounded.min(old.size().saturating_add(self.room()));
        }
        let bounds = bounds.at_most(bounds.most.min(most));
        let reserved = bounds.most.saturating_sub(old.size());
        if bounds.most < bounds.least || reserved != 0 && !self.reserve(reserved) {
            return None;
        }
        // SAFETY: the block is the source's, and the bounds are within the caller's.
        let granted = unsafe { self.source.resize(block, old, bounds) };
        self.settle(old.size() + reserved, granted.map_or(old.size(), |block| block.len()));
        granted
    }
}

/// The source of a context whose top is spawned.
struct Above<L: Lock + 'static>(NonNull<SharedContext<L>>);

impl<L: Lock> Above<L> {
    #[inline(always)]
    fn context(&self) -> &SharedContext<L> {
        // SAFETY: the value is made for one call, from a live context.
        unsafe { self.0.as_ref() }
    }
}

// SAFETY: the blocks are the real source's, and the bounds that it is given are within the caller's.
// `Lock` promises not to unwind.
unsafe impl<L: Lock> BlockSource for Above<L> {
    fn acquire(&self, layout: Layout) -> Result<Grant, AllocError> {
        self.acquire_within(Request::new(layout))
    }

    /// The context may yet find room for its chunk, so a limit's refusal is only noted.
    fn acquire_within(&self, request: Request) -> Result<Grant, AllocError> {
        Charged::above(self.context()).obtain(&request).map_err(|refusal| {
            self.context().with_shortages(|shortages| shortages.refused_above = refusal.bytes);
            refusal.error
        })
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the contract is the same.
        unsafe { Charged::above(self.context()).release(block, layout) }
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<Grant> {
        // SAFETY: the contract is the same.
        unsafe { Charged::above(self.context()).resize(block, old, bounds) }
    }

    fn hints(&self) -> Hints {
        self.context().real_source().hints()
    }
}

impl<L: Lock> Locate for Above<L> {
    type Source = Self;

    #[inline(always)]
    unsafe fn with<T>(data: NonNull<u8>, work: impl FnOnce(&Self) -> T) -> T {
        work(&Self(data.cast()))
    }
}

/// The way from a context whose top is spawned to the trees above. It is a table so that only a
/// program that spawns links it.
pub(super) struct AboveCalls<L: Lock + 'static> {
    source: source_ref::Calls,
    pub discharge: fn(&SharedContext<L>, usize),
    pub watcher: Watcher<L>,
}

impl<L: Lock> AboveCalls<L> {
    pub const ALL: Self = Self {
        source: source_ref::Calls::of::<Above<L>>(),
        discharge: |context, bytes| Charged::above(context).discharge(bytes),
        watcher: |context, error, is_from_source, asked| {
            let bytes = context.refused_one().with_shortages(|shortages| shortages.refused_above);
            let is_from_above = is_from_source && bytes != 0 && error == AllocError::LimitExceeded;
            if is_from_above {
                Charged::above(context).count_refusal(bytes);
            }
            context.note_shortage(error, is_from_source && !is_from_above, asked);
        },
    };
}

impl<L: Lock> SharedContext<L> {
    /// Has the limit that refused a guest `asked` bytes count that, if it was a limit.
    pub(super) fn refuse_guest(&self, refusal: Refusal, asked: usize) {
        Charged { payer: Some(self), source: self.real_source() }.count_refusal(refusal.bytes);
        // A keeper of the default size may be too large for its label's sake.
        if refusal.bytes <= self.budget() {
            self.note_shortage(refusal.error, refusal.bytes == 0, asked);
        }
    }

    /// The context's source, with the charges to any trees above its own.
    #[cfg_attr(not(memcx_small), inline(always))]
    #[cfg_attr(memcx_small, inline(never))]
    pub(super) fn charged_source(&self) -> SourceRef<'_> {
        match self.above() {
            // SAFETY: the table starts from a context, and this one outlives the result.
            Some(above) => unsafe { SourceRef::new(&above.source, NonNull::from(self).cast()) },
            None => self.real_source(),
        }
    }
}

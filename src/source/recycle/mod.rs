//! A cache of released blocks.
//!
//! A kept block stops the source from merging its neighbours, or growing one in place. So the
//! cache is wary of sizes that are asked for only once, and of large blocks while one is growing.

mod bin;

use crate::base::error::AllocError;
use crate::source::Request;
use crate::source::contract::{BlockSource, Bounds, Hints};
use bin::Bin;
use core::{alloc::Layout, cell::Cell, ptr::NonNull};

/// There is a bin for each doubling of size, modulo this.
const BINS: usize = if usize::BITS >= 64 { 16 } else { 8 };

/// The most layouts in a bin.
const WAYS: usize = 4;

/// After turning this many blocks away, the cache takes one whatever its size and its bin. That
/// lets it follow a workload that has changed.
const PATIENCE: usize = 32;

/// Keeps released blocks, and grants them again without entering the source behind it. Creating
/// and deleting a context then takes no lock and no `malloc`.
///
/// It has no lock, so it is never `Sync`: give each CPU its own, over a shared source. When it is
/// full, a new block pushes older ones out. Before it fails, it empties itself and tries again.
/// It does the same when a [bounded](Hints::bounded) source refuses to grow a block. Dropping it
/// releases everything.
///
/// It keeps any number of blocks of a layout, but only four layouts for each doubling of size.
/// While the source keeps moving blocks to resize them, it keeps none above the source's hint.
///
/// ```
/// use memcx::{Root, source::{Recycle, StaticArena}};
///
/// static ARENA: StaticArena<65536> = StaticArena::new();
///
/// let root = Root::new(Recycle::new(&ARENA, 8192), "worker")?;
/// for _ in 0..1000 {
///     let request = root.child("request")?; // only the first takes the arena's lock
/// }
/// # Ok::<(), memcx::AllocError>(())
/// ```
pub struct Recycle<S: BlockSource> {
    /// Invariant: each block in them is a live block of `source`.
    bins: [Bin; BINS],
    /// What `max` leaves beside the kept blocks.
    room: Cell<usize>,
    max: usize,
    /// Larger blocks are turned away.
    ceiling: Cell<usize>,
    /// The most that `source` has added to a request. A kept block serves a request only within
    /// that, since a larger grant could overshoot a limit that the source's own would not.
    slack: Cell<usize>,
    /// The bin that gave up a block last.
    hand: Cell<usize>,
    turned_away: Cell<usize>,
    source: S,
}

// SAFETY: the kept blocks are the source's, and may go to any thread that the source may.
unsafe impl<S: BlockSource + Send> Send for Recycle<S> {}

impl<S: BlockSource> Recycle<S> {
    /// A cache that keeps at most `max_bytes` of `source`'s blocks.
    pub const fn new(source: S, max_bytes: usize) -> Self {
        Self {
            bins: [const { Bin::new() }; BINS],
            room: Cell::new(max_bytes),
            max: max_bytes,
            ceiling: Cell::new(usize::MAX),
            slack: Cell::new(0),
            hand: Cell::new(0),
            turned_away: Cell::new(0),
            source,
        }
    }

    /// The bytes that are kept now.
    pub fn kept(&self) -> usize {
        self.max - self.room.get()
    }

    /// Releases every kept block to the source.
    pub fn clear(&self) {
        self.make_room(self.max);
    }

    #[inline(always)]
    fn bin(&self, size: usize) -> &Bin {
        &self.bins[(size | 1).ilog2() as usize % BINS]
    }

    /// Takes the block at the front of a layout's bin, if it has that layout.
    #[inline(always)]
    fn take(&self, layout: Layout) -> Option<NonNull<[u8]>> {
        let block = self.bin(layout.size()).pop(layout)?;
        self.room.set(self.room.get() + layout.size());
        Some(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    /// # Safety
    /// As for `BlockSource::release`. A bin can hold the block, and there is room for it.
    #[inline(always)]
    unsafe fn keep(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is given up, and can hold what the bin writes.
        unsafe { self.bin(layout.size()).push(block, layout) };
        self.room.set(self.room.get() - layout.size());
    }

    /// Releases the block that `take` gives, and says whether there was one.
    fn evict(&self, layout: Layout) -> bool {
        // SAFETY: a kept block is the inner source's, and has this layout.
        self.take(layout)
            .map(|block| unsafe { self.source.release(block.cast(), layout) })
            .is_some()
    }

    /// Releases blocks, from each bin in turn, until `room` is `bytes`, which is at most `max`.
    #[inline]
    fn make_room(&self, bytes: usize) {
        while self.room.get() < bytes {
            self.hand.set((self.hand.get() + 1) % BINS);
            if let Ok(layout) = self.bins[self.hand.get() % BINS].bring_forward(|_, _| true) {
                self.evict(layout);
            }
        }
    }

    /// Decides whether to keep a block. If so, its layout is first in its bin, or has a free way.
    #[inline]
    fn admit(&self, layout: Layout) -> bool {
        let bin = self.bin(layout.size());
        let has_way = || bin.bring_forward(|kept, _| kept == layout) != Err(WAYS);
        if layout.size() <= self.ceiling.get() && has_way() {
            return true;
        }
        self.turned_away.set((self.turned_away.get() + 1) % PATIENCE);
        if self.turned_away.get() != 0 {
            return false;
        }
        self.ceiling.set(usize::MAX);
        if !has_way()
            && let Ok(oldest) = bin.bring_forward(|_, place| place == WAYS - 1)
        {
            while self.evict(oldest) {}
        }
        true
    }

    /// Releases the blocks above the source's hint, and turns such blocks away for a while.
    #[cold]
    fn lower_ceiling(&self) {
        let ceiling = self.source.hints().block_size;
        self.turned_away.set(0);
        if self.ceiling.replace(ceiling) != ceiling {
            for bin in &self.bins {
                while bin
                    .bring_forward(|kept, _| kept.size() > ceiling)
                    .is_ok_and(|large| self.evict(large))
                {}
            }
        }
    }

    /// Apart from `acquire`, so that the common case has no request to write out.
    #[inline(never)]
    fn acquire_layout_slow(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.acquire_slow(&Request::new(layout))
    }

    #[inline(never)]
    fn acquire_slow(&self, request: &Request) -> Result<NonNull<[u8]>, AllocError> {
        let layout = request.usual();
        let (least, most) = (layout.size(), layout.size().saturating_add(self.slack.get()));
        let suits = |kept: Layout, _| {
            (least..=most).contains(&kept.size()) && kept.align() == layout.align()
        };
        let mut size = least.max(1);
        loop {
            if let Some(block) =
                self.bin(size).bring_forward(suits).ok().and_then(|kept| self.take(kept))
            {
                return Ok(block);
            }
            match (size < most).then(|| (size + 1).checked_next_power_of_two()) {
                Some(Some(next)) if next <= most => size = next,
                _ => break,
            }
        }
        // Only the usual size will be asked for again, so any other is a last resort.
        let may_shrink = request.least().size() < least
            && (!request.is_for_keeper() || self.source.hints().bounded);
        let has_another_way = may_shrink || self.kept() > 0;
        match self.source.acquire_within(request.only_usual().tentative_if(has_another_way)) {
            Ok(block) => {
                self.slack.set(self.slack.get().max(block.len() - least));
                Ok(block)
            }
            Err(_) if has_another_way => {
                self.clear();
                self.source.acquire_within(request.at_most(least))
            }
            Err(error) => Err(error),
        }
    }

    /// # Safety
    /// As for `BlockSource::release`.
    #[inline(never)]
    unsafe fn release_slow(&self, block: NonNull<u8>, layout: Layout) {
        if Bin::can_hold(block, layout) && layout.size() <= self.max && self.admit(layout) {
            self.make_room(layout.size());
            // SAFETY: the block is given up, a bin can hold it, and there is room now.
            unsafe { self.keep(block, layout) }
        } else {
            // SAFETY: the block is the inner source's, and is given up.
            unsafe { self.source.release(block, layout) }
        }
    }
}

// SAFETY: each block is the inner source's, and is granted again only at the alignment that it was
// first asked for, so it goes back with the right layout.
unsafe impl<S: BlockSource> BlockSource for Recycle<S> {
    #[inline]
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.take(layout).map_or_else(|| self.acquire_layout_slow(layout), Ok)
    }

    #[inline]
    fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        self.take(request.usual()).map_or_else(|| self.acquire_slow(&request), Ok)
    }

    #[inline]
    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        if Bin::can_hold(block, layout)
            && layout.size() <= self.room.get()
            && layout.size() <= self.ceiling.get()
            && self.bin(layout.size()).is_ready_for(layout)
        {
            // SAFETY: the block is given up, a bin can hold it, and there is room.
            unsafe { self.keep(block, layout) }
        } else {
            // SAFETY: the contract is the same.
            unsafe { self.release_slow(block, layout) }
        }
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        // SAFETY: the block is the inner source's, and is still live after a refusal.
        let resize = || unsafe { self.source.resize_within(block, old, bounds) };
        let mut resized = resize();
        // A kept block may lie where this one would grow, or use up a budget. Where memory is
        // ample, a refusal more likely means that the source cannot resize, and the context's copy
        // will do.
        let grows = bounds.least > old.size();
        if resized.is_none() && grows && self.kept() > 0 && self.source.hints().bounded {
            self.clear();
            resized = resize();
        }
        if resized?.cast() != block {
            self.lower_ceiling();
        }
        resized
    }

    #[inline]
    fn hints(&self) -> Hints {
        self.source.hints()
    }
}

impl<S: BlockSource> Drop for Recycle<S> {
    fn drop(&mut self) {
        self.clear();
    }
}

describe!([S: BlockSource] Recycle<S>, "Recycle", |recycle| "kept": recycle.kept());

//! A budget on a source.

use super::Request;
use super::contract::{BlockSource, Bounds, Hints, granted_layout};
use crate::base::arith;
use crate::base::error::AllocError;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use core::{alloc::Layout, ptr::NonNull};

/// A budget that roots on several CPUs share, such as one process's. It counts the bytes granted,
/// and refuses with [`LimitExceeded`](AllocError::LimitExceeded).
///
/// A block that grows is counted once, if the source behind it has
/// [`resize_within`](BlockSource::resize_within). That source may round the new size up by at most
/// its hint.
///
/// It takes no lock, but needs compare-and-swap, so it is absent on targets such as Cortex-M0. A
/// [`SharedContext`](crate::SharedContext) does the same on every target, and is in a report.
///
/// ```
/// use memcx::{Root, source::{Quota, StaticArena}};
///
/// static ARENA: StaticArena<65536> = StaticArena::new();
/// static NETWORK: Quota<&StaticArena<65536>> = Quota::new(&ARENA, 16 * 1024);
///
/// let root = Root::new(&NETWORK, "socket")?;
/// assert_eq!(NETWORK.used(), root.stats().held);
/// # Ok::<(), memcx::AllocError>(())
/// ```
pub struct Quota<S> {
    source: S,
    max: AtomicUsize,
    used: AtomicUsize,
    peak: AtomicUsize,
}

impl<S> Quota<S> {
    /// A source that has at most `max_bytes` out from `source` at a time.
    pub const fn new(source: S, max_bytes: usize) -> Self {
        let max = AtomicUsize::new(max_bytes);
        Self { source, max, used: AtomicUsize::new(0), peak: AtomicUsize::new(0) }
    }

    /// The most that it grants at a time.
    pub fn max(&self) -> usize {
        self.max.load(Relaxed)
    }

    /// Changes [`max`](Self::max). A figure below what is [`used`](Self::used) takes nothing away,
    /// and refuses growth until there is room.
    pub fn set_max(&self, bytes: usize) {
        self.max.store(bytes, Relaxed);
    }

    /// The bytes granted and not yet released, with those of requests in progress.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// The most that [`used`](Self::used) has been when a request succeeded.
    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }

    /// Adds to `used` if there is room, and returns the new figure.
    fn reserve(&self, bytes: usize) -> Result<usize, AllocError> {
        let mut used = self.used();
        loop {
            let sum = used
                .checked_add(bytes)
                .filter(|&sum| sum <= self.max() || bytes == 0)
                .ok_or(AllocError::LimitExceeded)?;
            match self.used.compare_exchange_weak(used, sum, Relaxed, Relaxed) {
                Ok(_) => return Ok(sum),
                Err(now) => used = now,
            }
        }
    }
}

impl<S: BlockSource> Quota<S> {
    /// Gets a block whose least size has been reserved, and keeps it if there is room for the rest.
    fn acquire_reserved(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        let (block, least) = (self.source.acquire_within(request)?, request.least());
        let used = self.reserve(block.len() - least.size()).inspect_err(|_| {
            // SAFETY: the block was just granted for this layout.
            unsafe { self.source.release(block.cast(), granted_layout(block, least)) }
        })?;
        self.peak.fetch_max(used, Relaxed);
        Ok(block)
    }

    /// Reserves all that `bounds.most` could add, since a resize that overshot the budget could not
    /// be undone. Then resizes, and gives back what was not needed.
    ///
    /// # Safety
    /// As for `BlockSource::resize_within`.
    unsafe fn resize_reserved(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        let counted = bounds.most.max(old.size());
        self.reserve(counted - old.size()).ok()?;
        // SAFETY: this source's blocks are the inner one's, and the arguments are unchanged.
        let resized = unsafe { self.source.resize_within(block, old, bounds) };
        let unused = counted - resized.map_or(old.size(), |block| block.len());
        let used = self.used.fetch_sub(unused, Relaxed) - unused;
        resized.inspect(|_| _ = self.peak.fetch_max(used, Relaxed))
    }
}

// SAFETY: the blocks are the inner source's, and the bounds that it is given are within the
// caller's.
unsafe impl<S: BlockSource> BlockSource for Quota<S> {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.acquire_within(Request::new(layout))
    }

    fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        let layout = request.least();
        let others = self.reserve(layout.size())? - layout.size();
        let request = request.at_most(self.max().saturating_sub(others));
        let mut result = self.acquire_reserved(request);
        // The source may have rounded the block up past the quota.
        if result == Err(AllocError::LimitExceeded) && !request.is_exact() {
            result = self.acquire_reserved(request.only_least());
        }
        if result.is_err() {
            self.used.fetch_sub(layout.size(), Relaxed);
        }
        result
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is the inner source's, with the size that it granted.
        unsafe { self.source.release(block, layout) };
        self.used.fetch_sub(layout.size(), Relaxed);
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        // What is reserved is denied to other CPUs for the length of the call. So try with no more
        // than is needed, and only then allow for a source that rounds sizes up.
        let tight = bounds.least.max(old.size()).min(bounds.most);
        // SAFETY: lowering `most` keeps all that is asked of the caller true.
        let attempt = |most| unsafe { self.resize_reserved(block, old, bounds.at_most(most)) };
        attempt(tight).or_else(|| {
            let allowed = old.size().saturating_add(self.max().saturating_sub(self.used()));
            let rounded = bounds.least.saturating_add(self.source.hints().block_size);
            let loose = rounded.min(allowed).min(bounds.most);
            (loose > tight).then(|| attempt(loose))?
        })
    }

    fn hints(&self) -> Hints {
        let (hints, max) = (self.source.hints(), self.max());
        hints
            .with_block_size(arith::fit(arith::share(hints.block_size, max), max))
            .with_bounded(true)
    }
}

describe!([S] Quota<S>, "Quota", |quota| "used": quota.used());

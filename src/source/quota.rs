//! A budget on a source.

use super::contract::{BlockSource, Hints, granted_layout};
use crate::base::arith;
use crate::base::error::AllocError;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use core::{alloc::Layout, ptr::NonNull};

/// A budget that roots on several CPUs share, such as one process's. It counts the bytes granted,
/// and refuses with [`LimitExceeded`](AllocError::LimitExceeded).
///
/// It needs compare-and-swap, so it is absent on targets such as Cortex-M0. Within one tree,
/// [`Config::limit`](crate::Config::limit) does the same on every target.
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
    max: usize,
    used: AtomicUsize,
    peak: AtomicUsize,
}

impl<S> Quota<S> {
    /// A source that has at most `max_bytes` out from `source` at a time.
    pub const fn new(source: S, max_bytes: usize) -> Self {
        Self { source, max: max_bytes, used: AtomicUsize::new(0), peak: AtomicUsize::new(0) }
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
                .filter(|&sum| sum <= self.max)
                .ok_or(AllocError::LimitExceeded)?;
            match self.used.compare_exchange_weak(used, sum, Relaxed, Relaxed) {
                Ok(_) => return Ok(sum),
                Err(now) => used = now,
            }
        }
    }
}

// SAFETY: the blocks are the inner source's. `resize` is left out, since one that overshot the
// budget could not be undone.
unsafe impl<S: BlockSource> BlockSource for Quota<S> {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.reserve(layout.size())?;
        let result = self.source.acquire(layout).and_then(|block| {
            match self.reserve(block.len() - layout.size()) {
                Ok(used) => {
                    self.peak.fetch_max(used, Relaxed);
                    Ok(block)
                }
                Err(error) => {
                    // SAFETY: the block was just granted for this layout.
                    unsafe { self.source.release(block.cast(), granted_layout(block, layout)) };
                    Err(error)
                }
            }
        });
        if result.is_err() {
            self.used.fetch_sub(layout.size(), Relaxed);
        }
        result
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.source.release(block, layout) };
        self.used.fetch_sub(layout.size(), Relaxed);
    }

    fn hints(&self) -> Hints {
        let hints = self.source.hints();
        hints.with_block_size(arith::fit(hints.block_size, self.max))
    }
}

describe!([S] Quota<S>, "Quota", |quota| "used": quota.used());

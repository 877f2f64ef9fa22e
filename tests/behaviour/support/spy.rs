//! A source that records what is asked of it.

use super::layout;
use memcx::{AllocError, BlockSource, Hints, source::Bounds, testing::Strict};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{alloc::Layout, ops::Deref, ptr::NonNull};

/// A `Strict` source with a record. Dropping the last clone fails the test unless every block has
/// come back, whole and with the right layout.
#[derive(Clone, Default)]
pub struct Spy(Arc<Shared>);

#[derive(Default)]
struct Shared {
    strict: Strict,
    record: Mutex<Record>,
}

#[derive(Default)]
pub struct Record {
    /// Set by a test: grants are rounded up to a multiple of this.
    pub granule: Option<usize>,
    /// Set by a test: stands in for `OutOfMemory`.
    pub error: Option<AllocError>,
    /// Set by a test: `resize_within` moves the block where its bounds allow that.
    pub can_resize: bool,
    /// Set by a test, which then reads it: the released blocks that had a byte other than zero.
    pub unwiped: Option<usize>,
    /// The layout of each `acquire`.
    pub requests: Vec<Layout>,
    /// The calls of `resize_within`.
    pub resizes: usize,
    /// Those of them that moved a block.
    pub moves: usize,
    traffic: (usize, usize),
}

impl Spy {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        // An assertion may fail with the guard held, and blocks must still come back.
        self.0.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The calls of `acquire` and of `release` since this was last asked.
    pub fn traffic(&self) -> (usize, usize) {
        std::mem::take(&mut self.record().traffic)
    }

    pub fn last_request(&self) -> Layout {
        *self.record().requests.last().unwrap()
    }

    /// The size of each `acquire`.
    pub fn sizes(&self) -> Vec<usize> {
        self.record().requests.iter().map(Layout::size).collect()
    }

    pub fn held(&self) -> usize {
        self.counts().held
    }
}

impl Deref for Spy {
    type Target = Strict;

    fn deref(&self) -> &Strict {
        &self.0.strict
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.strict.verify(), Ok(()));
        }
    }
}

// SAFETY: every block is `Strict`'s, and at least as large as asked.
unsafe impl BlockSource for Spy {
    fn acquire(&self, asked: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let mut record = self.record();
        record.requests.push(asked);
        record.traffic.0 += 1;
        let size = asked.size().next_multiple_of(record.granule.unwrap_or(1));
        let granted = Layout::from_size_align(size, asked.align()).or(Err(AllocError::TooLarge))?;
        self.0.strict.acquire(granted).map_err(|error| record.error.unwrap_or(error))
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        let mut record = self.record();
        record.traffic.1 += 1;
        if let Some(unwiped) = &mut record.unwiped {
            // SAFETY: the block is live, and `Strict` wrote all of it before granting it.
            let dirty = (0..layout.size()).any(|at| unsafe { block.add(at).read_volatile() } != 0);
            *unwiped += usize::from(dirty);
        }
        // SAFETY: the caller's promise.
        unsafe { self.0.strict.release(block, layout) }
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        let mut record = self.record();
        record.resizes += 1;
        let size = bounds.least.next_multiple_of(record.granule.unwrap_or(1));
        if !record.can_resize || bounds.in_place || size > bounds.most {
            return None;
        }
        let moved = self.0.strict.acquire(layout(size, old.align())).ok()?;
        record.moves += 1;
        // SAFETY: both blocks are live and hold this many bytes. The caller gives up the old one.
        unsafe {
            moved.cast().copy_from_nonoverlapping(block, size.min(old.size()));
            self.0.strict.release(block, old);
        }
        Some(moved)
    }

    fn hints(&self) -> Hints {
        self.0.strict.hints()
    }
}

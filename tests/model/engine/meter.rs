//! The source that every context in the model draws on. It wraps a real source, logs each call,
//! and fails on request.

use super::choices::{Choices, HUGE};
use memcx::{AllocError, BlockSource, Hints};
use std::alloc::Layout;
use std::collections::BTreeSet;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Block {
    pub addr: usize,
    /// The size granted, and the alignment asked for.
    pub layout: Layout,
    /// The `id` of the meter.
    pub source: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Granted(Block),
    Refused(AllocError),
    /// `zeroed` is false for any block that is not in `Records::secret`.
    Released {
        block: Block,
        zeroed: bool,
    },
    Resized {
        old: Block,
        new: Option<Block>,
    },
}

#[derive(Default)]
pub struct Records {
    /// The calls of this step. A source may not panic, so they are judged afterwards.
    pub calls: Vec<Call>,
    /// A bit for each of the next requests, lowest first, set if it is to fail. The top one repeats.
    pub failures: i8,
    /// The addresses of the blocks that must come back zeroed. Others may be uninitialised.
    pub secret: BTreeSet<usize>,
    /// The callbacks that were dropped in this step, and whether each was run.
    pub callbacks: Vec<(usize, bool)>,
    /// The meters that exist.
    pub sources: isize,
}

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Records>>);

impl Log {
    pub fn lock(&self) -> MutexGuard<'_, Records> {
        self.0.lock().unwrap()
    }
}

/// How a meter differs from the source inside it.
#[derive(Clone, Copy, Debug)]
pub struct Quirks {
    /// Added to each request, as by a source that rounds up.
    extra: usize,
    block_size: Option<usize>,
    block_per_chunk: bool,
    /// Resizes by copying to a new block, where the source cannot resize.
    copies: bool,
}

impl Quirks {
    pub fn choose(choices: &mut Choices) -> Self {
        Self {
            extra: choices.maybe(4, |choices| choices.below(256)).unwrap_or(0),
            block_size: choices.maybe(4, Choices::block_size),
            block_per_chunk: choices.one_in(6),
            copies: choices.one_in(3),
        }
    }
}

/// Aligned beyond a keeper, so that storing it there takes padding.
#[repr(align(32))]
pub struct Meter {
    id: usize,
    inner: Box<dyn BlockSource + Send>,
    quirks: Quirks,
    log: Log,
}

impl Meter {
    pub fn new(id: usize, inner: Box<dyn BlockSource + Send>, quirks: Quirks, log: &Log) -> Self {
        log.lock().sources += 1;
        Self { id, inner, quirks, log: log.clone() }
    }

    fn block(&self, memory: NonNull<[u8]>, align: usize) -> Block {
        let layout = Layout::from_size_align(memory.len(), align).unwrap();
        Block { addr: memory.addr().get(), layout, source: self.id }
    }

    /// What to ask the inner source for, unless this request is to fail.
    fn admit(&self, size: usize, align: usize) -> Option<Layout> {
        let failures = &mut self.log.lock().failures;
        let injected = *failures & 1 != 0;
        *failures >>= 1;
        let layout = Layout::from_size_align(size + self.quirks.extra, align).ok()?;
        (!injected && size.max(align) < HUGE).then_some(layout)
    }

    /// # Safety
    /// As for `BlockSource::resize`.
    unsafe fn copy(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Option<NonNull<[u8]>> {
        let moved = self.inner.acquire(new).ok()?;
        // SAFETY: the blocks are distinct and hold this many bytes. The caller gives up the old one.
        unsafe {
            moved.cast().copy_from_nonoverlapping(block, old.size().min(new.size()));
            self.inner.release(block, old);
        }
        Some(moved)
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.log.lock().sources -= 1;
    }
}

// SAFETY: the blocks are the inner source's, which was asked for at least as much.
unsafe impl BlockSource for Meter {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let admitted = self.admit(layout.size(), layout.align()).ok_or(AllocError::OutOfMemory);
        let result = admitted.and_then(|layout| self.inner.acquire(layout));
        self.log.lock().calls.push(match result {
            Ok(memory) => Call::Granted(self.block(memory, layout.align())),
            Err(error) => Call::Refused(error),
        });
        result
    }

    unsafe fn release(&self, start: NonNull<u8>, layout: Layout) {
        let memory = NonNull::slice_from_raw_parts(start, layout.size());
        let block = self.block(memory, layout.align());
        let mut log = self.log.lock();
        // SAFETY: the block is live, and `WIPE` has written all of a secret one.
        let zeroed = log.secret.remove(&block.addr) && is_zero(unsafe { memory.as_ref() });
        log.calls.push(Call::Released { block, zeroed });
        // SAFETY: the caller's promise.
        unsafe { self.inner.release(start, layout) }
    }

    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, size: usize) -> Option<NonNull<[u8]>> {
        let resized = self.admit(size, old.align()).and_then(|new| {
            // SAFETY: the caller's promise, and `new` is a layout.
            unsafe { self.inner.resize(block, old, new.size()) }
                // SAFETY: as above; a refused resize leaves the block live.
                .or_else(|| self.quirks.copies.then(|| unsafe { self.copy(block, old, new) })?)
        });
        self.log.lock().calls.push(Call::Resized {
            old: self.block(NonNull::slice_from_raw_parts(block, old.size()), old.align()),
            new: resized.map(|memory| self.block(memory, old.align())),
        });
        resized
    }

    fn hints(&self) -> Hints {
        let hints = self.inner.hints();
        hints
            .with_block_size(self.quirks.block_size.unwrap_or(hints.block_size))
            .with_block_per_chunk(self.quirks.block_per_chunk)
    }
}

pub fn is_zero(bytes: &[u8]) -> bool {
    bytes.chunks(1024).all(|piece| piece == &[0; 1024][..piece.len()])
}

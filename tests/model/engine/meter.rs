//! The source that every context in the model draws on. It wraps a real source, logs each call,
//! and fails on request.

use super::choices::{Choices, HUGE};
use memcx::source::{Bounds, Request};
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
    /// `zeroed` is as for `Released`, and is about the bytes from `bounds.least` on.
    Resized {
        old: Block,
        bounds: Bounds,
        new: Option<Block>,
        zeroed: bool,
    },
}

impl Call {
    /// Whether the source said no, so that nothing changed.
    pub fn is_idle(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Resized { new: None, .. })
    }

    /// Whether it offers the source a block, or the end of one.
    pub fn gives_back(&self) -> bool {
        match *self {
            Self::Released { .. } => true,
            Self::Resized { old, bounds, .. } => bounds.least <= old.layout.size(),
            _ => false,
        }
    }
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
    /// Has only the two methods that a source must have.
    basic: bool,
    /// Says the opposite of its source about whether memory is bounded.
    contrary: bool,
}

impl Quirks {
    pub fn choose(choices: &mut Choices) -> Self {
        Self {
            extra: choices.maybe(4, |choices| choices.below(256)).unwrap_or(0),
            block_size: choices.maybe(4, Choices::block_size),
            block_per_chunk: choices.one_in(6),
            copies: choices.one_in(3),
            basic: choices.one_in(8),
            contrary: choices.one_in(4),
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
    /// As for `BlockSource::resize_within`.
    unsafe fn copy(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Option<NonNull<[u8]>> {
        let moved = self.inner.acquire(new).ok()?;
        // SAFETY: the blocks are distinct and hold this many bytes. The caller gives up the old one.
        unsafe {
            moved.cast().copy_from_nonoverlapping(block, old.size().min(new.size()));
            self.inner.release(block, old);
        }
        Some(moved)
    }

    /// Resizes a block with `inner`, which is given the size to ask for, and logs the result.
    ///
    /// # Safety
    /// As for `BlockSource::resize_within`, whose promises `inner` keeps.
    unsafe fn reshape(
        &self,
        start: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
        inner: impl FnOnce(usize) -> Option<NonNull<[u8]>>,
    ) -> Option<NonNull<[u8]>> {
        let memory = NonNull::slice_from_raw_parts(start, old.size());
        let zeroed = self.log.lock().secret.contains(&start.addr().get())
            && old.size().checked_sub(bounds.least).is_none_or(|len| {
                // SAFETY: the tail is in the live block, and `WIPE` has written all of a secret one.
                is_zero(unsafe {
                    std::slice::from_raw_parts(start.add(bounds.least).as_ptr(), len)
                })
            });
        let resized = self.admit(bounds.least, old.align()).and_then(|new| inner(new.size()));
        self.log.lock().calls.push(Call::Resized {
            old: self.block(memory, old.align()),
            bounds,
            new: resized.map(|memory| self.block(memory, old.align())),
            zeroed,
        });
        resized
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
        self.acquire_within(Request::new(layout))
    }

    fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        let layout = if self.quirks.basic { request.usual() } else { request.least() };
        let admitted = self.admit(layout.size(), layout.align()).ok_or(AllocError::OutOfMemory);
        let result = admitted.and_then(|least| {
            if self.quirks.basic {
                return self.inner.acquire(least);
            }
            let usual = request.usual().size().min(HUGE);
            let wish = request.wish().min(HUGE);
            self.inner.acquire_within(Request::new(least).with_usual(usual).with_wish(wish))
        });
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
        // SAFETY: the block is the inner source's, with the layout that it granted.
        unsafe { self.inner.release(start, layout) }
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        // SAFETY: the block is the inner source's, and the bounds are only narrowed, to a size that
        // `admit` made a layout of or to one between that and the caller's.
        unsafe {
            self.reshape(block, old, bounds, |size| {
                let mut bounds = bounds;
                bounds.least = size.min(bounds.most).max(bounds.least);
                if self.quirks.basic {
                    return None;
                }
                let resized = self.inner.resize_within(block, old, bounds);
                let may_copy = self.quirks.copies && !bounds.in_place && bounds.most == usize::MAX;
                if resized.is_some() || !may_copy {
                    return resized;
                }
                self.copy(block, old, Layout::from_size_align_unchecked(size, old.align()))
            })
        }
    }

    fn hints(&self) -> Hints {
        let hints = self.inner.hints();
        hints
            .with_block_size(self.quirks.block_size.unwrap_or(hints.block_size))
            .with_block_per_chunk(self.quirks.block_per_chunk)
            .with_bounded(hints.bounded != self.quirks.contrary)
    }
}

pub fn is_zero(bytes: &[u8]) -> bool {
    bytes.chunks(1024).all(|piece| piece == &[0; 1024][..piece.len()])
}

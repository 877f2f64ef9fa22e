//! A source stored in a keeper, with its type erased.
//!
//! The source is touched only for blocks, so an indirect call costs little. It keeps the type out
//! of users' signatures, and one copy of the slow paths in flash.

use crate::base::arith::BLOCK_MAX;
use crate::base::error::AllocError;
use crate::base::error::Result;
use crate::block;
use crate::source::contract::BlockSource;
use core::{alloc::Layout, ptr::NonNull};

/// By default a context's blocks grow to the source's hint, doubled this many times. On a source
/// that hints at less than `GROWTH_MIN` they do not grow. Memory is then so scarce that chunks of
/// more than a quarter of a block had better go back to the source, which can merge them.
const DEFAULT_DOUBLINGS: u32 = if usize::BITS > 16 { 7 } else { 1 };
const GROWTH_MIN: usize = 1024;

#[repr(C)]
pub struct Stored<S> {
    record: Record,
    source: S,
}

struct Record {
    calls: &'static Calls,
    /// The hinted block size, brought into `1..=BLOCK_MAX >> DEFAULT_DOUBLINGS`.
    first_block: usize,
    /// Zero when the source wants a block per chunk.
    max_block: usize,
}

type Grant = NonNull<[u8]>;

struct Calls {
    acquire: unsafe fn(Source, Layout) -> Reply,
    release: unsafe fn(Source, NonNull<u8>, Layout),
    resize: unsafe fn(Source, NonNull<u8>, Layout, usize) -> Option<Grant>,
    finish: unsafe fn(Source, NonNull<u8>, Layout, bool),
}

/// A `Result<Grant>` in a form that is returned in two registers.
///
/// Invariant: `word` is the block's size if there is a `start`, and otherwise an `AllocError`.
pub struct Reply {
    start: Option<NonNull<u8>>,
    word: usize,
}

impl Reply {
    #[inline(always)]
    pub fn pack(result: Result<Grant>) -> Self {
        match result {
            Ok(block) => Self { start: Some(block.cast()), word: block.len() },
            Err(error) => Self { start: None, word: error as usize },
        }
    }

    #[inline(always)]
    pub fn unpack(self) -> Result<Grant> {
        match self.start {
            Some(start) => Ok(NonNull::slice_from_raw_parts(start, self.word)),
            // SAFETY: the invariant, and `AllocError` is `repr(usize)`.
            None => Err(unsafe { core::mem::transmute::<usize, AllocError>(self.word) }),
        }
    }
}

impl<S: BlockSource> Stored<S> {
    const CALLS: Calls = Calls {
        // SAFETY: `Source` passes itself to the calls in its own record, which is an `S`'s.
        acquire: |this, layout| Reply::pack(unsafe { Self::get(this) }.acquire(layout)),
        // SAFETY: as above, and the promise of `Source::release`.
        release: |this, block, layout| unsafe { Self::get(this).release(block, layout) },
        // SAFETY: as above, and the promise of `Source::resize`.
        resize: |this, block, old, size| unsafe { Self::get(this).resize(block, old, size) },
        finish: Self::finish,
    };

    pub fn new(source: S) -> Self {
        let hints = source.hints();
        let first_block = hints.block_size.clamp(1, BLOCK_MAX >> DEFAULT_DOUBLINGS);
        let max_block = match first_block {
            _ if hints.block_per_chunk => 0,
            GROWTH_MIN.. => first_block << DEFAULT_DOUBLINGS,
            _ => first_block,
        };
        Self { record: Record { calls: &Self::CALLS, first_block, max_block }, source }
    }

    /// Field by field, since a copy of the whole would link `memmove` into a small program.
    ///
    /// # Safety
    /// `place` is valid for a write, and then meets the invariant of `Source`.
    #[inline(always)]
    pub unsafe fn move_to(self, place: NonNull<Self>) -> Source {
        let Self { record: Record { first_block, max_block, .. }, source } = self;
        // SAFETY: the caller's promise.
        unsafe {
            (&raw mut (*place.as_ptr()).record).write(Record {
                calls: &Self::CALLS,
                first_block,
                max_block,
            });
            (&raw mut (*place.as_ptr()).source).write(source);
        }
        Source(place.cast())
    }

    /// # Safety
    /// `this` points to a `Stored<S>` that is live for `'a`.
    #[inline(always)]
    unsafe fn get<'a>(this: Source) -> &'a S {
        // SAFETY: the caller's promise.
        &unsafe { this.0.cast::<Self>().as_ref() }.source
    }

    /// # Safety
    /// As for `Source::finish`, and `this` points to a `Stored<S>`.
    unsafe fn finish(this: Source, keeper: NonNull<u8>, layout: Layout, wipe: bool) {
        // SAFETY: the caller's promise. The source moves out of the keeper before the keeper is
        // released through it; its blocks stay valid across the move.
        unsafe {
            let source = (&raw const (*this.0.cast::<Self>().as_ptr()).source).read();
            block::scrub(keeper, layout.size(), wipe);
            source.release(keeper, layout);
        }
    }
}

/// Invariant: points to a `Stored<S>` that is live whenever a method is called.
#[derive(Clone, Copy, PartialEq)]
pub struct Source(NonNull<Record>);

impl Source {
    /// # Safety
    /// `stored` is the address of a `Stored<S>`, which meets the invariant.
    #[inline(always)]
    pub unsafe fn new(stored: NonNull<u8>) -> Self {
        Self(stored.cast())
    }

    #[inline(always)]
    fn record(&self) -> &Record {
        // SAFETY: the invariant.
        unsafe { self.0.as_ref() }
    }

    /// The default size of a keeper and of the next block. Makes a layout with `GRAIN`.
    #[inline(always)]
    pub fn block_size(self) -> usize {
        // SAFETY: `Stored::new` clamped it. This spares creation a test.
        unsafe { core::hint::assert_unchecked(self.record().first_block <= BLOCK_MAX) };
        self.record().first_block
    }

    /// The default bounds on later blocks.
    #[inline(always)]
    pub fn default_blocks(self) -> (usize, usize) {
        (self.record().first_block, self.record().max_block)
    }

    #[inline]
    pub fn block_per_chunk(self) -> bool {
        self.record().max_block == 0
    }

    #[inline(always)]
    pub fn acquire(self, layout: Layout) -> Result<NonNull<[u8]>> {
        // SAFETY: the invariant.
        unsafe { (self.record().calls.acquire)(self, layout) }.unpack().inspect(expose)
    }

    /// # Safety
    /// As for `BlockSource::release`.
    #[inline(always)]
    pub unsafe fn release(self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the invariant, and the caller's promise.
        unsafe { (self.record().calls.release)(self, block, layout) }
    }

    /// # Safety
    /// As for `BlockSource::resize`.
    #[inline]
    pub unsafe fn resize(
        self,
        block: NonNull<u8>,
        old: Layout,
        size: usize,
    ) -> Option<NonNull<[u8]>> {
        // SAFETY: the invariant, and the caller's promise.
        unsafe { (self.record().calls.resize)(self, block, old, size) }.inspect(expose)
    }

    /// Releases the keeper that holds this source, then drops the source, which may panic.
    ///
    /// # Safety
    /// As for `BlockSource::release`, and the source is not used again.
    #[inline]
    pub unsafe fn finish(self, keeper: NonNull<u8>, layout: Layout, wipe: bool) {
        let finish = self.record().calls.finish;
        // SAFETY: the invariant, and the caller's promise.
        unsafe { finish(self, keeper, layout, wipe) }
    }
}

/// Lets `header::recover` find the block's provenance.
#[inline(always)]
fn expose(block: &NonNull<[u8]>) {
    block.cast::<u8>().as_ptr().expose_provenance();
}

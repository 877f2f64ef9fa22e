//! A source that is stored in a keeper, with its type erased.
//!
//! The source is touched only for blocks, so an indirect call costs little. It keeps the type out
//! of users' signatures, and one copy of the slow paths in flash.

use super::bequest::Bequest;
use super::growth::Growth;
use super::scrub::scrub;
use crate::base::arith::BLOCK_MAX;
use crate::base::error::{AllocError, Result};
use crate::source::contract::{BlockSource, Bounds};
use core::{alloc::Layout, marker::PhantomData, ptr::NonNull};

/// A block, with the size that its source granted.
pub type Grant = NonNull<[u8]>;

/// A source, behind what a context needs to call it.
#[repr(C)]
pub struct Stored<S> {
    front: Front,
    source: S,
}

/// Invariant: this is the first field of a `Stored<S>`, `calls` are that type's, and `growth` is
/// from `Growth::hinted`.
struct Front {
    calls: &'static Calls,
    growth: Growth,
    bequest: Bequest,
    /// Smaller targets treat all memory as bounded, and save the word.
    #[cfg(target_pointer_width = "64")]
    bounded: bool,
}

/// Each is given the `Supply` whose front holds this table.
struct Calls {
    acquire: unsafe fn(Supply<'_>, Layout) -> Reply,
    release: unsafe fn(Supply<'_>, NonNull<u8>, Layout),
    resize: unsafe fn(Supply<'_>, NonNull<u8>, Layout, &Bounds) -> Option<Grant>,
    join: unsafe fn(Supply<'_>, Grant, Grant) -> bool,
    finish: unsafe fn(Supply<'_>, NonNull<u8>, Layout, bool),
}

/// A `Result<Grant>` in a form that is returned in two registers, and not through memory.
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
            // SAFETY: `pack` stored an `AllocError`, which is `repr(usize)`.
            None => Err(unsafe { core::mem::transmute::<usize, AllocError>(self.word) }),
        }
    }
}

impl<S: BlockSource> Stored<S> {
    const CALLS: Calls = Calls {
        // SAFETY: a supply with this table points to a `Stored<S>`.
        acquire: |this, layout| Reply::pack(unsafe { this.source::<S>() }.acquire(layout)),
        // SAFETY: as above, and `Supply::release` has the contract of the source's.
        release: |this, block, layout| unsafe { this.source::<S>().release(block, layout) },
        // SAFETY: as above, and `Supply::resize` has the contract of the source's.
        resize: |this, block, old, &bounds| unsafe {
            // A source may have only `resize`.
            if bounds == Bounds::at_least(bounds.least) {
                this.source::<S>().resize(block, old, bounds.least)
            } else {
                this.source::<S>().resize_within(block, old, bounds)
            }
        },
        join: |this, lower, upper| {
            // SAFETY: as above, and `Supply::join` has the contract of the source's.
            unsafe { this.source::<S>().join_blocks(lower, upper) }.is_some()
        },
        finish: Self::finish,
    };

    pub fn new(source: S) -> Self {
        let hints = source.hints();
        let front = Front {
            calls: &Self::CALLS,
            growth: Growth::hinted(hints),
            bequest: Bequest::new(),
            #[cfg(target_pointer_width = "64")]
            bounded: hints.bounded,
        };
        Self { front, source }
    }

    #[inline(always)]
    pub fn supply(&self) -> Supply<'_> {
        Supply(NonNull::from(self).cast(), PhantomData)
    }

    /// Moves the source into its keeper. It goes field by field, since a copy of the whole would
    /// link `memmove` into a small program.
    ///
    /// # Safety
    /// `place` is valid for a write, and is then left alone for `'a`, or until `Supply::finish`.
    #[inline(always)]
    pub unsafe fn move_to<'a>(self, place: NonNull<Self>) -> Supply<'a> {
        debug_assert!(place.is_aligned());
        let Self { front, source } = self;
        // SAFETY: both fields are within `place`.
        unsafe {
            (&raw mut (*place.as_ptr()).front).write(Front {
                calls: &Self::CALLS,
                bequest: Bequest::new(),
                ..front
            });
            (&raw mut (*place.as_ptr()).source).write(source);
        }
        Supply(place.cast(), PhantomData)
    }

    /// # Safety
    /// As for `Supply::finish`, and `this` points to a `Stored<S>`.
    unsafe fn finish(this: Supply<'_>, keeper: NonNull<u8>, layout: Layout, wipe: bool) {
        // SAFETY: the source is not used again where it is, so it can move out of the keeper.
        let source = unsafe { (&raw const (*this.0.cast::<Self>().as_ptr()).source).read() };
        // SAFETY: the keeper is the source's block, and blocks stay valid when their source moves.
        unsafe {
            scrub(keeper, layout.size(), wipe);
            source.release(keeper, layout);
        }
    }
}

/// A reference to a source of any type.
///
/// Invariant: it points to a `Stored<S>` that is live for `'a`, and has the provenance of all of it.
#[derive(Clone, Copy, PartialEq)]
pub struct Supply<'a>(NonNull<Front>, PhantomData<&'a Front>);

impl<'a> Supply<'a> {
    /// # Safety
    /// The result is used only while the source stays where it is.
    #[inline(always)]
    pub unsafe fn unbounded(self) -> Supply<'static> {
        Supply(self.0, PhantomData)
    }

    #[inline(always)]
    fn front(&self) -> &Front {
        // SAFETY: the `Stored` is live, and starts with its front.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    /// The source is an `S`.
    #[inline(always)]
    pub unsafe fn source<S>(self) -> &'a S {
        // SAFETY: the `Stored<S>` is live for `'a`.
        unsafe { &(*self.0.cast::<Stored<S>>().as_ptr()).source }
    }

    /// The default bounds on blocks. The first is also the default size of a keeper.
    #[inline(always)]
    pub fn growth(self) -> Growth {
        let growth = self.front().growth;
        // SAFETY: `Growth::hinted` clamped it. Knowing that spares creation a test.
        unsafe { core::hint::assert_unchecked(growth.first() <= BLOCK_MAX) };
        growth
    }

    #[inline(always)]
    pub fn bequest(&self) -> &Bequest {
        &self.front().bequest
    }

    #[inline(always)]
    pub fn is_bounded(self) -> bool {
        #[cfg(target_pointer_width = "64")]
        return self.front().bounded;
        #[cfg(not(target_pointer_width = "64"))]
        true
    }

    #[inline(always)]
    pub fn acquire(self, layout: Layout) -> Result<Grant> {
        // SAFETY: the table is this supply's own.
        unsafe { (self.front().calls.acquire)(self, layout) }.unpack().inspect(expose)
    }

    /// # Safety
    /// As for `BlockSource::release`.
    #[inline(always)]
    pub unsafe fn release(self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the table is this supply's own, and the block is the source's.
        unsafe { (self.front().calls.release)(self, block, layout) }
    }

    /// # Safety
    /// As for `BlockSource::resize_within`.
    #[inline]
    pub unsafe fn resize(self, block: NonNull<u8>, old: Layout, bounds: Bounds) -> Option<Grant> {
        // SAFETY: the table is this supply's own, and the block is the source's.
        unsafe { (self.front().calls.resize)(self, block, old, &bounds) }.inspect(expose)
    }

    /// Says whether the source made one block of the two.
    ///
    /// # Safety
    /// As for `BlockSource::join_blocks`.
    #[inline]
    pub unsafe fn join(self, lower: Grant, upper: Grant) -> bool {
        // SAFETY: the table is this supply's own, and the blocks are the source's.
        unsafe { (self.front().calls.join)(self, lower, upper) }
    }

    /// Releases the keeper that holds this source, then drops the source, which may panic.
    ///
    /// # Safety
    /// As for `BlockSource::release`. The supply is from `Stored::move_to`, and no copy of it is
    /// used again.
    #[inline]
    pub unsafe fn finish(self, keeper: NonNull<u8>, layout: Layout, wipe: bool) {
        let finish = self.front().calls.finish;
        // SAFETY: the table is this supply's own, and nothing borrows the keeper any more.
        unsafe { finish(self, keeper, layout, wipe) }
    }
}

/// Lets `Blocks::recover` find the block's provenance.
#[inline(always)]
pub(super) fn expose(block: &Grant) {
    block.cast::<u8>().as_ptr().expose_provenance();
}

//! A source that is stored in a keeper.

use super::growth::Growth;
use super::scrub::scrub;
use super::source_ref::{Calls, Grant, Locate, SourceRef};
use crate::base::arith::BLOCK_MAX;
use crate::base::error::{AllocError, Result};
use crate::source::contract::{BlockSource, Hints};
use core::{alloc::Layout, marker::PhantomData, ptr::NonNull};

/// A source, behind what a context needs to call it.
#[repr(C)]
pub struct Stored<S> {
    front: Front,
    source: S,
}

/// Invariant: this is the first field of a `Stored<S>`, `calls` are that type's, and `growth` has a
/// `first` of at most `BLOCK_MAX`.
struct Front {
    calls: &'static StoredCalls,
    growth: Growth,
}

struct StoredCalls {
    source: Calls,
    finish: unsafe fn(StoredRef<'_>, NonNull<u8>, Layout, bool),
    /// It is here, and not in the front, to save a word in the keeper.
    is_bounded: bool,
    is_linked: bool,
}

impl<S: BlockSource> Locate for Stored<S> {
    type Source = S;

    #[inline(always)]
    unsafe fn with<T>(data: NonNull<u8>, work: impl FnOnce(&S) -> T) -> T {
        // SAFETY: the pointer is to a live `Stored<S>`.
        work(unsafe { &(*data.cast::<Self>().as_ptr()).source })
    }
}

impl<S: BlockSource> Stored<S> {
    const BOUNDED: StoredCalls = StoredCalls {
        source: Calls::of::<Self>(),
        finish: Self::finish,
        is_bounded: true,
        is_linked: false,
    };
    const AMPLE: StoredCalls = StoredCalls { is_bounded: false, ..Self::BOUNDED };

    /// `hints` are the source's.
    pub fn new(source: S, hints: Hints) -> Self {
        let front = Front { calls: Self::calls(hints.bounded), growth: Growth::hinted(hints) };
        Self { front, source }
    }

    #[inline(always)]
    fn calls(is_bounded: bool) -> &'static StoredCalls {
        if is_bounded || usize::BITS < 64 { &Self::BOUNDED } else { &Self::AMPLE }
    }

    #[inline(always)]
    pub fn erase(&self) -> StoredRef<'_> {
        StoredRef(NonNull::from(self).cast(), PhantomData)
    }

    /// Moves the source into its keeper. It goes field by field, since a copy of the whole would
    /// link `memmove` into a small program.
    ///
    /// # Safety
    /// `place` is valid for a write, and is then left alone for `'a`, or until `StoredRef::finish`.
    #[inline(always)]
    pub unsafe fn move_to<'a>(self, place: NonNull<Self>) -> StoredRef<'a> {
        debug_assert!(place.is_aligned());
        let Self { front, source } = self;
        // To copy the front whole would link `memmove`, which takes 1.5 KiB of flash.
        let front = Front { calls: Self::calls(front.calls.is_bounded), ..front };
        // SAFETY: both fields are within `place`.
        unsafe {
            (&raw mut (*place.as_ptr()).front).write(front);
            (&raw mut (*place.as_ptr()).source).write(source);
        }
        StoredRef(place.cast(), PhantomData)
    }

    /// # Safety
    /// As for `StoredRef::finish`, and `this` points to a `Stored<S>`.
    unsafe fn finish(this: StoredRef<'_>, keeper: NonNull<u8>, layout: Layout, wipe: bool) {
        // SAFETY: the source is not used again where it is, so it can move out of the keeper.
        let source = unsafe { (&raw const (*this.0.cast::<Self>().as_ptr()).source).read() };
        // SAFETY: the keeper is the source's block, and blocks stay valid when their source moves.
        unsafe {
            scrub(keeper, layout.size(), wipe);
            source.release(keeper, layout);
        }
    }
}

/// A stored source that others can reach where it is.
pub trait Linked: BlockSource + Sized {
    /// Makes it unreachable, just before it moves out of its keeper.
    ///
    /// # Safety
    /// It is called once, and only on a source that has been linked.
    unsafe fn unlink(&self);
}

impl<S: Linked> Stored<S> {
    const LINKED: StoredCalls = StoredCalls {
        // SAFETY: the entry has the contract of `finish`, and `note_linked` chose this table.
        finish: |this, keeper, layout, wipe| unsafe {
            this.downcast::<S>().unlink();
            Self::finish(this, keeper, layout, wipe);
        },
        is_linked: true,
        ..Self::BOUNDED
    };

    /// Has `StoredRef::finish` unlink the source first. It then counts as bounded.
    ///
    /// # Safety
    /// `this` is from `move_to` of this type, and nothing borrows it. The source is linked before it
    /// is finished.
    pub unsafe fn note_linked(this: StoredRef<'_>) {
        // SAFETY: the front is in a keeper, and nothing borrows it.
        unsafe { (*this.0.as_ptr()).calls = &Self::LINKED };
    }
}

/// What a shared context's header has in place of a source. The real one is in its handle, and is
/// called only outside the lock.
struct NoSource;

// SAFETY: it grants nothing.
unsafe impl BlockSource for NoSource {
    fn acquire(&self, _: Layout) -> Result<Grant> {
        Err(AllocError::WouldGrow)
    }

    unsafe fn release(&self, _: NonNull<u8>, _: Layout) {}
}

/// A reference to a stored source of any type, in one word.
///
/// Invariant: it points to a `Stored<S>` that is live for `'a`, and has the provenance of all of
/// it.
#[derive(Clone, Copy, PartialEq)]
pub struct StoredRef<'a>(NonNull<Front>, PhantomData<&'a Front>);

impl<'a> StoredRef<'a> {
    /// A source that grants nothing.
    #[inline(always)]
    pub fn none() -> Self {
        const FRONT: Front =
            Front { calls: &Stored::<NoSource>::BOUNDED, growth: Growth::new(1, 1) };
        const NONE: &Stored<NoSource> = &Stored { front: FRONT, source: NoSource };
        NONE.erase()
    }

    /// # Safety
    /// The result is used only while the source stays where it is.
    #[inline(always)]
    pub unsafe fn extend_lifetime(self) -> StoredRef<'static> {
        StoredRef(self.0, PhantomData)
    }

    #[inline(always)]
    fn front(&self) -> &Front {
        // SAFETY: the `Stored` is live, and starts with its front.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub fn source(self) -> SourceRef<'a> {
        // SAFETY: the calls are those of this `Stored`, which is live for `'a`.
        unsafe { SourceRef::new(&self.front().calls.source, self.0.cast()) }
    }

    /// # Safety
    /// The source is an `S`.
    #[inline(always)]
    pub unsafe fn downcast<S>(self) -> &'a S {
        // SAFETY: the `Stored<S>` is live for `'a`.
        unsafe { &(*self.0.cast::<Stored<S>>().as_ptr()).source }
    }

    /// The default bounds on blocks. The first is also the usual size of a keeper.
    #[inline(always)]
    pub fn growth(self) -> Growth {
        let growth = self.front().growth;
        // SAFETY: the front's invariant says so. Knowing that spares creation a test.
        unsafe { core::hint::assert_unchecked(growth.first() <= BLOCK_MAX) };
        growth
    }

    #[inline(always)]
    pub fn is_bounded(self) -> bool {
        usize::BITS < 64 || self.front().calls.is_bounded
    }

    /// Whether `Stored::note_linked` has been called on it.
    #[inline(always)]
    pub fn is_linked(self) -> bool {
        self.front().calls.is_linked
    }

    /// Releases the keeper that holds this source, then drops the source, which may panic.
    ///
    /// # Safety
    /// As for `BlockSource::release`. The reference is from `Stored::move_to`, and no copy of it is
    /// used again.
    #[inline]
    pub unsafe fn finish(self, keeper: NonNull<u8>, layout: Layout, wipe: bool) {
        let finish = self.front().calls.finish;
        // SAFETY: the table is this source's own, and nothing borrows the keeper any more.
        unsafe { finish(self, keeper, layout, wipe) }
    }
}

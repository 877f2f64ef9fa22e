//! Sources with their types erased.
//!
//! A source is touched only for blocks, so an indirect call costs little. It keeps the type out of
//! users' signatures, and one copy of the slow paths in flash.

use crate::base::error::{AllocError, Result};
use crate::source::Request;
use crate::source::contract::{BlockSource, Bounds, Hints, granted_layout};
use core::{alloc::Layout, marker::PhantomData, ptr::NonNull};

/// A block, with the size that its source granted.
pub type Grant = NonNull<[u8]>;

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

/// A way from a pointer to a source.
pub trait Locate {
    type Source: BlockSource;

    /// # Safety
    /// `data` is what this way starts from, and is live.
    unsafe fn with<T>(data: NonNull<u8>, work: impl FnOnce(&Self::Source) -> T) -> T;
}

/// The methods of one type of source. Each is given the pointer of a `SourceRef` with this table.
pub struct Calls {
    acquire: unsafe fn(NonNull<u8>, &Request) -> Reply,
    #[cfg(target_pointer_width = "64")]
    acquire_exactly: unsafe fn(NonNull<u8>, Layout) -> Reply,
    release: unsafe fn(NonNull<u8>, NonNull<u8>, Layout),
    resize: unsafe fn(NonNull<u8>, NonNull<u8>, Layout, &Bounds) -> Option<Grant>,
    hints: unsafe fn(NonNull<u8>) -> Hints,
}

impl Calls {
    pub const fn of<W: Locate>() -> Self {
        Self {
            acquire: |data, request| {
                // SAFETY: a reference with this table has the pointer that `W` starts from.
                unsafe { W::with(data, |source| Reply::pack(source.acquire_within(*request))) }
            },
            #[cfg(target_pointer_width = "64")]
            acquire_exactly: |data, layout| {
                // SAFETY: a reference with this table has the pointer that `W` starts from.
                unsafe { W::with(data, |source| Reply::pack(source.acquire(layout))) }
            },
            release: |data, block, layout| {
                // SAFETY: the pointer is `W`'s, and `SourceRef::release` has the source's contract.
                unsafe { W::with(data, |source| source.release(block, layout)) }
            },
            resize: |data, block, old, bounds| {
                // SAFETY: the pointer is `W`'s, and `SourceRef::resize` has the source's contract.
                unsafe { W::with(data, |source| source.resize_within(block, old, *bounds)) }
            },
            // SAFETY: a reference with this table has the pointer that `W` starts from.
            hints: |data| unsafe { W::with(data, |source| source.hints()) },
        }
    }
}

/// The way to a source that is itself a `&'static S`, starting from the `S`.
struct Static<S>(PhantomData<S>);

impl<S: 'static> Locate for Static<S>
where
    &'static S: BlockSource,
{
    type Source = &'static S;

    /// Each call goes to a new copy of the reference, which is sound since a source's blocks
    /// survive its move.
    #[inline(always)]
    unsafe fn with<T>(data: NonNull<u8>, work: impl FnOnce(&&'static S) -> T) -> T {
        // SAFETY: the pointer was made from a `&'static S`.
        work(&unsafe { data.cast::<S>().as_ref() })
    }
}

/// A reference to a source of any type.
///
/// Invariant: `calls` are those of a `Locate` that starts from `data`, which is live for `'a`.
#[derive(Clone, Copy)]
pub struct SourceRef<'a> {
    calls: &'a Calls,
    data: NonNull<u8>,
}

impl<'a> SourceRef<'a> {
    /// # Safety
    /// The two meet the invariant.
    #[inline(always)]
    pub const unsafe fn new(calls: &'a Calls, data: NonNull<u8>) -> Self {
        Self { calls, data }
    }

    pub const fn of_static<S>(source: &'static S) -> Self
    where
        &'static S: BlockSource,
    {
        // SAFETY: a reference is not null.
        let data = unsafe { NonNull::new_unchecked(core::ptr::from_ref(source).cast_mut()) };
        Self { calls: &const { Calls::of::<Static<S>>() }, data: data.cast() }
    }

    /// Tells sources apart. Two references to one source may differ in it, if their tables were
    /// compiled apart.
    pub fn key(self) -> (usize, usize) {
        (self.address(), core::ptr::from_ref(self.calls).addr())
    }

    pub fn address(self) -> usize {
        self.data.addr().get()
    }

    #[inline(always)]
    pub fn hints(self) -> Hints {
        // SAFETY: the table is this reference's own.
        unsafe { (self.calls.hints)(self.data) }
    }

    #[inline(always)]
    pub fn acquire(self, request: &Request) -> Result<Grant> {
        // SAFETY: the table is this reference's own.
        unsafe { (self.calls.acquire)(self.data, request) }.unpack().inspect(expose)
    }

    /// Like `acquire`, with its argument in registers.
    #[cfg(target_pointer_width = "64")]
    #[inline(always)]
    pub fn acquire_exactly(self, layout: Layout) -> Result<Grant> {
        // SAFETY: the table is this reference's own.
        unsafe { (self.calls.acquire_exactly)(self.data, layout) }.unpack().inspect(expose)
    }

    /// # Safety
    /// As for `BlockSource::release`.
    #[inline(always)]
    pub unsafe fn release(self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the table is this reference's own, and the block is the source's.
        unsafe { (self.calls.release)(self.data, block, layout) }
    }

    /// Gives back a block that turned out to be of no use.
    ///
    /// # Safety
    /// The source has just granted it for this request.
    #[inline(always)]
    pub unsafe fn decline(self, block: Grant, request: &Request) {
        // SAFETY: the block is the source's, and was asked for at this alignment.
        unsafe { self.release(block.cast(), granted_layout(block, request.least())) }
    }

    /// # Safety
    /// As for `BlockSource::resize_within`.
    #[inline]
    pub unsafe fn resize(self, block: NonNull<u8>, old: Layout, bounds: Bounds) -> Option<Grant> {
        // SAFETY: the table is this reference's own, and the block is the source's.
        unsafe { (self.calls.resize)(self.data, block, old, &bounds) }.inspect(expose)
    }
}

/// Lets `Blocks::recover` find the block's provenance.
#[inline(always)]
fn expose(block: &Grant) {
    block.cast::<u8>().as_ptr().expose_provenance();
}

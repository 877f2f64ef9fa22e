//! A context whose kind is decided at run time.

use super::{AllocSet, Bump, Cutter, Generation, Kind, Resized, Slab};
use crate::Context;
use crate::check::{Audit, Fault};
use crate::error::Result;
use crate::header::Header;
use crate::tree::create::fixed_size;
use core::{alloc::Layout, convert::Infallible, ops::Deref, ptr::NonNull};

/// The kind of a context that may be any of the four.
///
/// Every handle and every `&Context<K>` coerces to `&Context`, which is `&Context<AnyKind>`. Each
/// operation on it is one indirect call.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct AnyKind;

/// Names a kind. Stats and checks match on this, so that their code is linked only into programs
/// that call them. Through `Ops` it would be in every program.
#[derive(Clone, Copy)]
pub(crate) enum Tag {
    AllocSet,
    Slab,
    Generation,
    Bump,
}

impl Tag {
    pub fn name(self) -> &'static str {
        match self {
            Self::AllocSet => AllocSet::NAME,
            Self::Slab => Slab::NAME,
            Self::Generation => Generation::NAME,
            Self::Bump => Bump::NAME,
        }
    }
}

/// A kind's operations. A table, so that a kind's code is linked only if the kind is created.
/// Each is called only with a header whose `ops` is this table.
pub(crate) struct Ops {
    pub tag: Tag,
    pub fixed_size: usize,
    reset: unsafe fn(&Header),
    alloc: unsafe fn(&Header, Layout, bool) -> Result<NonNull<u8>>,
    free: unsafe fn(&Header, NonNull<u8>, Layout),
    resize: unsafe fn(&Header, NonNull<u8>, Layout, Layout) -> Resized,
}

impl Ops {
    pub(super) const fn of<K: Kind>(tag: Tag) -> Self {
        Self {
            tag,
            fixed_size: fixed_size::<K>(),
            // SAFETY: the header is `K`'s, and the caller made the promise of `Cutter::reset`.
            reset: |header| unsafe { K::reset(downcast(header)) },
            // SAFETY: the header is `K`'s.
            alloc: |header, layout, no_grow| K::alloc(unsafe { downcast(header) }, layout, no_grow),
            // SAFETY: the header is `K`'s, and the caller made the promise of `Cutter::free`.
            free: |header, chunk, layout| unsafe { K::free(downcast(header), chunk, layout) },
            // SAFETY: the header is `K`'s, and the caller made the promise of `Cutter::resize`.
            resize: |header, chunk, old, new| unsafe {
                K::resize(downcast(header), chunk, old, new)
            },
        }
    }
}

/// # Safety
/// The header's kind is `K`.
#[inline(always)]
unsafe fn downcast<K: Kind>(header: &Header) -> &Context<K> {
    // SAFETY: the state follows the header, and `keeper` has the provenance of both.
    unsafe { header.keeper().cast().as_ref() }
}

impl Header {
    #[inline(always)]
    pub fn as_context(&self) -> &Context {
        // SAFETY: a `Context<AnyKind>` is `repr(C)`, and holds a header and nothing else.
        unsafe { NonNull::from(self).cast().as_ref() }
    }
}

impl Kind for AnyKind {}

impl Cutter for AnyKind {
    type State = ();
    type Shape = Infallible;

    const NAME: &'static str = "AnyKind";
    // There is no way to make a `Config<AnyKind>`, so nothing reads this or calls `shape`.
    const OPS: &'static Ops = Bump::OPS;

    fn shape(_: Layout) -> Result<Infallible> {
        Err(crate::AllocError::BadSlabChunk)
    }

    unsafe fn init(_: NonNull<Context>, shape: Infallible) {
        match shape {}
    }

    #[inline]
    unsafe fn reset(Context { header, .. }: &Context) {
        // SAFETY: the header's own table, and the caller's promise.
        unsafe { (header.ops.reset)(header) }
    }

    #[inline]
    fn alloc(
        Context { header, .. }: &Context,
        layout: Layout,
        no_grow: bool,
    ) -> Result<NonNull<u8>> {
        // SAFETY: the header's own table.
        unsafe { (header.ops.alloc)(header, layout, no_grow) }
    }

    #[inline]
    unsafe fn free(Context { header, .. }: &Context, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the header's own table, and the caller's promise.
        unsafe { (header.ops.free)(header, chunk, layout) }
    }

    #[inline]
    unsafe fn resize(
        Context { header, .. }: &Context,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Resized {
        // SAFETY: the header's own table, and the caller's promise.
        unsafe { (header.ops.resize)(header, chunk, old, new) }
    }

    fn survey(
        Context { header, .. }: &Context,
        audit: &mut Audit<'_>,
    ) -> core::result::Result<usize, Fault> {
        // SAFETY: the tag names the header's kind.
        unsafe {
            match header.ops.tag {
                Tag::AllocSet => AllocSet::survey(downcast(header), audit),
                Tag::Slab => Slab::survey(downcast(header), audit),
                Tag::Generation => Generation::survey(downcast(header), audit),
                Tag::Bump => Bump::survey(downcast(header), audit),
            }
        }
    }
}

macro_rules! deref_to_any {
    ($($kind:ty),*) => {$(
        impl Deref for Context<$kind> {
            type Target = Context;

            #[inline(always)]
            fn deref(&self) -> &Context {
                self.as_any()
            }
        }
    )*};
}

deref_to_any!(AllocSet, Slab, Generation, Bump);

//! A context whose kind is decided at run time.

use super::{AllocSet, Bump, Cutter, Generation, Kind, Resized, Slab};
use crate::Context;
use crate::base::error::Result;
use crate::base::fault::Fault;
use crate::check::Audit;
use crate::header::{Header, bit};
use core::{alloc::Layout, convert::Infallible, mem::MaybeUninit, ops::Deref, ptr::NonNull};

/// The kind of a context that may be any of the four.
///
/// Every handle and every `&Context<K>` coerces to `&Context`, which is `&Context<AnyKind>`. Each
/// operation on it is one indirect call.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct AnyKind;

/// Names a kind, in a header's state. Stats and checks match on this, so that their code is linked
/// only into programs that call them.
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

/// A kind's operations. Each is called only with a header of that kind.
///
/// A header is given its table when its kind is erased, and not at creation. So a kind's table,
/// and the code behind it, is linked only into a program that uses that kind through `&Context`.
pub(crate) struct Ops {
    reset: unsafe fn(&Header),
    trim: unsafe fn(&Header),
    alloc: unsafe fn(&Header, Layout, bool) -> Result<NonNull<u8>>,
    free: unsafe fn(&Header, NonNull<u8>, Layout),
    resize: unsafe fn(&Header, NonNull<u8>, Layout, Layout) -> Resized,
}

impl Ops {
    pub(super) const fn of<K: Kind>() -> Self {
        Self {
            // SAFETY: the header is `K`'s, and the caller made the promise of `Cutter::reset`.
            reset: |header| unsafe { K::reset(downcast(header)) },
            // SAFETY: the header is `K`'s.
            trim: |header| K::trim(unsafe { downcast(header) }),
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

impl<K: Kind> Context<K> {
    /// This context without its kind. Only generic code needs this: a known kind coerces.
    #[inline(always)]
    pub fn as_any(&self) -> &Context {
        if let Some(ops) = K::OPS {
            self.header.ops.set(MaybeUninit::new(ops));
        }
        // SAFETY: a `Context<AnyKind>` is `repr(C)`, and holds a header and nothing else. That
        // header now has its table.
        unsafe { NonNull::from(self).cast().as_ref() }
    }
}

impl Context {
    #[inline(always)]
    fn ops(&self) -> &'static Ops {
        // SAFETY: every `Context<AnyKind>` has been through `as_any`.
        unsafe { self.header.ops.get().assume_init() }
    }
}

impl Header {
    pub fn tag(&self) -> Tag {
        [Tag::AllocSet, Tag::Slab, Tag::Generation, Tag::Bump]
            [(self.state.get() / bit::TAG_ONE % 4) as usize]
    }

    /// Examines the kind's state, and returns the bytes that are free.
    pub fn survey(&self, audit: &mut Audit<'_>) -> core::result::Result<usize, Fault> {
        // SAFETY: the tag names the header's kind.
        unsafe {
            match self.tag() {
                Tag::AllocSet => downcast::<AllocSet>(self).survey(audit),
                Tag::Slab => downcast::<Slab>(self).survey(),
                Tag::Generation => downcast::<Generation>(self).survey(),
                Tag::Bump => Ok(self.room()),
            }
        }
    }
}

impl Kind for AnyKind {}

impl Cutter for AnyKind {
    type State = ();
    type Shape = Infallible;

    const NAME: &'static str = "AnyKind";
    const OPS: Option<&'static Ops> = None;

    // There is no way to make a `Config<AnyKind>`, so nothing calls this.
    fn shape(_: Layout) -> Result<(Tag, Infallible)> {
        Err(crate::AllocError::BadSlabChunk)
    }

    unsafe fn init(_: NonNull<Context>, shape: Infallible) {
        match shape {}
    }

    #[inline]
    unsafe fn reset(context: &Context) {
        // SAFETY: the header's own table, and the caller's promise.
        unsafe { (context.ops().reset)(&context.header) }
    }

    fn trim(context: &Context) {
        // SAFETY: the header's own table.
        unsafe { (context.ops().trim)(&context.header) }
    }

    #[inline]
    fn alloc(context: &Context, layout: Layout, no_grow: bool) -> Result<NonNull<u8>> {
        // SAFETY: the header's own table.
        unsafe { (context.ops().alloc)(&context.header, layout, no_grow) }
    }

    #[inline]
    unsafe fn free(context: &Context, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the header's own table, and the caller's promise.
        unsafe { (context.ops().free)(&context.header, chunk, layout) }
    }

    #[inline]
    unsafe fn resize(context: &Context, chunk: NonNull<u8>, old: Layout, new: Layout) -> Resized {
        // SAFETY: the header's own table, and the caller's promise.
        unsafe { (context.ops().resize)(&context.header, chunk, old, new) }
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

//! A context whose kind is decided at run time.
//!
//! Its fast paths are those of the two kinds that most code uses. A kind that marks its chunks keeps
//! the header's cursor empty, so that they pass it by.

#[cfg(target_pointer_width = "64")]
use super::alloc_set::classes::shortcut;
use super::cutter::{Body, Cutter, Kind};
#[cfg(not(target_pointer_width = "64"))]
use super::{
    Listed,
    alloc_set::AllocSet,
    alloc_set::merging::{Merging, gate},
    bump,
};
use crate::base::error::Result;
use crate::base::fault::Fault;
use crate::raw::audit::Audit;
use crate::raw::blocks::Terms;
use crate::raw::ops::{Ops, Resize, Resized};
use core::{alloc::Layout, ptr::NonNull};

/// The kind of a context that may be any of the four.
///
/// Every handle and every `&Context<K>` coerces to `&Context`, which is `&Context<AnyKind>`. The
/// common cases of an `AllocSet` and a `Bump` are inlined, and the rest is one indirect call.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct AnyKind;

impl<K: Cutter> Body<K> {
    /// Gives the header its kind's table of operations, after which it can be used without its kind.
    ///
    /// Creation could do that once, but would then link every operation of the kind into every
    /// program: over a KiB of flash, against a store for each coercion here.
    #[inline(always)]
    pub fn erase(&self) -> &Body<AnyKind> {
        if let Some(ops) = K::OPS {
            // SAFETY: the header's tag names `K`.
            unsafe { self.header().set_ops(ops) };
        }
        // SAFETY: a `Body<AnyKind>` is `repr(C)`, and holds only a header, which has its table.
        unsafe { NonNull::from(self).cast().as_ref() }
    }
}

impl Body<AnyKind> {
    #[cfg(not(target_pointer_width = "64"))]
    #[inline(always)]
    fn as_alloc_set(&self) -> Option<&Body<Merging>> {
        if self.header().status().tag() != AllocSet::TAG {
            return None;
        }
        // SAFETY: the tag names the header's kind, and every `AllocSet` here merges.
        Some(unsafe { Body::around(self.header()) })
    }

    #[inline(always)]
    fn ops(&self) -> &'static Ops {
        // SAFETY: every `Body<AnyKind>` has been through `erase`.
        unsafe { self.header().ops() }
    }
}

impl Kind for AnyKind {}

/// It is not on the list of kinds, so it has no tag and no `Config`.
impl Cutter for AnyKind {
    type State = ();

    const NAME: &'static str = "AnyKind";
    const OPS: Option<&'static Ops> = None;

    #[inline]
    unsafe fn reset(body: &Body<Self>) {
        // SAFETY: the table is the header's own, and its entry has this method's contract.
        unsafe { (body.ops().reset)(body.header().pointer()) }
    }

    fn trim(body: &Body<Self>) {
        super::trim(body.header());
    }

    fn follow_no_grow(body: &Body<Self>) {
        super::follow_no_grow(body.header());
    }

    #[inline(always)]
    fn alloc_fast(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        #[cfg(target_pointer_width = "64")]
        return shortcut::alloc(body.header(), layout, true);
        #[cfg(not(target_pointer_width = "64"))]
        match gate::alloc(body.header(), layout) {
            Some(chunk) => Some(chunk),
            None => match body.as_alloc_set() {
                Some(set) => set.cut_small(layout),
                None => bump::cut_small(body.header(), layout),
            },
        }
    }

    #[inline(always)]
    unsafe fn free_fast(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) -> bool {
        #[cfg(target_pointer_width = "64")]
        // SAFETY: the shortcut has this method's contract.
        return unsafe { shortcut::free(body.header(), chunk, layout) };
        #[cfg(not(target_pointer_width = "64"))]
        // SAFETY: both have this method's contract.
        unsafe {
            gate::free(body.header(), chunk, layout)
                || body.as_alloc_set().is_none() && bump::uncut(body.header(), chunk, layout)
        }
    }

    #[inline(always)]
    fn alloc_slow(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        // SAFETY: the table is the header's own.
        unsafe { (body.ops().alloc)(body.header().pointer(), layout, terms) }
    }

    #[inline(always)]
    unsafe fn free_slow(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the table is the header's own, and its entry has this method's contract.
        unsafe { (body.ops().free)(body.header().pointer(), chunk, layout) }
    }

    #[cfg(target_pointer_width = "64")]
    #[inline(always)]
    unsafe fn resize_fast(body: &Body<Self>, chunk: NonNull<u8>, old: Layout, new: Layout) -> bool {
        // SAFETY: the shortcut has this method's contract.
        unsafe { shortcut::resize(body.header(), chunk, old, new) }
    }

    #[inline]
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized {
        // SAFETY: the table is the header's own, and its entry has this method's contract.
        unsafe { (body.ops().resize)(body.header().pointer(), chunk, resize) }
    }

    fn survey(body: &Body<Self>, audit: &mut Audit<'_>) -> core::result::Result<usize, Fault> {
        super::survey(body.header(), audit)
    }
}

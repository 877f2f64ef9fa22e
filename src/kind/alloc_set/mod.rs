//! AllocSet, for chunks of any size that are freed in any order.
//!
//! It has two ways to cut them, each written as a kind of its own:
//!
//! - [`merging`] joins free neighbours and gives empty blocks back. It is for bounded memory, and
//!   is the only way on targets of 32 bits or fewer.
//! - `classes` keeps a freed chunk for the next of its size. It is for ample memory, where merging
//!   would take about a third more instructions for the same peak.
//!
//! This file chooses one when the context is created, and passes each call on.

#[cfg(target_pointer_width = "64")]
pub(super) mod classes;
pub(super) mod merging;
mod way;

use super::cutter::{Birth, Body, Cutter};
use crate::base::error::Result;
use crate::base::fault::Fault;
use crate::raw::audit::Audit;
use crate::raw::blocks::Terms;
use crate::raw::ops::{Resize, Resized};
#[cfg(target_pointer_width = "64")]
use classes::Classes;
use core::{alloc::Layout, ptr::NonNull};
use merging::Merging;
use way::Way;

/// The general kind: chunks of any size, freed in any order.
///
/// Where memory is bounded, free neighbours merge and empty blocks go back to the source, so what
/// is freed serves any size and any context. A chunk then costs its size and one byte, rounded up
/// to 8, and at least two words. Memory counts as bounded on every target of 32 bits or fewer, on a
/// source that [says so](crate::Hints::bounded), and in a context that is created under a limit or
/// with `NO_GROW`.
///
/// Elsewhere a freed chunk waits for the next request of its size class, which is faster, and
/// blocks stay until a reset or a [`trim`](crate::Context::trim). A chunk then costs its size
/// rounded up to 8, and above 256 bytes up to a quarter more.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct AllocSet;

/// Evaluates `$call` with `$way` as the context's way, and `$body` as that way's body.
macro_rules! forward {
    ($body:ident, $way:ident => $call:expr) => {
        match $body.state() {
            #[cfg(target_pointer_width = "64")]
            way if !way.merges() => {
                type $way = Classes;
                // SAFETY: `Classes::init` wrote this state.
                let $body = unsafe { Body::<Classes>::around($body.header()) };
                $call
            }
            _ => {
                type $way = Merging;
                // SAFETY: `Merging::init` wrote this state.
                let $body = unsafe { Body::<Merging>::around($body.header()) };
                $call
            }
        }
    };
}

impl Cutter for AllocSet {
    type State = Way;

    const NAME: &'static str = "AllocSet";
    #[cfg(target_pointer_width = "64")]
    const AMPLE_SIZE: usize = Body::<Classes>::SIZE;
    #[cfg(not(target_pointer_width = "64"))]
    const AMPLE_SIZE: usize = Self::BOUNDED_SIZE;
    const IN_SHORTCUT: bool = true;
    const HALF_STEPS: bool = true;
    const ALWAYS_SHRINKS: bool = true;
    const SHARED_EXTRA: usize = Merging::SHARED_EXTRA;
    const BOUNDED_SIZE: usize = Body::<Merging>::SIZE;

    #[inline(always)]
    unsafe fn init(body: NonNull<Body<Self>>, birth: Birth) {
        #[cfg(target_pointer_width = "64")]
        if !birth.bounded {
            // SAFETY: the keeper has `AMPLE_SIZE` bytes set aside.
            return unsafe { Classes::init(body.cast(), birth) };
        }
        // SAFETY: the keeper has `BOUNDED_SIZE` bytes set aside.
        unsafe { Merging::init(body.cast(), birth) }
    }

    #[inline(always)]
    unsafe fn reset(body: &Body<Self>) {
        // SAFETY: each way has this method's contract.
        forward!(body, W => unsafe { W::reset(body) })
    }

    fn trim(body: &Body<Self>) {
        forward!(body, W => W::trim(body))
    }

    fn follow_no_grow(body: &Body<Self>) {
        forward!(body, W => W::follow_no_grow(body))
    }

    unsafe fn take_extra(body: &Body<Self>, extra: NonNull<u8>) {
        // SAFETY: each way has this method's contract.
        forward!(body, W => unsafe { W::take_extra(body, extra) })
    }

    fn keep_calls_short(body: &Body<Self>) {
        forward!(body, W => W::keep_calls_short(body))
    }

    #[inline(always)]
    fn alloc_fast(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        // On 64 bits this is the classes', which finds nothing in a merging context.
        #[cfg(target_pointer_width = "64")]
        return classes::shortcut::alloc(body.header(), layout, false);
        #[cfg(not(target_pointer_width = "64"))]
        forward!(body, W => W::alloc_fast(body, layout))
    }

    #[inline(never)]
    fn alloc_slow(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        forward!(body, W => match W::IN_SHORTCUT {
            true => W::alloc_slow(body, layout, terms),
            false => W::alloc_apart(body, layout, terms),
        })
    }

    #[inline(always)]
    unsafe fn free_fast(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) -> bool {
        #[cfg(target_pointer_width = "64")]
        // SAFETY: the shortcut has this method's contract.
        return unsafe { classes::shortcut::free(body.header(), chunk, layout) };
        #[cfg(not(target_pointer_width = "64"))]
        // SAFETY: each way has this method's contract.
        forward!(body, W => unsafe { W::free_fast(body, chunk, layout) })
    }

    #[inline(never)]
    unsafe fn free_slow(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: each way has this method's contract.
        forward!(body, W => unsafe {
            match W::IN_SHORTCUT {
                true => W::free_slow(body, chunk, layout),
                false => W::free_apart(body, chunk, layout),
            }
        })
    }

    #[cfg(target_pointer_width = "64")]
    #[inline(always)]
    unsafe fn resize_fast(body: &Body<Self>, chunk: NonNull<u8>, old: Layout, new: Layout) -> bool {
        // SAFETY: the shortcut has this method's contract.
        unsafe { classes::shortcut::resize(body.header(), chunk, old, new) }
    }

    #[inline]
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized {
        // SAFETY: each way has this method's contract.
        forward!(body, W => unsafe { W::resize(body, chunk, resize) })
    }

    fn survey(body: &Body<Self>, audit: &mut Audit<'_>) -> core::result::Result<usize, Fault> {
        forward!(body, W => W::survey(body, audit))
    }
}

//! The table through which a shared context reaches its cutter.
//!
//! A kind is not part of a shared context's type. With a table for each cutter, a program links
//! only those that it declares a context of.

use super::context::SharedContext;
use super::erased::Erased;
use super::life::NotCreated;
use crate::base::error::{AllocError, Result};
use crate::kind::driver::{self, Access};
use crate::kind::{Body, Cutter};
use crate::lock::Lock;
use crate::raw::blocks::{Outgoing, Refusal};
use crate::raw::header::Header;
use crate::raw::mode::AllocMode;
use crate::raw::source_ref::SourceRef;
use crate::source::contract::Hints;
use core::{alloc::Layout, ptr::NonNull};

type Chunk = NonNull<u8>;
type Create =
    unsafe fn(Erased, Option<&Header>, Hints, usize) -> core::result::Result<(), NotCreated>;
type Realloc = unsafe fn(&Header, Erased, Chunk, Layout, Layout, AllocMode) -> Result<Chunk>;

/// Each entry is given a live context with this table, or the header of one, or both. It has the
/// contract of the driver's or the cutter's function of that name.
pub(super) struct Calls {
    pub create: Create,
    pub take: unsafe fn(&Header, Erased, Layout) -> Option<Chunk>,
    pub grow: unsafe fn(&Header, Erased, Layout, AllocMode) -> Result<Chunk>,
    pub free: unsafe fn(&Header, Erased, Chunk, Layout),
    pub realloc: Realloc,
    pub retire_spares: unsafe fn(&Header, &mut Outgoing),
    pub reset: unsafe fn(&Header),
    #[cfg(feature = "checks")]
    pub locked: unsafe fn(Erased, &mut dyn FnMut()),
}

impl Calls {
    pub const fn of<C: Cutter, L: Lock + 'static>() -> &'static Self {
        &const {
            Self {
                // SAFETY: each entry has the contract of the function that it calls, and is given a
                // context with this lock.
                create: |this, parent, hints, extra| unsafe {
                    this.typed::<L>().create::<C>(parent, hints, extra)
                },
                // SAFETY: as for `create`.
                take: |header, this, layout| unsafe {
                    driver::take::<C, _>(header, this.typed::<L>(), layout)
                },
                // SAFETY: as for `create`.
                grow: |header, this, layout, mode| unsafe {
                    driver::grow::<C, _>(header, this.typed::<L>(), layout, mode)
                },
                // SAFETY: as for `create`.
                free: |header, this, ptr, layout| unsafe {
                    driver::wipe_and_free::<C, _>(header, this.typed::<L>(), ptr, layout)
                },
                // SAFETY: as for `create`.
                realloc: |header, this, ptr, old, new, mode| unsafe {
                    driver::realloc::<C, _>(header, this.typed::<L>(), ptr, old, new, mode)
                },
                // SAFETY: the table is given only headers with this cutter.
                retire_spares: |header, out| C::retire_spares(unsafe { Body::around(header) }, out),
                // SAFETY: the header has this cutter, and the entry has the cutter's contract.
                reset: |header| unsafe { C::reset(Body::around(header)) },
                #[cfg(feature = "checks")]
                // SAFETY: as for `create`.
                locked: |this, work| unsafe { this.typed::<L>() }.with_lock(work),
            }
        }
    }
}

// SAFETY: each use pairs a context with its own header. The tree's lock guards that, and the
// context's source never changes.
unsafe impl<L: Lock> Access for &SharedContext<L> {
    const IS_SHARED: bool = true;

    #[inline(always)]
    fn locked<T>(self, work: impl FnOnce() -> T) -> T {
        self.with_lock(work)
    }

    #[inline(always)]
    fn source<'a>(self, _: &'a Header) -> SourceRef<'a>
    where
        Self: 'a,
    {
        self.charged_source()
    }

    #[cold]
    #[inline(never)]
    fn refuse(self, header: &Header, refusal: Refusal, asked: usize) -> AllocError {
        self.with_lock(|| header.blocks().refuse(refusal, asked));
        self.tell_watcher(refusal.error, refusal.bytes == 0, asked)
    }

    #[inline(always)]
    fn wipes(self, header: &Header) -> bool {
        self.wipes_in(header)
    }
}

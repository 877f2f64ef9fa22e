//! What a shared context's keeper holds beside its header. Unlike the handle, it never moves, and a
//! walk over headers can find it.
//!
//! ```text
//! | Header, state | Limit | Annex | [Guests] | [a spawned context's record and label] | chunks |
//! ```

use super::context::SharedContext;
use crate::base::list::List;
use crate::inspect::report::Lines;
use crate::lock::Lock;
use crate::raw::header::Header;
use crate::raw::limit::Limit;
use crate::raw::source_ref::SourceRef;
use core::{cell::Cell, ptr::NonNull};

pub(super) struct Annex {
    /// The context's real source.
    pub source: SourceRef<'static>,
}

/// The guests of every context in a tree, which its top keeps. The lock guards all of it.
pub(super) struct Guests<L: Lock + 'static> {
    /// Each node is a `spawned::Record`, with the provenance of its keeper.
    pub spawned: List,
    /// Each node is a `loan::Entry`.
    pub loans: List,
    /// Set before the first guest is charged, so that only a program with guests links these.
    pub calls: Cell<Option<&'static GuestCalls<L>>>,
}

pub(super) type Visit<'a, L> = &'a mut dyn FnMut(&SharedContext<L>, usize);

/// Each entry is the method of `SharedContext` that it is named after.
pub(super) struct GuestCalls<L: Lock + 'static> {
    pub report: fn(&SharedContext<L>, &mut dyn Lines),
    pub walk_spawned: fn(&SharedContext<L>, Visit<'_, L>),
    pub end_trees: unsafe fn(&SharedContext<L>, &Header),
}

impl<L: Lock> GuestCalls<L> {
    /// For a tree that has never spawned.
    pub const TREES: Self = Self {
        report: SharedContext::report_guests,
        walk_spawned: |_, _| {},
        end_trees: SharedContext::end_trees,
    };

    pub const ALL: Self = Self { walk_spawned: SharedContext::walk_spawned, ..Self::TREES };
}

impl Annex {
    /// The bytes that a keeper needs for it.
    #[inline(always)]
    pub const fn size<L: Lock + 'static>(is_top: bool) -> usize {
        size_of::<Self>() + if is_top { size_of::<Guests<L>>() } else { 0 }
    }

    /// Where it is, with the provenance of the keeper.
    ///
    /// # Safety
    /// The header is a shared context's.
    #[inline(always)]
    pub unsafe fn place(header: &Header) -> NonNull<Self> {
        // SAFETY: such a context has a limit in its keeper, with the annex behind it.
        unsafe {
            let limit = header.blocks().limits().pointer().unwrap_unchecked();
            header.blocks().keeper().with_addr(limit.addr()).add(size_of::<Limit>()).cast()
        }
    }

    /// # Safety
    /// The header is that of a new shared context, whose keeper has `size` bytes for this.
    #[inline(always)]
    pub unsafe fn write<L: Lock + 'static>(
        header: &Header,
        source: SourceRef<'static>,
        is_top: bool,
    ) {
        // SAFETY: there is room for both, and each is aligned as a word is.
        unsafe {
            let place = Self::place(header);
            place.write(Self { source });
            if is_top {
                let (spawned, loans) = (List::new(), List::new());
                place.add(1).cast().write(Guests::<L> { spawned, loans, calls: Cell::new(None) });
            }
        }
    }

    /// # Safety
    /// The header is a shared context's.
    #[inline(always)]
    pub unsafe fn of(header: &Header) -> &Self {
        // SAFETY: it was written before the header was published.
        unsafe { Self::place(header).as_ref() }
    }
}

impl<L: Lock> SharedContext<L> {
    /// The guests of this context's tree, once its top has been created. The lock must not be held
    /// here, and must be to use them.
    #[inline(always)]
    pub(super) fn guests(&self) -> Option<&Guests<L>> {
        // SAFETY: a top has them behind its annex.
        self.top().header().map(|header| unsafe { Annex::place(header).add(1).cast().as_ref() })
    }

    /// The way to the guests, if this context's tree has ever had one.
    #[inline(never)]
    pub(super) fn guest_calls(&self) -> Option<&'static GuestCalls<L>> {
        let guests = self.guests()?;
        self.with_lock(|| guests.calls.get())
    }

    /// Shows `visit` each spawned context below this one, with its depth from here, and with no lock
    /// held. Parents come before their children, and newer siblings first.
    #[inline(always)]
    pub(super) fn each_spawned(&self, visit: Visit<'_, L>) {
        if let Some(calls) = self.guest_calls() {
            (calls.walk_spawned)(self, visit);
        }
    }
}

//! What a C program does to a shared context, and Rust's borrows rule out: it resets one, and keeps one
//! by a plain pointer.

use super::context::{Maker, SharedContext};
use super::inspect::Reader;
use super::spawned::SharedRef;
use crate::base::error::Result;
use crate::config::Config;
use crate::inspect::report::ReportEntry;
use crate::kind::alloc_set::AllocSet;
use crate::lock::Lock;
use crate::raw::scrub::close_payload;
use crate::tree::walk::subtree;
use core::{mem::ManuallyDrop, ptr::NonNull};

impl<L: Lock + Send + Sync> SharedContext<L> {
    /// Spawns a context whose one handle is C's, until `delete_for_c`.
    ///
    /// # Safety
    /// This context is spawned, or else stays where it is until its descendants have gone.
    #[inline(always)]
    pub(crate) unsafe fn spawn_for_c(&self, config: Config<AllocSet>) -> Result<NonNull<Self>> {
        // SAFETY: the contract is the same.
        let child = ManuallyDrop::new(unsafe { SharedRef::create(self, config, "", Maker::C) }?);
        Ok(NonNull::from(&**child))
    }
}

impl<L: Lock> SharedContext<L> {
    pub(crate) fn set_maker(&self, maker: Maker) {
        // SAFETY: the lock is held.
        self.with_lock(|| unsafe { self.maker() }.set(maker));
    }

    pub(crate) fn made_by(&self) -> Maker {
        // SAFETY: the lock is held.
        self.with_lock(|| unsafe { self.maker() }.get())
    }

    /// Frees every chunk, every private tree, and every descendant that C has made.
    ///
    /// # Safety
    /// C has made this context. None of that is used again, and no call on any of it is under way.
    pub(crate) unsafe fn reset_for_c(&self) {
        // SAFETY: nothing of the subtree is used again.
        unsafe {
            self.delete_descendants();
            self.empty_for_c();
        }
    }

    /// Frees every chunk, and closes the keeper's payload.
    ///
    /// # Safety
    /// C has made this context, and uses none of its chunks again.
    unsafe fn empty_for_c(&self) {
        let Some(header) = self.header() else { return };
        // SAFETY: no chunk is used again. C's contexts merge, so a walker from above reads no byte
        // of an empty keeper's payload but its tag, which is the last.
        unsafe {
            self.empty(header);
            let payload = header.blocks().keeper_payload();
            close_payload(payload.start(), payload.len().saturating_sub(1), self.wipes_in(header));
        }
    }

    /// Frees all that `reset_for_c` does, and then the context.
    ///
    /// # Safety
    /// As for `reset_for_c`, and the context is not used again. If it is not spawned, it is in memory
    /// that may be written.
    pub(crate) unsafe fn delete_for_c(this: NonNull<Self>) {
        // SAFETY: the context is live until its handle goes, after the last use of a reference.
        unsafe {
            this.as_ref().delete_descendants();
            match this.as_ref().end_for_c() {
                Some(handle) => drop(handle),
                None => this.drop_in_place(),
            }
        }
    }

    /// # Safety
    /// As for `reset_for_c`.
    unsafe fn delete_descendants(&self) {
        self.each_spawned(&mut |spawned, _| {
            if spawned.made_by() == Maker::C {
                // SAFETY: it is not used again, and the walk has a handle of its own.
                drop(unsafe { spawned.end_for_c() });
            }
        });
    }

    /// Frees and wipes the chunks at once, since a walker that has been preempted may keep the context for long.
    /// Returns C's handle, if the context is spawned.
    ///
    /// # Safety
    /// C has made this context, and does not use it or its chunks again.
    unsafe fn end_for_c(&self) -> Option<SharedRef<L>> {
        // SAFETY: C has made it, no chunk is used again, and `spawn_for_c` forgot a handle.
        unsafe {
            self.mark_deleted_by_c();
            self.empty_for_c();
            SharedRef::of(self).map(ManuallyDrop::into_inner)
        }
    }

    /// Shows `copy` each line from this context down, under a lock that keeps its name alive. Each
    /// is followed at once by all that are below it.
    pub(crate) fn each_line(&self, copy: &mut dyn FnMut(&ReportEntry)) {
        struct Below<'a>(usize, &'a mut dyn FnMut(&ReportEntry));

        impl Reader for Below<'_> {
            fn copy(&mut self, entry: ReportEntry, anchor: usize) {
                if anchor == self.0 {
                    (self.1)(&entry);
                }
            }
        }

        let Some(top) = self.header() else {
            let names = (self.name(), self.id(), "");
            return copy(&ReportEntry::of_tree(names, 0, self.stats(), [0; 2]));
        };
        // The contexts that have this lock are few: only Rust declares any.
        for at in 0.. {
            let anchor = self.with_lock(|| {
                // SAFETY: the lock is held, and `copy` is this crate's.
                let (header, depth) = unsafe { subtree(top) }.nth(at)?;
                let entry = ReportEntry::of(header, depth, true);
                copy(&entry);
                Some(entry.addr)
            });
            let Some(anchor) = anchor else { return };
            self.read_guests(&mut Below(anchor, copy));
        }
    }
}

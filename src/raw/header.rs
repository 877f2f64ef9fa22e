//! The part of a context that every kind has.
//!
//! ```text
//! keeper:  | Header | kind's state | [limit] | [source] | chunks ...        unused |
//!                                                        ^ start   ^ cursor        ^ end
//! ```

use super::blocks::Blocks;
use super::callback::{Callbacks, Ending};
use super::cursor::Cursor;
use super::family::Family;
use super::ledger::Ledger;
use super::ops::Ops;
use super::status::Status;
use crate::base::fault::{Corruption, Fault};
use core::{cell::Cell, mem::MaybeUninit, mem::offset_of, ptr::NonNull};

/// Invariants, which hold whenever code outside this crate runs:
///
/// - The header is at the start of its keeper, and the state of the cutter that its status names
///   follows it.
/// - The cursor is in one of the blocks.
/// - The status has `NEEDS_TEARDOWN` if there is a child or a callback.
/// - Nothing ever holds a `&mut Header`.
#[repr(C)]
pub struct Header {
    /// First, since it finds the keeper by its own address.
    blocks: Blocks,
    cursor: Cursor,
    /// Smaller chunks have free lists that may be used inline. Zero unless the kind says otherwise.
    #[cfg(target_pointer_width = "64")]
    inline_list_limit: Cell<u32>,
    /// Smaller chunks may be cut at the cursor as they are, even if they are not small.
    #[cfg(target_pointer_width = "64")]
    inline_cut_limit: Cell<u32>,
    family: Family,
    /// It lies between fields that start at zero, so that the compiler does not clear those with
    /// `memset`.
    name: &'static str,
    /// The table of this header's kind, once `set_ops` has been called.
    ops: Cell<MaybeUninit<&'static Ops>>,
    callbacks: Callbacks,
    ledger: Ledger,
}

impl Header {
    /// Writes a header, with its cursor on the keeper.
    ///
    /// # Safety
    /// `blocks` were made for the unused `keeper`, whose reserved bytes cover the header. The
    /// kind's state is written next, and then the context is announced to its parent.
    #[inline(always)]
    pub unsafe fn write(
        keeper: NonNull<u8>,
        blocks: Blocks,
        name: &'static str,
        parent: Option<&Header>,
    ) -> NonNull<Self> {
        debug_assert!(
            keeper.addr().get() + size_of::<Self>() <= blocks.keeper_start().addr().get()
        );
        // SAFETY: the keeper's payload is unused, and starts aligned.
        let cursor = unsafe { Cursor::new(blocks.keeper_start(), blocks.keeper_end()) };
        // SAFETY: the context is announced before anything else uses the tree.
        let family = unsafe { Family::new(parent) };
        let (callbacks, ledger) = (Callbacks::new(), Ledger::new());
        let ops = Cell::new(MaybeUninit::uninit());
        // SAFETY: the keeper is aligned to `GRAIN`, and has room for the header.
        unsafe {
            keeper.cast().write(Self {
                blocks,
                cursor,
                #[cfg(target_pointer_width = "64")]
                inline_list_limit: Cell::new(0),
                #[cfg(target_pointer_width = "64")]
                inline_cut_limit: Cell::new(0),
                family,
                callbacks,
                name,
                ops,
                ledger,
            })
        };
        keeper.cast()
    }

    #[inline(always)]
    pub fn blocks(&self) -> &Blocks {
        &self.blocks
    }

    #[inline(always)]
    pub fn status(&self) -> &Status {
        self.blocks.status()
    }

    #[inline(always)]
    pub fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    #[inline(always)]
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    #[inline(always)]
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The name, without borrowing the rest of a header that another thread may be using.
    ///
    /// # Safety
    /// The header is live.
    #[inline(always)]
    pub unsafe fn name_at(this: NonNull<Self>) -> &'static str {
        // SAFETY: the field never changes.
        unsafe { (*this.as_ptr()).name }
    }

    /// Says which context a fault is in.
    pub fn blame(&self, fault: Fault) -> Corruption {
        Corruption { name: self.name, id: self.status().id(), fault }
    }

    /// This header's address, with the provenance of the whole keeper.
    #[inline(always)]
    pub fn pointer(&self) -> NonNull<Self> {
        self.blocks.keeper().cast()
    }

    /// Points the cursor at the keeper's whole payload.
    ///
    /// # Safety
    /// No chunk in the keeper is used again.
    #[inline(always)]
    pub unsafe fn rewind(&self) {
        // SAFETY: the payload is then unused, and it starts aligned.
        unsafe { self.cursor.aim(self.blocks.keeper_start(), self.blocks.keeper_end()) }
    }

    /// Leaves the cursor with no room, at a place where no chunk ends.
    #[inline(always)]
    pub fn park_cursor(&self) {
        let start = self.blocks.keeper_start();
        // SAFETY: the range is empty, and the keeper's payload starts aligned.
        unsafe { self.cursor.aim(start, start.addr().get()) }
    }

    /// # Safety
    /// `ops` is the table of this header's kind.
    #[inline(always)]
    pub unsafe fn set_ops(&self, ops: &'static Ops) {
        self.ops.set(MaybeUninit::new(ops));
    }

    /// # Safety
    /// `set_ops` has been called.
    #[inline(always)]
    pub unsafe fn ops(&self) -> &'static Ops {
        // SAFETY: `set_ops` wrote the field.
        unsafe { self.ops.get().assume_init() }
    }
}

/// Children and callbacks.
impl Header {
    pub(super) const FAMILY_OFFSET: usize = offset_of!(Self, family);

    #[inline(always)]
    pub fn family(&self) -> &Family {
        &self.family
    }

    #[inline(always)]
    pub fn has_dependants(&self) -> bool {
        self.family.newest_child().is_some() || !self.callbacks.is_empty()
    }

    /// Moves `value` into `chunk`, for `E` to end at the next reset or delete.
    ///
    /// # Safety
    /// `chunk` is a new chunk of this context with `Callbacks::layout::<T>()`, and is never freed.
    pub unsafe fn add_callback<T: Send + 'static, E: Ending<T>>(
        &self,
        chunk: NonNull<u8>,
        value: T,
    ) -> NonNull<T> {
        self.status().set_needs_teardown();
        // SAFETY: the chunk lasts until the reset or delete, which runs the callbacks first.
        unsafe { self.callbacks.push::<T, E>(chunk, value) }
    }

    #[inline(always)]
    pub fn callbacks(&self) -> &Callbacks {
        &self.callbacks
    }
}

/// The bounds on what is done inline.
#[cfg(target_pointer_width = "64")]
impl Header {
    #[inline(always)]
    pub fn inline_list_limit(&self) -> usize {
        self.inline_list_limit.get() as usize
    }

    /// # Safety
    /// The kind's state has the lists that `limit` promises to the inlined paths.
    #[inline(always)]
    pub unsafe fn set_inline_list_limit(&self, limit: u32) {
        self.inline_list_limit.set(limit);
    }

    #[inline(always)]
    pub fn inline_cut_limit(&self) -> usize {
        self.inline_cut_limit.get() as usize
    }

    /// # Safety
    /// To the kind, a chunk of fewer than `limit` bytes that was cut at the cursor is like any
    /// other.
    #[inline(always)]
    pub unsafe fn set_inline_cut_limit(&self, limit: usize) {
        self.inline_cut_limit.set(u32::try_from(limit).unwrap_or(u32::MAX));
    }
}

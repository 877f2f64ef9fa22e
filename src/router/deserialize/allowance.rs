//! What a value may still take: room in its budget, levels of nesting, and copies of serde's buffer.
//!
//! For an untagged, internally tagged or flattened type, serde first reads the value into a buffer, and
//! then builds the type from that, where no wrapper can stop it. A recursive type buffers again at each
//! level. So an item that is `n` levels into a buffer is counted as `n` copies while it is first read.

use super::{MAX_COPIES, MAX_DEPTH};
use core::{any::type_name, cell::Cell};
use serde_core::de::Error;

/// What all the levels of one value share.
pub struct Account<'a> {
    has_room: &'a dyn Fn() -> bool,
    most_copied: usize,
    /// The bytes of the copies that the current buffer could become. Once that is too many, it
    /// stays so.
    copied: Cell<usize>,
}

impl<'a> Account<'a> {
    pub fn new(has_room: &'a dyn Fn() -> bool, budget: usize) -> Self {
        let most_copied = budget.saturating_mul(MAX_COPIES);
        Self { has_room, most_copied, copied: Cell::new(0) }
    }

    pub fn allowance(&self) -> Allowance<'_> {
        Allowance { account: self, depth: 0, depth_in_buffer: 0 }
    }

    /// Whether a buffer has been refused for its copies.
    pub fn is_overdrawn(&self) -> bool {
        self.copied.get() > self.most_copied
    }
}

/// What one level may take.
#[derive(Clone, Copy)]
pub struct Allowance<'a> {
    account: &'a Account<'a>,
    depth: u8,
    depth_in_buffer: u8,
}

impl Allowance<'_> {
    /// No user sees the message, since an `AllocError` replaces it.
    pub fn check<E: Error>(self) -> Result<(), E> {
        let has_room = (self.account.has_room)() && !self.account.is_overdrawn();
        if has_room { Ok(()) } else { Err(E::custom("")) }
    }

    pub fn deeper<E: Error>(self) -> Result<Self, E> {
        self.check()?;
        if usize::from(self.depth) == MAX_DEPTH {
            return Err(E::custom("the value is nested too deeply"));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }

    /// For a `T` of any shape, which may be an item of a buffer. serde keeps that type private, so only
    /// its name tells. `tests/clients` fails if that changes.
    pub fn for_any<T>(self) -> Self {
        if !type_name::<T>().starts_with("serde_core::private::") {
            return self;
        }
        if self.depth_in_buffer == 0 && !self.account.is_overdrawn() {
            self.account.copied.set(0);
        }
        let inner = Self { depth_in_buffer: self.depth_in_buffer.saturating_add(1), ..self };
        inner.count_copies(size_of::<T>());
        inner
    }

    /// Counts bytes that a buffer takes here, if there is one.
    pub fn count_copies(self, bytes: usize) {
        let copies = bytes.saturating_mul(self.depth_in_buffer.into());
        self.account.copied.update(|sum| sum.saturating_add(copies));
    }
}

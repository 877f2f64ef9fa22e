//! Work to do at a context's next reset or delete.

use crate::base::error::Result;
use crate::header::{Header, bit};
use crate::{Context, Kind};
use core::{alloc::Layout, ptr::NonNull};

/// Invariant: this is the first field of an `Entry<T>` in one of the context's chunks, and `run`
/// consumes that `T`.
pub struct Callback {
    next: Option<NonNull<Callback>>,
    run: unsafe fn(NonNull<Callback>),
}

#[repr(C)]
struct Entry<T> {
    callback: Callback,
    value: T,
}

impl<K: Kind> Context<K> {
    /// Moves `value` into the context, and drops it at the next reset or delete.
    ///
    /// It takes its turn with the [`on_reset`](Self::on_reset) callbacks. `T` is `'static` and
    /// `Send` because a forgotten child lives on, perhaps in another thread, until its root goes.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout). The value is then dropped.
    #[expect(clippy::mut_from_ref, reason = "each call returns a new chunk")]
    pub fn manage<T: Send + 'static>(&self, value: T) -> Result<&mut T> {
        // SAFETY: `run` is given this entry, once, when the value is no longer borrowed.
        let mut value =
            self.register(value, |entry| unsafe { value_of::<T>(entry).drop_in_place() })?;
        // SAFETY: nothing else touches the value before the reset or delete that ends the borrow.
        Ok(unsafe { value.as_mut() })
    }

    /// Calls `callback` at the next reset or delete: after the descendants are deleted, and before
    /// this context's memory is freed.
    ///
    /// Children's callbacks run first, then the context's own, newest first, each once. If one
    /// panics, the rest run at the next reset or delete of this context or an ancestor.
    ///
    /// # Errors
    /// As for [`alloc_layout`](Self::alloc_layout). The callback is then dropped, uncalled.
    pub fn on_reset<F: FnOnce() + Send + 'static>(&self, callback: F) -> Result<()> {
        // SAFETY: `run` is given this entry, once.
        self.register(callback, |entry| unsafe { value_of::<F>(entry).read() }()).map(drop)
    }

    fn register<T>(&self, value: T, run: unsafe fn(NonNull<Callback>)) -> Result<NonNull<T>> {
        let entry = self.alloc_layout(Layout::new::<Entry<T>>())?.cast::<Entry<T>>();
        let next = self.header.callbacks.replace(Some(entry.cast()));
        self.header.set(bit::DEPENDANTS);
        // SAFETY: the chunk is new, and has the entry's layout.
        unsafe {
            entry.write(Entry { callback: Callback { next, run }, value });
            Ok(value_of(entry.cast()))
        }
    }
}

/// # Safety
/// `callback` is the start of an `Entry<T>`.
unsafe fn value_of<T>(callback: NonNull<Callback>) -> NonNull<T> {
    // SAFETY: the caller's promise.
    unsafe { callback.byte_add(core::mem::offset_of!(Entry<T>, value)) }.cast()
}

impl Header {
    /// Unlinks the newest callback and runs it. Returns whether there was one.
    ///
    /// # Safety
    /// No value that the context manages is used again.
    #[inline]
    pub(super) unsafe fn run_callback(&self) -> bool {
        let Some(entry) = self.callbacks.get() else { return false };
        // SAFETY: the invariant of `Callback`.
        let Callback { next, run } = unsafe { entry.read() };
        self.callbacks.set(next);
        // SAFETY: the entry is unlinked, so this is its only run.
        unsafe { run(entry) };
        true
    }
}

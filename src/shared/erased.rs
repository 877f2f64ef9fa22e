//! A shared context whose type of lock is not known, as behind a pointer from `palloc`.

use super::calls::Calls;
use super::context::SharedContext;
use crate::base::error::Result;
use crate::lock::Lock;
use crate::raw::header::Header;
use crate::raw::mode::AllocMode;
#[cfg(not(memcx_no_atomics))]
use core::sync::atomic::{AtomicPtr, Ordering};
use core::{alloc::Layout, ptr, ptr::NonNull};

/// What every `SharedContext` starts with.
pub(super) struct Front {
    /// Null until the context is created, and then never changed.
    #[cfg(not(memcx_no_atomics))]
    header: AtomicPtr<Header>,
    #[cfg(memcx_no_atomics)]
    header: core::cell::Cell<*mut Header>,
    calls: &'static Calls,
}

impl Front {
    pub const fn new(calls: &'static Calls) -> Self {
        #[cfg(not(memcx_no_atomics))]
        let header = AtomicPtr::new(ptr::null_mut());
        #[cfg(memcx_no_atomics)]
        let header = core::cell::Cell::new(ptr::null_mut());
        Self { header, calls }
    }

    #[inline(always)]
    pub fn calls(&self) -> &'static Calls {
        self.calls
    }

    /// # Safety
    /// The target has atomics, or the lock is held, or the context is known to have been created.
    #[inline(always)]
    pub unsafe fn header(&self) -> Option<&Header> {
        #[cfg(not(memcx_no_atomics))]
        let header = self.header.load(Ordering::Acquire);
        #[cfg(memcx_no_atomics)]
        let header = self.header.get();
        // SAFETY: the header is live for as long as the handle.
        unsafe { header.as_ref() }
    }

    /// # Safety
    /// The lock is held, and the header is live for as long as the handle.
    #[inline(always)]
    pub unsafe fn set_header(&self, header: NonNull<Header>) {
        #[cfg(not(memcx_no_atomics))]
        self.header.store(header.as_ptr(), Ordering::Release);
        #[cfg(memcx_no_atomics)]
        self.header.set(header.as_ptr());
    }
}

/// The address of a `SharedContext`, with the provenance of all of it. Each method requires that the
/// context is still there.
#[derive(Clone, Copy)]
pub(crate) struct Erased(pub NonNull<()>);

impl Erased {
    #[inline(always)]
    pub fn of<L: Lock>(context: &SharedContext<L>) -> Self {
        Self(NonNull::from(context).cast())
    }

    /// # Safety
    /// The context has this lock, and stays for `'a`.
    #[inline(always)]
    pub unsafe fn typed<'a, L: Lock>(self) -> &'a SharedContext<L> {
        // SAFETY: the pointer was made from such a reference.
        unsafe { self.0.cast().as_ref() }
    }

    /// # Safety
    /// The context has been created, and stays for `'a`.
    #[inline(always)]
    unsafe fn parts<'a>(self) -> (&'static Calls, &'a Header) {
        // SAFETY: a context starts with its front, and has a header once it has been created.
        unsafe {
            let front = self.0.cast::<Front>().as_ref();
            (front.calls, front.header().unwrap_unchecked())
        }
    }

    /// # Safety
    /// As for `SharedContext::free`, and the layout has a size.
    #[inline(always)]
    pub unsafe fn free(self, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: a context with a chunk has been created. The table and the header are its own.
        unsafe {
            let (calls, header) = self.parts();
            (calls.free)(header, self, chunk, layout);
        }
    }

    /// # Safety
    /// As for `SharedContext::realloc`, and the old layout has a size.
    #[inline(always)]
    pub unsafe fn realloc(
        self,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<u8>> {
        // SAFETY: a context with a chunk has been created. The table and the header are its own.
        unsafe {
            let (calls, header) = self.parts();
            (calls.realloc)(header, self, chunk, old, new, AllocMode::empty())
        }
    }

    /// Runs `work` on the header, under the lock.
    ///
    /// # Safety
    /// The context has been created.
    #[cfg(feature = "checks")]
    pub unsafe fn locked(self, mut work: impl FnMut(&Header)) {
        // SAFETY: the context has been created, and the table is its own.
        unsafe {
            let (calls, header) = self.parts();
            (calls.locked)(self, &mut || work(header));
        }
    }
}

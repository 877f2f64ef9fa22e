//! A private or a shared context, in one word.

use crate::base::error::Result;
use crate::context::Context;
use crate::kind::any::Tabled;
use crate::lock::Lock;
use crate::shared::{context::SharedContext, erased::Erased};
use core::{alloc::Layout, ptr::NonNull};

/// Set in every owner. It is clear in zero, in an aligned pointer or length, and in the fill of `checks`,
/// which are what a freed chunk may have in its place.
const MARK: usize = 2;

const SHARED: usize = 1;

/// The address of a context, plus `MARK`, and `SHARED` if it is that. It is also what C has for a
/// `memcx *`. Each unsafe method requires that the context is still there, and that this thread may
/// use it.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Owner(NonNull<()>);

impl Owner {
    #[inline(always)]
    pub fn private(context: &Context) -> Self {
        Tabled::admit(context.header());
        Self(context.header().pointer().cast().map_addr(|addr| addr | MARK))
    }

    #[inline(always)]
    pub fn shared<L: Lock>(context: &SharedContext<L>) -> Self {
        Self::erased(context.erase())
    }

    #[inline(always)]
    pub fn erased(context: Erased) -> Self {
        Self(context.0.map_addr(|addr| addr | MARK | SHARED))
    }

    /// The owner that a word names, if it has the mark.
    #[inline(always)]
    pub fn from_word(word: *mut ()) -> Option<Self> {
        // SAFETY: a word with a bit set is not null.
        (word.addr() & MARK != 0).then(|| Self(unsafe { NonNull::new_unchecked(word) }))
    }

    #[inline(always)]
    pub fn word(self) -> *mut () {
        self.0.as_ptr()
    }

    #[inline(always)]
    pub unsafe fn as_shared(self) -> Option<Erased> {
        // SAFETY: the marks were added to the address of a context.
        (self.0.addr().get() & SHARED != 0)
            .then(|| Erased(unsafe { self.0.byte_sub(MARK | SHARED) }))
    }

    /// The address, with the provenance of the keeper.
    ///
    /// # Safety
    /// It is not shared.
    #[inline(always)]
    pub unsafe fn private_pointer(self) -> NonNull<Context<Tabled>> {
        // SAFETY: the mark was added to the address of a context.
        unsafe { self.0.byte_sub(MARK) }.cast()
    }

    /// # Safety
    /// It is not shared, and stays for `'cx`.
    #[inline(always)]
    pub unsafe fn as_private<'cx>(self) -> &'cx Context<Tabled> {
        // SAFETY: `private` has admitted the header to this kind.
        unsafe { self.private_pointer().as_ref() }
    }

    /// # Safety
    /// As for `Context::free`, and the layout has a size.
    #[inline(always)]
    pub unsafe fn free(self, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the contract is the same.
        unsafe {
            match self.as_shared() {
                Some(shared) => shared.free(chunk, layout),
                None => self.as_private().free(chunk, layout),
            }
        }
    }

    /// # Safety
    /// As for `Context::realloc`, and the old layout has a size.
    #[inline(always)]
    pub unsafe fn realloc(
        self,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<u8>> {
        // SAFETY: the contract is the same.
        unsafe {
            match self.as_shared() {
                Some(shared) => shared.realloc(chunk, old, new),
                None => self.as_private().realloc(chunk, old, new),
            }
        }
    }

    /// Runs `work` on the header, under the lock if there is one.
    ///
    /// # Safety
    /// The context has had a chunk.
    #[cfg(feature = "checks")]
    pub unsafe fn with_header(self, mut work: impl FnMut(&crate::raw::header::Header)) {
        // SAFETY: a context that has had a chunk has been created.
        unsafe {
            match self.as_shared() {
                Some(shared) => shared.locked(work),
                None => work(self.as_private().header()),
            }
        }
    }
}

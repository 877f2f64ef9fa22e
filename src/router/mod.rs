//! Puts ordinary `alloc` code, such as serde_json, under the budget of a [`SharedContext`].
//!
//! ```
//! use memcx::router::{Router, Slot};
//! use memcx::{AllocError, Config, SharedContext, source::Heap};
//! use std::alloc::System;
//!
//! #[global_allocator]
//! static ROUTER: Router<System, Slot> = Router::new(&System, Slot::new());
//! static HEAP: Heap<System> = Heap::new(&System);
//! static PARSER: SharedContext = SharedContext::new(&HEAP, Config::alloc_set("parser").limit(4096));
//!
//! fn main() {
//!     let reply = |size| ROUTER.scope(&PARSER, || "x".repeat(size));
//!     assert_eq!(reply(100_000), Err(AllocError::LimitExceeded));
//!     assert_eq!(reply(3).as_deref(), Ok("xxx"));
//! }
//! ```
//!
//! One [`Slot`] suits the threads of a Unix or Windows host, or a single core. Elsewhere, several
//! cores or tasks that are preempted need your own [`Current`].
//!
//! **A router detects an overrun, but cannot stop it.** `alloc` aborts the program when a request
//! fails. So one that the budget refuses spills to the router's heap, and the work goes on.
//! [`Router::scope`] then drops the result, and returns the error. Work that can stop early should
//! poll [`Router::status`]. If the heap runs out too, the program aborts as it would with no
//! router.

mod current;
mod slot;
#[cfg(any(memcx_thread_id, feature = "std"))]
mod slot_list;

pub use current::Current;
#[cfg(feature = "std")]
pub use current::PerThread;
pub use slot::Slot;

use crate::base::arith::{WORD, round_up};
use crate::base::error::AllocError;
use crate::collections::Chunks;
use crate::lock::{DefaultLock, Lock};
use crate::raw::mode::AllocMode;
use crate::shared::context::SharedContext;
use core::alloc::{GlobalAlloc, Layout};
use core::{fmt, marker::PhantomData, ptr, ptr::NonNull};
use slot::Scope;

/// A [`GlobalAlloc`] that charges each allocation to the current [scope](Self::scope), growth
/// included. Outside a scope its heap serves.
///
/// Each allocation has one more word, which names its owner. So a value may outlive its scope, and
/// be freed on any thread.
///
/// [`WIPE`](crate::Flags::WIPE) belongs to a context, not to a value. One that spills, or that
/// grows in another scope or in none, moves out of its context. To cover those too, give the router
/// a heap that wipes, and open no scope that does not.
pub struct Router<A: 'static, C, L: Lock + 'static = DefaultLock> {
    heap: &'static A,
    current: C,
    lock: PhantomData<fn(L) -> L>,
}

/// The context that has an allocation, or `None` for the heap.
type Owner<L> = Option<&'static SharedContext<L>>;

impl<A: GlobalAlloc, C: Current<L>, L: Lock + Sync> Router<A, C, L> {
    /// A router that finds the scope through `current`.
    ///
    /// `heap` may be a [`SharedContext`], so that one report covers everything. It must not draw on
    /// this router, which would recurse without end.
    ///
    /// A scope's context may. If you use such a context directly while a scope is open, its new
    /// blocks are charged to that scope too. Do not let that go in a circle, as when the scope is
    /// its own: it then pays twice, and may be refused a block. The feature `checks` also takes a
    /// chunk that starts such a block for a misuse, and so neither frees, wipes nor resizes it.
    pub const fn new(heap: &'static A, current: C) -> Self {
        Self { heap, current, lock: PhantomData }
    }

    /// Runs `f`, and charges what it allocates to `context`. Scopes nest, and only the innermost is
    /// charged. One never lasts across an `await`: for a future, open one around each `poll`.
    ///
    /// # Errors
    /// The first refusal that `f` met. Its result has then been dropped. If the context cannot be
    /// [created](SharedContext::init), `f` is not run.
    pub fn scope<R>(
        &self,
        context: &'static SharedContext<L>,
        f: impl FnOnce() -> R,
    ) -> Result<R, AllocError> {
        self.aside(|| context.init())?;
        self.current.around_scope(|| {
            let _outer = self.enter(Scope { context: Some(context), refusal: None });
            let result = f();
            self.status().map(|()| result)
        })
    }

    /// Whether the current scope has been refused a request. Outside a scope it is `Ok`.
    ///
    /// # Errors
    /// The first refusal, which [`scope`](Self::scope) will return too.
    pub fn status(&self) -> Result<(), AllocError> {
        self.with_slot(Slot::refusal).flatten().map_or(Ok(()), Err)
    }

    #[inline(always)]
    fn with_slot<R>(&self, f: impl FnOnce(&Slot<L>) -> R) -> Option<R> {
        /// A `GlobalAlloc` must not unwind, and a safe `Current` may panic. That aborts here.
        #[inline(always)]
        extern "C" fn guarded<F: FnOnce()>(call: &mut Option<F>) {
            if let Some(call) = call.take() {
                call();
            }
        }

        let mut result = None;
        guarded(&mut Some(|| self.current.with(|slot| result = Some(f(slot)))));
        result
    }

    #[inline(always)]
    fn in_scope(&self) -> Owner<L> {
        self.with_slot(Slot::context).flatten()
    }

    fn enter(&self, scope: Scope<L>) -> Outer<'_, A, C, L> {
        Outer(self, self.with_slot(|slot| slot.replace(scope)))
    }

    /// Runs work that may call a context's source in no scope, since that source may be this
    /// router.
    fn aside<R>(&self, work: impl FnOnce() -> R) -> R {
        let _outer = self.enter(Scope::NONE);
        work()
    }

    /// Runs a request of the scope's context, and notes a failure as the scope's.
    fn charged(
        &self,
        request: impl FnOnce() -> Result<NonNull<u8>, AllocError>,
    ) -> Option<NonNull<u8>> {
        self.aside(request).map_err(|error| self.refuse(error)).ok()
    }

    #[cold]
    fn refuse(&self, error: AllocError) {
        self.with_slot(|slot| {
            let is_first = slot.context().is_some() && slot.refusal().is_none();
            is_first.then(|| slot.set_refusal(Some(error)))
        });
    }

    /// Allocates what the scope's context could not at once, or what is in no scope.
    #[inline(never)]
    fn alloc_slow(&self, scope: Owner<L>, signed: Signed) -> *mut u8 {
        let chunk =
            scope.and_then(|cx| self.charged(|| cx.alloc_slow(signed.0, AllocMode::empty())));
        // SAFETY: either allocation is new and has the layout, whose size is not zero.
        unsafe {
            match chunk {
                Some(chunk) => signed.sign(chunk.as_ptr(), scope),
                None => signed.sign::<L>(self.heap.alloc(signed.0), None),
            }
        }
    }
}

/// Puts back the scope that was replaced, even in a panic.
struct Outer<'a, A: GlobalAlloc + 'static, C: Current<L>, L: Lock + Sync + 'static>(
    &'a Router<A, C, L>,
    Option<Scope<L>>,
);

impl<A: GlobalAlloc, C: Current<L>, L: Lock + Sync> Drop for Outer<'_, A, C, L> {
    fn drop(&mut self) {
        if let Some(outer) = self.1.take() {
            self.0.with_slot(|slot| slot.replace(outer));
        }
    }
}

/// The layout of an allocation with its owner, who is in the last word. In front, that word would
/// cost a whole step of alignment.
///
/// Invariant: the size and the alignment are whole words.
#[derive(Clone, Copy)]
struct Signed(Layout);

impl Signed {
    #[inline(always)]
    fn new(layout: Layout) -> Option<Self> {
        let (size, align) = (round_up(layout.size(), WORD) + WORD, layout.align().max(WORD));
        Layout::from_size_align(size, align).ok().map(Self)
    }

    /// # Safety
    /// `new` has accepted this layout.
    #[inline(always)]
    unsafe fn again(layout: Layout) -> Self {
        let (size, align) = (round_up(layout.size(), WORD) + WORD, layout.align().max(WORD));
        // SAFETY: `new` made a layout of the same two.
        Self(unsafe { Layout::from_size_align_unchecked(size, align) })
    }

    /// # Safety
    /// `ptr` is null, or a live allocation with this layout, whose last word is unused.
    #[inline(always)]
    unsafe fn sign<L: Lock>(self, ptr: *mut u8, owner: Owner<L>) -> *mut u8 {
        if !ptr.is_null() {
            // SAFETY: the last word is within the allocation, and aligned.
            unsafe { ptr.add(self.0.size() - WORD).cast::<Owner<L>>().write(owner) };
        }
        ptr
    }

    /// # Safety
    /// `ptr` is a live allocation with this layout, which `sign::<L>` has signed.
    #[inline(always)]
    unsafe fn owner<L: Lock>(self, ptr: *mut u8) -> Owner<L> {
        // SAFETY: `sign` wrote the last word, which is past what the user has.
        unsafe { ptr.add(self.0.size() - WORD).cast::<Owner<L>>().read() }
    }
}

// No method is inlined. The optimiser takes a call of the global allocator to make or end an object
// of just the size asked. If it saw inside only one of a pair, it would take the owner's word,
// which lies past that size, for a dead store or an uninitialised load.
//
// SAFETY: each allocation is a context's or the heap's, and goes back to the owner that it names,
// which lives for ever and is `Sync`. Only `Current` could unwind, and `with_slot` stops that.
unsafe impl<A: GlobalAlloc, C: Current<L>, L: Lock + Sync> GlobalAlloc for Router<A, C, L> {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(signed) = Signed::new(layout) else {
            self.refuse(AllocError::TooLarge);
            return ptr::null_mut();
        };
        let scope = self.in_scope();
        match scope.and_then(|context| context.alloc_at_once(signed.0)) {
            // SAFETY: the chunk is new, and has the layout.
            Some(chunk) => unsafe { signed.sign(chunk.as_ptr(), scope) },
            None => self.alloc_slow(scope, signed),
        }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        // SAFETY: `ptr` was allocated for this layout, by the owner that it names.
        unsafe {
            let signed = Signed::again(layout);
            match signed.owner::<L>(ptr) {
                Some(context) => context.free(NonNull::new_unchecked(ptr), signed.0),
                None => self.heap.dealloc(ptr, signed.0),
            }
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, ptr: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: `realloc` is given a size that makes a layout with this alignment.
        let new = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        let Some(new) = Signed::new(new) else {
            self.refuse(AllocError::TooLarge);
            return ptr::null_mut();
        };
        // SAFETY: `ptr` was allocated for this layout, and so is not null.
        let (chunk, old, owner) = unsafe {
            let old = Signed::again(layout);
            (NonNull::new_unchecked(ptr), old, old.owner::<L>(ptr))
        };
        // What does not grow stays with its owner.
        let grows = size > layout.size();
        let payer = if grows { self.in_scope() } else { owner };
        let stays = owner.zip(payer).filter(|(owner, payer)| ptr::eq(*owner, *payer));
        let moved = if let Some((context, _)) = stays {
            // SAFETY: the chunk is this context's, with the layout `old`.
            let resize = || unsafe { context.realloc(chunk, old.0, new.0) };
            match if grows { self.charged(resize) } else { self.aside(resize).ok() } {
                // SAFETY: the chunk now has the layout `new`.
                Some(resized) => return unsafe { new.sign(resized.as_ptr(), owner) },
                None => None,
            }
        } else {
            payer.and_then(|context| self.charged(|| context.alloc_layout(new.0)))
        };
        // SAFETY: `ptr` is still live with the layout `old`. A new allocation has the layout `new`,
        // and does not overlap it.
        unsafe {
            let moved = match moved {
                Some(moved) => new.sign(moved.as_ptr(), payer),
                None if owner.is_some() => new.sign::<L>(self.heap.alloc(new.0), None),
                None => return new.sign::<L>(self.heap.realloc(ptr, old.0, new.0.size()), None),
            };
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(ptr, size.min(layout.size()));
                self.dealloc(ptr, layout);
            }
            moved
        }
    }
}

impl<A, C, L: Lock> fmt::Debug for Router<A, C, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router").finish_non_exhaustive()
    }
}

#[cfg(feature = "defmt")]
impl<A, C, L: Lock> defmt::Format for Router<A, C, L> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Router");
    }
}

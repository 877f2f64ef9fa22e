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
//! `alloc` aborts the program when a request fails. So one that the budget refuses *spills* to the
//! router's heap, and the work goes on. [`Router::scope`] then drops the result, and returns the error.
//! **If the heap runs out first, the program aborts** as it would with no router. There are three
//! ways to stop sooner:
//!
//! | the work | stops through |
//! |---|---|
//! | deserializes with serde | `Router::deserialize`, from the feature `serde` |
//! | has a loop of yours | polling [`Router::status`] |
//! | uses `try_reserve` | [`Router::scope_within`], which bounds the spill |

mod current;
#[cfg(feature = "serde")]
mod deserialize;
mod owner;
mod routing;
mod slot;
#[cfg(any(memcx_thread_id, feature = "std"))]
mod slot_list;
mod spill;

pub use current::Current;
#[cfg(feature = "std")]
pub use current::PerThread;
#[cfg(feature = "serde")]
pub use deserialize::{DeserializeError, MAX_DEPTH};
pub use slot::Slot;

use crate::base::error::AllocError;
use crate::lock::{DefaultLock, Lock};
use crate::shared::context::SharedContext;
use core::{alloc::GlobalAlloc, fmt, marker::PhantomData};
use owner::Owner;
use slot::Scope;

/// A [`GlobalAlloc`] that charges each allocation to the current [scope](Self::scope), growth
/// included. Outside a scope its heap serves.
///
/// Each allocation has one more word, which names its owner. So a value may outlive its scope, and
/// be freed on any thread.
///
/// A value that is allocated or grows under [`WIPE`](crate::Flags::WIPE) is zeroed in each place
/// that it leaves, for as long as it lives. Where it spills, or grows in a context without the
/// flag, the router does that itself. The value then has a second word, and each resize copies it.
/// The heap counts as having the flag only if it is itself a `SharedContext<L>`.
pub struct Router<A: 'static, C, L: Lock + 'static = DefaultLock> {
    heap: &'static A,
    current: C,
    lock: PhantomData<fn(L) -> L>,
}

impl<A: GlobalAlloc, C: Current<L>, L: Lock + Sync> Router<A, C, L> {
    /// A router that finds the scope through `current`.
    ///
    /// `heap` may be a [`SharedContext`], so that one report covers everything, and its limit keeps a
    /// spill from starving the other contexts. It must not draw on this router, which would recurse
    /// without end.
    ///
    /// Give a scope's context a source that is not this router either. It works, but if you use
    /// that context directly while a scope is open, its new blocks are allocations like any other,
    /// and the scope pays for them. In its own scope it pays twice, and the feature `checks` may
    /// take a chunk that starts such a block for a misuse.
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
        self.scope_within(context, usize::MAX, f)
    }

    /// As [`scope`](Self::scope), but `f` may add at most `spill_bytes` to what the heap holds.
    /// Past that an allocation gets null. So `try_reserve` gives an error, and any
    /// other call aborts the program there, in the code that is to blame.
    ///
    /// Each allocation counts with the router's word, and what `f` frees to the heap counts off. A
    /// scope inside this one has its own bound, or none.
    ///
    /// ```
    /// # use memcx::router::{Router, Slot};
    /// # use memcx::{AllocError, Config, SharedContext, source::Heap};
    /// # use std::alloc::System;
    /// # #[global_allocator]
    /// # static ROUTER: Router<System, Slot> = Router::new(&System, Slot::new());
    /// # static HEAP: Heap<System> = Heap::new(&System);
    /// static BODY: SharedContext = SharedContext::new(&HEAP, Config::alloc_set("body").limit(4096));
    ///
    /// # fn main() {
    /// let body = ROUTER.scope_within(&BODY, 1024, || {
    ///     assert!(Vec::<u8>::new().try_reserve(1 << 20).is_err());
    /// });
    /// assert_eq!(body, Err(AllocError::LimitExceeded));
    /// # }
    /// ```
    ///
    /// # Errors
    /// As for `scope`.
    pub fn scope_within<R>(
        &self,
        context: &'static SharedContext<L>,
        spill_bytes: usize,
        f: impl FnOnce() -> R,
    ) -> Result<R, AllocError> {
        self.aside(|| context.init())?;
        self.current.around_scope(|| {
            let spill_left = Some(spill_bytes);
            let _outer = self.enter(Scope { context: Some(context), refusal: None, spill_left });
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

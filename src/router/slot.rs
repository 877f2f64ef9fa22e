//! Where a router finds the current scope.

use crate::base::error::AllocError;
use crate::lock::{DefaultLock, Lock};
use crate::shared::context::SharedContext;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicUsize, compiler_fence};
use core::{fmt, mem, ptr};

/// Holds the scope that one core, thread or task is in.
///
/// By itself it is a [`Current`] that suits a single core with interrupts, or with an executor that
/// does not preempt. An interrupt that allocates is then charged to the scope that it interrupts,
/// unless it opens its own. Threads that share one are charged to each other's scopes.
pub struct Slot<L: Lock + 'static = DefaultLock> {
    /// Invariant: null, or from a `&'static`. So no order of scopes can leave it dangling.
    context: AtomicPtr<SharedContext<L>>,
    /// Invariant: zero, or one more than an `AllocError`.
    refusal: AtomicUsize,
}

/// What a slot holds.
pub(super) struct Scope<L: Lock + 'static> {
    pub context: Option<&'static SharedContext<L>>,
    pub refusal: Option<AllocError>,
}

impl<L: Lock> Scope<L> {
    pub const NONE: Self = Self { context: None, refusal: None };
}

impl<L: Lock> Slot<L> {
    /// A slot that is in no scope.
    pub const fn new() -> Self {
        Self { context: AtomicPtr::new(ptr::null_mut()), refusal: AtomicUsize::new(0) }
    }

    pub(super) fn refusal(&self) -> Option<AllocError> {
        let code = self.refusal.load(Relaxed).checked_sub(1)?;
        // SAFETY: `set_refusal` stored an `AllocError`, which is `repr(usize)`.
        Some(unsafe { mem::transmute::<usize, AllocError>(code) })
    }

    pub(super) fn set_refusal(&self, refusal: Option<AllocError>) {
        self.refusal.store(refusal.map_or(0, |error| error as usize + 1), Relaxed);
    }
}

/// A slot is `Sync` whatever the lock, so it carries only contexts that are.
impl<L: Lock + Sync> Slot<L> {
    /// The ordering matters where threads share a slot: the context may have been made at run time.
    #[inline(always)]
    pub(super) fn context(&self) -> Option<&'static SharedContext<L>> {
        // SAFETY: the pointer is null or from a `&'static`, and the context is `Sync`.
        unsafe { self.context.load(Acquire).as_ref() }
    }

    /// It needs no atomic swap, since an interrupt leaves the slot as it found it. It passes
    /// through no scope at all, so that one scope is never blamed for an interrupt's refusal in the
    /// other.
    pub(super) fn replace(&self, scope: Scope<L>) -> Scope<L> {
        let context = self.context();
        self.context.store(ptr::null_mut(), Release);
        compiler_fence(SeqCst);
        let refusal = self.refusal();
        self.set_refusal(scope.refusal);
        self.context.store(scope.context.map_or(ptr::null(), ptr::from_ref).cast_mut(), Release);
        Scope { context, refusal }
    }
}

impl<L: Lock> Default for Slot<L> {
    fn default() -> Self {
        Self::new()
    }
}

impl<L: Lock> fmt::Debug for Slot<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Slot").field("refusal", &self.refusal()).finish_non_exhaustive()
    }
}

#[cfg(feature = "defmt")]
impl<L: Lock> defmt::Format for Slot<L> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Slot {{ refusal: {} }}", self.refusal());
    }
}

/// Finds the [`Slot`] of whatever is running. A kernel or an RTOS implements it with a slot for
/// each task, or for each CPU if a task in a scope is never preempted.
///
/// ```
/// use memcx::router::{Current, Slot};
///
/// struct PerCpu([Slot; 2]);
/// # fn cpu_number() -> usize { 0 }
///
/// impl Current for PerCpu {
///     fn with(&self, f: impl FnOnce(&Slot)) {
///         self.0.get(cpu_number()).map(f);
///     }
/// }
/// ```
pub trait Current<L: Lock + 'static = DefaultLock> {
    /// Calls `f` with the slot. If there is none just now, it skips `f`, and the router's heap
    /// serves.
    ///
    /// It is called for each allocation, so it must not allocate. If it panics, the program aborts.
    fn with(&self, f: impl FnOnce(&Slot<L>));
}

impl<L: Lock> Current<L> for Slot<L> {
    #[inline(always)]
    fn with(&self, f: impl FnOnce(&Self)) {
        f(self);
    }
}

/// A [`Slot`] for each thread. A new thread starts in no scope.
///
/// All routers that use it share those slots, so a scope of one is a scope of each.
#[cfg(feature = "std")]
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct PerThread;

#[cfg(feature = "std")]
impl Current for PerThread {
    #[inline]
    fn with(&self, f: impl FnOnce(&Slot)) {
        std::thread_local!(static SLOT: Slot = const { Slot::new() });
        // That fails only in a thread that is ending, whose scopes are over.
        let _ = SLOT.try_with(f);
    }
}

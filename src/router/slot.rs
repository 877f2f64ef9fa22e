//! The scope that one core, thread or task is in.

#[cfg(memcx_thread_id)]
use super::slot_list::SlotList;
use crate::base::error::AllocError;
use crate::lock::{DefaultLock, Lock};
use crate::shared::context::SharedContext;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicUsize, compiler_fence};
use core::{fmt, mem, panic::RefUnwindSafe, ptr};

/// Holds the scope that one core, thread or task is in.
///
/// By itself it is a [`Current`](super::Current). On a Unix or Windows host it then keeps each
/// thread's scopes apart. Elsewhere nothing tells one task from another, so it suits a single core
/// with interrupts, or with an executor that does not preempt. An interrupt that allocates is
/// charged to the scope that it interrupts, unless it opens its own.
///
/// A program that forks while another thread is in a scope needs `PerThread`, and one that switches
/// stacks within a thread needs a `Current` of its own.
pub struct Slot<L: Lock + 'static = DefaultLock> {
    /// Invariant: null, or from a `&'static`. So no order of scopes can leave it dangling.
    context: AtomicPtr<SharedContext<L>>,
    /// Invariant: zero, or one more than an `AllocError`.
    refusal: AtomicUsize,
    /// Zero, or one more than the bytes by which the scope may still grow the heap.
    spill_left: AtomicUsize,
    /// A slot for each thread that is in a scope, by the thread's id.
    #[cfg(memcx_thread_id)]
    pub(super) threads: SlotList<usize, L>,
}

// No code of the user's runs while a slot is half changed.
impl<L: Lock> RefUnwindSafe for Slot<L> {}

/// What a slot holds.
pub(super) struct Scope<L: Lock + 'static> {
    pub context: Option<&'static SharedContext<L>>,
    pub refusal: Option<AllocError>,
    pub spill_left: Option<usize>,
}

impl<L: Lock> Scope<L> {
    pub const NONE: Self = Self { context: None, refusal: None, spill_left: None };
}

impl<L: Lock> Slot<L> {
    /// A slot that is in no scope.
    pub const fn new() -> Self {
        Self {
            context: AtomicPtr::new(ptr::null_mut()),
            refusal: AtomicUsize::new(0),
            spill_left: AtomicUsize::new(0),
            #[cfg(memcx_thread_id)]
            threads: SlotList::new(),
        }
    }

    pub(super) fn refusal(&self) -> Option<AllocError> {
        let code = self.refusal.load(Relaxed).checked_sub(1)?;
        // SAFETY: `set_refusal` stored an `AllocError`, which is `repr(usize)`.
        Some(unsafe { mem::transmute::<usize, AllocError>(code) })
    }

    pub(super) fn set_refusal(&self, refusal: Option<AllocError>) {
        self.refusal.store(refusal.map_or(0, |error| error as usize + 1), Relaxed);
    }

    pub(super) fn spill_left(&self) -> Option<usize> {
        self.spill_left.load(Relaxed).checked_sub(1)
    }

    /// `usize::MAX` is no bound.
    pub(super) fn set_spill_left(&self, bytes: Option<usize>) {
        self.spill_left.store(bytes.map_or(0, |bytes| bytes.wrapping_add(1)), Relaxed);
    }
}

/// Off a host, a slot is `Sync` whatever the lock. So it carries only contexts that are.
impl<L: Lock + Sync> Slot<L> {
    /// The ordering matters where cores share a slot: the context may have been made at run time.
    #[inline(always)]
    pub(super) fn context(&self) -> Option<&'static SharedContext<L>> {
        // SAFETY: the pointer is null or from a `&'static`, and the context is `Sync`.
        unsafe { self.context.load(Acquire).as_ref() }
    }

    /// It needs no atomic swap, since an interrupt leaves the slot as it found it. It passes
    /// through no scope at all, so that one scope is never blamed for an interrupt's refusal in the
    /// other.
    pub(super) fn replace(&self, scope: Scope<L>) -> Scope<L> {
        let (context, spill_left) = (self.context(), self.spill_left());
        self.set_spill_left(None);
        self.context.store(ptr::null_mut(), Release);
        compiler_fence(SeqCst);
        let refusal = self.refusal();
        self.set_refusal(scope.refusal);
        self.context.store(scope.context.map_or(ptr::null(), ptr::from_ref).cast_mut(), Release);
        compiler_fence(SeqCst);
        self.set_spill_left(scope.spill_left);
        Scope { context, refusal, spill_left }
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

//! Where a router finds the slot of whatever is running.

use super::Slot;
use crate::lock::{DefaultLock, Lock};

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
    /// It is called for each allocation and for some frees, so it must not allocate. If it panics, the program aborts.
    fn with(&self, f: impl FnOnce(&Slot<L>));

    /// Runs the whole of a scope, and may set up a slot that lasts only that long. Implement it
    /// only if `with` forwards to another `Current`, and forward it too.
    #[inline(always)]
    fn around_scope<R>(&self, scope: impl FnOnce() -> R) -> R {
        scope()
    }
}

#[cfg(not(memcx_thread_id))]
impl<L: Lock> Current<L> for Slot<L> {
    #[inline(always)]
    fn with(&self, f: impl FnOnce(&Self)) {
        f(self);
    }
}

#[cfg(memcx_thread_id)]
impl<L: Lock> Current<L> for Slot<L> {
    #[inline(always)]
    fn with(&self, f: impl FnOnce(&Self)) {
        // SAFETY: no other running thread has this id, and this list is used only with `L`.
        unsafe { self.threads.with(thread_id(), |own| f(own.unwrap_or(self))) }
    }

    fn around_scope<R>(&self, scope: impl FnOnce() -> R) -> R {
        // SAFETY: no other running thread has this id, and this list is used only with `L`.
        unsafe { self.threads.provide::<L, R>(thread_id(), scope) }
    }
}

/// A number that no other running thread has. It comes from the system, so that a `Slot` does the
/// same whether or not some crate in the build turns on `std`.
#[cfg(memcx_thread_id)]
#[inline]
fn thread_id() -> usize {
    #[cfg(any(windows, target_os = "aix", target_os = "illumos", target_os = "solaris"))]
    type Id = u32;
    #[cfg(not(any(windows, target_os = "aix", target_os = "illumos", target_os = "solaris")))]
    type Id = usize;

    #[cfg_attr(windows, link(name = "kernel32"))]
    unsafe extern "system" {
        #[cfg_attr(windows, link_name = "GetCurrentThreadId")]
        #[cfg_attr(not(windows), link_name = "pthread_self")]
        safe fn current_thread() -> Id;
    }
    current_thread() as _
}

/// A [`Slot`] for each thread, in thread-local storage. A new thread starts in no scope.
///
/// Unlike with one `Slot`, threads do not wait for each other to find their scopes. All routers
/// that use it with the same lock share those slots, so a scope of one is a scope of each.
#[cfg(feature = "std")]
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct PerThread;

#[cfg(feature = "std")]
mod per_thread {
    use super::super::slot_list::SlotList;
    use super::{Current, PerThread, Slot};
    use crate::lock::{DefaultLock, Lock, NoLock};
    use core::any::{Any, TypeId};

    /// A thread-local cannot be generic, so only the default lock has a slot that is always there.
    struct Slots {
        default: Slot,
        /// By the type of their lock.
        others: SlotList<TypeId, NoLock>,
    }

    std::thread_local! {
        static SLOTS: Slots = const { Slots { default: Slot::new(), others: SlotList::new() } };
    }

    impl<L: Lock + 'static> Current<L> for PerThread {
        #[inline]
        fn with(&self, f: impl FnOnce(&Slot<L>)) {
            // That fails only in a thread that is ending, whose scopes are over.
            let _ = SLOTS.try_with(|slots| match (&slots.default as &dyn Any).downcast_ref() {
                Some(slot) => f(slot),
                // SAFETY: the list is this thread's, and the key is that of `L`.
                None => unsafe { slots.others.with(TypeId::of::<L>(), |slot| _ = slot.map(f)) },
            });
        }

        #[inline]
        fn around_scope<R>(&self, scope: impl FnOnce() -> R) -> R {
            let key = TypeId::of::<L>();
            let is_ending = || SLOTS.try_with(|_| ()).is_err();
            if key == TypeId::of::<DefaultLock>() || is_ending() {
                return scope();
            }
            // SAFETY: the list is this thread's, and the key is that of `L`.
            SLOTS.with(|slots| unsafe { slots.others.provide::<L, R>(key, scope) })
        }
    }
}

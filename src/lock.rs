//! The locks that guard a shared source, or a [`SharedContext`](crate::SharedContext).
//!
//! | where | lock |
//! |---|---|
//! | firmware, on bare metal or under an RTOS | [`CriticalSection`], the default there |
//! | host threads, or CPUs that never allocate in an interrupt | `Spin`, the default on hosts |
//! | a kernel, or real-time threads on a host | its own lock, through [`Lock`] |
//! | one thread only | [`NoLock`] |

use core::{cell::UnsafeCell, marker::PhantomData};

/// A lock for an [`Arena`](crate::source::Arena), a [`StaticArena`](crate::source::StaticArena), a
/// [`FirstFit`](crate::source::FirstFit), [`Pages`](crate::source::Pages) or a
/// [`SharedContext`](crate::SharedContext). Each is `Sync` only if its lock is.
///
/// # Safety
/// - `with` calls `f` exactly once and returns its result. It does not unwind. It does not use
///   what it guards or a context that draws on that, or walk a tree that holds such a context, as
///   `report` and `check` do.
/// - If the type is `Sync`, no two calls of `f` on one lock overlap, whether from threads or
///   interrupts, and each sees the writes of those before it. The crate never nests two calls,
///   even on different locks, and calls none of your code inside one.
pub unsafe trait Lock {
    /// An unlocked lock. If it is all zeros, a `StaticArena` takes no flash.
    const INIT: Self;

    /// Calls `f` with the lock held.
    fn with<T>(&self, f: impl FnOnce() -> T) -> T;
}

/// A spinlock, on targets that have compare-and-swap.
///
/// Use it only where the holder goes on running while another waits. An interrupt, or a task of a
/// higher priority, that stops the holder and then takes the lock would wait for ever.
#[cfg(target_has_atomic = "8")]
#[derive(Debug)]
// `SpinMutex` by name: another crate's features can change what `spin::Mutex` is.
pub struct Spin(spin::mutex::SpinMutex<()>);

#[cfg(target_has_atomic = "8")]
// SAFETY: the mutex excludes other holders, with acquire and release ordering.
unsafe impl Lock for Spin {
    const INIT: Self = Self(spin::mutex::SpinMutex::new(()));

    #[inline(always)]
    fn with<T>(&self, f: impl FnOnce() -> T) -> T {
        let _held = self.0.lock();
        f()
    }
}

/// The program's critical section, from the `critical-section` crate. The program provides it,
/// for example with the feature `critical-section-single-core` of `cortex-m`.
#[derive(Debug)]
#[non_exhaustive]
pub struct CriticalSection;

// SAFETY: a critical section excludes every other thread and interrupt.
unsafe impl Lock for CriticalSection {
    const INIT: Self = Self;

    #[inline(always)]
    fn with<T>(&self, f: impl FnOnce() -> T) -> T {
        critical_section::with(|_| f())
    }
}

/// No lock at all. It is not `Sync`, so its source stays with one thread.
#[derive(Debug)]
pub struct NoLock(PhantomData<UnsafeCell<()>>);

// SAFETY: the type is not `Sync`.
unsafe impl Lock for NoLock {
    const INIT: Self = Self(PhantomData);

    #[inline(always)]
    fn with<T>(&self, f: impl FnOnce() -> T) -> T {
        f()
    }
}

#[cfg(all(memcx_time_shared, target_has_atomic = "8"))]
type Platform = Spin;
#[cfg(not(all(memcx_time_shared, target_has_atomic = "8")))]
type Platform = CriticalSection;

/// A spinlock on a time-sharing host, such as Linux, Windows, macOS, a BSD or one that runs
/// WebAssembly. Elsewhere it is a [`CriticalSection`]: on bare metal, in UEFI, and under ESP-IDF or
/// any other RTOS.
///
/// The target alone decides. A Cargo feature could not, since any crate in a build can turn one on.
#[derive(Debug)]
pub struct DefaultLock(Platform);

// SAFETY: forwards to another lock.
unsafe impl Lock for DefaultLock {
    const INIT: Self = Self(Platform::INIT);

    #[inline(always)]
    fn with<T>(&self, f: impl FnOnce() -> T) -> T {
        self.0.with(f)
    }
}

/// A value behind a `Lock`.
pub(crate) struct Locked<L, T> {
    lock: L,
    value: UnsafeCell<T>,
    /// A subtype of `L` could lock in another way.
    invariant: PhantomData<fn(L) -> L>,
}

// SAFETY: a `Sync` lock gives the value to one thread at a time.
unsafe impl<L: Lock + Sync, T: Send> Sync for Locked<L, T> {}

impl<L: Lock, T> Locked<L, T> {
    pub const fn new(value: T) -> Self {
        Self { lock: L::INIT, value: UnsafeCell::new(value), invariant: PhantomData }
    }

    /// # Safety
    /// `f` does not come back to this value. Not every lock would stop it.
    #[inline(always)]
    pub unsafe fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: the lock excludes other threads, and the caller's promise this one.
        self.lock.with(|| f(unsafe { &mut *self.value.get() }))
    }
}

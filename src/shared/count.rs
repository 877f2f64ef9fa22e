//! A count of handles.

use super::context::SharedContext;
use crate::lock::Lock;
use core::ptr::NonNull;
#[cfg(target_has_atomic = "ptr")]
use core::sync::atomic::{AtomicUsize, Ordering};

/// A count that reaches this stays there, so that what it counts is never freed.
const STUCK: usize = usize::MAX;

/// It is atomic where there is compare-and-swap. Elsewhere the lock of one context guards it, and each
/// method is given that same context.
pub(super) struct Count {
    #[cfg(target_has_atomic = "ptr")]
    handles: AtomicUsize,
    #[cfg(not(target_has_atomic = "ptr"))]
    handles: core::cell::Cell<usize>,
}

impl Count {
    pub fn one() -> Self {
        Self { handles: 1.into() }
    }

    /// Counts one more handle, for a caller that has one.
    #[inline]
    pub fn add<L: Lock>(&self, guard: &SharedContext<L>) {
        // SAFETY: the context is live, and its lock is held wherever that is needed.
        unsafe { guarded(NonNull::from(guard), || self.add_unless_zero()) };
    }

    /// Counts one handle fewer, and says whether it was the last. Then all that other threads did
    /// through theirs can be seen.
    ///
    /// # Safety
    /// `guard` is live. It is no reference, since another thread may free it before this returns.
    #[inline]
    pub unsafe fn remove<L: Lock>(&self, guard: NonNull<SharedContext<L>>) -> bool {
        // SAFETY: the context is live.
        unsafe { guarded(guard, || self.change(|handles| handles - 1)) == 1 }
    }

    /// Counts one more handle, unless the last has gone, and says whether it did.
    ///
    /// # Safety
    /// The lock is held, if the count needs one.
    #[inline]
    pub unsafe fn add_unless_zero(&self) -> bool {
        self.change(|handles| handles + 1) != 0
    }

    /// Changes a count that is neither zero nor stuck. Returns what it was.
    #[inline(always)]
    fn change(&self, to: fn(usize) -> usize) -> usize {
        #[cfg(target_has_atomic = "ptr")]
        {
            let mut old = self.handles.load(Ordering::Relaxed);
            while old != 0 && old != STUCK {
                let (success, failure) = (Ordering::AcqRel, Ordering::Relaxed);
                match self.handles.compare_exchange_weak(old, to(old), success, failure) {
                    Ok(_) => break,
                    Err(now) => old = now,
                }
            }
            old
        }
        #[cfg(not(target_has_atomic = "ptr"))]
        match self.handles.get() {
            old @ (0 | STUCK) => old,
            old => self.handles.replace(to(old)),
        }
    }
}

/// # Safety
/// `guard` is live.
#[inline(always)]
unsafe fn guarded<L: Lock, T>(guard: NonNull<SharedContext<L>>, work: impl FnOnce() -> T) -> T {
    if cfg!(target_has_atomic = "ptr") {
        return work();
    }
    // SAFETY: the context is live.
    unsafe { guard.as_ref() }.with_lock(work)
}

#[cfg(test)]
mod tests {
    use super::{Count, STUCK};

    #[test]
    fn a_count_never_leaves_zero_or_its_greatest_value() {
        let count = Count { handles: (STUCK - 1).into() };
        let olds = [|n| n + 1, |n| n + 1, |n| n - 1, |n| n].map(|to| count.change(to));
        assert_eq!(olds, [STUCK - 1, STUCK, STUCK, STUCK]);
        let count = Count::one();
        assert_eq!([|n| n - 1, |n| n + 1, |n| n].map(|to| count.change(to)), [1, 0, 0]);
    }
}

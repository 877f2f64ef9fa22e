//! A lock that counts the instructions for which it is held.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use memcx::lock::Lock;
use riscv::register::minstret;

static LONGEST: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; _];

/// A critical section. All those of one `ID` share a record.
pub struct Timed<const ID: usize>;

pub type TreeLock = Timed<0>;
pub type ArenaLock = Timed<1>;

impl<const ID: usize> Timed<ID> {
    /// Runs `work`, and returns the longest of its holds.
    pub fn longest<T>(work: impl FnOnce() -> T) -> (T, usize) {
        let before = LONGEST[ID].swap(0, Relaxed);
        let result = work();
        (result, LONGEST[ID].fetch_max(before, Relaxed))
    }
}

// SAFETY: a critical section excludes every other caller, and a panic exits.
unsafe impl<const ID: usize> Lock for Timed<ID> {
    const INIT: Self = Self;

    #[inline]
    fn with<T>(&self, f: impl FnOnce() -> T) -> T {
        critical_section::with(|_| {
            // The compiler moves no access to memory across a reading.
            let before = minstret::read();
            let result = f();
            LONGEST[ID].fetch_max(minstret::read().wrapping_sub(before), Relaxed);
            result
        })
    }
}

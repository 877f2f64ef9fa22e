//! A lock that counts the instructions for which it is held.

use crate::counter::since;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use memcx::lock::Lock;
use riscv::register::minstret;

static LONGEST: AtomicUsize = AtomicUsize::new(0);

/// All of these share one record.
pub struct Timed;

impl Timed {
    /// The longest hold since the last call of this.
    pub fn take_longest() -> usize {
        LONGEST.swap(0, Relaxed)
    }
}

// SAFETY: these images run on one CPU and never enable an interrupt, so there is no other caller to
// exclude. A panic exits.
unsafe impl Lock for Timed {
    const INIT: Self = Self;

    #[inline]
    fn with<T>(&self, f: impl FnOnce() -> T) -> T {
        // The compiler moves no access to memory across a reading.
        let start = minstret::read();
        let result = f();
        let held = since(start);
        LONGEST.store(held.max(LONGEST.load(Relaxed)), Relaxed);
        result
    }
}

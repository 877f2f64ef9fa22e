//! The kernel's own lock.

use core::hint::spin_loop;
use core::sync::atomic::{AtomicBool, Ordering};
use memcx::lock::Lock;
use riscv::register::mstatus;

/// A spinlock that masks this CPU's interrupts while it is held, so that a handler can take it too.
pub struct IrqLock {
    held: AtomicBool,
}

// SAFETY: one caller at a time swaps `held` from false, with acquire and release ordering. `f` is
// called once, and the kernel does not unwind.
unsafe impl Lock for IrqLock {
    const INIT: Self = Self { held: AtomicBool::new(false) };

    fn with<T>(&self, f: impl FnOnce() -> T) -> T {
        let were_enabled = mstatus::read().mie();
        riscv::interrupt::disable();
        while self.held.swap(true, Ordering::Acquire) {
            while self.held.load(Ordering::Relaxed) {
                spin_loop();
            }
        }
        let result = f();
        self.held.store(false, Ordering::Release);
        if were_enabled {
            // SAFETY: this restores the caller's state, so it ends no section of theirs.
            unsafe { riscv::interrupt::enable() };
        }
        result
    }
}

//! The functions of `memcx.h`, over the three hooks that a C program defines.

#![no_std]

use core::{ffi::c_char, panic::PanicInfo};

unsafe extern "C" {
    fn memcx_port_lock() -> usize;
    fn memcx_port_unlock(key: usize);
    fn memcx_port_fatal(why: *const c_char);
}

struct PortLock;

// SAFETY: the header has the hooks exclude every other user, and neither call memcx nor jump.
unsafe impl memcx::lock::Lock for PortLock {
    const INIT: Self = Self;

    #[inline(always)]
    fn with<T>(&self, f: impl FnOnce() -> T) -> T {
        // SAFETY: memcx never nests its locks.
        let key = unsafe { memcx_port_lock() };
        let result = f();
        // SAFETY: this is the key of the lock that is held.
        unsafe { memcx_port_unlock(key) };
        result
    }
}

memcx::export_c!(PortLock);

#[panic_handler]
fn panic(_: &PanicInfo<'_>) -> ! {
    loop {
        // SAFETY: the text ends in a zero.
        unsafe { memcx_port_fatal(c"the heap is broken".as_ptr()) }
    }
}

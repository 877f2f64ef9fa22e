//! Keeps the time that it takes to copy or fill bytes out of a call's count. That depends on the size
//! of a chunk and on the program's `memcpy`, and not on the allocator.

use crate::counter::since;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use riscv::register::minstret;

static SPENT: AtomicUsize = AtomicUsize::new(0);

/// The instructions that copies and fills have taken since the last call of this.
#[inline(always)]
pub(super) fn take_spent() -> usize {
    SPENT.swap(0, Relaxed)
}

/// Writes `byte(at)` to each of `len` bytes.
///
/// # Safety
/// `to` is valid for writes of `len` bytes.
#[inline(always)]
pub unsafe fn write(to: *mut u8, len: usize, backwards: bool, byte: impl Fn(usize) -> u8) {
    let start = minstret::read();
    for step in 0..len {
        let at = if backwards { len - 1 - step } else { step };
        // SAFETY: `at` is below `len`. Volatile, or the loop would become a call of its own caller.
        unsafe { to.add(at).write_volatile(byte(at)) };
    }
    SPENT.store(SPENT.load(Relaxed) + since(start), Relaxed);
}

/// Defines the image's `memcpy`, `memmove` and `memset`. An image that makes a `Run` needs it, and
/// the others must keep the real ones.
#[macro_export]
macro_rules! uncounted_copies {
    () => {
        $crate::uncounted_copies!(memcpy, memmove);

        #[unsafe(no_mangle)]
        unsafe extern "C" fn memset(to: *mut u8, byte: i32, len: usize) -> *mut u8 {
            // SAFETY: `memset` is given `len` bytes to write.
            unsafe { $crate::provoke::copies::write(to, len, false, |_| byte as u8) };
            to
        }
    };
    ($($copy:ident),+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $copy(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
            // SAFETY: a copy is given `len` bytes to read, and `write` asks for no other.
            let byte = |at| unsafe { from.add(at).read_volatile() };
            // SAFETY: it is given as many to write. In this order, each is read before that.
            unsafe { $crate::provoke::copies::write(to, len, to.cast_const() > from, byte) };
            to
        }
    )+};
}

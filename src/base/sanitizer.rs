//! Tells AddressSanitizer and valgrind which bytes may be touched. Neither call touches the bytes.

use core::ptr::NonNull;

/// In the order of memcheck's requests `MAKE_MEM_NOACCESS`, `_UNDEFINED` and `_DEFINED`.
#[derive(Clone, Copy)]
enum Access {
    None,
    Uninitialised,
    Initialised,
}

/// Forbids any access.
#[inline(always)]
pub fn close(start: NonNull<u8>, len: usize) {
    mark(start, len, Access::None);
}

/// Allows access, to bytes that have no value yet.
#[inline(always)]
pub fn open(start: NonNull<u8>, len: usize) {
    mark(start, len, Access::Uninitialised);
}

/// Allows access, to bytes that were written before they were closed.
#[inline(always)]
pub fn reveal(start: NonNull<u8>, len: usize) {
    mark(start, len, Access::Initialised);
}

#[inline(always)]
fn mark(start: NonNull<u8>, len: usize, access: Access) {
    let _ = (start, len, access);

    #[cfg(memcx_asan)]
    {
        unsafe extern "C" {
            fn __asan_poison_memory_region(start: NonNull<u8>, len: usize);
            fn __asan_unpoison_memory_region(start: NonNull<u8>, len: usize);
        }
        // SAFETY: both change only the sanitizer's shadow of memory that a context holds.
        unsafe {
            match access {
                Access::None => __asan_poison_memory_region(start, len),
                _ => __asan_unpoison_memory_region(start, len),
            }
        }
    }

    #[cfg(all(feature = "valgrind", target_arch = "x86_64", not(miri)))]
    {
        const MEMCHECK: u64 = (b'M' as u64) << 24 | (b'C' as u64) << 16;
        let request = [MEMCHECK + access as u64, start.addr().get() as u64, len as u64, 0, 0, 0];
        // SAFETY: valgrind's client request. On a real CPU the rotations add up to two whole
        // turns and the exchange does nothing. Under valgrind it reads `request` and sets `rdx`.
        unsafe {
            core::arch::asm!(
                "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
                in("rax") request.as_ptr(),
                inout("rdx") 0u64 => _,
                options(nostack),
            );
        }
    }
}

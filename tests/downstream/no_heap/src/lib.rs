//! Has no global allocator, so it does not build with `alloc`, and has a panic handler, so it does
//! not build with `std`.

#![no_std]

use memcx::{Root, source::StaticArena};

static ARENA: StaticArena<4096> = StaticArena::new();

#[unsafe(no_mangle)]
extern "C" fn allocates() -> bool {
    Root::new(&ARENA, "no heap").is_ok_and(|root| root.alloc(1).is_ok())
}

#[cfg(not(test))]
#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}

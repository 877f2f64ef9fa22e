//! A static `SharedContext` and its child on a `StaticArena`: allocate and free.

#![no_std]
#![no_main]

use core::hint::black_box;
use memcx::{Config, SharedContext, source::StaticArena};

static ARENA: StaticArena<{ 64 * 1024 }> = StaticArena::new();
static SYSTEM: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("system"));
static NET: SharedContext = SYSTEM.child(Config::alloc_set("net").limit(4096));

#[board::entry]
fn main() -> ! {
    if let Ok(chunk) = black_box(&NET).alloc_layout(flash::layout()) {
        // SAFETY: the chunk was just allocated with this layout.
        unsafe { black_box(&NET).free(black_box(chunk), flash::layout()) };
    }
    board::exit(0)
}

//! An `AllocSet` and its child on a `StaticArena`, with the default sizes and lock.

#![no_std]
#![no_main]

use memcx::{Config, source::StaticArena};

static ARENA: StaticArena<{ 64 * 1024 }> = StaticArena::new();

#[board::entry]
fn main() -> ! {
    flash::child_cycle(&ARENA, Config::alloc_set("set"));
    board::exit(0)
}

//! `alloc_set` with a limit and a `Vec`.

#![no_std]
#![no_main]

use memcx::{Config, source::StaticArena};

static ARENA: StaticArena<{ 64 * 1024 }> = StaticArena::new();

#[board::entry]
fn main() -> ! {
    flash::fuller_cycle(&ARENA, Config::alloc_set("set"));
    board::exit(0)
}

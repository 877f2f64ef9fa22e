//! `alloc_set` with a smaller arena, to show that an arena's size costs no flash.

#![no_std]
#![no_main]

static ARENA: memcx::source::StaticArena<1024> = memcx::source::StaticArena::new();

#[board::entry]
fn main() -> ! {
    flash::child_cycle(&ARENA, memcx::Config::alloc_set("set"));
    board::exit(0)
}

//! `bump` on a `StaticArena`, with the default lock.

#![no_std]
#![no_main]

static ARENA: memcx::source::StaticArena<{ 64 * 1024 }> = memcx::source::StaticArena::new();

#[board::entry]
fn main() -> ! {
    flash::cycle(&ARENA, memcx::Config::bump("bump"));
    board::exit(0)
}

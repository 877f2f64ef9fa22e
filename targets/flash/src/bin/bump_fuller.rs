//! `bump` with a limit and a `Vec`.

#![no_std]
#![no_main]

use memcx::{Config, source::Buffer};

#[board::entry]
fn main() -> ! {
    flash::with_memory(|memory| flash::fuller_cycle(Buffer::new(memory), Config::bump("bump")));
    board::exit(0)
}

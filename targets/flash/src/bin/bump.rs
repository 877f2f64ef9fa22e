//! A `Bump` on a `Buffer`, with the default sizes.

#![no_std]
#![no_main]

use memcx::{Config, source::Buffer};

#[board::entry]
fn main() -> ! {
    flash::with_memory(|memory| flash::cycle(Buffer::new(memory), Config::bump("bump")));
    board::exit(0)
}

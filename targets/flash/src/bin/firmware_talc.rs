//! `firmware` on talc as the global allocator, with the collections of `alloc`. It has no limit and
//! no report, and panics when memory runs out.

#![no_std]
#![no_main]

extern crate alloc;

use alloc::{boxed::Box, format, string::String, vec::Vec};
use core::hint::black_box;
use spinning_top::RawSpinlock;
use talc::{TalcLock, source::Claim};

static mut MEMORY: [u8; 64 * 1024] = [0; _];

#[global_allocator]
// SAFETY: nothing else names `MEMORY`.
static HEAP: TalcLock<RawSpinlock, Claim> = TalcLock::new(unsafe { Claim::array(&raw mut MEMORY) });

#[inline(never)]
fn handle(message: &[u8]) {
    let header = Box::new([message.len(); 4]);
    let (mut samples, mut name) = (Vec::new(), String::new());
    for &byte in message {
        samples.push(u32::from(byte));
        name.push(char::from(byte));
    }
    let topic = format!("sensors/{}/{}", name.as_str(), samples.len());
    black_box((&*header, &*samples, &*topic));
}

#[board::entry]
fn main() -> ! {
    while let Some(message) = flash::receive() {
        handle(message);
    }
    board::exit(0)
}

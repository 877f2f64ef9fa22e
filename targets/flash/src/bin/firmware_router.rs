//! `firmware_shared` with the collections of `alloc`, which reach the budget through a router.

#![no_std]
#![no_main]

extern crate alloc;

use alloc::{boxed::Box, format, string::String, vec::Vec};
use core::{fmt::Write, hint::black_box};
use flash::Port;
use memcx::router::{Router, Slot};
use memcx::{Config, SharedContext, source::StaticArena};

static ARENA: StaticArena<{ 64 * 1024 }> = StaticArena::new();
static SYSTEM: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("firmware"));
static MESSAGES: SharedContext = SYSTEM.child(Config::alloc_set("messages").limit(4096));

#[global_allocator]
static ROUTER: Router<SharedContext, Slot> = Router::new(&SYSTEM, Slot::new());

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
        if ROUTER.scope(&MESSAGES, || handle(message)).is_err() {
            _ = write!(Port, "{}", SYSTEM.report::<4>());
        }
    }
    board::exit(0)
}

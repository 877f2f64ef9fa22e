//! `firmware` with a static `SharedContext` for the messages, in place of a child for each.

#![no_std]
#![no_main]

use core::{fmt::Write, hint::black_box};
use flash::Port;
use memcx::shared::{Box, String, Vec};
use memcx::{AllocError, Config, SharedContext, source::StaticArena};

static ARENA: StaticArena<{ 64 * 1024 }> = StaticArena::new();
static SYSTEM: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("firmware"));
static MESSAGES: SharedContext = SYSTEM.child(Config::alloc_set("messages").limit(4096));

#[inline(never)]
fn handle(cx: &SharedContext, message: &[u8]) -> Result<(), AllocError> {
    let header = Box::new_in([message.len(); 4], cx)?;
    let (mut samples, mut name) = (Vec::new_in(cx), String::new_in(cx));
    for &byte in message {
        samples.push(u32::from(byte))?;
        name.push(char::from(byte))?;
    }
    let mut topic = String::new_in(cx);
    topic.push_fmt(format_args!("sensors/{}/{}", name.as_str(), samples.len()))?;
    black_box((&*header, &*samples, &*topic));
    Ok(())
}

#[board::entry]
fn main() -> ! {
    while let Some(message) = flash::receive() {
        if handle(black_box(&MESSAGES), message).is_err() {
            _ = write!(Port, "{}", SYSTEM.report::<4>());
        }
    }
    board::exit(0)
}

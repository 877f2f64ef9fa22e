//! A program as the README would have it: a child with a limit for each message, `&Context`, the
//! collections, and a report when a message fails. `firmware_talc` is the same on a general heap.

#![no_std]
#![no_main]

use core::{fmt::Write, hint::black_box};
use flash::Port;
use memcx::{AllocError, Box, Config, Context, Root, String, Vec, source::StaticArena};

static ARENA: StaticArena<{ 64 * 1024 }> = StaticArena::new();

#[inline(never)]
fn handle(cx: &Context, message: &[u8]) -> Result<(), AllocError> {
    let header = Box::new_in([message.len(); 4], cx)?;
    let (mut samples, mut name) = (Vec::new_in(cx), String::new_in(cx));
    for &byte in message {
        samples.push(u32::from(byte))?;
        name.push(char::from(byte))?;
    }
    let topic = cx.alloc_fmt(format_args!("sensors/{}/{}", name.as_str(), samples.len()))?;
    black_box((&*header, &*samples, &*topic));
    Ok(())
}

#[board::entry]
fn main() -> ! {
    let Ok(root) = Root::new(&ARENA, "firmware") else { board::exit(1) };
    while let Some(message) = flash::receive() {
        let Ok(child) = root.child_with(Config::alloc_set("message").limit(4096)) else { continue };
        if handle(black_box(&child), message).is_err() {
            _ = write!(Port, "{}", root.report::<4>());
        }
    }
    board::exit(0)
}

//! The first program in docs/bare-metal.md.

#![no_std]
#![no_main]

use cortex_m as _; // links the critical section
use memcx::{AllocError, Config, Root, source::StaticArena};
use semihosting::{println, process::exit};

static ARENA: StaticArena<{ 8 * 1024 }> = StaticArena::new();

#[cortex_m_rt::entry]
fn main() -> ! {
    exit(if run().is_ok() { 0 } else { 1 })
}

fn run() -> Result<(), AllocError> {
    let root = Root::new(&ARENA, "firmware")?;
    let mut message = root.child_with(Config::bump("message").limit(2048))?;
    for sensor in 0..3 {
        println!("{}", message.alloc_fmt(format_args!("sensors/{sensor}"))?);
        message.reset();
    }
    println!("{}", root.report::<8>());
    Ok(())
}

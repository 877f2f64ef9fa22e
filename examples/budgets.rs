//! Three subsystems under one budget. One leaks until its own limit stops it, the report names it,
//! and the others keep working.

#![forbid(unsafe_code)]

use memcx::source::StaticArena;
use memcx::{AllocError, Box, Config, Context, Flags, Root, Vec};
use std::alloc::Layout;

static ARENA: StaticArena<{ 64 * 1024 }> = StaticArena::new();

const BUDGET: usize = 40 * 1024;
const TICKS: u32 = 1000;

type Packet = [u8; 128];

/// Keeps the last 32 packets.
fn receive<'cx>(
    window: &mut Vec<'cx, Box<'cx, Packet>>,
    pool: &'cx Context,
    tick: u32,
) -> Result<(), AllocError> {
    if window.len() == 32 {
        window.remove(0)?;
    }
    window.push(Box::new_in([tick as u8; 128], pool)?)
}

/// Draws a frame in a context of its own.
fn draw(display: &Context, tick: u32) -> Result<(), AllocError> {
    let frame = display.child_with(Config::bump("frame").id(tick))?;
    for row in 0..16 {
        frame.alloc_fmt(format_args!("row {row:2} at tick {tick}"))?;
    }
    Ok(())
}

/// The bug: nothing ever frees these lines, or resets their context.
fn log(logger: &Context, tick: u32) -> Result<(), AllocError> {
    logger.alloc_fmt(format_args!("tick {tick}: all sensors within range")).map(drop)
}

fn main() -> Result<(), AllocError> {
    let root = Root::with(&ARENA, Config::alloc_set("firmware").limit(BUDGET))?;
    // Reserved now, and never needs the arena again.
    let emergency =
        root.child_with(Config::bump("emergency").keeper(2048).flags(Flags::NO_GROW))?;
    let network = root.child_with(Config::alloc_set("network").limit(16 * 1024))?;
    let packets = network.child_with(Config::slab("packets", Layout::new::<Packet>()))?;
    let display = root.child_with(Config::alloc_set("display").limit(8 * 1024))?;
    let logger = root.child_with(Config::alloc_set("logger").limit(8 * 1024))?;

    let mut window = Vec::new_in(&network);
    let (mut alarm, mut lines_lost) = (None, 0);
    for tick in 0..TICKS {
        receive(&mut window, &packets, tick)?;
        draw(&display, tick)?;
        if let Err(error) = log(&logger, tick) {
            lines_lost += 1;
            if alarm.is_none() {
                let report = root.report::<8>();
                let refusers = report
                    .entries()
                    .iter()
                    .filter(|entry| entry.stats.limit.is_some_and(|limit| limit.refusals > 0));
                assert!(
                    refusers.map(|entry| entry.name).eq(["logger"]),
                    "the report names the leak"
                );
                alarm = Some(emergency.alloc_fmt(format_args!("tick {tick}: {error}\n{report}"))?);
            }
        }
    }

    println!("{}\n", alarm.expect("the logger reaches its limit"));
    let budget = root.stats().limit.expect("the root has a limit");
    println!(
        "The network and the display served all {TICKS} ticks. The logger lost {lines_lost} lines."
    );
    println!("The peak was {} of {BUDGET} bytes.", budget.peak);
    assert_eq!((budget.refusals, logger.stats().refusals), (0, lines_lost));
    assert_eq!(budget.peak, ARENA.usage().peak);
    Ok(())
}

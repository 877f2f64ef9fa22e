//! An Embassy firmware with no heap, in which each subsystem has a budget. The main task squeezes the
//! radio's budget while packets flow, and checks that only the radio suffers, and that it recovers.
//!
//! ```text
//! system ─┬─ radio     packets in DMA RAM: filled in an interrupt, and dropped in a task
//!         ├─ uplink    a private context for each batch, held across `await`
//!         └─ journal   the latest lines of text
//! ```

#![no_std]
#![no_main]
#![deny(unsafe_code)]

mod clock;
mod journal;
mod memory;
mod radio;
mod traffic;
mod uplink;

use defmt::{assert, assert_eq, info, unwrap};
use defmt_semihosting as _;
use embassy_executor::Spawner;
use memory::{DMA_RAM, RADIO, RADIO_BUDGET, RAM, SYSTEM};
use traffic::Traffic;

/// The ticks for which each budget is watched. A frame arrives at each.
const PHASE: u32 = 500;
/// The ticks between two folded reports. It is out of step with the batches, so it sees each stage of one.
const SAMPLE: u32 = 23;
/// Holds a few packets, but not a batch.
const SQUEEZED: usize = 768;

// The timer stands for the radio too.
board::on_timer!(interrupt);

fn interrupt() {
    clock::tick();
    radio::on_frame();
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    unwrap!(memory::init(unwrap!(board::regions::take())));
    spawner.spawn(unwrap!(uplink::run()));
    spawner.spawn(unwrap!(log_memory()));
    #[expect(unsafe_code, reason = "starts the hardware")]
    // SAFETY: this is in no critical section, and `interrupt` is the timer's only user.
    unsafe {
        board::timer::start();
    }

    let normal = watch("with the full budget").await;
    assert_eq!(normal.refused, 0);
    assert!(RADIO.stats().peak > SQUEEZED, "the lower limit would change nothing");

    RADIO.set_limit(SQUEEZED);
    // A lower limit takes nothing away. Once the packets in flight have gone, their blocks can.
    while RADIO.stats().held > SQUEEZED {
        clock::sleep(1).await;
        RADIO.trim();
    }
    let squeezed = watch("with the radio squeezed").await;
    assert!(squeezed.refused > 0, "the lower limit refused nothing");

    RADIO.set_limit(RADIO_BUDGET);
    let recovered = watch("with the full budget again").await;
    assert_eq!(recovered.refused, 0, "the radio did not recover");
    assert!(recovered.forwarded > squeezed.forwarded);

    assert_eq!(SYSTEM.check(), Ok(()));
    info!("embassy: ok");
    board::exit(0)
}

/// The example `timeline` draws these lines.
#[embassy_executor::task]
async fn log_memory() {
    loop {
        info!("[{}] {}", clock::now(), SYSTEM.report::<5>().folded());
        clock::sleep(SAMPLE).await;
    }
}

/// Lets the firmware run for a phase, logs who holds the memory, and checks what must always hold.
async fn watch(phase: &str) -> Traffic {
    traffic::take();
    clock::sleep(PHASE).await;
    // Each is a snapshot by itself. The critical section only makes them of the same moment.
    let (traffic, report, [ram, dma, radio]) = critical_section::with(|_| {
        let used = [RAM.usage().used, DMA_RAM.usage().used, RADIO.stats().held];
        (traffic::take(), SYSTEM.report::<5>(), used)
    });
    info!("{}: {}\n{}", phase, traffic, report);

    assert_eq!(report.total().held, ram + dma, "the report does not add up to the arenas' use");
    assert_eq!(radio, dma, "the radio's packets are not all in DMA RAM");
    assert!(traffic.forwarded > 0 && traffic.overflowed == 0, "the uplink fell behind");
    for entry in report.entries() {
        let is_kept = entry.stats.limit.is_none_or(|limit| limit.held <= limit.max);
        assert!(is_kept, "{} is over its budget", entry.name);
        assert!(entry.name == "radio" || entry.stats.refusals == 0, "{} was refused", entry.name);
    }
    traffic
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    defmt::error!("{}", defmt::Display2Format(info));
    board::exit(1)
}

/// defmt's assertions have logged their message by now.
#[defmt::panic_handler]
fn assertion_failed() -> ! {
    board::exit(1)
}

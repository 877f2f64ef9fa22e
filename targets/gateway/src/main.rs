//! An MQTT gateway with no heap. It serves scripted clients, runs out of memory twice on purpose,
//! and checks every reply.
//!
//! ```text
//! ARENA ── gateway ── connection #n   lives in a table, under a limit
//!       │          └─ message         made and deleted for each packet
//!       └─ sampler                    grown by the timer's interrupt
//! ```

#![no_std]
#![no_main]
#![deny(unsafe_code)]

mod broker;
mod clients;
mod mqtt;
mod sampler;

use defmt::{assert, assert_eq, info, unwrap};
use defmt_semihosting as _;
use memcx::{Root, source::StaticArena};

#[cfg(not(feature = "plant-spinlock"))]
type Arena = StaticArena<{ 8 * 1024 }>;
#[cfg(feature = "plant-spinlock")]
type Arena = StaticArena<{ 8 * 1024 }, memcx::lock::Spin>;

/// All the dynamic memory there is. The main loop and the interrupt share it.
static ARENA: Arena = StaticArena::new();

board::on_timer!(sampler::tick);

#[board::entry]
fn main() -> ! {
    let root = unwrap!(Root::new(&ARENA, "gateway"));
    unwrap!(sampler::open(&ARENA));
    #[expect(unsafe_code, reason = "starts the hardware")]
    // SAFETY: this is in no critical section, and the sampler is the timer's only user.
    unsafe {
        board::timer::start();
    }

    clients::run(&mut broker::Broker::new(&root));

    let ticks = unwrap!(sampler::close());
    info!("the timer's interrupt: {}", ticks);
    assert!(ticks.grew > 1000, "the interrupt hardly used the arena");
    assert_eq!(root.report::<1>().total().contexts, 1, "a context outlived its connection");
    drop(root);
    let usage = ARENA.usage();
    info!("the arena at the end: {}", usage);
    assert_eq!(usage.largest_free, usage.capacity, "some memory never came back");
    info!("gateway: ok");
    board::exit(0)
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

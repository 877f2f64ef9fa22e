//! A kernel on two CPUs. Each process has a shared context, and each request a pool of frames under
//! it. Half of the requests are begun on one CPU and freed on the other. One report covers it all.
//!
//! Only the hardware, the lock and the frame allocator need `unsafe`. Using memcx needs none.

#![no_std]
#![no_main]
#![deny(unsafe_code)]

#[expect(unsafe_code)]
mod cpu;
#[expect(unsafe_code)]
mod frames;
#[expect(unsafe_code)]
mod irq_lock;
mod memory;
mod process;
mod request;
mod scheduler;

use frames::FRAME;
use memcx::AllocError;
use memory::{Dma, FRAMES, KERNEL, SYSTEM};
use process::Process;
use scheduler::{INBOX, REQUESTS, RUNAWAYS, Tally};
use semihosting::println;
use spin::Once;

static DMA: Once<&Dma> = Once::new();
static SERVERS: Once<[Process; 2]> = Once::new();
static TALLIES: [Once<Tally>; cpu::COUNT] = [const { Once::new() }; _];

board::on_timer!(scheduler::tick);

#[board::entry]
fn main() -> ! {
    if cpu::id() != 0 {
        work();
        loop {
            riscv::asm::wfi();
        }
    }
    boot().expect("room to boot");
    let reserved = FRAMES.in_use();
    cpu::wake_second();
    work();

    verify_cpus();
    verify_report().expect("room for the last requests");
    verify_no_leak(reserved);
    println!("kernel: ok");
    board::exit(0)
}

fn boot() -> Result<(), AllocError> {
    KERNEL.init()?;
    DMA.try_call_once(memory::reserve_dma)?;
    let servers = [Process::spawn("database", 128)?, Process::spawn("web server", 128)?];
    SERVERS.call_once(|| servers);
    Ok(())
}

fn work() {
    let tally = cpu::with_timer(|| scheduler::run(SERVERS.wait(), DMA.wait()));
    TALLIES[cpu::id()].call_once(|| tally.expect("room for every request"));
}

fn verify_cpus() {
    for (cpu, tally) in TALLIES.iter().map(Once::wait).enumerate() {
        let Tally { local, adopted, reaped, ticks } = *tally;
        println!(
            "CPU {cpu} finished {local} requests of its own and {adopted} of the other's, \
             reaped {reaped} runaways, and allocated in {ticks} interrupts"
        );
        assert_eq!((local, adopted, reaped), (REQUESTS / 2, REQUESTS / 2, RUNAWAYS));
    }
    let handovers = FRAMES.counts().handovers;
    println!("the frame allocator's lock changed CPUs {handovers} times");
    // In one turn a CPU passes on at most an inbox of requests, and the one that it was holding.
    assert!(handovers >= REQUESTS / 2 / (INBOX + 1), "the CPUs did not take turns");
}

/// The other CPU has stopped, so the report and the frame allocator are seen at the same moment. A
/// request and a runaway are live, so that there is something of each sort to count.
fn verify_report() -> Result<(), AllocError> {
    let request = request::begin(&SERVERS.wait()[0], DMA.wait(), 7)?;
    let runaway = Process::spawn("runaway", 8)?;
    assert_eq!(runaway.run_away(), Err(AllocError::LimitExceeded));

    let (report, in_use) = (SYSTEM.report::<8>(), FRAMES.in_use());
    println!("{report}\nthe frame allocator has {in_use} frames out, or {} B", in_use * FRAME);
    assert_eq!(report.total().held, in_use * FRAME, "the report does not add up to the frames");
    for limit in report.entries().iter().filter_map(|entry| entry.stats.limit) {
        assert!(limit.peak <= limit.max, "a budget was overrun");
    }
    assert_eq!(SYSTEM.check(), Ok(()));
    request::finish(request, DMA.wait())
}

/// `reserved` is the frames that were in use after boot.
fn verify_no_leak(reserved: usize) {
    KERNEL.trim();
    SERVERS.wait().iter().for_each(|server| server.memory.trim());
    let (frames, in_use) = (FRAMES.counts(), FRAMES.in_use());
    println!("frames: {} granted, {} returned, {in_use} in use", frames.granted, frames.returned);
    assert_eq!(in_use, reserved, "a frame never came back");
    let pages = DMA.wait().usage();
    println!("DMA pages: {pages:?}");
    assert!(pages.peak > 0 && pages.largest_free == pages.capacity, "a page never came back");
}

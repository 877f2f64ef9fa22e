//! A kernel on two CPUs. Each request has a pool of frames under its process's quota, and half of
//! the requests are begun on one CPU and finished on the other.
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
mod request;
mod scheduler;

use memory::{Dma, FRAMES, RUNAWAY, SMALL, WORKERS};
use scheduler::{INBOX, REQUESTS, Tally};
use semihosting::println;
use spin::Once;

static DMA: Once<&Dma> = Once::new();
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
    let dma = DMA.call_once(|| memory::reserve_dma().expect("room for the DMA pages"));
    let reserved = SMALL.usage().used;
    cpu::wake_second();
    work();

    verify_cpus();
    verify_memory(dma);
    assert_eq!(SMALL.usage().used, reserved, "a scratch context leaked");
    println!("kernel: ok");
    board::exit(0)
}

fn work() {
    let tally = cpu::with_timer(|| scheduler::run(DMA.wait())).expect("room for every request");
    TALLIES[cpu::id()].call_once(|| tally);
}

fn verify_cpus() {
    for (cpu, tally) in TALLIES.iter().map(Once::wait).enumerate() {
        let Tally { local, adopted, stopped, ticks } = *tally;
        println!(
            "CPU {cpu} finished {local} requests of its own and {adopted} of the other's, \
             stopped {stopped} runaways, and allocated in {ticks} interrupts"
        );
        assert_eq!((local, adopted), (REQUESTS / 2, REQUESTS / 2));
    }
    let handovers = FRAMES.counts().handovers;
    println!("the frame allocator's lock changed CPUs {handovers} times");
    // In one turn a CPU passes on at most an inbox of requests, and the one that it was holding.
    assert!(handovers >= REQUESTS / 2 / (INBOX + 1), "the CPUs did not take turns");
}

fn verify_memory(dma: &Dma) {
    for process in WORKERS.iter().chain([&RUNAWAY]) {
        let (used, peak) = (process.budget.used(), process.budget.peak());
        println!(
            "{}: peak {peak} B of a quota of {}, {used} still used",
            process.name, process.max
        );
        assert!(used == 0 && (1..=process.max).contains(&peak));
    }
    let (frames, in_use) = (FRAMES.counts(), FRAMES.in_use());
    println!("frames: {} granted, {} returned, {in_use} in use", frames.granted, frames.returned);
    assert!(in_use == 0 && frames.returned == frames.granted, "a frame never came back");
    let pages = dma.usage();
    println!("DMA pages: {pages:?}");
    assert!(pages.peak > 0 && pages.largest_free == pages.capacity, "a page never came back");
}

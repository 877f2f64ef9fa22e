//! The tests that a 64-bit host cannot stand in for: with 32-bit pointers, headers are no longer
//! multiples of 8 bytes, and sizes overflow sooner.

#![no_std]
#![no_main]

mod layouts;
mod model;
mod random;
mod source;

use core::alloc::Layout;
use memcx::Config;
use semihosting::println;

const _: () = assert!(usize::BITS == 32);

const SEEDS: u64 = 8;
const STEPS: usize = 2500;

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).expect("a valid layout")
}

#[board::entry]
fn main() -> ! {
    layouts::run(Config::alloc_set("AllocSet"));
    layouts::run(Config::bump("Bump"));
    layouts::run(Config::generation("Generation"));
    for (size, align) in [(1, 1), (12, 4), (8, 8), (48, 16)] {
        layouts::run(Config::slab("Slab", layout(size, align)));
    }
    println!("alignment and overflow: ok");

    for seed in 0..SEEDS {
        println!("seed {seed}, {STEPS} steps: {}", random::run(seed, STEPS));
    }
    println!("proof: ok");
    board::exit(0)
}

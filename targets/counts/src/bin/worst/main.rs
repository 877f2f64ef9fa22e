//! Counts the longest holds of the locks, and the slowest calls that can be provoked.

#![no_std]
#![no_main]

mod built;
mod churn;
mod timed;

use churn::Holds;
use semihosting::println;

/// talc links `alloc`, which demands this. Nothing calls it, and the linker drops it.
#[global_allocator]
static UNUSED: memcx::source::StaticArena<0> = memcx::source::StaticArena::new();

#[board::entry]
fn main() -> ! {
    println!("\n{:34}allocate  free realloc  trim report", "the longest hold of a shared lock");
    show("one 1,536 B limit", churn::run::<{ 8 * 1024 }, 1, 28>(1536));
    show("one context in 32 KiB", churn::run::<{ 32 * 1024 }, 1, 640>(usize::MAX));
    show("seven contexts in 32 KiB", churn::run::<{ 32 * 1024 }, 7, 560>(usize::MAX));

    println!("\nstates that are built to be slow");
    println!("  a private AllocSet empties a full cache: {}", built::private_cache());
    println!("  a shared one does, under its lock: {}", built::shared_cache());
    for keeper in [1024, 4088, 4096] {
        let cost = built::short_runs(keeper);
        println!("  NO_GROW refuses, in keeper({keeper}) full of short runs: {cost}");
    }
    for (holes, [acquire, release, grow]) in
        [(16, built::arena_holes::<16>()), (256, built::arena_holes::<256>())]
    {
        println!(
            "  an arena's lock with {holes} holes: \
             refused acquire {acquire}, release {release}, refused growth {grow}"
        );
    }
    board::exit(0)
}

fn show(name: &str, holds: Holds) {
    let Holds { allocate, free, realloc, trim, report, contexts, blocks, .. } = holds;
    println!(
        "  {name:32}{allocate:8}{free:6}{realloc:8}{trim:6}{report:7} \
         for {contexts} contexts and {blocks} blocks"
    );
    let Holds { arena, refused, requests, .. } = holds;
    println!("    {refused} of {requests} requests refused; the arena's longest hold {arena}");
}

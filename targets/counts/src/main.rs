//! Counts instructions and header bytes on RV32, and fails if a figure misses its bar.
//! `targets/measure` runs it, and docs/bare-metal.md describes the method.

#![no_std]
#![no_main]

mod bars;
mod counter;
mod heap;
mod work;

use bars::Bars;
use core::{alloc::Layout, mem::MaybeUninit};
use counter::Cost;
use heap::{LinkedList, Memory, Peer, Rlsf, Talc};
use memcx::{Config, Context, Kind, Root, Slab, lock::NoLock, source::Arena};
use semihosting::println;
use work::{Churn, Plan};

const HEAP: usize = 32 * 1024;
/// Holds any request whole: 20 chunks of 200 bytes, and the header.
const REQUEST_KEEPER: usize = 4224;
/// Its chunk holds seven of eight allocations.
const SLAB: Config<Slab> = Config::slab("Slab", Layout::new::<[u32; 16]>());

#[repr(align(16))]
struct Aligned([MaybeUninit<u8>; HEAP]);

/// talc links `alloc`, which demands this. Nothing calls it, and the linker drops it.
#[global_allocator]
static UNUSED: memcx::source::StaticArena<0> = memcx::source::StaticArena::new();

#[board::entry]
fn main() -> ! {
    let memory = &mut Aligned([MaybeUninit::uninit(); HEAP]).0;
    let harness = counter::count(|(), (), ()| (), (), (), ()).1;
    println!("Instructions on RV32, median / worst. An empty call counts {harness}.");

    println!("\n{:44}{:>12}{:>14}   failed", "churn in 32 KiB", "allocate", "free");
    let talc = peer_churn::<Talc>(memory);
    let rlsf = peer_churn::<Rlsf>(memory);
    peer_churn::<LinkedList>(memory);
    let set = context_churn(memory, Config::alloc_set("AllocSet"), "defaults", work::GROWING);
    let frozen = frozen_worst(memory, Config::alloc_set("AllocSet"))
        .max(frozen_worst(memory, Config::bump("Bump")))
        .max(frozen_worst(memory, SLAB))
        .max(frozen_worst(memory, Config::generation("Generation")));

    println!("\na request of 20 chunks");
    let best_peer = peer_request::<Talc>(memory)
        .min(peer_request::<Rlsf>(memory))
        .min(peer_request::<LinkedList>(memory));
    let set_request = sized_request(memory, || Config::alloc_set("AllocSet"));
    let bump_request = sized_request(memory, || Config::bump("Bump"));

    println!("\n{:44}{:>6}{:>8}", "header bytes, with 512-byte blocks", "child", "root");
    let headers = [
        (header(memory, Config::alloc_set("AllocSet")), 160),
        (header(memory, Config::bump("Bump")), 96),
        (header(memory, SLAB), 160),
        (header(memory, Config::generation("Generation")), 160),
    ];

    println!();
    let mut bars = Bars::default();
    bars.ratio(
        "AllocSet's median allocate / talc's",
        set.allocate.median,
        talc.allocate.median,
        45,
    );
    bars.ratio("AllocSet's median free / talc's", set.free.median, talc.free.median, 90);
    bars.ratio("worst call under NO_GROW / rlsf's worst", frozen, worst(rlsf), 50);
    bars.ratio("AllocSet's request, sized keeper / the best peer's", set_request, best_peer, 40);
    bars.ratio("Bump's request, sized keeper / the best peer's", bump_request, best_peer, 40);
    for ((kind, bytes), bar) in headers {
        bars.bytes("a child's header", kind, bytes, bar);
    }
    board::exit(i32::from(bars.missed))
}

fn on_arena<K: Kind, T>(
    memory: &mut Memory,
    config: Config<K>,
    run: impl FnOnce(&Context<K>) -> T,
) -> T {
    let arena = Arena::<NoLock>::new(memory);
    let root = Root::with(&arena, config).expect("room for the root");
    run(&root)
}

fn worst(churn: Churn) -> usize {
    churn.allocate.worst.max(churn.free.worst)
}

fn show_churn(name: &str, how: &str, churn: Churn) -> Churn {
    let Churn { allocate, free, attempts, failed } = churn;
    let width = 41 - name.len();
    println!(
        "  {name} {how:width$}{:5} /{:5}  {:5} /{:5}   {failed} of {attempts}",
        allocate.median, allocate.worst, free.median, free.worst
    );
    churn
}

fn peer_churn<P: Peer>(memory: &mut Memory) -> Churn {
    // SAFETY: the heap is gone before the borrow ends.
    show_churn(P::NAME, "", work::churn(&mut unsafe { P::new(memory) }, work::GROWING))
}

fn context_churn<K: Kind>(memory: &mut Memory, config: Config<K>, how: &str, plan: Plan) -> Churn {
    on_arena(memory, config, |mut cx| show_churn(cx.name(), how, work::churn(&mut cx, plan)))
}

/// The worst allocate or free under `NO_GROW`, in one large keeper and in many default blocks.
fn frozen_worst<K: Kind>(memory: &mut Memory, config: Config<K>) -> usize {
    let mut run = |config, how, plan| worst(context_churn(memory, config, how, plan));
    run(config.keeper(HEAP), "NO_GROW, one keeper", work::FROZEN)
        .max(run(config, "NO_GROW after the warm-up", work::FROZEN_AFTER_WARM_UP))
        .max(run(config, "NO_GROW in turns", work::FROZEN_IN_TURNS))
}

fn show_request(name: &str, how: core::fmt::Arguments<'_>, cost: Cost) -> usize {
    println!("  {name:42}{:5} /{:5}   {how}", cost.median, cost.worst);
    cost.median
}

fn peer_request<P: Peer>(memory: &mut Memory) -> usize {
    // SAFETY: the heap is gone before the borrow ends.
    let cost = work::heap_requests(&mut unsafe { P::new(memory) });
    show_request(P::NAME, format_args!("20 frees"), cost)
}

/// The median request in a keeper that holds it. Also shows what the default sizes cost.
fn sized_request<K: Kind>(memory: &mut Memory, config: impl Fn() -> Config<K>) -> usize {
    on_arena(memory, Config::alloc_set("root"), |root| {
        let name = root.child_with(config()).expect("room for a child").name();
        show_request(name, format_args!("defaults"), work::context_requests(root, &config));
        let cost = work::context_requests(root, || config().keeper(REQUEST_KEEPER));
        show_request(name, format_args!("keeper({REQUEST_KEEPER})"), cost)
    })
}

/// The name of a new child, and the bytes of its keeper that no chunk can use.
fn header<K: Kind>(memory: &mut Memory, config: Config<K>) -> (&'static str, usize) {
    let config = config.keeper(512).blocks(512, 512);
    let overhead = |cx: &Context<K>| cx.stats().held - cx.stats().free;
    on_arena(memory, config, |root| {
        let child = overhead(&root.child_with(config).expect("room for a child"));
        println!("  {:42}{child:6}{:8}", root.name(), overhead(root));
        (root.name(), child)
    })
}

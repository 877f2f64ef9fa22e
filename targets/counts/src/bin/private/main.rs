//! Counts the instructions and header bytes of private contexts, and fails if a figure misses its bar.

#![no_std]
#![no_main]

mod request;

use core::{alloc::Layout, fmt::Display, mem::MaybeUninit};
use counts::bars::Bars;
use counts::counter::{self, Cost};
use counts::heap::{LinkedList, Memory, Peer, Rlsf, Talc};
use counts::work::{self, Churn, Plan};
use memcx::{AllocSet, Bump, Config, Context, Generation, Kind, Root, Slab};
use memcx::{lock::NoLock, source::Arena};
use request::{Request, Twenty, Varied};
use semihosting::println;

const HEAP: usize = 32 * 1024;
/// Holds a request of 20 chunks whole.
const REQUEST_KEEPER: usize = 4224;

const SET: Config<AllocSet> = Config::alloc_set("AllocSet");
const BUMP: Config<Bump> = Config::bump("Bump");
const GENERATION: Config<Generation> = Config::generation("Generation");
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
    peer_churn::<Rlsf>(memory);
    peer_churn::<LinkedList>(memory);
    let set = context_churn(memory, SET, "defaults", work::GROWING);
    on_arena(memory, SET, |cx| {
        show_churn(
            cx.name(),
            "defaults, through &Context",
            work::churn(&mut cx.as_any(), work::GROWING),
        )
    });
    let frozen = [
        (frozen_worst(memory, SET), 290),
        (frozen_worst(memory, BUMP), 120),
        (frozen_worst(memory, SLAB), 120),
        (frozen_worst(memory, GENERATION), 120),
    ];

    println!("\na request of 20 chunks");
    let best_peer = best_peer_request::<Twenty>(memory);
    let requests = [
        ("AllocSet", "default sizes", default_request::<Twenty, _>(memory, || SET), 70),
        ("AllocSet", "sized keeper", sized_request(memory, || SET), 55),
        ("Bump", "default sizes", default_request::<Twenty, _>(memory, || BUMP), 70),
        ("Bump", "sized keeper", sized_request(memory, || BUMP), 40),
    ];

    println!("\na request of 5 to 40 chunks");
    best_peer_request::<Varied>(memory);
    default_request::<Varied, _>(memory, || SET);
    default_request::<Varied, _>(memory, || BUMP);

    println!("\n{:44}{:>6}{:>8}", "header bytes, with 512-byte blocks", "child", "root");
    let headers = [
        (header(memory, SET), 160),
        (header(memory, BUMP), 96),
        (header(memory, SLAB), 160),
        (header(memory, GENERATION), 160),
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
    bars.at_most("AllocSet's failed allocations", set.failed, 30);
    bars.at_most("AllocSet's worst call", worst(set), 4000);
    for ((kind, cost), bar) in frozen {
        bars.at_most(format_args!("{kind}'s worst call under NO_GROW"), cost, bar);
    }
    for (kind, how, cost, bar) in requests {
        bars.ratio(format_args!("{kind}'s request, {how} / the best peer's"), cost, best_peer, bar);
    }
    for ((kind, bytes), bar) in headers {
        bars.at_most(format_args!("bytes in a child's header, {kind}"), bytes, bar);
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

/// The context's name, and its worst allocate or free under `NO_GROW`, in one large keeper and in
/// many default blocks.
fn frozen_worst<K: Kind>(memory: &mut Memory, config: Config<K>) -> (&'static str, usize) {
    let mut run = |config, how, plan| worst(context_churn(memory, config, how, plan));
    let cost = run(config.keeper(HEAP), "NO_GROW, one keeper", work::FROZEN)
        .max(run(config, "NO_GROW after the warm-up", work::FROZEN_AFTER_WARM_UP))
        .max(run(config, "NO_GROW in turns", work::FROZEN_IN_TURNS));
    (on_arena(memory, config, Context::name), cost)
}

fn show_request(name: &str, how: impl Display, cost: Cost) -> usize {
    println!("  {name:42}{:5} /{:5}   {how}", cost.median, cost.worst);
    cost.median
}

fn peer_request<R: Request, P: Peer>(memory: &mut Memory) -> usize {
    // SAFETY: the heap is gone before the borrow ends.
    let cost = request::on_heap::<R, P>(&mut unsafe { P::new(memory) });
    show_request(P::NAME, "a free for each", cost)
}

fn best_peer_request<R: Request>(memory: &mut Memory) -> usize {
    peer_request::<R, Talc>(memory)
        .min(peer_request::<R, Rlsf>(memory))
        .min(peer_request::<R, LinkedList>(memory))
}

/// Shows the requests that `serve` counts under a new root, and returns their median.
fn context_request<K: Kind>(
    memory: &mut Memory,
    config: Config<K>,
    how: impl Display,
    serve: impl FnOnce(&Context) -> Cost,
) -> usize {
    let name = on_arena(memory, config, Context::name);
    on_arena(memory, Config::alloc_set("root"), |root| show_request(name, how, serve(root)))
}

/// The median request with default sizes. Also shows what it costs through `&Context`.
fn default_request<R: Request, K: Kind>(
    memory: &mut Memory,
    config: impl Fn() -> Config<K> + Copy,
) -> usize {
    let known = context_request(memory, config(), "defaults", |root| {
        request::on_kind::<R, K>(root, config)
    });
    context_request(memory, config(), "defaults, through &Context", |root| {
        request::on_any::<R, K>(root, config)
    });
    known
}

/// The median request in a keeper that holds it.
fn sized_request<K: Kind>(memory: &mut Memory, config: impl Fn() -> Config<K>) -> usize {
    context_request(memory, config(), format_args!("keeper({REQUEST_KEEPER})"), |root| {
        request::on_kind::<Twenty, K>(root, || config().keeper(REQUEST_KEEPER))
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

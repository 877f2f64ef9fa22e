//! For each kind: its longest call under `NO_GROW`, its longest `stats`, and its header. Also an
//! arena's longest `usage`.

#![no_std]
#![no_main]

mod frozen;
mod inspect;

use core::alloc::Layout;
use counts::figure;
use counts::provoke::SMALL;
use counts::store::{leak, memory};
use memcx::source::{Arena, StaticArena};
use memcx::{Config, Context, Kind, Root, SharedContext, Stats, lock::NoLock};

counts::uncounted_copies!();

/// talc links `alloc`, which demands this. Nothing calls it, and the linker drops it.
#[global_allocator]
static UNUSED: StaticArena<0> = StaticArena::new();

/// Few and many: the holes in an arena, or the blocks of a context.
const COUNTS: [usize; 3] = [4, 32, 256];

#[board::entry]
fn main() -> ! {
    measure_kind("AllocSet", Config::alloc_set("cx"));
    measure_kind("Bump", Config::bump("cx"));
    measure_kind("Slab", Config::slab("cx", Layout::new::<[u32; 16]>()));
    measure_kind("Generation", Config::generation("cx"));
    for holes in COUNTS {
        figure(&[&"usage", &holes], inspect::usage(holes));
    }
    board::exit(0)
}

fn measure_kind<K: Kind>(kind: &str, config: Config<K>) {
    figure(&[&"frozen", &kind], frozen::longest_call(config));
    for blocks in COUNTS {
        figure(&[&"stats", &blocks, &kind], inspect::stats(config, blocks));
    }

    let config = config.keeper(512).blocks(512, 512);
    let header = |place: &str, stats: Stats| {
        figure(&[&"header", &place, &kind], stats.held - stats.free);
    };
    with_root(SMALL, config, |root| {
        header("root", root.stats());
        header("child", root.child_with(config).expect("room for a child").stats());
    });
    let arena = leak(<Arena>::new(memory(SMALL)));
    let parent = leak(<SharedContext>::new(arena, Config::alloc_set("parent")));
    let shared = parent.child(config);
    shared.init().expect("room for a shared context");
    header("shared", shared.stats());
}

/// Runs `work` on a new root, which has an arena of `bytes` bytes to itself.
fn with_root<K: Kind, T>(bytes: usize, config: Config<K>, work: impl FnOnce(&Context) -> T) -> T {
    let arena = Arena::<NoLock>::new(memory(bytes));
    let root = Root::with(&arena, config).expect("room for the root");
    work(root.as_any())
}

//! States that are built to make one call slow, and that a random churn does not reach.

use crate::timed::{ArenaLock, TreeLock};
use core::{array, iter, ptr::NonNull};
use counts::heap::Heap;
use counts::{counter::count, leak, work::layout};
use memcx::source::{Bounds, StaticArena};
use memcx::{BlockSource, Config, Flags, Root, SharedContext};

const ARENA: usize = 128 * 1024;
/// The smallest chunks weigh least, so a cache takes most of them.
const TINY: usize = 4;
/// Too large to be cached, so freeing it leaves a run.
const UNCACHED: usize = 104;
/// The most chunks that any cache takes.
const CACHED: usize = 256;

fn take(heap: &mut impl Heap, size: usize) -> NonNull<u8> {
    heap.allocate(layout(size)).expect("room to build the state")
}

/// Frees tiny chunks that each lie between two runs, so that those which are cached will have to
/// merge both ways. Then it asks for more than the arena has, which empties the cache. Returns the
/// longest of those calls, as `time` counts them.
fn empty_cache<H: Heap>(heap: &mut H, time: fn(&mut dyn FnMut()) -> usize) -> usize {
    // The last of a row stays, since a context that is mostly free closes its cache.
    let rows: [_; CACHED] =
        array::from_fn(|_| [UNCACHED, TINY, UNCACHED, UNCACHED].map(|size| take(heap, size)));
    let runs = rows.iter().flat_map(|row| [(row[0], UNCACHED), (row[2], UNCACHED)]);
    let frees = runs.chain(rows.iter().map(|row| (row[1], TINY)));
    // SAFETY: each chunk is live with that size, and comes up once.
    let free = |(chunk, size)| time(&mut || unsafe { heap.free(chunk, layout(size)) });
    let longest = frees.map(free).max().unwrap_or(0);
    longest.max(time(&mut || assert!(heap.allocate(layout(ARENA)).is_none())))
}

/// The longest call when a private `AllocSet` empties a full cache.
pub fn private_cache() -> usize {
    let root = Root::new(leak(StaticArena::<ARENA>::new()), "private").expect("room for a root");
    empty_cache(&mut &*root, |call| count(|call, (), ()| call(), call, (), ()).1)
}

/// The longest hold of the lock when a shared one does.
pub fn shared_cache() -> usize {
    let arena = leak(StaticArena::<ARENA>::new());
    let context = SharedContext::<TreeLock>::new(arena, Config::alloc_set("shared"));
    empty_cache(&mut &context, |call| TreeLock::longest(call).1)
}

/// A refusal under `NO_GROW`, in a keeper that has as many short runs as it can.
pub fn short_runs(keeper: usize) -> usize {
    let config = Config::alloc_set("frozen").keeper(keeper).flags(Flags::NO_GROW);
    let root =
        Root::with(leak(StaticArena::<{ 16 * 1024 }>::new()), config).expect("room for a root");
    let (run, wall) = (layout(12), layout(TINY));
    let mut runs = [None; 512];
    let pairs =
        iter::from_fn(|| root.alloc_layout(run).ok().filter(|_| root.alloc_layout(wall).is_ok()));
    runs.iter_mut().zip(pairs).for_each(|(slot, chunk)| *slot = Some(chunk));
    // SAFETY: each chunk is live with this layout.
    runs.into_iter().flatten().for_each(|chunk| unsafe { root.free(chunk, run) });
    let (chunk, cost) = count(|cx, layout, ()| cx.alloc_layout(layout), &*root, layout(64), ());
    assert!(chunk.is_err(), "the keeper is not full");
    cost
}

/// The holds of an arena's lock for a refused `acquire`, a `release` and a refused growth, when there
/// are `HOLES` holes below the block.
pub fn arena_holes<const HOLES: usize>() -> [usize; 3] {
    let arena = leak(StaticArena::<{ 32 * 1024 }, ArenaLock>::new());
    let small = layout(32 * 1024 / (2 * HOLES + 2) / 8 * 8);
    let acquire = || arena.acquire(small).expect("room for the blocks").cast::<u8>();
    let holes: [_; HOLES] = array::from_fn(|_| [acquire(), acquire()][0]);
    let [block, _wall] = [acquire(), acquire()];
    // SAFETY: each block is live with this layout, and is released once.
    unsafe {
        holes.into_iter().for_each(|hole| arena.release(hole, small));
        let (refused, acquire) = ArenaLock::longest(|| arena.acquire(layout(16 * 1024)));
        let bounds = Bounds::at_least(small.size() + 8);
        let (grown, grow) = ArenaLock::longest(|| arena.resize_within(block, small, bounds));
        assert!(refused.is_err() && grown.is_none());
        [acquire, ArenaLock::longest(|| arena.release(block, small)).1, grow]
    }
}

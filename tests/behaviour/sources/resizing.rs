//! `resize_within`, on each source.

use super::{Block, blocks, drain};
use crate::support::*;
use memcx::source::{Arena, Bounds, Fallback, Heap, Malloc, Pages, Quota, Recycle, Region};
use memcx::source::{Request, StaticArena, Usage};
use memcx::{BlockSource, lock::Spin};
use std::alloc::{GlobalAlloc, System};
use std::{mem::MaybeUninit, ptr::NonNull, rc::Rc, slice, sync::Arc, thread};

const PAGE: usize = 256;

/// Exactly `count` pages. Their bits take one more.
fn pages(memory: &mut [MaybeUninit<u8>], count: usize) -> Pages<'_> {
    Pages::new(aligned(memory, 8 * PAGE, (count + 1) * PAGE), PAGE).unwrap()
}

/// Takes, resizes and releases blocks at random. The source must resize in place exactly when
/// the live blocks leave room for that, and its figures must stay true. `unit` is its granule, and it
/// keeps `tag` bytes behind each block.
fn follows_the_model(
    source: &dyn BlockSource,
    unit: usize,
    tag: usize,
    seed: u64,
    usage: impl Fn() -> Usage,
) {
    let (capacity, mut rng) = (usage().capacity, fastrand::Rng::with_seed(seed));
    let top = Block::new(source, capacity, 1).unwrap().addr() + capacity + tag;
    let (mut live, mut grants, mut outcomes) = (Vec::<Block<'_>>::new(), 1, [0; 2]);
    for _ in 0..many(4000).max(150) {
        let size = 1 + (rng.usize(..capacity / 4) >> rng.usize(..6));
        let at = rng.usize(..live.len().max(1));
        match rng.usize(..if live.is_empty() { 1 } else { 8 }) {
            0..3 => {
                let block = Block::new(source, size, [8, 8, 8, (4 * unit).max(64)][rng.usize(..4)]);
                grants += u32::from(block.is_ok());
                live.extend(block);
            }
            3..5 => drop(live.remove(at)),
            5..7 => {
                let room = live.get(at + 1).map_or(top, Block::addr) - live[at].addr() - tag;
                let size = [size, room, room + 1, live[at].size() + 1][rng.usize(..4)];
                assert_eq!(live[at].resize_in_place(size), size <= room, "{size} in {room}");
                assert!(size > room || live[at].size() == size.next_multiple_of(unit));
                outcomes[usize::from(size <= room)] += 1;
            }
            _ => _ = live[at].resize(Bounds::at_least(size).at_most(size + rng.usize(..2 * unit))),
        }
        live.sort_by_key(Block::addr);
        let now = usage();
        assert_eq!((now.used, now.grants), (live.iter().map(Block::size).sum(), grants));
    }
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
    drop(live);
    assert_all_free(usage());
}

#[test]
fn an_arena_resizes_in_place_whenever_there_is_room() {
    for seed in 0..many(3) {
        let mut memory = memory(16 * KIB);
        let arena: Arena = Arena::new(&mut memory[seed..]);
        follows_the_model(&arena, 1, 1, seed as u64, || arena.usage());
    }
}

#[test]
fn pages_resize_in_place_whenever_there_is_room() {
    for (seed, page) in [PAGE, 32, KIB].into_iter().enumerate().take(many(3)) {
        let mut memory = memory(100 * page);
        let pages: Pages = Pages::new(&mut memory, page).unwrap();
        follows_the_model(&pages, page, 0, seed as u64, || pages.usage());
    }
}

#[test]
fn growth_raises_the_peak_and_a_cut_tail_serves_others() {
    let (mut low, mut high) = (memory(8 * KIB), memory(48 * PAGE));
    let (arena, pages) = (Arena::<Spin>::new(&mut low), pages(&mut high, 32));
    let sources: [(&dyn BlockSource, &dyn Fn() -> Usage); 2] =
        [(&arena, &|| arena.usage()), (&pages, &|| pages.usage())];
    for (source, usage) in sources {
        let ([mut block], all) = (blocks(source, [100]), usage().capacity);
        assert!(!block.resize(Bounds::at_least(1001).at_most(1000)));
        assert!(block.resize_in_place(all) && !block.resize(Bounds::at_least(all + 1)));
        assert_eq!((usage().used, usage().peak, usage().grants), (all, all, 1));
        assert!(block.resize(Bounds::at_least(KIB).at_most(KIB).in_place()));
        assert!(Block::new(source, all - KIB - 8, 8).is_ok());
    }
}

#[test]
fn a_pointer_from_a_reference_outlives_a_refusal() {
    let mut memory = memory(KIB);
    let arena: Arena = Arena::new(&mut memory);
    let [mut block, _roof] = blocks(&arena, [128, 16]);
    let (byte, old, narrow) = (block.byte, block.layout, NonNull::from(block.bytes()));
    // SAFETY: the block is live, with this layout.
    let resized = unsafe { arena.resize_within(narrow.cast(), old, Bounds::at_least(256)) };
    // SAFETY: a refusal leaves the block as it was. Miri reports this read if the arena wrote to it.
    assert!(resized.is_none() && unsafe { narrow.as_ref() } == [byte; 128]);
}

#[test]
fn pages_slide_down_when_only_that_makes_room() {
    // The pages that are free below and above, the new size, and the alignment and start, in pages.
    for (below, above, new, align, start) in [(3, 0, 10, 1, 1), (3, 2, 13, 1, 1), (7, 0, 11, 4, 4)]
    {
        let mut memory = memory(40 * PAGE);
        let pages = pages(&mut memory, 1 + below + 8 + above);
        let [floor, gap] = blocks(&pages, [PAGE, below * PAGE]);
        let mut block = Block::new(&pages, 8 * PAGE, align * PAGE).unwrap();
        drop(gap);
        let reach = (1 + below + 8 + above - start) * PAGE;
        assert!(!block.resize_in_place(new * PAGE) && !block.resize(Bounds::at_least(reach + 1)));
        assert!(block.resize(Bounds::at_least(new * PAGE)));
        assert_eq!(block.addr() - floor.addr(), start * PAGE);
        assert_eq!(pages.usage().used, (1 + new) * PAGE);
        drop((floor, block));
        assert_all_free(pages.usage());
    }
}

#[test]
fn pages_move_a_walled_in_block_to_another_run() {
    let mut memory = memory(32 * PAGE);
    let pages = pages(&mut memory, 10);
    let [mut block, roof] = blocks(&pages, [3 * PAGE, PAGE]);
    assert!(!block.resize(Bounds::at_least(7 * PAGE)) && block.resize(Bounds::at_least(6 * PAGE)));
    assert_eq!(roof.addr() + PAGE, block.addr());
    assert_eq!((pages.usage().used, pages.usage().largest_free), (7 * PAGE, 3 * PAGE));
}

#[test]
fn realloc_on_a_full_static_arena_shrinks_and_grows_in_place() {
    static ARENA: StaticArena<{ 8 * KIB }> = StaticArena::new();
    let source = &ARENA;
    // SAFETY: no size is zero, and each call is given the live allocation with its layout.
    unsafe {
        let ptr = ARENA.alloc(layout(4 * KIB, 8));
        ptr.write_bytes(7, 4 * KIB);
        let _rest = (drain(&source, 64), drain(&source, 1));
        assert_eq!(ARENA.usage().largest_free, 0);
        assert_eq!(ARENA.realloc(ptr, layout(4 * KIB, 8), 4001), ptr);
        assert_eq!(ARENA.realloc(ptr, layout(4001, 8), 4 * KIB - 32), ptr);
        assert_eq!(ARENA.realloc(ptr, layout(4 * KIB - 32, 8), 4 * KIB), ptr);
        assert!(ARENA.realloc(ptr, layout(4 * KIB, 8), 4 * KIB + 16).is_null());
        assert_eq!(slice::from_raw_parts(ptr, 4001), [7; 4001]);
        ARENA.dealloc(ptr, layout(4 * KIB, 8));
    }
    assert_all_free(ARENA.usage());
}

#[test]
fn realloc_on_a_static_arena_moves_only_when_it_is_walled_in() {
    static ARENA: StaticArena<{ 4 * KIB }> = StaticArena::new();
    // SAFETY: no size is zero, and each call is given the live allocation with its layout.
    unsafe {
        let ptr = ARENA.alloc(layout(10, 64));
        assert_eq!(ARENA.realloc(ptr, layout(10, 64), 100), ptr);
        ptr.write_bytes(7, 100);
        let wall = ARENA.alloc(layout(100, 1));
        let moved = ARENA.realloc(ptr, layout(100, 64), 1000);
        assert!(moved > wall && moved.addr().is_multiple_of(64));
        assert_eq!(slice::from_raw_parts(moved, 100), [7; 100]);
        ARENA.dealloc(moved, layout(1000, 64));
        ARENA.dealloc(wall, layout(100, 1));
    }
    assert_all_free(ARENA.usage());
}

#[test]
fn heaps_resize_only_where_the_block_may_move() {
    let sources: [&dyn BlockSource; 2] = [&Heap::new(&System), &Malloc];
    for source in sources.into_iter().take(if cfg!(miri) { 1 } else { 2 }) {
        let [mut block] = blocks(source, [1000]);
        assert!(!block.resize_in_place(500) && !block.resize(Bounds::at_least(9).at_most(8)));
        assert!(block.resize(Bounds::at_least(5001).at_most(5001)));
        assert!(block.resize(Bounds::at_least(3).at_most(3)));
    }
}

#[test]
fn pointers_to_a_source_pass_every_method_on() {
    let mut memory = memory(KIB);
    let arena: Arena = Arena::new(&mut memory);
    let sources: [&dyn BlockSource; 4] =
        [&&arena, &Box::new(&arena), &Rc::new(&arena), &Arc::new(&arena)];
    for source in sources {
        let [mut block] = blocks(source, [64]);
        assert!(block.resize_in_place(512));
        // The default method would ask for all of the usual size, and be refused.
        let rest = source.acquire_within(Request::new(layout(8, 8)).with_usual(4 * KIB)).unwrap();
        // SAFETY: the block is live, with this layout.
        unsafe { source.release(rest.cast(), layout(rest.len(), 8)) };
    }
}

#[test]
fn a_quota_counts_a_growing_block_once_and_allows_for_rounding() {
    let mut memory = memory(64 * PAGE);
    let pages = pages(&mut memory, 40);
    let quota = Quota::new(&pages, 10 * PAGE + 100);
    let [mut block] = blocks(&quota, [8 * PAGE]);
    assert!(block.resize(Bounds::at_least(9 * PAGE + 1)));
    // The first is within the budget, but the page that it needs is not.
    assert!(!block.resize(Bounds::at_least(10 * PAGE + 1)) && !block.resize_in_place(11 * PAGE));
    assert_eq!([quota.used(), quota.peak(), pages.usage().peak], [10 * PAGE; 3]);
    assert!(block.resize_in_place(1));
    assert_eq!([quota.used(), pages.usage().used], [PAGE; 2]);
}

#[test]
fn threads_that_resize_stay_within_a_shared_quota() {
    const BUDGET: usize = 24 * PAGE;
    let (mut low, mut high) = (memory(32 * PAGE), memory(48 * PAGE));
    let (arena, pages) = (Arena::<Spin>::new(&mut low), pages(&mut high, 32));
    let sources: [&(dyn BlockSource + Sync); 2] = [&arena, &pages];
    for source in sources {
        let quota = Quota::new(source, BUDGET);
        let work = |seed| {
            let mut rng = fastrand::Rng::with_seed(seed);
            for _ in 0..many(300) {
                let Ok(mut block) = Block::marked(&quota, 100, 8, seed as u8) else { continue };
                for _ in 0..3 {
                    block.resize(Bounds::at_least(rng.usize(1..BUDGET / 2)));
                    assert!(quota.used() <= BUDGET);
                    thread::yield_now();
                }
            }
        };
        thread::scope(|scope| (1..=3).for_each(|seed| _ = scope.spawn(move || work(seed))));
        assert!(quota.used() == 0 && (4 * PAGE..=BUDGET).contains(&quota.peak()));
    }
    assert_all_free(arena.usage());
    assert_all_free(pages.usage());
}

#[test]
fn a_kept_block_does_not_stop_growth_in_bounded_memory() {
    let mut memory = memory(4 * KIB);
    let arena: Arena = Arena::new(&mut memory);
    let recycle = Recycle::new(&arena, 4 * KIB);
    let [mut block, above] = blocks(&recycle, [2 * KIB, KIB]);
    drop(above);
    assert!(!block.resize(Bounds::at_least(2).at_most(1)) && recycle.kept() == KIB);
    assert!(block.resize_in_place(3 * KIB) && recycle.kept() == 0);
}

#[test]
fn a_refusal_in_ample_memory_leaves_the_cache_alone() {
    let recycle = Recycle::new(Heap::new(&System), 4 * KIB);
    let [mut block, other] = blocks(&recycle, [2 * KIB, KIB]);
    drop(other);
    assert!(!block.resize_in_place(3 * KIB) && recycle.kept() == KIB);
}

#[test]
fn a_fallback_resizes_each_block_in_its_own_source() {
    let (mut low, mut high) = (memory(2 * KIB), memory(16 * KIB));
    let (first, second) = (Arena::<Spin>::new(&mut low), Arena::<Spin>::new(&mut high));
    let both = Fallback::new(&first, &second);
    let [mut near, mut far] = blocks(&both, [KIB, 2 * KIB]);
    assert!(near.resize_in_place(512) && !near.resize(Bounds::at_least(3 * KIB)));
    assert!(far.resize_in_place(3 * KIB));
    let _roof = blocks(&both, [2 * KIB]);
    assert!(!far.resize_in_place(4 * KIB) && !far.resize(Bounds::at_least(4 * KIB)));
    assert!(far.resize(Bounds::at_least(4 * KIB).at_most(5 * KIB)));
    assert_eq!([first.usage().used, second.usage().used], [512, 6 * KIB]);
}

#[test]
fn a_block_of_the_second_source_never_moves_into_the_first() {
    let (mut low, mut high) = (memory(8 * KIB), memory(KIB));
    let (first, outside) = (Arena::<Spin>::new(&mut low), Arena::<Spin>::new(&mut high));
    let [mut host] = blocks(&first, [first.usage().capacity]);
    // SAFETY: the block is live and otherwise unused until `inside` is gone.
    let carved = unsafe { slice::from_raw_parts_mut(host.ptr.cast().as_ptr(), host.size()) };
    {
        let inside = Arena::<Spin>::new(carved);
        let both = Fallback::new(&first, Fallback::new(&outside, &inside));
        let [mut block] = blocks(&both, [512]);
        assert!(
            !block.resize(Bounds::at_least(2 * KIB).at_most(3 * KIB))
                && outside.contains(block.ptr)
        );
        assert_all_free(inside.usage());
    }
    let byte = host.byte;
    host.bytes().fill(byte);
}

//! `trim`.

use crate::support::*;
use fastrand::Rng;
use memcx::source::{Arena, Fallback, Heap};
use memcx::{AllocFlags, Context, Flags};
use std::alloc::System;

/// Up to `count` chunks of mixed layouts, as many as fit, in a random order.
fn mixed(cx: &Context, count: usize, seed: u64) -> Vec<Chunk<'_>> {
    let mut rng = Rng::with_seed(seed);
    let mut next = || match rng.usize(..20) {
        0 => layout(rng.usize(1..10_000), 8),
        1 => layout(rng.usize(1..200), 1 << rng.usize(4..10)),
        2..6 => layout(rng.usize(1..700), 8),
        _ => layout(SLOT, 8),
    };
    let mut live: Vec<_> =
        (0..count).filter_map(|_| Chunk::with(cx, next(), AllocFlags::empty()).ok()).collect();
    rng.shuffle(&mut live);
    live
}

/// Trims around fewer and fewer chunks, twice over.
fn drain_and_trim(cx: &Context, count: usize) {
    let keeper = cx.stats().held;
    for seed in 0..2 {
        let mut live = mixed(cx, count, seed);
        while !live.is_empty() {
            live.drain(live.len() / 4..).for_each(Chunk::free);
            let before = cx.stats();
            cx.trim();
            assert!(cx.stats().held <= before.held && cx.stats().refusals == before.refusals);
            assert_eq!(cx.check(), Ok(()));
        }
        assert_eq!((cx.stats().blocks, cx.stats().held), (1, keeper));
    }
}

#[test]
fn with_no_live_chunk_only_the_keeper_stays() {
    for plan in kinds() {
        bounds().for_each(|bound| bound.run(plan, |root| drain_and_trim(root, many(300))));
        // The small blocks are more than an AllocSet in ample memory sorts at once.
        for plan in [plan, plan.keeper(0), plan.sized(KIB)] {
            let (source, root) = plan.start();
            drain_and_trim(&root, many(2000));
            assert_eq!(source.counts().blocks, 1);
        }
    }
}

#[test]
fn a_survivor_keeps_only_its_own_block() {
    for plan in kinds_of(&[Kind::AllocSet, Kind::Generation, Kind::Slab]) {
        for plan in [plan, plan.limit(1 << 20)] {
            let (source, root) = plan.sized(2 * KIB).start();
            let mut live = chunks(&root, 500, SLOT);
            let _survivor = live.remove(250);
            live.into_iter().for_each(Chunk::free);
            root.trim();
            assert_eq!(source.counts().blocks, 2);
        }
    }
}

#[test]
fn it_works_under_no_grow_and_leaves_the_flag_set() {
    for plan in kinds().flat_map(|plan| [plan, plan.limit(1 << 20)]) {
        let (source, root) = plan.sized(KIB).start();
        let live = mixed(&root, 200, 3);
        root.set_flags(Flags::NO_GROW);
        live.into_iter().for_each(Chunk::free);
        root.trim();
        assert_eq!((source.counts().blocks, root.flags()), (1, Flags::NO_GROW));
    }
}

#[test]
fn it_leaves_descendants_callbacks_and_leaked_values_alone() {
    for plan in kinds().map(|plan| plan.sized(KIB).keeper(0)) {
        let ((_source, root), drops) = (plan.start(), Drops::default());
        let child = plan.child(&root).leak();
        chunks(child, 100, SLOT).into_iter().for_each(Chunk::free);
        let before = child.stats();
        root.on_reset(drops.callback(1)).unwrap();
        root.trim();
        let text = root.alloc_str("still here").unwrap();
        root.trim();
        chunks(&root, 50, SLOT);
        assert_eq!((child.stats(), &*text, drops.take()), (before, "still here", vec![]));
        drop(root);
        assert_eq!(drops.take(), [1]);
    }
}

/// The end of a full keeper is also the start of the next block in the arena, and a block that was a
/// chunk's own has no record there.
#[test]
fn a_bump_does_not_step_back_into_the_block_above() {
    let mut memory = memory(64 * KIB);
    let arena: Arena = Arena::new(&mut memory);
    let root = Plan::new(Kind::Bump).sized(KIB).root(&arena);
    let _filler = Chunk::new(&root, root.stats().free - padding(), 8);
    let mut shrunk = Chunk::new(&root, 8000, 8);
    root.set_flags(Flags::NO_GROW);
    shrunk.resize(16, 8).unwrap();
    root.set_flags(Flags::empty());
    Chunk::new(&root, 8, 8).free();
    root.trim();
    assert_ne!(Chunk::new(&root, 8, 8).addr(), shrunk.addr());
    assert_eq!(root.check(), Ok(()));
}

/// A block that was a chunk's own has no record in front, so in an arena its first chunk touches the
/// last one of the block below.
#[test]
fn the_cursor_of_an_alloc_set_does_not_retreat_into_the_block_below() {
    for blocks_below in [1, 2] {
        let mut memory = memory(64 * KIB);
        let arena: Arena = Arena::new(&mut memory);
        let ample = Fallback::new(&arena, Heap::new(&System));
        let root = Plan::new(Kind::AllocSet).keeper(4 * KIB).blocks(4 * KIB, 8 * KIB).root(&ample);
        let mut fillers = Vec::new();
        while root.stats().blocks < blocks_below || root.stats().free > 320 + 2 * padding() {
            fillers.push(Chunk::new(&root, 8, 8));
        }
        let (last, mut shrunk) = (Chunk::new(&root, 320, 8), Chunk::new(&root, 10_000, 8));
        root.set_flags(Flags::NO_GROW);
        shrunk.resize(KIB, 8).unwrap();
        root.set_flags(Flags::empty());
        shrunk.free();
        Chunk::new(&root, 512, 8).free();
        last.free();
        assert_eq!(root.check(), Ok(()));
        fillers.into_iter().for_each(Chunk::free);
        root.trim();
        assert_eq!(root.stats().blocks, 1);
    }
}

#[test]
fn a_block_that_starts_at_the_end_of_a_keeper_with_no_room_goes_back() {
    let mut memory = memory(64 * KIB);
    let arena: Arena = Arena::new(&mut memory);
    let ample = Fallback::new(&arena, Heap::new(&System));
    let root = Plan::new(Kind::AllocSet).keeper(0).blocks(4 * KIB, 8 * KIB).root(&ample);
    let mut shrunk = Chunk::new(&root, 10_000, 8);
    root.set_flags(Flags::NO_GROW);
    shrunk.resize(KIB, 8).unwrap();
    root.set_flags(Flags::empty());
    shrunk.free();
    root.trim();
    assert_eq!((root.check(), root.stats().blocks), (Ok(()), 1));
}

//! What sets each kind apart.

use crate::support::*;
use std::collections::{BTreeSet, VecDeque};

const BLOCK: usize = 4 * KIB;

/// Fills the keeper and `count` more blocks, and gives the chunks of each of those blocks.
fn full_blocks<'cx>(cx: &'cx memcx::Context, count: usize) -> Vec<Vec<Chunk<'cx>>> {
    let mut blocks = vec![Vec::new()];
    let no_grow = || Chunk::with(cx, layout(SLOT, 8), memcx::AllocFlags::NO_GROW).ok();
    blocks[0].extend(std::iter::from_fn(no_grow));
    for _ in 0..count {
        let first = Chunk::new(cx, SLOT, 8);
        blocks.push([first].into_iter().chain(std::iter::from_fn(no_grow)).collect());
    }
    assert_eq!(cx.stats().blocks, 1 + count);
    blocks.split_off(1)
}

fn addresses(chunks: &[Chunk<'_>]) -> BTreeSet<usize> {
    chunks.iter().map(Chunk::addr).collect()
}

#[test]
fn alloc_set_reuses_chunks_freed_in_any_order() {
    for (size, align) in [(8, 8), (100, 8), (256, 8), (700, 8), (3000, 8), (48, 64)] {
        let (source, root) = Plan::new(Kind::AllocSet).blocks(32 * KIB, 32 * KIB).start();
        let batch = || (0..100).map(|_| Chunk::new(&root, size, align)).collect::<Vec<_>>();
        let mut live = batch();
        let _newest = Chunk::new(&root, size, align);
        let (first, held) = (addresses(&live), root.stats().held);
        fastrand::Rng::with_seed(3).shuffle(&mut live);
        source.traffic();
        live.into_iter().for_each(Chunk::free);
        let second = addresses(&batch());
        assert!(root.stats().peak <= held, "({size}, {align})");
        // One that merges has given its empty blocks back, and may have got others.
        if !ALWAYS_BOUNDED {
            assert_eq!((second, source.traffic()), (first, (0, 0)), "({size}, {align})");
        }
    }
}

#[test]
fn alloc_set_and_bump_have_no_chunk_headers_and_the_others_one_word() {
    for plan in kinds() {
        let (_source, root) = plan.start();
        let live = chunks(&root, 2, SLOT);
        let overhead = live[0].addr().abs_diff(live[1].addr()) - SLOT - padding();
        let allowed = match plan.kind {
            Kind::Bump => 0,
            // Where it merges, a byte of tag takes the chunk to the next multiple of 8.
            Kind::AllocSet if !ALWAYS_BOUNDED => 0,
            _ => 8,
        };
        assert!(overhead <= allowed, "{overhead} bytes");
    }
}

#[test]
fn bump_takes_back_only_its_newest_chunk() {
    let (_source, root) = Plan::new(Kind::Bump).start();
    let [older, newest] = [(); 2].map(|()| Chunk::new(&root, 40, 8));
    let (free, newest_at) = (root.stats().free, newest.addr());
    older.free();
    assert_eq!(root.stats().free, free);
    newest.free();
    assert_eq!(root.stats().free, free + 40 + padding());
    assert_eq!(Chunk::new(&root, 16, 8).addr(), newest_at);
}

#[test]
fn the_newest_chunk_grows_and_shrinks_in_place() {
    for plan in kinds() {
        let (_source, root) = plan.slot(512, 8).keeper(BLOCK).blocks(32 * KIB, 32 * KIB).start();
        let mut chunk = Chunk::new(&root, 16, 8);
        let at = chunk.addr();
        for size in [17, 64, 200, 512, 100, 1] {
            chunk.resize(size, 8).unwrap();
            assert_eq!(chunk.addr(), at, "to {size} bytes");
        }
    }
}

#[test]
fn slab_and_generation_return_empty_blocks_bar_a_few_spares() {
    for plan in kinds_of(&[Kind::Slab, Kind::Generation]) {
        let (source, root) = plan.sized(BLOCK).start();
        let mut live: Vec<_> = full_blocks(&root, 12).into_iter().flatten().collect();
        fastrand::Rng::with_seed(5).shuffle(&mut live);
        live.into_iter().for_each(Chunk::free);
        assert!(source.counts().blocks <= 3, "{source:?}", source = source.counts());
        assert_eq!((root.stats().held, root.check()), (source.held(), Ok(())));
    }
}

#[test]
fn a_block_goes_back_with_its_last_chunk_and_no_sooner() {
    for plan in kinds_of(&[Kind::Slab, Kind::Generation]) {
        let (source, root) = plan.sized(BLOCK).start();
        let mut blocks = full_blocks(&root, 8);
        let survivors: Vec<_> = blocks.iter_mut().map(|block| block.remove(3)).collect();
        source.traffic();
        blocks.into_iter().flatten().for_each(Chunk::free);
        assert_eq!(source.traffic(), (0, 0));
        for (index, survivor) in survivors.into_iter().enumerate().take(7) {
            survivor.free();
            // The first few may be kept as spares.
            assert!(source.traffic() == (0, 1) || index < 2, "block {index}");
        }
    }
}

#[test]
fn a_spare_block_stops_thrashing_at_a_block_boundary() {
    for plan in kinds() {
        let (source, root) = plan.sized(BLOCK).start();
        let _live = full_blocks(&root, 2);
        source.traffic();
        (0..100).for_each(|_| Chunk::new(&root, SLOT, 8).free());
        assert_eq!(source.traffic(), (1, 0));
    }
}

#[test]
fn slab_fills_its_fuller_block_first() {
    for (fuller, emptier) in [(0, 1), (1, 0)] {
        for order in [[fuller, emptier], [emptier, fuller]] {
            let (source, root) = Plan::new(Kind::Slab).sized(BLOCK).start();
            let mut blocks = full_blocks(&root, 3);
            let holes = addresses(&blocks[fuller][..3]);
            for block in order {
                let count = if block == fuller { 3 } else { blocks[block].len() - 3 };
                blocks[block].drain(..count).for_each(Chunk::free);
            }
            source.traffic();
            assert_eq!(addresses(&chunks(&root, 3, SLOT)), holes);
            chunks(&root, blocks[2].len() - 3, SLOT);
            assert_eq!(source.traffic(), (0, 0));
        }
    }
}

#[test]
fn generation_reuses_a_long_run_behind_a_survivor() {
    let (source, root) = Plan::new(Kind::Generation).sized(BLOCK).start();
    let mut blocks = full_blocks(&root, 3);
    let _survivor = blocks[0].remove(0);
    let run = blocks.remove(0);
    let freed = addresses(&run);
    run.into_iter().for_each(Chunk::free);
    source.traffic();
    assert!(addresses(&chunks(&root, freed.len() / 2, SLOT)).is_subset(&freed));
    assert_eq!((source.traffic(), root.check()), ((0, 0), Ok(())));
}

#[test]
fn a_queue_holds_little_more_than_its_window() {
    for plan in kinds_of(&[Kind::AllocSet, Kind::Generation, Kind::Slab]) {
        let (_source, root) = plan.sized(BLOCK).start();
        let mut queue = VecDeque::from(chunks(&root, 200, SLOT));
        for _ in 0..many(10_000) {
            queue.pop_front().unwrap().free();
            queue.push_back(Chunk::new(&root, SLOT, 8));
        }
        assert!(root.stats().peak <= 200 * cost(SLOT) + 3 * BLOCK, "{:?}", root.stats());
    }
}

//! `Recycle`.

use super::{Block, churn};
use crate::support::*;
use memcx::{AllocError, source::Recycle};

#[test]
fn creating_and_deleting_stops_reaching_the_source() {
    for plan in kinds() {
        for granule in [1, 4 * KIB] {
            let source = Spy::new();
            source.record().granule = Some(granule);
            let recycle = Recycle::new(&source, 256 * KIB);
            let root = plan.root(&recycle);
            let request = || {
                let child = plan.keeper(1000).child(&root);
                chunks(&child, 100, SLOT);
                Chunk::new(&child, 20 * KIB, 64);
            };
            // In bounded memory a context learns the size of its first block from the last one.
            (0..if ALWAYS_BOUNDED { 4 } else { 1 }).for_each(|_| request());
            source.traffic();
            (0..10).for_each(|_| request());
            assert_eq!(source.traffic(), (0, 0));
        }
    }
}

#[test]
fn a_block_is_found_under_many_of_a_similar_size() {
    let source = Spy::new();
    let recycle = Recycle::new(&source, 1 << 20);
    for turn in 0..5 {
        Block::new(&recycle, 10_032, 8).unwrap();
        drop([(); 20].map(|()| Block::new(&recycle, 8 * KIB, 8).unwrap()));
        assert_eq!(source.traffic(), (if turn == 0 { 21 } else { 0 }, 0));
    }
}

#[test]
fn it_keeps_at_most_its_maximum_as_granted_and_returns_all_on_drop() {
    for (max, granule) in [(0, 1), (5000, 1), (5000, 2 * KIB), (usize::MAX, 1)] {
        let source = Spy::new();
        source.record().granule = Some(granule);
        source.set_capacity(64 * KIB);
        let recycle = Recycle::new(&source, max);
        churn(&recycle, 3000, |out| {
            assert!(recycle.kept() <= max && out + recycle.kept() == source.held());
        });
        assert_eq!(recycle.kept() > 0, max > 0);
        drop(recycle);
        assert_eq!(source.held(), 0);
    }
}

#[test]
fn a_kept_block_does_not_serve_a_stricter_alignment() {
    let recycle = Recycle::new(Spy::new(), 64 * KIB);
    // No block of a `Spy` is aligned to twice what was asked, and `Block` checks the alignment.
    for align in [8, 16, 4096, 8, 64] {
        Block::new(&recycle, KIB, align).unwrap();
    }
    assert_eq!(recycle.kept(), 4 * KIB);
}

#[test]
fn it_empties_itself_and_retries_before_failing() {
    let source = Spy::new();
    source.set_capacity(8 * KIB);
    let recycle = Recycle::new(&source, 8 * KIB);
    drop([(); 6].map(|()| Block::new(&recycle, KIB, 8).unwrap()));
    assert_eq!(recycle.kept(), 6 * KIB);
    assert!(Block::new(&recycle, 8 * KIB, 8).is_ok());
    assert_eq!(Block::new(&recycle, 9 * KIB, 8).err(), Some(AllocError::OutOfMemory));
    assert_eq!((recycle.kept(), source.held()), (0, 0));
}

#[test]
fn a_full_cache_adapts_to_a_new_size() {
    let source = Spy::new();
    let recycle = Recycle::new(&source, 4 * KIB);
    drop([(); 8].map(|()| Block::new(&recycle, 512, 8).unwrap()));
    source.traffic();
    (0..10).for_each(|_| drop(Block::new(&recycle, 3000, 8).unwrap()));
    assert_eq!(source.traffic().0, 1);
    recycle.clear();
    assert_eq!(source.held(), 0);
}

#[test]
fn a_large_kept_block_does_not_make_a_small_limit_fail() {
    for plan in kinds() {
        let recycle = Recycle::new(Spy::new(), 64 * KIB);
        let root = plan.root(&recycle);
        drop([1100, 8 * KIB].map(|size| plan.keeper(size).child(&root)));
        assert_eq!(charged(&plan.keeper(KIB).limit(KIB).child(&root)), KIB);
    }
}

#[test]
fn it_goes_to_another_thread_with_its_root_and_its_blocks() {
    let (source, plan) = (Spy::new(), Plan::new(Kind::Bump));
    let root = plan.try_root(Recycle::new(source.clone(), 64 * KIB)).unwrap();
    drop(plan.child(&root));
    std::thread::spawn(move || drop(plan.child(&root))).join().unwrap();
    assert_eq!(source.traffic(), (2, 2));
}

#[test]
fn sizes_that_never_recur_do_not_fill_it_or_keep_a_new_size_out() {
    let source = Spy::new();
    let recycle = Recycle::new(&source, 1 << 20);
    for step in 0..100 {
        Block::new(&recycle, 8 * KIB + 8 * step, 8).unwrap();
    }
    assert_eq!(source.counts().blocks, 4);
    (0..100).for_each(|_| drop(Block::new(&recycle, 12 * KIB, 8).unwrap()));
    source.traffic();
    Block::new(&recycle, 12 * KIB, 8).unwrap();
    assert_eq!((source.traffic(), source.counts().blocks), ((0, 0), 4));
}

#[test]
fn a_resize_that_moves_keeps_large_blocks_out_for_a_while() {
    let source = Spy::new();
    source.record().can_resize = true;
    let recycle = Recycle::new(&source, 1 << 20);
    let root = Plan::new(Kind::AllocSet).root(&recycle);
    let cycle = |size| drop(Block::new(&recycle, size, 8).unwrap());
    [256, 50 * KIB].into_iter().for_each(cycle);
    assert_eq!(recycle.kept(), 256 + 50 * KIB);

    let mut buffer = Chunk::new(&root, 20 * KIB, 8);
    buffer.resize(40 * KIB, 8).unwrap();
    buffer.free();
    assert_eq!(recycle.kept(), 256);
    (0..100).for_each(|_| cycle(50 * KIB));
    assert_eq!(recycle.kept(), 256 + 50 * KIB);
}

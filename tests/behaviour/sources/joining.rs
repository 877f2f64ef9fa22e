//! `join_blocks`, on each source.

use super::{Block, blocks, drain};
use crate::support::*;
use memcx::source::{Arena, Fallback, Pages, Quota, Recycle, StaticArena, Usage};
use memcx::{BlockSource, lock::NoLock};

/// Joins three blocks, cuts the result at a new place, and releases it.
fn joins(source: &dyn BlockSource, usage: impl Fn() -> Usage) {
    let [mut lower, mut middle, upper, roof] = blocks(source, [256, 512, 256, 256]);
    let before = usage();
    assert!(middle.join(upper).is_none() && lower.join(middle).is_none());
    assert_eq!((lower.size(), usage()), (KIB, before));
    assert!(lower.resize_in_place(512));
    assert_eq!(usage().used, 768);
    drop((roof, lower));
    assert_all_free(usage());
}

#[test]
fn a_joined_block_is_one_block() {
    static ARENA: StaticArena<{ 2 * KIB }> = StaticArena::new();
    joins(&&ARENA, || ARENA.usage());
    let mut memory = memory(4 * KIB);
    let arena: Arena = Arena::new(&mut memory);
    joins(&arena, || arena.usage());
    let pages: Pages = Pages::new(&mut memory, 256).unwrap();
    joins(&pages, || pages.usage());
}

#[test]
fn wrappers_pass_a_join_on() {
    let mut memory = memory(4 * KIB);
    let arena: Arena = Arena::new(&mut memory);
    let quota = Quota::new(&arena, 1280);
    joins(&quota, || arena.usage());
    assert_eq!((quota.used(), quota.peak()), (0, 1280));
    joins(&Fallback::new(&arena, Spy::new()), || arena.usage());
    joins(&Fallback::new(Arena::<NoLock>::new(&mut []), &arena), || arena.usage());
}

/// It keeps blocks by their size, and nobody would ask again for that of a joined one.
#[test]
fn recycle_joins_nothing() {
    let mut memory = memory(4 * KIB);
    let arena: Arena = Arena::new(&mut memory);
    let recycle = Recycle::new(&arena, KIB);
    let [mut lower, upper] = blocks(&recycle, [256, 256]);
    assert!(lower.join(upper).is_some());
}

#[test]
fn a_fallback_never_joins_across_regions() {
    for swap in [false, true] {
        let mut memory = memory(3 * KIB);
        let (low, high) = aligned(&mut memory, 64, 2 * KIB).split_at_mut(KIB);
        let arenas = if swap { [high, low] } else { [low, high] }.map(Arena::<NoLock>::new);
        let both = Fallback::new(&arenas[0], &arenas[1]);
        let mut live = drain(&both, KIB);
        live.sort_by_key(Block::addr);
        let upper = live.remove(1);
        assert!(live[0].join(upper).is_some());
        drop(live);
        arenas.iter().for_each(|arena| assert_all_free(arena.usage()));
    }
}

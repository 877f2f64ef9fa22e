//! `Arena` and `StaticArena`, and `Heap` over the latter.

use super::{Block, churn, drain};
use crate::support::*;
use memcx::source::{Arena, Heap, Region, StaticArena};
use memcx::{AllocError, Root};
use std::{alloc::GlobalAlloc, ptr::NonNull};

#[test]
fn usage_is_true_and_the_largest_block_comes_back() {
    for offset in [0, 3] {
        let mut memory = memory(32 * KIB);
        let arena: Arena = Arena::new(&mut memory[offset..]);
        assert!(arena.usage().capacity > 31 * KIB);
        let mut peak = 0;
        churn(&arena, 2000, |out| {
            peak = out.max(peak);
            assert_eq!((arena.usage().used, arena.usage().peak), (out, peak));
        });
        assert_all_free(arena.usage());
        assert!(Block::new(&arena, arena.usage().capacity, 8).is_ok());
    }
}

#[test]
fn the_largest_free_block_can_be_had_and_no_larger() {
    let mut memory = memory(8 * KIB);
    let arena: Arena = Arena::new(&mut memory);
    let mut live = drain(&arena, 100);
    fastrand::Rng::with_seed(8).shuffle(&mut live);
    while live.pop().is_some() {
        let largest = arena.usage().largest_free;
        assert!(Block::new(&arena, largest, 8).is_ok());
        assert_eq!(Block::new(&arena, largest + 1, 1).err(), Some(AllocError::OutOfMemory));
    }
}

#[test]
fn a_hole_serves_every_size_up_to_its_own() {
    let mut memory = memory(KIB);
    let arena: Arena = Arena::new(&mut memory[1..]);
    let mut live = drain(&arena, 99);
    let _rest = drain(&arena, 1);
    live.remove(2);
    (1..=99).for_each(|size| assert!(Block::new(&arena, size, 8).is_ok(), "{size} bytes"));
}

#[test]
fn sizes_and_alignments_beyond_the_arena_are_refused() {
    let mut memory = memory(KIB);
    let arena: Arena = Arena::new(&mut memory);
    let most = isize::MAX as usize;
    let huge = (0..=256).map(|less| (most - less, 1));
    for (size, align) in huge.chain([(KIB + 1, 1), (8, most / 2 + 1), (0, most + 1)]) {
        assert!(Block::new(&arena, size, align).is_err(), "({size}, {align})");
    }
    assert_eq!(arena.usage().peak, 0);
}

#[test]
fn a_small_arena_has_room_for_several_default_contexts() {
    static ARENA: StaticArena<{ 16 * KIB }> = StaticArena::new();
    let root = Root::new(&ARENA, "root").unwrap();
    let _children = [(); 7].map(|()| root.child("child").unwrap());
    assert!(root.stats().free >= 128);
}

#[test]
fn a_tiny_static_arena_grants_nothing() {
    static NONE: StaticArena<0> = StaticArena::new();
    static ODD: StaticArena<7> = StaticArena::new();
    assert!(Block::new(&&NONE, 1, 1).is_err() && Block::new(&&ODD, 1, 1).is_err());
    assert_eq!((NONE.usage().capacity, ODD.usage().largest_free), (0, 0));
}

#[test]
fn a_static_arena_serves_contexts_and_the_global_allocator_at_once() {
    static ARENA: StaticArena<{ 32 * KIB }> = StaticArena::new();
    // SAFETY: no size is zero.
    let (ptr, refused) =
        unsafe { (ARENA.alloc_zeroed(layout(100, 64)), ARENA.alloc(layout(32 * KIB, 8))) };
    assert!(refused.is_null() && ptr.addr() % 64 == 0);
    assert!((&ARENA).contains(NonNull::new(ptr).unwrap()));
    for plan in kinds() {
        let (direct, adapted) = (&ARENA, Heap::new(&ARENA));
        let roots = [plan.sized(KIB).root(&direct), plan.sized(KIB).root(&adapted)];
        let mut large = Chunk::new(&roots[1], 2 * KIB, 64);
        large.resize(6 * KIB, 64).unwrap();
        let _small = chunks(&roots[0], 50, SLOT);
        assert_eq!(fill(&roots[1], SLOT).1, AllocError::OutOfMemory);
    }
    // SAFETY: the allocation is live and zeroed, with this layout.
    unsafe {
        assert_eq!(ptr.cast::<[u8; 100]>().read(), [0; 100]);
        ARENA.dealloc(ptr, layout(100, 64));
    }
    assert_all_free(ARENA.usage());
}

//! `Fallback` and `Region`.

use super::{Block, churn, drain};
use crate::support::*;
use memcx::source::{Arena, Buffer, Fallback, Pages, Region};
use memcx::{AllocError, lock::NoLock, testing::Failure};
use std::{mem::MaybeUninit, ptr::NonNull};

#[test]
fn the_first_is_used_while_it_has_room() {
    let (mut memory, second) = (memory(4 * KIB), Spy::new());
    let first: Arena = Arena::new(&mut memory);
    let both = Fallback::new(&first, &second);
    let near = Block::new(&both, 3 * KIB, 8).unwrap();
    let far = Block::new(&both, 3 * KIB, 8).unwrap();
    assert!(first.contains(near.ptr) && !first.contains(far.ptr));
    drop(near);
    assert!(first.contains(Block::new(&both, 3 * KIB, 8).unwrap().ptr));
    assert_eq!(second.traffic(), (1, 0));

    second.record().error = Some(AllocError::LimitExceeded);
    second.fail(Failure::From(0));
    assert_eq!(Block::new(&both, 5 * KIB, 8).err(), Some(AllocError::LimitExceeded));
}

#[test]
fn adjacent_regions_each_get_their_own_blocks_back() {
    let mut memory = memory(32 * KIB);
    let (low, rest) = aligned(&mut memory, 64, 24 * KIB).split_at_mut(8 * KIB);
    let (middle, high) = rest.split_at_mut(8 * KIB);
    let arenas = [low, middle, high].map(Arena::<NoLock>::new);
    let all = Fallback::new(Fallback::new(&arenas[0], &arenas[1]), &arenas[2]);
    let mut live = drain(&all, KIB);
    let used = || arenas.each_ref().map(|arena| arena.usage().used / KIB);
    assert_eq!(used(), [7, 7, 7]);
    live.retain(|block| !arenas[1].contains(block.ptr));
    assert_eq!(used(), [7, 0, 7]);
    drop(live);
    churn(&all, 2000, |out| assert_eq!(out, arenas.iter().map(|arena| arena.usage().used).sum()));
    arenas.iter().for_each(|arena| assert_all_free(arena.usage()));
}

#[test]
fn a_region_holds_its_blocks_and_not_the_address_past_its_end() {
    type Make = for<'mem> fn(&'mem mut [MaybeUninit<u8>]) -> Box<dyn Region + 'mem>;
    let regions: [Make; 3] = [
        |memory| Box::new(Arena::<NoLock>::new(memory)),
        |memory| Box::new(Buffer::new(memory)),
        |memory| Box::new(Pages::<NoLock>::new(memory, 256).unwrap()),
    ];
    for make in regions {
        let mut memory = memory(8 * KIB);
        let memory = aligned(&mut memory, 256, 4 * KIB);
        let range = memory.as_mut_ptr_range();
        let outside = [range.start.wrapping_sub(1), range.end].map(|at| NonNull::new(at).unwrap());
        let region = make(memory);
        let live = drain(&region, 256);
        assert!(!live.is_empty() && live.iter().all(|block| region.contains(block.ptr)));
        assert!(!outside.iter().any(|at| region.contains(at.cast())));
    }
}

#[test]
fn a_second_source_that_was_carved_from_the_first_is_refused() {
    for plan in kinds() {
        let mut memory = memory(16 * KIB);
        let first: Arena = Arena::new(&mut memory);
        let host = plan.keeper(12 * KIB).root(&first);
        let second: Arena = Arena::new(host.alloc([MaybeUninit::uninit(); 8 * KIB]).unwrap());
        let both = Fallback::new(&first, &second);
        assert_eq!(Block::new(&both, 6 * KIB, 8).err(), Some(AllocError::OutOfMemory));
        assert_all_free(second.usage());
        assert_eq!(first.usage().used, 12 * KIB);
    }
}

#[test]
fn a_context_starts_on_the_stack_and_spills_over() {
    for plan in kinds() {
        let (mut memory, heap) = ([MaybeUninit::uninit(); 2 * KIB], Spy::new());
        let mut root = plan.try_root(Fallback::new(Buffer::new(&mut memory), &heap)).unwrap();
        chunks(&root, 5, SLOT);
        assert_eq!(heap.held(), 0);
        chunks(&root, 100, SLOT);
        assert!(heap.held() > 0);
        root.reset();
        assert_eq!(heap.held(), 0);
    }
}

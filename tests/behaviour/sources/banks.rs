//! Memory that arrives at run time: `Banks`, and an `Arena` that starts empty.

use super::{Block, churn, drain};
use crate::support::*;
use memcx::source::{Arena, Banks, Bounds, Fallback, Malloc, Region};
use memcx::{AllocError, BlockSource, Root, testing::conform};
use std::mem::MaybeUninit;

/// A region of `len` bytes that starts `offset` bytes past a page.
fn region(offset: usize, len: usize) -> &'static mut [MaybeUninit<u8>] {
    &mut aligned(&mut forever(memory(offset + len + 4096))[..], 4096, offset + len)[offset..]
}

#[test]
fn banks_keep_the_contract_with_none_one_or_several() {
    let banks: Banks = Banks::new(4096);
    assert_eq!(banks.acquire(layout(0, 1)), Err(AllocError::OutOfMemory));
    let mut added = Vec::new();
    for (offset, len) in [(0, 200 * KIB), (1, 64 * KIB), (4000, KIB * KIB + 3)] {
        added.push(banks.add(region(offset, len)).unwrap());
        assert_eq!(conform(&banks), Ok(()));
        churn(&banks, 20_000, |_| ());
        added.iter().for_each(|bank| assert_all_free(bank.usage()));
    }
}

#[test]
fn the_oldest_bank_serves_first_and_each_loses_one_page() {
    let banks: Banks = Banks::new(4096);
    let [old, new] = [5, 9].map(|pages| banks.add(region(0, pages * 4096)).unwrap());
    let mut blocks = drain(&banks, 4096);
    assert!(blocks.iter().map(|it| old.contains(it.ptr)).eq((0..12).map(|at| at < 4)));
    blocks.truncate(1);
    assert!(
        blocks[0].resize(Bounds::at_least(4 * 4096))
            && !blocks[0].resize(Bounds::at_least(5 * 4096))
    );
    assert!(new.contains(Block::new(&banks, 8, 8).unwrap().ptr));
}

#[test]
fn a_bank_that_cannot_be_used_is_refused_by_its_cause() {
    let banks: &Banks = forever(Banks::new(4096));
    for (offset, len) in [(0, 0), (3, 10), (0, 200), (0, 4096), (1, 8000)] {
        assert_eq!(banks.add(region(offset, len)).err(), Some(AllocError::RegionTooSmall));
    }
    assert_eq!(<Banks>::new(1000).add(region(0, 8192)).err(), Some(AllocError::BadPageSize));

    let bank = banks.add(region(0, 64 * KIB)).unwrap();
    let carved = Root::new(banks, "boot").unwrap().leak().alloc_uninit_slice(20_000).unwrap();
    assert_eq!(banks.add(carved).err(), Some(AllocError::RegionOverlaps));
    assert!(drain(&banks, 4096).iter().all(|block| bank.contains(block.ptr)));
}

#[test]
fn an_empty_arena_refuses_until_its_one_init() {
    static ARENA: Arena = Arena::empty();
    assert_eq!(ARENA.acquire(layout(0, 1)), Err(AllocError::OutOfMemory));
    assert_eq!(ARENA.init(region(1, 20)), Err(AllocError::RegionTooSmall));
    assert_eq!(ARENA.usage().capacity, 0);
    assert_eq!(ARENA.init(region(3, KIB * KIB)), Ok(()));
    assert_eq!(ARENA.init(region(0, KIB)), Err(AllocError::AlreadyInitialized));
    assert_eq!(conform(&ARENA), Ok(()));
    assert_all_free(ARENA.usage());
    assert_eq!(
        <Arena>::new(region(0, KIB)).init(region(0, KIB)),
        Err(AllocError::AlreadyInitialized)
    );
}

#[test]
fn blocks_go_home_after_the_first_of_two_sources_has_got_its_memory() {
    let (late, early): (Arena, _) = (Arena::empty(), Root::new(Malloc, "early").unwrap());
    let both = Fallback::new(&late, &early);
    // A context would give a block of no bytes an address that is not its own.
    let before = [0, 100].map(|size| Block::new(&both, size, 8).unwrap());
    assert!(before[0].size() > 0);
    late.init(region(0, 8 * KIB)).unwrap();
    let after = Block::new(&both, 100, 8).unwrap();
    assert!(late.contains(after.ptr) && !late.contains(before[1].ptr));
    drop((before, after));
    assert_all_free(late.usage());
    assert_eq!(early.check(), Ok(()));
}

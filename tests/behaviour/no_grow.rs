//! `NO_GROW`, on one call and on a context.

use crate::support::*;
use memcx::{AllocError::WouldGrow, AllocFlags, Flags};

#[test]
fn a_call_uses_what_the_context_has_and_never_enters_the_source() {
    for plan in kinds() {
        let (source, root) = plan.sized(2 * KIB).start();
        let alloc = |size, align| Chunk::with(&root, layout(size, align), AllocFlags::all());
        let live: Vec<_> = std::iter::from_fn(|| alloc(SLOT, 8).ok()).collect();
        assert!(live.len() >= KIB / cost(SLOT));
        for (size, align) in [(SLOT, 8), (SLOT, 4096), (600, 8), (100 * KIB, 8)] {
            assert_eq!(alloc(size, align).err(), Some(WouldGrow));
        }
        assert!(alloc(0, 8).is_ok());
        assert_eq!(source.traffic(), (0, 0));
        let _grown = Chunk::new(&root, SLOT, 8);
        assert!(alloc(SLOT, 8).is_ok());
        assert_eq!(source.traffic(), (1, 0));
    }
}

#[test]
fn the_flag_covers_every_way_to_allocate() {
    for plan in kinds() {
        let (source, root) = plan.keeper(KIB).flags(Flags::NO_GROW).start();
        let (mut live, error) = fill(&root, 8);
        let errors = [
            Some(error),
            root.alloc([0_u8; 100]).err(),
            root.alloc_fmt(format_args!("{error:100}")).err(),
            root.manage([0_u8; 100]).err(),
            memcx::Vec::<u8>::with_capacity_in(100, &root).err(),
            memcx::palloc::alloc(&root, 100).err(),
            live[0].resize(5000, 8).err(),
        ];
        assert_eq!((errors, source.traffic()), ([Some(WouldGrow); 7], (0, 0)));
    }
}

#[test]
fn freeing_and_resizing_keep_every_block_until_the_flag_is_cleared() {
    for plan in kinds() {
        let (source, root) = plan.sized(2 * KIB).start();
        source.record().can_resize = true;
        let (small, mut large) = (chunks(&root, 300, SLOT), chunks(&root, 3, 50 * KIB));
        root.set_flags(Flags::NO_GROW);
        source.traffic();
        assert_eq!(large[0].resize(90 * KIB, 8), Err(WouldGrow));
        assert!(matches!(large[1].resize(10 * KIB, 8), Ok(()) | Err(WouldGrow)));
        small.into_iter().chain(large).for_each(Chunk::free);
        assert_eq!((source.traffic(), source.record().resizes), ((0, 0), 0));
        assert!(root.stats().free >= 150 * KIB || plan.kind == Kind::Bump);
        assert_eq!(root.check(), Ok(()));

        root.set_flags(Flags::empty());
        assert!(source.held() < 50 * KIB);
        assert_eq!((root.stats().held, root.check()), (source.held(), Ok(())));
        Chunk::new(&root, 50 * KIB, 8);
    }
}

#[test]
fn blocks_that_were_warmed_up_are_reused_for_ever() {
    for plan in kinds_of(&[Kind::AllocSet, Kind::Generation, Kind::Slab]) {
        let (source, root) = plan.sized(2 * KIB).start();
        let warm = chunks(&root, 300, SLOT);
        root.set_flags(Flags::NO_GROW);
        source.traffic();
        warm.into_iter().for_each(Chunk::free);
        for _ in 0..5 {
            chunks(&root, 300, SLOT).into_iter().for_each(Chunk::free);
        }
        assert_eq!(source.traffic(), (0, 0));
    }
}

#[test]
fn a_child_does_not_inherit_the_flag() {
    for plan in kinds() {
        let (_source, root) = plan.flags(Flags::NO_GROW).start();
        let child = plan.child(&root);
        assert_eq!(child.flags(), Flags::empty());
        Chunk::new(&child, 100 * KIB, 8);
    }
}

#[test]
fn clearing_the_flag_gives_back_the_blocks_that_became_empty() {
    for plan in kinds_of(&[Kind::Slab, Kind::Generation]) {
        let (source, root) = plan.sized(KIB).start();
        let live = chunks(&root, 500, SLOT);
        root.set_flags(Flags::NO_GROW);
        live.into_iter().for_each(Chunk::free);
        assert!(source.counts().blocks > 30);
        root.set_flags(Flags::empty());
        assert!(source.counts().blocks <= 3, "the keeper, the current block and a spare");
        assert_eq!(root.check(), Ok(()));
    }
}

#[test]
fn an_impossible_request_gives_no_block_back() {
    let (source, root) = Plan::new(Kind::AllocSet).start();
    let live = chunks(&root, 1000, SLOT);
    root.set_flags(Flags::NO_GROW);
    live.into_iter().for_each(Chunk::free);
    source.traffic();
    assert!(root.alloc_layout(layout(isize::MAX as usize - 7, 8)).is_err());
    assert_eq!(source.traffic(), (0, 0));
}

//! A request that fails changes nothing.

use crate::support::*;
use memcx::testing::{Failure, sweep};
use memcx::{AllocError, source::Arena};
use std::alloc::Layout;

#[test]
fn a_huge_size_or_alignment_changes_nothing() {
    let most = isize::MAX as usize;
    let near_the_top = (0..=many(256)).flat_map(|less| [(most - less, 1), (most - less, 8)]);
    let odd = [(8, most / 2 + 1), (most / 2 + 1, most / 2 + 1), (most - 4095, 4096), (most / 2, 8)];
    let layouts: Vec<_> = near_the_top
        .chain(odd)
        .filter_map(|(size, align)| Layout::from_size_align(size, align).ok())
        .collect();
    for plan in kinds().flat_map(|plan| [plan, plan.blocks(KIB, usize::MAX), plan.limit(most)]) {
        let (source, root) = plan.start();
        source.record().can_resize = true;
        let mut live = [0, 2 << 20, SLOT].map(|size| Chunk::new(&root, size, 8));
        let before = (figures(&root), source.held());
        for &huge in &layouts {
            assert!(root.alloc_layout(huge).is_err(), "{huge:?}");
            assert_eq!((figures(&root), source.held()), before, "{huge:?}");
        }
        for huge in layouts.iter().rev().step_by(3).take(20).chain(&layouts[..20]) {
            for chunk in &mut live {
                assert!(chunk.resize(huge.size(), huge.align()).is_err(), "{huge:?}");
            }
            assert_eq!((figures(&root), source.held()), before, "{huge:?}");
        }
        assert_eq!(root.check(), Ok(()));
    }
}

#[test]
fn a_slice_whose_size_overflows_is_too_large() {
    for plan in kinds() {
        let (source, root) = plan.start();
        for len in [usize::MAX, usize::MAX / 8 + 1, usize::MAX / 16 + 1] {
            let slice = root.alloc_slice_fill_with::<u64>(len, |_| unreachable!());
            assert_eq!(slice, Err(AllocError::TooLarge));
        }
        assert_eq!(source.traffic(), (0, 0));
    }
}

#[test]
fn a_refusal_leaks_nothing_and_charges_nothing() {
    for plan in kinds() {
        let (source, root) = plan.limit(1 << 20).start();
        source.fail(Failure::From(0));
        let _live = fill(&root, SLOT);
        let before = (figures(&root), source.held());
        for (size, align) in [(SLOT, 8), (SLOT, 64), (300, 8), (3000, 8), (600 * KIB, 4096)] {
            assert_eq!(root.alloc_layout(layout(size, align)), Err(AllocError::OutOfMemory));
            assert_eq!((figures(&root), source.held()), before, "({size}, {align})");
        }
        assert_eq!(plan.try_child(&root).unwrap_err(), AllocError::OutOfMemory);
        assert_eq!((figures(&root), root.check()), (before.0, Ok(())));
    }
}

#[test]
fn a_refusal_does_not_advance_block_growth() {
    for plan in kinds() {
        let [calm, troubled] = [0, 10].map(|refusals| {
            let (source, root) = plan.keeper(KIB).blocks(KIB, 1 << 20).start();
            source.fail(Failure::From(0));
            fill(&root, SLOT);
            (0..refusals).for_each(|_| assert!(root.alloc([0_u8; SLOT]).is_err()));
            source.fail(Failure::Never);
            source.record().requests.clear();
            chunks(&root, 200, SLOT);
            source.sizes()
        });
        assert_eq!(troubled, calm);
        assert!(calm[0] <= 2 * KIB, "{calm:?}");
    }
}

#[test]
fn a_failed_realloc_leaves_the_chunk_intact() {
    for plan in kinds() {
        for (size, align) in [(8, 8), (SLOT, 8), (SLOT, 64), (500, 8), (20 * KIB, 8)] {
            let (source, root) = plan.sized(4 * KIB).start();
            source.record().can_resize = true;
            let mut chunk = Chunk::new(&root, size, align);
            source.fail(Failure::From(0));
            let before = figures(&root);
            assert_eq!(chunk.resize(100 * KIB, align), Err(AllocError::OutOfMemory));
            assert_eq!(chunk.resize(5 * KIB, 4096), Err(AllocError::OutOfMemory));
            assert_eq!((figures(&root), root.check()), (before, Ok(())));
            chunk.free();
            assert_eq!(root.check(), Ok(()));
        }
    }
}

#[test]
fn a_smaller_block_is_tried_before_failing() {
    for plan in kinds() {
        let mut memory = memory(4 * KIB);
        let arena: Arena = Arena::new(&mut memory);
        let root = plan.keeper(KIB).blocks(8 * KIB, 8 * KIB).root(&arena);
        let (live, error) = fill(&root, SLOT);
        assert_eq!(error, AllocError::OutOfMemory);
        assert!(live.len() * cost(SLOT) > 2 * KIB, "{} chunks", live.len());
        // What is left could not hold a chunk beside a block's own records.
        assert!(arena.usage().largest_free < cost(SLOT) + 128, "{:?}", arena.usage());
    }
}

#[test]
fn a_sources_error_is_passed_on() {
    for plan in kinds() {
        let (source, root) = plan.limit(1 << 20).start();
        let error = AllocError::BadPageSize;
        source.record().error = Some(error);
        source.fail(Failure::From(0));
        assert_eq!(fill(&root, SLOT).1, error);
        assert_eq!(root.alloc_layout(layout(600 * KIB, 8)), Err(error));
        assert_eq!(plan.try_child(&root).unwrap_err(), error);
        assert_eq!(plan.try_root(source.clone()).unwrap_err(), error);
        assert_eq!(plan.child_in(&root, source.clone()).unwrap_err(), error);
    }
}

#[test]
fn no_step_of_a_request_leaks_when_it_fails() {
    for plan in kinds() {
        let drops = Drops::default();
        let steps = sweep(|source| {
            let root = plan.limit(1 << 20).try_root(source as &dyn memcx::BlockSource)?;
            let child = plan.try_child(&root)?;
            let (left, right) = ("left", "right".repeat(20));
            assert_eq!(child.alloc_fmt(format_args!("{left} {right}"))?.len(), 105);
            child.on_reset(drops.callback(1))?;
            child.manage(Box::new(2))?;
            plan.child_in(&child, source.clone())?.leak().alloc(3)?;
            Ok::<_, AllocError>(())
        });
        assert!(steps.unwrap() >= 7);
    }
}

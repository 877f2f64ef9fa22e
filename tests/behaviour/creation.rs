//! Creating, resetting and deleting: what each costs, and how a `Config` is read.

use crate::support::*;
use memcx::source::{Malloc, StaticArena};
use memcx::testing::{Failure, Strict};
use memcx::{AllocError, AnyKind, Bump, Child, Config, Context, Flags, Hints, Root, Slab};

#[test]
fn a_root_takes_one_acquire_and_one_release() {
    for plan in kinds().flat_map(|plan| [plan, plan.limit(64 * KIB), plan.flags(Flags::all())]) {
        let source = Spy::new();
        let root = plan.root(&source);
        assert_eq!(source.traffic(), (1, 0));
        drop(root);
        assert_eq!(source.traffic(), (0, 1));
    }
}

#[test]
fn a_child_takes_one_acquire_and_one_release_and_nothing_from_its_parent() {
    for parent in kinds() {
        let (source, root) = parent.start();
        let before = root.stats();
        for plan in kinds().flat_map(|plan| [plan, plan.limit(64 * KIB)]) {
            let child = plan.child(&root);
            assert_eq!((source.traffic(), root.stats()), ((1, 0), before));
            drop(child);
            assert_eq!((source.traffic(), root.stats()), ((0, 1), before));
        }
    }
}

#[test]
fn a_reset_and_refill_within_the_keeper_leaves_the_source_alone() {
    for plan in kinds() {
        let (source, mut root) = plan.keeper(4 * KIB).start();
        let mut child = plan.keeper(4 * KIB).child(&root);
        source.traffic();
        for _ in 0..100 {
            chunks(&child, 20, SLOT);
            child.reset();
        }
        drop(child);
        for _ in 0..100 {
            chunks(&root, 20, SLOT);
            root.reset();
        }
        assert_eq!(source.traffic(), (0, 1));
    }
}

#[test]
fn a_hundred_thousand_children_leave_nothing_behind() {
    for plan in kinds() {
        let source = Strict::new();
        let root = plan.root(&source);
        let before = (source.counts().held, root.stats());
        for _ in 0..many(100_000) {
            plan.keeper(KIB).child(&root).alloc(0_u64).unwrap();
        }
        assert_eq!((source.counts().held, root.stats()), before);
        assert_eq!(source.counts().acquires, 1 + many(100_000));
    }
}

#[test]
fn siblings_are_deleted_in_any_order() {
    for plan in kinds() {
        let (source, root) = plan.keeper(KIB).start();
        let mut children: Vec<_> = (0..50).map(|_| plan.keeper(KIB).child(&root)).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut children);
        while children.pop().is_some() {
            assert_eq!(source.held(), (1 + children.len()) * KIB);
            assert_eq!(root.report::<0>().total().contexts, 1 + children.len());
            assert_eq!(root.check(), Ok(()));
        }
    }
}

#[test]
fn reset_keeps_only_the_keeper_and_makes_it_as_new() {
    for plan in kinds() {
        let (source, mut root) = plan.sized(2 * KIB).start();
        let fresh = root.stats();
        let first = Chunk::new(&root, SLOT, 8).addr();
        chunks(&root, 200, SLOT).into_iter().step_by(3).for_each(Chunk::free);
        Chunk::new(&root, 50 * KIB, 64);
        chunks(plan.child(plan.child(&root).leak()).leak(), 200, SLOT);
        std::mem::forget(plan.child(&root));
        root.reset();
        assert_eq!((source.counts().blocks, source.held()), (1, 2 * KIB));
        assert_eq!((root.stats().blocks, root.stats().free), (1, fresh.free));
        assert_eq!(Chunk::new(&root, SLOT, 8).addr(), first);
        assert_eq!(root.check(), Ok(()));
    }
}

#[test]
fn a_leaked_child_lives_until_its_own_parent_goes() {
    for plan in kinds() {
        let (source, root) = plan.start();
        let parent = plan.child(&root);
        let text = plan.child(&parent).leak().alloc_str("kept").unwrap();
        plan.child(&root).reset();
        assert_eq!((&*text, source.counts().blocks), ("kept", 3));
        drop(parent);
        assert_eq!(source.counts().blocks, 1);
    }
}

#[test]
fn a_leaked_root_lends_for_ever() {
    static ARENA: StaticArena<{ 16 * KIB }> = StaticArena::new();
    let roots: Vec<&'static Context> =
        kinds().map(|plan| plan.keeper(KIB).try_root(&ARENA).unwrap().leak()).collect();
    let texts: Vec<&'static str> = roots.iter().map(|cx| &*cx.alloc_str("kept").unwrap()).collect();
    assert_eq!((texts, ARENA.usage().used), (vec!["kept"; 4], 4 * KIB));
}

#[test]
fn a_refused_keeper_is_not_retried() {
    for plan in kinds().flat_map(|plan| [plan, plan.limit(64 * KIB)]) {
        let (source, root) = plan.start();
        source.fail(Failure::Once(0));
        assert_eq!(plan.try_child(&root).unwrap_err(), AllocError::OutOfMemory);
        source.fail(Failure::Once(0));
        assert_eq!(plan.try_root(source.clone()).unwrap_err(), AllocError::OutOfMemory);
        assert_eq!(source.traffic(), (2, 0));
    }
}

#[test]
fn any_keeper_size_is_rounded_up_to_the_header_and_works() {
    for plan in kinds() {
        let (source, root) = plan.start();
        for size in (0..700).step_by(if cfg!(miri) { 97 } else { 1 }) {
            let mut child = plan.keeper(size).child(&root);
            assert_eq!(source.traffic().0, 1);
            assert!(child.stats().held >= size);
            for _ in 0..2 {
                let live = [1, SLOT, 24, 200].map(|size| Chunk::new(&child, size, 1));
                assert_eq!(child.check(), Ok(()), "a keeper of {size}");
                live.into_iter().for_each(Chunk::free);
                child.reset();
            }
            source.traffic();
        }
    }
}

#[test]
fn any_block_bounds_work() {
    let bounds = [(0, 0), (1, 1), (33, 77), (1001, 1003), (KIB, usize::MAX), (usize::MAX, 0)];
    for plan in kinds() {
        for (first, max) in bounds {
            let (source, root) = plan.keeper(0).blocks(first, max).start();
            source.set_capacity(1 << 20);
            let live = [SLOT, 8, 300].map(|size| chunks(&root, 20, size));
            live.into_iter().flatten().for_each(Chunk::free);
            assert_eq!(root.check(), Ok(()), "blocks({first}, {max})");
        }
    }
}

#[test]
fn later_blocks_stay_within_their_bounds() {
    for plan in kinds() {
        for (first, max) in [(KIB, 8 * KIB), (4 * KIB, KIB), (3000, 5000)] {
            let (source, root) = plan.keeper(KIB).blocks(first, max).start();
            chunks(&root, many(3000), SLOT);
            let sizes = source.sizes().split_off(1);
            assert!(!sizes.is_empty());
            assert!(sizes.iter().all(|size| (first..=max.max(first)).contains(size)), "{sizes:?}");
        }
    }
}

#[test]
fn an_impossible_keeper_is_an_error() {
    for plan in kinds().flat_map(|plan| [plan, plan.limit(usize::MAX)]) {
        let (_source, root) = plan.start();
        for size in [usize::MAX, usize::MAX - 7, isize::MAX as usize + 1] {
            assert_eq!(plan.keeper(size).try_child(&root).unwrap_err(), AllocError::TooLarge);
            assert_eq!(plan.keeper(size).try_root(Spy::new()).unwrap_err(), AllocError::TooLarge);
        }
    }
}

#[test]
fn an_impossible_slab_chunk_is_an_error() {
    let (source, root) = Plan::new(Kind::AllocSet).start();
    let most = isize::MAX as usize;
    for (size, align) in [(most, 1), (most - 7, 8), (8, most / 2 + 1)] {
        let plan = Plan::new(Kind::Slab).slot(size, align);
        assert_eq!(plan.try_child(&root).unwrap_err(), AllocError::BadSlabChunk);
        assert_eq!(plan.try_root(source.clone()).unwrap_err(), AllocError::BadSlabChunk);
    }
    assert_eq!(source.traffic(), (0, 0));
}

#[test]
fn a_keeper_of_one_kib_is_useful() {
    for plan in kinds() {
        let (source, root) = plan.keeper(KIB).limit(KIB).start();
        chunks(&root, 384 / cost(SLOT), SLOT);
        assert_eq!(source.traffic(), (0, 0));
    }
}

#[test]
#[cfg_attr(miri, ignore = "calls libc")]
fn the_default_keeper_on_malloc_is_eight_kib() {
    for plan in kinds() {
        let root = plan.root(&Malloc);
        assert_eq!((root.stats().held, plan.child(&root).stats().held), (8 * KIB, 8 * KIB));
    }
}

#[test]
fn the_default_keeper_follows_the_hint() {
    for plan in kinds() {
        let source = Strict::new().with_hints(Hints::new().with_block_size(1504));
        let root = plan.keeper(4 * KIB).root(&source);
        assert_eq!(plan.root(&source).stats().held, 1504);
        assert_eq!(plan.child(&root).stats().held, 1504);
    }
}

#[test]
fn absurd_hints_are_harmless() {
    for plan in kinds() {
        for hint in [0, 1, 13, isize::MAX as usize, usize::MAX] {
            let source = Strict::new().with_hints(Hints::new().with_block_size(hint));
            source.set_capacity(1 << 20);
            let root = plan.keeper(KIB).root(&source);
            let child = plan.try_child(&root);
            assert_eq!(child.is_ok(), hint < KIB, "a hint of {hint}");
            drop(child);
            chunks(&root, 50, SLOT).into_iter().for_each(Chunk::free);
            drop(root);
            assert_eq!(source.verify(), Ok(()));
        }
    }
}

#[test]
fn a_generous_grant_is_all_used_and_all_returned() {
    for plan in kinds() {
        let source = Spy::new();
        source.record().granule = Some(8 * KIB + 3);
        let root = plan.sized(KIB).root(&source);
        chunks(&root, 14 * KIB / cost(SLOT), SLOT);
        assert_eq!((source.traffic(), root.stats().held), ((2, 0), source.held()));
    }
}

#[test]
fn a_context_keeps_its_name_id_and_flags_across_reset() {
    for plan in kinds() {
        let (_source, mut root) = plan.named("modem").id(0).flags(Flags::all()).start();
        root.reset();
        assert_eq!((root.name(), root.id(), root.flags()), ("modem", Some(0), Flags::all()));
        let child = plan.named("plain").child(&root);
        assert_eq!((child.name(), child.id()), ("plain", None));
    }
}

#[test]
fn every_handle_and_kind_coerces_to_a_context() {
    const REQUEST: Config<Bump> = Config::bump("bump").keeper(512).blocks(512, KIB).limit(4 * KIB);
    let name: fn(&Context) -> &'static str = |cx| cx.name();
    let root = Root::new(Spy::new(), "set").unwrap();
    let bump = root.child_with(REQUEST).unwrap();
    let slab = bump.child_with(Config::slab("slab", layout(8, 8)).keeper(KIB)).unwrap();
    let generation = root.child_with(Config::generation("generation")).unwrap();
    let names = [name(&root), name(&bump), name(&slab), name(&generation)];
    assert_eq!(names, ["set", "bump", "slab", "generation"]);
}

#[test]
fn a_handle_is_one_pointer() {
    let sizes = [
        size_of::<Root<Spy>>(),
        size_of::<Option<Root<[u8; 100], Slab>>>(),
        size_of::<Child<'_>>(),
        size_of::<Option<Child<'_, AnyKind>>>(),
    ];
    assert_eq!(sizes, [size_of::<usize>(); 4]);
}

//! Limits on a subtree.

use crate::support::*;
use memcx::source::{Arena, Quota};
use memcx::{AllocError::LimitExceeded, BlockSource};

#[test]
fn a_limit_is_never_passed_and_growth_shrinks_to_the_room_left() {
    for plan in kinds() {
        for limit in [KIB, 5000, 20_001] {
            let (source, root) = plan.keeper(KIB).blocks(8 * KIB, 64 * KIB).limit(limit).start();
            assert_eq!(fill(&root, SLOT).1, LimitExceeded);
            assert!(source.counts().peak <= limit);
            assert!(limit - source.held() < cost(SLOT) + 128, "{} of {limit}", source.held());
            assert_eq!(charged(&root), source.held());
        }
    }
}

#[test]
fn a_limit_counts_its_own_keeper() {
    for plan in kinds() {
        let (source, root) = plan.start();
        for refused in [plan.limit(0), plan.limit(16), plan.keeper(KIB).limit(KIB - 1)] {
            assert_eq!(refused.try_child(&root).unwrap_err(), LimitExceeded);
            assert_eq!(refused.try_root(source.clone()).unwrap_err(), LimitExceeded);
        }
        assert_eq!(source.traffic(), (0, 0));
        assert_eq!(charged(&plan.keeper(KIB).limit(KIB).child(&root)), KIB);
    }
}

#[test]
fn a_default_keeper_never_exceeds_a_limit() {
    for plan in kinds() {
        assert!(plan.limit(1500).start().1.stats().held <= 1500);
        let (source, root) = plan.keeper(KIB).limit(2500).start();
        let _child = plan.limit(1 << 20).child(&root);
        assert!(source.held() <= 2500);
    }
}

#[test]
fn a_default_keeper_fits_any_limit_on_a_source_that_rounds_up() {
    let mut memory = memory(256 * KIB);
    let arena: Arena = Arena::new(&mut memory);
    for plan in kinds() {
        for limit in 1000..1032 {
            let parent = plan.keeper(KIB).limit(KIB + limit).root(&arena);
            let errors = [
                plan.limit(limit).try_root(&arena as &dyn BlockSource).err(),
                plan.try_child(&parent).err(),
                plan.try_root(&Quota::new(&arena, limit) as &dyn BlockSource).err(),
            ];
            assert_eq!(errors, [None; 3], "with {limit} bytes of room");
        }
    }
}

#[test]
fn a_default_keeper_fits_what_a_limit_has_left_when_the_source_rounds_up_far() {
    for plan in kinds() {
        let source = Spy::new();
        source.record().granule = Some(512);
        let parent = plan.keeper(KIB).limit(KIB + 1000).root(&source);
        assert_eq!(plan.try_child(&parent).map(|child| child.stats().held), Ok(512));
    }
}

#[test]
fn a_limit_counts_every_descendant_in_any_source() {
    for plan in kinds() {
        let (near, root) = plan.keeper(KIB).limit(32 * KIB).start();
        let far = Spy::new();
        let child = plan.child(&root);
        let mut remote = plan.child_in(&child, far.clone()).unwrap();
        let inner = plan.child(&remote);
        Chunk::new(&child, 9 * KIB, 8);
        assert_eq!(fill(&inner, SLOT).1, LimitExceeded);
        assert_eq!(charged(&root), near.held() + far.held());
        assert!(charged(&root) <= 32 * KIB);
        assert_eq!(plan.keeper(KIB).try_child(&root).unwrap_err(), LimitExceeded);
        assert_eq!(plan.keeper(KIB).child_in(&root, Spy::new()).unwrap_err(), LimitExceeded);
        drop(inner);
        remote.reset();
        assert_eq!(charged(&root), near.held() + far.held());
        drop(remote);
        drop(child);
        assert_eq!(charged(&root), KIB);
    }
}

#[test]
fn the_tightest_of_nested_limits_refuses() {
    for plan in kinds().map(|plan| plan.keeper(KIB)) {
        for (outer_limit, inner_limit) in [(64 * KIB, 8 * KIB), (8 * KIB, 64 * KIB)] {
            let (source, outer) = plan.limit(outer_limit).start();
            let between = plan.child(&outer);
            let inner = plan.limit(inner_limit).child(&between);
            let leaf = plan.child(&inner);
            assert_eq!(fill(&leaf, SLOT).1, LimitExceeded);
            assert_eq!(
                (charged(&outer), charged(&inner)),
                (source.held(), source.held() - 2 * KIB)
            );
            let refusals =
                [outer.stats(), inner.stats()].map(|stats| stats.limit.unwrap().refusals);
            assert_eq!(refusals, if inner_limit < outer_limit { [0, 1] } else { [1, 0] });
        }
    }
}

#[test]
fn a_full_limit_does_not_stop_its_siblings() {
    for plan in kinds() {
        let (_source, root) = plan.limit(64 * KIB).start();
        let [leaky, healthy] = [(); 2].map(|()| plan.limit(16 * KIB).child(&root));
        assert_eq!(fill(&leaky, SLOT).1, LimitExceeded);
        chunks(&healthy, 100, SLOT);
        assert_eq!(healthy.stats().refusals, 0);
    }
}

#[test]
fn freeing_and_resetting_make_room_again() {
    for plan in kinds() {
        let (_source, mut root) = plan.sized(KIB).limit(16 * KIB).start();
        let large = Chunk::new(&root, 10 * KIB, 8);
        assert_eq!(root.alloc_layout(layout(10 * KIB, 8)), Err(LimitExceeded));
        large.free();
        let first = fill(&root, SLOT).0.len();
        root.reset();
        assert_eq!(charged(&root), KIB);
        assert_eq!(fill(&root, SLOT).0.len(), first);
    }
}

#[test]
fn a_limit_counts_what_is_granted_and_releases_a_grant_that_overshoots() {
    for plan in kinds() {
        let source = Spy::new();
        source.record().granule = Some(4 * KIB);
        let small = plan.keeper(KIB);
        assert_eq!(small.limit(3 * KIB).try_root(source.clone()).unwrap_err(), LimitExceeded);
        assert_eq!(source.traffic(), (1, 1));
        let root = small.limit(11 * KIB).root(&source);
        assert_eq!(fill(&root, SLOT).1, LimitExceeded);
        assert_eq!(small.try_child(&root).unwrap_err(), LimitExceeded);
        assert_eq!((charged(&root), source.held()), (8 * KIB, 8 * KIB));
        assert_eq!(root.stats().limit.unwrap().peak, 8 * KIB);
    }
}

#[test]
fn realloc_cannot_pass_a_limit() {
    for plan in kinds() {
        let (source, root) = plan.sized(KIB).limit(32 * KIB).start();
        source.record().can_resize = true;
        let mut chunk = Chunk::new(&root, 8 * KIB, 8);
        chunk.resize(16 * KIB, 8).unwrap();
        assert_eq!(chunk.resize(32 * KIB, 8), Err(LimitExceeded));
        assert_eq!(charged(&root), source.held());
    }
}

#[test]
fn survivors_that_pin_blocks_stay_under_the_limit_and_show_in_the_stats() {
    for plan in kinds() {
        let (source, root) = plan.limit(32 * KIB).start();
        let (mut survivors, mut refused) = (Vec::new(), 0);
        for turn in 0..many(10_000) / 50 {
            let batch = (0..50).map(|_| Chunk::with(&root, layout(SLOT, 8), Default::default()));
            let (served, errors): (Vec<_>, Vec<_>) = batch.partition(Result::is_ok);
            refused += errors.len();
            let mut served = served.into_iter().flatten();
            survivors.extend(served.next());
            served.for_each(Chunk::free);
            assert!(source.held() <= 32 * KIB, "turn {turn}");
        }
        let stats = root.stats();
        assert_eq!((stats.held, stats.refusals as usize), (source.held(), refused));
        match plan.kind {
            Kind::AllocSet | Kind::Generation | Kind::Slab => assert_eq!(refused, 0),
            Kind::Bump => assert!(stats.free < stats.held / 2, "{stats:?}"),
        }
    }
}

#[test]
fn a_lowered_limit_refuses_only_growth() {
    for plan in kinds() {
        let (_source, root) = plan.limit(64 * KIB).start();
        let mut child = plan.child(&root);
        assert!(!child.set_limit(0), "it has no limit of its own");
        let kept = chunks(&child, 200, SLOT);
        let held = charged(&root);
        assert!(root.set_limit(KIB));
        assert_eq!(
            (fill(&child, SLOT).1, charged(&root), root.check()),
            (LimitExceeded, held, Ok(()))
        );
        assert_eq!(root.stats().limit.map(|it| (it.max, it.refusals)), Some((KIB, 1)));
        drop(kept);
        child.reset();
        assert!(root.set_limit(128 * KIB));
        fill(&child, SLOT);
        assert!((120 * KIB..=128 * KIB).contains(&charged(&root)));
    }
}

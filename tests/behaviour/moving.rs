//! Moving a child under another parent.

use crate::support::*;
use memcx::{AllocError, source::Arena};

#[test]
fn a_moved_subtree_outlives_its_old_parent_in_place() {
    for plan in kinds() {
        let (source, root) = plan.start();
        let (old, mut new) = (plan.child(&root), plan.child(&root));
        let drops = Drops::default();
        let child = plan.child(&old);
        let text: *const str = plan.child(&child).leak().alloc_str("parsed").unwrap();
        child.on_reset(drops.callback(1)).unwrap();
        source.traffic();
        let child = child.move_to(&new).unwrap();
        assert_eq!(source.traffic(), (0, 0));
        drop(old);
        // SAFETY: the chunk's context is a descendant of `child`, which is live.
        assert_eq!(unsafe { &*text }, "parsed");
        assert_eq!((drops.take(), root.check()), (vec![], Ok(())));
        child.leak();
        new.reset();
        assert_eq!((drops.take(), source.counts().blocks), (vec![1], 2));
    }
}

#[test]
fn a_child_can_move_to_its_own_parent() {
    for plan in kinds() {
        let (source, root) = plan.keeper(KIB).limit(2 * KIB).start();
        let _child = plan.keeper(KIB).child(&root).move_to(&root).unwrap();
        assert_eq!((charged(&root), root.check()), (source.held(), Ok(())));
    }
}

#[test]
fn two_roots_on_one_arena_do_not_trade_children() {
    for plan in kinds() {
        let mut memory = memory(16 * KIB);
        let arena: Arena = Arena::new(&mut memory);
        let [left, right] = [(); 2].map(|()| plan.root(&arena));
        let child = plan.child(&left).move_to(&right).unwrap_err();
        assert_eq!(child.alloc_str("still works").unwrap(), "still works");
        let contexts = [&left, &right].map(|root| root.report::<0>().total().contexts);
        assert_eq!(contexts, [2, 1]);
    }
}

#[test]
fn a_child_stays_on_its_side_of_child_in() {
    for plan in kinds() {
        let (source, root) = plan.start();
        let remote = plan.child_in(&root, source.clone()).unwrap();
        assert!(plan.child(&root).move_to(&remote).is_err());
        assert!(plan.child(&remote).move_to(&root).is_err());
        assert!(plan.child(&remote).move_to(&plan.child(&remote)).is_ok());
    }
}

#[test]
fn a_child_with_its_own_source_takes_it_along() {
    for plan in kinds() {
        let (_near, root) = plan.start();
        let (old, new) = (plan.child(&root), plan.limit(64 * KIB).child(&root));
        let far = Spy::new();
        let remote = plan.child_in(&old, far.clone()).unwrap().move_to(&new).unwrap();
        drop(old);
        chunks(&remote, 100, SLOT);
        assert_eq!(charged(&new), new.stats().held + far.held());
    }
}

#[test]
fn the_charge_moves_with_the_subtree() {
    for plan in kinds().map(|plan| plan.keeper(KIB)) {
        for inner in [plan, plan.limit(1 << 20)] {
            let (source, root) = plan.start();
            let [old, new] = [64, 16].map(|kib| plan.limit(kib * KIB).child(&root));
            let child = inner.child(&old);
            plan.child(plan.limit(8 * KIB).child(&child).leak()).leak();
            let child = child.move_to(&new).unwrap();
            assert_eq!((charged(&old), charged(&new)), (KIB, 4 * KIB));
            drop(old);
            assert_eq!(fill(&plan.child(&child), SLOT).1, AllocError::LimitExceeded);
            assert!(source.counts().peak <= 17 * KIB);

            let child = child.move_to(&root).unwrap();
            assert_eq!(charged(&new), KIB);
            drop(new);
            Chunk::new(&child, 100 * KIB, 8);
            assert_eq!(root.check(), Ok(()));
        }
    }
}

#[test]
fn a_child_from_outside_any_limit_is_charged_until_it_goes() {
    for plan in kinds().map(|plan| plan.keeper(KIB)) {
        let (_source, root) = plan.start();
        let limited = plan.limit(8 * KIB).child(&root);
        let child = plan.child(&root).move_to(&limited).unwrap();
        let grandchild = plan.child(&child);
        assert_eq!(charged(&limited), 3 * KIB);
        drop(grandchild);
        drop(child);
        assert_eq!(charged(&limited), KIB);
    }
}

#[test]
fn a_full_limit_refuses_a_subtree_and_then_a_megabyte() {
    for plan in kinds() {
        let (_source, root) = plan.start();
        let full = plan.keeper(2 * KIB).limit(2 * KIB).child(&root);
        let old = plan.keeper(KIB).limit(64 * KIB).child(&root);
        let child = plan.keeper(4 * KIB).child(&old).move_to(&full).unwrap_err();
        assert_eq!(full.alloc_layout(layout(1 << 20, 8)), Err(AllocError::LimitExceeded));
        assert_eq!((charged(&full), charged(&old)), (2 * KIB, 5 * KIB));
        drop(child);
        assert_eq!((charged(&old), root.check()), (KIB, Ok(())));
    }
}

#[test]
fn a_subtree_moves_if_it_fits_to_the_byte() {
    for plan in kinds().map(|plan| plan.keeper(KIB)) {
        for (limit, fits) in [(2 * KIB, true), (2 * KIB - 1, false)] {
            // The root's limit is full, and must not count the subtree twice.
            let (_source, root) = plan.limit(3 * KIB).start();
            let new = plan.limit(limit).child(&root);
            let moved = plan.child(&root).move_to(&new);
            assert_eq!(moved.is_ok(), fits);
            assert_eq!(
                root.stats().limit.map(|limit| (limit.held, limit.peak)),
                Some((3072, 3072))
            );
        }
    }
}

#[test]
fn a_context_that_has_moved_under_a_limit_makes_room_for_another_size() {
    let (_source, root) = Plan::new(Kind::AllocSet).start();
    let cache = Plan::new(Kind::AllocSet).limit(256 * KIB).child(&root);
    let moved = Plan::new(Kind::AllocSet).child(&root).move_to(&cache).unwrap();
    for size in [24, 2000, 100, 100 * KIB] {
        let live = fill(&moved, size).0;
        assert!(live.len() * cost(size) >= 100 * KIB, "{} of {size} bytes", live.len());
        live.into_iter().for_each(Chunk::free);
    }
}

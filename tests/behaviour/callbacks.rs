//! `manage` and `on_reset`.

use crate::support::*;
use memcx::{AllocError, AnyKind, Context, Root, testing::Failure};
use std::{cell::RefCell, rc::Rc};

thread_local!(static ANCESTOR: RefCell<Option<Rc<Root<Spy, AnyKind>>>> = const { RefCell::new(None) });

/// Runs `test` with a root that callbacks can reach through `ancestor`.
fn with_reachable_root(plan: Plan, test: impl FnOnce(&Context)) {
    let root = Rc::new(plan.start().1);
    ANCESTOR.set(Some(root.clone()));
    test(&root);
    ANCESTOR.take();
}

fn ancestor() -> Rc<Root<Spy, AnyKind>> {
    ANCESTOR.with_borrow(|root| root.clone().unwrap())
}

#[test]
fn children_go_first_and_then_the_newest_each_once() {
    for plan in kinds() {
        let (_source, mut root) = plan.start();
        let drops = Drops::default();
        for by_reset in [true, false] {
            let mut top = plan.child(&root);
            top.on_reset(drops.callback(6)).unwrap();
            let child = plan.child(&top).leak();
            child.manage(drops.item(3)).unwrap();
            plan.child(child).leak().on_reset(drops.callback(1)).unwrap();
            child.on_reset(drops.callback(2)).unwrap();
            top.manage(drops.item(0)).unwrap().number = 5;
            top.on_reset(drops.callback(4)).unwrap();
            assert_eq!(drops.take(), []);
            if by_reset {
                top.reset();
                assert_eq!(drops.take(), [1, 2, 3, 4, 5, 6]);
                top.reset();
            } else {
                drop(top);
                assert_eq!(drops.take(), [1, 2, 3, 4, 5, 6]);
            }
        }
        root.reset();
        assert_eq!(drops.take(), []);
    }
}

#[test]
fn managed_values_of_any_layout_are_whole_when_they_drop() {
    #[repr(align(256))]
    struct Wide([u8; 3000], #[expect(dead_code, reason = "only dropped")] Item);
    impl Drop for Wide {
        fn drop(&mut self) {
            assert!(self.0 == [7; 3000] && std::ptr::from_mut(self).is_aligned());
        }
    }
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).start();
        let drops = Drops::default();
        for number in (0..20).rev() {
            root.manage(Wide([7; 3000], drops.item(number))).unwrap();
            root.manage(()).unwrap();
        }
        drop(root);
        assert_eq!(drops.take(), Vec::from_iter(0..20));
    }
}

#[test]
fn on_failure_the_value_is_dropped_and_the_callback_is_not_called() {
    for plan in kinds() {
        let (source, root) = plan.keeper(0).start();
        source.fail(Failure::From(0));
        fill(&root, 8);
        let drops = Drops::default();
        let (captured, call) = (drops.item(2), drops.callback(99));
        assert_eq!(root.manage(drops.item(1)).unwrap_err(), AllocError::OutOfMemory);
        let refused = root.on_reset(move || {
            call();
            drop(captured);
        });
        assert_eq!((refused, drops.take()), (Err(AllocError::OutOfMemory), vec![1, 2]));
        drop(root);
        assert_eq!(drops.take(), []);
    }
}

/// Registers callbacks 1 to 4 in a context and its child. Number 2 panics.
fn plant(plan: Plan, cx: &Context, drops: &Drops) {
    cx.on_reset(drops.callback(4)).unwrap();
    let child = plan.child(cx).leak();
    child.on_reset(drops.callback(3)).unwrap();
    child.manage(drops.bomb(2)).unwrap();
    child.on_reset(drops.callback(1)).unwrap();
    chunks(child, 100, SLOT);
}

#[test]
fn a_reset_goes_on_after_a_panic() {
    for plan in kinds() {
        let (source, mut root) = plan.limit(1 << 20).start();
        let (drops, new) = (Drops::default(), root.stats());
        plant(plan, &root, &drops);
        must_unwind(|| root.reset());
        assert_eq!((drops.take(), root.check()), (vec![1, 2, 3, 4], Ok(())));
        assert_eq!(
            (root.stats().free, source.held(), charged(&root)),
            (new.free, new.held, new.held)
        );
    }
}

#[test]
fn a_childs_drop_goes_on_after_a_panic() {
    for plan in kinds() {
        let (source, root) = plan.start();
        let drops = Drops::default();
        let child = plan.child(&root);
        plant(plan, &child, &drops);
        must_unwind(|| drop(child));
        assert_eq!((drops.take(), root.check()), (vec![1, 2, 3, 4], Ok(())));
        assert_eq!(source.held(), root.stats().held);
    }
}

#[test]
fn a_roots_drop_goes_on_after_a_panic_and_still_wipes() {
    for plan in kinds() {
        let (source, root) = plan.flags(memcx::Flags::WIPE).start();
        source.record().unwiped = Some(0);
        let drops = Drops::default();
        plant(plan, &root, &drops);
        must_unwind(|| drop(root));
        assert_eq!((drops.take(), source.held()), (vec![1, 2, 3, 4], 0));
        assert_eq!(source.record().unwiped, Some(0));
    }
}

#[test]
fn a_forgotten_childs_callbacks_run_on_the_thread_that_has_the_root() {
    for plan in kinds() {
        let (source, root) = plan.start();
        let (sender, receiver) = std::sync::mpsc::channel();
        let child = plan.child(&root);
        child.on_reset(move || sender.send(std::thread::current().id()).unwrap()).unwrap();
        std::mem::forget(child);
        let worker = std::thread::spawn(move || drop(root));
        assert_eq!(receiver.recv(), Ok(worker.thread().id()));
        worker.join().unwrap();
        assert_eq!(source.held(), 0);
    }
}

#[test]
fn a_callback_can_add_callbacks_and_children_to_an_ancestor() {
    for plan in kinds() {
        let drops = Drops::default();
        with_reachable_root(plan, |root| {
            let mut child = plan.child(root);
            let inner = drops.clone();
            let adds = move || {
                let root = ancestor();
                root.on_reset(inner.callback(3)).unwrap();
                plan.child(&root).leak().on_reset(inner.callback(2)).unwrap();
                chunks(&root, 200, SLOT);
                drop(inner.item(1));
            };
            plan.child(&child).leak().on_reset(adds).unwrap();
            child.reset();
            drop(child);
            assert_eq!((drops.take(), root.check()), (vec![1], Ok(())));
        });
        assert_eq!(drops.take(), [2, 3]);
    }
}

#[test]
fn a_callback_sees_a_consistent_tree() {
    for plan in kinds() {
        with_reachable_root(plan.limit(1 << 20), |root| {
            let drops = Drops::default();
            let top = plan.child(root);
            let mut parent: &Context = &top;
            for _ in 0..3 {
                let drops = drops.clone();
                let inspects = move || {
                    let (root, total) = (ancestor(), ancestor().report::<8>().total());
                    assert_eq!((root.check(), total.held), (Ok(()), charged(&root)));
                    drop(drops.item(total.contexts));
                };
                parent = plan.child(parent).leak();
                parent.on_reset(inspects).unwrap();
                chunks(parent, 100, SLOT);
            }
            drop(top);
            assert_eq!(drops.take(), [5, 4, 3]);
        });
    }
}

#[test]
fn a_managed_root_is_deleted_with_its_owner() {
    for plan in kinds() {
        let (source, mut root) = plan.start();
        let inner = root.manage(plan.try_root(source.clone()).unwrap()).unwrap();
        chunks(inner, 100, SLOT);
        root.reset();
        assert_eq!(source.counts().blocks, 1);
    }
}

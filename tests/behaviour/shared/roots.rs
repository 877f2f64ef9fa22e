//! Private trees that have a line in a shared context's reports.

use super::{arena, assert_adds_up};
use crate::support::*;
use memcx::{AllocError, Config, Flags, Root, testing::conform};
use std::{mem, thread};

const NET: Config<memcx::AllocSet> = Config::alloc_set("net").keeper(KIB);

#[test]
fn the_line_has_what_the_whole_tree_was_lent() {
    for plan in kinds() {
        let (arena, source) = arena(256 * KIB);
        let net = Shared::new(source, NET.limit(32 * KIB));
        let mut root = plan.named("connection").id(7).root_in(&net).unwrap();
        holds();
        Chunk::new(&root, SLOT, 8);
        assert_eq!(holds(), 0);
        assert_eq!(fill(plan.child(&root).leak(), SLOT).1, AllocError::LimitExceeded);

        let (report, tree) = (net.report::<2>(), root.report::<0>().total());
        let [own, line] = report.entries() else { panic!("{report}") };
        assert_eq!((line.name, line.id, line.depth), ("connection", Some(7), 1));
        assert_eq!(line.kind, format!("{:?}", plan.kind));
        assert_eq!((line.stats.blocks, line.stats.held), (tree.blocks, tree.held));
        assert_eq!((own.stats.held, own.stats.refusals, line.stats.refusals), (KIB, 0, 1));
        assert!(tree.held > 30 * KIB && own.stats.limit.unwrap().refusals == 1, "{report}");
        assert_adds_up(&net, arena.usage().used);

        root.reset();
        let line = net.report::<2>().entries()[1].stats;
        assert_eq!((line.blocks, line.peak), (1, tree.held));
        thread::scope(|scope| _ = scope.spawn(move || drop(root)));
        assert_adds_up(&net, KIB);
    }
}

#[test]
fn a_tree_that_cannot_be_created_is_a_failure_of_its_lender() {
    let net = Shared::new(spy(), NET.limit(4 * KIB));
    assert_eq!(net.root(NET.keeper(4 * KIB)).err(), Some(AllocError::LimitExceeded));
    assert_eq!(net.root(NET.keeper(usize::MAX)).err(), Some(AllocError::TooLarge));
    assert_eq!((net.stats().refusals, net.stats().limit.unwrap().refusals), (2, 1));
    assert_adds_up(&net, KIB);
}

#[test]
fn dropping_a_context_deletes_its_forgotten_trees_and_no_others() {
    for plan in kinds() {
        let (source, drops) = (spy(), Drops::default());
        let top: &Shared = forever(Shared::new(source, NET));
        let bystander = plan.root_in(top).unwrap();
        let idle = source.0.held();
        let forget_in = |cx: &Shared| {
            for number in [1, 2] {
                let root = plan.root_in(cx).unwrap();
                plan.child(&root).leak().manage(drops.item(number)).unwrap();
                Chunk::new(&root, 20_000, 8);
                mem::forget(root);
            }
        };
        for cx in [plan.shared_child(top), plan.shared(source)] {
            forget_in(&cx);
            drop(Box::new(cx));
            assert_eq!(drops.take(), [2, 1]);
        }
        forget_in(&plan.spawn(top).unwrap());
        assert_eq!((drops.take(), source.0.held()), (vec![2, 1], idle));
        assert_adds_up(top, idle);
        drop(bystander);
    }
}

#[test]
fn a_callback_of_a_forgotten_tree_may_use_the_rest_of_the_family() {
    let source = spy();
    let top: &Shared = forever(Shared::new(source, NET));
    let (process, other) = (top.spawn(NET, "").unwrap(), top.spawn(NET, "").unwrap());
    let root = process.root(NET).unwrap();
    let callback = move || {
        drop((other, top.root(NET).unwrap()));
        assert_eq!((top.report::<2>().total().contexts, top.check()), (1, Ok(())));
    };
    root.on_reset(callback).unwrap();
    mem::forget(root);
    drop(process);
    assert_adds_up(top, KIB);
}

#[test]
fn its_source_keeps_the_contract_and_what_never_comes_back_stays_charged() {
    let (arena, source) = arena(4 * KIB * KIB);
    for flags in [Flags::empty(), Flags::WIPE] {
        let net = Shared::new(source, NET.flags(flags).limit(KIB * KIB));
        assert_eq!(conform(net.root(NET).unwrap().source()), Ok(()));
    }
    assert_all_free(arena.usage());

    let net = Shared::new(source, NET);
    let root = net.root(NET).unwrap();
    mem::forget(Root::with(root.source(), NET).unwrap());
    drop(root);
    assert_adds_up(&net, 2 * KIB);
}

#[test]
fn a_tree_inherits_wipe_and_its_list_grows_in_place() {
    let source = spy();
    let keys = Shared::new(source, NET.flags(Flags::WIPE));
    source.0.record().unwiped = Some(0);
    Chunk::new(&keys.root(NET).unwrap(), 20_000, 8);
    assert_eq!((source.0.traffic(), source.0.record().unwiped), ((3, 2), Some(0)));

    let (arena, source) = arena(128 * KIB);
    let net = Shared::new(source, NET.limit(64 * KIB));
    let root = net.root(NET).unwrap();
    let mut list = memcx::Vec::new_in(&root);
    while list.push(0_u8).is_ok() {}
    assert!(list.len() >= 56 * KIB, "{}", list.len());
    assert_adds_up(&net, arena.usage().used);
}

#[test]
fn reports_pass_trees_that_come_and_go_and_list_each_lasting_one_once() {
    let net = Shared::new(spy(), NET);
    let lasting = || net.root(Config::bump("lasting")).unwrap();
    let _older = lasting();
    let churn = || {
        GIVES_WAY.set(true);
        (0..1000).for_each(|_| drop([(); 3].map(|()| net.root(NET).unwrap())));
    };
    let watch = || {
        GIVES_WAY.set(true);
        for _ in 0..1000 {
            let report = net.report::<16>();
            assert_eq!(report.entries().iter().filter(|it| it.name == "lasting").count(), 1);
        }
    };
    thread::scope(|scope| _ = (scope.spawn(churn), [watch; 2].map(|watch| scope.spawn(watch))));
}

//! Shared contexts and the router. Miri reports a data race.

use crate::support::*;
use memcx::router::{Current, PerThread, Router, Slot};
use memcx::source::{Arena, Banks, Heap, StaticArena};
use memcx::{Config, Flags, shared, unsize};
use std::{alloc::System, fmt::Display, thread};

static SYSTEM: Outside<Heap<System>> = Outside(Heap::new(&System));

#[test]
fn threads_do_everything_at_once() {
    static ARENA: StaticArena<{ 32 * KIB }> = StaticArena::new();
    static SOURCE: Outside<&StaticArena<{ 32 * KIB }>> = Outside(&ARENA);
    for plan in kinds().map(|plan| plan.blocks(256, 1024)) {
        let top: &Shared = match plan.kind {
            Kind::AllocSet | Kind::Slab => forever(plan.shared(&SOURCE)),
            Kind::Bump | Kind::Generation => forever(plan.flags(Flags::WIPE).shared(&SYSTEM)),
        };
        bustle(plan.limit(8 * KIB), top, 2, 11, 1500);
        assert_eq!((top.stats().blocks, top.check()), (1, Ok(())));
    }
}

#[test]
fn threads_spawn_walk_and_drop_at_once() {
    for plan in kinds_of(&[Kind::AllocSet, Kind::Slab]).map(|plan| plan.sized(KIB)) {
        let top: &Shared = forever(plan.limit(12 * KIB).shared(&SYSTEM));
        bustle_spawned(plan.flags(Flags::WIPE), top, 2, 18, 1500);
        assert_eq!((in_subtree(top), top.check()), (KIB, Ok(())));
    }
}

/// Either may be the last, and then frees the parent while the other is still returning.
#[test]
fn two_threads_drop_the_handles_of_a_chain() {
    let plan = Plan::new(Kind::Bump).keeper(1);
    let top: &Shared = forever(plan.shared(&SYSTEM));
    for _ in 0..4 {
        let leaf = plan.spawn_below(&plan.spawn(top).unwrap()).unwrap();
        let other = leaf.clone();
        thread::scope(|scope| {
            scope.spawn(move || assert_eq!(other.label(), "test"));
            scope.spawn(|| top.report::<2>().total());
            drop(leaf);
        });
        assert_eq!(in_subtree(top), top.stats().held);
    }
}

#[test]
fn a_context_that_has_moved_deletes_a_forgotten_tree() {
    let (cx, drops) = (Shared::new(&SYSTEM, Config::alloc_set("net")), Drops::default());
    let root = cx.root(Config::bump("connection")).unwrap();
    root.manage(drops.item(1)).unwrap();
    Chunk::new(&root, 5000, 8);
    std::mem::forget(root);
    let moved = Box::new(cx);
    assert_eq!(moved.report::<2>().total().contexts, 2);
    drop(moved);
    assert_eq!(drops.take(), [1]);
}

#[test]
fn banks_are_added_while_another_thread_allocates() {
    static BANKS: Banks = Banks::new(256);
    let add = || BANKS.add(&mut forever(memory(4 * KIB))[..]).unwrap().usage().capacity;
    let use_up = || _ = memcx::Root::new(&BANKS, "user").unwrap().alloc([0_u8; 2000]);
    thread::scope(|scope| {
        scope.spawn(|| (add(), use_up()));
        assert!(add() >= 3 * KIB);
        use_up();
    });
}

#[test]
fn a_block_is_resized_while_another_thread_uses_its_neighbours() {
    let cx = Shared::new(&SYSTEM, Config::alloc_set("log").keeper(1).blocks(256, 256));
    let work = || {
        GIVES_WAY.set(true);
        let mut parcel = Parcel::new(&cx, 400, 8).unwrap();
        for size in [900, 2000, 1500] {
            parcel.resize(size, 8).unwrap();
        }
    };
    thread::scope(|scope| _ = [scope.spawn(work), scope.spawn(work)]);
    assert_eq!((cx.stats().blocks, cx.check()), (1, Ok(())));
}

#[test]
fn a_box_is_unsized_and_dropped_on_another_thread() {
    let cx = Shared::new(&SYSTEM, Config::alloc_set("net"));
    let shown: shared::Box<dyn Display + Send, _> = unsize!(shared::Box::new_in(7, &cx).unwrap());
    let text = thread::scope(|scope| scope.spawn(move || shown.to_string()).join());
    assert_eq!(text.unwrap(), "7");
}

/// Each thread lends a slot from its stack, and walks past the other's.
#[test]
fn threads_that_share_a_slot_do_not_race() {
    fn run(current: impl Current<Watchful> + Sync, is_in_both: bool) {
        let router = Router::new(&System, current);
        let values = || {
            let mut value = Routed::new(&router, 20, 16);
            for size in [300, 5000, 10] {
                thread::yield_now();
                value.resize(size);
            }
        };
        let scoped = || {
            let config = Config::alloc_set("parser").limit(4 * KIB);
            let cx: &Shared = forever(Shared::new(&SYSTEM, config));
            _ = router.scope(cx, values);
            assert!(cx.stats().held > 0 && cx.check().is_ok());
        };
        thread::scope(|scope| {
            scope.spawn(|| (0..3).for_each(|_| if is_in_both { scoped() } else { values() }));
            scoped();
        });
    }
    run(Slot::new(), true);
    run(PerThread, true);
    run(OneForAll(Slot::new()), false);
}

/// As for cores with no host. The slot is all that tells one of a context that the other has made.
struct OneForAll(Slot<Watchful>);

impl Current<Watchful> for OneForAll {
    fn with(&self, f: impl FnOnce(&Slot<Watchful>)) {
        f(&self.0);
    }
}

/// The mark in the owner's word must keep its provenance.
#[test]
fn a_secret_moves_between_owners() {
    let router: Router<_, _, Watchful> = Router::new(&System, Slot::new());
    let [keys, plain] = [Flags::WIPE, Flags::empty()].map(|flags| {
        &*forever(Shared::new(&SYSTEM, Config::alloc_set("cx").keeper(KIB).flags(flags)))
    });
    let mut value = router.scope(keys, || Routed::new(&router, 20, 16)).unwrap();
    router.scope(plain, || [50, 30].map(|size| value.resize(size))).unwrap();
    [70, 9].into_iter().for_each(|size| value.resize(size));
}

/// Its blocks are then inside its keeper, and their chunks must keep the provenance of the arena's `&mut`.
#[test]
fn a_router_may_serve_a_context_from_its_own_chunk() {
    static ROUTER: Router<System, Slot<Watchful>, Watchful> = Router::new(&System, Slot::new());
    let plan = Plan::new(Kind::AllocSet).keeper(8 * KIB).blocks(KIB, KIB);
    let root = &*forever(plan.try_root(Heap::new(&ROUTER)).unwrap());
    let arena: &Arena = forever(Arena::new(root.alloc_uninit_slice(7000).unwrap()));
    let scope: &Shared = forever(Shared::new(arena, Config::alloc_set("scope")));
    let work = || {
        for _ in 0..2 {
            [(); 8].map(|()| Chunk::new(root, 200, 8)).into_iter().for_each(Chunk::free);
            assert!(root.stats().blocks > 1);
            root.trim();
        }
    };
    assert_eq!(ROUTER.scope(scope, work), Ok(()));
}

//! Contexts that are made at run time: their life, their locks and their charges.

use super::{arena, assert_adds_up};
use crate::support::*;
use memcx::lock::{Lock, Spin};
use memcx::source::{Malloc, Pages};
use memcx::testing::{Failure, conform};
use memcx::{AllocError, BlockSource, Config, Data, Flags, Owned, Root, SharedContext, shared};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{alloc::Layout, mem, ptr::NonNull, sync::OnceLock, thread};

const PLAIN: Config<memcx::AllocSet> = Config::alloc_set("cx");

fn top_on<S: BlockSource + Sync>(source: &'static S) -> &'static Shared {
    let top = forever(Shared::new(source, Config::alloc_set("top").keeper(KIB)));
    top.init().unwrap();
    top
}

fn labels(cx: &Shared) -> Vec<String> {
    cx.children().map(|child| child.label().to_owned()).collect()
}

#[test]
fn creation_takes_one_request_whatever_the_label() {
    let source = spy();
    let top = top_on(source);
    assert_eq!(size_of::<Option<Spawned>>(), size_of::<usize>());
    for label in [String::new(), "zürich\n".into(), "x".repeat(100_000)] {
        source.0.traffic();
        let cx = top.spawn(PLAIN.id(7), &label).unwrap();
        assert_eq!(source.0.traffic(), (1, 0));
        drop(Parcel::new(&cx, SLOT, 8).unwrap());
        assert_eq!((cx.label(), cx.name(), cx.id()), (&*label, "cx", Some(7)));
        assert_adds_up(top, source.0.held());
    }
    assert_adds_up(top, KIB);
}

#[test]
fn a_failure_to_spawn_names_its_cause_and_loses_nothing() {
    let source = spy();
    let top = top_on(source);
    let container = top.spawn(PLAIN.keeper(KIB).limit(4 * KIB), "container").unwrap();
    let spawn = |config: Config<_>| container.spawn(config, "process").err();
    assert_eq!(spawn(PLAIN.keeper(4 * KIB)), Some(AllocError::LimitExceeded));
    assert_eq!(spawn(PLAIN.limit(16)), Some(AllocError::LimitExceeded));
    assert_eq!(spawn(PLAIN.keeper(usize::MAX)), Some(AllocError::TooLarge));
    source.0.fail(Failure::From(0));
    assert_eq!(spawn(PLAIN), Some(AllocError::OutOfMemory));
    let stats = container.stats();
    assert_eq!((stats.refusals, stats.limit.unwrap().refusals), (4, 1));
    assert_eq!(stats.limit.unwrap().peak, KIB);
    assert_adds_up(top, 2 * KIB);
    drop(container);
    assert_adds_up(top, KIB);
}

#[test]
fn each_handle_and_each_child_keeps_a_context() {
    for plan in kinds() {
        let source = spy();
        let top = top_on(source);
        let container = plan.named("container").spawn(top).unwrap();
        let process = plan.named("process").spawn_below(&container).unwrap();
        let page = process.clone();
        for size in [SLOT, 3000, 100_000] {
            mem::forget(Parcel::new(&process, size, 8).unwrap());
        }
        drop((container, process));
        assert_eq!(
            (labels(top), labels(&top.children().next().unwrap())),
            (vec!["container".into()], vec!["process".into()])
        );
        assert_adds_up(top, source.0.held());
        thread::spawn(move || drop(page)).join().unwrap();
        assert_eq!((top.children().count(), source.0.held()), (0, KIB));
        assert_adds_up(top, KIB);
    }
}

#[test]
fn the_nearest_limit_without_room_refuses_and_the_neighbours_keep_theirs() {
    for plan in kinds() {
        let (arena, source) = arena(256 * KIB);
        let top = top_on(source);
        let [web, db] = [(); 2].map(|()| plan.limit(32 * KIB).spawn(top).unwrap());
        let [small, large] = [8, 64].map(|kib| plan.limit(kib * KIB).spawn_below(&web).unwrap());
        let refusals = || [&small, &large, &web].map(|cx| cx.stats().limit.unwrap().refusals);
        let (first, error) = fill_shared(&small, SLOT);
        assert_eq!((error, refusals()), (AllocError::LimitExceeded, [1, 0, 0]));
        let (second, error) = fill_shared(&large, SLOT);
        assert_eq!((error, refusals()), (AllocError::LimitExceeded, [1, 0, 1]));
        let limit = web.stats().limit.unwrap();
        assert!(limit.held > 31 * KIB && limit.peak <= 32 * KIB, "{limit:?}");
        drop(Parcel::new(&db, 24 * KIB, 8).unwrap());
        assert_adds_up(top, arena.usage().used);
        drop((first, second));
    }
}

#[test]
fn a_chunk_takes_only_its_own_lock() {
    static HOLDS: AtomicUsize = AtomicUsize::new(0);
    static LAST: AtomicUsize = AtomicUsize::new(0);
    /// It notes its address, and needs a line of the cache to itself.
    #[repr(align(64))]
    struct Named(Spin);
    // SAFETY: it forwards to another lock.
    unsafe impl Lock for Named {
        const INIT: Self = Self(Spin::INIT);

        fn with<T>(&self, f: impl FnOnce() -> T) -> T {
            HOLDS.fetch_add(1, Relaxed);
            LAST.store(std::ptr::from_ref(self).addr(), Relaxed);
            self.0.with(f)
        }
    }

    static TOP: SharedContext<Named> = SharedContext::new(&Malloc, PLAIN);
    let spawned = [(); 2].map(|()| TOP.spawn(PLAIN, "odd length").unwrap());
    let locks = [&TOP, &spawned[0], &spawned[1]].map(|cx| {
        HOLDS.store(0, Relaxed);
        drop(shared::Box::new_in(7, cx).unwrap());
        assert_eq!((HOLDS.load(Relaxed), LAST.load(Relaxed) % 64), (2, 0));
        LAST.load(Relaxed)
    });
    assert!(locks[0] != locks[1] && locks[1] != locks[2] && locks[0] != locks[2]);
}

#[test]
fn the_ancestors_pay_before_a_block_is_taken_and_until_it_is_back() {
    /// Notes the most that it has had out beyond what `top` is charged.
    struct Auditor {
        spy: Spy,
        top: OnceLock<&'static Shared>,
        uncharged: AtomicUsize,
    }
    impl Auditor {
        fn audit(&self) {
            let Some(top) = self.top.get() else { return };
            self.uncharged.fetch_max(self.spy.held().saturating_sub(in_subtree(top)), Relaxed);
        }
    }
    // SAFETY: the blocks are the spy's.
    unsafe impl BlockSource for Auditor {
        fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
            self.spy.acquire(layout).inspect(|_| self.audit())
        }

        unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
            self.audit();
            // SAFETY: the contract is the same.
            unsafe { self.spy.release(block, layout) }
        }
    }

    let auditor = Auditor { spy: Spy::new(), top: OnceLock::new(), uncharged: 0.into() };
    let source = &*forever(auditor);
    let top = top_on(source);
    source.top.get_or_init(|| top).set_limit(100 * KIB);
    for plan in kinds() {
        let process = plan.spawn_below(&plan.spawn(top).unwrap()).unwrap();
        drop(fill_shared(&process, 1000));
        Chunk::new(&plan.root_in(&process).unwrap(), 20_000, 8);
        while process.alloc_layout(layout(SLOT, 8)).is_ok() {}
    }
    assert_eq!((source.uncharged.load(Relaxed), source.spy.held()), (0, KIB));
    assert!(source.spy.counts().peak > 90 * KIB);
}

#[test]
fn a_block_that_the_source_rounds_past_a_limit_above_goes_back() {
    let pages: &Pages = forever(Pages::new(&mut forever(memory(128 * KIB))[..], 4096).unwrap());
    let top = top_on(pages);
    let container = top.spawn(PLAIN.limit(3 * 4096 + 4000), "container").unwrap();
    let process = container.spawn(PLAIN, "process").unwrap();
    let (parcels, error) = fill_shared(&process, 100);
    assert_eq!((error, pages.usage().used), (AllocError::LimitExceeded, 4 * 4096));
    assert_eq!(container.stats().limit.map(|it| (it.peak, it.refusals)), Some((3 * 4096, 1)));
    assert_adds_up(top, 4 * 4096);
    drop(parcels);
}

#[test]
fn a_list_grows_in_place_up_to_a_limit_above() {
    let (arena, source) = arena(128 * KIB);
    let top = top_on(source);
    let process = top.spawn(PLAIN.limit(64 * KIB), "").unwrap().spawn(PLAIN, "").unwrap();
    let mut list = shared::Vec::new_in(&process);
    while list.push(0_u8).is_ok() {}
    assert!(list.len() >= 56 * KIB && arena.usage().peak <= 65 * KIB, "{}", list.len());
    list.truncate(100);
    list.shrink_to_fit().unwrap();
    assert!(arena.usage().used < 4 * KIB);
    assert_adds_up(top, arena.usage().used);
}

#[test]
fn a_handle_keeps_the_contract_of_a_source() {
    let (arena, source) = arena(4 * KIB * KIB);
    let top = top_on(source);
    for flags in [Flags::empty(), Flags::WIPE] {
        let container = top.spawn(PLAIN.flags(flags).limit(KIB * KIB), "").unwrap();
        assert_eq!(conform(container.spawn(PLAIN, "").unwrap()), Ok(()));
    }
    assert_adds_up(top, arena.usage().used);
    assert_eq!(arena.usage().used, KIB);
}

#[test]
fn a_block_that_never_comes_back_stays_charged_above() {
    let (arena, source) = arena(64 * KIB);
    let top = top_on(source);
    let process = top.spawn(PLAIN, "").unwrap().spawn(PLAIN, "").unwrap();
    process.acquire(layout(3000, 8)).unwrap();
    drop(process);
    assert_eq!((top.stats().blocks, arena.usage().used), (2, KIB + 3000));
    assert_adds_up(top, KIB + 3000);
}

#[test]
fn wipe_is_inherited_and_covers_the_label() {
    let source = spy();
    let container = top_on(source).spawn(PLAIN.flags(Flags::WIPE), "").unwrap();
    let process = container.spawn(PLAIN, "--password hunter2").unwrap();
    mem::forget([SLOT, 20_000].map(|size| Parcel::new(&process, size, 8).unwrap()));
    source.0.record().unwiped = Some(0);
    source.0.traffic();
    drop(process);
    assert_eq!((source.0.traffic().1, source.0.record().unwiped), (2, Some(0)));
}

#[test]
fn data_that_owns_its_context_is_dropped_first() {
    struct Files;
    impl Data for Files {
        type Of<'cx> = shared::Vec<'cx, Item, Watchful>;
    }

    let (source, drops) = (spy(), Drops::default());
    let top = top_on(source);
    let spawn = || top.spawn(PLAIN, "process").unwrap();
    let new = Owned::<_, Files>::new(spawn(), |cx| Ok::<_, AllocError>(shared::Vec::new_in(cx)));
    let mut files = new.unwrap();
    files.with_mut(|_, files| files.push(drops.item(1))).unwrap();
    let root = Root::new(spawn(), "request").unwrap();
    root.manage(drops.item(2)).unwrap();
    let mut map = hashbrown::HashMap::new_in(spawn());
    map.insert(0, drops.item(3));
    assert_eq!(top.children().count(), 3);
    thread::spawn(move || drop((files, root, map))).join().unwrap();
    assert_eq!((drops.take(), source.0.held()), (vec![1, 2, 3], KIB));
}

#[test]
fn children_are_the_nearest_spawned_contexts_and_a_walk_survives_their_end() {
    let top = top_on(spy());
    let [user, other] = [(); 2].map(|()| &*forever(top.child(PLAIN)));
    let parents = [("a", user), ("b", other), ("c", top), ("d", user), ("e", user)];
    let mut handles = parents.map(|(label, parent)| parent.spawn(PLAIN, label).ok());
    let nested = handles[0].as_ref().unwrap().spawn(PLAIN, "nested").unwrap();
    assert_eq!(labels(top), ["e", "d", "c", "b", "a"]);
    assert_eq!(labels(user), ["e", "d", "a"]);
    assert!(user.covers(&nested) && !other.covers(&nested) && !nested.covers(user));

    let mut walk = user.children();
    let yielded = walk.next().unwrap();
    (handles[3], handles[4]) = (None, None);
    drop(yielded);
    assert_eq!(labels(user), ["d", "a"], "the walk has the next handle, and not the last");
    assert_eq!(walk.map(|child| child.label().to_owned()).collect::<Vec<_>>(), ["d", "a"]);
    assert_eq!(labels(user), ["a"]);
}

#[test]
fn a_chain_is_made_walked_and_dropped_in_a_small_stack() {
    // Each block takes a step for each ancestor, which is slow without optimisation.
    let depth = if cfg!(debug_assertions) { 1000 } else { 10_000 };
    static TOP: SharedContext = SharedContext::new(&Malloc, PLAIN.keeper(KIB));
    let work = move || {
        let mut leaf = TOP.spawn(PLAIN.keeper(1), "").unwrap();
        for _ in 1..depth {
            leaf = leaf.spawn(PLAIN.keeper(1), "").unwrap();
        }
        drop(shared::Box::new_in([0_u8; 500], &leaf).unwrap());
        TOP.trim();
        assert_eq!((TOP.report::<2>().total().contexts, TOP.check()), (depth + 1, Ok(())));
    };
    thread::Builder::new().stack_size(64 * KIB).spawn(work).unwrap().join().unwrap();
    assert_eq!(TOP.stats().limit.unwrap().held, KIB);
}

#[test]
fn evicting_most_small_objects_returns_most_of_their_pages() {
    for plan in kinds_of(&[Kind::AllocSet, Kind::Slab]).map(|plan| plan.slot(256, 8)) {
        let memory = &mut forever(memory(8 * KIB * KIB))[..];
        let pages: &Pages = forever(Pages::new(memory, 4096).unwrap());
        let cache = plan.spawn(top_on(pages)).unwrap();
        let mut objects: Vec<_> =
            (0..20_000).map(|_| Parcel::new(&cache, 256, 8).unwrap()).collect();
        let full = pages.usage().used;
        fastrand::Rng::with_seed(3).shuffle(&mut objects);
        objects.truncate(200);
        assert!(pages.usage().used < full / 5, "{} of {full}", pages.usage().used);
    }
}

#[test]
fn threads_spawn_fill_walk_and_drop_at_once() {
    for plan in kinds() {
        let (arena, source) = arena(256 * KIB);
        let top = top_on(source);
        top.set_limit(16 * KIB);
        bustle_spawned(plan.limit(12 * KIB), top, 4, 3000, 6000);
        assert!(arena.usage().peak <= 16 * KIB, "{:?}", arena.usage());
        assert!(top.stats().limit.unwrap().refusals > 0);
        assert_eq!(arena.usage().used, KIB);
        assert_adds_up(top, KIB);
    }
}

#[test]
fn a_race_refuses_nobody_while_the_container_has_room() {
    let pages: &Pages = forever(Pages::new(&mut forever(memory(KIB * KIB))[..], 4096).unwrap());
    let container = top_on(pages).spawn(PLAIN.limit(4096 + 4 * 12 * 4096), "").unwrap();
    let work = || {
        GIVES_WAY.set(true);
        for _ in 0..100 {
            let process = container.spawn(PLAIN, "").unwrap();
            (0..11).for_each(|_| mem::forget(Parcel::new(&process, 3000, 8).unwrap()));
        }
    };
    thread::scope(|scope| _ = [(); 4].map(|()| scope.spawn(work)));
    assert_eq!(container.stats().limit.map(|it| (it.held, it.refusals)), Some((4096, 0)));
}

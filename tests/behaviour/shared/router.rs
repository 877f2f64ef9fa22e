//! The router, by direct calls. `tests/clients` has it as the global allocator.

use super::arena;
use crate::support::*;
use memcx::lock::{CriticalSection, DefaultLock, Lock, Spin};
use memcx::router::{Current, PerThread, Router, Slot};
use memcx::{AllocError, Config, SharedContext, source::Heap, testing::Failure};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, process::Command, slice, sync::Barrier, thread};

type Routes<C = Slot<Watchful>> = Router<Shared, C, Watchful>;

/// A router, its heap, and a context with a limit of 16 KiB.
fn set_up() -> (Routes, &'static Shared, &'static Shared) {
    let heap: &Shared = forever(Shared::new(arena(256 * KIB).1, Config::alloc_set("heap")));
    (Router::new(heap, Slot::new()), heap, budget())
}

fn budget() -> &'static Shared {
    forever(Shared::new(arena(64 * KIB).1, Config::alloc_set("budget").limit(16 * KIB)))
}

/// The whole KiB that are in use.
fn kib<L: Lock>(cx: &SharedContext<L>) -> usize {
    cx.trim();
    (cx.stats().held - cx.stats().free) / KIB
}

#[test]
fn a_value_is_charged_to_its_scope_and_may_outlive_it() {
    let (router, heap, cx) = set_up();
    let outside = Routed::new(&router, 5 * KIB, 8);
    let inside =
        router.scope(cx, || [1, 2, 64, 4096].map(|align| Routed::new(&router, 1001, align)));
    assert_eq!((kib(heap), kib(cx)), (5, 4));
    router.scope(cx, || drop(outside)).unwrap();
    thread::scope(|scope| _ = scope.spawn(|| drop(inside.unwrap())));
    assert_eq!((kib(heap), kib(cx)), (0, 0));
}

#[test]
fn growth_moves_a_value_to_the_current_scope_and_shrinking_does_not() {
    let ((router, heap, first), second) = (set_up(), budget());
    let mut value = Routed::new(&router, KIB, 16);
    let steps = [
        (Some(first), 2, [0, 2, 0]),
        (Some(first), 9, [0, 9, 0]),
        (Some(second), 7, [0, 7, 0]),
        (None, 5, [0, 5, 0]),
        (Some(second), 6, [0, 0, 6]),
        (None, 8, [8, 0, 0]),
        (Some(first), 3, [3, 0, 0]),
    ];
    for (scope, size, expected) in steps {
        match scope {
            Some(cx) => router.scope(cx, || value.resize(size * KIB)).unwrap(),
            None => value.resize(size * KIB),
        }
        assert_eq!([heap, first, second].map(kib), expected, "at {size} KiB");
    }
}

#[test]
fn a_refused_request_spills_and_its_scope_drops_the_result() {
    let (router, heap, cx) = set_up();
    for grows in [false, true] {
        let result = router.scope(cx, || {
            let mut value = Routed::new(&router, if grows { KIB } else { 20 * KIB }, 8);
            assert_eq!(router.status().is_ok(), grows);
            value.resize(30 * KIB);
            value.resize(40 * KIB);
            assert_eq!((kib(heap), kib(cx)), (40, 0));
            assert_eq!(router.status(), Err(AllocError::LimitExceeded));
            value
        });
        assert_eq!((result.err(), kib(heap)), (Some(AllocError::LimitExceeded), 0));
        assert_eq!(router.status(), Ok(()));
        assert!(router.scope(cx, || Routed::new(&router, 8 * KIB, 8)).is_ok());
    }
}

#[test]
fn a_request_that_nothing_can_serve_is_null_and_refuses_the_scope() {
    let (router, _, cx) = set_up();
    let sizes = [isize::MAX as usize, isize::MAX as usize / 2];
    for (size, error) in sizes.into_iter().zip([AllocError::TooLarge, AllocError::LimitExceeded]) {
        // SAFETY: the size is not zero.
        let refused = || assert!(unsafe { router.alloc(layout(size, 1)) }.is_null());
        assert_eq!(router.scope(cx, refused), Err(error));
        refused();
        assert_eq!(router.status(), Ok(()));
    }
}

/// Counts the requests for zeroed memory, and soils all other.
#[derive(Default)]
struct Calloc(AtomicUsize);

// SAFETY: it forwards to `System`.
unsafe impl GlobalAlloc for Calloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the contract is the same, and the tests ask for little.
        unsafe {
            let block = System.alloc(layout);
            block.write_bytes(0xFF, layout.size());
            block
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(1, Relaxed);
        // SAFETY: the contract is the same.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is `System`'s.
        unsafe { System.dealloc(block, layout) }
    }
}

#[test]
fn the_heap_zeroes_what_it_serves_and_the_router_the_rest() {
    let heap: &Calloc = forever(Calloc::default());
    let router: Router<_, _, Watchful> = Router::new(heap, Slot::new());
    let config = Config::alloc_set("budget").limit(16 * KIB);
    let cx: &Shared = forever(Shared::new(forever(Heap::new(heap)), config));
    // SAFETY: the value has this layout, whose size is not zero, and is freed once.
    let zeroed_by_heap = |size| unsafe {
        let value = router.alloc_zeroed(layout(size, 16));
        assert!(slice::from_raw_parts(value, size).iter().all(|&byte| byte == 0));
        router.dealloc(value, layout(size, 16));
        heap.0.swap(0, Relaxed)
    };
    assert_eq!(zeroed_by_heap(101), 1);
    assert_eq!(router.scope(cx, || [1, 101, 5 * KIB].map(zeroed_by_heap)), Ok([0; 3]));
    assert!(router.scope(cx, || assert_eq!(zeroed_by_heap(20 * KIB), 1)).is_err());
}

#[test]
fn scopes_nest_and_each_has_its_own_status() {
    let ((router, _, outer), inner) = (set_up(), budget());
    let overrun = || drop(Routed::new(&router, 20 * KIB, 8));
    let value = router.scope(outer, || {
        assert!(router.scope(inner, overrun).is_err());
        must_unwind(|| _ = router.scope(inner, blow_up));
        Routed::new(&router, 3 * KIB, 8)
    });
    assert_eq!((value.is_ok(), kib(outer), kib(inner)), (true, 3, 0));
    let result = router.scope(outer, || {
        overrun();
        assert_eq!(router.scope(inner, || router.status()), Ok(Ok(())));
    });
    assert_eq!(result, Err(AllocError::LimitExceeded));
}

#[test]
fn a_scope_whose_context_cannot_be_created_does_not_run() {
    let ((router, ..), source) = (set_up(), spy());
    let cx: &Shared = forever(Shared::new(source, Config::bump("late")));
    source.0.fail(Failure::From(0));
    assert_eq!(router.scope(cx, || unreachable!()), Err(AllocError::OutOfMemory));
}

#[test]
fn a_scopes_source_may_be_the_router() {
    static ROUTER: Router<System, Slot<Watchful>, Watchful> = Router::new(&System, Slot::new());
    static SOURCE: Heap<Router<System, Slot<Watchful>, Watchful>> = Heap::new(&ROUTER);
    static OUTER: Shared = Shared::new(&SOURCE, Config::alloc_set("outer"));
    static INNER: Shared = Shared::new(&SOURCE, Config::alloc_set("inner"));

    let work = || {
        let mut value = Routed::new(&ROUTER, 100 * KIB, 8);
        value.resize(200 * KIB);
        value
    };
    let mut value = ROUTER.scope(&OUTER, || ROUTER.scope(&INNER, work)).unwrap().unwrap();
    assert_eq!((kib(&OUTER), kib(&INNER)), (0, 200));
    ROUTER.scope(&OUTER, || value.resize(150 * KIB)).unwrap();
    assert_eq!((kib(&OUTER), kib(&INNER)), (0, 150));
}

/// A context of 16 KiB with any lock.
fn budget_with<L: Lock>() -> &'static SharedContext<L> {
    static SOURCE: Heap<System> = Heap::new(&System);
    forever(SharedContext::new(&SOURCE, Config::alloc_set("budget").limit(16 * KIB)))
}

/// Three threads open scopes in turn, allocate while all are open, and end them in each order.
fn keeps_threads_apart<L: Lock + Sync + 'static>(current: impl Current<L> + Sync) {
    let router = Router::new(&System, current);
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let step = Barrier::new(4);
        let wait = |steps| (0..steps).for_each(|_| _ = step.wait());
        let run = |turn: usize, size| {
            let cx = budget_with::<L>();
            wait(turn);
            let value = router.scope(cx, || {
                wait(3 - turn);
                let value = Routed::new(&router, size * KIB, 8);
                wait(1 + order[turn]);
                value
            });
            wait(3 - order[turn]);
            (value.map(|_value| kib(cx)), router.status())
        };
        let results = thread::scope(|threads| {
            let started = [(0, 20), (1, 3), (2, 5)]
                .map(|(turn, size)| threads.spawn(move || run(turn, size)));
            wait(3);
            let outside = (Routed::new(&router, 20 * KIB, 8), router.status());
            wait(4);
            assert_eq!(outside.1, Ok(()));
            started.map(|thread| thread.join().unwrap())
        });
        let expected = [Err(AllocError::LimitExceeded), Ok(3), Ok(5)];
        assert_eq!(results, expected.map(|result| (result, Ok(()))), "{order:?}");
    }
}

struct Wrapper<C>(C);

impl<L: Lock + 'static, C: Current<L>> Current<L> for Wrapper<C> {
    fn with(&self, f: impl FnOnce(&Slot<L>)) {
        self.0.with(f);
    }

    fn around_scope<R>(&self, scope: impl FnOnce() -> R) -> R {
        self.0.around_scope(scope)
    }
}

#[test]
fn each_thread_has_its_own_scope() {
    keeps_threads_apart::<DefaultLock>(Slot::new());
    keeps_threads_apart::<DefaultLock>(PerThread);
    keeps_threads_apart::<Watchful>(Wrapper(Slot::new()));
    keeps_threads_apart::<Watchful>(Wrapper(PerThread));
    keeps_threads_apart::<CriticalSection>(PerThread);
}

#[test]
fn a_thread_has_a_scope_for_each_lock() {
    fn inside<L: Lock + Sync + 'static>(size: usize, nested: impl FnOnce()) {
        let (router, cx) = (Router::new(&System, PerThread), budget_with::<L>());
        must_unwind(|| _ = router.scope(cx, blow_up));
        let value = router.scope(cx, || {
            nested();
            Routed::new(&router, size * KIB, 8)
        });
        assert_eq!(value.map(|_value| kib(cx)).ok(), (size < 16).then_some(size));
    }
    inside::<Spin>(2, || {
        inside::<DefaultLock>(3, || inside::<Watchful>(20, || inside::<Spin>(4, || ())));
    });
}

#[test]
fn a_scope_of_one_slot_is_no_scope_of_another() {
    let ((first, _, cx), (second, heap, _)) = (set_up(), set_up());
    let value = first.scope(cx, || Routed::new(&second, 20 * KIB, 8));
    assert_eq!((value.is_ok(), kib(heap), kib(cx)), (true, 20, 0));
}

/// It does not forward `around_scope`.
struct Plain<C>(C);

impl<C: Current> Current for Plain<C> {
    fn with(&self, f: impl FnOnce(&Slot)) {
        self.0.with(f);
    }
}

#[test]
fn a_current_that_forwards_only_with_still_has_scopes() {
    fn overruns(current: impl Current) -> bool {
        let router = Router::new(&System, Plain(current));
        router.scope(budget_with(), || Routed::new(&router, 20 * KIB, 8)).is_err()
    }
    assert!(overruns(Slot::new()) && overruns(PerThread));
}

struct Absent;

impl Current<Watchful> for Absent {
    fn with(&self, _: impl FnOnce(&Slot<Watchful>)) {}
}

#[test]
fn with_no_slot_the_heap_serves() {
    let (_, heap, cx) = set_up();
    let router: Routes<Absent> = Router::new(heap, Absent);
    let value = router.scope(cx, || Routed::new(&router, 20 * KIB, 8));
    assert_eq!((value.is_ok(), kib(heap), kib(cx)), (true, 20, 0));
}

struct Panicky;

impl Current for Panicky {
    fn with(&self, _: impl FnOnce(&Slot)) {
        blow_up();
    }
}

/// It runs itself again, to see the process end.
#[test]
#[cfg_attr(miri, ignore = "starts a process")]
fn a_current_that_panics_aborts_and_does_not_unwind() {
    if env::var_os("MEMCX_PANICKY").is_some() {
        let router = Router::new(&System, Panicky);
        // SAFETY: the size is not zero.
        return must_unwind(|| _ = unsafe { router.alloc(layout(8, 8)) });
    }
    let name = thread::current().name().unwrap().to_owned();
    let mut again = Command::new(env::current_exe().unwrap());
    let output = again.args([&name, "--exact", "--nocapture"]).env("MEMCX_PANICKY", "").output();
    let errors = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(errors.contains("cannot unwind"), "{errors}");
}

#[test]
fn creation_ends_when_getting_the_keeper_is_what_fills_the_limit() {
    static ROUTER: Router<System, Slot<Watchful>, Watchful> = Router::new(&System, Slot::new());
    static SOURCE: Heap<Router<System, Slot<Watchful>, Watchful>> = Heap::new(&ROUTER);
    static TOP: Shared = Shared::new(&SOURCE, Config::alloc_set("top").keeper(KIB).limit(32 * KIB));
    static PAYER: Shared = TOP.child(Config::alloc_set("payer").keeper(KIB));
    static LARGE: Shared = TOP.child(Config::alloc_set("large").keeper(16 * KIB));

    assert_eq!(ROUTER.scope(&PAYER, || LARGE.init()), Ok(Err(AllocError::LimitExceeded)));
}

//! A scope that bounds its spill.

use super::arena;
use crate::support::*;
use memcx::router::{Router, Slot};
use memcx::{AllocError::LimitExceeded, Config, Flags};
use std::alloc::GlobalAlloc;

type Routes = Router<Shared, Slot<Watchful>, Watchful>;

/// A router, its heap of 64 KiB, and a context of 2 KiB.
fn set_up(flags: Flags) -> (Routes, &'static Shared, &'static Shared) {
    let heap: &Shared = forever(Shared::new(arena(64 * KIB).1, Config::alloc_set("heap")));
    let config = Config::alloc_set("budget").limit(2 * KIB).flags(flags);
    (Router::new(heap, Slot::new()), heap, forever(Shared::new(spy(), config)))
}

/// Whether each way to get this much is granted. It keeps none of it.
fn grants(router: &Routes, size: usize) -> [bool; 3] {
    let (small, large) = (layout(8, 8), layout(size, 8));
    // SAFETY: no size is zero, and each allocation is freed with the layout that it last had.
    unsafe {
        let free_if_granted = |ptr: *mut u8| {
            if !ptr.is_null() {
                router.dealloc(ptr, large);
            }
            !ptr.is_null()
        };
        let old = router.alloc(small);
        let grows = free_if_granted(router.realloc(old, small, size));
        if !grows {
            router.dealloc(old, small);
        }
        [free_if_granted(router.alloc(large)), free_if_granted(router.alloc_zeroed(large)), grows]
    }
}

#[test]
fn past_the_bound_a_request_gets_null() {
    for flags in [Flags::empty(), Flags::WIPE] {
        let (router, heap, cx) = set_up(flags);
        let result = router.scope_within(cx, 8 * KIB, || {
            assert_eq!(grants(&router, 8 * KIB + 1), [false; 3]);
            assert_eq!(heap.stats().peak, 0, "the heap is not even asked");
            let held = Routed::new(&router, 5 * KIB, 8);
            assert_eq!(grants(&router, 4 * KIB), [false; 3]);
            drop(held);
            (0..100).for_each(|_| assert_eq!(grants(&router, 8 * KIB - 16), [true; 3]));
        });
        assert_eq!((result, grants(&router, 30 * KIB)), (Err(LimitExceeded), [true; 3]));
    }
}

#[test]
fn what_fits_the_budget_needs_no_spill() {
    let (router, _, cx) = set_up(Flags::empty());
    assert_eq!(router.scope_within(cx, 0, || grants(&router, 500)), Ok([true; 3]));
    let refused = || assert_eq!(grants(&router, 3000), [false; 3]);
    assert_eq!(router.scope_within(cx, 0, refused), Err(LimitExceeded));
}

#[test]
fn a_spilled_value_counts_by_the_size_that_it_has_now() {
    let (router, _, cx) = set_up(Flags::empty());
    let result = router.scope_within(cx, 10 * KIB, || {
        let mut list = Routed::new(&router, 3 * KIB, 8);
        (4..10).for_each(|kib| list.resize(kib * KIB));
        assert_eq!(grants(&router, 3 * KIB), [false; 3]);
        list.resize(5 * KIB);
        assert_eq!((grants(&router, 4 * KIB), grants(&router, 6 * KIB)), ([true; 3], [false; 3]));
    });
    assert_eq!(result, Err(LimitExceeded));
}

#[test]
fn what_the_heap_refuses_does_not_count_and_an_inner_scope_has_its_own_bound() {
    let (router, _, cx) = set_up(Flags::empty());
    let result = router.scope_within(cx, 100 * KIB, || {
        assert_eq!((grants(&router, 90 * KIB), grants(&router, 40 * KIB)), ([false; 3], [true; 3]));
        let inner = || assert_eq!(grants(&router, 5 * KIB), [false; 3]);
        assert!(router.scope_within(cx, 4 * KIB, inner).is_err());
        assert_eq!(grants(&router, 5 * KIB), [true; 3]);
    });
    assert_eq!(result, Err(LimitExceeded));
}

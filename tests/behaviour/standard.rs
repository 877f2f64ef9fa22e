//! The standard collections, through `core::alloc::Allocator`. The step `newest` runs these.

#![allow(clippy::incompatible_msrv, reason = "compiled only where the compiler has the trait")]

use crate::support::*;
use memcx::{Config, Flags};
use std::{alloc::Allocator, thread};

fn fills_and_frees(allocator: impl Allocator + Copy, held: impl Fn() -> usize) {
    let idle = held();
    let mut list = Vec::new_in(allocator);
    list.extend((0..5000_usize).map(|n| [n; 4]));
    let boxed = Box::new_in([7_u8; 100], allocator);
    assert!(held() >= idle + 150_000);
    list.truncate(4000);
    list.shrink_to_fit();
    assert!(list.iter().map(|item| item[3]).eq(0..4000) && *boxed == [7; 100]);
    drop(list);
    assert!(held() < idle + 32 * KIB);
}

#[test]
fn each_reference_is_an_allocator() {
    for plan in kinds() {
        let (_source, root) = plan.start();
        let (child, shared) = (plan.child(&root), plan.shared(spy()));
        fills_and_frees(&root, || root.stats().held);
        fills_and_frees(&*root, || root.stats().held);
        fills_and_frees(&child, || child.stats().held);
        fills_and_frees(&shared, || shared.stats().held);
        assert_eq!((root.check(), shared.check()), (Ok(()), Ok(())));
    }
}

#[test]
fn a_list_in_a_shared_context_is_sent_and_meets_its_limit() {
    let cx = Shared::new(spy(), Config::alloc_set("net").limit(8 * KIB));
    let mut list = Vec::new_in(&cx);
    list.push(1_u8);
    assert!(list.try_reserve(10 * KIB).is_err());
    thread::scope(|scope| _ = scope.spawn(move || assert_eq!(list, [1])));
}

/// The trait says so, even of the bytes that a shrinking chunk was to give up.
#[test]
fn a_failed_resize_leaves_every_byte() {
    fn tries(allocator: impl Allocator, old: usize, forbid_growth: impl FnOnce()) -> usize {
        let (old, mut failures) = (layout(old, 8), 0);
        let chunk = allocator.allocate(old).unwrap().cast::<u8>();
        // SAFETY: the chunk is live with the layout `old` until a resize succeeds.
        unsafe {
            chunk.write_bytes(7, old.size());
            forbid_growth();
            while allocator.allocate(layout(8, 8)).is_ok() {}
            let larger = layout(old.size() + 100_000, 8);
            for new in [larger, layout(old.size() / 2, 4096), layout(24, 8)] {
                let resized = match new == larger {
                    true => allocator.grow(chunk, old, new),
                    false => allocator.shrink(chunk, old, new),
                };
                if resized.is_ok() {
                    break;
                }
                assert!(
                    std::slice::from_raw_parts(chunk.as_ptr(), old.size()).iter().all(|&b| b == 7)
                );
                failures += 1;
            }
        }
        failures
    }

    for plan in kinds().map(|plan| plan.flags(Flags::WIPE).limit(KIB * KIB)) {
        for size in [SLOT, 1000, 200_000] {
            let ((_source, root), shared) = (plan.start(), plan.shared(spy()));
            assert!(tries(&root, size, || assert!(root.set_limit(0))) >= 1);
            assert!(tries(&shared, size, || shared.set_limit(0)) >= 1);
        }
    }
}

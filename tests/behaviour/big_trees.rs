//! Trees of 100,000 contexts, on a stack of 64 KiB.
//!
//! A walk that recursed would overflow it. One that took quadratic time would run for minutes.

use crate::support::*;
use memcx::{AllocError, Context, Flags, source::Heap};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{alloc::System, sync::Arc};

const COUNT: usize = many(100_000);

fn on_a_small_stack(test: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(64 * KIB).spawn_scoped(scope, test).unwrap();
    });
}

/// Hangs contexts under `top`, each under the one before or all side by side. Returns the last.
fn grow(top: &Context, plan: Plan, count: usize, deep: bool) -> &Context {
    (0..count).fold(top, |last, _| plan.keeper(0).child(if deep { last } else { top }).leak())
}

#[test]
fn deep_and_wide_trees_are_reported_checked_moved_reset_and_deleted() {
    on_a_small_stack(|| {
        for (plan, deep) in kinds().map(|plan| (plan, true)).chain([(Plan::new(Kind::Bump), false)])
        {
            let source = Heap::new(&System);
            let mut root = plan.root(&source);
            let (limited, top) = (plan.limit(usize::MAX).child(&root), plan.child(&root));
            let calls = Arc::new(AtomicUsize::new(0));
            let (last, counter) = (grow(&top, plan, COUNT, deep), calls.clone());
            last.on_reset(move || _ = counter.fetch_add(1, Relaxed)).unwrap();

            let report = top.report::<8>();
            assert_eq!((report.total().contexts, top.check()), (1 + COUNT, Ok(())));
            assert!(report.to_string().len() < 2 * KIB, "{report}");
            let top = top.move_to(&limited).unwrap();
            assert_eq!(charged(&limited), limited.stats().held + report.total().held);

            if deep {
                drop(top);
            } else {
                top.leak();
            }
            limited.leak();
            root.reset();
            assert_eq!((calls.load(Relaxed), root.report::<0>().total().contexts), (1, 1));
        }
    });
}

#[test]
fn a_deep_chain_inherits_wipe_and_is_reset() {
    on_a_small_stack(|| {
        let (plan, source) = (Plan::new(Kind::Bump), Heap::new(&System));
        let mut root = plan.root(&source);
        let last = grow(&root, plan, COUNT, true);
        root.set_flags(Flags::WIPE);
        assert_eq!(last.flags(), Flags::WIPE);
        root.reset();
        assert_eq!(root.report::<0>().total().contexts, 1);
    });
}

#[test]
fn children_and_blocks_are_unlinked_in_any_order_without_a_search() {
    let (plan, source) = (Plan::new(Kind::Slab).slot(8, 8).keeper(0), Heap::new(&System));
    let root = plan.root(&source);
    let mut live: Vec<_> =
        (0..COUNT).map(|_| (plan.child(&root), Chunk::new(&root, 100, 8))).collect();
    assert_eq!(root.stats().blocks, 1 + COUNT);
    fastrand::Rng::with_seed(10).shuffle(&mut live);
    live.into_iter().for_each(|(_child, chunk)| chunk.free());
    assert_eq!(root.report::<0>().total().blocks, 1);
}

#[test]
fn limits_nest_deeply() {
    on_a_small_stack(|| {
        let plan = Plan::new(Kind::Bump);
        let (source, root) = plan.limit(2 << 20).start();
        // Each block is charged to every limit above it, so this chain is shorter.
        let last = grow(&root, plan.limit(usize::MAX), many(2000), true);
        Chunk::new(last, 10 * KIB, 8);
        assert_eq!(last.alloc_layout(layout(2 << 20, 8)), Err(AllocError::LimitExceeded));
        assert_eq!((charged(&root), root.check()), (source.held(), Ok(())));
    });
}

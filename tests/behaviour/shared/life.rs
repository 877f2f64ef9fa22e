//! Lazy creation, children, and dropping.

use super::assert_adds_up;
use crate::support::*;
use memcx::BlockSource;
use memcx::{
    AllocError, Config, Flags, Root, SharedContext, source::StaticArena, testing::Failure,
};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{alloc::Layout, ptr::NonNull, sync::OnceLock};

fn names(top: &Shared) -> Vec<&'static str> {
    top.report::<8>().entries().iter().map(|entry| entry.name).collect()
}

fn leak_in(cx: &Shared) {
    for size in [SLOT, 3000, 100_000] {
        std::mem::forget(Parcel::new(cx, size, 8).unwrap());
    }
}

#[test]
fn statics_make_a_tree() {
    static ARENA: StaticArena<32768> = StaticArena::new();
    static SYSTEM: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("system"));
    static NET: SharedContext = SYSTEM.child(Config::alloc_set("net").limit(8192));
    static RX: SharedContext = NET.child(Config::generation("rx").id(3));

    let frame = memcx::shared::Box::new_in([7_u8; 600], &RX).unwrap();
    let report = SYSTEM.report::<4>();
    let lines: Vec<_> = report.entries().iter().map(|it| (it.name, it.kind, it.depth)).collect();
    assert_eq!(lines, [("system", "AllocSet", 0), ("net", "AllocSet", 1), ("rx", "Generation", 2)]);
    assert_eq!(report.total().held, ARENA.usage().used);
    let text = report.to_string();
    assert!(text.contains("; no limit: ") && text.contains("; limit 8192: "), "{text}");
    assert!(format!("{RX:?}").starts_with(r#"SharedContext { name: "rx", id: Some(3), held: "#));
    assert_eq!(*frame, [7; 600]);
}

#[test]
fn a_context_takes_nothing_until_it_is_used() {
    let source = spy();
    let top = forever(Shared::new(source, Config::alloc_set("top")));
    let child = top.child(Config::bump("child").limit(5000));
    child.trim();
    child.set_limit(6000);
    drop(Parcel::new(&child, 0, 64).unwrap());
    let (stats, report) = (child.stats(), child.report::<1>());
    assert_eq!((stats.held, stats.limit.unwrap().max, report.total().contexts), (0, 6000, 0));
    assert!(report.to_string().starts_with("child: 0 contexts"));
    assert_eq!((child.check(), source.0.traffic()), (Ok(()), (0, 0)));

    assert_eq!(child.init(), Ok(()));
    assert_eq!(child.stats().limit.unwrap().max, 6000);
}

#[test]
fn creation_takes_one_block_for_each_context_that_is_missing() {
    for plan in kinds() {
        let source = spy();
        let top: &Shared = forever(plan.named("top").shared(source));
        let middle: &Shared = forever(plan.named("middle").shared_child(top));
        let [left, right] = ["left", "right"].map(|name| plan.named(name).shared_child(middle));
        let mut traffic = [&left, &left, &right].into_iter().map(|cx| {
            assert_eq!(cx.init(), Ok(()));
            (source.0.traffic(), names(top))
        });
        assert_eq!(traffic.next().unwrap(), ((3, 0), vec!["top", "middle", "left"]));
        assert_eq!(traffic.next().unwrap().0, (0, 0));
        assert_eq!(traffic.next().unwrap(), ((1, 0), vec!["top", "middle", "left", "right"]));
        assert_eq!(top.report::<4>().total().refusals, 0);
    }
}

#[test]
fn a_failure_at_any_step_of_creation_leaks_nothing_and_is_tried_again() {
    for (plan, step) in kinds().flat_map(|plan| [0, 1, 2].map(|step| (plan, step))) {
        let source = spy();
        let top: &Shared = forever(plan.shared(source));
        let leaf = plan.shared_child(forever(plan.shared_child(top)));
        source.0.fail(Failure::From(step));
        assert_eq!(Parcel::new(&leaf, SLOT, 8).err(), Some(AllocError::OutOfMemory));
        assert_eq!(Root::new(&leaf, "private").err(), Some(AllocError::OutOfMemory));
        let total = top.report::<4>().total();
        assert_eq!((total.contexts, total.refusals), (step, if step == 0 { 0 } else { 2 }));
        assert_adds_up(top, source.0.held());

        source.0.fail(Failure::Never);
        drop(Parcel::new(&leaf, SLOT, 8).unwrap());
        assert_eq!(names(top).len(), 3);
        assert_adds_up(top, source.0.held());
    }
}

#[test]
fn a_limit_that_has_no_room_for_the_keeper_can_be_raised() {
    let source = spy();
    source.0.record().granule = Some(4096);
    let cx = Shared::new(source, Config::alloc_set("tight").limit(16));
    for limit in [16, 4000] {
        cx.set_limit(limit);
        assert_eq!((cx.init(), source.0.held()), (Err(AllocError::LimitExceeded), 0));
    }
    cx.set_limit(4096);
    assert_eq!((cx.init(), source.0.held()), (Ok(()), 4096));
}

#[test]
fn a_bad_config_is_an_error_at_first_use() {
    let cx = Shared::new(spy(), Config::slab("huge", layout(isize::MAX as usize - 7, 8)));
    assert_eq!(cx.init(), Err(AllocError::BadSlabChunk));
    let cx = Shared::new(spy(), Config::bump("huge").keeper(usize::MAX));
    assert_eq!(cx.init(), Err(AllocError::TooLarge));
}

#[test]
fn dropping_frees_the_leaked_chunks_wherever_it_has_moved() {
    for plan in kinds() {
        let source = spy();
        let top: &Shared = forever(plan.shared(source));
        top.init().unwrap();
        let idle = source.0.held();
        for cx in [plan.shared_child(top), plan.shared(source)] {
            leak_in(&cx);
            let moved = Box::new(cx);
            std::thread::spawn(move || drop(Parcel::new(&moved, 5000, 8).unwrap())).join().unwrap();
            assert_eq!(names(top).len(), 1);
            assert_eq!(source.0.held(), idle);
            assert_adds_up(top, idle);
        }
    }
}

#[test]
fn dropping_wipes_what_was_leaked_and_the_flag_is_inherited() {
    let source = spy();
    let top: &Shared = forever(Shared::new(source, Config::bump("top").flags(Flags::WIPE)));
    let keys = top.child(Config::alloc_set("keys"));
    leak_in(&keys);
    source.0.record().unwiped = Some(0);
    source.0.traffic();
    drop(keys);
    assert!(source.0.traffic().1 >= 2);
    assert_eq!(source.0.record().unwiped, Some(0));
}

#[test]
fn a_context_that_is_being_dropped_is_charged_for_each_block_until_it_is_back() {
    /// Notes the most that it has had out beyond what `parent` is charged, at each release.
    struct Auditor {
        spy: Spy,
        parent: OnceLock<&'static Shared>,
        uncharged: AtomicUsize,
    }
    // SAFETY: the blocks are the spy's.
    unsafe impl BlockSource for Auditor {
        fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
            self.spy.acquire(layout)
        }

        unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
            let charged = self.parent.get().unwrap().stats().limit.unwrap().held;
            self.uncharged.fetch_max(self.spy.held().saturating_sub(charged), Relaxed);
            // SAFETY: the contract is the same.
            unsafe { self.spy.release(block, layout) }
        }
    }

    let auditor = Auditor { spy: Spy::new(), parent: OnceLock::new(), uncharged: 0.into() };
    let (source, plan) = (&*forever(auditor), Plan::new(Kind::AllocSet).keeper(KIB));
    let container = *source.parent.get_or_init(|| forever(plan.limit(100 * KIB).shared(source)));
    let process = plan.shared_child(container);
    while process.alloc_layout(layout(1000, 8)).is_ok() {}
    drop(process);
    assert_eq!((source.uncharged.load(Relaxed), source.spy.held()), (KIB, KIB));
}

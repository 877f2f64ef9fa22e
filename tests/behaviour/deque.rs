//! `Deque`, beside the standard one. `tests/miri` runs these too.

use crate::support::*;
use memcx::pool::{Deque, Pool};
use memcx::{AllocError, Config, Root, source::Heap};
use std::{alloc::System, collections::VecDeque, fmt::Debug};

static SYSTEM: Heap<System> = Heap::new(&System);

/// Takes the same random steps on both queues. The length drifts up and down, so that the ring grows
/// with its head anywhere, and at last the limit refuses it.
fn compare<T: PartialEq + Debug, C: Pool>(cx: &C, seed: u64, item: impl Fn(usize) -> T) -> usize {
    let (mut ours, mut theirs) = (Deque::new_in(cx), VecDeque::new());
    let (mut rng, mut refusals) = (fastrand::Rng::with_seed(seed), 0);
    for step in 0..if cfg!(miri) { 60 } else { 3000 } {
        match (rng.u8(..10) < if step / 500 % 3 == 2 { 3 } else { 7 }, rng.bool()) {
            (true, true) if ours.push_back(item(step)).is_ok() => theirs.push_back(item(step)),
            (true, false) if ours.push_front(item(step)).is_ok() => theirs.push_front(item(step)),
            (true, _) => refusals += 1,
            (false, true) => assert_eq!(ours.pop_back(), theirs.pop_back()),
            (false, false) => assert_eq!(ours.pop_front(), theirs.pop_front()),
        }
        let (first, second) = ours.as_slices();
        assert_eq!((ours.len(), ours.is_empty()), (theirs.len(), first.is_empty()));
        assert!(cfg!(miri) && step % 8 != 0 || first.iter().chain(second).eq(&theirs));
    }
    assert!(ours.iter().rev().eq(theirs.iter().rev()));
    (&mut ours).into_iter().zip(&mut theirs).for_each(|(a, b)| (*a, *b) = (item(1), item(1)));
    assert_eq!(format!("{ours:?}"), format!("{theirs:?}"));
    let (mut ours, mut theirs) = (ours.into_iter(), theirs.into_iter());
    assert_eq!((ours.next(), ours.next_back()), (theirs.next(), theirs.next_back()));
    assert_eq!(ours.len(), theirs.len());
    refusals
}

fn compare_each_item<C: Pool>(cx: &C, seed: u64) {
    #[derive(Debug, PartialEq)]
    #[repr(align(64))]
    struct Wide(usize, [u8; 200]);

    compare(cx, seed, |step| step as u8);
    compare(cx, seed, Box::new);
    assert_eq!(compare(cx, seed, |_| ()), 0);
    assert!(compare(cx, seed, |step| Wide(step, [0; 200])) > 0);
}

#[test]
fn it_does_what_the_standard_queue_does() {
    let plans = kinds().map(|plan| plan.sized(KIB).limit(4 * KIB));
    for (plan, seed) in plans.zip(0..if cfg!(miri) { 1 } else { 4 }) {
        let (root, shared) = (plan.root(&SYSTEM), plan.shared(&SYSTEM));
        compare_each_item(&shared, seed);
        compare(root.as_any(), seed, |step| step as u32);
        shared.trim();
        assert_eq!((root.check(), shared.check(), shared.stats().blocks), (Ok(()), Ok(()), 1));
    }
}

#[test]
fn a_refused_item_is_dropped_and_the_room_is_kept() {
    let root = Root::with(&SYSTEM, Config::alloc_set("queue").keeper(KIB).limit(KIB)).unwrap();
    let (drops, mut queue) = (Drops::default(), memcx::Deque::new_in(&root));
    let full = (0..).find(|&number| queue.push_front(drops.item(number)).is_err()).unwrap();
    assert_eq!(queue.push_back(drops.item(999)), Err(AllocError::LimitExceeded));
    assert_eq!((drops.take(), queue.len()), (vec![full, 999], full));

    while queue.pop_back().is_some() {}
    let _crowd = fill(&root, 8);
    assert!((0..full).all(|number| queue.push_back(drops.item(number)).is_ok()));
}

#[test]
fn each_item_is_dropped_once_in_order_even_after_a_panic() {
    let (root, drops) = (Root::new(&SYSTEM, "queue").unwrap(), Drops::default());
    let mut queue = memcx::Deque::new_in(&root);
    queue.push_back(drops.item(2)).unwrap();
    queue.push_front(drops.item(1)).unwrap();
    queue.push_front(drops.bomb(0)).unwrap();
    assert!(!queue.as_slices().1.is_empty());
    must_unwind(|| drop(queue));
    assert_eq!(drops.take(), [0, 1, 2]);
}

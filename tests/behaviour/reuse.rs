//! In bounded memory, what an AllocSet has freed serves any size and any context.

use crate::support::*;
use fastrand::Rng;
use memcx::{AllocFlags, Context};
use std::collections::VecDeque;

#[derive(Clone, Copy, Debug)]
enum Order {
    Oldest,
    Newest,
    Random,
}

/// Fills the context with chunks of one size, and frees all but the first.
fn burst(cx: &Context, size: usize, order: Order) -> Chunk<'_> {
    println!("{size} bytes, {order:?} first");
    let (mut live, _) = fill(cx, size);
    let survivor = live.remove(0);
    match order {
        Order::Oldest => {}
        Order::Newest => live.reverse(),
        Order::Random => Rng::with_seed(live.len() as u64).shuffle(&mut live),
    }
    live.into_iter().for_each(Chunk::free);
    survivor
}

const BURSTS: [(usize, Order); 5] = [
    (40, Order::Oldest),
    (72, Order::Newest),
    (16, Order::Random),
    (90, Order::Random),
    (300, Order::Random),
];

#[test]
fn a_few_frames_run_for_ever() {
    for (seed, bound) in (0..).zip(bounds()) {
        for (depth, sizes) in [(2, 1100..=1500), (3, bound.bytes / 28..=bound.bytes / 12)] {
            bound.run(Plan::new(Kind::AllocSet), |root| {
                let (mut live, mut rng) = (VecDeque::new(), Rng::with_seed(seed));
                for _ in 0..many(1000) {
                    live.push_back(Chunk::new(root, rng.usize(sizes.clone()), 1));
                    if live.len() == depth {
                        live.pop_front().unwrap().free();
                    }
                }
            });
        }
    }
}

#[test]
fn a_burst_leaves_room_for_any_size() {
    for bound in bounds() {
        bound.run(Plan::new(Kind::AllocSet), |root| {
            for (size, order) in BURSTS {
                let survivor = burst(root, size, order);
                Chunk::new(root, size + 8, 8).free();
                // The survivor and the context's table may each stand in the middle of a free range.
                Chunk::new(root, bound.bytes / 3, 8).free();
                survivor.free();
            }
        });
    }
}

#[test]
fn a_burst_leaves_room_for_a_sibling() {
    for bound in bounds().filter(|bound| bound.has_blocks()) {
        for (size, order) in BURSTS {
            let plan = Plan::new(Kind::AllocSet);
            bound.run(plan, |root| {
                let (script, network) = (plan.child(root), plan.child(root));
                let _state = burst(&script, size, order);
                let _packets = fill(&network, 200);
                let served = network.stats().held;
                // The keepers, a table and the blocks of a few cached chunks may take 12 KiB.
                assert!(
                    served >= (bound.bytes - 12 * KIB) / 4 * 3,
                    "{served} bytes\n{}",
                    root.report::<3>()
                );
            });
        }
    }
}

/// Each has a block of its own, which is far larger than the chunk.
#[test]
fn small_chunks_of_a_great_alignment_leave_room_for_a_sibling() {
    let (bound, plan) = (Bound { way: Way::Pages, bytes: 256 * KIB }, Plan::new(Kind::AllocSet));
    bound.run(plan, |root| {
        let (driver, network) = (plan.child(root), plan.child(root));
        let _state = chunks(&driver, 200, 200);
        let held = driver.stats().held;
        let descriptor = || Chunk::with(&driver, layout(16, 4 * KIB), AllocFlags::empty()).ok();
        std::iter::from_fn(descriptor).collect::<Vec<_>>().into_iter().for_each(Chunk::free);
        assert!(driver.stats().held <= held, "{:?}", driver.stats());
        Chunk::new(&network, bound.bytes / 2, 8);
    });
}

//! Work that frees all that it allocates holds bounded memory, however long it runs.

use crate::support::*;
use memcx::{AllocFlags, Context, Flags};

/// Small and large keepers, with blocks that are fixed or grow.
fn shapes(plan: Plan) -> [Plan; 4] {
    [plan, plan.sized(KIB), plan.keeper(0).blocks(KIB, 16 * KIB), plan.keeper(40 * KIB)]
}

/// Leaves a chunk that is never freed. A Generation then cannot empty its keeper, and may grow
/// once when that runs out, so there it is used up now.
fn settle_in(plan: Plan, cx: &Context) {
    cx.alloc([0_u8; 24]).unwrap();
    while plan.kind == Kind::Generation
        && cx.alloc_layout_with(layout(8, 8), AllocFlags::NO_GROW).is_ok()
    {}
}

fn grow_and_free(cx: &Context, sizes: &[usize], align: usize) {
    let mut buffer = Chunk::new(cx, sizes[0], align);
    sizes[1..].iter().for_each(|&size| buffer.resize(size, align).unwrap());
    buffer.free();
}

#[test]
fn growing_and_freeing_one_buffer() {
    let doubling: Vec<_> = (3..15).map(|shift| 1 << shift).collect();
    let growths: [&[usize]; 4] =
        [&[8, 16, 21], &[100, 300, 900, 2700], &[5000, 40, 700, 8], &doubling];
    for (shape, plan) in kinds().flat_map(|plan| shapes(plan).into_iter().enumerate()) {
        for sizes in growths {
            for align in [1, 16, 64, 4096] {
                println!("shape {shape}: {sizes:?} aligned to {align}");
                let (_source, root) = plan.start();
                settle_in(plan, &root);
                assert_bounded(&root, many(50), many(150), || grow_and_free(&root, sizes, align));
            }
        }
    }
}

#[test]
fn growing_and_freeing_a_buffer_of_changing_layout() {
    for (shape, plan) in kinds().flat_map(|plan| shapes(plan).into_iter().enumerate()) {
        let (_source, root) = plan.start();
        settle_in(plan, &root);
        // A chunk that moves is padded twice, each time to at most 256 bytes.
        assert_bounded_but_for(512, &root, 8, many(25), || {
            let mut rng = fastrand::Rng::with_seed(shape as u64);
            for _ in 0..many(100) {
                let sizes = [100, 1000, 10_000].map(|most| rng.usize(1..most));
                grow_and_free(&root, &sizes, 1 << rng.usize(..9));
            }
        });
    }
}

#[test]
fn mixed_sizes_freed_in_any_order() {
    for plan in kinds_of(&[Kind::AllocSet, Kind::Generation, Kind::Slab]).flat_map(shapes) {
        let (_source, root) = plan.start();
        let mut order = fastrand::Rng::with_seed(11);
        let mut round = || {
            let mut rng = fastrand::Rng::with_seed(12);
            let mut live: Vec<_> = (0..40)
                .map(|turn| (rng.usize(1..16 << (turn % 10)), 1 << rng.usize(..8)))
                .map(|(size, align)| Chunk::new(&root, size, align))
                .collect();
            order.shuffle(&mut live);
            live.into_iter().for_each(Chunk::free);
        };
        // The order changes, so the peak may creep up to its bound.
        (0..10).for_each(|_| round());
        let warm = root.stats().peak;
        (0..many(400)).for_each(|_| round());
        assert!(root.stats().peak <= 2 * warm, "from {warm} to {:?}", root.stats());
    }
}

#[test]
fn a_context_that_cannot_grow_serves_one_buffer_for_ever() {
    for plan in kinds() {
        let (source, root) = plan.keeper(16 * KIB).blocks(KIB, KIB).flags(Flags::NO_GROW).start();
        for turn in 0..many(3000) {
            grow_and_free(&root, &[8, 100, 500, 1000 + turn % 7 * 300], [8, 64][turn % 2]);
        }
        assert_eq!(source.traffic(), (0, 0));
    }
}

#[test]
fn building_a_short_string_ten_thousand_times_holds_no_more_than_ten_times() {
    for plan in kinds().flat_map(shapes) {
        let (_source, root) = plan.start();
        assert_bounded(&root, 10, many(10_000), || {
            let mut text = memcx::String::new_in(&root);
            ["sensors/", "kitchen/", "7/", "raw"]
                .iter()
                .for_each(|part| text.push_str(part).unwrap());
            assert_eq!(text.len(), 21);
        });
    }
}

#[test]
fn a_queue_of_large_chunks_reuses_an_alloc_sets_keeper() {
    let plan = Plan::new(Kind::AllocSet).keeper(16 * KIB).blocks(KIB, KIB).flags(Flags::NO_GROW);
    let (source, root) = plan.start();
    for _ in 0..many(1000) {
        [1100, 2000].map(|size| Chunk::new(&root, size, 8)).into_iter().for_each(Chunk::free);
    }
    let mut oldest = Chunk::new(&root, 1500, 8);
    for _ in 0..many(1000) {
        std::mem::replace(&mut oldest, Chunk::new(&root, 1500, 8)).free();
    }
    assert_eq!(source.traffic(), (0, 0));
}

//! What a context that merges holds once nothing is live, with no `trim`.

use crate::support::*;
use fastrand::Rng;
use memcx::source::{Arena, Malloc, Pages};
use memcx::{BlockSource, Stats};

const MEMORY: usize = 2048 * KIB;

/// The bounds on the sizes of a load's chunks.
const SIZES: [(usize, usize); 5] =
    [(1, 64), (8, 600), (200, 3000), (8, 20_000), (100_000, 100_001)];

/// Takes about a quarter of the memory with `take`, and puts the chunks in each order in turn.
fn loads<T>(take: impl Fn(usize) -> T, mut free: impl FnMut(Vec<T>)) {
    let mut random = Rng::with_seed(1);
    for (least, most) in SIZES {
        for order in ["oldest first", "newest first", "shuffled"] {
            println!("{least} to {most} bytes, {order}");
            let count = (MEMORY / 4 / most * 2).min(many(2000));
            let mut live: Vec<_> = (0..count).map(|_| take(random.usize(least..most))).collect();
            match order {
                "newest first" => live.reverse(),
                "shuffled" => random.shuffle(&mut live),
                _ => {}
            }
            free(live);
        }
    }
}

fn assert_idle(now: Stats, new: Stats, source: &dyn BlockSource) {
    let most = new.held + 2 * source.hints().block_size + 8;
    assert!(now.blocks <= 2 && now.held <= most, "{now:?} after {new:?}");
}

fn sources() -> [&'static (dyn BlockSource + Sync); 3] {
    let arena: Arena = Arena::new(forever(memory(MEMORY)));
    let pages: Pages = Pages::new(forever(memory(MEMORY)), 4096).unwrap();
    [forever(arena), forever(pages), &Malloc]
}

#[test]
fn a_private_context_keeps_its_keeper_and_one_small_block() {
    for source in sources() {
        for plan in kinds_of(&[Kind::AllocSet, Kind::Generation]) {
            let root = plan.limit(MEMORY).root(source);
            let new = root.stats();
            let free = |live: Vec<Chunk<'_>>| {
                live.into_iter().for_each(Chunk::free);
                assert_idle(root.stats(), new, source);
            };
            loads(|size| Chunk::new(&root, size, 4), free);
        }
    }
}

#[test]
fn so_does_a_shared_one() {
    for source in sources() {
        for plan in kinds_of(&[Kind::AllocSet, Kind::Bump, Kind::Generation]) {
            let cx = plan.shared(forever(source));
            cx.init().unwrap();
            let new = cx.stats();
            let free = |live| {
                drop(live);
                assert_idle(cx.stats(), new, source);
            };
            loads(|size| Parcel::new(&cx, size, 4).unwrap(), free);
        }
    }
}

#[test]
fn a_loop_that_crosses_the_end_of_a_block_leaves_the_source_alone() {
    for plan in kinds_of(&[Kind::AllocSet, Kind::Generation]) {
        let (source, root) = plan.limit(MEMORY).start();
        for _ in 0..many(300) {
            Chunk::new(&root, 100, 4);
            Chunk::new(&root, 100, 4).free();
            source.traffic();
            (0..10).for_each(|_| Chunk::new(&root, 100, 4).free());
            assert_eq!(source.traffic(), (0, 0));
        }
    }
}

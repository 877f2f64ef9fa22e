//! In every kind, a chunk can shrink when there is no memory at all.

use crate::support::*;
use allocator_api2::{alloc::Allocator, vec::Vec};
use memcx::{AnyKind, Context, Flags, Root, testing::Failure};

/// Each kind, and a Slab with bare slots and one with a word and a great alignment.
fn plans() -> impl Iterator<Item = Plan> {
    kinds()
        .chain([(128, 64), (600, 64)].map(|(size, align)| Plan::new(Kind::Slab).slot(size, align)))
}

/// Takes all that the context can give. The chunks stay until it ends.
fn exhaust(cx: &Context) {
    for size in [2000, 200, 1] {
        fill(cx, size);
    }
}

/// Shrinks chunks through each range of sizes, in a context that `starve` has cut off from memory.
fn shrink_when_full(cx: &Context, largest: usize, align: usize, starve: impl FnOnce()) {
    let sizes = [largest, largest - 1, largest / 3, 1100, 600, 257, 256, 100, 24, 9, 1];
    let mut live = [0, 0, 3, 6].map(|from| (from, Chunk::new(cx, sizes[from], align)));
    starve();
    // The first goes from large to tiny at once, and the others take each step.
    live[0].0 = sizes.len() - 2;
    for (from, chunk) in &mut live {
        for &size in &sizes[*from..] {
            exhaust(cx);
            let refusals = cx.stats().refusals;
            assert_eq!(chunk.resize(size, align), Ok(()), "to ({size}, {align})");
            assert_eq!((cx.stats().refusals, cx.check()), (refusals, Ok(())));
        }
    }
    live.into_iter().for_each(|(_, chunk)| chunk.free());
    assert_eq!(cx.check(), Ok(()));
}

#[test]
fn shrinking_never_fails_in_bounded_memory() {
    for plan in plans() {
        for bound in bounds().filter(|bound| bound.bytes == AMOUNTS[1]) {
            for align in [1, 64, 512] {
                bound.run(plan, |root| shrink_when_full(root, 12_000, align, || ()));
            }
        }
    }
}

#[test]
fn shrinking_never_fails_when_an_ample_source_does() {
    for plan in plans() {
        for (largest, align) in [(3600, 8), (3600, 32), (40_000, 8), (40_000, 256), (9000, 4096)] {
            for flags in [Flags::empty(), Flags::WIPE, Flags::NO_GROW, Flags::WIPE | Flags::NO_GROW]
            {
                let (source, root) = plan.start();
                shrink_when_full(&root, largest, align, || {
                    source.fail(Failure::From(0));
                    root.set_flags(flags);
                });
            }
        }
    }
}

#[test]
fn the_rest_of_a_shrunk_buffer_serves_another() {
    for plan in plans() {
        for bound in bounds() {
            bound.run(plan, |root| {
                let mut body = Chunk::new(root, bound.bytes / 10 * 7, 8);
                body.resize(bound.bytes / 10 * 3, 8).unwrap();
                let another = root.alloc_layout(layout(bound.bytes / 100 * 35, 8));
                assert!(another.is_ok(), "{:?}", root.stats());
            });
        }
    }
}

/// A collection aborts if `shrink` fails.
#[test]
fn a_foreign_list_shrinks_through_allocator_when_memory_is_full() {
    for plan in plans() {
        for bound in bounds().filter(|bound| bound.bytes == AMOUNTS[0]) {
            bound.run(plan, |root| {
                let cx: &Context = root;
                let mut list = Vec::with_capacity_in(2500, cx);
                list.extend(0..2500_u32);
                for len in [1000, 30, 1] {
                    exhaust(cx);
                    assert!(cx.allocate(layout(1, 1)).is_err());
                    list.truncate(len);
                    list.shrink_to_fit();
                    assert!(list.capacity() == len && list.iter().copied().eq(0..len as u32));
                }
            });
        }
    }
}

#[test]
fn a_steady_workload_does_not_wear_out_the_keeper_afterwards() {
    let (_, root) = Plan::new(Kind::AllocSet).keeper(64 * KIB).blocks(KIB, 8 * KIB).start();
    let (most, mut shrunk) = (Chunk::new(&root, 60_000, 8), Chunk::new(&root, 10_000, 8));
    root.set_flags(Flags::NO_GROW);
    fill(&root, 8);
    shrunk.resize(64, 8).unwrap();
    most.free();
    for _ in 0..300 {
        [320, 640].into_iter().for_each(|size| Chunk::new(&root, size, 8).free());
    }
    assert_eq!(root.check(), Ok(()));
}

/// A new context in which, `turns` times, a chunk was allocated, shrunk under `NO_GROW` and freed.
fn after_forced_shrinks(turns: usize, old: usize, new: usize, align: usize) -> Root<Spy, AnyKind> {
    let (_, root) = Plan::new(Kind::AllocSet).keeper(0).blocks(KIB, 8 * KIB).start();
    for _ in 0..turns {
        root.set_flags(Flags::empty());
        let mut chunk = Chunk::new(&root, old, align);
        root.set_flags(Flags::NO_GROW);
        chunk.resize(new, align).unwrap();
        chunk.free();
    }
    root
}

#[test]
fn the_block_of_a_chunk_that_had_to_shrink_serves_the_next() {
    for align in [8, 64] {
        let root = after_forced_shrinks(20, 10_000, 64, align);
        root.set_flags(Flags::empty());
        assert!(root.stats().blocks <= 3, "{:?}", root.stats());
    }
}

#[test]
fn blocks_that_are_too_short_to_serve_the_next_do_not_pile_up() {
    for (old, new, align) in [(1016, 900, 64), (961, 960, 64), (800, 700, 256)] {
        let (source, root) = Plan::new(Kind::AllocSet).keeper(0).blocks(KIB, 8 * KIB).start();
        assert_bounded(&root, 3, 50, || {
            let mut chunk = Chunk::new(&root, old, align);
            source.fail(Failure::From(0));
            chunk.resize(new, align).unwrap();
            chunk.free();
            source.fail(Failure::Never);
        });
    }
}

#[test]
fn trim_gives_back_the_blocks_that_are_too_short_to_serve_the_next() {
    for (old, new, align) in [(1016, 900, 64), (961, 960, 64), (800, 700, 256)] {
        let root = after_forced_shrinks(20, old, new, align);
        root.set_flags(Flags::empty());
        root.trim();
        assert_eq!((root.check(), root.stats().blocks), (Ok(()), 1), "{old} at {align}");
    }
}

/// The sizes cross the edge between the chunks that have a class and the large ones.
#[test]
fn a_chunk_that_is_barely_large_shrinks_by_a_byte() {
    for (align, size) in
        [8, 16, 64, 256].into_iter().flat_map(|it| (700..1100).map(move |n| (it, n)))
    {
        let root = after_forced_shrinks(1, size, size - 1, align);
        root.trim();
        assert_eq!((root.check(), root.stats().blocks), (Ok(()), 1), "{size} at {align}");
    }
}

//! How well a Slab packs its buffers, and what it keeps.

use crate::support::*;
use fastrand::Rng;
use memcx::source::{Arena, Buffer, Pages};
use memcx::{AllocError, Context, Flags};

const PAGE: usize = 4 * KIB;

fn slab(size: usize, align: usize) -> Plan {
    Plan::new(Kind::Slab).slot(size, align)
}

fn buffers(cx: &Context, count: usize, size: usize, align: usize) -> Vec<Chunk<'_>> {
    (0..count).map(|_| Chunk::new(cx, size, align)).collect()
}

/// Fills `total` bytes of each sort of memory with buffers, and demands three quarters.
///
/// The checking tools' padding comes out of each buffer's size, so that the slots are the same.
fn assert_packs(size: usize, align: usize, total: usize) {
    let asked = layout(size - padding(), align);
    let plan = slab(asked.size(), align);
    let fill = |what: &str, cx: &Context| {
        let filled = std::iter::from_fn(|| cx.alloc_layout(asked).ok()).count() * size;
        assert!(
            filled >= total / 4 * 3,
            "({size}, {align}) fill {filled} of {total} in {what}: {:?}",
            cx.stats()
        );
        assert_eq!((cx.check(), cx.stats().refusals), (Ok(()), 1));
    };
    let mut memory = memory(total + 2 * PAGE);
    let memory = aligned(&mut memory, PAGE, total + PAGE);
    for skip in [0, 1000] {
        let memory = &mut memory[skip..][..total];
        fill("a buffer", &plan.try_root(Buffer::new(memory)).unwrap());
        let arena: Arena = Arena::new(memory);
        fill("an arena", &plan.root(&arena));
    }
    if total >= 16 * PAGE {
        let pages: Pages = Pages::new(&mut memory[..total], PAGE).unwrap();
        fill("pages", &plan.root(&pages));
    }
    fill("a keeper", &plan.keeper(total).flags(Flags::NO_GROW).start().1);
    fill("a limit", &plan.limit(total).start().1);
}

/// From the least that the kind's promise covers.
fn totals(size: usize) -> impl Iterator<Item = usize> {
    let least = (32 * size).max(16 * KIB).next_multiple_of(PAGE);
    let totals = [least, least + 3 * PAGE, 2 * least, 512 * KIB];
    totals.into_iter().take(if cfg!(miri) { 1 } else { 4 })
}

#[test]
fn aligned_buffers_fill_three_quarters() {
    for size in (6..=12).map(|shift| 1 << shift).skip(if cfg!(miri) { 5 } else { 0 }) {
        totals(size).for_each(|total| assert_packs(size, size, total));
    }
}

#[test]
#[cfg_attr(miri, ignore = "slow, and reaches nothing new")]
fn other_buffers_fill_three_quarters() {
    let multiples = [(64, 16), (96, 32), (192, 64), (576, 64), (1536, 512), (2 * PAGE, PAGE)];
    let loose = [(128, 8), (256, 8), (1024, 8), (1500, 4), (1514, 1), (2048, 8), (PAGE, 8)];
    for (size, align) in multiples.into_iter().chain(loose) {
        totals(size).for_each(|total| assert_packs(size, align, total));
    }
}

#[test]
fn a_small_arena_packs_buffers_of_up_to_half_a_page() {
    for size in [512, 1024, 2048] {
        assert_packs(size, size, 32 * KIB);
    }
}

#[test]
fn aligned_buffers_are_freed_in_any_order_among_many_blocks() {
    for align in [64, 512] {
        let size = align - padding();
        let (source, root) = slab(size, align).sized(KIB).start();
        let (mut rng, mut live) = (Rng::with_seed(9), Vec::new());
        for _ in 0..many(16) {
            live.extend(buffers(&root, rng.usize(..many(2000)), size, align));
            rng.shuffle(&mut live);
            live.drain(rng.usize(..=live.len() / 4)..).for_each(Chunk::free);
            assert_eq!((root.check(), root.stats().held), (Ok(()), source.held()));
        }
        live.into_iter().for_each(Chunk::free);
        assert!(source.counts().blocks <= 3, "{:?}", root.stats());
    }
}

#[test]
fn aligned_buffers_that_were_warmed_up_are_reused_under_no_grow() {
    let (source, mut root) = slab(512, 512).start();
    for _ in 0..2 {
        let warm = buffers(&root, 40, 512, 512);
        root.set_flags(Flags::NO_GROW);
        source.traffic();
        warm.into_iter().for_each(Chunk::free);
        buffers(&root, 40, 512, 512);
        assert_eq!((source.traffic(), root.check()), ((0, 0), Ok(())));
        root.set_flags(Flags::empty());
        root.reset();
        assert_eq!(source.counts().blocks, 1);
    }
}

#[test]
fn empty_blocks_give_way_to_an_odd_chunk() {
    for align in [8, 64] {
        let size = 64 - padding();
        let (source, root) = slab(size, align).sized(4 * KIB).limit(16 * KIB).start();
        fill(&root, size).0.into_iter().for_each(Chunk::free);
        assert!(source.counts().blocks > 1);
        let _large = Chunk::new(&root, 11 * KIB + 512, 8);
        assert_eq!(root.alloc_layout(layout(5 * KIB, 8)), Err(AllocError::LimitExceeded));
        assert_eq!((root.stats().refusals, root.stats().limit.unwrap().refusals), (2, 2));
    }
}

#[test]
fn little_is_kept_when_nothing_is_live_and_nothing_after_a_trim() {
    for (align, keeper, oldest_first) in
        [(8, KIB, true), (8, 0, false), (256, KIB, false), (256, 0, true)]
    {
        let (source, root) = slab(256, align).keeper(keeper).blocks(KIB, 64 * KIB).start();
        let (held, free) = (source.held(), root.stats().free);
        let mut live = buffers(&root, if cfg!(miri) { 100 } else { 3000 }, 256, align);
        if !oldest_first {
            live.reverse();
        }
        live.into_iter().for_each(Chunk::free);
        assert!(source.held() <= held + 5 * KIB, "{:?}", root.stats());
        root.set_flags(Flags::NO_GROW);
        root.set_flags(Flags::empty());
        assert_eq!((source.held(), root.stats().free, root.check()), (held, free, Ok(())));
        Chunk::new(&root, 256, align);
    }
}

//! A Generation's queue runs for ever within the share of memory that the kind promises.

use crate::support::*;
use fastrand::Rng;
use memcx::source::{Arena, Buffer, Malloc, Pages};
use memcx::{AllocError, Context, Flags};
use std::{collections::VecDeque, ops::RangeInclusive};

fn generation() -> Plan {
    Plan::new(Kind::Generation)
}

/// When a message is given its final size.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Resize {
    Never,
    WhileNewest,
    AtAnyDepth,
}

#[derive(Clone, Debug)]
struct Queue {
    sizes: RangeInclusive<usize>,
    /// Each message has a random alignment, up to this.
    align: usize,
    /// The next message to be freed is one of this many oldest.
    jitter: usize,
    resize: Resize,
}

impl Queue {
    fn of(sizes: RangeInclusive<usize>) -> Self {
        Self { sizes, align: 8, jitter: 1, resize: Resize::Never }
    }

    fn cost(size: usize, align: usize) -> usize {
        cost(size.next_multiple_of(8)) + if align > 8 { align } else { 0 }
    }

    fn largest(&self) -> usize {
        Self::cost(*self.sizes.end(), self.align)
    }

    /// Keeps the live chunks' cost within `budget`, in bursts that fill it and drain some of it.
    #[track_caller]
    fn run(&self, cx: &Context, budget: usize, seed: u64) {
        let (mut rng, mut live) = (Rng::with_seed(seed), VecDeque::<(Chunk, usize, usize)>::new());
        let mut used = 0;
        for turn in 0..many(2500) {
            let [first, size] = [(); 2].map(|()| rng.usize(self.sizes.clone()));
            let align = 1 << rng.u32(..=self.align.ilog2());
            let resizes = self.resize != Resize::Never;
            let reserve = if resizes { 2 * self.largest() } else { Self::cost(size, align) };
            let most = if rng.u8(..64) == 0 { rng.usize(..=budget) } else { budget };
            while used + reserve > most && !live.is_empty() {
                // Only every other free is out of turn, so that no message waits long.
                let at = rng.usize(..self.jitter.min(live.len())) * rng.usize(..2);
                let (chunk, size, align) = live.remove(at).unwrap();
                used -= Self::cost(size, align);
                chunk.free();
            }
            let fail = move |error| -> ! { panic!("{error}: {self:?}, turn {turn}, {used} live") };
            let first = if resizes { first } else { size };
            let chunk = Chunk::with(cx, layout(first, align), Default::default());
            live.push_back((chunk.unwrap_or_else(|error| fail(error)), first, align));
            used += Self::cost(first, align);
            if resizes {
                let depth = if self.resize == Resize::AtAnyDepth { live.len() } else { 1 };
                let at = live.len() - 1 - rng.usize(..depth);
                let (chunk, old, align) = &mut live[at];
                chunk.resize(size, *align).unwrap_or_else(|error| fail(error));
                used = used - Self::cost(*old, *align) + Self::cost(size, *align);
                *old = size;
            }
            if turn % 128 == 0 {
                assert_eq!(cx.check(), Ok(()));
            }
        }
        live.into_iter().for_each(|(chunk, ..)| chunk.free());
        assert_eq!((cx.check(), cx.stats().refusals), (Ok(()), 0));
    }
}

/// Equal and mixed sizes, from tiny to large, at small and great alignments.
fn queues(memory: usize) -> Vec<Queue> {
    let sizes = [40..=40, 1..=200, 100..=700, memory / 20..=memory / 10, 8..=memory / 12];
    let aligned = [(1..=100, 64), (50..=300, 256)];
    let aligned = aligned.map(|(sizes, align)| Queue { align, ..Queue::of(sizes) });
    sizes
        .map(Queue::of)
        .into_iter()
        .chain(aligned)
        .step_by(if cfg!(miri) { 3 } else { 1 })
        .collect()
}

fn in_one_block(size: usize, mut run: impl FnMut(&Context)) {
    run(&generation().try_root(Buffer::new(&mut memory(size))).unwrap());
    run(&generation().keeper(size).flags(Flags::NO_GROW).start().1);
    run(&generation().keeper(size).limit(size).try_root(Malloc).unwrap());
}

/// Runs a queue on the share that is promised for each way to bound a context that grows.
fn in_many_blocks(size: usize, queue: &Queue, seed: u64) {
    let run = |cx: &Context, share: usize| queue.run(cx, share - queue.largest(), seed);
    run(&generation().limit(size).start().1, size / 2);
    run(&generation().sized(KIB).limit(size).start().1, size / 2);
    let mut memory = memory(size);
    let arena: Arena = Arena::new(&mut memory);
    run(&generation().root(&arena), if queue.largest() <= 128 { size / 2 } else { size / 3 });
}

fn memories() -> impl Iterator<Item = usize> {
    [16 * KIB, 100_000].into_iter().take(if cfg!(miri) { 1 } else { 2 })
}

#[test]
fn a_queue_in_one_block_can_have_all_of_it_but_one_chunk() {
    for size in memories().chain([8 * KIB]) {
        let page_aligned = Queue { align: 1024, ..Queue::of(1..=600) };
        for (seed, queue) in queues(size).into_iter().chain([page_aligned]).enumerate() {
            in_one_block(size, |cx| queue.run(cx, cx.stats().free - queue.largest(), seed as u64));
        }
    }
}

#[test]
fn a_queue_in_many_blocks_can_have_half_less_one_chunk() {
    for size in memories() {
        for (seed, queue) in queues(size).into_iter().enumerate() {
            in_many_blocks(size, &queue, seed as u64);
        }
    }
}

#[test]
fn a_queue_on_pages_can_have_half_less_one_chunk() {
    let size = 128 * KIB;
    for sizes in [40..=40, 1..=1500, 2100..=2100, 1..=4000] {
        let mut memory = memory(size + 4 * KIB);
        let pages: Pages = Pages::new(aligned(&mut memory, 4 * KIB, size), 4 * KIB).unwrap();
        let queue = Queue::of(sizes);
        queue.run(&generation().root(&pages), size / 2 - queue.largest(), 1);
    }
}

#[test]
fn half_less_one_chunk_leaves_room_for_jitter_and_resizing() {
    let disorders = [(4, Resize::Never), (1, Resize::WhileNewest), (2, Resize::AtAnyDepth)];
    for size in memories() {
        for (seed, queue) in queues(size).into_iter().enumerate() {
            for (jitter, resize) in disorders {
                let queue = Queue { jitter, resize, ..queue.clone() };
                let run = |cx: &Context| queue.run(cx, size / 2 - queue.largest(), seed as u64);
                in_one_block(size, run);
                in_many_blocks(size, &queue, seed as u64);
            }
        }
    }
}

#[test]
fn survivors_only_take_their_own_space_from_a_ring() {
    in_one_block(16 * KIB, |cx| {
        let queue = Queue::of(1..=200);
        let mut survivors = Vec::new();
        for seed in 0..3 {
            let before = chunks(cx, 20, SLOT);
            survivors.push(Chunk::new(cx, 24, 8));
            before.into_iter().for_each(Chunk::free);
            queue.run(cx, 12 * KIB, seed);
        }
    });
}

#[test]
fn chunks_freed_in_any_order_merge_into_a_whole_keeper() {
    in_one_block(16 * KIB, |cx| {
        let (free, mut rng) = (cx.stats().free, Rng::with_seed(7));
        let mut live: Vec<_> =
            (0..40).map(|_| Chunk::new(cx, rng.usize(1..200), 1 << rng.u32(..8))).collect();
        rng.shuffle(&mut live);
        live.into_iter().for_each(Chunk::free);
        assert_eq!(cx.stats().free, free);
        Chunk::new(cx, free - cost(0), 8).free();
    });
}

#[test]
fn a_chunk_grows_into_the_space_that_it_shrank_from() {
    let (_source, root) = generation().keeper(4 * KIB).start();
    let [mut chunk, _newer] = [(); 2].map(|()| Chunk::new(&root, 600, 8));
    let (at, free) = (chunk.addr(), root.stats().free);
    for size in [100, 300, 8, 600] {
        chunk.resize(size, 8).unwrap();
        assert_eq!((chunk.addr(), root.check()), (at, Ok(())));
    }
    assert_eq!(root.stats().free, free);
}

#[test]
fn a_spare_gives_way_to_a_large_chunk() {
    let (source, root) = generation().sized(4 * KIB).limit(16 * KIB).start();
    fill(&root, SLOT).0.into_iter().for_each(Chunk::free);
    assert!(source.held() <= 8 * KIB && root.stats().refusals == 1);
    let _large = Chunk::new(&root, 11 * KIB, 8);
    assert_eq!(root.alloc_layout(layout(5 * KIB, 8)), Err(AllocError::LimitExceeded));
    assert_eq!((root.stats().refusals, root.stats().limit.unwrap().refusals), (2, 2));
}

#[test]
fn little_is_kept_when_nothing_is_live_and_nothing_after_a_trim() {
    for oldest_first in [true, false] {
        let (source, root) = generation().keeper(KIB).blocks(KIB, 64 * KIB).start();
        let free = root.stats().free;
        let mut live = chunks(&root, if cfg!(miri) { 200 } else { 3000 }, 200);
        if !oldest_first {
            live.reverse();
        }
        live.into_iter().for_each(Chunk::free);
        assert!(source.held() <= 3 * KIB, "{:?}", root.stats());
        root.set_flags(Flags::NO_GROW);
        root.set_flags(Flags::empty());
        assert_eq!((source.held(), root.stats().free, root.check()), (KIB, free, Ok(())));
        Chunk::new(&root, free - cost(0), 8);
        assert_eq!(source.held(), KIB);
    }
}

#[test]
fn a_block_may_end_where_the_keeper_starts() {
    let mut memory = memory(8 * KIB);
    let arena: Arena = Arena::new(&mut memory);
    let placeholder = generation().sized(KIB).root(&arena);
    let root = generation().sized(KIB).root(&arena);
    drop(placeholder);
    // Chunks of every size, so that some end exactly where that block does.
    for size in (8..=64).step_by(8).take(many(64)) {
        let mut live = chunks(&root, 3 * KIB / cost(size), size);
        while let Some(chunk) = live.pop() {
            chunk.free();
        }
        assert_eq!(root.check(), Ok(()));
    }
}

#[test]
#[cfg(not(any(miri, memcx_asan, feature = "valgrind")))]
fn check_finds_a_write_to_a_hole() {
    let (_source, root) = generation().start();
    let [hole, _, run, _] = [(); 4].map(|()| root.alloc_layout(layout(SLOT, 8)).unwrap());
    // SAFETY: both chunks are live. The stray writes stay within the keeper, and are undone before
    // anything but `check` runs.
    unsafe {
        [hole, run].into_iter().for_each(|chunk| root.free(chunk, layout(SLOT, 8)));
        // The hole's two links, and its length.
        for word in [0, 1, 2].map(|at| hole.cast::<usize>().add(at)) {
            let intact = word.replace(0x5A58);
            let fault = root.check().map_err(|corruption| corruption.fault);
            word.write(intact);
            assert_eq!(fault, Err(memcx::Fault::FreeList));
        }
    }
    assert_eq!(root.check(), Ok(()));
}

//! Long steady workloads, which must never run out while their live bytes stay under a share of the
//! memory. A chunk counts as its size and 8 bytes, and is at most a 32nd of the memory.
//!
//! Where memory is ample, the same shares bound what a context holds, from a megabyte on. Below
//! that, an AllocSet's size classes and a Slab's blocks of large chunks take more.

use crate::support::*;
use fastrand::Rng;
use memcx::source::{Arena, Malloc, Recycle};
use memcx::{AllocError, AllocFlags, BlockSource};
use std::collections::VecDeque;

const TURNS: usize = many(2500);

/// The percentage of the memory that may be live.
fn share(kind: Kind) -> usize {
    match kind {
        Kind::AllocSet => 33,
        Kind::Bump => 50,
        // Half, less the largest chunk.
        Kind::Generation => 46,
        Kind::Slab => 66,
    }
}

#[derive(Clone, Copy, Debug)]
enum Sizes {
    /// Each size up to this is as likely as any other.
    Even(usize),
    /// Each doubling up to this is as likely as any other.
    MostlySmall(usize),
    /// A size and an alignment.
    Only(usize, usize),
}

impl Sizes {
    fn suiting(kind: Kind, largest: usize) -> [Self; 3] {
        match kind {
            Kind::Slab => [Self::Only(24, 8), Self::Only(64, 64), Self::Only(largest, 8)],
            _ => [Self::Even(100), Self::MostlySmall(largest), Self::Even(largest)],
        }
    }

    fn plan(self, plan: Plan) -> Plan {
        if let Self::Only(size, align) = self { plan.slot(size, align) } else { plan }
    }

    fn pick(self, rng: &mut Rng) -> (usize, usize) {
        match self {
            Self::Even(most) => (rng.usize(1..=most), 8),
            Self::MostlySmall(most) => {
                let most = most >> rng.u32(..most.ilog2() - 2);
                (rng.usize(most / 2..=most), 8)
            }
            Self::Only(size, align) => (size, align),
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Workload {
    kind: Kind,
    sizes: Sizes,
    /// It frees chunks only to stay within this many bytes.
    live: usize,
    turns: usize,
    seed: u64,
}

impl Workload {
    fn run(self, root: &mut AnyRoot<'_>) -> Result<(), AllocError> {
        let (mut rng, mut turns) = (Rng::with_seed(self.seed), 0..self.turns);
        while !turns.is_empty() {
            let (mut chunks, mut live) = (VecDeque::new(), 0);
            for _ in &mut turns {
                let (size, align) = self.sizes.pick(&mut rng);
                // The tools' padding can cost a whole step of a large alignment.
                let counted = cost(size).max((size + padding()).next_multiple_of(align));
                live += counted;
                if live > self.live && self.kind == Kind::Bump {
                    break;
                }
                while live > self.live {
                    let (chunk, counted) = match self.kind {
                        Kind::Generation => chunks.pop_front(),
                        _ => chunks.swap_remove_back(rng.usize(..chunks.len())),
                    }
                    .unwrap();
                    Chunk::free(chunk);
                    live -= counted;
                }
                let chunk = Chunk::with(root, layout(size, align), AllocFlags::empty())?;
                chunks.push_back((chunk, counted));
            }
            assert_eq!(root.check(), Ok(()));
            drop(chunks);
            root.reset();
        }
        Ok(())
    }
}

/// The workloads for `memory` bytes. Each turns all its live chunks over at least once.
fn workloads(kind: Kind, memory: usize, largest: usize) -> impl Iterator<Item = Workload> {
    let live = memory * share(kind) / 100;
    let seeds = (memory as u64..).zip(Sizes::suiting(kind, largest));
    seeds.map(move |(seed, sizes)| Workload { kind, sizes, live, turns: TURNS + live / 32, seed })
}

fn endures(kind: Kind) {
    for bound in bounds() {
        for work in workloads(kind, bound.bytes, bound.bytes / 32) {
            let result = bound.run(work.sizes.plan(Plan::new(kind)), |root| work.run(root));
            assert_eq!(result, Ok(()), "{work:?}");
        }
    }
    let ample: [&dyn BlockSource; 2] = [&Malloc, &Recycle::new(Malloc, 64 * KIB)];
    for source in ample {
        for work in workloads(kind, KIB * KIB, 8 * KIB) {
            let mut root = work.sizes.plan(Plan::new(kind)).root(source);
            assert_eq!(work.run(&mut root), Ok(()));
            assert!(root.stats().peak <= KIB * KIB, "{work:?}: {:?}", root.stats());
        }
    }
}

#[test]
fn an_alloc_set_serves_any_sizes_freed_in_any_order() {
    endures(Kind::AllocSet);
}

/// One context at a time is busy, and chunks of any are freed to keep within a quarter.
#[test]
fn eight_alloc_sets_that_are_busy_in_turn_have_a_quarter() {
    for memory in [8 * KIB * size_of::<usize>(), 128 * KIB, 256 * KIB] {
        for (seed, sizes) in (0..).zip(Sizes::suiting(Kind::AllocSet, memory / 32)) {
            let mut bytes = crate::support::memory(memory);
            let arena: Arena = Arena::new(&mut bytes);
            let root = Plan::new(Kind::AllocSet).root(&arena);
            let children = [(); 8].map(|()| Plan::new(Kind::AllocSet).child(&root));
            let (mut rng, mut chunks, mut live) = (Rng::with_seed(seed), Vec::new(), 0);
            for busy in children.iter().cycle().take(many(40)) {
                let mut asked = 0;
                while asked < memory / 4 {
                    let (size, align) = sizes.pick(&mut rng);
                    (live, asked) = (live + cost(size), asked + cost(size));
                    while live > memory / 4 {
                        let (chunk, size) = chunks.swap_remove(rng.usize(..chunks.len()));
                        Chunk::free(chunk);
                        live -= cost(size);
                    }
                    let chunk = Chunk::with(busy, layout(size, align), AllocFlags::empty());
                    chunks.push((chunk.unwrap_or_else(|_| panic!("{sizes:?} in {memory}")), size));
                }
            }
        }
    }
}

#[test]
fn a_bump_serves_rounds_that_end_in_a_reset() {
    endures(Kind::Bump);
}

#[test]
fn a_generation_serves_a_queue() {
    endures(Kind::Generation);
}

#[test]
fn a_slab_serves_its_layout_freed_in_any_order() {
    endures(Kind::Slab);
}

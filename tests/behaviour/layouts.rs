//! Every kind serves every layout.

use crate::support::*;
use memcx::{AllocFlags, Config, Context, Hints, Root, testing::Strict};

const SIZES: [usize; 12] = [0, 1, 7, 8, 24, SLOT, SLOT + 1, 256, 257, 1000, 5000, 40_000];
const ALIGNS: [usize; 6] = [1, 4, 8, 16, 128, 4096];

fn layouts() -> impl Iterator<Item = (usize, usize)> {
    let all = ALIGNS.into_iter().flat_map(|align| SIZES.map(|size| (size, align)));
    all.step_by(if cfg!(miri) { 11 } else { 1 })
}

/// Allocates, resizes and frees at random. Generic, so that it runs the kind's inlined paths.
fn churn<K: memcx::Kind>(cx: &Context<K>) {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut live = Vec::new();
    for _ in 0..many(5000) {
        let most = [SLOT, SLOT, 300, 6000][rng.usize(..4)];
        let (size, align) = (rng.usize(..=most), [1, 8, 8, 8, 16, 256][rng.usize(..6)]);
        match rng.usize(..3) {
            _ if live.len() < 20 => live.push(Chunk::new(cx, size, align)),
            0 => live.push(Chunk::with(cx, layout(size, align), AllocFlags::ZERO).unwrap()),
            1 => live.swap_remove(rng.usize(..live.len())).free(),
            _ => live.iter_mut().nth_back(rng.usize(..3)).unwrap().resize(size, align).unwrap(),
        }
    }
    assert_eq!(cx.check(), Ok(()));
    assert_eq!(*cx.alloc(0x1122_3344_u32).unwrap(), 0x1122_3344);
}

fn churn_as_root_and_child<K: memcx::Kind>(config: Config<K>) {
    let source = Spy::new();
    let mut root = Root::with(source.clone(), config).unwrap();
    churn(&root);
    root.reset();
    let mut child = root.child_with(config).unwrap();
    churn(&child);
    child.reset();
    assert_eq!(source.counts().blocks, 2);
    churn(child.as_any());
}

#[test]
fn the_inlined_paths_of_each_kind_keep_contents() {
    churn_as_root_and_child(Config::alloc_set("set"));
    churn_as_root_and_child(Config::bump("bump"));
    churn_as_root_and_child(Config::generation("generation"));
    churn_as_root_and_child(Config::slab("slab", layout(SLOT, 8)));
}

#[test]
fn a_source_that_hints_at_tiny_blocks_serves_any_layout() {
    for plan in kinds() {
        for hint in [64, 256, 512, 1000] {
            let source = Strict::new().with_hints(Hints::new().with_block_size(hint));
            let root = plan.root(&source);
            churn(&root);
            churn(&plan.child(&root));
            drop(root);
            assert_eq!(source.verify(), Ok(()), "a hint of {hint}");
        }
    }
}

#[test]
fn a_slab_of_any_chunk_serves_any_layout() {
    for (size, align) in [(0, 1), (0, 64), (1, 1), (12, 4), (24, 16), (100, 256), (9000, 4096)] {
        println!("({size}, {align})");
        let (_source, root) = Plan::new(Kind::Slab).slot(size, align).sized(KIB).start();
        let own: Vec<_> = (0..50).map(|_| Chunk::new(&root, size, align)).collect();
        churn(&root);
        own.into_iter().for_each(Chunk::free);
        assert_eq!(root.check(), Ok(()));
    }
}

#[test]
fn chunks_of_all_layouts_live_side_by_side() {
    for plan in kinds().flat_map(|plan| [plan, plan.sized(KIB), plan.keeper(1 << 20)]) {
        let (_source, root) = plan.start();
        for flags in [AllocFlags::empty(), AllocFlags::ZERO] {
            let live: Vec<_> = layouts()
                .map(|(size, align)| Chunk::with(&root, layout(size, align), flags).unwrap())
                .collect();
            assert_eq!(root.check(), Ok(()));
            live.into_iter().for_each(Chunk::free);
            assert_eq!(root.check(), Ok(()));
        }
    }
}

#[test]
fn realloc_goes_from_any_layout_to_any_other() {
    for plan in kinds().flat_map(|plan| [plan.sized(2 * KIB), plan.keeper(32 * KIB)]) {
        let (source, mut root) = plan.start();
        for (turn, (size, align)) in layouts().enumerate() {
            source.record().can_resize = turn % 5 < 2;
            for (new_size, new_align) in layouts() {
                let mut chunk = Chunk::new(&root, size, align);
                chunk.resize(new_size, new_align).unwrap();
                let _neighbour = Chunk::new(&root, 8, 8);
                chunk.free();
            }
            assert_eq!(root.check(), Ok(()), "from ({size}, {align})");
            root.reset();
        }
    }
}

#[test]
fn size_zero_takes_no_memory_and_can_grow_and_shrink() {
    for plan in kinds() {
        for align in [1, 4096] {
            let (source, root) = plan.start();
            let before = root.stats();
            Chunk::new(&root, 0, align).free();
            let mut chunk = Chunk::new(&root, 0, align);
            assert_eq!((root.stats(), source.traffic()), (before, (0, 0)));
            chunk.resize(8, align).unwrap();
            chunk.resize(0, align).unwrap();
            chunk.free();
            assert_eq!(root.check(), Ok(()));
        }
    }
}

#[test]
fn odd_sizes_do_not_misalign_their_neighbours() {
    for plan in kinds() {
        let (_source, root) = plan.slot(12, 4).sized(1001).start();
        let turns = [(1, 1), (8, 8), (12, 4)].into_iter().cycle().take(300);
        let _live: Vec<_> = turns.map(|(size, align)| Chunk::new(&root, size, align)).collect();
        assert_eq!(root.check(), Ok(()));
    }
}

#[test]
fn sizes_at_the_edge_of_every_class_are_freed_and_reused() {
    let edges = (3..=17).flat_map(|shift| (4..8).map(move |quarters| (quarters << shift) / 4));
    let around = |edge: usize| [edge, edge.saturating_sub(padding()).max(1)];
    let sizes: Vec<_> = edges.flat_map(around).flat_map(|edge| edge - 1..=edge + 1).collect();
    for plan in kinds() {
        let (_source, mut root) = plan.keeper(0).blocks(256 * KIB, 1 << 20).start();
        for &size in sizes.iter().take(many(sizes.len())) {
            for _ in 0..2 {
                chunks(&root, 3, size).into_iter().for_each(Chunk::free);
            }
            assert_eq!(root.check(), Ok(()), "{size} bytes");
            root.reset();
        }
    }
}

#[test]
fn a_size_near_the_block_size_takes_one_acquire() {
    const BLOCK: usize = 2 * KIB;
    for plan in kinds() {
        let (source, root) = plan.start();
        for align in (0..=12).map(|shift| 1 << shift) {
            for size in (BLOCK - 128..=BLOCK + 128).step_by(if cfg!(miri) { 101 } else { 1 }) {
                let child = plan.slot(size, align).keeper(0).blocks(BLOCK, BLOCK).child(&root);
                source.traffic();
                let _chunk = Chunk::new(&child, size, align);
                assert_eq!(source.traffic(), (1, 0), "({size}, {align})");
            }
        }
    }
}

#[test]
#[cfg(unix)]
#[cfg_attr(miri, ignore = "calls mmap")]
fn a_moving_realloc_reads_only_the_old_size() {
    use memcx::source::{Buffer, Fallback};
    // A multiple of any page size.
    const HALF: usize = 64 * KIB;
    let (access, private) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: asks for a new mapping, anywhere.
    let map = unsafe { libc::mmap(std::ptr::null_mut(), 2 * HALF, access, private, -1, 0) };
    assert_ne!(map, libc::MAP_FAILED);
    // SAFETY: the second half of the mapping, which nothing uses.
    assert_eq!(unsafe { libc::mprotect(map.byte_add(HALF), HALF, libc::PROT_NONE) }, 0);
    let guard = map.addr() + HALF;
    for plan in kinds() {
        // SAFETY: the 2 KiB before the guard, which are lent to one source at a time.
        let memory =
            unsafe { std::slice::from_raw_parts_mut(map.byte_add(HALF - 2 * KIB).cast(), 2 * KIB) };
        let source = Fallback::new(Buffer::new(memory), Spy::new());
        let root = plan.slot(16, 8).sized(2 * KIB).root(&source);
        let mut live = chunks(&root, 128, 16);
        let last =
            live.iter_mut().min_by_key(|chunk| guard.wrapping_sub(chunk.addr() + 1)).unwrap();
        assert!(guard - last.addr() < 2 * cost(16));
        last.resize(8192, 8).unwrap();
    }
    // SAFETY: every context in the mapping is gone.
    assert_eq!(unsafe { libc::munmap(map, 2 * HALF) }, 0);
}

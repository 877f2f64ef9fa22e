//! Each kind's ways to allocate, free, resize and reset.

use crate::support::{Chunk, SLOT, fill, layout};
use crate::{HEAP, on_each_kind};
use memcx::{AllocError, AllocFlags, Config, Flags, Kind, Root};
use std::ptr::NonNull;

/// Fills several blocks, frees some chunks of each, reuses the room, and frees the rest.
fn churn<K: Kind>(config: Config<K>) {
    let mut root = Root::with(HEAP, config.keeper(1024).blocks(512, 1024)).unwrap();
    let (odd, even): (Vec<_>, Vec<_>) =
        (0..24).map(|n| (n, Chunk::new(&root, SLOT, 8))).partition(|(n, _)| n % 2 == 1);
    assert!(root.stats().blocks > 1);
    odd.into_iter().for_each(|(_, chunk)| chunk.free());
    let again: Vec<_> = (0..6).map(|_| Chunk::new(&root, SLOT, 8)).collect();
    assert_eq!(root.check(), Ok(()));
    even.into_iter().for_each(|(_, chunk)| chunk.free());
    again.into_iter().rev().for_each(Chunk::free);
    assert_eq!(root.check(), Ok(()));

    root.reset();
    Chunk::new(&root, SLOT, 8).free();
    assert_eq!(root.stats().blocks, 1);
}

#[test]
fn a_known_kind_fills_and_drains_its_blocks() {
    churn(Config::alloc_set("churn"));
    churn(Config::bump("churn"));
    churn(Config::generation("churn"));
    churn(Config::slab("churn", layout(SLOT, 8)));
}

#[test]
fn every_range_of_size_and_alignment_is_served() {
    on_each_kind(|plan, root| {
        let child = plan.blocks(2048, 8192).child(root);
        for _ in 0..2 {
            [(0, 1), (3, 1), (24, 64), (300, 8), (700, 16), (9000, 8), (100, 4096)]
                .map(|(size, align)| Chunk::new(&child, size, align))
                .into_iter()
                .for_each(Chunk::free);
        }
        assert_eq!(child.check(), Ok(()));
    });
}

#[test]
fn a_resized_chunk_keeps_its_contents() {
    on_each_kind(|_, root| {
        let mut chunk = Chunk::new(root, 8, 8);
        chunk.resize(40, 8).unwrap();
        let neighbour = Chunk::new(root, SLOT, 8);
        for (size, align) in [(100, 8), (2000, 8), (3000, 8), (1500, 8), (1500, 64), (16, 8)] {
            chunk.resize(size, align).unwrap();
        }
        chunk.free();
        neighbour.free();
    });
}

#[test]
fn a_full_context_refuses() {
    on_each_kind(|plan, root| {
        let fixed = plan.flags(Flags::NO_GROW).child(root);
        let (chunks, error) = fill(&fixed, SLOT);
        assert_eq!(error, AllocError::WouldGrow);
        chunks.into_iter().rev().for_each(Chunk::free);
        Chunk::with(&fixed, layout(SLOT, 8), AllocFlags::ZERO).unwrap().free();

        let limited = plan.limit(1500).child(root);
        assert_eq!(fill(&limited, SLOT).1, AllocError::LimitExceeded);
    });
}

#[test]
fn a_chunk_shrinks_with_no_memory_and_is_trimmed_around() {
    on_each_kind(|_, root| {
        let mut chunk = Chunk::new(root, 1500, 8);
        root.set_flags(Flags::NO_GROW);
        for size in [1200, SLOT] {
            chunk.resize(size, 8).unwrap();
        }
        root.set_flags(Flags::empty());
        let pair = [(); 2].map(|()| Chunk::new(root, 500, 8));
        root.trim();
        pair.into_iter().chain([chunk]).for_each(Chunk::free);
        root.trim();
        assert_eq!(root.stats().blocks, 1);
    });
}

/// Its address is then in no block, and the cursor must not take the provenance that it comes back with.
#[test]
fn an_empty_chunk_may_be_at_the_end_of_a_full_keeper() {
    on_each_kind(|_, root| {
        let mut last = Chunk::new(root, 24, 8);
        while root.stats().blocks == 1 && root.stats().free >= 24 {
            let size = if root.stats().free >= 48 { root.stats().free.min(224) - 24 } else { 24 };
            last = Chunk::new(root, size, 8);
        }
        let empty = NonNull::from(root.alloc([0_u64; 0]).unwrap()).cast();
        // SAFETY: the chunk is live, has this layout, and is not used again.
        unsafe { root.free(empty, layout(0, 8)) };
        last.resize(8, 8).unwrap();
        Chunk::new(root, 8, 8).free();
    });
}

//! Where a header can live: on the stack, in another context, or in other memory.

use crate::support::*;
use memcx::source::{Buffer, Region, StaticArena};
use memcx::{AllocError, BlockSource, Context, testing::Failure};
use std::{alloc::Layout, mem::MaybeUninit, ptr::NonNull};

fn header(cx: &Context) -> NonNull<u8> {
    NonNull::from(cx).cast()
}

#[test]
fn a_context_on_a_buffer_is_wholly_on_the_stack() {
    for plan in kinds() {
        let mut memory = [MaybeUninit::uninit(); 2 * KIB];
        let range = memory.as_ptr().addr()..memory.as_ptr().addr() + memory.len();
        let mut root = plan.try_root(Buffer::new(&mut memory)).unwrap();
        assert!(range.contains(&header(&root).addr().get()));
        for _ in 0..2 {
            let (live, error) = fill(&root, SLOT);
            assert!(live.len() >= KIB / cost(SLOT) && error == AllocError::OutOfMemory);
            assert!(live.iter().all(|chunk| range.contains(&(chunk.addr() + SLOT - 1))));
            assert_eq!(plan.try_child(&root).unwrap_err(), AllocError::OutOfMemory);
            drop(live);
            root.reset();
        }
    }
}

#[test]
fn a_sub_arena_lives_in_its_hosts_chunks() {
    for host in kinds() {
        for plan in kinds() {
            let (source, host) = host.keeper(64 * KIB).limit(64 * KIB).start();
            let root = plan.root(&*host);
            let child = plan.child(&root);
            let (live, error) = fill(&child, SLOT);
            assert_eq!(error, AllocError::LimitExceeded);
            assert!(live.len() >= 32 * KIB / cost(SLOT), "{} chunks", live.len());
            assert_eq!((host.check(), root.check(), source.traffic()), (Ok(()), Ok(()), (0, 0)));
        }
    }
}

#[test]
fn a_root_can_own_the_handle_that_it_lives_in() {
    for plan in kinds() {
        let (source, host) = plan.start();
        let root = plan.try_root(plan.child(&host)).unwrap();
        chunks(&root, 200, SLOT);
        drop(root);
        assert_eq!(source.counts().blocks, 1);
    }
}

#[test]
fn child_in_puts_a_whole_subtree_in_other_memory() {
    static DMA: StaticArena<{ 32 * KIB }> = StaticArena::new();
    for plan in kinds() {
        let (source, mut root) = plan.start();
        let dma = plan.child_in(&root, &DMA).unwrap().leak();
        let inner = plan.child(dma).leak();
        let buffer = inner.alloc_layout(layout(4 * KIB, 32)).unwrap();
        assert!([header(dma), header(inner), buffer].into_iter().all(|at| (&DMA).contains(at)));
        assert_eq!((source.traffic(), root.report::<0>().total().contexts), ((0, 0), 3));
        root.reset();
        assert_eq!(DMA.usage().used, 0);
    }
}

/// Checks at each call that it is aligned and whole, as it is not inside a released keeper.
#[repr(align(256))]
struct Fussy(Spy, [u8; 600], #[expect(dead_code, reason = "only dropped")] Item);

impl Fussy {
    fn spy(&self) -> &Spy {
        assert!(std::hint::black_box(std::ptr::from_ref(self)).is_aligned() && self.1 == [7; 600]);
        &self.0
    }
}

// SAFETY: the blocks are the `Spy`'s.
unsafe impl BlockSource for Fussy {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.spy().acquire(layout)
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.spy().release(block, layout) };
        self.spy();
    }
}

#[test]
fn a_stored_source_is_aligned_moves_out_of_its_keeper_and_is_dropped_once() {
    for plan in kinds().flat_map(|plan| [plan.keeper(0), plan.flags(memcx::Flags::WIPE)]) {
        let (source, drops) = (Spy::new(), Drops::default());
        let fussy = |number| Fussy(source.clone(), [7; 600], drops.item(number));
        let root = plan.try_root(fussy(4)).unwrap();
        chunks(plan.child_in(&root, fussy(3)).unwrap().leak(), 100, SLOT);
        source.fail(Failure::From(0));
        assert!(plan.try_root(fussy(1)).is_err() && plan.child_in(&root, fussy(2)).is_err());
        assert_eq!(drops.take(), [1, 2]);
        drop(root);
        assert_eq!((drops.take(), source.held()), (vec![3, 4], 0));
    }
}

#[test]
fn a_source_whose_destructor_panics_leaves_the_tree_sound() {
    for plan in kinds() {
        let (source, mut root) = plan.limit(1 << 20).start();
        let drops = Drops::default();
        root.on_reset(drops.callback(2)).unwrap();
        plan.child_in(&root, Fussy(source.clone(), [7; 600], drops.bomb(1))).unwrap().leak();
        must_unwind(|| root.reset());
        assert_eq!((root.check(), charged(&root)), (Ok(()), source.held()));
        root.reset();
        assert_eq!(drops.take(), [1, 2]);
    }
}

/// It is AddressSanitizer that would object.
#[test]
fn lent_memory_serves_again_after_its_root_was_forgotten() {
    use memcx::source::{Arena, Buffer, Pages};

    let mut memory = memory(16 * KIB);
    let abandon = |source: &dyn memcx::BlockSource, keeper| {
        let root = Plan::new(Kind::Bump).keeper(keeper).root(source);
        Chunk::new(&root, 100, 8);
        assert_eq!(root.check(), Ok(()));
        std::mem::forget(root);
    };
    for skip in [0, 1024, 2048] {
        abandon(&Buffer::new(&mut memory[skip..]), 8 * KIB);
        abandon(&<Arena>::new(&mut memory[skip + 512..]), 4 * KIB);
        abandon(&<Pages>::new(&mut memory[skip..], 512).unwrap(), 8 * KIB);
    }
}

//! Chunks that know their size and their context.

use crate::support::*;
use memcx::{AllocError, AllocFlags, Context, palloc};
use std::{ptr::NonNull, slice};

/// Invariant: `ptr` is live in `cx`, and holds `bytes`.
struct Held<'cx> {
    ptr: NonNull<u8>,
    cx: &'cx Context,
    bytes: Vec<u8>,
    align: usize,
}

impl<'cx> Held<'cx> {
    fn new(cx: &'cx Context, size: usize) -> Self {
        let ptr = palloc::alloc_with(cx, size, AllocFlags::ZERO).unwrap();
        Self { ptr, cx, bytes: vec![0; size], align: palloc::ALIGN }
    }

    fn aligned(cx: &'cx Context, size: usize, align: usize) -> Self {
        let ptr = palloc::alloc_layout(cx, layout(size, align)).unwrap();
        // SAFETY: the chunk is new, and has this size.
        unsafe { ptr.write_bytes(9, size) };
        Self { ptr, cx, bytes: vec![9; size], align: align.max(palloc::ALIGN) }
    }

    fn verify(&self) {
        assert_eq!(self.ptr.addr().get() % self.align, 0);
        // SAFETY: the invariant.
        unsafe {
            assert!(std::ptr::eq(palloc::context(self.ptr), self.cx));
            assert_eq!(
                slice::from_raw_parts(self.ptr.as_ptr(), palloc::size(self.ptr)),
                self.bytes
            );
        }
    }

    fn resize(&mut self, size: usize, filler: u8) -> Result<(), AllocError> {
        let kept = size.min(self.bytes.len());
        // SAFETY: the invariant, which this restores.
        unsafe {
            self.ptr = palloc::realloc(self.ptr, size)?;
            self.ptr.add(kept).write_bytes(filler, size - kept);
        }
        self.bytes.resize(size, filler);
        Ok(())
    }

    fn free(self) {
        self.verify();
        // SAFETY: the invariant.
        unsafe { palloc::free(self.ptr) }
    }
}

#[test]
fn the_pointer_alone_gives_the_size_and_the_context() {
    let (_source, root) = Plan::new(Kind::AllocSet).start();
    let contexts: Vec<_> = kinds().map(|plan| plan.sized(KIB).child(&root)).collect();
    let (mut live, mut rng) = (Vec::new(), fastrand::Rng::with_seed(24));
    for _ in 0..many(5000) {
        let size = [0, 40, 300, 3000].map(|most| rng.usize(..=most))[rng.usize(..4)];
        if live.len() < 30 {
            let cx = &contexts[rng.usize(..4)];
            live.push(match rng.bool() {
                true => Held::new(cx, size),
                false => Held::aligned(cx, size, 1 << rng.u32(..13)),
            });
        } else if rng.bool() {
            live[rng.usize(..30)].resize(size, rng.u8(1..)).unwrap();
        } else {
            live.swap_remove(rng.usize(..30)).free();
        }
    }
    live.into_iter().for_each(Held::free);
    assert_eq!(root.check(), Ok(()));
}

#[test]
fn the_header_is_at_most_two_words_and_size_zero_has_its_own_pointer() {
    let (_source, root) = Plan::new(Kind::Bump).start();
    let [first, second] = [(); 2].map(|()| palloc::alloc(&root, 0).unwrap().addr().get());
    let words = if cfg!(feature = "checks") { 8 } else { 2 };
    assert!((1..=words * size_of::<usize>() + padding()).contains(&first.abs_diff(second)));
}

#[test]
fn a_failure_leaves_the_chunk_live_and_free_gives_its_block_back() {
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).limit(16 * KIB).start();
        let mut held = Held::new(&root, 8 * KIB);
        for size in [usize::MAX, usize::MAX - 15, isize::MAX as usize - 15] {
            assert_eq!(palloc::alloc(&root, size), Err(AllocError::TooLarge));
            assert_eq!(held.resize(size, 0), Err(AllocError::TooLarge));
        }
        assert_eq!(held.resize(16 * KIB, 0), Err(AllocError::LimitExceeded));
        held.free();
        assert_eq!(root.stats().held, KIB);
    }
}

#[test]
fn a_chunk_still_finds_its_context_after_a_move() {
    for plan in kinds() {
        let (_source, root) = plan.start();
        let old = plan.child(&root);
        let child = plan.child(&old);
        let ptr = Held::new(&child, 10).ptr;
        let child = child.move_to(&root).unwrap();
        drop(old);
        Held { ptr, cx: &child, bytes: vec![0; 10], align: palloc::ALIGN }.free();
    }
}

#[test]
fn shrinking_never_fails_and_the_size_stays_true() {
    for plan in kinds() {
        let (source, root) = plan.sized(KIB).start();
        let mut held = Held::new(&root, 20 * KIB);
        held.resize(20 * KIB + 1, 7).unwrap();
        source.fail(memcx::testing::Failure::From(0));
        let _full = fill(&root, 8);
        let refusals = root.stats().refusals;
        for size in [20 * KIB, 9000, 400, 399, 145, 144, 143, 44, 43, 43, 1, 0] {
            assert_eq!(held.resize(size, 9), Ok(()), "to {size} bytes");
            held.verify();
        }
        assert_eq!((root.stats().refusals, root.check()), (refusals, Ok(())));
    }
}

#[test]
fn an_aligned_chunk_shrinks_with_no_memory_to_spare() {
    for (plan, align) in kinds().flat_map(|plan| [16, 32, 256].map(|align| (plan, align))) {
        let (_source, root) = plan.limit(64 * KIB).start();
        let mut held = Held::aligned(&root, 3000, align);
        assert!(root.set_limit(0));
        let _full = fill(&root, 8);
        for size in [2990, 1000, 0] {
            held.resize(size, 1).unwrap();
            held.verify();
        }
        held.free();
        let huge = layout(isize::MAX as usize - (align - 1), align);
        assert_eq!(palloc::alloc_layout(&root, huge), Err(AllocError::TooLarge));
    }
}

#[test]
fn any_thread_frees_and_resizes_a_chunk_of_a_shared_context() {
    struct Sent(NonNull<u8>, usize);
    // SAFETY: it owns a chunk of a shared context.
    unsafe impl Send for Sent {}

    for plan in kinds() {
        let cx = plan.sized(KIB).shared(spy());
        let made = [(0, 1), (24, 8), (60, 16), (5000, 256)].map(|(size, align)| {
            let ptr = palloc::alloc_shared(&cx, layout(size, align)).unwrap();
            // SAFETY: the chunk is new, and has this size.
            unsafe { ptr.write_bytes(7, size) };
            Sent(ptr, align)
        });
        let finish = |Sent(ptr, align)| {
            // SAFETY: each pointer is the latest for its chunk, whose first `size` bytes are written.
            unsafe {
                let size = palloc::size(ptr);
                let ptr = palloc::realloc(ptr, size + 3000).unwrap();
                assert_eq!((ptr.addr().get() % align, palloc::size(ptr)), (0, size + 3000));
                assert_eq!(slice::from_raw_parts(ptr.as_ptr(), size), vec![7; size]);
                palloc::free(ptr);
            }
        };
        std::thread::scope(|scope| drop(made.map(|sent| scope.spawn(move || finish(sent)))));
        cx.trim();
        assert_eq!((cx.stats().held, cx.check()), (KIB, Ok(())));
    }
}

#[cfg(feature = "checks")]
#[test]
fn checks_report_a_pointer_that_was_freed_or_reset() {
    let double_free = Err(memcx::Fault::DoubleFree);
    for (plan, is_reset) in kinds().flat_map(|plan| [(plan, false), (plan, true)]) {
        let (_source, mut root) = plan.start();
        let [chunk, _neighbour] = [(); 2].map(|()| palloc::alloc(&root, 8).unwrap());
        // SAFETY: with `checks`, a pointer into a block that is still there is judged first.
        unsafe {
            if is_reset {
                root.reset()
            } else {
                palloc::free(chunk)
            };
            assert_eq!(palloc::realloc(chunk, 100), Err(AllocError::BadChunk));
            palloc::free(chunk);
        }
        assert_eq!(root.check().map_err(|it| it.fault), double_free);
    }

    let cx = Plan::new(Kind::AllocSet).shared(spy());
    let chunk = palloc::alloc_shared(&cx, layout(24, 8)).unwrap();
    // SAFETY: as above.
    (0..2).for_each(|_| unsafe { palloc::free(chunk) });
    assert_eq!(cx.check().map_err(|it| it.fault), double_free);
}

//! A `GlobalAlloc` behind `Heap` has made no promise to leave contexts alone. So it may allocate,
//! free, resize and trim in the very context that is calling it.

use crate::support::*;
use fastrand::Rng;
use memcx::{AllocFlags, Config, Context, Flags, Root, source::Heap};
use std::alloc::{GlobalAlloc, Layout, System};
use std::{cell::Cell, cell::RefCell, ptr, ptr::NonNull};

/// Random operations on some chunks.
struct User<'cx> {
    cx: &'cx Context,
    live: Vec<Chunk<'cx>>,
    rng: Rng,
    steps: usize,
}

impl<'cx> User<'cx> {
    fn new(cx: &'cx Context, seed: u64) -> Self {
        Self { cx, live: Vec::new(), rng: Rng::with_seed(seed), steps: 0 }
    }

    /// It grows and drains by turns. A request may fail, since the other user can take its room.
    fn step(&mut self) {
        self.steps += 1;
        let size = [SLOT, SLOT, self.rng.usize(1..300), self.rng.usize(1..6000)];
        let (size, align) = (size[self.rng.usize(..4)], [8, 8, 8, 64][self.rng.usize(..4)]);
        let at = self.rng.usize(..self.live.len().max(1));
        match self.rng.usize(..20) {
            0 => self.cx.trim(),
            1..4 if !self.live.is_empty() => _ = self.live[at].resize(size, align),
            n if !self.live.is_empty() && n < [8, 19][self.steps / 150 % 2] => {
                self.live.swap_remove(at).free()
            }
            _ => self.live.extend(Chunk::with(self.cx, layout(size, align), AllocFlags::empty())),
        }
    }
}

thread_local! {
    /// Points to a live `User` that nothing else is using. It is empty while that takes a step.
    static MEDDLER: Cell<Option<NonNull<()>>> = const { Cell::new(None) };
}

struct Meddling;

fn meddle() {
    if let Some(user) = MEDDLER.take() {
        // SAFETY: the user is live, and taking the pointer has made this its only borrow.
        (0..2).for_each(|_| unsafe { user.cast::<User<'_>>().as_mut() }.step());
        MEDDLER.set(Some(user));
    }
}

// SAFETY: the memory is `System`'s. Only a test that is failing unwinds.
unsafe impl GlobalAlloc for Meddling {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        meddle();
        // SAFETY: `System` has the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        // SAFETY: `System` allocated it with this layout.
        unsafe { System.dealloc(ptr, layout) };
        meddle();
    }
}

#[test]
fn a_heap_may_use_the_context_that_calls_it() {
    for plan in kinds().flat_map(|plan| [plan, plan.limit(1 << 24)]) {
        for (seed, plan) in (0..).zip([plan.sized(KIB), plan.keeper(0).blocks(256, 4 * KIB)]) {
            let root = plan.try_root(Heap::new(&Meddling)).unwrap();
            let (mut user, mut meddler) = (User::new(&root, seed), User::new(&root, seed + 100));
            MEDDLER.set(Some(NonNull::from(&mut meddler).cast()));
            for _ in 0..many(600) {
                user.step();
                assert_eq!(root.check(), Ok(()));
            }
            MEDDLER.set(None);
            assert!(meddler.steps > 0);
            user.live.into_iter().chain(meddler.live).for_each(Chunk::free);
            root.trim();
            assert_eq!(root.stats().blocks, 1);
        }
    }
}

thread_local! {
    /// Memory that `Nesting` grants once, and where that was.
    static LOAN: Cell<Option<NonNull<[u8]>>> = const { Cell::new(None) };
    static LENT: Cell<usize> = const { Cell::new(0) };
}

struct Nesting;

// SAFETY: the memory is `System`'s, or the loan, which nothing else uses and which fits the request.
unsafe impl GlobalAlloc for Nesting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match LOAN.get() {
            Some(loan) if loan.len() < layout.size() || layout.align() > 8 => ptr::null_mut(),
            Some(loan) => {
                LOAN.set(None);
                LENT.set(loan.addr().get());
                loan.as_ptr().cast()
            }
            // SAFETY: `System` has the same contract.
            None => unsafe { System.alloc(layout) },
        }
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        if ptr.addr() != LENT.get() {
            // SAFETY: `System` allocated it with this layout.
            unsafe { System.dealloc(ptr, layout) };
        }
    }
}

/// The block ends where the chunk around it does, and so touches the free memory above that.
#[test]
fn a_heap_may_grant_a_chunk_of_the_context_that_calls_it() {
    let plan = Plan::new(Kind::AllocSet).keeper(4 * KIB).blocks(2 * KIB, 8 * KIB);
    let root = plan.try_root(Heap::new(&Nesting)).unwrap();
    let _first = Chunk::new(&root, 320, 8);
    while root.stats().free > 2 * KIB + 512 {
        root.alloc(0_u64).unwrap();
    }
    let loan = root.alloc_layout(layout(2 * KIB, 8)).unwrap();
    LOAN.set(Some(NonNull::slice_from_raw_parts(loan, 2 * KIB)));
    let mut chunks = [KIB, 512, 32, 448, 320].map(|size| Some(Chunk::new(&root, size, 8)));
    assert_eq!(LENT.get(), loan.addr().get());
    for at in [4, 3, 2, 0] {
        chunks[at].take().unwrap().free();
    }
    root.trim();
    assert_eq!(root.check(), Ok(()));
    chunks[1].take().unwrap().free();
    root.trim();
    assert_eq!((root.check(), root.stats().blocks), (Ok(()), 1));
}

#[test]
fn a_heap_may_trim_the_context_that_is_trimming() {
    thread_local! {
        static TO_TRIM: Cell<Option<&'static Context>> = const { Cell::new(None) };
        static FREED: RefCell<Vec<(*mut u8, Layout)>> = const { RefCell::new(Vec::new()) };
    }
    /// Keeps each block that comes back, so that the test survives a double free.
    struct Trimming;
    // SAFETY: the memory is `System`'s.
    unsafe impl GlobalAlloc for Trimming {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            // SAFETY: `System` has the same contract.
            unsafe { System.alloc(layout) }
        }

        unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
            FREED.with_borrow_mut(|freed| freed.push((ptr, layout)));
            TO_TRIM.take().inspect(|cx| cx.trim());
        }
    }

    let (heap, slot) = (Heap::new(&Trimming), Layout::new::<[u8; 100]>());
    let roots = [
        Root::with(heap, Config::alloc_set("cx")).unwrap().into_any(),
        Root::with(heap, Config::alloc_set("cx").limit(usize::MAX)).unwrap().into_any(),
        Root::with(heap, Config::bump("cx")).unwrap().into_any(),
        Root::with(heap, Config::generation("cx")).unwrap().into_any(),
        Root::with(heap, Config::slab("cx", slot)).unwrap().into_any(),
    ];
    for root in roots {
        // SAFETY: the reference leaves `TO_TRIM` before the root is dropped.
        let cx = unsafe { NonNull::from(&*root).as_ref() };
        let items: Vec<_> =
            (0..200).map(|_| memcx::Box::new_in([0_u8; 100], cx).unwrap()).collect();
        cx.set_flags(Flags::NO_GROW);
        drop(items);
        TO_TRIM.set(Some(cx));
        cx.trim();
        assert!(TO_TRIM.take().is_none(), "{cx:?} gave nothing back");
        assert_eq!(cx.stats().blocks, 1);
        drop(root);
        let mut freed = FREED.take();
        freed.sort_by_key(|&(ptr, _)| ptr);
        assert!(freed.windows(2).all(|pair| pair[0].0 != pair[1].0), "a block came back twice");
        // SAFETY: `System` allocated each with its layout, and each is there once.
        freed.into_iter().for_each(|(ptr, layout)| unsafe { System.dealloc(ptr, layout) });
    }
}

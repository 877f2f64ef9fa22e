//! A router that is a source grants chunks of the open scope's context. So a context's block can lie
//! in that context's own memory, directly or by way of another.

use crate::support::*;
use fastrand::Rng;
use memcx::router::{Router, Slot};
use memcx::source::{Arena, Heap};
use memcx::{AllocError, AllocFlags, Config, Flags};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{NonNull, null_mut};

type Routes<A = System> = Router<A, Slot<Watchful>, Watchful>;

/// A router, and a source that draws on it.
fn set_up() -> (&'static Routes, &'static Heap<Routes>) {
    let router: &Routes = forever(Router::new(&System, Slot::new()));
    (router, forever(Heap::new(router)))
}

/// Runs `work` in a scope, and keeps its result even if the scope was refused.
fn within<T>(
    router: &Routes<impl GlobalAlloc>,
    cx: &'static Shared,
    work: impl FnOnce() -> T,
) -> T {
    let mut result = None;
    _ = router.scope(cx, || result = Some(work()));
    result.unwrap()
}

#[test]
fn a_chunks_own_block_is_not_taken_for_a_chunk_of_the_keeper() {
    for plan in kinds() {
        let (router, source) = set_up();
        let cx: &Shared = forever(plan.keeper(64 * KIB).blocks(KIB, 4 * KIB).shared(source));
        let filler = Parcel::new(cx, 60 * KIB, 8).unwrap();
        let mut list = Parcel::new(cx, 10_000, 8).unwrap();
        drop(filler);
        within(router, cx, || list.resize(20_000, 8)).unwrap();
        within(router, cx, || list.resize(25_000, 8)).unwrap();
        drop(list);
        let others = [(); 8].map(|()| Parcel::new(cx, 6000, 8).unwrap());
        drop(others);
        assert_empties(cx);
    }
}

/// The `checks` feature knows a chunk by its address, which a block that is also a chunk shares.
#[track_caller]
fn assert_empties(cx: &Shared) {
    cx.trim();
    if !cfg!(feature = "checks") {
        assert_eq!((cx.check(), cx.stats().blocks), (Ok(()), 1));
    }
}

#[test]
fn a_bump_steps_back_to_the_block_that_it_left_and_not_to_the_one_around_it() {
    let (router, source) = set_up();
    let outer: &Shared =
        forever(Plan::new(Kind::Bump).keeper(32 * KIB).blocks(KIB, KIB).shared(source));
    let inner: &Shared = forever(Plan::new(Kind::Bump).keeper(16 * KIB).shared(source));
    within(router, outer, || inner.init()).unwrap();
    let mut parcels = Vec::new();
    while outer.stats().blocks < 4 {
        parcels.push(within(router, inner, || Parcel::new(outer, 8, 8)).unwrap());
    }
    parcels.pop();
    outer.trim();
    parcels.extend((0..2000).map(|_| Parcel::new(outer, 16, 8).unwrap()));
    drop(parcels);
    assert_eq!((outer.check(), inner.check()), (Ok(()), Ok(())));
}

#[test]
fn a_request_ends_although_asking_for_its_block_uses_up_the_limit() {
    for (plan, limit) in kinds().flat_map(|plan| [(plan, 10_000), (plan, 100_000)]) {
        let (router, source) = set_up();
        let cx: &Shared = forever(plan.limit(limit).shared(source));
        let (parcels, error) = within(router, cx, || fill_shared(cx, SLOT));
        assert_eq!(error, AllocError::LimitExceeded);
        assert!(parcels.len() * SLOT > limit / 8, "{} under {limit}", parcels.len());
    }
}

fn any_size(rng: &mut Rng) -> usize {
    [SLOT, SLOT, rng.usize(1..300), rng.usize(1..9000)][rng.usize(..4)]
}

#[test]
fn shared_contexts_may_draw_on_each_other() {
    let pairs = kinds().flat_map(|first| kinds().map(move |second| [first, second]));
    for (seed, [first, second]) in (0..).zip(pairs) {
        let ((router, source), mut rng) = (set_up(), Rng::with_seed(seed));
        let contexts = [(first, 64), (second, 16)].map(|(plan, kib)| {
            &*forever(plan.keeper(kib * KIB).blocks(KIB, 4 * KIB).shared(source))
        });
        within(router, contexts[0], || contexts[1].init()).unwrap();
        let mut live: Vec<Parcel<'_>> = Vec::new();
        for step in 0..many(1500) {
            let [scope, cx] = [(); 2].map(|()| contexts[rng.usize(..2)]);
            let (size, at) = (any_size(&mut rng), rng.usize(..live.len().max(1)));
            within(router, scope, || match rng.usize(..20) {
                0 => cx.trim(),
                1..5 if !live.is_empty() => _ = live[at].resize(size, 8),
                n if !live.is_empty() && n < [8, 19][step / 150 % 2] => _ = live.swap_remove(at),
                _ => live.extend(Parcel::new(cx, size, 8)),
            });
        }
        drop(live);
        if !cfg!(feature = "checks") {
            assert_eq!(contexts.map(Shared::check), [Ok(()); 2]);
        }
    }
}

#[test]
fn a_private_context_may_get_its_blocks_from_its_own_keeper() {
    for (seed, plan) in (0..).zip(kinds()) {
        let ((router, source), mut rng) = (set_up(), Rng::with_seed(seed));
        let root =
            &*forever(plan.keeper(256 * KIB).blocks(KIB, 4 * KIB).try_root(*source).unwrap());
        let memory = root.alloc_uninit_slice(250 * KIB);
        let arena: &Arena = forever(Arena::new(memory.unwrap()));
        let scope: &Shared = forever(Shared::new(arena, Config::alloc_set("scope")));
        let mut live: Vec<Chunk<'_>> = Vec::new();
        for step in 0..many(1500) {
            let (size, at) = (any_size(&mut rng), rng.usize(..live.len().max(1)));
            within(router, scope, || match rng.usize(..20) {
                0 => root.trim(),
                1..5 if !live.is_empty() => _ = live[at].resize(size, 8),
                n if !live.is_empty() && n < [8, 19][step / 150 % 2] => live.swap_remove(at).free(),
                _ => live.extend(Chunk::with(root, layout(size, 8), AllocFlags::empty())),
            });
        }
        live.into_iter().for_each(Chunk::free);
        root.trim();
        assert_eq!((root.check(), scope.check()), (Ok(()), Ok(())));
        assert!(root.stats().blocks == 1 || plan.kind == Kind::Bump);
    }
}

/// Grants the loan to the first request that is aligned to 256. It puts any other block where the
/// first chunk behind a record of two words has that alignment.
struct Skewed(Cell<Option<NonNull<u8>>>);

const SKEW: usize = 256 - 2 * size_of::<usize>();

// SAFETY: an allocation is the loan, which the test has sized and aligned for it, or else the end of
// one of `System`'s. `SKEW` is a multiple of 8, and the test asks for no other alignment.
unsafe impl GlobalAlloc for Skewed {
    unsafe fn alloc(&self, block: Layout) -> *mut u8 {
        if block.align() == 256 {
            return self.0.take().map_or(null_mut(), NonNull::as_ptr);
        }
        // SAFETY: the size is not zero, and the skew is within it.
        let whole = unsafe { NonNull::new(System.alloc(layout(SKEW + block.size(), 256))) };
        whole.map_or(null_mut(), |whole| whole.as_ptr().wrapping_add(SKEW))
    }

    unsafe fn dealloc(&self, ptr: *mut u8, block: Layout) {
        if block.align() != 256 {
            // SAFETY: this undoes `alloc`.
            unsafe { System.dealloc(ptr.sub(SKEW), layout(SKEW + block.size(), 256)) }
        }
    }
}

/// A chunk's own block has no record in front, so it can start where the block around it has its first
/// chunk.
#[test]
#[cfg_attr(not(target_pointer_width = "64"), ignore = "only size classes sort chunks by address")]
#[cfg_attr(
    all(feature = "checks", target_pointer_width = "64"),
    ignore = "two chunks start at one address"
)]
fn trim_tells_a_block_from_the_one_inside_it() {
    let heap: &Skewed = forever(Skewed(Cell::new(None)));
    let plan = Plan::new(Kind::AllocSet).keeper(KIB).blocks(1000, 4000);
    let root = plan.try_root(Heap::new(heap)).unwrap();
    let loan = root.alloc_layout(layout(896 - padding(), 8)).unwrap();
    assert_eq!(loan.addr().get() % 256, 0);
    let neighbour = Chunk::new(&root, 32, 8);
    heap.0.set(Some(loan));
    let mut shrunk = Chunk::new(&root, 768, 256);
    assert_eq!(shrunk.addr(), loan.addr().get());
    root.set_flags(Flags::NO_GROW);
    while root.alloc([0_u8; 512]).is_ok() {}
    shrunk.resize(256, 256).unwrap();
    root.set_flags(Flags::empty());
    shrunk.free();
    root.trim();
    assert_eq!(root.check(), Ok(()));
    neighbour.free();
}

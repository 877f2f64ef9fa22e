//! `WIPE` behind the router, judged by all the memory that a value could have been in.

use crate::support::*;
use fastrand::Rng;
use memcx::router::{Router, Slot};
use memcx::source::{Arena, Heap};
use memcx::{AllocError, Config, Flags};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::{ptr, slice};

/// A heap that never reuses or frees memory, and moves a block at each resize.
#[derive(Default)]
struct Archive {
    blocks: RefCell<Vec<(*mut u8, Layout)>>,
    live: Cell<usize>,
    is_full: Cell<bool>,
}

// SAFETY: each test keeps its archive, and the contexts on it, on one thread.
unsafe impl Sync for Archive {}

// SAFETY: each block is `System`'s, and lasts.
unsafe impl GlobalAlloc for Archive {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if self.is_full.get() {
            return ptr::null_mut();
        }
        // SAFETY: the contract is the same.
        let block = unsafe { System.alloc_zeroed(layout) };
        self.blocks.borrow_mut().push((block, layout));
        self.live.set(self.live.get() + layout.size());
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        assert!(self.blocks.borrow().contains(&(block, layout)));
        self.live.set(self.live.get() - layout.size());
    }
}

impl Archive {
    /// The bytes in runs of a `Routed`'s filling, in live blocks and in old ones.
    fn secret_bytes(&self) -> usize {
        let count = |&(block, layout): &(*mut u8, Layout)| {
            // SAFETY: the block is still `System`'s, and started as zeros.
            let bytes = unsafe { slice::from_raw_parts(block, layout.size()) };
            bytes
                .split(|&byte| byte != 0xA7)
                .map(<[u8]>::len)
                .filter(|&len| len >= 4)
                .sum::<usize>()
        };
        self.blocks.borrow().iter().map(count).sum()
    }

    fn context(&'static self, plan: Plan) -> &'static Shared {
        forever(plan.limit(4 * KIB).shared(forever(Heap::new(self))))
    }
}

fn archive() -> &'static Archive {
    forever(Archive::default())
}

type Routes<A> = Router<A, Slot<Watchful>, Watchful>;

/// Runs `work` in a scope or in none, and keeps its result even if the scope was refused.
fn within<T>(
    router: &Routes<impl GlobalAlloc>,
    scope: Option<&'static Shared>,
    work: impl FnOnce() -> T,
) -> T {
    let Some(cx) = scope else { return work() };
    let mut result = None;
    _ = router.scope(cx, || result = Some(work()));
    result.unwrap()
}

/// A value starts in `first`, and is resized at random in each of the scopes.
fn wander(
    router: &Routes<impl GlobalAlloc>,
    first: Option<&'static Shared>,
    scopes: &[Option<&'static Shared>],
    memory: &Archive,
) {
    for seed in 0..8 {
        let mut rng = Rng::with_seed(seed);
        let size = |rng: &mut Rng| [rng.usize(4..60), rng.usize(4..1500), 5001][rng.usize(..3)];
        let align = [1, 8, 64][rng.usize(..3)];
        let mut value = within(router, first, || Routed::new(router, size(&mut rng), align));
        for _ in 0..5 {
            let scope = scopes[rng.usize(..scopes.len())];
            within(router, scope, || value.resize(size(&mut rng)));
        }
        drop(value);
    }
    assert_eq!(memory.secret_bytes(), 0);
}

#[test]
#[cfg_attr(memcx_asan, ignore = "reads free memory")]
fn a_value_from_a_wiping_scope_leaves_no_copy_wherever_it_goes() {
    for plan in kinds() {
        let memory = archive();
        let (keys, plain) = (memory.context(plan.flags(Flags::WIPE)), memory.context(plan));
        let scopes = [Some(keys), Some(plain), None];
        wander(&Router::new(memory, Slot::new()), Some(keys), &scopes, memory);

        for flags in [Flags::empty(), Flags::WIPE] {
            let config = Config::alloc_set("heap").flags(flags);
            let heap: &Shared = forever(Shared::new(forever(Heap::new(memory)), config));
            // A heap that wipes does so for what is made in no scope.
            let first = flags.is_empty().then_some(keys);
            wander(&Router::new(heap, Slot::new()), first, &scopes, memory);
            assert_eq!([heap, keys, plain].map(Shared::check), [Ok(()); 3]);
        }
    }
}

#[test]
#[cfg_attr(memcx_asan, ignore = "reads free memory")]
fn a_value_that_grows_in_a_wiping_scope_is_wiped_in_the_place_that_it_leaves_too() {
    for size in [KIB, 9 * KIB] {
        let memory = archive();
        let router = Router::new(memory, Slot::new());
        let keys = memory.context(Plan::new(Kind::AllocSet).flags(Flags::WIPE));
        let mut value = Routed::new(&router, 100, 8);
        within(&router, Some(keys), || value.resize(size));
        value.resize(20 * KIB);
        drop(value);
        assert_eq!(memory.secret_bytes(), 0);
    }
}

#[test]
#[cfg_attr(memcx_asan, ignore = "reads free memory")]
fn a_secret_shrinks_where_it_is_if_there_is_no_room_for_a_copy() {
    let memory = archive();
    let router = Router::new(memory, Slot::new());
    let keys = memory.context(Plan::new(Kind::AllocSet).flags(Flags::WIPE));
    keys.init().unwrap();
    let before = memory.live.get();
    let mut value = within(&router, Some(keys), || Routed::new(&router, 5000, 8));
    memory.is_full.set(true);
    for size in [5000, 4999, 4990, 101, 4] {
        assert_eq!(router.scope(keys, || value.resize(size)), Ok(()));
        assert_eq!(memory.secret_bytes(), size);
    }
    drop(value);
    assert_eq!((memory.secret_bytes(), memory.live.get()), (0, before));
}

#[test]
fn a_secret_that_shrinks_stays_in_its_context_and_is_no_refusal() {
    let arena: &Arena = forever(Arena::new(&mut forever(memory(32 * KIB))[..]));
    let keys: &Shared = forever(Shared::new(arena, Config::alloc_set("keys").flags(Flags::WIPE)));
    let plain: &Shared = forever(Shared::new(arena, Config::alloc_set("plain").limit(8 * KIB)));
    let heap = archive();
    let router = Router::new(heap, Slot::new());
    let mut value = router.scope(keys, || Routed::new(&router, 100, 8)).unwrap();
    for size in [6 * KIB, 5 * KIB, 10] {
        assert_eq!(router.scope(plain, || value.resize(size)), Ok(()));
    }
    let refusals = plain.report::<1>().total().refusals;
    assert_eq!((heap.live.get(), refusals, plain.check()), (0, 0, Ok(())));
}

#[test]
#[cfg_attr(memcx_asan, ignore = "reads free memory")]
fn a_zeroed_value_that_spills_is_wiped() {
    let memory = archive();
    let router = Router::new(memory, Slot::new());
    let keys = memory.context(Plan::new(Kind::AllocSet).flags(Flags::WIPE));
    let large = layout(5000, 8);
    // SAFETY: the value has this layout, and is freed once.
    let work = || unsafe {
        let value = router.alloc_zeroed(large);
        value.write_bytes(0xA7, large.size());
        router.dealloc(value, large);
    };
    assert_eq!(
        (router.scope(keys, work), memory.secret_bytes()),
        (Err(AllocError::LimitExceeded), 0)
    );
}

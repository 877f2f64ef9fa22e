//! A request: 20 chunks of 8 to 200 bytes, which all end together.

#![no_std]
#![no_main]

use core::{alloc::Layout, array, hint::black_box};
use counts::counter::{Samples, count};
use counts::heap::{Heap, LinkedList, Peer, Ptr, Rlsf, Talc};
use counts::{ALIGN, SEED, figure, layout, store::memory};
use fastrand::Rng;
use memcx::source::{Arena, StaticArena};
use memcx::{Config, Kind, Root, lock::NoLock};

const HEAP: usize = 32 * 1024;
const REQUESTS: usize = 200;
const CHUNKS: usize = 20;

/// Invariant: no size is zero.
struct Request([Layout; CHUNKS]);

type Chunks = [Option<Ptr>; CHUNKS];

/// talc links `alloc`, which demands this. Nothing calls it, and the linker drops it.
#[global_allocator]
static UNUSED: StaticArena<0> = StaticArena::new();

#[board::entry]
fn main() -> ! {
    on_context("AllocSet", || Config::alloc_set("request"));
    on_context("Bump", || Config::bump("request"));
    on_peer::<LinkedList>();
    on_peer::<Talc>();
    on_peer::<Rlsf>();
    board::exit(0)
}

fn measure<T>(who: &str, server: &mut T, serve: fn(&mut T, &Request, &mut Chunks)) {
    let (mut random, mut samples) = (Rng::with_seed(SEED.into()), Samples::default());
    for _ in 0..REQUESTS {
        let request = Request(array::from_fn(|_| layout(random.usize(8..=200), ALIGN)));
        let mut chunks = [None; _];
        samples.add(count(serve, &mut *server, &request, &mut chunks).1);
        assert!(chunks.iter().all(Option::is_some), "a request ran out of memory");
    }
    figure(&[&"request", &who], samples.mean());
}

#[inline(always)]
fn allocate_all(heap: &mut impl Heap, request: &Request, chunks: &mut Chunks) {
    for (chunk, &layout) in chunks.iter_mut().zip(&request.0) {
        // SAFETY: no size of a request is zero.
        *chunk = unsafe { heap.allocate(0, layout) };
    }
}

/// A general heap allocates each chunk, and frees each.
fn on_peer<P: Peer>() {
    measure(P::NAME, &mut P::on(memory(HEAP)), |heap, request, chunks| {
        allocate_all(heap, request, chunks);
        for (&chunk, &layout) in chunks.iter().zip(&request.0) {
            if let Some(chunk) = chunk {
                // SAFETY: it was just allocated with this layout.
                unsafe { heap.free(0, chunk, layout) };
            }
        }
    });
}

/// memcx creates a child, allocates each chunk through a `&Context` whose kind the compiler cannot
/// see, and deletes the child. `config` is a closure so that it is a constant, as in a user's code.
fn on_context<K: Kind>(who: &str, config: impl Fn() -> Config<K>) {
    let arena = Arena::<NoLock>::new(memory(HEAP));
    let root = Root::new(&arena, "root").expect("room for the root");
    measure(who, &mut (root.as_any(), config), |(parent, config), request, chunks| {
        if let Ok(child) = parent.child_with(config()) {
            allocate_all(&mut [black_box(child.as_any())], request, chunks);
        }
    });
}

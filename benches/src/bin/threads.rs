//! Two threads serve requests from one arena, each through a `Root` of its own. Prints how often
//! they took the arena's lock in the first WARM requests of each, and in the N after those.

use memcx::lock::{Lock, Spin};
use memcx::source::{Recycle, StaticArena};
use memcx::{BlockSource, Config, Context, Root};
use memcx_benches::{CACHE, CHUNK, arguments, bytes};
use std::{cell::Cell, hint::black_box, sync::Barrier, thread};

const THREADS: usize = 2;

static ARENA: StaticArena<{ 4 * CACHE }, Counting> = StaticArena::new();
static TOGETHER: Barrier = Barrier::new(THREADS);

thread_local! {
    static TAKEN: Cell<usize> = const { Cell::new(0) };
}

/// A spinlock that counts in `TAKEN`.
struct Counting(Spin);

// SAFETY: forwards to another lock.
unsafe impl Lock for Counting {
    const INIT: Self = Self(Spin::INIT);

    fn with<T>(&self, f: impl FnOnce() -> T) -> T {
        TAKEN.set(TAKEN.get() + 1);
        self.0.with(f)
    }
}

fn main() {
    let [who, warm, n] = arguments("threads arena|recycle WARM N");
    let phases = [warm, n].map(|n| n.parse().expect("WARM and N are numbers"));
    let work = || match who.as_str() {
        "arena" => serve(&ARENA, phases),
        "recycle" => serve(Recycle::new(&ARENA, CACHE), phases),
        _ => panic!("no {who}"),
    };
    let counts = thread::scope(|scope| {
        [(); THREADS].map(|()| scope.spawn(work)).map(|thread| thread.join().unwrap())
    });
    let [warm, after] = [0, 1].map(|phase| counts.iter().map(|taken| taken[phase]).sum::<usize>());
    println!("warm={warm} after={after}");
}

/// Serves the requests of each phase, and returns how often each took the lock.
fn serve(source: impl BlockSource, phases: [u32; 2]) -> [usize; 2] {
    let root = Root::new(source, "worker").unwrap();
    phases.map(|requests| {
        TOGETHER.wait();
        (0..requests).for_each(|number| request(&root, number));
        TAKEN.take()
    })
}

/// Uses a context of each kind, and a large chunk. The amounts vary with `number`, and repeat
/// after 60 requests.
fn request(worker: &Context, number: u32) {
    let request = worker.child("request").unwrap();
    let text = request.child_with(Config::bump("text")).unwrap();
    let nodes = request.child_with(Config::slab("nodes", CHUNK)).unwrap();
    let queue = request.child_with(Config::generation("queue")).unwrap();
    for at in 0..10 * (1 + number % 20) {
        let size = bytes(8 + at * 37 % 300);
        black_box(request.alloc_layout(size).unwrap());
        black_box(text.alloc_layout(size).unwrap());
        black_box(nodes.alloc_layout(CHUNK).unwrap());
        black_box(queue.alloc_layout(size).unwrap());
    }
    black_box(request.alloc_layout(bytes(10_000 * (1 + number % 3))).unwrap());
}

//! The longest call, the longest hold of a lock and the mean call of default contexts, beside talc
//! and rlsf, in each pattern.

#![no_std]
#![no_main]

use counts::figure;
use counts::heap::{Peer, Resize, Rlsf, Talc};
use counts::provoke::{LARGE, OWNERS, PATTERNS, Pattern, Run, SMALL, Timed};
use counts::store::{leak, memory};
use memcx::source::{Arena, StaticArena};
use memcx::{Config, Root, SharedContext};

counts::uncounted_copies!();

/// talc links `alloc`, which demands this. Nothing calls it, and the linker drops it.
#[global_allocator]
static UNUSED: StaticArena<0> = StaticArena::new();

#[board::entry]
fn main() -> ! {
    for bytes in [SMALL, LARGE] {
        for pattern in PATTERNS {
            private(bytes, pattern);
            shared(bytes, pattern);
            measure(Talc::NAME, &mut Talc::on(memory(bytes)), bytes, pattern);
            measure(Rlsf::NAME, &mut Rlsf::on(memory(bytes)), bytes, pattern);
        }
    }
    board::exit(0)
}

fn private(bytes: usize, pattern: (&str, Pattern)) {
    let arena = Arena::<Timed>::new(memory(bytes));
    let root = Root::new(&arena, "root").expect("room for the root");
    let children = [(); OWNERS].map(|()| root.child("child").expect("room for a child").into_any());
    measure("private", &mut children.each_ref().map(|child| &**child), bytes, pattern);
}

fn shared(bytes: usize, pattern: (&str, Pattern)) {
    let arena = leak(Arena::<Timed>::new(memory(bytes)));
    let root = leak(SharedContext::<Timed>::new(arena, Config::alloc_set("root")));
    let children = [(); OWNERS].map(|()| root.child(Config::alloc_set("child")));
    measure("shared", &mut children.each_ref(), bytes, pattern);
}

fn measure(who: &str, heap: &mut dyn Resize, bytes: usize, (name, pattern): (&str, Pattern)) {
    Timed::take_longest();
    let calls = Run::count(heap, bytes, pattern);
    let kib = bytes / 1024;
    figure(&[&"hold", &who, &kib, &name], Timed::take_longest());
    figure(&[&"longest", &who, &kib, &name], calls.longest());
    figure(&[&"mean", &who, &kib, &name], calls.mean());
}

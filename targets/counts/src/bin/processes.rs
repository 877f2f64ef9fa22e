//! What a kernel does with spawned contexts, among few and among many. No figure may grow with their
//! number.

#![no_std]
#![no_main]

use core::fmt::Display;
use counts::counter::{Samples, count};
use counts::figure;
use counts::provoke::Timed;
use counts::store::{leak, memory};
use heapless::Vec;
use memcx::source::{Arena, StaticArena};
use memcx::{AllocSet, Config, SharedContext, SharedRef, shared};

/// talc links `alloc`, which demands this. Nothing calls it, and the linker drops it.
#[global_allocator]
static UNUSED: StaticArena<0> = StaticArena::new();

const MANY: usize = 10_000;
const PROCESS: Config<AllocSet> = Config::alloc_set("process").keeper(512);

type Context = SharedContext<Timed>;

#[board::entry]
fn main() -> ! {
    measure(MANY / 10);
    measure(MANY);
    board::exit(0)
}

fn measure(processes: usize) {
    let print = |what: &str, value: &dyn Display| figure(&[&"processes", &processes, &what], value);
    let arena = leak(Arena::<Timed>::new(memory(processes * 1024)));
    let top: &Context = leak(SharedContext::new(arena, Config::alloc_set("user")));
    let container = top.spawn(Config::alloc_set("container"), "web").expect("room for a container");
    let (mut table, mut creations) = (Vec::<_, MANY>::new(), Samples::default());
    Timed::take_longest();
    for _ in 0..processes {
        let spawn = |parent: &SharedRef<_>, (), ()| parent.spawn(PROCESS, "/bin/httpd");
        let (process, instructions) = count(spawn, &container, (), ());
        creations.add(instructions);
        assert!(table.push(Some(process.expect("room for a process"))).is_ok());
    }
    print("mean `spawn`", &creations.mean());
    print("longest hold in a `spawn`", &Timed::take_longest());

    let pair = |cx: &Context, (), ()| shared::Box::new_in([0_u32; 8], cx).is_ok();
    let (declared, newest) = (top.child(PROCESS), container.children().next().expect("a process"));
    declared.init().expect("room for a declared context");
    for (what, cx) in
        [("a `Box` in a spawned context", &*newest), ("the same in a declared one", &declared)]
    {
        let (is_served, instructions) = count(pair, cx, (), ());
        assert!(is_served);
        print(what, &instructions);
    }
    drop((declared, newest));

    Timed::take_longest();
    assert!(container.children().max_by_key(|process| process.stats().held).is_some());
    print("longest hold in finding the largest", &Timed::take_longest());
    assert_eq!(top.report::<8>().total().contexts, processes + 2);
    top.trim();
    print("longest hold in a report or a `trim`", &Timed::take_longest());

    let mut deletions = Samples::default();
    fastrand::Rng::with_seed(counts::SEED.into()).shuffle(&mut table);
    for process in &mut table {
        deletions.add(count(|process, (), ()| drop(process), process.take(), (), ()).1);
    }
    print("mean drop", &deletions.mean());
    print("longest hold in a drop", &Timed::take_longest());
}

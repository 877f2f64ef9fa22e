//! A proof that memcx does not panic. The panic handler calls a symbol that does not exist, so the
//! image links only if the optimiser has removed every path to it.
//!
//! Every input and result goes through `black_box`, so the proof covers all values. The image is
//! never run. `FirstFit` is left out, since linked_list_allocator can panic.

#![no_std]
#![no_main]

mod collections;
mod contexts;
mod shared;

use core::{hint::black_box, mem::MaybeUninit};
use memcx::source::{Arena, Buffer, Fallback, Pages, Quota, Recycle, StaticArena};
use memcx::{BlockSource, Config, Flags, Kind, Root};

unsafe extern "C" {
    safe fn a_panic_is_reachable() -> !;
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    a_panic_is_reachable()
}

/// A value that the compiler knows nothing about.
fn any<T: Default>() -> T {
    black_box(T::default())
}

/// Keeps the code that made a result.
fn keep<T>(result: T) {
    black_box(result);
}

fn any_flags() -> Flags {
    Flags::from_bits_retain(any())
}

fn any_config<K>(config: Config<K>) -> Config<K> {
    black_box(config.keeper(any()).blocks(any(), any()).limit(any()).id(any()).flags(any_flags()))
}

fn any_memory() -> &'static mut [MaybeUninit<u8>] {
    any()
}

fn on_source<K: Kind>(source: impl BlockSource, config: Config<K>) {
    let Ok(mut root) = Root::with(black_box(source), any_config(config)) else { return };
    contexts::exercise(black_box(&root), config);
    black_box(&mut root).reset();

    let mut root = black_box(root.into_any());
    contexts::exercise(black_box(&root), config);
    collections::exercise(black_box(&root));
    black_box(&mut root).reset();
}

fn with_kind<K: Kind>(config: Config<K>) {
    keep(shared::create(config));
    on_source(Buffer::new(any_memory()), config);
    if let Ok(pages) = <Pages>::new(any_memory(), any()) {
        on_source(&pages, config);
        keep(black_box(&pages).usage());
    }
}

#[board::entry]
fn main() -> ! {
    with_kind(Config::alloc_set(any()));
    with_kind(Config::bump(any()));
    with_kind(Config::generation(any()));
    with_kind(Config::slab(any(), contexts::any_layout()));

    if let Ok(pages) = <Pages>::new(any_memory(), any()) {
        let regions = Fallback::new(Buffer::new(any_memory()), Quota::new(&pages, any()));
        on_source(Recycle::new(regions, any()), Config::alloc_set(any()));
    }
    let arena = <Arena>::new(any_memory());
    on_source(black_box(&arena), Config::alloc_set(any()));
    keep(black_box(&arena).usage());
    if let Some(arena) = any::<Option<&'static StaticArena<4096>>>() {
        on_source(arena, Config::alloc_set(any()));
        keep(arena.usage());
        shared::global(arena);
    }
    keep(shared::exercise());
    board::exit(0)
}

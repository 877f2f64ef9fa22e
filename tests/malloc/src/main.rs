//! `Malloc` on a `malloc` that aligns to 4. It is a program for a 32-bit target with a static musl,
//! which lets a program replace the heap.

mod c_heap;

use memcx::source::{Malloc, StaticArena};
use memcx::{BlockSource, Config, Kind, Root, Vec, testing::conform};
use std::alloc::Layout;

/// std's own allocator counts on `malloc` to align to 8 here.
#[global_allocator]
static RUST_HEAP: StaticArena<{ 1 << 20 }> = StaticArena::new();

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(align(8))]
struct Wide(u64);

/// Shows that `Malloc` draws on `c_heap`, and that a plain `malloc` there is misaligned.
fn the_heap_is_replaced() {
    // SAFETY: `malloc` takes any size.
    let block = std::hint::black_box(unsafe { c_heap::malloc(64) });
    assert_eq!(block.addr() % 8, 4);
    // SAFETY: the block is from `malloc`, just above.
    unsafe { c_heap::free(block) };

    let (before, layout) = (c_heap::used(), Layout::new::<[u8; 1000]>());
    let block = Malloc.acquire(layout).unwrap();
    assert!(c_heap::used() >= before + layout.size(), "`Malloc` draws on another heap");
    // SAFETY: `Malloc` granted the block, with exactly this layout.
    unsafe { Malloc.release(block.cast(), layout) };
}

/// The list soon has a block of its own, which the context then tries to resize.
fn values_are_aligned<K: Kind>(config: Config<K>) {
    let root = Root::with(Malloc, config).unwrap().into_any();
    let mut list = Vec::new_in(&root);
    for number in 0..50_000 {
        list.push(Wide(number)).unwrap();
        assert!(list.as_ptr().is_aligned(), "a list of {} is misaligned", list.len());
    }
    assert!(list.iter().copied().eq((0..50_000).map(Wide)));
    drop(list);
    assert_eq!(root.check(), Ok(()));
}

/// Without `realloc`, the list would have to fit beside its copy.
fn one_list_fills_most_of_a_limit() {
    let root = Root::with(Malloc, Config::alloc_set("list").limit(1 << 20)).unwrap();
    let mut list = Vec::new_in(&root);
    while list.push(Wide(list.len() as u64)).is_ok() {}
    assert!(size_of_val(&list[..]) > (1 << 20) * 2 / 3, "{} items", list.len());
    while list.len() > 2 {
        list.truncate(list.len() / 3);
        list.shrink_to_fit().unwrap();
        assert!(list.as_ptr().is_aligned());
        assert!(list.iter().copied().eq((0..list.len() as u64).map(Wide)));
    }
}

fn main() {
    let before = c_heap::used();
    the_heap_is_replaced();
    conform(Malloc).unwrap();
    values_are_aligned(Config::alloc_set("wide"));
    values_are_aligned(Config::bump("wide"));
    values_are_aligned(Config::generation("wide"));
    values_are_aligned(Config::slab("wide", Layout::new::<Wide>()));
    one_list_fills_most_of_a_limit();
    assert_eq!(c_heap::used(), before, "a block was not freed");
    println!("Malloc is sound on a malloc that aligns to 4");
}

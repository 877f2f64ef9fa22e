//! Traits that safe code cannot implement, and impls that must not exist.

use allocator_api2::alloc::Allocator;
use memcx::source::{Buffer, Fallback, Malloc, Region, StaticArena};
use memcx::{AllocError, AllocSet, BlockSource, Child, Context, Handle, Kind, Root, lock::Lock};
use std::{alloc::Layout, ops::Deref, ptr::NonNull};

struct Mine;

impl Lock for Mine {
    //~^ E0200 requires an `unsafe impl`
    const INIT: Self = Mine;

    fn with<T>(&self, f: impl FnOnce() -> T) -> T {
        f()
    }
}

impl BlockSource for Mine {
    //~^ E0200 requires an `unsafe impl`
    fn acquire(&self, _: Layout) -> Result<NonNull<[u8]>, AllocError> {
        Err(AllocError::OutOfMemory)
    }

    unsafe fn release(&self, _: NonNull<u8>, _: Layout) {}
}

impl Region for Mine {
    //~^ E0200 requires an `unsafe impl`
    fn contains(&self, _: NonNull<u8>) -> bool {
        true
    }
}

impl Kind for Mine {} //~ E0277 the trait bound `Mine: memcx::kind::

struct Borrowed(&'static Context<AllocSet>);

impl Deref for Borrowed {
    type Target = Context<AllocSet>;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl Handle for Borrowed {
    //~^ E0277 Sealed` is not satisfied
    type Kind = AllocSet;
}

fn source<T: BlockSource>() {}
fn allocator<T: Allocator>() {}
fn handle<T: Handle>() {}
fn clone<T: Clone>() {}

fn inline_memory_is_a_source_only_by_reference() {
    source::<&'static StaticArena<64>>();
    source::<StaticArena<64>>(); //~ E0277 BlockSource` is not satisfied
    source::<Box<StaticArena<128>>>(); //~ E0277 BlockSource` is not satisfied
}

fn a_collection_cannot_own_the_handle_that_could_reset_it() {
    allocator::<Root<Malloc>>(); //~ E0277 Allocator` is not satisfied
    allocator::<Child>(); //~ E0277 Allocator` is not satisfied
}

fn memory_has_one_owner() {
    handle::<&Context>(); //~ E0277 Handle` is not satisfied
    clone::<Root<Malloc>>(); //~ E0277 Clone` is not satisfied
    clone::<Child>(); //~ E0277 Clone` is not satisfied
    clone::<Context>(); //~ E0277 Clone` is not satisfied
    clone::<Buffer>(); //~ E0277 Clone` is not satisfied
}

fn a_fallback_must_know_its_first_sources_blocks() {
    Fallback::new(Malloc, Malloc); //~ E0277 Region` is not satisfied
}

fn only_a_handle_resets(cx: &Context) {
    cx.reset(); //~ E0599 no method named `reset`
}

fn main() {}

//! talc: set up, allocate and free, with no lock.

#![no_std]
#![no_main]

use core::hint::black_box;
use talc::{DefaultBinning, base::Talc, source::Manual};

/// talc links `alloc`, which demands this. Nothing calls it, and the linker drops it.
#[global_allocator]
static UNUSED: memcx::source::StaticArena<0> = memcx::source::StaticArena::new();

#[board::entry]
fn main() -> ! {
    flash::with_memory(|memory| {
        let mut heap = Talc::<_, DefaultBinning>::new(Manual);
        // SAFETY: the memory is lent for the heap's life, and the layout's size is not zero.
        let chunk = unsafe {
            heap.claim(memory.as_mut_ptr().cast(), memory.len());
            black_box(&mut heap).allocate(flash::layout())
        };
        if let Some(chunk) = black_box(chunk) {
            // SAFETY: the chunk was just allocated with this layout.
            unsafe { black_box(&mut heap).deallocate(chunk.as_ptr(), flash::layout()) };
        }
    });
    board::exit(0)
}

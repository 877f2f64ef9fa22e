//! rlsf: set up, allocate and free, with no lock.

#![no_std]
#![no_main]

use core::hint::black_box;

#[board::entry]
fn main() -> ! {
    flash::with_memory(|memory| {
        let mut heap = rlsf::Tlsf::<u16, u16, 12, 16>::new();
        heap.insert_free_block(memory);
        if let Some(chunk) = black_box(black_box(&mut heap).allocate(flash::layout())) {
            // SAFETY: the chunk was just allocated with this alignment.
            unsafe { black_box(&mut heap).deallocate(chunk, flash::layout().align()) };
        }
    });
    board::exit(0)
}

//! linked_list_allocator: set up, allocate and free, with no lock.

#![no_std]
#![no_main]

use core::hint::black_box;
use linked_list_allocator::Heap;

#[board::entry]
fn main() -> ! {
    flash::with_memory(|memory| {
        // SAFETY: the memory is lent for the heap's life.
        let mut heap = unsafe { Heap::new(memory.as_mut_ptr().cast(), memory.len()) };
        if let Ok(chunk) = black_box(black_box(&mut heap).allocate_first_fit(flash::layout())) {
            // SAFETY: the chunk was just allocated with this layout.
            unsafe { black_box(&mut heap).deallocate(chunk, flash::layout()) };
        }
    });
    board::exit(0)
}

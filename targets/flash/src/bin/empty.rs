//! No allocator: what the other images are measured over.

#![no_std]
#![no_main]

#[board::entry]
fn main() -> ! {
    flash::with_memory(|_| _ = flash::layout());
    board::exit(0)
}

//! What the images share. Each uses one allocator, on inputs that the compiler cannot see.

#![no_std]

use core::{alloc::Layout, fmt, hint::black_box, mem::MaybeUninit};
use memcx::{BlockSource, Config, Kind, Root, Vec};

pub fn layout() -> Layout {
    black_box(Layout::new::<u64>())
}

/// Lends memory of an unknown place and size, from the stack.
pub fn with_memory(run: impl FnOnce(&mut [MaybeUninit<u8>])) {
    run(black_box(&mut [MaybeUninit::uninit(); 4096][..]));
}

/// Create, allocate, free, reset and delete.
pub fn cycle<K: Kind>(source: impl BlockSource, config: Config<K>) {
    let Ok(mut root) = Root::with(source, config) else { return };
    if let Ok(chunk) = black_box(&root).alloc_layout(layout()) {
        // SAFETY: the chunk was just allocated with this layout.
        unsafe { black_box(&root).free(black_box(chunk), layout()) };
    }
    black_box(&mut root).reset();
}

/// The same in a child of a default root.
pub fn child_cycle<K: Kind>(source: impl BlockSource, config: Config<K>) {
    let Ok(root) = Root::new(source, "root") else { return };
    let Ok(mut child) = black_box(&root).child_with(config) else { return };
    if let Ok(chunk) = black_box(&child).alloc_layout(layout()) {
        // SAFETY: the chunk was just allocated with this layout.
        unsafe { black_box(&child).free(black_box(chunk), layout()) };
    }
    black_box(&mut child).reset();
}

/// The same with a limit, and a `Vec` that grows through a `&Context` of unknown kind.
pub fn fuller_cycle<K: Kind>(source: impl BlockSource, config: Config<K>) {
    let Ok(mut root) = Root::with(source, config.limit(black_box(4096))) else { return };
    _ = black_box(black_box(&mut Vec::new_in(root.as_any())).push(0u32));
    black_box(&mut root).reset();
}

/// The next message for one of the `firmware` images, if there is one.
pub fn receive() -> Option<&'static [u8]> {
    black_box(None)
}

/// Stands for a serial port.
pub struct Port;

impl fmt::Write for Port {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        black_box(text);
        Ok(())
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    board::exit(1)
}

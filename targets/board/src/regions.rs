//! The RAM that the linker script leaves for arenas.

use core::{mem::MaybeUninit, slice};

pub struct Regions {
    /// All between the statics and `dma`.
    pub heap: &'static mut [MaybeUninit<u8>],
    pub dma: &'static mut [MaybeUninit<u8>],
}

unsafe extern "C" {
    static mut __sheap: MaybeUninit<u8>;
    static mut _dma_start: MaybeUninit<u8>;
    static mut _dma_end: MaybeUninit<u8>;
}

/// The regions, on the first call, unless the statics reach into them.
pub fn take() -> Option<Regions> {
    cortex_m::singleton!(: () = ())?;
    let (heap, dma, end) = (&raw mut __sheap, &raw mut _dma_start, &raw mut _dma_end);
    let (heap_len, dma_len) = (dma.addr().checked_sub(heap.addr())?, end.addr() - dma.addr());
    // SAFETY: the linker puts nothing in either range, and only one call gets this far.
    unsafe {
        let heap = slice::from_raw_parts_mut(heap, heap_len);
        Some(Regions { heap, dma: slice::from_raw_parts_mut(dma, dma_len) })
    }
}

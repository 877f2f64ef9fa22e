//! Memory that lasts for ever, so that each run has an arena and contexts that none has used.
//!
//! It does not come from memcx, since one more caller would change how memcx is inlined.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use core::{cell::UnsafeCell, mem::MaybeUninit, slice};

pub type Memory = [MaybeUninit<u8>];

const PAGE: usize = 4096;
const SIZE: usize = 20 << 20;

#[repr(align(4096))]
struct Store(UnsafeCell<MaybeUninit<[u8; SIZE]>>);

// SAFETY: `memory` gives each byte to one caller.
unsafe impl Sync for Store {}

/// New memory. It starts on a page, so that no count depends on what the image holds.
pub fn memory(bytes: usize) -> &'static mut Memory {
    static STORE: Store = Store(UnsafeCell::new(MaybeUninit::uninit()));
    static USED: AtomicUsize = AtomicUsize::new(0);
    let start = USED.fetch_add(bytes.next_multiple_of(PAGE), Relaxed);
    assert!(start + bytes <= SIZE, "the store is used up");
    // SAFETY: the range is within the store, and no other call gets any of it.
    unsafe { slice::from_raw_parts_mut(STORE.0.get().cast::<MaybeUninit<u8>>().add(start), bytes) }
}

pub fn leak<T>(value: T) -> &'static T {
    const { assert!(align_of::<T>() <= PAGE) };
    let place = memory(size_of::<T>()).as_mut_ptr().cast::<MaybeUninit<T>>();
    // SAFETY: the memory is new, lasts for ever, and has the size and the alignment of a `T`.
    unsafe { &mut *place }.write(value)
}

//! What the measured programs share. Each of them prints its figures as `name=value` words, which
//! `benches/run` collects.

pub mod meter;
pub mod timing;
pub mod trace;

use memcx::{Context, Kind};
use std::alloc::Layout;

/// The most that a `Recycle` keeps, in every measurement.
pub const CACHE: usize = 1 << 20;

/// The chunk of every loop that uses only one size.
pub const CHUNK: Layout = Layout::new::<[u64; 4]>();

/// `size` bytes, aligned as PostgreSQL aligns them.
#[cfg(target_pointer_width = "64")]
#[inline]
pub fn bytes(size: u32) -> Layout {
    // SAFETY: 8 is a power of two, and a `u32` is far below `isize::MAX`.
    unsafe { Layout::from_size_align_unchecked(size as usize, 8) }
}

/// Erases a parent's lifetime, so that it can share a table with its children.
///
/// # Safety
/// Whatever borrows the result is gone before the context is reset or deleted.
#[inline]
pub unsafe fn forever<K: Kind>(context: &Context<K>) -> &'static Context<K> {
    // SAFETY: the caller's promise.
    unsafe { &*std::ptr::from_ref(context) }
}

/// The program's `N` arguments. With any other number, it prints `usage` and exits.
pub fn arguments<const N: usize>(usage: &str) -> [String; N] {
    std::env::args().skip(1).collect::<Vec<_>>().try_into().unwrap_or_else(|_| {
        eprintln!("usage: {usage}");
        std::process::exit(2)
    })
}

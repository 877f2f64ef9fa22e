//! Replaces libc's heap with one that aligns to 4, as ESP-IDF's does. Its `malloc` never aligns to
//! 8 by luck, and its `realloc` changes a block's alignment each time.
//!
//! Each block is a piece of an arena, behind a record of that piece.

use memcx::{BlockSource, source::StaticArena};
use std::alloc::Layout;
use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};

static ARENA: StaticArena<{ 16 << 20 }> = StaticArena::new();

const ENOMEM: c_int = 12;
const EINVAL: c_int = 22;

struct Record {
    piece: NonNull<u8>,
    layout: Layout,
    size: usize,
}

/// The bytes that have not been freed, with their records.
pub fn used() -> usize {
    ARENA.usage().used
}

/// A block that starts `skew` bytes after a multiple of `align`.
fn place(size: usize, align: usize, skew: usize) -> Option<NonNull<c_void>> {
    let offset = size_of::<Record>().next_multiple_of(align) + skew;
    let piece = (&ARENA).acquire(Layout::from_size_align(size.checked_add(offset)?, align).ok()?);
    let piece = piece.ok()?;
    let layout = Layout::from_size_align(piece.len(), align).ok()?;
    // SAFETY: the piece has `offset` bytes before the block, which is room for a record.
    unsafe {
        let block = piece.cast::<u8>().add(offset);
        block.cast::<Record>().sub(1).write_unaligned(Record { piece: piece.cast(), layout, size });
        Some(block.cast())
    }
}

/// # Safety
/// `block` is live.
unsafe fn record(block: *mut c_void) -> Record {
    // SAFETY: `place` wrote a record before each live block.
    unsafe { block.cast::<Record>().sub(1).read_unaligned() }
}

/// # Safety
/// None is needed, but the signature must be that of libc.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn malloc(size: usize) -> *mut c_void {
    place(size, 8, 4).map_or(ptr::null_mut(), NonNull::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn posix_memalign(out: &mut *mut c_void, align: usize, size: usize) -> c_int {
    if !align.is_power_of_two() || align < size_of::<usize>() {
        return EINVAL;
    }
    let Some(block) = place(size, align.max(8), if align < 8 { 4 } else { 0 }) else {
        return ENOMEM;
    };
    *out = block.as_ptr();
    0
}

/// # Safety
/// `block` is live or null.
#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    let new = place(size, 8, (block.addr() + 4) % 8).map_or(ptr::null_mut(), NonNull::as_ptr);
    if !new.is_null() && !block.is_null() {
        // SAFETY: both blocks are live, and neither is shorter than the copy.
        unsafe {
            new.copy_from_nonoverlapping(block, size.min(record(block).size));
            free(block);
        }
    }
    new
}

/// # Safety
/// `block` is live or null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn free(block: *mut c_void) {
    if !block.is_null() {
        // SAFETY: a live block's record has the piece that the arena granted for it.
        unsafe {
            let Record { piece, layout, .. } = record(block);
            (&ARENA).release(piece, layout);
        }
    }
}

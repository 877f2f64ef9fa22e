//! A trace on `malloc`, `free` and `realloc`.

use memcx_benches::timing::best;
use memcx_benches::trace::{Op, Trace, slot};
use std::ffi::c_void;

/// Invariant: one C heap's `malloc`, `free` and `realloc`, with room for the trace.
type Heap = (
    unsafe extern "C" fn(usize) -> *mut c_void,
    unsafe extern "C" fn(*mut c_void),
    unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void,
);

pub fn run(trace: &Trace, heap: Heap, n: usize) {
    let mut chunks = vec![std::ptr::null_mut(); trace.chunks()];
    // SAFETY: the table has the trace's size.
    best(n, trace.ops().len(), || unsafe { pass(trace, heap, &mut chunks) });
}

/// # Safety
/// `chunks` has an entry for each of the trace's.
#[inline(never)]
unsafe fn pass(trace: &Trace, (malloc, free, realloc): Heap, chunks: &mut [*mut c_void]) {
    for op in trace.flat() {
        // SAFETY: by the trace's invariant, `id` is in the table, and live if it is read.
        unsafe {
            let (id, chunk) = match *op {
                Op::Alloc { id, size, .. } => (id, malloc(size as usize)),
                Op::Realloc { id, new, .. } => (id, realloc(*slot(chunks, id), new as usize)),
                Op::Free { id, .. } => {
                    free(*slot(chunks, id));
                    continue;
                }
                _ => continue,
            };
            chunk.cast::<u8>().write_volatile(1);
            *slot(chunks, id) = chunk;
        }
    }
}

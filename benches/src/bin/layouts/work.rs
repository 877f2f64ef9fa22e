//! The three measurements, written once for every layout.

use crate::handle::{Blocks, Handle};
use memcx_benches::timing::{best, repeat};
use memcx_benches::trace::{Kind, Op, Trace, check_stamp, slot, stamp};
use std::{hint::black_box, mem::MaybeUninit, ptr::NonNull};

/// Creates a context whose first block is `FIRST` bytes, allocates `SIZE` (0: nothing), deletes it.
pub fn cycle<H: Handle, const FIRST: usize, const SIZE: u32>(top: &H, n: usize) {
    repeat(n, || {
        // SAFETY: the child is dropped in this iteration.
        let cx = unsafe { black_box(top).child(Blocks { first: FIRST, ..Blocks::DEFAULT }) };
        if SIZE > 0 {
            black_box(cx.alloc(SIZE));
        }
        cx.escape();
    });
}

/// Creates `n` contexts of PostgreSQL's small sizes, with `size` bytes in each, then deletes them.
pub fn burst<H: Handle>(top: &H, size: u32, n: usize) {
    let create = |_| {
        // SAFETY: the children are dropped before this function returns.
        let cx = unsafe { top.child(Blocks { first: 1024, max: 8192 }) };
        if size > 0 {
            cx.alloc(size);
        }
        cx
    };
    drop((0..n).map(create).collect::<Vec<H>>());
}

/// Replays a trace `n` times. It may have only AllocSets, and no moves or reallocations.
pub fn replay<H: Handle, const VERIFY: bool>(top: &H, trace: &Trace, n: usize) {
    let mut contexts: Vec<_> = (0..trace.contexts()).map(|_| MaybeUninit::uninit()).collect();
    // SAFETY: the child is dropped below.
    contexts[0].write(unsafe { top.child(Blocks { first: 1024, max: 8192 }) });
    let mut chunks = vec![NonNull::dangling(); trace.chunks()];
    // SAFETY: the tables have the trace's sizes, and a pass leaves only context 0 live.
    best(n, trace.ops().len(), || unsafe { pass::<H, VERIFY>(trace, &mut contexts, &mut chunks) });
    // SAFETY: it was written above.
    unsafe { contexts[0].assume_init_drop() };
}

/// # Safety
/// The tables have an entry for each of the trace's contexts and chunks. Only context 0 is live.
#[inline(never)]
unsafe fn pass<H: Handle, const VERIFY: bool>(
    trace: &Trace,
    contexts: &mut [MaybeUninit<H>],
    chunks: &mut [NonNull<u8>],
) {
    for op in trace.ops() {
        match *op {
            // SAFETY: by the trace's invariant `cx` is live, and the chunk is new.
            Op::Alloc { cx, id, size } => unsafe {
                let chunk = slot(contexts, cx).assume_init_ref().alloc(size);
                stamp::<VERIFY>(chunk, id, size);
                *slot(chunks, id) = chunk;
            },
            // SAFETY: by the trace's invariant, the chunk is live in `cx` with this size.
            Op::Free { cx, id, size } => unsafe {
                check_stamp::<VERIFY>(*slot(chunks, id), id, size);
                slot(contexts, cx).assume_init_ref().free(*slot(chunks, id), size);
            },
            Op::Create { cx, parent, kind: Kind::AllocSet, sizes: [_, first, max, _] } => {
                let blocks = Blocks { first: first as usize, max: max as usize };
                // SAFETY: by the trace's invariant the parent is live, and outlasts the child.
                unsafe {
                    let child = slot(contexts, parent).assume_init_ref().child(blocks);
                    slot(contexts, cx).write(child);
                }
            }
            // SAFETY: by the trace's invariant, `cx` is live and has no children.
            Op::Reset(cx) => unsafe { slot(contexts, cx).assume_init_mut().reset() },
            // SAFETY: as above.
            Op::Delete(cx) => unsafe { slot(contexts, cx).assume_init_drop() },
            _ => panic!("the baseline has one kind, and cannot move or reallocate"),
        }
    }
}

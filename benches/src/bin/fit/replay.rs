//! The loop that every heap runs.

use crate::heap::{Heap, Ptr};
use memcx_benches::trace::{Kind, Op, Trace, check_stamp, slot, stamp};
use std::{alloc::Layout, collections::BTreeMap, hint::unreachable_unchecked};

/// What a 32-bit program mostly asks for.
const ALIGN: usize = 4;

/// A trace's operations as one heap sees them.
///
/// Invariant: it has no reset and no move, and each size makes a layout with `ALIGN`.
pub struct Script<'trace> {
    trace: &'trace Trace,
    ops: &'trace [Op],
}

impl<'trace> Script<'trace> {
    /// A heap with no `tree` frees each chunk that a deleted context had left.
    pub fn new(trace: &'trace Trace, tree: bool) -> Self {
        let supported = |op: &Op| match *op {
            Op::Alloc { size, .. } | Op::Realloc { new: size, .. } => {
                Layout::from_size_align(size as usize, ALIGN).is_ok()
            }
            Op::Create { kind, sizes, .. } => kind == Kind::AllocSet && sizes == [0; 4],
            Op::Free { .. } | Op::Delete(_) => true,
            Op::Reset(_) | Op::Move(..) => false,
        };
        assert!(trace.ops().iter().all(supported), "only default AllocSets, with no reset or move");
        Self { trace, ops: if tree { trace.ops() } else { trace.flat() } }
    }

    pub fn contexts(&self) -> usize {
        self.trace.contexts()
    }
}

/// `None` if the heap refuses a request. With `VERIFY` each chunk is filled, and checked when it is
/// resized or freed or its context is deleted. Without, no chunk is touched.
#[inline(never)]
pub fn replay<const VERIFY: bool>(script: &Script, heap: &mut impl Heap) -> Option<()> {
    // SAFETY: `Script::new` made a layout of each size.
    let layout = |size: u32| unsafe { Layout::from_size_align_unchecked(size as usize, ALIGN) };
    let chunks = &mut vec![Ptr::dangling(); script.trace.chunks()][..];
    // With `VERIFY`, the size of each live chunk, by its context and its number.
    let mut sizes = BTreeMap::new();
    for op in script.ops {
        match *op {
            // SAFETY: by the trace's invariant `cx` is live and `id` in the table. The chunk is new.
            Op::Alloc { cx, id, size } => unsafe {
                let chunk = heap.alloc(cx, layout(size))?;
                *slot(chunks, id) = chunk;
                if VERIFY {
                    assert!(chunk.addr().get().is_multiple_of(ALIGN), "chunk {id} is misaligned");
                    stamp::<true>(chunk, id, size);
                    sizes.insert((cx, id), size);
                }
            },
            // SAFETY: by the trace's invariant, the chunk is live in `cx` with this size.
            Op::Free { cx, id, size } => unsafe {
                if VERIFY {
                    check_stamp::<true>(*slot(chunks, id), id, size);
                    sizes.remove(&(cx, id));
                }
                heap.free(cx, *slot(chunks, id), layout(size));
            },
            // SAFETY: by the trace's invariant, the chunk is live in `cx` with the size `old`.
            Op::Realloc { cx, id, old, new } => unsafe {
                check_stamp::<VERIFY>(*slot(chunks, id), id, old);
                let chunk = heap.realloc(cx, *slot(chunks, id), layout(old), layout(new))?;
                *slot(chunks, id) = chunk;
                if VERIFY {
                    check_stamp::<true>(chunk, id, old.min(new));
                    stamp::<true>(chunk, id, new);
                    sizes.insert((cx, id), new);
                }
            },
            // SAFETY: by the trace's invariant, the parent is live and `cx` is not.
            Op::Create { cx, parent, .. } => unsafe { heap.create(cx, parent)? },
            // SAFETY: by the trace's invariant `cx` is live and childless. `sizes` has live chunks.
            Op::Delete(cx) => unsafe {
                if VERIFY {
                    for ((_, id), size) in sizes.extract_if((cx, 0)..(cx + 1, 0), |_, _| true) {
                        check_stamp::<true>(*slot(chunks, id), id, size);
                    }
                }
                heap.delete(cx);
            },
            // SAFETY: `Script::new` refuses these.
            Op::Reset(_) | Op::Move(..) => unsafe { unreachable_unchecked() },
        }
    }
    Some(())
}

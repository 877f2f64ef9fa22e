//! A trace on memcx, through `&Context`: a kind is known only at run time, as in PostgreSQL.

use memcx::{AnyKind, BlockSource, Child, Config, Context, Root};
use memcx_benches::trace::{Kind, Op, Trace, check_stamp, slot, stamp};
use memcx_benches::{bytes, forever, timing::best};
use std::{hint::black_box, ptr::NonNull};

/// The keeper of each of the two contexts above the trace. The peak leaves them out, as
/// PostgreSQL's does.
pub const TOP: usize = 1024;

/// `None` where the context is not live.
type Entry = Option<Child<'static, AnyKind>>;

/// # Safety
/// `cx` is in the table, and live.
#[inline(always)]
unsafe fn live(contexts: &mut [Entry], cx: u32) -> &mut Child<'static, AnyKind> {
    // SAFETY: the caller keeps `cx` in bounds, and a live context's entry is `Some`.
    unsafe { slot(contexts, cx).as_mut().unwrap_unchecked() }
}

pub fn run<const VERIFY: bool>(trace: &Trace, source: impl BlockSource, n: usize) {
    let root = Root::with(source, Config::alloc_set("top").keeper(TOP)).unwrap();
    let mut contexts: Vec<Entry> = (0..trace.contexts()).map(|_| None).collect();
    // SAFETY: `contexts` is dropped before `root`.
    let top = unsafe { forever(&root) };
    contexts[0] = Some(top.child_with(Config::alloc_set("root").keeper(TOP)).unwrap().into_any());
    let mut chunks = vec![NonNull::dangling(); trace.chunks()];
    // SAFETY: the tables have the trace's sizes, and a pass leaves only context 0 live.
    best(n, trace.ops().len(), || unsafe { pass::<VERIFY>(trace, &mut contexts, &mut chunks) });
}

/// # Safety
/// The tables have an entry for each of the trace's contexts and chunks. Only context 0 is live.
#[inline(never)]
unsafe fn pass<const VERIFY: bool>(
    trace: &Trace,
    contexts: &mut [Entry],
    chunks: &mut [NonNull<u8>],
) {
    for op in trace.ops() {
        if let Op::Alloc { cx, id, size } = *op {
            // SAFETY: the trace's invariant, and the chunk is new.
            unsafe {
                let chunk = live(contexts, cx).alloc_layout(bytes(size)).unwrap();
                stamp::<VERIFY>(chunk, id, size);
                *slot(chunks, id) = chunk;
            }
            continue;
        }
        // Opaque, so that the dispatch stays two tests and then a table, as in postgres/replay.c.
        let op = black_box(op);
        if let Op::Free { cx, id, size } = *op {
            // SAFETY: by the trace's invariant, the chunk is live in `cx` with this size.
            unsafe {
                check_stamp::<VERIFY>(*slot(chunks, id), id, size);
                live(contexts, cx).free(*slot(chunks, id), bytes(size));
            }
            continue;
        }
        match *black_box(op) {
            Op::Alloc { .. } | Op::Free { .. } => unreachable!(),
            // SAFETY: by the trace's invariant, the chunk is live in `cx` with the size `old`.
            Op::Realloc { cx, id, old, new } => unsafe {
                let chunk =
                    live(contexts, cx).realloc(*slot(chunks, id), bytes(old), bytes(new)).unwrap();
                check_stamp::<VERIFY>(chunk, id, old.min(new));
                stamp::<VERIFY>(chunk, id, new);
                *slot(chunks, id) = chunk;
            },
            // SAFETY: by the trace's invariant, `cx` is in the table and has no children.
            Op::Reset(cx) => unsafe { live(contexts, cx).reset() },
            // SAFETY: as above.
            Op::Delete(cx) => unsafe { *slot(contexts, cx) = None },
            // SAFETY: by the trace's invariant, the child goes before its parent.
            Op::Create { cx, parent, kind, sizes } => unsafe {
                let new = create(forever(live(contexts, parent)), kind, sizes);
                std::ptr::write(slot(contexts, cx), Some(new));
            },
            // SAFETY: as above, and the parent is outside the subtree that moves.
            Op::Move(cx, parent) => unsafe {
                let old = slot(contexts, cx).take().unwrap();
                *slot(contexts, cx) =
                    Some(old.move_to(forever(live(contexts, parent))).ok().unwrap());
            },
        }
    }
}

#[inline(always)]
fn create(parent: &'static Context, kind: Kind, sizes: [u32; 4]) -> Child<'static, AnyKind> {
    let [keeper, first, max, _] = sizes.map(|size| size as usize);
    macro_rules! child {
        ($config:expr, $keeper:expr, $max:expr) => {
            parent.child_with($config.keeper($keeper).blocks(first, $max)).unwrap().into_any()
        };
    }
    match kind {
        Kind::AllocSet => child!(Config::alloc_set("t"), keeper, max),
        Kind::Slab => child!(Config::slab("t", bytes(sizes[3])), first, first),
        Kind::Generation => child!(Config::generation("t"), keeper, max),
        Kind::Bump => child!(Config::bump("t"), keeper, max),
    }
}

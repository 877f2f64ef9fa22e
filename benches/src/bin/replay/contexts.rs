//! A trace on memcx.

use memcx::{AllocSet, BlockSource, Bump, Child, Config, Context, Generation, Root, Slab};
use memcx_benches::trace::{Kind, Op, Trace, check_stamp, slot, stamp};
use memcx_benches::{bytes, forever, timing::best};
use std::{hint::black_box, mem, ptr::NonNull};

/// The keeper of each of the two contexts above the trace. The peak leaves them out, as
/// PostgreSQL's does.
pub const TOP: usize = 1024;

enum Any {
    Set(Child<'static, AllocSet>),
    Slab(Child<'static, Slab>),
    Gen(Child<'static, Generation>),
    Bump(Child<'static, Bump>),
    Gone,
}

/// Runs `$body` on a context's known kind, after one test if that is the usual one.
macro_rules! each {
    ($any:expr, $cx:ident => $body:expr) => {
        if let Any::Set($cx) = $any {
            $body
        } else {
            match black_box($any) {
                Any::Slab($cx) => $body,
                Any::Gen($cx) => $body,
                Any::Bump($cx) => $body,
                _ => unreachable!(),
            }
        }
    };
}

pub fn run<const VERIFY: bool>(trace: &Trace, source: impl BlockSource, n: usize) {
    let root = Root::with(source, Config::alloc_set("top").keeper(TOP)).unwrap();
    let mut contexts: Vec<Any> = (0..trace.contexts()).map(|_| Any::Gone).collect();
    // SAFETY: `contexts` is dropped before `root`.
    let top = unsafe { forever(&root) };
    contexts[0] = Any::Set(top.child_with(Config::alloc_set("root").keeper(TOP)).unwrap());
    let mut chunks = vec![NonNull::dangling(); trace.chunks()];
    // SAFETY: the tables have the trace's sizes, and a pass leaves only context 0 live.
    best(n, trace.ops().len(), || unsafe { pass::<VERIFY>(trace, &mut contexts, &mut chunks) });
}

/// # Safety
/// The tables have an entry for each of the trace's contexts and chunks. Only context 0 is live.
#[inline(never)]
unsafe fn pass<const VERIFY: bool>(
    trace: &Trace,
    contexts: &mut [Any],
    chunks: &mut [NonNull<u8>],
) {
    for op in trace.ops() {
        if let Op::Alloc { cx, id, size } = *op {
            // SAFETY: the trace's invariant, and the chunk is new.
            unsafe {
                let chunk = each!(&*slot(contexts, cx), c => c.alloc_layout(bytes(size)).unwrap());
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
                each!(&*slot(contexts, cx), c => c.free(*slot(chunks, id), bytes(size)));
            }
            continue;
        }
        match *black_box(op) {
            Op::Alloc { .. } | Op::Free { .. } => unreachable!(),
            // SAFETY: by the trace's invariant, the chunk is live in `cx` with the size `old`.
            Op::Realloc { cx, id, old, new } => unsafe {
                let chunk = each!(&*slot(contexts, cx), c => {
                    c.realloc(*slot(chunks, id), bytes(old), bytes(new)).unwrap()
                });
                check_stamp::<VERIFY>(chunk, id, old.min(new));
                stamp::<VERIFY>(chunk, id, new);
                *slot(chunks, id) = chunk;
            },
            // SAFETY: by the trace's invariant, `cx` is in the table and has no children.
            Op::Reset(cx) => unsafe { each!(slot(contexts, cx), c => c.reset()) },
            // SAFETY: as above.
            Op::Delete(cx) => unsafe { *slot(contexts, cx) = Any::Gone },
            // SAFETY: by the trace's invariant, the child goes before its parent.
            Op::Create { cx, parent, kind, sizes } => unsafe {
                let new = each!(&*slot(contexts, parent), p => create(forever(p), kind, sizes));
                std::ptr::write(slot(contexts, cx), new);
            },
            // SAFETY: as above, and the parent is outside the subtree that moves.
            Op::Move(cx, parent) => unsafe {
                let old = mem::replace(slot(contexts, cx), Any::Gone);
                *slot(contexts, cx) = each!(&*slot(contexts, parent), p => adopt(forever(p), old));
            },
        }
    }
}

#[inline(always)]
fn create<K: memcx::Kind>(parent: &'static Context<K>, kind: Kind, sizes: [u32; 4]) -> Any {
    let [keeper, first, max, _] = sizes.map(|size| size as usize);
    macro_rules! child {
        ($config:expr, $keeper:expr, $max:expr) => {
            parent.child_with($config.keeper($keeper).blocks(first, $max)).unwrap()
        };
    }
    match kind {
        Kind::AllocSet => Any::Set(child!(Config::alloc_set("t"), keeper, max)),
        Kind::Slab => Any::Slab(child!(Config::slab("t", bytes(sizes[3])), first, first)),
        Kind::Generation => Any::Gen(child!(Config::generation("t"), keeper, max)),
        Kind::Bump => Any::Bump(child!(Config::bump("t"), keeper, max)),
    }
}

#[inline(always)]
fn adopt<K: memcx::Kind>(parent: &'static Context<K>, child: Any) -> Any {
    match child {
        Any::Set(child) => Any::Set(child.move_to(parent).ok().unwrap()),
        Any::Slab(child) => Any::Slab(child.move_to(parent).ok().unwrap()),
        Any::Gen(child) => Any::Gen(child.move_to(parent).ok().unwrap()),
        Any::Bump(child) => Any::Bump(child.move_to(parent).ok().unwrap()),
        Any::Gone => unreachable!(),
    }
}

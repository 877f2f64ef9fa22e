//! The `checks` feature judges a bad pointer without any undefined behaviour of its own.

use crate::HEAP;
use crate::support::{SLOT, kinds, layout};
use memcx::{Context, Fault};
use std::ptr::NonNull;

/// `misuse` gets a context, a live chunk of it with `SLOT` bytes, and another context.
fn is_reported(fault: Fault, misuse: impl Fn(&Context, NonNull<u8>, &Context)) {
    for plan in kinds().map(|plan| plan.sized(1024)) {
        let root = plan.try_root(HEAP).unwrap();
        let child = plan.child(&root);
        misuse(&child, child.alloc_layout(layout(SLOT, 8)).unwrap(), &root);
        assert_eq!(root.check().map_err(|found| found.fault), Err(fault));
    }
}

#[test]
fn a_double_free() {
    // SAFETY: with `checks`, `free` judges a pointer before it uses it.
    is_reported(Fault::DoubleFree, |cx, chunk, _| unsafe {
        cx.free(chunk, layout(SLOT, 8));
        cx.free(chunk, layout(SLOT, 8));
    });
}

#[test]
fn a_wrong_layout() {
    // SAFETY: with `checks`, `free` judges a layout before it uses it.
    is_reported(Fault::WrongLayout, |cx, chunk, _| unsafe { cx.free(chunk, layout(8, 8)) });
}

#[test]
fn a_foreign_chunk() {
    // SAFETY: with `checks`, `free` judges a pointer before it uses it.
    is_reported(Fault::ForeignChunk, |_, chunk, other| unsafe {
        other.free(chunk, layout(SLOT, 8));
    });
}

#[test]
fn an_overrun() {
    // SAFETY: with `checks`, a written guard follows the chunk, in the same block.
    is_reported(Fault::Overrun, |_, chunk, _| unsafe {
        chunk.add(SLOT).write(!chunk.add(SLOT).read());
    });
}

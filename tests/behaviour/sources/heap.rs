//! `Heap`, over an allocator that looks at the contexts above it. `GlobalAlloc` does not forbid that.

use crate::support::*;
use memcx::{Context, Flags, Root, source::Heap};
use std::alloc::{GlobalAlloc, Layout, System};
use std::{cell::Cell, ptr};

thread_local! {
    static WATCHED: Cell<*const Context> = const { Cell::new(ptr::null()) };
    /// The looks at the tree, and how many found it broken.
    static LOOKS: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

struct Nosy;

fn look() {
    // SAFETY: the test clears the pointer before it drops the root.
    if let Some(root) = unsafe { WATCHED.get().as_ref() } {
        let broken = root.check().is_err() || root.report::<4>().total().contexts == 0;
        LOOKS.set((LOOKS.get().0 + 1, LOOKS.get().1 + usize::from(broken)));
    }
}

// SAFETY: the memory is `System`'s, and `look` does not unwind.
unsafe impl GlobalAlloc for Nosy {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        look();
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise, and the block is ours until it is freed.
        unsafe {
            block.write_bytes(0xA5, layout.size());
            System.dealloc(block, layout);
        }
        look();
    }
}

#[test]
fn the_tree_is_whole_at_every_call_of_the_allocator() {
    for plan in kinds() {
        let root = Root::new(Heap::new(&Nosy), "root").unwrap();
        WATCHED.set(root.as_any());
        let mut child = plan.sized(KIB).child(&root);
        let work = |cx: &Context| {
            plan.child(cx).leak().alloc([0_u8; 5000]).unwrap();
            chunks(cx, 100, SLOT).into_iter().skip(10).for_each(Chunk::free);
            let mut large = chunks(cx, 3, 3 * KIB);
            large[0].resize(9 * KIB, 8).unwrap();
            cx.set_flags(Flags::NO_GROW);
            large.into_iter().take(2).for_each(Chunk::free);
            cx.set_flags(Flags::empty());
        };
        work(&child);
        child.reset();
        work(&child);
        drop(child);
        chunks(&plan.sized(KIB).child(&root), 100, SLOT);
        WATCHED.set(ptr::null());
        let (looks, broken) = LOOKS.take();
        assert!(looks > 40 && broken == 0, "{broken} of {looks}");
    }
}

//! Layouts that other allocators got wrong with 32-bit pointers.

use crate::{layout, model::Model, source::Exact};
use core::{alloc::Layout, iter, mem::MaybeUninit};
use memcx::{Config, Context, Kind, Root, source::Buffer};

pub fn run<K: Kind>(config: Config<K>) {
    // Sizes that leave the ends of blocks at every remainder, with and without a limit's record.
    for size in 256..272 {
        let config = config.keeper(size).blocks(size, size);
        for config in [config, config.limit(1 << 20)] {
            on_exact(config, |root, _| {
                small_chunks(root);
                small_chunks(&root.child_with(config).expect("a child"));
            });
        }
    }
    on_exact(config, |cx, _| large_alignments(cx));
    on_exact(config, huge_requests);
    near_the_block_size(config);
    odd_buffers(config);
}

fn on_exact<K: Kind>(config: Config<K>, test: impl FnOnce(&Context<K>, &Exact)) {
    let source = Exact::default();
    test(&Root::with(&source, config).expect("a root"), &source);
    assert_eq!(source.held.get(), 0);
}

/// Allocates all the layouts, checks them against the model, and frees them.
fn hold<K: Kind>(cx: &Context<K>, layouts: impl IntoIterator<Item = Layout>) {
    let mut model = Model::default();
    for layout in layouts {
        let ptr = cx.alloc_layout(layout).unwrap_or_else(|error| panic!("{layout:?}: {error}"));
        // SAFETY: the chunk is new, and is freed only after `take`.
        unsafe { model.add(0, ptr, layout) };
    }
    while model.len() > 0 {
        let chunk = model.take(0);
        // SAFETY: the model had it as live.
        unsafe { cx.free(chunk.ptr, chunk.layout) };
    }
    assert_eq!(cx.check(), Ok(()));
}

fn small_chunks<K: Kind>(cx: &Context<K>) {
    hold(cx, iter::repeat_n(layout(12, 4), 50));
    hold(cx, [layout(1, 1), layout(8, 8)].into_iter().cycle().take(50));
    hold(cx, [layout(12, 4), layout(48, 16)].into_iter().cycle().take(20));
}

fn large_alignments<K: Kind>(cx: &Context<K>) {
    for size in [0, 1, 24, 300] {
        hold(cx, (0..=16).map(|shift| layout(size, 1 << shift)));
    }
}

fn huge_requests<K: Kind>(cx: &Context<K>, source: &Exact) {
    let held = source.held.get();
    let sizes = (0..=256).map(|less| layout(isize::MAX as usize - less, 1));
    for huge in sizes.chain([layout(8, 1 << 30), layout(1 << 30, 1 << 30)]) {
        assert!(cx.alloc_layout(huge).is_err(), "{huge:?} was granted");
    }
    assert!(cx.alloc_slice_fill_with(1 << 29, |_| 0u64).is_err());
    assert_eq!(source.held.get(), held);
    small_chunks(cx);
}

/// A new block must hold its own record as well as the chunk.
fn near_the_block_size<K: Kind>(config: Config<K>) {
    for (size, align) in (384..=640).flat_map(|size| [1, 8, 16, 4096].map(|align| (size, align))) {
        on_exact(config.keeper(0).blocks(512, 512), |cx, source| {
            hold(cx, [layout(size, align)]);
            assert_eq!(source.acquires.get(), 2, "the keeper and one block for ({size}, {align})");
        });
    }
}

fn odd_buffers<K: Kind>(config: Config<K>) {
    let mut memory = [MaybeUninit::uninit(); 16 * 1024];
    for offset in 0..=16 {
        let root = Root::with(Buffer::new(&mut memory[offset..]), config).expect("a root");
        hold(&root, [layout(1, 1), layout(8, 8), layout(12, 4)].into_iter().cycle().take(30));
    }
}

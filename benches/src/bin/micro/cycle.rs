//! Create a context, allocate `SIZE` bytes (0: nothing), delete it.

use crate::trees;
use memcx::source::{Malloc, Recycle};
use memcx::{BlockSource, Root};
use memcx_benches::{CACHE, bytes, timing::repeat};
use std::hint::black_box;

/// The keeper that memcx has on `Malloc`, and that each peer is asked to match.
pub const KEEPER: usize = 8192;

pub fn run<const SIZE: u32>(who: &str, n: usize) {
    match who {
        "memcx" => ours::<SIZE>(Malloc, n),
        "memcx-recycle" => ours::<SIZE>(Recycle::new(Malloc, CACHE), n),
        // SAFETY: each block is from `malloc`, and is freed once.
        "floor" => repeat(n, || unsafe {
            let keeper = black_box(libc::malloc(KEEPER));
            if SIZE as usize > KEEPER {
                libc::free(black_box(libc::malloc(SIZE as usize)));
            }
            libc::free(keeper);
        }),
        "bumpalo" => repeat(n, || {
            // bumpalo adds its footer to this, and rounds up to about `KEEPER`.
            let arena = bumpalo::Bump::with_capacity(8000);
            if SIZE > 0 {
                black_box(arena.alloc_layout(bytes(SIZE)));
            }
            black_box(&arena);
        }),
        "bump-scope" => repeat(n, || {
            let arena: bump_scope::Bump = bump_scope::Bump::with_size(KEEPER);
            if SIZE > 0 {
                black_box(arena.alloc_uninit_slice::<u64>(SIZE.div_ceil(8) as usize).into_raw());
            }
            black_box(&arena);
        }),
        "talloc" => trees::talloc::<SIZE, false>(n),
        "talloc-pool" => trees::talloc::<SIZE, true>(n),
        "apr" => trees::apr::<SIZE>(n),
        _ => panic!("no {who} for this case"),
    }
}

fn ours<const SIZE: u32>(source: impl BlockSource, n: usize) {
    let root = Root::new(source, "top").unwrap();
    repeat(n, || {
        let cx = black_box(&*root).child("loop").unwrap();
        if SIZE > 0 {
            black_box(cx.alloc_layout(bytes(SIZE)).unwrap());
        }
        black_box(&*cx);
    });
}

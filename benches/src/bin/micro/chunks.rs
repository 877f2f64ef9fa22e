//! Allocating and freeing small chunks. One iteration is `BATCH` allocations.
//!
//! A name that ends in `-any` hides the kind, so that each call goes through `&Context`.

use bump_scope::{alloc::Global, settings::BumpSettings};
use libmimalloc_sys::{mi_free, mi_malloc};
use memcx::{AnyKind, Config, Kind, Root, source::Malloc};
use memcx_benches::{CHUNK, timing::repeat};
use std::hint::black_box;

const BATCH: usize = 1000;

/// Holds a whole batch, so that no arena grows.
const CAPACITY: usize = 65536;

fn hidden<K: Kind>(config: Config<K>) -> Root<Malloc, AnyKind> {
    black_box(Root::with(Malloc, config).unwrap().into_any())
}

/// Allocate a batch, then reset. The peers are told to align every chunk to 8, as memcx does, which
/// spares them the rounding of their cursor.
pub fn fill(who: &str, n: usize) {
    macro_rules! fill {
        ($new:expr, $arena:ident => $alloc:expr) => {{
            let mut $arena = $new;
            repeat(n, || {
                for _ in 0..BATCH {
                    black_box($alloc);
                }
                $arena.reset();
            })
        }};
    }
    macro_rules! ours {
        ($root:expr) => {
            fill!($root, cx => cx.alloc_layout(CHUNK).unwrap())
        };
    }
    let set = Config::alloc_set("fill").keeper(CAPACITY);
    let bump = Config::bump("fill").keeper(CAPACITY);
    match who {
        "set" => ours!(Root::with(Malloc, set).unwrap()),
        "bump" => ours!(Root::with(Malloc, bump).unwrap()),
        "set-any" => ours!(hidden(set)),
        "bump-any" => ours!(hidden(bump)),
        "bumpalo" => fill!(
            bumpalo::Bump::<8>::with_min_align_and_capacity(CAPACITY),
            arena => arena.try_alloc_layout(CHUNK).unwrap()
        ),
        "bump-scope" => fill!(
            bump_scope::Bump::<Global, BumpSettings<8>>::with_size(CAPACITY),
            arena => arena.try_alloc_uninit::<[u64; 4]>().unwrap().into_raw()
        ),
        _ => panic!("no {who} for this case"),
    }
}

/// Keep a queue of 64 chunks: free the oldest, and allocate another.
pub fn churn(who: &str, n: usize) {
    macro_rules! ours {
        ($root:expr) => {{
            let cx = $root;
            // SAFETY: `queue` frees each chunk once.
            queue(n, || cx.alloc_layout(CHUNK).unwrap(), |chunk| unsafe { cx.free(chunk, CHUNK) })
        }};
    }
    let (set, slab, generation) =
        (Config::alloc_set("churn"), Config::slab("churn", CHUNK), Config::generation("churn"));
    match who {
        "set" => ours!(Root::with(Malloc, set).unwrap()),
        "slab" => ours!(Root::with(Malloc, slab).unwrap()),
        "gen" => ours!(Root::with(Malloc, generation).unwrap()),
        "set-any" => ours!(hidden(set)),
        "slab-any" => ours!(hidden(slab)),
        "gen-any" => ours!(hidden(generation)),
        // SAFETY: `queue` frees each chunk once.
        "glibc" => unsafe { queue(n, || libc::malloc(CHUNK.size()), |chunk| libc::free(chunk)) },
        // SAFETY: as above.
        "mimalloc" => unsafe { queue(n, || mi_malloc(CHUNK.size()), |chunk| mi_free(chunk)) },
        _ => panic!("no {who} for this case"),
    }
}

fn queue<P: Copy>(n: usize, alloc: impl Fn() -> P, free: impl Fn(P)) {
    let mut ring: [P; 64] = std::array::from_fn(|_| alloc());
    let mut at = 0;
    repeat(n, || {
        for _ in 0..BATCH {
            at = (at + 1) % 64;
            free(black_box(&ring)[at]);
            ring[at] = black_box(alloc());
        }
    });
}

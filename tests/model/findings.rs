//! Cases that random operations reach only rarely, or that a change to the decoding could lose.

use memcx::source::{Heap, Pages};
use memcx::{AllocError, Config, Root, testing::Strict};
use std::alloc::{Layout, System};
use std::mem::MaybeUninit;

#[test]
fn an_impossible_slab_is_a_refusal_of_its_parent() {
    let root = Root::new(Strict::new(), "root").unwrap();
    let config = Config::slab("slab", Layout::array::<u8>(isize::MAX as usize).unwrap());
    assert_eq!(root.child_with(config).unwrap_err(), AllocError::BadSlabChunk);
    assert_eq!(root.child_in(Strict::new(), config).unwrap_err(), AllocError::BadSlabChunk);
    assert_eq!(root.stats().refusals, 2);
}

/// At this alignment `System` resizes by copying the whole block. Under AddressSanitizer, that
/// must not trip on the chunk's guard.
#[test]
fn a_source_may_copy_a_block_to_resize_it() {
    let root = Root::with(Heap::new(&System), Config::bump("bump").keeper(0).blocks(0, 0)).unwrap();
    let [old, new] = [5000, 9000].map(|size| Layout::from_size_align(size, 64).unwrap());
    let chunk = root.alloc_layout(old).unwrap();
    // SAFETY: the chunk is live with the layout `old`, and then with `new`.
    let last = unsafe {
        chunk.write_bytes(7, old.size());
        root.realloc(chunk, old, new).unwrap().add(old.size() - 1).read()
    };
    assert_eq!(last, 7);
}

/// The limit has room for a small block, but every grant is a page and overshoots it.
#[test]
fn a_limit_does_not_count_a_request_that_a_free_chunk_serves() {
    let mut memory = vec![MaybeUninit::uninit(); 1 << 16];
    let pages: Pages = Pages::new(&mut memory, 4096).unwrap();
    let root = Root::with(&pages, Config::alloc_set("set").limit(6000)).unwrap();
    let medium = Layout::new::<[u8; 900]>();
    let chunk = root.alloc_layout(medium).unwrap();
    while root.alloc(0_u64).is_ok() {}
    // SAFETY: the chunk is live, with this layout.
    unsafe { root.free(chunk, medium) };
    assert_eq!(root.alloc(1_u64).copied(), Ok(1));
    assert_eq!((root.stats().refusals, root.stats().limit.unwrap().refusals), (1, 1));
}

//! The loop of `cycle` on the two context trees from C: talloc and APR pools.

use crate::cycle::KEEPER;
use memcx_benches::timing::repeat;
use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;

/// A talloc context, or an APR pool or allocator.
type Opaque = *mut c_void;

#[link(name = "talloc")]
unsafe extern "C" {
    /// What the macros `talloc_new` and `talloc_size` expand to.
    fn talloc_named_const(parent: Opaque, size: usize, name: *const c_char) -> Opaque;
    fn talloc_pool(parent: Opaque, size: usize) -> Opaque;
    fn _talloc_free(context: Opaque, location: *const c_char) -> c_int;
}

#[link(name = "apr-1")]
unsafe extern "C" {
    safe fn apr_initialize() -> c_int;
    safe fn apr_allocator_create(allocator: &mut Opaque) -> c_int;
    fn apr_pool_create_ex(
        pool: &mut Opaque,
        parent: Opaque,
        on_failure: Option<extern "C" fn(c_int) -> c_int>,
        allocator: Opaque,
    ) -> c_int;
    fn apr_palloc(pool: Opaque, size: usize) -> *mut c_void;
    fn apr_pool_destroy(pool: Opaque);
}

/// With `POOL` the context has a first block to cut chunks from. Without, each is a `malloc`.
pub fn talloc<const SIZE: u32, const POOL: bool>(n: usize) {
    let name = c"loop".as_ptr();
    // SAFETY: a null parent makes a root.
    let root = unsafe { talloc_named_const(null_mut(), 0, name) };
    assert!(!root.is_null());
    // SAFETY: the root is never freed, and `cx` is live until its last use frees it.
    repeat(n, || unsafe {
        let cx = if POOL { talloc_pool(root, KEEPER) } else { talloc_named_const(root, 0, name) };
        assert!(!cx.is_null());
        assert!(SIZE == 0 || !talloc_named_const(cx, SIZE as usize, name).is_null());
        _talloc_free(cx, name);
    });
}

/// The tree has an allocator of its own, as in a server's worker. APR's global one takes a mutex.
pub fn apr<const SIZE: u32>(n: usize) {
    let (mut allocator, mut root) = (null_mut(), null_mut());
    assert!(apr_initialize() == 0 && apr_allocator_create(&mut allocator) == 0);
    // SAFETY: APR is initialised, and the allocator is never destroyed.
    assert!(unsafe { apr_pool_create_ex(&mut root, null_mut(), None, allocator) } == 0);
    // SAFETY: the root is never destroyed, and `pool` is live until its last use destroys it.
    repeat(n, || unsafe {
        let mut pool = null_mut();
        assert!(apr_pool_create_ex(&mut pool, root, None, null_mut()) == 0);
        assert!(SIZE == 0 || !apr_palloc(pool, SIZE as usize).is_null());
        apr_pool_destroy(pool);
    });
}

//! The symbols. They are made in the program's own crate, which alone knows the lock.

/// Exports the functions of `memcx.h` from this crate. Use it once in a program. See
/// [`capi`](crate::capi).
///
/// C's contexts get the [`DefaultLock`](crate::lock::DefaultLock), or the lock that you name:
/// `export_c!(IrqLock)`. Of the header's three hooks, C then defines only `memcx_port_fatal`.
#[macro_export]
macro_rules! export_c {
    () => {
        $crate::export_c!($crate::lock::DefaultLock);
    };
    ($lock:ty) => {
        const _: () = {
            use ::core::ffi::{c_char, c_uint, c_void};
            use $crate::capi::{Handle as Cx, Row as CRow};

            $crate::export_c! { @each $lock;
                memcx_init_abi1 = init(memory: *mut c_void, size: usize, name: *const c_char) -> Cx;
                memcx_create = create(
                    parent: Cx, name: *const c_char, keeper: usize, limit: usize, flags: c_uint
                ) -> Cx;
                memcx_create_private = create_private(
                    parent: Cx, name: *const c_char, keeper: usize, limit: usize, flags: c_uint
                ) -> Cx;
                memcx_reset = reset(cx: Cx) -> ();
                memcx_delete = delete(cx: Cx) -> ();
                memcx_set_limit = set_limit(cx: Cx, limit: usize) -> ();
                memcx_trim = trim(cx: Cx) -> ();
                memcx_alloc = alloc(cx: Cx, size: usize) -> *mut c_void;
                memcx_calloc = calloc(cx: Cx, count: usize, size: usize) -> *mut c_void;
                memcx_alloc_aligned = alloc_aligned(cx: Cx, align: usize, size: usize) -> *mut c_void;
                memcx_realloc = realloc(cx: Cx, chunk: *mut c_void, size: usize) -> *mut c_void;
                memcx_free = free(chunk: *mut c_void) -> ();
                memcx_size = size(chunk: *const c_void) -> usize;
                memcx_owner = owner(chunk: *const c_void) -> Cx;
                memcx_report = report(cx: Cx, rows: *mut CRow, count: usize) -> usize;
                memcx_check = check(cx: Cx) -> *const c_char;
            }
        };
    };
    (@each $lock:ty; $($symbol:ident = $method:ident($($name:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $symbol($($name: $type),*) -> $result {
            // SAFETY: the caller keeps the contract of the header.
            unsafe { $crate::capi::Api::<$lock>::$method($($name),*) }
        }
    )*};
}

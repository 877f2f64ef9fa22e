//! Whatever trusts a raw pointer is unsafe to call.

use memcx::{BlockSource, Box, Context, palloc, source::Bounds};
use std::{alloc::Layout, ptr::NonNull};

fn calls(cx: &Context, ptr: NonNull<u8>, layout: Layout) {
    cx.free(ptr, layout); //~ E0133 free` is unsafe
    cx.realloc(ptr, layout, layout); //~ E0133 realloc` is unsafe
    cx.release(ptr, layout); //~ E0133 release` is unsafe
    cx.resize_within(ptr, layout, Bounds::at_least(8)); //~ E0133 resize_within` is unsafe
    Box::from_raw_in(ptr, cx); //~ E0133 from_raw_in` is unsafe
    palloc::free(ptr); //~ E0133 free` is unsafe
    palloc::realloc(ptr, 8); //~ E0133 realloc` is unsafe
    palloc::size(ptr); //~ E0133 size` is unsafe
    palloc::context(ptr); //~ E0133 context` is unsafe
}

fn main() {}

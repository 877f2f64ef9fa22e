//! The cases on memcx, through `&Context` and its own collections.

use memcx::{AllocError, Box, Context as Cx, String, Vec};

crate::cases::cases!();

#[inline(always)]
fn ok<T>(result: Result<T, AllocError>) -> T {
    result.unwrap()
}

fn buffer(cx: &Cx, layout: Layout) {
    black_box(ok(cx.alloc_layout(layout)));
}

fn format(cx: &Cx, args: Arguments<'_>) {
    black_box(ok(cx.alloc_fmt(args)));
}

fn append(list: &mut Vec<'_, u8>, bytes: &[u8]) {
    ok(list.extend_from_slice(bytes));
}

fn boxed(cx: &Cx, value: [u64; 4]) {
    black_box(&*ok(Box::new_in(value, cx)));
}

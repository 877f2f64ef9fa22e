//! The cases on bumpalo and bump-scope. Both abort when they run out, so `ok` has nothing to do.

pub mod on_bumpalo {
    use bumpalo::collections::{String, Vec};
    use bumpalo::{Bump as Cx, boxed::Box};
    use std::{convert::identity as ok, fmt::Write};

    crate::cases::cases!();

    fn buffer(cx: &Cx, layout: Layout) {
        black_box(cx.alloc_layout(layout));
    }

    fn format(cx: &Cx, args: Arguments<'_>) {
        let mut text = String::new_in(cx);
        text.write_fmt(args).unwrap();
        black_box(text.into_bump_str());
    }

    fn append(list: &mut Vec<'_, u8>, bytes: &[u8]) {
        list.extend_from_slice_copy(bytes);
    }

    fn boxed(cx: &Cx, value: [u64; 4]) {
        black_box(&*Box::new_in(value, cx));
    }
}

pub mod on_bump_scope {
    use bump_scope::{Bump as Cx, BumpString, BumpVec, alloc::Allocator};
    use std::convert::identity as ok;

    type String<'cx> = BumpString<&'cx Cx>;
    type Vec<'cx, T> = BumpVec<T, &'cx Cx>;

    crate::cases::cases!();

    fn buffer(cx: &Cx, layout: Layout) {
        black_box(cx.allocate(layout).unwrap().cast::<u8>());
    }

    fn format(cx: &Cx, args: Arguments<'_>) {
        black_box(cx.alloc_fmt(args).into_ref());
    }

    fn append(list: &mut Vec<'_, u8>, bytes: &[u8]) {
        list.extend_from_slice_copy(bytes);
    }

    fn boxed(cx: &Cx, value: [u64; 4]) {
        black_box(&*cx.alloc(value));
    }
}

//! The cases, written once for every allocator.

pub const WORDS: [&str; 4] = ["let ", "identifier", " = ", "value;"];

/// Defines `case`, which gives a round's work by its name.
///
/// The module that calls this supplies the types `Cx`, `Vec` and `String`, a function `ok` that
/// takes what an allocating method returns, and `buffer`, `format`, `append` and `boxed`, for which
/// the allocators' methods differ.
macro_rules! cases {
    () => {
        use std::{alloc::Layout, fmt::Arguments, hint::black_box, mem::forget};
        use $crate::cases::WORDS;

        #[inline(never)]
        fn values(cx: &Cx, n: u64) {
            for i in 0..n {
                black_box(ok(cx.alloc([i; 4])));
            }
        }

        #[inline(never)]
        fn list<T>(cx: &Cx, n: u32, add: impl Fn(&mut Vec<'_, T>, u32)) {
            let mut list = Vec::new_in(cx);
            for i in 0..n {
                add(&mut list, i);
            }
            forget(black_box(list));
        }

        fn pushes(cx: &Cx, n: u32) {
            list(cx, black_box(n), |list, i| ok(list.push(i)));
        }

        #[inline(never)]
        fn text(cx: &Cx, add: impl Fn(&mut String<'_>, usize)) {
            let mut text = String::new_in(cx);
            (0..1000).for_each(|i| add(&mut text, i));
            forget(black_box(text));
        }

        fn word(i: usize) -> &'static str {
            black_box(WORDS[i % WORDS.len()])
        }

        pub fn case(name: &str) -> fn(&Cx) {
            match name {
                "values" => |cx| values(cx, 100),
                "megabyte" => |cx| values(cx, 32768),
                "buffers" => |cx| {
                    (0..100).for_each(|_| buffer(cx, black_box(Layout::new::<[u64; 64]>())));
                },
                "strs" => |cx| (0..100).for_each(|i| _ = black_box(ok(cx.alloc_str(word(i))))),
                "format" => |cx| {
                    for i in 0..100 {
                        format(cx, format_args!("{}.tmp{i}", black_box("function")));
                    }
                },
                "short-lists" => |cx| (0..50).for_each(|_| pushes(cx, 6)),
                "long-list" => |cx| pushes(cx, 1000),
                "resize" => |cx| {
                    let mut bytes = Vec::new_in(cx);
                    ok(bytes.resize(black_box(4096), 0_u8));
                    forget(black_box(bytes));
                },
                "push-char" => |cx| text(cx, |text, _| ok(text.push(black_box('a')))),
                "push-str" => |cx| text(cx, |text, i| ok(text.push_str(word(i)))),
                "extend" => |cx| list(cx, 100, |list, i| ok(list.extend(i..i + black_box(10)))),
                "extend-from-slice" => |cx| {
                    list(cx, 1000, |list, i| append(list, word(i as usize).as_bytes()));
                },
                "boxes" => |cx| (0..100).for_each(|i| boxed(cx, [i; 4])),
                _ => panic!("no case {name}"),
            }
        }
    };
}

pub(crate) use cases;

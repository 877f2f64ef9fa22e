//! Values, slices and text.

use crate::support::*;
use memcx::{AllocError, Context, testing::Failure};
use std::{cell::Cell, fmt};

/// Displays as whatever its closure writes.
struct Shows<F>(F);

fn shows<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result>(write: F) -> Shows<F> {
    Shows(write)
}

impl<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result> fmt::Display for Shows<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0(f)
    }
}

fn format(cx: &Context, value: impl fmt::Display) -> Result<&str, AllocError> {
    Ok(cx.alloc_fmt(format_args!("{value}"))?)
}

#[test]
fn values_slices_and_text_keep_their_contents() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(align(128))]
    struct Line(u8);
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).start();
        let byte = root.alloc(1_u8).unwrap();
        let line = root.alloc(Line(2)).unwrap();
        let text = root.alloc_str("żółw").unwrap();
        let lines = root.alloc_slice_copy(&[Line(3); 20]).unwrap();
        let squares = root.alloc_slice_fill_with(500, |index| index * index).unwrap();
        let units = root.alloc_slice_fill_with(3, |_| ()).unwrap();
        let none = root.alloc_slice_copy::<Line>(&[]).unwrap();
        assert_eq!((*byte, *line, &*text, &*lines), (1, Line(2), "żółw", &[Line(3); 20][..]));
        assert!(squares.iter().copied().eq((0..500).map(|index| index * index)));
        assert!(units.len() == 3 && none.is_empty());
        assert!([&raw const *line, lines.as_ptr(), none.as_ptr()].iter().all(|at| at.is_aligned()));
    }
}

#[test]
fn alloc_runs_a_destructor_only_when_it_fails() {
    struct Noisy<'a>(&'a Cell<usize>);
    impl Drop for Noisy<'_> {
        fn drop(&mut self) {
            self.0.set(self.0.get() + 1);
        }
    }
    for plan in kinds() {
        let dropped = Cell::new(0);
        let (source, root) = plan.start();
        root.alloc_slice_fill_with(3, |_| Noisy(&dropped)).unwrap();
        source.fail(Failure::From(0));
        while root.alloc(Noisy(&dropped)).is_ok() {}
        drop(root);
        assert_eq!(dropped.get(), 1);
    }
}

#[test]
fn formatting_matches_std() {
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).start();
        assert_eq!(root.alloc_fmt(format_args!("plain")).unwrap(), "plain");
        let texts = [0, 1, 63, 700, 9000].map(|width| {
            (root.alloc_fmt(format_args!("{:é>width$}", "")).unwrap(), "é".repeat(width))
        });
        assert!(texts.iter().all(|(ours, expected)| **ours == **expected));
    }
}

#[test]
fn a_display_may_allocate_in_the_same_context() {
    for plan in kinds() {
        let (_source, root) = plan.start();
        let inner = std::cell::RefCell::new(Vec::new());
        let busy = shows(|f| {
            (0..40).try_for_each(|_| {
                inner.borrow_mut().push(Chunk::new(&root, 24, 8));
                f.write_str(format(&root, 123).unwrap())
            })
        });
        assert_eq!(format(&root, busy), Ok(&*"123".repeat(40)));
    }
}

#[test]
fn a_display_that_changes_its_length_is_not_measured() {
    for plan in kinds() {
        let (_source, root) = plan.start();
        let calls = Cell::new(0);
        let fickle = shows(|f| f.write_str(&"x".repeat(1 + 500 * calls.replace(calls.get() + 1))));
        assert_eq!((format(&root, fickle), calls.get()), (Ok("x"), 1));
    }
}

#[test]
fn a_display_that_fails_or_panics_leaves_no_chunk() {
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).start();
        let long = "x".repeat(5000);
        let fails = shows(|f| f.write_str(&long).and(Err(fmt::Error)));
        assert_eq!(format(&root, fails), Err(AllocError::Format));
        must_unwind(|| _ = format(&root, shows(|f| f.write_str(&long).map(|()| blow_up()))));
        assert_eq!((root.stats().held, root.check()), (KIB, Ok(())));
    }
}

#[test]
fn a_display_cannot_hide_that_memory_ran_out() {
    for plan in kinds() {
        let (_source, root) = plan.limit(2 * KIB).start();
        let careless = shows(|f| {
            let _ = f.write_str(&"x".repeat(5000));
            f.write_str("tail").or(Ok(()))
        });
        assert_eq!(format(&root, careless), Err(AllocError::LimitExceeded));
    }
}

#[test]
fn a_filler_may_allocate_in_the_same_context() {
    for plan in kinds() {
        let (_source, root) = plan.start();
        let names = root.alloc_slice_with(100, |index| format(&root, index)).unwrap();
        assert!(names.iter().enumerate().all(|(index, name)| *name == index.to_string()));
    }
}

#[test]
fn a_filler_that_fails_or_panics_drops_the_items_so_far() {
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).start();
        let drops = Drops::default();
        let failed = root.alloc_slice_with::<_, Box<dyn std::error::Error>>(500, |index| {
            if index == 3 { Err("bad item".into()) } else { Ok(drops.item(index)) }
        });
        assert_eq!(failed.unwrap_err().to_string(), "bad item");
        assert_eq!(drops.take(), [0, 1, 2]);
        let panics = |index| if index == 2 { blow_up() } else { drops.item(index) };
        must_unwind(|| _ = root.alloc_slice_fill_with(500, panics));
        assert_eq!((drops.take(), root.stats().held), (vec![0, 1], KIB));
    }
}

#[test]
fn a_failed_slice_is_freed_even_if_an_items_destructor_panics() {
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).start();
        let drops = Drops::default();
        let fills =
            |index| if index == 2 { Err(AllocError::Format) } else { Ok(drops.bomb(index)) };
        must_unwind(|| _ = root.alloc_slice_with(500, fills));
        assert_eq!((drops.take(), root.stats().held), (vec![0, 1], KIB));
    }
}

#[test]
fn failed_fillers_do_not_grow_the_context() {
    for plan in kinds().flat_map(|plan| [plan.keeper(0), plan.sized(KIB)]) {
        let (source, root) = plan.start();
        for _ in 0..many(1000) {
            let fills = |index| if index < 100 { Ok(0_u8) } else { Err(AllocError::Format) };
            assert_eq!(root.alloc_slice_with(128, fills), Err(AllocError::Format));
        }
        assert!(source.counts().blocks <= 2, "{:?}", source.counts());
    }
}

#[test]
fn text_written_in_small_pieces_can_take_most_of_a_fixed_keeper() {
    // A Slab cuts odd chunks from the far end, where they cannot grow in place.
    for plan in kinds_of(&[Kind::AllocSet, Kind::Bump, Kind::Generation]) {
        let (_source, root) = plan.keeper(4 * KIB).limit(4 * KIB).start();
        let pieces = root.stats().free * 3 / 4 / 10;
        let text =
            format(&root, shows(|f| (0..pieces).try_for_each(|_| f.write_str("0123456789"))));
        assert_eq!(text, Ok(&*"0123456789".repeat(pieces)));
    }
}

//! `Vec`, beside std's.

use crate::support::*;
use memcx::AllocError::{BadIndex, LimitExceeded, TooLarge};
use memcx::{Context, testing::sweep_chunks};
use std::{fmt::Debug, hash::BuildHasher, io::Write, rc::Rc};

/// Applies the same random operations to both lists.
fn compare<T: Clone + Debug + PartialEq>(cx: &Context, item: impl Fn(u8) -> T) {
    let mut rng = fastrand::Rng::with_seed(21);
    let (mut ours, mut model) = (memcx::Vec::new_in(cx), Vec::new());
    for _ in 0..many(3000) {
        let (value, at, len) = (item(rng.u8(..8)), rng.usize(..model.len() + 2), model.len());
        let batch: Vec<_> = (0..rng.usize(..20)).map(|_| item(rng.u8(..8))).collect();
        match rng.usize(..13) {
            0 | 1 => {
                ours.push(value.clone()).unwrap();
                model.push(value);
            }
            2 => assert_eq!(ours.pop(), model.pop()),
            3 => {
                let expected = (at <= len).then(|| model.insert(at, value.clone()));
                assert_eq!(ours.insert(at, value), expected.ok_or(BadIndex));
            }
            4 => assert_eq!(ours.remove(at), (at < len).then(|| model.remove(at)).ok_or(BadIndex)),
            5 => assert_eq!(ours.swap_remove(at).ok(), (at < len).then(|| model.swap_remove(at))),
            6 => {
                ours.extend_from_slice(&batch).unwrap();
                model.extend(batch);
            }
            7 => {
                ours.extend(batch.iter().filter(|&item| *item != value).cloned()).unwrap();
                model.extend(batch.into_iter().filter(|item| *item != value));
            }
            8 => {
                ours.resize(at + batch.len(), value.clone()).unwrap();
                model.resize(at + batch.len(), value);
            }
            9 => {
                ours.truncate(at + 20);
                model.truncate(at + 20);
            }
            10 => {
                ours.retain(|item| *item != value);
                model.retain(|item| *item != value);
            }
            11 => {
                ours.reserve(at).unwrap();
                assert!(ours.capacity() >= len + at);
            }
            _ => {
                ours.shrink_to_fit().unwrap();
                assert!(ours.capacity() == len || size_of::<T>() == 0);
            }
        }
        assert!(ours == model[..] && ours.as_ptr().is_aligned(), "{ours:?} is not {model:?}");
    }
    let (mut ours, mut model) = (ours.into_iter(), model.into_iter());
    while model.len() > 2 {
        assert_eq!((ours.next(), ours.next_back()), (model.next(), model.next_back()));
        assert_eq!((ours.len(), ours.as_slice()), (model.len(), model.as_slice()));
    }
}

#[test]
fn random_operations_match_std() {
    #[derive(Clone, Debug, PartialEq)]
    #[repr(align(32))]
    struct Counted(u8, Rc<()>);
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).start();
        let count = Rc::new(());
        compare(&root, |byte| byte);
        compare(&root, |_| ());
        compare(&root, |byte| Counted(byte, count.clone()));
        assert_eq!((Rc::strong_count(&count), root.check()), (1, Ok(())));
    }
}

/// Runs `work`, which must panic, on items 0 to 4, of which 2 is explosive if `bomb` is true.
/// Then every item has been dropped once, with `extra` more, and the chunk has been freed.
#[track_caller]
fn survives_a_panic(bomb: bool, extra: &[usize], work: fn(memcx::Vec<'_, Item>, &Drops)) {
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).start();
        let drops = Drops::default();
        // Large, so that its block shows whether it is freed.
        let mut list = memcx::Vec::with_capacity_in(500, &root).unwrap();
        list.extend((0..5).map(|number| drops.item(number))).unwrap();
        list[2].explosive = bomb;
        must_unwind(|| work(list, &drops));
        let mut expected = [&[0, 1, 2, 3, 4], extra].concat();
        expected.sort_unstable();
        assert_eq!((drops.take_sorted(), root.stats().held), (expected, KIB));
    }
}

#[test]
fn a_panicking_destructor_drops_each_item_once() {
    survives_a_panic(true, &[], |list, _| drop(list));
    survives_a_panic(true, &[], |mut list, _| list.clear());
    survives_a_panic(true, &[], |mut list, _| list.truncate(1));
    survives_a_panic(true, &[], |mut list, _| list.retain(|item| item.number % 2 == 1));
    survives_a_panic(true, &[9], |mut list, drops| _ = list.resize(1, drops.item(9)));
    survives_a_panic(true, &[], |list, _| _ = list.into_iter().next_back());
    survives_a_panic(true, &[], |list, _| drop(list.into_boxed_slice()));
}

#[test]
fn a_panicking_closure_clone_or_iterator_drops_each_item_once() {
    survives_a_panic(false, &[], |mut list, _| {
        list.retain(|item| if item.number == 3 { blow_up() } else { item.number != 1 });
    });
    survives_a_panic(false, &[7, 7, 8], |mut list, drops| {
        _ = list.extend_from_slice(&[drops.item(7), drops.bomb(8)]);
    });
    survives_a_panic(false, &[8], |mut list, drops| _ = list.resize(9, drops.bomb(8)));
    survives_a_panic(false, &[5, 6], |mut list, drops| {
        _ = list
            .extend((5..9).map(|number| if number == 7 { blow_up() } else { drops.item(number) }));
    });
}

#[test]
fn a_panic_in_retain_keeps_the_items_not_yet_seen() {
    let (_source, root) = Plan::new(Kind::AllocSet).start();
    let mut list = memcx::Vec::new_in(&root);
    list.extend(0..6).unwrap();
    must_unwind(|| list.retain(|&item| if item == 3 { blow_up() } else { item != 1 }));
    assert_eq!(list, [0, 2, 3, 4, 5]);
}

#[test]
fn an_iterator_may_lie_about_its_length() {
    struct Liar(std::ops::Range<u32>, usize);
    impl Iterator for Liar {
        type Item = u32;
        fn next(&mut self) -> Option<u32> {
            self.0.next()
        }
        fn size_hint(&self) -> (usize, Option<usize>) {
            (self.1, Some(self.1))
        }
    }
    let (_source, root) = Plan::new(Kind::AllocSet).start();
    for claim in [0, 3, 1000] {
        let mut list = memcx::Vec::new_in(&root);
        list.extend(Liar(0..100, claim)).unwrap();
        assert!(list.into_iter().eq(0..100));
    }
}

#[test]
fn a_failure_leaves_the_list_as_it_was() {
    for plan in kinds() {
        let (_source, root) = plan.keeper(KIB).limit(4 * KIB).start();
        let mut list = memcx::Vec::new_in(&root);
        while list.push(list.len()).is_ok() {}
        let len = list.len();
        assert!(len >= 64, "{len} items");
        list.pop();
        let errors = [
            list.extend_from_slice(&[0; 1000]),
            list.extend((0..1000).filter(|_| true)),
            list.resize(1000, 0),
            list.reserve(1000),
            list.reserve_exact(1000),
        ];
        assert_eq!(errors, [Err(LimitExceeded); 5]);
        assert_eq!([list.reserve(usize::MAX), list.reserve(usize::MAX / 8)], [Err(TooLarge); 2]);
        assert!(list.into_iter().eq(0..len - 1));
    }
}

#[test]
fn a_list_of_units_cannot_overflow() {
    let (_source, root) = Plan::new(Kind::Bump).start();
    let mut list = memcx::Vec::with_capacity_in(usize::MAX, &root).unwrap();
    list.push(()).unwrap();
    assert_eq!(list.reserve(usize::MAX), Err(TooLarge));
}

#[test]
fn no_failure_leaks_a_chunk_or_an_item() {
    let count = Rc::new(());
    let steps = sweep_chunks(|cx| {
        let mut rows = memcx::Vec::new_in(cx);
        for len in 0..6 {
            let mut row = memcx::Vec::new_in(cx);
            row.resize(len * 3, count.clone())?;
            row.insert(0, count.clone())?;
            rows.push(row.into_boxed_slice())?;
        }
        rows.shrink_to_fit()
    });
    assert!(steps.unwrap() > 6 && Rc::strong_count(&count) == 1);
}

#[test]
fn pushing_takes_amortised_constant_time() {
    let (source, root) = Plan::new(Kind::AllocSet).start();
    let mut list = memcx::Vec::new_in(&root);
    (0..many(100_000)).for_each(|item| list.push(item).unwrap());
    assert!(source.traffic().0 <= 17);
}

#[test]
fn a_list_has_the_usual_traits() {
    let (source, root) = Plan::new(Kind::Bump).limit(2 * KIB).start();
    let [mut low, mut high] = [(); 2].map(|()| memcx::Vec::new_in(&root));
    assert_eq!((low.capacity(), source.traffic()), (0, (0, 0)));
    low.write_all(&[1, 2]).unwrap();
    high.extend((&low).into_iter().copied()).unwrap();
    assert_eq!(low, high);
    for item in &mut high {
        *item += 1;
    }
    assert!(low < high && high.cmp(&low).is_gt());
    let hasher = std::hash::RandomState::new();
    assert_eq!(hasher.hash_one(&low), hasher.hash_one(&[1_u8, 2][..]));
    assert_eq!(low.write(&[0; 4 * KIB]).unwrap_err().kind(), std::io::ErrorKind::OutOfMemory);
    assert_eq!((format!("{low:?}"), low.context().name()), ("[1, 2]".into(), "test"));
    assert_eq!(high.leak(), [2, 3]);
}

#[test]
fn extend_trusts_no_size_hint_and_stops_at_the_first_none() {
    /// Yields `len` items and a `None`, and then more.
    struct Liar {
        next: usize,
        len: usize,
        hint: usize,
    }

    impl Iterator for Liar {
        type Item = usize;

        fn next(&mut self) -> Option<usize> {
            self.next += 1;
            Some(self.next - 1).filter(|&item| item != self.len)
        }

        fn size_hint(&self) -> (usize, Option<usize>) {
            (self.hint, Some(self.hint))
        }
    }

    let (_source, root) = Plan::new(Kind::AllocSet).start();
    for (len, hint) in (0..20).flat_map(|len| [0, 4, len, 50].map(|hint| (len, hint))) {
        let mut list = memcx::Vec::new_in(&root);
        list.extend(Liar { next: 0, len, hint }).unwrap();
        assert!(list.iter().copied().eq(0..len), "{len} items with a hint of {hint}: {list:?}");
    }
}

#[test]
fn a_panic_while_filling_keeps_the_items_that_were_added() {
    let (_source, root) = Plan::new(Kind::Bump).start();
    let (drops, mut list) = (Drops::default(), memcx::Vec::new_in(&root));
    must_unwind(|| _ = list.extend((0..9).map(|n| if n < 6 { drops.item(n) } else { blow_up() })));
    must_unwind(|| _ = list.resize(9, drops.bomb(6)));
    assert_eq!((list.len(), drops.take()), (6, vec![6]));
    drop(list);
    assert_eq!(drops.take(), [0, 1, 2, 3, 4, 5]);
}

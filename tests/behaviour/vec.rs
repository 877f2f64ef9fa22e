//! `Vec` at its edges: panics, failures and lies. `editing` compares its ordinary work with std's.

use crate::support::*;
use memcx::AllocError::{BadIndex, LimitExceeded, TooLarge};
use memcx::testing::sweep_chunks;
use std::{hash::BuildHasher, io::Write, rc::Rc};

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
    survives_a_panic(true, &[], |mut list, _| drop(list.drain(1..4)));
    survives_a_panic(true, &[], |mut list, _| list.drain(1..4).unwrap().rev().for_each(drop));
    survives_a_panic(true, &[], |mut list, _| list.retain_mut(|item| item.number == 0));
    survives_a_panic(true, &[], |mut list, _| list.dedup_by_key(|item| item.number / 4));
    survives_a_panic(true, &[], |mut list, _| drop(list.split_off(1)));
    survives_a_panic(true, &[], |mut list, drops| _ = list.resize_with(1, || drops.item(9)));
    survives_a_panic(true, &[], |list, _| drop(list.into_array::<5>()));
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
    survives_a_panic(false, &[], |mut list, _| _ = list.pop_if(|_| blow_up()));
    survives_a_panic(false, &[], |mut list, _| {
        list.dedup_by(|item, _| if item.number == 3 { blow_up() } else { item.number == 1 });
    });
    survives_a_panic(false, &[5], |mut list, drops| {
        let mut items = [drops.item(5)].into_iter();
        _ = list.resize_with(9, || items.next().unwrap_or_else(|| blow_up()));
    });
    survives_a_panic(false, &[], |list, _| {
        let cx = list.context();
        _ = memcx::Vec::from_iter_in(list.into_iter().chain(std::iter::from_fn(|| blow_up())), cx);
    });
    survives_a_panic(true, &[0, 1], |list, _| _ = list.try_clone());
    survives_a_panic(true, &[1], |mut list, _| _ = list.extend_from_within(1..));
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
        while root.alloc([0_u8; 64]).is_ok() {}
        let (_source, elsewhere) = plan.start();
        let mut other = memcx::Vec::from_iter_in(0..1000, &elsewhere).unwrap();
        let errors = [
            list.extend_from_slice(&[0; 1000]),
            list.extend((0..1000).filter(|_| true)),
            list.resize(1000, 0),
            list.reserve(1000),
            list.reserve_exact(1000),
            list.resize_with(1000, || unreachable!()),
            list.extend_from_within(..),
            list.append(&mut other),
            list.split_off(1).map(drop),
            list.try_clone().map(drop),
            memcx::Vec::from_slice_in(&other, &root).map(drop),
            memcx::Vec::from_iter_in(0..1000_u64, &root).map(drop),
        ];
        assert_eq!(errors, [Err(LimitExceeded); 12]);
        assert!(other.into_iter().eq(0..1000));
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

    // SAFETY: the capacity is `usize::MAX`, and a unit needs no writing.
    unsafe { list.set_len(usize::MAX) };
    let mut one = memcx::Vec::from_iter_in([()], &root).unwrap();
    let errors = [list.append(&mut one), list.extend_from_within(..1), list.extend([()])];
    assert_eq!((errors, list.push_within_capacity(())), ([Err(TooLarge); 3], Err(())));
    assert_eq!(list.drain(..=usize::MAX).err(), Some(BadIndex));
    assert_eq!(list.drain(2..).map(|drain| drain.len()), Ok(usize::MAX - 2));
    assert_eq!(list.len(), 2);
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
            let mut tail = row.try_clone()?.split_off(len)?;
            row.append(&mut tail)?;
            row.extend(tail.iter().chain([&count; 9]).filter(|_| true).cloned())?;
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
#[expect(clippy::op_ref, reason = "each form has an impl of its own")]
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
    assert_eq!([[1, 2] == low, &[1, 2] == low, low == &mut [1, 2][..]], [true; 3]);
    assert_eq!(&mut [1, 2][..], low);
    assert_eq!(format!("{:?}", low.drain(1..).unwrap()), "Drain([2])");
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

#[test]
fn a_forgotten_drain_leaks_the_rest() {
    let (_source, root) = Plan::new(Kind::AllocSet).start();
    let cells = [(); 6].map(|()| std::cell::RefCell::new(()));
    let items = cells.iter().map(|cell| cell.borrow_mut());
    let mut list = memcx::Vec::from_iter_in(items, &root).unwrap();
    let mut drain = list.drain(2..5).unwrap();
    drop((drain.next(), drain.next_back()));
    std::mem::forget(drain);
    assert_eq!(list.len(), 2);
    drop(list);
    let dropped = cells.each_ref().map(|cell| cell.try_borrow_mut().is_ok());
    assert_eq!(dropped, [true, true, true, false, true, false]);
}

#[test]
fn a_drain_closes_its_gap_when_a_destructor_panics() {
    let ((_source, root), drops) = (Plan::new(Kind::AllocSet).start(), Drops::default());
    let mut list = memcx::Vec::from_iter_in((0..5).map(|n| drops.item(n)), &root).unwrap();
    list[1].explosive = true;
    must_unwind(|| drop(list.drain(1..3)));
    assert_eq!(drops.take(), [1, 2]);
    assert!(list.iter().map(|item| item.number).eq([0, 3, 4]));
}

#[test]
fn into_array_gives_back_a_list_of_another_length() {
    let ((_source, root), drops) = (Plan::new(Kind::AllocSet).start(), Drops::default());
    let list = memcx::Vec::from_iter_in([drops.item(0), drops.item(1)], &root).unwrap();
    let list = list.into_array::<1>().unwrap_err().into_array::<3>().unwrap_err();
    let array = list.into_array::<2>().unwrap();
    assert_eq!(drops.take(), []);
    assert_eq!((array.map(|item| item.number), drops.take()), ([0, 1], vec![0, 1]));
}

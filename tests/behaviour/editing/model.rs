//! The same random operations on our `Vec` and `String` and on std's. The Miri tour uses it too.

use memcx::AllocError::BadIndex;
use memcx::pool::{self, Pool};
use std::{fmt::Debug, fmt::Write, ops::Bound};

const LIST_OPERATIONS: usize = 25;
const TEXT_OPERATIONS: usize = 17;

/// Any form of range. Some run backwards or past the end.
fn range(rng: &mut fastrand::Rng, len: usize) -> (Bound<usize>, Bound<usize>) {
    let mut bound = |least| match (rng.usize(..20), rng.usize(least..len + 2)) {
        (0, _) => Bound::Included(usize::MAX),
        (1, _) => Bound::Excluded(usize::MAX),
        (2..6, _) => Bound::Unbounded,
        (6..13, at) => Bound::Included(at),
        (_, at) => Bound::Excluded(at),
    };
    (bound(0), bound(len / 3))
}

/// The operations in a random order, with each one once in every round.
fn schedule(rng: &mut fastrand::Rng, operations: usize, rounds: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..operations).cycle().take(operations * rounds).collect();
    rng.shuffle(&mut order);
    order
}

pub fn lists<T: Clone + Debug + PartialEq, C: Pool>(cx: &C, rounds: usize, item: impl Fn(u8) -> T) {
    let mut rng = fastrand::Rng::with_seed(21);
    let (mut ours, mut model) = (pool::Vec::new_in(cx), Vec::new());
    for operation in schedule(&mut rng, LIST_OPERATIONS, rounds) {
        let (value, at, len) = (item(rng.u8(..8)), rng.usize(..model.len() + 2), model.len());
        let most = if cfg!(miri) { 5 } else { 30 };
        let mut batch: Vec<_> = (0..rng.usize(..most)).map(|_| item(rng.u8(..8))).collect();
        let range = range(&mut rng, len);
        let in_range = model.get(range).map(drop).ok_or(BadIndex);
        match operation {
            0 => assert_eq!(ours.push(value.clone()).map(|()| model.push(value)), Ok(())),
            1 => {
                let fits = len < ours.capacity();
                let pushed = ours.push_within_capacity(value.clone()).map(|item| item.clone());
                assert_eq!(pushed, if fits { Ok(value.clone()) } else { Err(value.clone()) });
                model.extend(fits.then_some(value));
            }
            2 => assert_eq!(ours.pop(), model.pop()),
            3 => {
                let expected = (at <= len).then(|| model.insert(at, value.clone()));
                assert_eq!(ours.insert(at, value), expected.ok_or(BadIndex));
            }
            4 => assert_eq!(ours.remove(at), (at < len).then(|| model.remove(at)).ok_or(BadIndex)),
            5 => assert_eq!(ours.swap_remove(at).ok(), (at < len).then(|| model.swap_remove(at))),
            6 => assert_eq!(ours.extend_from_slice(&batch).map(|()| model.extend(batch)), Ok(())),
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
            12 => {
                ours.shrink_to_fit().unwrap();
                assert!(ours.capacity() == len || size_of::<T>() == 0);
            }
            13 => {
                let expected = (2 * at).clamp(len, ours.capacity());
                ours.shrink_to(2 * at).unwrap();
                assert!(ours.capacity() == expected || size_of::<T>() == 0);
            }
            14 => match (ours.drain(range), in_range.map(|()| model.drain(range))) {
                (Ok(mut ours), Ok(mut model)) => {
                    for _ in 0..at % 3 {
                        assert_eq!(ours.next(), model.next());
                        assert_eq!(ours.next_back(), model.next_back());
                    }
                    assert_eq!((ours.len(), ours.as_slice()), (model.len(), model.as_slice()));
                }
                (ours, model) => assert_eq!(ours.err(), model.err()),
            },
            15 => {
                let expected = (at <= len).then(|| model.split_off(at)).ok_or(BadIndex);
                assert_eq!(ours.split_off(at).map(|tail| tail.to_vec()), expected);
            }
            16 => {
                let mut other = pool::Vec::from_slice_in(&batch, cx).unwrap();
                ours.append(&mut other).unwrap();
                model.append(&mut batch);
                assert!(other.is_empty());
            }
            17 => {
                ours.dedup();
                model.dedup();
            }
            18 => {
                ours.dedup_by_key(|item| *item == value);
                model.dedup_by_key(|item| *item == value);
            }
            19 => {
                // It changes both items, and tells them apart, so the order of the arguments shows.
                let repeats = |item: &mut T, kept: &mut T| {
                    std::mem::swap(item, kept);
                    *item == value
                };
                ours.dedup_by(repeats);
                model.dedup_by(repeats);
            }
            20 => {
                let keep = |mut carried: T| {
                    let value = &value;
                    move |item: &mut T| {
                        std::mem::swap(item, &mut carried);
                        item != value
                    }
                };
                ours.retain_mut(keep(item(0)));
                model.retain_mut(keep(item(0)));
            }
            21 => {
                let expected = in_range.map(|()| model.extend_from_within(range));
                assert_eq!(ours.extend_from_within(range), expected);
            }
            22 => {
                let [mut first, mut second] = [(); 2].map(|()| (0..8).cycle().map(&item));
                ours.resize_with(at + batch.len(), || first.next().unwrap()).unwrap();
                model.resize_with(at + batch.len(), || second.next().unwrap());
                assert_eq!(first.next(), second.next());
            }
            23 => {
                let take = |item: &mut T| *item != value;
                assert_eq!(ours.pop_if(take), model.pop_if(take));
            }
            _ => {
                ours = pool::Vec::from_iter_in(ours.try_clone().unwrap(), cx).unwrap();
                ours.reserve_exact(1).unwrap();
                assert_eq!(ours.spare_capacity_mut().len(), ours.capacity() - len);
                ours.spare_capacity_mut()[0].write(value.clone());
                // SAFETY: the slot after the last item has just been written.
                unsafe { ours.set_len(len + 1) };
                model.push(value);
            }
        }
        assert_eq!(ours, model[..], "after operation {operation}");
        assert!(ours.as_ptr().is_aligned());
    }
    let (mut ours, mut model) = (ours.into_iter(), model.into_iter());
    while model.len() > 2 {
        assert_eq!((ours.next(), ours.next_back()), (model.next(), model.next_back()));
        assert_eq!((ours.len(), ours.as_slice()), (model.len(), model.as_slice()));
    }
    assert_eq!(ours.as_mut_slice(), model.as_mut_slice());
}

pub fn texts<C: Pool>(cx: &C, rounds: usize) {
    const LETTERS: [char; 6] = ['a', 'z', 'é', '€', '語', '🦀'];
    let mut rng = fastrand::Rng::with_seed(22);
    let (mut ours, mut model) = (pool::String::new_in(cx), String::new());
    for operation in schedule(&mut rng, TEXT_OPERATIONS, rounds) {
        let (letter, at) = (LETTERS[rng.usize(..6)], rng.usize(..model.len() + 2));
        let most = if cfg!(miri) { 3 } else { 9 };
        let word: String = (0..rng.usize(..most)).map(|_| LETTERS[rng.usize(..6)]).collect();
        let boundary = model.is_char_boundary(at).then_some(()).ok_or(BadIndex);
        let range = range(&mut rng, model.len());
        let in_range = model.get(range).map(drop).ok_or(BadIndex);
        match operation {
            0 => assert_eq!(ours.push(letter).map(|()| model.push(letter)), Ok(())),
            1 => assert_eq!(ours.push_str(&word).map(|()| model.push_str(&word)), Ok(())),
            2 => assert_eq!(write!(ours, "{word:>4}{at}"), write!(model, "{word:>4}{at}")),
            3 => assert_eq!(ours.pop(), model.pop()),
            4 => assert_eq!(ours.insert(at, letter), boundary.map(|()| model.insert(at, letter))),
            5 => {
                let expected = boundary.map(|()| model.insert_str(at, &word));
                assert_eq!(ours.insert_str(at, &word), expected);
            }
            6 if at == model.len() => assert_eq!(ours.remove(at), Err(BadIndex)),
            6 => assert_eq!(ours.remove(at), boundary.map(|()| model.remove(at))),
            7 if at > model.len() => assert_eq!(ours.truncate(at), Ok(())),
            7 => assert_eq!(ours.truncate(at), boundary.map(|()| model.truncate(at))),
            8 => {
                ours.retain(|other| other != letter);
                model.retain(|other| other != letter);
            }
            9 => assert_eq!(ours.shrink_to_fit().map(|()| ours.capacity()), Ok(model.len())),
            10 => match (ours.drain(range), in_range.map(|()| model.drain(range))) {
                (Ok(mut ours), Ok(mut model)) => {
                    for _ in 0..at % 3 {
                        assert_eq!(ours.next(), model.next());
                        assert_eq!(ours.next_back(), model.next_back());
                    }
                    assert_eq!(ours.as_str(), model.as_str());
                    assert_eq!(ours.size_hint(), model.size_hint());
                }
                (ours, model) => assert_eq!(ours.err(), model.err()),
            },
            11 => {
                let expected = boundary.map(|()| model.split_off(at));
                assert_eq!(ours.split_off(at).map(|tail| tail.to_string()), expected);
            }
            12 => {
                let expected = in_range.map(|()| model.replace_range(range, &word));
                assert_eq!(ours.replace_range(range, &word), expected);
            }
            13 => {
                let expected = in_range.map(|()| model.extend_from_within(range));
                assert_eq!(ours.extend_from_within(range), expected);
            }
            14 => {
                ours.extend(word.split(letter))
                    .and_then(|()| ours.extend([letter].iter()))
                    .unwrap();
                model.extend(word.split(letter));
                model.push(letter);
            }
            15 => {
                ours.reserve_exact(2 * at).and_then(|()| ours.shrink_to(model.len() + at)).unwrap();
                assert_eq!(ours.capacity(), model.len() + at);
            }
            _ => {
                ours = pool::String::from_iter_in([ours.try_clone().unwrap()], cx).unwrap();
                ours.as_mut_str().make_ascii_uppercase();
                model.make_ascii_uppercase();
                // SAFETY: an ASCII byte at the end leaves it UTF-8.
                unsafe { ours.as_mut_vec() }.push(b'!').unwrap();
                model.push('!');
            }
        }
        assert_eq!(ours.as_bytes(), model.as_bytes(), "after operation {operation}");
    }
}

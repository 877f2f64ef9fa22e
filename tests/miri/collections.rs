//! Values and collections. They free through references that cover only the value, from
//! which a context must find its own way to the rest of the block.

#[path = "../behaviour/shared/arc.rs"]
mod arc;
#[path = "../behaviour/deque.rs"]
mod deque;
#[path = "../behaviour/embedded.rs"]
mod embedded;
#[path = "../behaviour/editing/model.rs"]
mod model;

use crate::support::{Drops, blow_up, must_unwind};
use crate::{HEAP, on_each_kind};
use memcx::{AllocError, Box, Config, Root, SharedContext, String, Vec};

#[test]
fn values_do_not_disturb_each_other() {
    on_each_kind(|_, root| {
        let number = root.alloc(1_u128).unwrap();
        let slice = root.alloc_slice_copy(&[1_u16, 2, 3]).unwrap();
        let squares = root.alloc_slice_fill_with(3, |n| n * n).unwrap();
        let text = root.alloc_fmt(format_args!("{number}{:>20}", slice[2])).unwrap();
        root.alloc(()).unwrap();
        (*number, slice[0], squares[0]) = (5, 6, 7);
        assert_eq!((*number, &*slice, &*squares), (5, &[6, 2, 3][..], &[7, 1, 4][..]));
        assert_eq!(text.len(), 21);
    });
}

#[test]
fn a_box_frees_through_a_narrow_reference() {
    fn refree<T>(value: T, root: &memcx::Context) {
        let narrow = Box::leak(Box::new_in(value, root).unwrap());
        // SAFETY: the value was leaked from a box of this context.
        drop(unsafe { Box::from_raw_in(narrow.into(), root) });
    }
    on_each_kind(|_, root| {
        let drops = Drops::default();
        refree(drops.item(0), root);
        refree([0_u8; 2000], root);
        refree((), root);
        let item = Box::into_inner(Box::new_in(drops.item(1), root).unwrap());
        assert_eq!((item.number, drops.take()), (1, vec![0]));
        assert_eq!(root.stats().blocks, 1);
    });
}

#[test]
fn a_vec_grows_and_shrinks() {
    on_each_kind(|_, root| {
        let mut list = Vec::new_in(root);
        list.extend(0..10_u32).unwrap();
        list.extend_from_slice(&[10; 5]).unwrap();
        list.reserve_exact(500).unwrap();
        list.truncate(3);
        list.shrink_to_fit().unwrap();
        assert_eq!(*list.into_boxed_slice().unwrap(), [0, 1, 2]);
    });
}

#[test]
fn a_vec_drops_each_item_once() {
    let (root, drops) = (Root::new(HEAP, "items").unwrap(), Drops::default());
    let mut list = Vec::with_capacity_in(2, &root).unwrap();
    list.extend((0..8).map(|n| drops.item(n))).unwrap();
    list.insert(1, drops.item(8)).unwrap();
    drop((list.remove(0), list.swap_remove(0), list.pop()));
    list.retain(|item| item.number != 2);
    assert_eq!(drops.take(), [0, 8, 6, 2]);

    let mut rest = list.into_iter();
    drop((rest.next(), rest.next_back()));
    assert_eq!(rest.as_slice().len(), 3);
    drop(rest);
    assert_eq!(drops.take(), [7, 5, 1, 3, 4]);

    let mut units = Vec::new_in(&root);
    units.resize(3, ()).unwrap();
    assert_eq!(units.into_iter().count(), 3);
}

#[test]
fn a_panic_or_an_error_drops_each_item_once() {
    let (root, drops) = (Root::new(HEAP, "items").unwrap(), Drops::default());
    let mut list = Vec::new_in(&root);
    list.extend([drops.item(0), drops.item(1), drops.bomb(2), drops.item(3)]).unwrap();
    must_unwind(|| list.retain(|item| if item.number == 1 { blow_up() } else { false }));
    must_unwind(|| drop(list));
    assert_eq!(drops.take(), [0, 1, 2, 3]);

    let items = root.alloc_slice_with(3, |n| match n {
        2 => Err(AllocError::TooLarge),
        _ => Ok(drops.item(n)),
    });
    assert_eq!((items.err(), drops.take()), (Some(AllocError::TooLarge), vec![0, 1]));
}

#[test]
fn a_string_is_edited_by_characters() {
    let root = Root::new(HEAP, "text").unwrap();
    let mut text = String::from_str_in("pümp", &root).unwrap();
    text.push('€').unwrap();
    text.push_str(" on").unwrap();
    text.insert(0, 'é').unwrap();
    text.insert_str(2, "--").unwrap();
    assert_eq!((text.remove(0), text.pop()), (Ok('é'), Some('n')));
    text.retain(|character| character != 'ü');
    text.truncate(8).unwrap();
    assert_eq!(&*text.into_boxed_str().unwrap(), "--pmp€");
    assert_eq!(String::from_str_in("kept", &root).unwrap().leak(), "kept");
}

#[test]
fn each_operation_matches_std_in_both_pools() {
    let root = Root::with(HEAP, Config::bump("edits")).unwrap();
    let shared: SharedContext = SharedContext::new(&HEAP, Config::bump("edits"));
    model::lists(root.as_any(), 1, std::boxed::Box::new);
    model::texts(root.as_any(), 1);
    model::lists(&shared, 1, |byte| byte);
    model::texts(&shared, 1);
}

#[test]
fn a_drain_survives_a_panic_and_being_forgotten() {
    let (root, drops) = (Root::new(HEAP, "items").unwrap(), Drops::default());
    let mut list = Vec::from_iter_in((0..6).map(|n| drops.item(n)), &root).unwrap();
    list[1].explosive = true;
    must_unwind(|| drop(list.drain(1..3)));
    must_unwind(|| list.dedup_by(|item, _| item.number == 3 || blow_up()));
    list.extend_from_within(1..2).unwrap();
    let mut drain = list.drain(2..).unwrap();
    drop((drain.next_back(), drain.next()));
    std::mem::forget(drain);
    drop(list.into_array::<2>().unwrap());
    assert_eq!(drops.take(), [1, 2, 3, 4, 5, 0, 4]);
}

#[test]
fn room_is_filled_in_place() {
    let root = Root::new(HEAP, "room").unwrap();
    let written = Box::write(Box::new_uninit_in(&root).unwrap(), 1_u64);
    let mut list = Vec::<u64>::with_capacity_in(2, &root).unwrap();
    // SAFETY: zeros are valid numbers, and the list's pointer reaches its spare capacity.
    unsafe {
        let zero = Box::<u64>::new_zeroed_in(&root).unwrap().assume_init();
        let zeros = Box::<[u64]>::new_zeroed_slice_in(2, &root).unwrap().assume_init();
        let plain = root.alloc_zeroed_slice::<u64>(2).unwrap()[1].assume_init();
        list.as_mut_ptr().write(*written + *zero + zeros[1] + plain);
        list.set_len(1);
    }
    assert_eq!(list, [*root.alloc_uninit().unwrap().write(1)]);
}

#[test]
fn a_failed_call_returns_to_the_old_capacity() {
    /// Outgrows the keeper, and then asks for more than the limit.
    const PIECES: [&[u8]; 3] = [&[b'a'; 100], &[b'b'; 1100], &[b'c'; 4096]];
    let root = Root::with(HEAP, Config::bump("text").keeper(1024).limit(4096)).unwrap();
    for old in ["", "old"] {
        let mut text = String::from_str_in(old, &root).unwrap();
        // SAFETY: the pieces are ASCII.
        let pieces = PIECES.map(|piece| unsafe { str::from_utf8_unchecked(piece) });
        assert_eq!(text.extend(pieces), Err(AllocError::LimitExceeded));
        assert_eq!((text.as_str(), text.capacity()), (old, old.len()));
    }
}

//! `Box`.

use crate::support::*;
use memcx::{AllocError, Box};
use std::{fmt::Debug, ptr::NonNull};

/// Large enough for a block of its own, which shows whether the chunk is freed.
type Bulky = (Item, [u8; 4 * KIB]);

#[test]
fn each_way_to_end_a_box_drops_and_frees_what_it_should() {
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).start();
        let drops = Drops::default();
        let new = |item| Box::<Bulky>::new_in((item, [0; 4 * KIB]), &root).unwrap();
        let state = || (drops.take(), root.stats().blocks);
        drop(new(drops.item(1)));
        assert_eq!(state(), (vec![1], 1));
        must_unwind(|| drop(new(drops.bomb(2))));
        assert_eq!(state(), (vec![2], 1));

        let (item, _) = Box::into_inner(new(drops.item(3)));
        assert_eq!(state(), (vec![], 1));
        let leaked = Box::leak(new(item));
        assert_eq!(state(), (vec![], 2));

        // SAFETY: the value came from a box in this context, and the reference is not used again.
        drop(unsafe { Box::<dyn Debug>::from_raw_in(NonNull::<Bulky>::from(leaked), &root) });
        assert_eq!(state(), (vec![3], 1));
    }
}

#[test]
fn a_value_that_does_not_fit_is_dropped() {
    let (_source, root) = Plan::new(Kind::AllocSet).limit(2 * KIB).start();
    let drops = Drops::default();
    let refused = Box::<Bulky>::new_in((drops.item(1), [0; 4 * KIB]), &root);
    assert_eq!((refused.err(), drops.take()), (Some(AllocError::LimitExceeded), vec![1]));
}

#[test]
fn a_box_has_the_traits_of_its_value() {
    let (_source, root) = Plan::new(Kind::Slab).start();
    let [mut low, high] = [1, 2].map(|value| Box::new_in(value, &root).unwrap());
    assert!(low < high);
    *low += 1;
    assert_eq!(low, high);
    assert_eq!((format!("{low:03} {high:?}"), Box::context(&low).name()), ("002 2".into(), "test"));
}

#[test]
fn a_clone_that_panics_frees_its_chunk() {
    let (_source, root) = Plan::new(Kind::AllocSet).sized(KIB).start();
    let drops = Drops::default();
    let mut first = Box::<Bulky>::new_in((drops.item(1), [7; 4 * KIB]), &root).unwrap();
    assert_eq!(Box::try_clone(&first).unwrap().1, first.1);
    first.0.explosive = true;
    must_unwind(|| _ = Box::try_clone(&first));
    first.0.explosive = false;
    assert_eq!((drops.take(), root.stats().blocks), (vec![1], 2));
}

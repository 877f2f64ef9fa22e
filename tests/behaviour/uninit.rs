//! Room that is allocated before its value.

use crate::support::*;
use memcx::AllocError::{LimitExceeded, TooLarge};
use memcx::{Box, Config, SharedContext, Vec, shared, source::Malloc};
use std::mem::MaybeUninit;

#[test]
fn a_value_larger_than_the_stack_never_touches_it() {
    const LEN: usize = 1024 * KIB;
    type Large = [u8; LEN];
    let work = || {
        for plan in kinds() {
            let root = plan.try_root(Malloc).unwrap();
            // SAFETY: zeros are valid bytes.
            let mut boxed = unsafe { Box::<Large>::new_zeroed_in(&root).unwrap().assume_init() };
            // SAFETY: zeros are valid bytes.
            let plain = unsafe { root.alloc_zeroed::<Large>().unwrap().assume_init_mut() };
            (boxed[LEN - 1], plain[LEN - 1]) = (1, 1);
            assert!(*boxed == *plain && plain[LEN - 2] == 0);

            let sizes = [
                size_of_val(root.alloc_uninit::<Large>().unwrap()),
                size_of_val(root.alloc_uninit_slice::<Large>(1).unwrap()),
                size_of_val(root.alloc_zeroed_slice::<Large>(1).unwrap()),
                size_of_val(&*Box::<Large>::new_uninit_in(&root).unwrap()),
                size_of_val(&*Box::<[Large]>::new_uninit_slice_in(1, &root).unwrap()),
            ];
            assert_eq!(sizes, [LEN; 5]);
        }
        let cx: SharedContext = SharedContext::new(&Malloc, Config::alloc_set("shared"));
        let room = shared::Box::<[Large]>::new_zeroed_slice_in(2, &cx).unwrap();
        // SAFETY: zeros are valid bytes.
        assert_eq!(unsafe { room.assume_init() }[1][LEN - 1], 0);
    };
    std::thread::Builder::new().stack_size(128 * KIB).spawn(work).unwrap().join().unwrap();
}

#[test]
fn zeroed_room_is_zero_and_aligned_in_memory_that_was_used() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(align(64))]
    struct Line([u8; 64]);
    for plan in kinds() {
        let (_source, mut root) = plan.keeper(4 * KIB).start();
        root.alloc([0xFF_u8; 3 * KIB]).unwrap();
        root.reset();
        let boxed = Box::<Line>::new_zeroed_in(&root).unwrap();
        let boxes = Box::<[Line]>::new_zeroed_slice_in(3, &root).unwrap();
        let (plain, slice) = (root.alloc_zeroed().unwrap(), root.alloc_zeroed_slice(3).unwrap());
        let all = [&**boxed, plain].into_iter().chain(&*boxes).chain(&*slice);
        // SAFETY: zeros are valid bytes.
        let is_zero = |line: &MaybeUninit<Line>| unsafe { line.assume_init() } == Line([0; 64]);
        assert_eq!(all.filter(|line| line.as_ptr().is_aligned() && is_zero(line)).count(), 8);
    }
}

#[test]
fn a_box_drops_its_value_only_once_it_has_one() {
    let ((_source, root), drops) = (Plan::new(Kind::AllocSet).sized(KIB).start(), Drops::default());
    let mut room = Box::<[Item]>::new_uninit_slice_in(500, &root).unwrap();
    assert_eq!((room.len(), root.stats().blocks), (500, 2));
    drop(room);
    drop(Box::<Item>::new_uninit_in(&root));
    assert_eq!(root.stats().blocks, 1);

    drop(Box::write(Box::new_uninit_in(&root).unwrap(), drops.item(1)));
    room = Box::new_uninit_slice_in(1, &root).unwrap();
    room[0].write(drops.item(2));
    // SAFETY: the only item has been written.
    drop(unsafe { room.assume_init() });
    assert_eq!(drops.take(), [1, 2]);
}

#[test]
fn a_value_survives_a_failure_for_another_try() {
    let (_source, root) = Plan::new(Kind::AllocSet).limit(2 * KIB).start();
    let drops = Drops::default();
    let value = (drops.item(1), [0_u8; 4 * KIB]);
    let mut list = Vec::new_in(&root);
    let value = list.push_within_capacity(value).unwrap_err();
    assert_eq!(list.reserve(1), Err(LimitExceeded));
    assert!(root.set_limit(64 * KIB));
    list.reserve(1).unwrap();
    assert_eq!(list.push_within_capacity(value).unwrap().0.number, 1);
    assert_eq!(drops.take(), []);
}

#[test]
fn room_that_cannot_exist_is_refused() {
    let (_source, root) = Plan::new(Kind::Bump).limit(2 * KIB).start();
    for (len, error) in [(KIB, LimitExceeded), (usize::MAX / 2, TooLarge)] {
        let errors = [
            root.alloc_uninit_slice::<u32>(len).err(),
            root.alloc_zeroed_slice::<u32>(len).err(),
            Box::<[u32]>::new_uninit_slice_in(len, &root).err(),
            Box::<[u32]>::new_zeroed_slice_in(len, &root).err(),
        ];
        assert_eq!(errors, [Some(error); 4]);
    }
    assert_eq!(root.alloc_zeroed_slice::<()>(usize::MAX).map(|units| units.len()), Ok(usize::MAX));
}

#[test]
fn a_box_of_a_maybe_uninit_does_not_hide_the_methods_of_its_value() {
    let (_source, root) = Plan::new(Kind::Bump).start();
    let mut boxed = Box::new_in(MaybeUninit::uninit(), &root).unwrap();
    boxed.write(7_u8);
    // SAFETY: it has just been written.
    assert_eq!(unsafe { boxed.assume_init() }, 7_u8);
}

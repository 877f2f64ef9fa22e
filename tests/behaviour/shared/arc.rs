//! `shared::Arc`, beside the standard one. `tests/miri` runs these too.

use crate::support::*;
use memcx::{AllocError, Config, shared::Arc, source::Heap};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{alloc::System, sync, thread};

/// Each chunk of over a hundred bytes has a block of its own, which Miri watches.
fn with_context(test: impl FnOnce(&Shared)) {
    static SYSTEM: Heap<System> = Heap::new(&System);
    let config = Config::alloc_set("net").keeper(1).blocks(64, 64).limit(16 * KIB);
    let cx = Shared::new(&SYSTEM, config);
    cx.init().unwrap();
    let idle = cx.stats();
    test(&cx);
    cx.trim();
    assert_eq!((cx.stats().held, cx.stats().free, cx.check()), (idle.held, idle.free, Ok(())));
}

#[test]
fn a_value_is_dropped_when_the_standard_one_is() {
    with_context(|cx| {
        let (ours, theirs) = (Drops::default(), Drops::default());
        let (mut pairs, mut rng) =
            (Vec::<(Arc<[_], _>, sync::Arc<[_]>)>::new(), fastrand::Rng::with_seed(21));
        for step in 0..if cfg!(miri) { 60 } else { 3000 } {
            match (rng.u8(..4), rng.usize(..pairs.len().max(1))) {
                (0, at) if at < pairs.len() => pairs.push(pairs[at].clone()),
                (1 | 2, at) if at < pairs.len() => drop(pairs.swap_remove(at)),
                _ if pairs.len() < 20 => {
                    let items = |drops: &Drops| vec![drops.item(step); step % 4];
                    pairs.push((
                        Arc::from_slice_in(&items(&ours), cx).unwrap(),
                        items(&theirs)[..].into(),
                    ));
                }
                _ => {}
            }
            assert_eq!(ours.take(), theirs.take());
        }
        let numbers = |items: &[Item]| items.iter().map(|item| item.number).collect::<Vec<_>>();
        assert!(pairs.iter().all(|(ours, theirs)| numbers(ours) == numbers(theirs)));
    });
}

#[test]
fn a_value_may_have_any_size_and_alignment() {
    #[derive(Clone, Debug, PartialEq)]
    #[repr(align(128))]
    struct Wide(u8);

    with_context(|cx| {
        let (one, many) = (
            Arc::new_in(Wide(1), cx).unwrap(),
            Arc::from_slice_in(&[Wide(2), Wide(3)], cx).unwrap(),
        );
        assert!((&raw const *one).is_aligned() && many.as_ptr().is_aligned());
        assert_eq!(format!("{one:?} {many:?}"), "Wide(1) [Wide(2), Wide(3)]");
        assert_eq!(*Arc::from_slice_in(&[] as &[Wide], cx).unwrap(), []);
        assert_eq!(*Arc::from_slice_in(b"odd", cx).unwrap(), *b"odd");
        assert_eq!(Arc::from_slice_in(&[(); 5], cx).unwrap().len(), 5);
        assert_eq!(Arc::new_in((), cx), Arc::new_in((), cx));
        assert_eq!(size_of::<Option<Arc<u8>>>(), size_of::<usize>());
    });
}

#[test]
fn a_refusal_or_a_panic_leaks_nothing() {
    with_context(|cx| {
        let drops = Drops::default();
        let refused = Arc::new_in((drops.item(0), [0_u8; 17 * KIB]), cx);
        assert_eq!((refused.err(), drops.take()), (Some(AllocError::LimitExceeded), vec![0]));
        assert_eq!(
            Arc::from_slice_in(&[0_u8; 17 * KIB], cx).err(),
            Some(AllocError::LimitExceeded)
        );

        let items = [drops.item(1), drops.item(2), drops.bomb(3)];
        must_unwind(|| drop(Arc::from_slice_in(&items, cx)));
        assert_eq!(drops.take(), [1, 2]);
        must_unwind(|| drop(Arc::new_in(items, cx)));
        assert_eq!(drops.take(), [1, 2, 3]);
    });
}

#[test]
fn the_last_thread_sees_all_that_the_others_did() {
    struct Tally(AtomicUsize, [u8; 200]);

    impl Drop for Tally {
        fn drop(&mut self) {
            assert_eq!(*self.0.get_mut(), 3);
            self.1.fill(0);
        }
    }

    with_context(|cx| {
        for _ in 0..if cfg!(miri) { 4 } else { 200 } {
            let tally = Arc::new_in(Tally(AtomicUsize::new(0), [1; 200]), cx).unwrap();
            thread::scope(|scope| {
                for tally in [tally.clone(), tally.clone(), tally] {
                    scope.spawn(move || tally.0.fetch_add(tally.clone().1[99].into(), Relaxed));
                }
            });
        }
    });
}

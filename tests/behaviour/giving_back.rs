//! A call that grows a chunk several times and then fails gives the memory back.

use crate::support::*;
use memcx::pool::{Pool, String, Vec};
use memcx::{AllocError, Config, Context, Flags, SharedContext, source::Malloc};
use std::{fmt, iter};

const LIMIT: usize = 4 * KIB;

/// Writes this many words, and then fails.
struct Words(usize);

const ENDLESS: Words = Words(usize::MAX);

impl fmt::Display for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (0..self.0).try_for_each(|_| f.write_str("word ")).and(Err(fmt::Error))
    }
}

/// Does not say how many it has.
fn endless<T: Clone>(item: T) -> impl Iterator<Item = T> {
    iter::from_fn(move || Some(item.clone()))
}

fn bytes<'a, 'cx, C: Pool>(text: &'a mut String<'cx, C>) -> &'a mut Vec<'cx, u8, C> {
    // SAFETY: these tests add only ASCII.
    unsafe { text.as_mut_vec() }
}

/// Each call that grows until memory runs out. It says whether it failed.
fn calls<C: Pool>() -> impl Iterator<Item = fn(&mut String<'_, C>) -> bool> {
    let calls: std::vec::Vec<fn(&mut String<'_, C>) -> bool> = vec![
        |text| text.push_fmt(format_args!("{ENDLESS}")).is_err(),
        |text| text.extend(endless('é')).is_err(),
        |text| bytes(text).extend(endless(b'x')).is_err(),
        |text| Vec::from_iter_in(endless(0_u32), text.context()).is_err(),
        |text| String::from_iter_in(endless("word"), text.context()).is_err(),
    ];
    calls.into_iter()
}

fn calls_on_a_context() -> impl Iterator<Item = fn(&mut memcx::String<'_>) -> bool> {
    let format: fn(&mut memcx::String<'_>) -> bool =
        |text| text.context().alloc_fmt(format_args!("{ENDLESS}")).is_err();
    calls().chain([format])
}

/// Each kind under the limit, with a keeper that is little of it, half of it or all of it.
fn plans() -> impl Iterator<Item = Plan> {
    kinds().flat_map(|plan| [KIB / 2, 2 * KIB, LIMIT].map(|bytes| plan.keeper(bytes).limit(LIMIT)))
}

/// Uses the context up, and says how many chunks that took.
fn room(cx: &Context) -> usize {
    iter::from_fn(|| cx.alloc([0_u8; 32]).ok()).count()
}

#[test]
fn an_empty_context_is_as_new_after_a_failure() {
    for plan in plans() {
        let fresh = room(&plan.start().1);
        for (number, call) in calls_on_a_context().enumerate() {
            let (_source, root) = plan.start();
            let (mut text, held) = (String::new_in(root.as_any()), root.stats().held);
            assert!((0..3).all(|_| call(&mut text)));
            let after = (text.capacity(), root.stats().held, root.stats().refusals, room(&root));
            assert_eq!(after, (0, held, 3, fresh), "call {number}");
        }
    }
}

#[test]
fn a_list_returns_to_its_capacity_and_keeps_its_items() {
    let old = "é".repeat(50);
    for plan in plans() {
        for (number, call) in calls_on_a_context().enumerate() {
            let (_source, root) = plan.start();
            let mut text = String::from_str_in(&old, root.as_any()).unwrap();
            assert!(call(&mut text) && text == *old, "call {number}");
            assert_eq!((root.stats().refusals, root.check()), (1, Ok(())));
            // These two may have no room for the smaller chunk.
            let may_stay = matches!(plan.kind, Kind::Slab | Kind::Generation);
            assert!(text.capacity() == old.len() || may_stay, "call {number}");
        }
    }
}

#[test]
fn a_kind_that_frees_has_its_room_again_beside_live_chunks() {
    let old = "é".repeat(50);
    for plan in plans().filter(|plan| plan.kind != Kind::Bump) {
        let room_after = |failures, call: fn(&mut memcx::String<'_>) -> bool| {
            let (_source, root) = plan.start();
            let mut text = String::from_str_in(&old, root.as_any()).unwrap();
            root.alloc_str("a neighbour").unwrap();
            assert!((0..failures).all(|_| call(&mut text)));
            room(&root)
        };
        for (number, call) in calls_on_a_context().enumerate() {
            // The list may have moved, and so have cut the free memory in two.
            let (before, after) = (room_after(0, call), room_after(10, call));
            assert!(after + 2 >= before, "call {number}: {before} chunks, and then {after}");
        }
    }
}

#[test]
fn a_bump_steps_back_to_the_block_that_a_list_has_left() {
    let room_after = |plan: Plan, fails: bool, call: fn(&mut memcx::String<'_>) -> bool| {
        let (_source, root) = plan.start();
        for _ in 0..10 {
            root.alloc_str("a neighbour").unwrap();
            assert!(!fails || call(&mut String::new_in(root.as_any())));
        }
        assert_eq!(root.check(), Ok(()));
        room(&root)
    };
    let defaults = [LIMIT, 6000, 4 * LIMIT].map(|limit| Plan::new(Kind::Bump).limit(limit));
    for plan in plans().filter(|plan| plan.kind == Kind::Bump).chain(defaults) {
        for (number, call) in calls_on_a_context().enumerate() {
            let (before, after) = (room_after(plan, false, call), room_after(plan, true, call));
            assert!(after >= before * 9 / 10, "call {number}: {before} chunks, and then {after}");
        }
    }
}

#[test]
fn a_failed_format_leaves_the_limit_to_a_sibling() {
    for plan in kinds() {
        let (_source, root) = Plan::new(Kind::AllocSet).keeper(KIB).limit(2 * LIMIT).start();
        let child = plan.sized(KIB).child(&root);
        child.alloc_str("live").unwrap();
        let before = charged(&root);
        assert_eq!(child.alloc_fmt(format_args!("{ENDLESS}")), Err(AllocError::LimitExceeded));
        assert_eq!(charged(&root), before);
    }
}

#[test]
fn a_value_that_fails_to_format_gives_the_capacity_back_too() {
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).start();
        let mut text = String::from_str_in("kept", root.as_any()).unwrap();
        assert_eq!(text.push_fmt(format_args!("{}", Words(2000))), Err(AllocError::Format));
        assert_eq!((text.as_str(), text.capacity()), ("kept", 4));
    }
}

#[test]
fn giving_back_stays_out_of_the_source_under_no_grow() {
    for plan in kinds() {
        let (source, root) = plan.sized(KIB).start();
        let large = Vec::<u8, _>::with_capacity_in(LIMIT, root.as_any()).unwrap();
        root.set_flags(Flags::NO_GROW);
        drop(large);
        source.traffic();
        assert_eq!(root.alloc_fmt(format_args!("{ENDLESS}")), Err(AllocError::WouldGrow));
        assert_eq!(source.traffic(), (0, 0));
    }
}

#[test]
fn a_shared_context_is_as_new_after_a_failure_and_a_trim() {
    fn check<K: memcx::Kind>(config: impl Fn() -> Config<K>) {
        for (number, call) in calls::<SharedContext>().enumerate() {
            let cx = SharedContext::new(&Malloc, config().keeper(2 * KIB).limit(LIMIT));
            drop(String::from_str_in("the first use creates it", &cx));
            let (mut text, before) = (String::new_in(&cx), cx.stats().held);
            assert!(call(&mut text));
            cx.trim();
            assert_eq!((text.capacity(), cx.stats().held), (0, before), "call {number}");
        }
    }
    check(|| Config::alloc_set("shared"));
    check(|| Config::bump("shared"));
    check(|| Config::generation("shared"));
    check(|| Config::slab("shared", layout(SLOT, 8)));
}

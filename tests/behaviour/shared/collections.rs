//! What the collections gain from a shared context, and keep from before there was one.

#![forbid(unsafe_code)]

use crate::support::*;
use memcx::pool::{self, Pool};
use memcx::{Config, Root, shared, unsize};
use std::task::{Context, Poll, Waker};
use std::{fmt::Display, pin::Pin, sync::mpsc, thread};

#[test]
fn they_go_through_a_channel_and_are_freed_there() {
    let cx = Shared::new(spy(), Config::alloc_set("net"));
    let (send, receive) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut list = shared::Vec::new_in(&cx);
            list.extend((0..3000).map(|n| shared::Box::new_in(n, &cx).unwrap())).unwrap();
            send.send((list.into_iter(), shared::String::from_str_in("done", &cx).unwrap()))
        });
    });
    let (numbers, text): (shared::IntoIter<_, _>, _) = receive.recv().unwrap();
    assert!(numbers.map(|n| *n).eq(0..3000) && text == "done");
    drop((text, send, receive));
    cx.trim();
    assert_eq!(cx.stats().blocks, 1);
}

#[test]
fn no_code_of_the_users_runs_under_the_lock() {
    #[derive(Debug)]
    struct Foreign;

    impl Clone for Foreign {
        fn clone(&self) -> Self {
            assert_unlocked("clone");
            Self
        }
    }

    impl Drop for Foreign {
        fn drop(&mut self) {
            assert_unlocked("drop");
        }
    }

    let cx = Shared::new(spy(), Config::alloc_set("net"));
    let mut list = shared::Vec::new_in(&cx);
    list.resize(100, (Foreign, 0_u8)).unwrap();
    let mut text = shared::String::new_in(&cx);
    text.push_fmt(format_args!("{cx:?} {}", cx.report::<1>())).unwrap();
    assert!(text.contains("net (AllocSet)"));
}

#[test]
fn generic_code_serves_both_and_they_compare() {
    fn squares<C: Pool>(cx: &C) -> pool::Vec<'_, usize, C> {
        let mut list = pool::Vec::new_in(cx);
        list.extend((0..100).map(|n| n * n)).unwrap();
        list
    }

    let cx = Shared::new(spy(), Config::bump("shared"));
    let root = Root::new(Spy::new(), "private").unwrap();
    let private: memcx::Vec<_> = squares(root.as_any());
    assert_eq!(private, squares(&cx));
    assert_eq!(private[99], 9801);
}

#[test]
fn unsize_keeps_the_value_and_frees_its_whole_chunk() {
    let (drops, cx) = (Drops::default(), Shared::new(spy(), Config::alloc_set("any")));
    let items = shared::Box::new_in([1, 2, 3].map(|n| (drops.item(n), [0_u8; 40_000])), &cx);
    let items: shared::Box<[_], _> = unsize!(items.unwrap());
    assert_eq!((items.len(), cx.stats().blocks), (3, 2));
    drop(items);
    assert_eq!((drops.take(), cx.stats().blocks), (vec![1, 2, 3], 1));

    let root = Root::new(Spy::new(), "private").unwrap();
    let shown: memcx::Box<dyn Display> = unsize!(memcx::Box::new_in(1.5, &root).unwrap());
    assert_eq!(shown.to_string(), "1.5");
}

#[test]
fn a_pinned_future_may_refer_to_itself_while_its_box_moves() {
    let cx: &Shared = forever(Shared::new(spy(), Config::alloc_set("tasks")));
    let task = async {
        let (numbers, mut waited) = ([3, 4], false);
        let inside = &numbers;
        std::future::poll_fn(|_| match std::mem::replace(&mut waited, true) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await;
        inside[0] * inside[1]
    };
    let mut task: Pin<shared::Box<dyn Future<Output = u8> + Send, _>> =
        shared::Box::pin_static(unsize!(shared::Box::new_in(task, cx).unwrap()));
    let poll = |task: &mut _| Future::poll(Pin::new(task), &mut Context::from_waker(Waker::noop()));
    assert_eq!(poll(&mut task), Poll::Pending);
    assert_eq!(thread::spawn(move || poll(&mut task)).join().unwrap(), Poll::Ready(12));
}

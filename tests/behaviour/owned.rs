//! A context together with its data.

use crate::support::*;
use memcx::source::StaticArena;
use memcx::{AllocError, AnyKind, Child, Context, Data, Owned};
use std::task;

struct Connection<'cx> {
    peer: &'cx str,
    topics: memcx::Vec<'cx, memcx::String<'cx>>,
    item: Option<Item>,
}

impl Data for Connection<'static> {
    type Of<'cx> = Connection<'cx>;
}

type Entry<'parent> = Owned<Child<'parent, AnyKind>, Connection<'static>>;

fn connect(plan: Plan, parent: &Context, number: usize) -> Result<Entry<'_>, AllocError> {
    Owned::new(plan.try_child(parent)?, |cx| {
        let peer = cx.alloc_fmt(format_args!("peer {number}"))?;
        Ok(Connection { peer, topics: memcx::Vec::new_in(cx), item: None })
    })
}

fn subscribe(entry: &mut Entry<'_>, topic: &str) -> Result<(), AllocError> {
    entry.with_mut(|cx, connection| connection.topics.push(memcx::String::from_str_in(topic, cx)?))
}

/// A connection whose data notes 1 when it is dropped, and whose context notes 2.
fn watched<'parent>(
    plan: Plan,
    parent: &'parent Context,
    item: Item,
    drops: &Drops,
) -> Entry<'parent> {
    let mut entry = connect(plan, parent, 0).unwrap();
    subscribe(&mut entry, "news").unwrap();
    entry.with_mut(|cx, connection| {
        connection.item = Some(item);
        cx.on_reset(drops.callback(2)).unwrap();
    });
    entry
}

#[test]
fn ten_thousand_reconnects_fit_in_32_kib() {
    static ARENA: StaticArena<{ 32 * KIB }> = StaticArena::new();
    for plan in kinds().map(|plan| plan.sized(KIB)) {
        let root = plan.try_root(&ARENA).unwrap();
        let mut rng = fastrand::Rng::with_seed(9);
        let mut table: [Option<(usize, Entry<'_>)>; 8] = Default::default();
        for number in 0..many(10_000) {
            let slot = &mut table[rng.usize(..8)];
            if let Some((number, entry)) = slot.take() {
                assert_eq!(entry.with(|it| it.peer.to_owned()), format!("peer {number}"));
            }
            *slot = Some((number, connect(plan, &root, number).unwrap()));
            if let Some((_, entry)) = &mut table[rng.usize(..8)]
                && entry.with(|connection| connection.topics.len() < 4)
            {
                subscribe(entry, &"sensors/kitchen/temperature"[..rng.usize(..27)]).unwrap();
            }
        }
        drop(table);
        drop(root);
        assert_all_free(ARENA.usage());
    }
}

#[test]
fn the_data_is_dropped_before_its_context_even_in_a_panic() {
    for plan in kinds() {
        let (source, root) = plan.start();
        let drops = Drops::default();
        drop(watched(plan, &root, drops.item(1), &drops));
        must_unwind(|| drop(watched(plan, &root, drops.bomb(1), &drops)));
        must_unwind(|| drop(watched(plan, &root, drops.bomb(1), &drops).into_handle()));
        assert_eq!((drops.take(), source.counts().blocks), (vec![1, 2, 1, 2, 1, 2], 1));
    }
}

#[test]
fn into_handle_drops_only_the_data() {
    for plan in kinds() {
        let (_source, root) = plan.start();
        let drops = Drops::default();
        let mut handle = watched(plan, &root, drops.item(1), &drops).into_handle();
        assert_eq!(drops.take(), [1]);
        handle.reset();
        assert_eq!(drops.take(), [2]);
    }
}

#[test]
fn a_build_that_fails_or_panics_deletes_the_context() {
    for plan in kinds() {
        let (source, root) = plan.start();
        let failed = Entry::new(plan.child(&root), |cx| Err(chunks(cx, 200, SLOT).len()));
        assert_eq!(failed.err(), Some(200));
        must_unwind(|| _ = Entry::new::<()>(plan.child(&root), |_| blow_up()));
        assert_eq!(source.counts().blocks, 1);
    }
}

#[test]
fn the_data_moves_to_another_parent_or_stays_whole() {
    for plan in kinds() {
        let (_source, root) = plan.start();
        let (scratch, cache) = (plan.child(&root), plan.child(&root));
        let full = plan.keeper(KIB).limit(KIB).child(&root);
        let entry = connect(plan, &scratch, 5).unwrap().move_to(&full).err().unwrap();
        let mut entry = entry.move_to(&cache).ok().unwrap();
        drop(scratch);
        subscribe(&mut entry, "news").unwrap();
        assert!(entry.with(|it| it.peer == "peer 5" && it.topics[0] == "news"));
    }
}

struct Text;

impl Data for Text {
    type Of<'cx> = &'cx str;
}

#[test]
fn a_root_and_its_data_go_to_another_thread_and_back() {
    for plan in kinds() {
        let mut text = Owned::<_, Text>::new(plan.start().1, |_| Ok::<_, ()>("ping")).unwrap();
        let worker = std::thread::spawn(move || {
            text.with_mut(|cx, text| *text = cx.alloc_fmt(format_args!("{text} pong")).unwrap());
            text
        });
        assert_eq!(format!("{:?}", worker.join().unwrap()), r#"Owned("ping pong")"#);
    }
}

#[test]
fn threads_share_the_data_of_a_child() {
    let plan = Plan::new(Kind::Bump);
    let (_source, root) = plan.start();
    let text = Owned::<_, Text>::new(plan.child(&root), |cx| cx.alloc_str("shared").map(|s| &*s));
    let text = text.unwrap();
    let len = std::thread::scope(|scope| scope.spawn(|| text.with(|text| text.len())).join());
    assert_eq!(len.unwrap(), 6);
}

#[test]
fn a_borrow_of_the_data_lasts_across_an_await() {
    let (_source, root) = Plan::new(Kind::Bump).start();
    let text = Owned::<_, Text>::new(root, |cx| cx.alloc_str("reply").map(|s| &*s)).unwrap();
    let task = async move {
        let reply: &str = text.with_ref(|text| *text);
        std::future::ready(()).await;
        reply.len()
    };
    let poll =
        move || std::pin::pin!(task).poll(&mut task::Context::from_waker(task::Waker::noop()));
    assert_eq!(std::thread::spawn(poll).join().unwrap(), task::Poll::Ready(5));
}

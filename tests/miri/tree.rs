//! Creating, resetting, deleting, moving and walking contexts.

use crate::support::{Chunk, Drops, Kind, Plan, SLOT, charged, must_unwind};
use crate::{HEAP, on_each_kind};
use memcx::testing::Strict;
use memcx::{AllocError, Config, Data, Flags, Owned, Root};

#[test]
fn a_reset_deletes_descendants_and_runs_their_callbacks() {
    on_each_kind(|plan, root| {
        let (drops, source) = (Drops::default(), Strict::new());
        root.on_reset(drops.callback(0)).unwrap();
        let [first, middle, last] = [(); 3].map(|()| plan.child(root));
        middle.manage(drops.item(1)).unwrap().number = 2;
        drop(middle);
        assert_eq!(drops.take(), [2]);

        let apart = plan.child_in(first.leak(), source.clone()).unwrap().leak();
        apart.manage(drops.item(3)).unwrap();
        Chunk::new(apart, 2000, 8);
        drop(last);
        root.reset();
        assert_eq!(drops.take(), [3, 0]);
        assert_eq!(source.verify(), Ok(()));
    });
}

#[test]
fn a_moved_subtree_is_charged_to_its_new_limit() {
    on_each_kind(|plan, root| {
        let [old, new, full] = [8192, 8192, 1024].map(|bytes| plan.limit(bytes).child(root));
        let child = plan.child(&old);
        Chunk::new(plan.limit(4096).child(&child).leak(), 1500, 8);
        let moved = charged(&old) - old.stats().held;

        let child = child.move_to(&full).unwrap_err().move_to(&new).unwrap();
        drop(old);
        assert_eq!(charged(&new), new.stats().held + moved);
        Chunk::new(&child, SLOT, 8).free();
        assert_eq!(root.check(), Ok(()));
    });
}

#[test]
fn a_report_walks_the_tree_while_values_are_borrowed() {
    let root = Root::with(HEAP, Config::alloc_set("top").keeper(1024).id(7)).unwrap();
    let child = root.child_with(Config::bump("below").keeper(512)).unwrap();
    let value = child.alloc(1_u64).unwrap();
    let report = root.report::<4>();
    *value += 1;
    assert_eq!((report.entries().len(), root.name(), root.id(), *value), (2, "top", Some(7), 2));
    assert!(report.to_string().contains("below (Bump)"));
}

#[test]
fn wiping_stays_within_the_blocks() {
    on_each_kind(|plan, root| {
        let mut child = plan.sized(640).child(root);
        root.set_flags(Flags::WIPE);
        assert_eq!(child.flags(), Flags::WIPE);
        Chunk::new(&child, 700, 8).free();
        Chunk::new(&child, SLOT, 8);
        child.reset();
        drop(child);
        root.set_flags(Flags::empty());
    });
}

#[test]
fn a_callback_that_panics_leaks_nothing() {
    let (drops, plan) = (Drops::default(), Plan::new(Kind::AllocSet).sized(1024));
    let mut root = plan.try_root(HEAP).unwrap();
    root.manage(drops.item(0)).unwrap();
    plan.child(&root).leak().manage(drops.bomb(1)).unwrap();
    must_unwind(|| root.reset());
    drop(root);
    assert_eq!(drops.take(), [1, 0]);
}

#[test]
fn a_leaked_root_lives_on() {
    static ARENA: memcx::source::StaticArena<2048> = memcx::source::StaticArena::new();
    let root = Root::with(&ARENA, Config::bump("forever").keeper(512)).unwrap().leak();
    assert_eq!(root.alloc_str("still here").unwrap(), "still here");
}

struct Text;

impl Data for Text {
    type Of<'cx> = &'cx mut str;
}

#[test]
fn owned_data_moves_with_its_context() {
    on_each_kind(|plan, root| {
        let other = plan.child(root);
        let owned = Owned::<_, Text>::new(plan.child(root), |cx| cx.alloc_str("pump")).unwrap();
        let mut owned = owned.move_to(&other).ok().unwrap();
        let longer = owned.with_mut(|cx, text| {
            text.make_ascii_uppercase();
            *text = cx.alloc_fmt(format_args!("{text} on"))?;
            Ok::<_, AllocError>(text.len())
        });
        assert_eq!(longer, Ok(7));
        owned.with(|text| assert_eq!(&**text, "PUMP on"));
        // The call that is given the data also deletes its context.
        drop(owned);

        let owned = Owned::<_, Text>::new(other, |cx| cx.alloc_str("valve")).unwrap();
        owned.into_handle().reset();
    });
}

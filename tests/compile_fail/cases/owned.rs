//! No reference gets out of an `Owned`, and none gets in.

use memcx::{Child, Data, Owned, Root, source::Malloc};
use std::cell::Cell;

struct Text;

impl Data for Text {
    type Of<'cx> = Cell<&'cx str>;
}

type Entry = Owned<Root<Malloc>, Text>;

fn out_of_new(root: Root<Malloc>) {
    let mut stash = None;
    let _ = Entry::new(root, |cx| {
        stash = Some(cx); //~ E0521 borrowed data escapes outside of closure
        Err(())
    });
}

fn out_of_new_as_the_error(root: Root<Malloc>) {
    let _ = Entry::new(root, |cx| Err(cx)); //~ - lifetime may not live long enough
}

fn into_new(root: Root<Malloc>, local: String) {
    let text = local.as_str(); //~ E0597 `local` does not live long enough
    let _ = Entry::new::<()>(root, |_| Ok(Cell::new(text)));
}

fn returned_from_with(entry: &Entry) {
    entry.with(|text| text.get()); //~ - lifetime may not live long enough
}

fn stashed_by_with(entry: &Entry) {
    let mut stash = "";
    entry.with(|text| stash = text.get()); //~ E0521 borrowed data escapes outside of closure
}

fn into_with(entry: &Entry, local: String) {
    let short = local.as_str(); //~ E0597 `local` does not live long enough
    entry.with(|text| text.set(short));
}

fn returned_from_with_mut(entry: &mut Entry) {
    entry.with_mut(|cx, _| cx); //~ - lifetime may not live long enough
    entry.with_mut(|cx, _| cx.alloc(1)); //~ - lifetime may not live long enough
    entry.with_mut(|cx, _| cx.child("child")); //~ - lifetime may not live long enough
    entry.with_mut(|_, text| text.get()); //~ - lifetime may not live long enough
}

fn a_child_adopted_by_with_mut(entry: &mut Entry, child: Child<'static>) {
    entry.with_mut(|cx, _| child.move_to(cx)); //~ - lifetime may not live long enough
}

fn into_with_mut(entry: &mut Entry, other: Root<Malloc>) {
    let short = other.alloc_str("short").unwrap(); //~ E0597 `other` does not live long enough
    entry.with_mut(|_, text| text.set(short));
}

fn into_a_callback(entry: &mut Entry) {
    entry.with_mut(|cx, text| drop(cx.manage(text.get()))); //~ E0521 borrowed data escapes
}

fn from_one_to_another(from: &Entry, to: &Entry) {
    from.with(|from| to.with(|to| to.set(from.get()))); //~ E0521 borrowed data escapes
}

fn two_swapped(left: &mut Entry, right: &mut Entry) {
    left.with_mut(|_, left| right.with_mut(|_, right| std::mem::swap(left, right)));
    //~^ E0521 borrowed data escapes
}

fn the_parent_is_reset(mut root: Root<Malloc>) {
    let _entry = Owned::<_, Text>::new::<()>(root.child("child").unwrap(), |_| Ok(Cell::new("")));
    root.reset(); //~ E0502 cannot borrow `root` as mutable
}

fn the_new_parent_is_reset(entry: Owned<Child<'static>, Text>, mut root: Root<Malloc>) {
    let _moved = entry.move_to(&root);
    root.reset(); //~ E0502 cannot borrow `root` as mutable
}

fn main() {}

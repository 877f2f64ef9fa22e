//! Nothing outlives the handle of a spawned context, and no parent or memory is gone before its user.

use memcx::source::{Arena, Banks, Malloc};
use memcx::{AllocError, Config, Data, Owned, SharedContext, SharedRef, shared};
use std::mem::MaybeUninit;

static SYSTEM: SharedContext = SharedContext::new(&Malloc, Config::alloc_set("system"));

fn a_parent_that_may_move() {
    let cx = SYSTEM.child(Config::alloc_set("container"));
    _ = cx.spawn(Config::bump("process"), ""); //~ E0597 does not live long enough
}

fn a_declared_child_of_a_handle(process: SharedRef) {
    process.child(Config::bump("thread")); //~ E0597 does not live long enough
}

fn a_label_outlives_its_handle(process: SharedRef) -> &'static str {
    process.label() //~ E0515 cannot return
}

fn a_list_outlives_its_handle(process: SharedRef) {
    let list = shared::Vec::<u8>::new_in(&process);
    drop(process); //~ E0505 cannot move out
    drop(list);
}

fn a_tree_outlives_its_lender(process: SharedRef) {
    let tree = process.root(Config::bump("request"));
    drop(process); //~ E0505 cannot move out
    drop(tree);
}

fn a_tree_is_leaked_on_a_lender_that_may_end(process: SharedRef) {
    process.root(Config::bump("request")).unwrap().leak(); //~ E0597 does not live long enough
}

fn a_context_is_moved_out_of_its_handle(mut process: SharedRef, mut other: SharedContext) {
    std::mem::swap(&mut *process, &mut other); //~ E0596 cannot borrow
}

fn a_shortage_keeps_an_ancestor(process: &SharedRef) -> Option<&SharedContext> {
    let mut kept = None;
    _ = process.retry(|| Ok(()), |short| kept.replace(short.at).is_some()); //~ E0521 borrowed data escapes
    kept
}

struct List;

impl Data for List {
    type Of<'cx> = shared::Vec<'cx, u8>;
}

fn the_context_escapes_its_data(process: SharedRef) -> &'static SharedContext {
    let new = Owned::<_, List>::new(process, |cx| Ok::<_, AllocError>(shared::Vec::new_in(cx)));
    new.unwrap().with(|list| list.context()) //~ - lifetime may not live long enough
}

fn memory_that_may_end(arena: &Arena<'static>, banks: &Banks) {
    let (mut first, mut second) = ([MaybeUninit::uninit(); 64], [MaybeUninit::uninit(); 64]);
    _ = arena.init(&mut first); //~ E0597 does not live long enough
    _ = banks.add(&mut second); //~ E0597 does not live long enough
}

fn main() {}

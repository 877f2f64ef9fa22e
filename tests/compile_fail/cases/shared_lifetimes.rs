//! Nothing outlives a shared context, and nothing that may end is pinned, routed to or a parent.

use memcx::router::{Router, Slot};
use memcx::source::{Malloc, Quota};
use memcx::{Box, Config, Context, Data, Owned, Root, SharedContext, shared, unsize};
use std::{alloc::System, cell::Cell, fmt::Display};

static SYSTEM: SharedContext = SharedContext::new(&Malloc, Config::alloc_set("system"));

fn process() -> SharedContext {
    SYSTEM.child(Config::alloc_set("process"))
}

fn a_list_outlives_it() {
    let cx = process();
    let list = shared::Vec::<u8>::new_in(&cx);
    drop(cx); //~ E0505 cannot move out
    drop(list);
}

fn a_clone_outlives_it() {
    let cx = process();
    let clone = shared::Arc::new_in(7, &cx).unwrap().clone();
    drop(cx); //~ E0505 cannot move out
    drop(clone);
}

fn an_item_outlives_what_it_borrows() {
    let mut queue = shared::Deque::new_in(&SYSTEM);
    let text = String::new();
    queue.push_back(shared::Arc::new_in(&text, &SYSTEM)); //~ E0597 does not live long enough
}

fn a_root_outlives_it() {
    let cx = process();
    let root = Root::new(&cx, "request");
    drop(cx); //~ E0505 cannot move out
    drop(root);
}

fn a_parent_that_may_end() {
    let cx = process();
    cx.child(Config::bump("thread")); //~ E0597 does not live long enough
}

fn a_source_that_may_end() {
    let quota = Quota::new(Malloc, 4096);
    let _: SharedContext = SharedContext::new(&quota, Config::bump("cx")); //~ E0597 does not live
}

fn a_scope_that_may_end(router: &Router<System, Slot>) {
    let cx = process();
    router.scope(&cx, || ()); //~ E0597 does not live long enough
}

fn a_pin_in_a_shared_context_that_may_end() {
    let cx = process();
    shared::Box::pin_static(shared::Box::new_in(1, &cx).unwrap()); //~ E0597 does not live
}

fn a_pin_in_a_context_that_may_be_reset(cx: &Context) {
    Box::pin_static(Box::new_in(1, cx).unwrap()); //~ E0521 borrowed data escapes
}

fn unsize_stretches_the_context(boxed: Box<'_, u8>) -> Box<'static, dyn Display> {
    unsize!(boxed) //~ - lifetime may not live long enough
}

fn unsize_hides_a_borrow<'cx>(boxed: Box<'cx, &str>) -> Box<'cx, dyn Display + 'static> {
    unsize!(boxed) //~ - lifetime may not live long enough
}

fn the_source_outlives_its_root(root: Root<Quota<Malloc>>) {
    let quota = root.source();
    drop(root); //~ E0505 cannot move out
    quota.used();
}

struct Text;

impl Data for Text {
    type Of<'cx> = Cell<&'cx str>;
}

fn a_borrow_outlives_an_owned(owned: Owned<Root<Malloc>, Text>) {
    let text = owned.with_ref(|text| text.get());
    drop(owned); //~ E0505 cannot move out
    text.len();
}

fn a_borrow_gets_into_an_owned<'a>(owned: &'a Owned<Root<Malloc>, Text>, local: &'a str) {
    owned.with_ref(|text| text.set(local)); //~ E0521 borrowed data escapes
}

fn the_datas_own_lifetime_gets_out(owned: &Owned<Root<Malloc>, Text>) {
    owned.with_ref(|text| text); //~ - lifetime may not live long enough
}

fn main() {}

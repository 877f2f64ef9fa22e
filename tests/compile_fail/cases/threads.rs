//! What may go to another thread, or be shared with one.

use memcx::lock::NoLock;
use memcx::source::{Arena, Buffer, Fallback, Malloc, Pages, Quota, Recycle, StaticArena};
use memcx::{AnyKind, Box, Bump, Child, Config, Context, Data, IntoIter, Owned, Root, String, Vec};
use std::{cell::Cell, marker::PhantomData, rc::Rc};

fn send<T: Send>() {}
fn sync<T: Sync>() {}

fn contexts() {
    send::<Root<Malloc>>();
    send::<Root<Recycle<&'static Arena>, AnyKind>>();
    send::<Root<Buffer>>();
    send::<Root<Rc<Malloc>>>(); //~ E0277 cannot be sent
    send::<Root<&Recycle<Malloc>>>(); //~ E0277 cannot be shared
    send::<Root<&Root<Malloc>>>(); //~ E0277 cannot be shared
    send::<Root<Child>>(); //~ E0277 cannot be s
    sync::<Root<Malloc>>(); //~ E0277 cannot be shared
    send::<Child>(); //~ E0277 cannot be s
    sync::<Child>(); //~ E0277 cannot be shared
    sync::<Context>(); //~ E0277 cannot be shared
    sync::<Context<Bump>>(); //~ E0277 cannot be shared
}

fn collections() {
    send::<Box<u8>>(); //~ E0277 cannot be s
    sync::<Box<u8>>(); //~ E0277 cannot be shared
    send::<Vec<u8>>(); //~ E0277 cannot be s
    sync::<Vec<u8>>(); //~ E0277 cannot be shared
    send::<String>(); //~ E0277 cannot be s
    sync::<String>(); //~ E0277 cannot be shared
    send::<IntoIter<u8>>(); //~ E0277 cannot be s
}

fn what_a_root_would_carry_along(cx: &Context, shared: Rc<Malloc>) {
    cx.manage(Rc::new(1_u8)); //~ E0277 cannot be sent
    cx.child_in(shared, Config::bump("child")); //~ E0277 cannot be sent
}

fn a_callback_that_a_root_would_carry_along(cx: &Context, shared: Rc<u16>) {
    cx.on_reset(move || drop(shared)); //~ E0277 cannot be sent
}

fn sources() {
    sync::<(Arena, Pages, StaticArena<64>, Quota<Fallback<&Arena, Malloc>>)>();
    send::<(Arena<NoLock>, Pages<NoLock>, Recycle<Malloc>)>();
    sync::<Arena<NoLock>>(); //~ E0277 cannot be shared
    sync::<Pages<NoLock>>(); //~ E0277 cannot be shared
    sync::<StaticArena<64, NoLock>>(); //~ E0277 cannot be shared
    sync::<Buffer>(); //~ E0277 cannot be shared
    sync::<Recycle<Malloc>>(); //~ E0277 cannot be shared
    send::<Recycle<Rc<Malloc>>>(); //~ E0277 cannot be sent
    sync::<Quota<Recycle<Malloc>>>(); //~ E0277 cannot be shared
    sync::<Fallback<Buffer, Malloc>>(); //~ E0277 cannot be shared
}

struct Plain<T>(PhantomData<T>);

impl<T: 'static> Data for Plain<T> {
    type Of<'cx> = T;
}

struct List;

impl Data for List {
    type Of<'cx> = Vec<'cx, u8>;
}

fn owned() {
    send::<Owned<Root<Malloc>, Plain<Cell<u8>>>>();
    sync::<Owned<Child, Plain<u8>>>();
    send::<Owned<Child, Plain<u8>>>(); //~ E0277 cannot be s
    send::<Owned<Root<Malloc>, Plain<Rc<u8>>>>(); //~ E0277 cannot be sent
    sync::<Owned<Root<Malloc>, Plain<Cell<u8>>>>(); //~ E0277 cannot be shared
    sync::<Owned<Root<Malloc>, List>>(); //~ E0277 cannot be shared
}

fn main() {}

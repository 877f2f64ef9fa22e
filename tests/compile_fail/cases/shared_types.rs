//! What may cross threads with a shared context, and what its traits and macro refuse.

use memcx::lock::NoLock;
use memcx::router::{Router, Slot};
use memcx::source::{Arena, Banks, Malloc, Recycle};
use memcx::{Box, Config, Root, SharedContext, SharedRef, pool::Pool, shared, unsize};
use std::{alloc::System, cell::Cell, rc::Rc};

fn send<T: Send>() {}
fn sync<T: Sync>() {}

fn contexts() {
    send::<SharedContext>();
    sync::<SharedContext>();
    send::<Root<&'static SharedContext>>();
    // This lock is `Send`, but a child would go on using its root's.
    send::<SharedContext<NoLock>>(); //~ E0277 cannot be shared
    sync::<SharedContext<NoLock>>(); //~ E0277 cannot be shared
    send::<Root<&SharedContext<NoLock>>>(); //~ E0277 cannot be shared
}

fn sources(recycle: &'static Recycle<Malloc>, arena: &'static Arena<NoLock>) {
    <SharedContext>::new(recycle, Config::bump("cx")); //~ E0277 cannot be shared
    <SharedContext>::new(arena, Config::bump("cx")); //~ E0277 cannot be shared
}

fn guests(top: &'static SharedContext<NoLock>, recycle: &'static Recycle<Malloc>) {
    send::<(SharedRef, Root<SharedRef>, Root<shared::Loan>, Banks)>();
    sync::<(SharedRef, Banks)>();
    send::<SharedRef<NoLock>>(); //~ E0277 cannot be shared
    send::<Root<shared::Loan<NoLock>>>(); //~ E0277 cannot be shared
    sync::<shared::Loan>(); //~ E0277 cannot be shared
    // Whoever added a bank may still be using it.
    send::<Banks<NoLock>>(); //~ E0277 cannot be shared
    sync::<Arena<NoLock>>(); //~ E0277 cannot be shared
    top.spawn(Config::bump("cx"), ""); //~ E0599 trait bounds were not satisfied
    top.child_in(recycle, Config::bump("cx")); //~ E0277 cannot be shared
}

fn collections() {
    send::<(shared::Box<u8>, shared::Vec<Cell<u8>>, shared::String, shared::IntoIter<u8>)>();
    sync::<(shared::Box<u8>, shared::Vec<u8>, shared::String, shared::IntoIter<u8>)>();
    send::<shared::Box<Rc<u8>>>(); //~ E0277 cannot be sent
    send::<shared::Vec<Rc<u8>>>(); //~ E0277 cannot be sent
    send::<shared::IntoIter<Rc<u8>>>(); //~ E0277 cannot be sent
    sync::<shared::Box<Cell<u8>>>(); //~ E0277 cannot be shared
    sync::<shared::Vec<Cell<u8>>>(); //~ E0277 cannot be shared
    send::<shared::Box<u8, NoLock>>(); //~ E0277 cannot be shared
    send::<shared::Vec<u8, NoLock>>(); //~ E0277 cannot be shared
    sync::<shared::String<NoLock>>(); //~ E0277 cannot be shared
}

fn queues_and_counted_values() {
    send::<(shared::Deque<Cell<u8>>, shared::Arc<[u8]>)>();
    sync::<(shared::Deque<u8>, shared::Arc<[u8]>)>();
    send::<shared::Deque<Rc<u8>>>(); //~ E0277 cannot be sent
    sync::<shared::Deque<Cell<u8>>>(); //~ E0277 cannot be shared
    send::<shared::Arc<Cell<u8>>>(); //~ E0277 cannot be shared
    sync::<shared::Arc<std::sync::MutexGuard<u8>>>(); //~ E0277 cannot be sent
    send::<shared::Arc<u8, NoLock>>(); //~ E0277 cannot be shared
}

fn a_router_whose_contexts_are_not_sync() {
    Router::new(&System, Slot::<NoLock>::new()); //~ E0277 cannot be shared
}

struct Mine;

impl Pool for Mine {} //~ E0277 is not satisfied

fn unsize_is_no_cast(boxed: Box<'_, [u8; 4]>) -> Box<'_, u32> {
    unsize!(boxed) //~ E0308 mismatched types
}

fn unsize_does_not_dereference(boxed: Box<'_, String>) -> Box<'_, str> {
    unsize!(boxed) //~ E0308 mismatched types
}

fn main() {}

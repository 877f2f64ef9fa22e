//! What a tree keeps lives as long as the tree can.

use memcx::source::{Arena, Buffer, Heap, Malloc, Pages};
use memcx::{Box, Child, Config, Context, Root, Vec};
use std::{cell::Cell, mem::MaybeUninit};

type Memory = [MaybeUninit<u8>; 4096];

// A child can be forgotten. Its name, callbacks and source are then used after its lifetime.

fn a_name(cx: &Context, name: String) {
    let _ = cx.child(&name); //~ E0597 `name` does not live long enough
}

fn a_managed_borrow(cx: &Context, local: u8) {
    let _ = cx.manage(&local); //~ E0597 `local` does not live long enough
}

fn a_callback_that_borrows(cx: &Context, local: u8) {
    let _ = cx.on_reset(|| drop(&local)); //~ E0373 closure may outlive
}

fn a_managed_value_that_is_given_a_borrow_later(cx: &Context, local: u8) {
    *cx.manage(&0).unwrap() = &local; //~ E0597 `local` does not live long enough
}

fn a_childs_source(cx: &Context, arena: Arena<'static>) {
    let _ = cx.child_in(&arena, Config::bump("dma")); //~ E0597 `arena` does not live long enough
}

// Sources.

fn a_root_outlives_its_arena(arena: Arena<'static>) {
    let _root = Root::new(&arena, "root");
    drop(arena); //~ E0505 cannot move out of `arena`
}

fn lent_memory_is_used_again(mut first: Memory, mut second: Memory, mut third: Memory) {
    let _buffer = Root::new(Buffer::new(&mut first), "root");
    let _arena = Root::<Arena>::new(Arena::new(&mut second), "root");
    let _pages = Root::<Pages>::new(Pages::new(&mut third, 512).unwrap(), "root");
    first[0].write(0); //~ E0499 cannot borrow `first
    second[0].write(0); //~ E0499 cannot borrow `second
    third[0].write(0); //~ E0499 cannot borrow `third
}

fn a_root_on_lent_memory_is_leaked(mut memory: Memory) {
    let source = Buffer::new(&mut memory); //~ E0597 `memory` does not live long enough
    Root::new(source, "root").unwrap().leak();
}

fn a_heap_that_could_move(heap: std::alloc::System) {
    Heap::new(&heap); //~ E0597 `heap` does not live long enough
}

// Variance.

fn a_root_is_not_covariant<'a>(root: Root<&'static Malloc>) -> Root<&'a Malloc> {
    root //~ - lifetime may not live long enough
}

fn a_root_is_not_contravariant<'a>(root: Root<&'a Malloc>) -> Root<&'static Malloc> {
    root //~ - lifetime may not live long enough
}

fn a_child_outlives_its_parent<'a>(child: Child<'a>) -> Child<'static> {
    child //~ - lifetime may not live long enough
}

fn a_leaked_child_outlives_its_parent<'a>(child: Child<'a>) -> &'static Context {
    child.leak() //~ - lifetime may not live long enough
}

fn cells_in_a_list<'a>(list: Vec<'a, Cell<&'static u8>>) -> Vec<'a, Cell<&'a u8>> {
    list //~ - lifetime may not live long enough
}

// A collection drops its items, so they outlive it.

fn items_that_dangle(cx: &Context) {
    let mut list = Vec::new_in(cx);
    let local = 0;
    let _ = list.push(&local); //~ E0597 `local` does not live long enough
}

fn a_value_that_dangles(cx: &Context) {
    let _boxed;
    let local = 0;
    _boxed = Box::new_in(&local, cx); //~ E0597 `local` does not live long enough
}

fn a_pin_that_a_reset_would_break(root: Root<Malloc>) {
    let value = root.alloc(std::marker::PhantomPinned); //~ E0597 `root` does not live long enough
    std::pin::Pin::static_mut(value.unwrap());
}

fn main() {}

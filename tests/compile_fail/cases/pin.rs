//! A forgotten box's memory is reused with its value never dropped, so nothing may pin it.

use memcx::{Box, Context};
use std::{marker::PhantomPinned, pin::Pin};

fn by_pin_new(boxed: Box<'_, PhantomPinned>) {
    std::mem::forget(Pin::new(boxed)); //~ E0277 cannot be unpinned
}

fn by_conversion(boxed: Box<'_, PhantomPinned>) -> Pin<Box<'_, PhantomPinned>> {
    boxed.into() //~ E0277 From<
}

fn by_stds_names(boxed: Box<'_, PhantomPinned>, cx: &Context) {
    Box::into_pin(boxed); //~ E0599 `into_pin`
    Box::pin_in(PhantomPinned, cx); //~ E0599 `pin_in`
}

fn as_a_plain_value(cx: &Context) {
    Pin::new(cx.alloc(PhantomPinned).unwrap()); //~ E0277 cannot be unpinned
}

fn main() {}

//! A subtype of a lock may lock in another way, so each type that has a lock is invariant in it.

use memcx::lock::Lock;
use memcx::router::{Router, Slot};
use memcx::source::{Arena, Banks, FirstFit, Pages, StaticArena};
use memcx::{SharedContext, SharedRef, shared::Loan};
use std::{alloc::System, marker::PhantomData};

struct Tagged<T>(PhantomData<T>);

type Sub = Tagged<for<'a> fn(&'a ())>;
type Super = Tagged<fn(&'static ())>;

// SAFETY: it is never used.
unsafe impl<T> Lock for Tagged<T> {
    const INIT: Self = Self(PhantomData);

    fn with<R>(&self, f: impl FnOnce() -> R) -> R {
        f()
    }
}

fn arena(it: &'static Arena<'static, Sub>) -> &'static Arena<'static, Super> {
    it //~ E0308 mismatched types
}

fn static_arena(it: &'static StaticArena<64, Sub>) -> &'static StaticArena<64, Super> {
    it //~ E0308 mismatched types
}

fn first_fit(it: &'static FirstFit<Sub>) -> &'static FirstFit<Super> {
    it //~ E0308 mismatched types
}

fn pages(it: &'static Pages<'static, Sub>) -> &'static Pages<'static, Super> {
    it //~ E0308 mismatched types
}

fn context(it: &'static SharedContext<Sub>) -> &'static SharedContext<Super> {
    it //~ E0308 mismatched types
}

fn handle(it: SharedRef<Sub>) -> SharedRef<Super> {
    it //~ E0308 mismatched types
}

fn loan(it: Loan<'static, Sub>) -> Loan<'static, Super> {
    it //~ E0308 mismatched types
}

fn banks(it: &'static Banks<Sub>) -> &'static Banks<Super> {
    it //~ E0308 mismatched types
}

fn slot(it: &'static Slot<Sub>) -> &'static Slot<Super> {
    it //~ E0308 mismatched types
}

fn router(it: &'static Router<System, (), Sub>) -> &'static Router<System, (), Super> {
    it //~ E0308 mismatched types
}

fn main() {}

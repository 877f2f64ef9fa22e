//! Neither a macro nor a subtype lets safe code do what it may not.

use memcx::lock::{Lock, Spin};
use memcx::{Box, SharedContext, unsize};
use std::{fmt::Display, marker::PhantomData};

unsafe fn forge() -> Box<'static, u8> {
    unimplemented!()
}

fn the_macros_argument_is_not_in_its_unsafe_block() -> Box<'static, dyn Display> {
    unsize!(forge()) //~ E0133 unsafe
}

struct Tagged<T>(Spin, PhantomData<T>);

// SAFETY: it forwards to another lock.
unsafe impl<T> Lock for Tagged<T> {
    const INIT: Self = Self(Spin::INIT, PhantomData);

    fn with<R>(&self, f: impl FnOnce() -> R) -> R {
        self.0.with(f)
    }
}

type Wide = SharedContext<Tagged<for<'a> fn(&'a u8)>>;
type Narrow = SharedContext<Tagged<fn(&'static u8)>>;

fn a_lock_turns_into_another(cx: &Wide) -> &Narrow {
    cx //~ E0308 mismatched types
}

fn main() {}

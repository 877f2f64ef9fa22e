//! A subtype of a `Data` may name other data, so an `Owned` is invariant in it.

use memcx::{Child, Data, Owned};

struct Tag<T>(T);

type Sub = Tag<for<'a> fn(&'a ())>;
type Super = Tag<fn(&'static ())>;

impl Data for Sub {
    type Of<'cx> = usize;
}

impl Data for Super {
    type Of<'cx> = &'cx u8;
}

fn a_number_becomes_a_reference(owned: Owned<Child<'_>, Sub>) -> Owned<Child<'_>, Super> {
    owned //~ E0308 mismatched types
}

fn main() {}

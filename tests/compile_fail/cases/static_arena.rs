//! A `StaticArena` holds its memory inline, so it serves only from where it can never move.

use memcx::{Root, source::StaticArena};

fn on_the_stack() {
    let arena = StaticArena::<4096>::new();
    let _root = Root::new(&arena, "root"); //~ E0597 `arena` does not live long enough
}

fn as_a_constant() {
    const ARENA: StaticArena<4096> = StaticArena::new();
    let _ = Root::new(&ARENA, "root"); //~ E0716 temporary value dropped while borrowed
}

fn main() {}

//! Runs N rounds of ordinary code, each ended by a reset. Every allocator has its default sizes.
//!
//! The peers keep their memory over a reset, so `bump` and `set` are on a `Recycle`. With `-malloc`
//! after it, either is on plain `Malloc`.

mod cases;
mod ours;
mod peers;

use memcx::source::{Malloc, Recycle};
use memcx::{Config, Root};
use memcx_benches::{arguments, timing::repeat};
use std::hint::black_box;

/// Holds the blocks of any round.
const CACHE: usize = 4 << 20;

/// The rounds that an allocator has to settle on its blocks.
const WARM_UP: usize = 10;

fn main() {
    let [who, case, n] = arguments("everyday WHO CASE N");
    let n = n.parse().expect("N is a number");
    macro_rules! rounds {
        ($cases:path, $arena:expr) => {{
            let (mut arena, work) = ($arena, black_box($cases(&case)));
            let mut round = || {
                work(&arena);
                arena.reset();
            };
            (0..WARM_UP).for_each(|_| round());
            repeat(n, round);
        }};
    }
    let (bump, set) = (Config::bump("round"), Config::alloc_set("round"));
    let recycle = Recycle::new(Malloc, CACHE);
    match who.as_str() {
        "bump" => rounds!(ours::case, Root::with(recycle, bump).unwrap()),
        "set" => rounds!(ours::case, Root::with(recycle, set).unwrap()),
        "bump-malloc" => rounds!(ours::case, Root::with(Malloc, bump).unwrap()),
        "set-malloc" => rounds!(ours::case, Root::with(Malloc, set).unwrap()),
        "bumpalo" => rounds!(peers::on_bumpalo::case, bumpalo::Bump::new()),
        "bump-scope" => rounds!(peers::on_bump_scope::case, <bump_scope::Bump>::new()),
        _ => panic!("no {who}"),
    }
}

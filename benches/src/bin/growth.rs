//! Does one kind of work on each of several numbers of contexts or chunks, a section for each.

use memcx::{Config, Context, Kind, Root, source::Malloc};
use memcx_benches::{CHUNK, arguments, bytes, timing::section};
use std::{alloc::Layout, hint::black_box};

const NODE: Config<memcx::AllocSet> = Config::alloc_set("node").keeper(512);

/// Blocks stay this small, so that their number grows with the chunks'.
const BLOCK: usize = 2048;

/// Any limit makes an AllocSet merge. This one is never reached.
const LIMIT: usize = 1 << 30;

fn main() {
    let [case, sizes] = arguments("growth CASE N,N,...");
    for n in sizes.split(',').map(|n| n.parse().expect("N is a number")) {
        match case.as_str() {
            "siblings" => siblings(n),
            "wide" => tree(n, |root, _| root),
            "deep" => tree(n, |_, newest| newest),
            "move" => moves(n),
            "set" => chunks(n, Config::alloc_set("chunks"), CHUNK),
            "merging" => chunks(n, Config::alloc_set("chunks").limit(LIMIT), CHUNK),
            "slab" => chunks(n, Config::slab("chunks", CHUNK), CHUNK),
            "gen" => chunks(n, Config::generation("chunks"), CHUNK),
            "bump" => chunks(n, Config::bump("chunks"), CHUNK),
            "large" => chunks(n, Config::alloc_set("chunks"), bytes(2 * BLOCK as u32)),
            _ => panic!("no case {case}"),
        }
    }
}

/// Each of `0..n` once, for a power of ten. Each step is the same share of any `n`, and favours
/// neither end of a list.
fn scattered(n: usize) -> impl Iterator<Item = usize> {
    assert_eq!(n, 10_usize.pow(n.ilog10()), "the step must share no factor with N");
    let step = n * 62 / 1000 * 10 + 1;
    (0..n).map(move |at| at * step % n)
}

/// Creates `n` children of one parent, and deletes them one by one.
fn siblings(n: usize) {
    let root = Root::new(Malloc, "top").unwrap();
    let mut children = Vec::with_capacity(n);
    section(|| {
        children.extend((0..n).map(|_| Some(root.child_with(NODE).unwrap())));
        scattered(n).for_each(|at| children[at] = None);
    });
}

/// Builds a tree of `n` contexts, takes a report, checks it, and resets it. `pick` chooses the
/// next parent from the root and the newest context.
fn tree(n: usize, pick: for<'cx> fn(&'cx Context, &'cx Context) -> &'cx Context) {
    let mut root = Root::new(Malloc, "top").unwrap();
    section(|| {
        let mut newest = root.as_any();
        for _ in 0..n {
            newest = pick(&root, newest).child_with(NODE).unwrap().leak();
        }
        black_box(root.report::<8>());
        root.check().unwrap();
        root.reset();
    });
}

/// Moves each of `n` children to another parent.
fn moves(n: usize) {
    let root = Root::new(Malloc, "top").unwrap();
    let (from, to) = (root.child("from").unwrap(), root.child("to").unwrap());
    let mut children: Vec<_> = (0..n).map(|_| from.child_with(NODE).ok()).collect();
    section(|| {
        for at in scattered(n) {
            children[at].take().unwrap().move_to(&to).unwrap().leak();
        }
    });
}

/// Allocates `n` chunks, frees and replaces each while the rest are live, then frees them all.
fn chunks<K: Kind>(n: usize, config: Config<K>, layout: Layout) {
    let cx = Root::with(Malloc, config.keeper(BLOCK).blocks(BLOCK, BLOCK)).unwrap();
    let mut live = Vec::with_capacity(n);
    section(|| {
        live.extend((0..n).map(|_| cx.alloc_layout(layout).unwrap()));
        for at in scattered(n) {
            // SAFETY: the chunk is live, and its entry is overwritten.
            unsafe { cx.free(live[at], layout) };
            live[at] = cx.alloc_layout(layout).unwrap();
        }
        // SAFETY: each chunk is live, and comes up once.
        scattered(n).for_each(|at| unsafe { cx.free(live[at], layout) });
    });
}

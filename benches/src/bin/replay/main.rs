//! Replays a trace N times, on memcx or a general heap.
//!
//! `verify` fills and checks every chunk, and prints the most bytes that were held.

mod contexts;
mod heap;

use libmimalloc_sys::{mi_free, mi_malloc, mi_realloc};
use memcx::source::{Malloc, Recycle};
use memcx_benches::{CACHE, arguments, meter::Meter, trace::Trace};

fn main() {
    let [who, path, n] = arguments("replay WHO TRACE N");
    let (trace, n) = (Trace::load(&path), n.parse().expect("N is a number"));
    match who.as_str() {
        "memcx" => contexts::run::<false>(&trace, Malloc, n),
        "memcx-recycle" => contexts::run::<false>(&trace, Recycle::new(Malloc, CACHE), n),
        "verify" => {
            let meter = Meter::default();
            contexts::run::<true>(&trace, &meter, n);
            println!("peak={}", meter.peak.get() - 2 * contexts::TOP);
        }
        "glibc" => heap::run(&trace, (libc::malloc, libc::free, libc::realloc), n),
        "mimalloc" => heap::run(&trace, (mi_malloc, mi_free, mi_realloc), n),
        _ => panic!("no {who}"),
    }
}

//! The header in the keeper, against the header in the parent.
//!
//! LAYOUT is `parent` or `keeper`, the two forms of the baseline, or `memcx`. SOURCE is `malloc` or
//! `recycle`. With `-metered` after it, the work also prints what reached `malloc`.

mod baseline;
mod handle;
mod list;
mod source;
mod work;

use baseline::Baseline;
use handle::Handle;
use memcx::source::{Malloc, Recycle};
use memcx_benches::{CACHE, arguments, meter::Meter, trace::Trace};

fn main() {
    let [layout, source, case, detail, n] = arguments(
        "layouts LAYOUT SOURCE (cycle8k SIZE | cycle16k SIZE | burst SIZE | trace FILE) N",
    );
    let run = match layout.as_str() {
        "parent" => run::<Baseline<false>>,
        "keeper" => run::<Baseline<true>>,
        "memcx" => run::<memcx::Child<'static>>,
        _ => panic!("no layout {layout}"),
    };
    run(&source, &case, &detail, n.parse().expect("N is a number"));
}

fn run<H: Handle>(source: &str, case: &str, detail: &str, n: usize) {
    let work = |top: &H, verify: bool| match (case, detail) {
        ("cycle8k", "0") => work::cycle::<H, 8192, 0>(top, n),
        ("cycle8k", "100") => work::cycle::<H, 8192, 100>(top, n),
        ("cycle8k", "10000") => work::cycle::<H, 8192, 10000>(top, n),
        ("cycle16k", "0") => work::cycle::<H, 16384, 0>(top, n),
        ("cycle16k", "100") => work::cycle::<H, 16384, 100>(top, n),
        ("cycle16k", "10000") => work::cycle::<H, 16384, 10000>(top, n),
        ("burst", size) => work::burst(top, size.parse().expect("SIZE is a number"), n),
        ("trace", path) if verify => work::replay::<H, true>(top, &Trace::load(path), n),
        ("trace", path) => work::replay::<H, false>(top, &Trace::load(path), n),
        _ => panic!("no case {case} {detail}"),
    };
    let meter = Meter::default();
    let metered = |top: &H| {
        // Gives the top context its first block in every layout, so that no figure includes it.
        top.alloc(8);
        let (requests, held) = (meter.requests.get(), meter.held.get());
        work(top, true);
        println!("header={} requests={}", H::header_size(), meter.requests.get() - requests);
        println!("peak={} held={}", meter.peak.get() - held, meter.held.get() - held);
    };
    match source {
        "malloc" => H::with_top(Malloc, &|top| work(top, false)),
        "recycle" => H::with_top(Recycle::new(Malloc, CACHE), &|top| work(top, false)),
        "malloc-metered" => H::with_top(&meter, &metered),
        "recycle-metered" => H::with_top(Recycle::new(&meter, CACHE), &metered),
        _ => panic!("no source {source}"),
    }
}

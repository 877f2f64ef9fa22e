//! Threads that do all that can be done to a shared tree, at once.

use super::{GIVES_WAY, Parcel, Plan, SLOT, Shared};
use fastrand::Rng;
use memcx::Root;
use std::{sync::Mutex, thread};

/// Each thread allocates, resizes and frees chunks that the others made, creates and drops contexts,
/// reports, and changes limits. It gives way at every unlock. Afterwards `top` has been trimmed, and
/// has no chunk or child.
pub fn bustle(plan: Plan, top: &'static Shared, threads: u64, turns: usize, largest: usize) {
    let (common, table) = (plan.shared_child(top), Mutex::new(Vec::new()));
    let work = |seed| {
        GIVES_WAY.set(true);
        let mut rng = Rng::with_seed(seed);
        // Each sort of turn comes up, however few there are.
        for turn in (seed as usize * 5..).take(turns) {
            let cx = if rng.bool() { top } else { &common };
            let size = if rng.bool() { SLOT } else { rng.usize(..largest) };
            let take = || table.lock().unwrap().pop();
            let put = |parcel| table.lock().unwrap().insert(0, parcel);
            match turn % 11 {
                0 | 1 | 5 => Parcel::new(cx, size, 8).into_iter().for_each(put),
                2 | 6 => take().into_iter().for_each(|mut parcel: Parcel| {
                    _ = parcel.resize(size, 8);
                    put(parcel);
                }),
                3 | 7 => drop([take(), take()]),
                4 => drop(Parcel::new(&plan.shared_child(top), size, 8).map(std::mem::forget)),
                8 => drop(Root::new(cx, "private").map(|root| root.alloc([0_u8; 600]).is_ok())),
                9 => {
                    cx.set_limit(rng.usize(largest..8 * largest));
                    cx.trim();
                }
                _ => {
                    let report = top.report::<8>();
                    let limit = report.entries().first().and_then(|top| top.stats.limit);
                    assert_eq!(report.total().held, limit.map_or(0, |limit| limit.held));
                    assert_eq!(top.check(), Ok(()));
                }
            }
        }
    };
    thread::scope(|scope| (0..threads).for_each(|seed| _ = scope.spawn(move || work(seed))));
    drop(table);
    drop(common);
    top.trim();
}

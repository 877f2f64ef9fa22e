//! Threads that do all that can be done to a shared tree, at once.

use super::{GIVES_WAY, Parcel, Plan, SLOT, Shared, Spawned};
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

/// Each thread spawns contexts below those of the others, fills them, walks them, and drops handles
/// that may be the last. Afterwards `top` has no guest.
pub fn bustle_spawned(
    plan: Plan,
    top: &'static Shared,
    threads: u64,
    turns: usize,
    largest: usize,
) {
    let table = Mutex::new(Vec::<Spawned>::new());
    let work = |seed| {
        GIVES_WAY.set(true);
        let mut rng = Rng::with_seed(seed);
        for turn in (seed as usize * 5..).take(turns) {
            let picked = rng.choice(&*table.lock().unwrap()).cloned();
            let Some(cx) = &picked.or_else(|| plan.spawn(top).ok()) else { continue };
            let size = rng.usize(..largest);
            let evict = || {
                let mut table = table.lock().unwrap();
                (!table.is_empty()).then(|| table.remove(0))
            };
            match turn % 9 {
                0 | 4 => {
                    let child = if rng.bool() { plan.spawn(top) } else { plan.spawn_below(cx) };
                    table.lock().unwrap().extend(child);
                }
                1 => {
                    let parcel = cx.retry(|| Parcel::new(cx, size, 8), |_| evict().is_some());
                    parcel.into_iter().for_each(|mut parcel| _ = parcel.resize(2 * size, 8));
                }
                2 | 7 => {
                    let Ok(root) = plan.root_in(cx) else { continue };
                    _ = memcx::Vec::new_in(&root).resize(size, 0_u8);
                    if rng.bool() {
                        std::mem::forget(root);
                    }
                }
                3 | 8 => drop(evict()),
                5 => {
                    assert!(top.children().all(|child| top.covers(&child)));
                    top.trim();
                }
                _ => {
                    let report = top.report::<4>();
                    let shown: usize = report.entries().iter().map(|it| it.stats.held).sum();
                    assert_eq!(shown + report.omitted().held, report.total().held);
                    assert_eq!(top.check(), Ok(()));
                }
            }
        }
    };
    top.init().unwrap();
    thread::scope(|scope| (0..threads).for_each(|seed| _ = scope.spawn(move || work(seed))));
    drop(table);
    top.trim();
}

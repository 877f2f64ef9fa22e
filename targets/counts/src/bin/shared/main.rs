//! Counts the instructions of a shared `Box` and of the router, beside talc behind the same critical
//! section. Fails if a figure misses its bar.

#![no_std]
#![no_main]

extern crate alloc;

mod pattern;
mod peer;

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::NonNull;
use counts::{bars::Bars, counter::Cost, leak};
use memcx::router::{Router, Slot};
use memcx::{Config, SharedContext, shared, source::StaticArena};
use pattern::Pattern;
use peer::LockedTalc;
use semihosting::{print, println};

#[global_allocator]
static TALC: LockedTalc = LockedTalc::new();
static ROUTER: Router<LockedTalc, Slot> = Router::new(&TALC, Slot::new());

type Value = [u32; 8];
/// Runs a pattern, and returns the costs of allocating and of freeing.
type Work = fn(Pattern, &Setting) -> [Cost; 2];

/// An allocate plus a free: ours, and then talc's.
struct Pairs {
    medians: [usize; 2],
    /// These include the trips to the source, which talc does not make.
    means: [usize; 2],
}

/// A context with default sizes, and the most values that are live in it.
struct Setting {
    name: &'static str,
    context: fn() -> &'static SharedContext,
    slots: usize,
}

const SETTINGS: [Setting; 3] = [
    Setting { name: "1,536 B limit", context: || budget::<{ 8 * 1024 }>(1536), slots: 12 },
    Setting { name: "8 KiB limit", context: || budget::<{ 32 * 1024 }>(8192), slots: 64 },
    Setting { name: "64 KiB arena", context: || budget::<{ 64 * 1024 }>(usize::MAX), slots: 512 },
];

/// A child with this limit, in a new arena.
fn budget<const ARENA: usize>(limit: usize) -> &'static SharedContext {
    let arena = leak(StaticArena::<ARENA>::new());
    let system = leak(SharedContext::new(arena, Config::alloc_set("system")));
    leak(system.child(Config::alloc_set("budget").limit(limit)))
}

#[board::entry]
fn main() -> ! {
    // SAFETY: this is the only call.
    unsafe { TALC.claim() };
    let boxes = compare("a Box of 32 bytes", shared_box, talc_box);
    let routed = compare("the router in a scope, 8 to 64 bytes", router, talc_chunk);
    let context = budget::<{ 8 * 1024 }>(1536);
    context.init().expect("room for a context");
    let header = context.stats().held - context.stats().free;
    println!("\nbytes in a shared AllocSet's header: {header}\n");

    let mut bars = Bars::default();
    for (what, pairs, bar) in [("shared Box", boxes, 90), ("router", routed, 110)] {
        for (Setting { name, .. }, Pairs { medians, means }) in SETTINGS.iter().zip(pairs) {
            bars.ratio(
                format_args!("{what}, {name}: medians / talc's"),
                medians[0],
                medians[1],
                bar,
            );
            let share = means[0] as f32 / means[1] as f32;
            println!("       and means: {} / {} = {share:.3}", means[0], means[1]);
        }
    }
    board::exit(i32::from(bars.missed))
}

/// Shows each pattern in each setting, and averages those that have several values live.
fn compare(what: &str, ours: Work, theirs: Work) -> [Pairs; SETTINGS.len()] {
    println!("\n{what}: allocate + free");
    println!("{:38}{:>14}{:>14}{:>14}{:>14}", "", "median", "mean", "talc: median", "mean");
    SETTINGS.each_ref().map(|setting @ Setting { name, slots, .. }| {
        let (mut sums, mut patterns) = ([0; 4], 0);
        for pattern in Pattern::ALL {
            let [ours, theirs] = [ours, theirs].map(|work| work(pattern, setting));
            let columns = [ours, theirs].map(|it| [it.map(|c| c.median), it.map(|c| c.mean)]);
            let counts = usize::from(pattern != Pattern::Single);
            print!("  {name:14}{slots:4} slots, {:10}", pattern.name());
            for (sum, [allocate, free]) in sums.iter_mut().zip(columns.as_flattened()) {
                print!("{allocate:8} +{free:4}");
                *sum += counts * (allocate + free);
            }
            println!();
            patterns += counts;
        }
        let [median, mean, talc_median, talc_mean] =
            sums.map(|sum| (sum + patterns / 2) / patterns);
        Pairs { medians: [median, talc_median], means: [mean, talc_mean] }
    })
}

fn shared_box(pattern: Pattern, setting: &Setting) -> [Cost; 2] {
    let new = |context, word, ()| shared::Box::<Value>::new_in([word as u32; _], context).ok();
    pattern.run(setting.slots, (setting.context)(), new, |_, value, ()| drop(value))
}

fn talc_box(pattern: Pattern, setting: &Setting) -> [Cost; 2] {
    let new = |(), word, ()| Some(alloc::boxed::Box::<Value>::new([word as u32; _]));
    pattern.run(setting.slots, (), new, |(), value, ()| drop(value))
}

fn router(pattern: Pattern, setting: &Setting) -> [Cost; 2] {
    let work = || chunks(pattern, setting, || &ROUTER);
    ROUTER.scope((setting.context)(), work).expect("no chunk spills to the heap")
}

fn talc_chunk(pattern: Pattern, setting: &Setting) -> [Cost; 2] {
    chunks(pattern, setting, || &TALC)
}

/// `heap` is a closure so that its address is a constant, as a global allocator's is.
fn chunks<A: GlobalAlloc + 'static>(
    pattern: Pattern,
    setting: &Setting,
    heap: impl Fn() -> &'static A + Copy,
) -> [Cost; 2] {
    /// The alignment is unknown to the compiler too, as it is in `RawVec`.
    #[inline(always)]
    fn layout(size: usize, align: usize) -> Layout {
        // SAFETY: the alignment is 4, and the size at most 64.
        unsafe { Layout::from_size_align_unchecked(size, align) }
    }

    pattern.run(
        setting.slots,
        (heap, 4),
        |(heap, align), size, ()| {
            // SAFETY: the size is not zero.
            NonNull::new(unsafe { heap().alloc(layout(size, align)) }).zip(Some(size))
        },
        // SAFETY: the chunk is live, and came from the closure above with this size.
        |(heap, align), (chunk, size), ()| unsafe {
            heap().dealloc(chunk.as_ptr(), layout(size, align))
        },
    )
}

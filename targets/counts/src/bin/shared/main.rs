//! Counts the instructions of a shared `Box` and of the router, beside talc behind the same critical
//! section.

#![no_std]
#![no_main]

extern crate alloc;

mod pattern;
mod peer;

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::NonNull;
use counts::{figure, store::leak};
use memcx::router::{Router, Slot};
use memcx::{Config, SharedContext, shared, source::StaticArena};
use pattern::Pattern;
use peer::LockedTalc;

#[global_allocator]
static TALC: LockedTalc = LockedTalc::new();
static ROUTER: Router<LockedTalc, Slot> = Router::new(&TALC, Slot::new());

type Value = [u32; 8];
/// Runs a pattern, and returns the mean allocation plus the mean free.
type Work = fn(Pattern, &Setting) -> f32;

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
    measure("box", "memcx", shared_box);
    measure("box", "talc", talc_box);
    measure("router", "memcx", router);
    measure("router", "talc", talc_chunk);
    board::exit(0)
}

fn measure(what: &str, who: &str, work: Work) {
    for setting in &SETTINGS {
        for pattern in Pattern::ALL {
            figure(&[&what, &who, &setting.name, &pattern.name()], work(pattern, setting));
        }
    }
}

fn shared_box(pattern: Pattern, setting: &Setting) -> f32 {
    let new = |context, word, ()| shared::Box::<Value>::new_in([word as u32; _], context).ok();
    pattern.run(setting.slots, (setting.context)(), new, |_, value, ()| drop(value))
}

fn talc_box(pattern: Pattern, setting: &Setting) -> f32 {
    let new = |(), word, ()| Some(alloc::boxed::Box::<Value>::new([word as u32; _]));
    pattern.run(setting.slots, (), new, |(), value, ()| drop(value))
}

fn router(pattern: Pattern, setting: &Setting) -> f32 {
    let work = || chunks(pattern, setting, || &ROUTER);
    ROUTER.scope((setting.context)(), work).expect("no chunk spills to the heap")
}

fn talc_chunk(pattern: Pattern, setting: &Setting) -> f32 {
    chunks(pattern, setting, || &TALC)
}

/// `heap` is a closure so that its address is a constant, as a global allocator's is.
fn chunks<A: GlobalAlloc + 'static>(
    pattern: Pattern,
    setting: &Setting,
    heap: impl Fn() -> &'static A + Copy,
) -> f32 {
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

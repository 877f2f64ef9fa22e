//! Replays a firmware trace in an arena of a fixed size, on memcx or a general heap.
//!
//! With a number of BYTES, it replays N times, each in a fresh arena. With `smallest`, it searches
//! for the size, verifying every chunk, and prints that and the most bytes that were live.

mod heap;
mod replay;

use heap::{Global, LinkedList, Rlsf, Talc, Tree};
use memcx::{Root, lock::NoLock, source::Arena};
use memcx_benches::{arguments, timing::best, trace::Trace};
use replay::{Script, replay};
use std::{iter::successors, mem::MaybeUninit};

const PAGE: usize = 4096;

/// Survival is not monotone in the size, so this many sizes in a row must survive.
const RUN: usize = 6;

/// The search gives up after this many sizes, at about 50 times the live bytes.
const STEPS: usize = 400;

fn main() {
    let [who, path, bytes, n] = arguments("fit WHO TRACE BYTES|smallest N");
    let trace = Trace::load(&path);
    let script = Script::new(&trace, who == "memcx");
    if bytes == "smallest" {
        let peak = trace.peak();
        let arena = smallest(&who, &script, peak).expect("no arena was large enough");
        println!("peak={peak} arena={arena}");
    } else {
        let [bytes, n] = [bytes, n].map(|word| word.parse().expect("BYTES and N are numbers"));
        best(n, trace.ops().len(), || {
            survives::<false>(&who, &script, bytes).expect("the arena is too small");
        });
    }
}

/// Tries sizes from `peak` upwards in steps of 1%, and returns the first of `RUN` that survive.
fn smallest(who: &str, script: &Script, peak: usize) -> Option<usize> {
    let sizes: Vec<usize> =
        successors(Some(peak), |&bytes| Some(bytes + bytes.div_ceil(100))).take(STEPS).collect();
    let mut first = 0;
    // From the far end of a run, since one failure there rules out every start before it.
    let fails = |&bytes: &usize| survives::<true>(who, script, bytes).is_none();
    while let Some(failed) = sizes.get(first..first + RUN)?.iter().rposition(fails) {
        first += failed + 1;
    }
    Some(sizes[first])
}

/// Replays in `bytes` bytes, less the allocator's own structure. `None` if a request is refused.
fn survives<const VERIFY: bool>(who: &str, script: &Script, bytes: usize) -> Option<()> {
    // The arena starts on a page, so that the result repeats.
    let mut pages = Box::<[u8]>::new_uninit_slice(bytes + PAGE);
    let start = pages.as_ptr().align_offset(PAGE);
    let memory = &mut pages[start..start + bytes];
    match who {
        "memcx" => {
            let memory = without::<(Arena<NoLock>, Root<&Arena<NoLock>>)>(memory)?;
            let arena = Arena::<NoLock>::new(memory);
            let root = Root::new(&arena, "root").ok()?;
            replay::<VERIFY>(script, &mut Tree::new(&root, script.contexts()))
        }
        "talc" => {
            let (heap, memory) = (Talc::new(talc::source::Manual), without::<Talc>(memory)?);
            // SAFETY: `pages` outlives the heap, and nothing else uses it.
            unsafe { heap.claim(memory.as_mut_ptr().cast(), memory.len()) }?;
            replay::<VERIFY>(script, &mut Global(heap))
        }
        "rlsf" => {
            let mut heap = Rlsf::new();
            heap.insert_free_block(without::<Rlsf>(memory)?);
            replay::<VERIFY>(script, &mut heap)
        }
        "linked_list_allocator" => {
            let memory = without::<LinkedList>(memory)?;
            // SAFETY: `pages` outlives the heap, and nothing else uses it.
            let heap = unsafe { LinkedList::new(memory.as_mut_ptr().cast(), memory.len()) };
            replay::<VERIFY>(script, &mut Global(heap))
        }
        _ => panic!("no {who}"),
    }
}

/// What is left of the memory once it has paid for a `T`.
fn without<T>(memory: &mut [MaybeUninit<u8>]) -> Option<&mut [MaybeUninit<u8>]> {
    let left = memory.len().checked_sub(size_of::<T>())?;
    Some(&mut memory[..left])
}

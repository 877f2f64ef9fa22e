//! `check` names the context and the fault after planted damage.
//!
//! A header's fields are found by their values, so that these tests do not depend on its layout.

// The search reads a header's padding, which has no value.
#![cfg(not(miri))]

use crate::support::*;
use memcx::{Context, Fault};
use std::ops::Range;

fn address(context: &Context) -> usize {
    std::ptr::from_ref(context).addr()
}

/// The start of a new context's keeper, up to a chunk that this allocates.
fn header(context: &Context) -> Range<usize> {
    let (start, end) = (address(context), context.alloc_layout(CHUNK).unwrap().addr().get());
    assert!((start..start + KEEPER).contains(&end));
    start..end
}

/// The victim's fault while each word in `range` that `is_target` has `delta` added to it.
#[track_caller]
fn fault_with(
    root: &Context,
    range: Range<usize>,
    is_target: impl Fn(usize) -> bool,
    delta: usize,
) -> Fault {
    assert_eq!(root.check(), Ok(()));
    let words = range.step_by(size_of::<usize>());
    // SAFETY: each is an aligned word of a live block, all of which `Strict` has written.
    let targets: Vec<_> = words.filter(|&at| is_target(unsafe { trespass(at).read() })).collect();
    assert!(!targets.is_empty(), "the field was not found");
    let add = |delta: usize| {
        for word in targets.iter().copied().map(trespass::<usize>) {
            // SAFETY: as above. Only `check` runs before the damage is undone.
            unsafe { word.write(word.read().wrapping_add(delta)) };
        }
    };
    add(delta);
    let _repair = Finally(|| add(delta.wrapping_neg()));
    fault_of_victim(root)
}

struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn a_child_that_names_another_parent() {
    with_victims(&KINDS, |root, victim| {
        let child = victim.child("child").unwrap();
        let fault = fault_with(root, header(&child), |word| word == address(&victim), 8);
        assert_eq!(fault, Fault::Tree);
    });
}

#[test]
fn blocks_that_do_not_add_up() {
    with_victims(&KINDS, |root, victim| {
        let header = header(&victim);
        victim.alloc_layout(layout(1 << 20, 8)).unwrap();
        let grown = victim.stats().held - KEEPER;
        assert_eq!(
            fault_with(root, header, |word| word == grown, 8_usize.wrapping_neg()),
            Fault::BlockList
        );
    });
}

#[test]
fn a_limit_that_has_lost_count() {
    with_victims(&KINDS, |root, victim| {
        let (header, _child) = (header(&victim), victim.child("child").unwrap());
        let held = victim.stats().limit.unwrap().held;
        assert_eq!(fault_with(&victim, header.clone(), |word| word == held, 8), Fault::Limit);
        assert_eq!(fault_with(root, header, |word| word == held, 1 << 24), Fault::Limit);
    });
}

#[test]
fn a_cursor_outside_the_blocks() {
    with_victims(&KINDS, |root, victim| {
        let header = header(&victim);
        let second = victim.alloc_layout(CHUNK).unwrap().addr().get();
        let third = second + (second - header.end);
        // A Slab's points to the word before its next chunk.
        let near = third - size_of::<usize>()..=third;
        assert_eq!(fault_with(root, header, |word| near.contains(&word), 1 << 20), Fault::Cursor);
    });
}

#[test]
fn a_wrong_count_of_free_bytes() {
    with_victims(&[Sort::AllocSet, Sort::Generation], |root, victim| {
        let header = header(&victim);
        let [_, start, end] = around_a_freed_chunk(&victim, 400);
        let is_count = |word| word == end - start;
        assert_eq!(fault_with(root, header, is_count, 8_usize.wrapping_neg()), Fault::FreeList);
    });
}

/// Three neighbours, of which the middle one is freed.
fn around_a_freed_chunk(victim: &Context, size: usize) -> [usize; 3] {
    let chunks = [(); 3].map(|()| victim.alloc_layout(layout(size, 8)).unwrap());
    // SAFETY: the chunk is live, with this layout.
    unsafe { victim.free(chunks[1], layout(size, 8)) };
    chunks.map(|chunk| chunk.addr().get())
}

#[test]
fn a_write_to_either_end_of_a_free_run() {
    with_victims(&[Sort::AllocSet, Sort::GrownSet], |root, victim| {
        let ([_, start, end], word) = (around_a_freed_chunk(&victim, 400), size_of::<usize>());
        for at in [start, start + word, start + 2 * word, end - word] {
            for delta in [8, 0x5A58, 1 << 30] {
                assert_eq!(fault_with(root, at..at + word, |_| true, delta), Fault::FreeList);
            }
        }
    });
}

/// The last byte before the next chunk is a tag, which `check` can reach where what is on one side
/// of it is free.
#[test]
fn an_overrun_onto_a_tag() {
    let overrun = |root: &Context, boundary: usize| {
        let tag = trespass::<u8>(boundary - 1);
        // SAFETY: the byte is in a live block. Only `check` runs before the damage is undone.
        let old = unsafe { tag.replace(b'x') };
        // SAFETY: as above.
        let _repair = Finally(|| unsafe { trespass::<u8>(boundary - 1).write(old) });
        assert_eq!(fault_of_victim(root), Fault::Overrun);
    };
    with_victims(&[Sort::AllocSet, Sort::GrownSet], |root, victim| {
        let [_, run, newest] = around_a_freed_chunk(&victim, 399);
        overrun(root, run);
        overrun(root, newest + (newest - run));
    });
}

#[test]
fn a_write_to_a_freed_chunk() {
    with_victims(&[&SETS[..], &[Sort::Slab]].concat(), |root, victim| {
        let [freed, _] = [(); 2].map(|()| victim.alloc_layout(CHUNK).unwrap());
        // SAFETY: the chunk is live, with this layout.
        unsafe { victim.free(freed, CHUNK) };
        let start = freed.addr().get();
        assert_eq!(
            fault_with(root, start..start + CHUNK.size(), |_| true, 0x5A58),
            Fault::FreeList
        );
    });
}

/// With the feature, the second free is refused instead.
#[cfg(not(feature = "checks"))]
#[test]
fn a_double_free_makes_a_loop_that_check_does_not_follow_for_ever() {
    with_victims(&[&SETS[..], &[Sort::Slab]].concat(), |root, victim| {
        let [freed, ..] = [(); 3].map(|()| victim.alloc_layout(CHUNK).unwrap());
        // SAFETY: the planted bug. It only links the chunk to itself, and nothing allocates again.
        (0..2).for_each(|_| unsafe { victim.free(freed, CHUNK) });
        let text = root.check().unwrap_err().to_string();
        assert!(text.contains("victim") && text.ends_with("a free list is broken"), "{text}");
    });
}

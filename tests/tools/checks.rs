//! The `checks` feature reports each misuse, on every kind and in every size range.

use crate::support::{CHUNK, KINDS, SETS, fault_of_victim, layout, trespass, with_victims};
use memcx::{AllocError, AnyKind, Child, Context, Fault};
use std::alloc::Layout;
use std::ptr::NonNull;

const FREED: u8 = 0xDD;

/// A live chunk of the victim, between two others.
#[derive(Clone, Copy)]
struct Chunk {
    start: NonNull<u8>,
    layout: Layout,
}

impl Chunk {
    fn free_in(self, context: &Context) {
        // SAFETY: with `checks`, `free` judges any pointer and layout before it uses them.
        unsafe { context.free(self.start, self.layout) }
    }

    fn realloc_in(self, context: &Context) -> Result<NonNull<u8>, AllocError> {
        // SAFETY: as for `free_in`.
        unsafe { context.realloc(self.start, self.layout, layout(77, 1)) }
    }

    fn byte(self, offset: usize) -> NonNull<u8> {
        trespass(self.start.addr().get() + offset)
    }

    /// Changes a byte of the guard, or of the record behind it.
    fn overrun(self, distance: usize) {
        let byte = self.byte(self.layout.size() + distance);
        // SAFETY: `checks` pads each chunk, and has written the padding.
        unsafe { byte.write(!byte.read()) };
    }

    /// Whether the chunk has the pattern, past the three words that describe free memory. It must be in
    /// the keeper.
    fn has_pattern(self) -> bool {
        // SAFETY: the keeper is live.
        (24..self.layout.size()).all(|offset| unsafe { self.byte(offset).read() } == FREED)
    }
}

fn with_chunks_of(layouts: &[Layout], test: impl Fn(&Context, Child<'_, AnyKind>, Chunk)) {
    for &layout in layouts {
        println!("{layout:?}");
        with_victims(&[&SETS, &KINDS[1..]].concat(), |root, victim| {
            let [_, start, _] = [(); 3].map(|()| victim.alloc_layout(layout).unwrap());
            // SAFETY: the chunk is new, and has this size.
            unsafe { start.write_bytes(1, layout.size()) };
            assert_eq!(root.check(), Ok(()));
            test(root, victim, Chunk { start, layout });
        });
    }
}

/// A Slab's chunk, and others that are odd, medium, over-aligned and large.
fn with_chunks(test: impl Fn(&Context, Child<'_, AnyKind>, Chunk)) {
    let large = layout(if cfg!(miri) { 5000 } else { 200_000 }, 8);
    with_chunks_of(
        &[CHUNK, layout(13, 1), layout(31, 1), layout(600, 8), layout(48, 64), large],
        test,
    );
}

#[test]
fn right_use_is_quiet() {
    with_chunks(|root, mut victim, chunk| {
        Chunk { start: chunk.realloc_in(&victim).unwrap(), layout: layout(77, 1) }.free_in(&victim);
        victim.reset();
        drop(victim);
        assert_eq!(root.check(), Ok(()));
    });
}

#[test]
fn freeing_size_zero_is_quiet() {
    with_chunks_of(&[layout(0, 1), layout(0, 8), layout(0, 4096)], |root, victim, chunk| {
        chunk.free_in(&victim);
        assert_eq!(root.check(), Ok(()));
    });
}

#[test]
fn growing_size_zero_is_quiet() {
    with_victims(&[&SETS, &KINDS[1..]].concat(), |root, victim| {
        let empty = victim.alloc_layout(layout(0, 8)).unwrap();
        // SAFETY: the chunk is live with that layout.
        assert!(unsafe { victim.realloc(empty, layout(0, 8), layout(8, 8)) }.is_ok());
        assert_eq!(root.check(), Ok(()));
    });
}

#[test]
fn freed_and_reset_memory_has_the_pattern() {
    with_chunks_of(&[CHUNK, layout(600, 8)], |_, victim, chunk| {
        assert!(!chunk.has_pattern());
        chunk.free_in(&victim);
        assert!(chunk.has_pattern());
    });
    with_chunks_of(&[CHUNK, layout(600, 8)], |_, mut victim, chunk| {
        victim.reset();
        assert!(chunk.has_pattern());
    });
}

#[test]
fn a_double_free_is_reported() {
    with_chunks(|root, victim, chunk| {
        chunk.free_in(&victim);
        let stats = victim.stats();
        chunk.free_in(&victim);
        assert_eq!((fault_of_victim(root), victim.stats()), (Fault::DoubleFree, stats));
    });
}

#[test]
fn a_free_after_reset_is_reported() {
    with_chunks_of(&[CHUNK], |root, mut victim, chunk| {
        victim.reset();
        chunk.free_in(&victim);
        assert_eq!(fault_of_victim(root), Fault::DoubleFree);
    });
}

#[test]
fn a_wrong_layout_is_reported() {
    let errors: [fn(Layout) -> Layout; 4] = [
        |right| layout(right.size() - 1, right.align()),
        |right| layout(right.size() * 100, right.align()),
        |right| layout(0, right.align()),
        |right| layout(right.size(), right.align() * 2),
    ];
    for error in errors {
        with_chunks(|root, victim, chunk| {
            Chunk { layout: error(chunk.layout), ..chunk }.free_in(&victim);
            assert_eq!(fault_of_victim(root), Fault::WrongLayout);
        });
    }
}

#[test]
fn a_chunk_of_another_context_is_reported() {
    with_chunks(|root, victim, Chunk { layout, .. }| {
        Chunk { start: root.alloc_layout(layout).unwrap(), layout }.free_in(&victim);
        assert_eq!(fault_of_victim(root), Fault::ForeignChunk);
    });
}

#[test]
fn a_bad_realloc_is_refused_and_reported() {
    with_chunks(|root, victim, chunk| {
        chunk.free_in(&victim);
        assert_eq!(chunk.realloc_in(&victim), Err(AllocError::BadChunk));
        assert_eq!(fault_of_victim(root), Fault::DoubleFree);
    });
}

#[test]
fn an_overrun_is_reported_while_the_chunk_is_live() {
    for distance in [0, 7, 16] {
        with_chunks(|root, _victim, chunk| {
            chunk.overrun(distance);
            assert_eq!(fault_of_victim(root), Fault::Overrun);
        });
    }
}

#[test]
fn an_overrun_is_reported_after_a_free_a_reset_or_a_delete() {
    for ending in ["free", "reset", "delete"] {
        with_chunks(|root, mut victim, chunk| {
            chunk.overrun(0);
            match ending {
                "free" => chunk.free_in(&victim),
                "reset" => victim.reset(),
                _ => drop(victim),
            }
            assert_eq!(fault_of_victim(root), Fault::Overrun);
        });
    }
}

#[test]
fn the_first_misuse_is_the_one_reported() {
    with_chunks(|root, victim, chunk| {
        Chunk { layout: layout(3, 1), ..chunk }.free_in(&victim);
        (0..2).for_each(|_| chunk.free_in(&victim));
        assert_eq!(fault_of_victim(root), Fault::WrongLayout);
    });
}

//! `WIPE`, judged by a search of all the memory right after each way of giving bytes up.
//!
//! The search reads what the sanitizers have been told is out of bounds.
#![cfg(not(memcx_asan))]

use crate::support::*;
use memcx::pool::{Pool, Vec};
use memcx::source::{Arena, Fallback, Quota, Recycle};
use memcx::{AllocError, BlockSource, Flags};
use std::{alloc::Layout, mem::MaybeUninit, ptr::NonNull};

/// No address or length that a context stores is likely to have these bytes.
const SECRET: [u8; 4] = [0xA7, 0x3C, 0xE1, 0xD9];

/// An arena over zeroed memory.
struct Searched {
    arena: Arena<'static>,
    start: usize,
    len: usize,
    is_bounded: bool,
}

impl Searched {
    fn both() -> [&'static Self; 2] {
        [true, false].map(|is_bounded| {
            let memory = forever(vec![MaybeUninit::new(0); 128 * KIB]).as_mut_ptr_range();
            let (start, len) = (memory.start.expose_provenance(), 128 * KIB);
            // SAFETY: the memory lives for ever, and only `secrets` reads it otherwise.
            let arena = Arena::new(unsafe { std::slice::from_raw_parts_mut(memory.start, len) });
            &*forever(Self { arena, start, len, is_bounded })
        })
    }

    /// The bytes that are in a copy of `SECRET`.
    fn secrets(&self) -> usize {
        let start = std::ptr::with_exposed_provenance::<u8>(self.start);
        // SAFETY: all of the memory has been written, and no other thread uses it.
        let bytes: Box<[u8]> =
            (0..self.len).map(|at| unsafe { start.add(at).read_volatile() }).collect();
        4 * bytes.chunks(4).filter(|&four| four == SECRET).count()
    }
}

// SAFETY: the blocks are the arena's.
unsafe impl BlockSource for Searched {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.arena.acquire(layout)
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the contract is the same.
        unsafe { self.arena.release(block, layout) }
    }

    fn hints(&self) -> memcx::Hints {
        memcx::Hints::new().with_bounded(self.is_bounded)
    }
}

/// After each step, the memory has the secrets that are live and no others.
fn give_up_secrets<C: Pool>(cx: &C, memory: &Searched) {
    for len in [8, 40, 200, 704, 9000] {
        for has_neighbour in [false, true] {
            let mut key = Vec::with_capacity_in(len, cx).unwrap();
            key.extend(SECRET.into_iter().cycle().take(len)).unwrap();
            let _neighbour = has_neighbour.then(|| Vec::from_slice_in(&[1_u8; 24], cx).unwrap());
            key.reserve_exact(len).unwrap();
            assert_eq!(memory.secrets(), len, "after {len} bytes grew");
            key.truncate(len / 2);
            key.shrink_to_fit().unwrap();
            assert_eq!(memory.secrets(), len / 2, "after {len} bytes shrank");
            drop(key);
            assert_eq!(memory.secrets(), 0, "after {len} bytes were freed");
        }
    }
}

#[test]
fn a_private_context_wipes_what_is_freed_moved_or_cut_off() {
    for memory in Searched::both() {
        for plan in kinds().map(|plan| plan.flags(Flags::WIPE)) {
            give_up_secrets(&*plan.root(memory), memory);
            give_up_secrets(&*plan.keeper(32 * KIB).root(memory), memory);
        }
    }
}

#[test]
fn so_does_a_shared_one() {
    let [memory, _] = Searched::both();
    for plan in kinds() {
        give_up_secrets(&plan.flags(Flags::WIPE).shared(memory), memory);
    }
}

#[test]
fn a_context_wipes_if_its_source_does() {
    let [memory, _] = Searched::both();
    let vault = Plan::new(Kind::AllocSet).flags(Flags::WIPE);
    let (shared, private) = (&*forever(vault.shared(memory)), vault.root(memory));
    let no_room: Arena = Arena::new(&mut []);
    let sources: [&dyn BlockSource; 5] = [
        shared,
        &private,
        &Quota::new(shared, 64 * KIB),
        &Recycle::new(shared, 0),
        &Fallback::new(no_room, shared),
    ];
    for plan in kinds() {
        for source in sources {
            let mut root = plan.root(source);
            assert_eq!(root.flags(), Flags::WIPE);
            root.alloc([SECRET; 8]).unwrap();
            root.reset();
            assert_eq!(memory.secrets(), 0);
        }
        give_up_secrets(&plan.shared(shared), memory);
    }
}

//! Sources that cut blocks of any size from one region, with linked_list_allocator.

mod holes;

use super::contract::{BlockSource, Bounds, Hints, joined};
use super::{Region, Usage};
use crate::base::arith::{self, WORD};
use crate::base::{error::AllocError, poison};
use crate::lock::{DefaultLock, Lock, Locked};
use core::alloc::{GlobalAlloc, Layout};
use core::{cell::UnsafeCell, marker::PhantomData, mem::MaybeUninit, ptr, ptr::NonNull};
use holes::{Holes, UNIT};

const _: () = assert!(UNIT <= align_of::<StaticArena<0>>());

/// About a 128th of the arena, so that many contexts fit, but enough for a useful keeper.
fn hints(len: usize) -> Hints {
    let least = match len {
        _ if WORD >= 8 => 1024,
        ..=8192 => 256,
        _ => 512,
    };
    let size: usize = 1 << (len / 128).clamp(least, 8192).ilog2();
    Hints::new().with_block_size(size.min(len.saturating_sub(2 * UNIT)))
}

/// An arena of `N` bytes, for a `static`. The source is `&'static StaticArena`.
///
/// It lies in `.bss`, so it takes no flash and needs no set-up. It is also a [`GlobalAlloc`], so
/// that one region can serve both contexts and the `alloc` crate. Miri's aliasing models reject it
/// as the `#[global_allocator]`, since it writes into a block while the `Box` that frees it is still
/// protected. Under Miri, use it only as a source or by direct calls.
///
/// It grants, resizes and joins blocks as an [`Arena`] does, and holds the lock `L` as long.
/// `realloc` never fails to shrink. It grows in place if a short search finds room above, and else
/// moves the bytes, outside the lock. Before it fails, it searches to the end.
///
/// ```
/// use memcx::{Root, source::StaticArena};
///
/// static ARENA: StaticArena<{ 32 * 1024 }> = StaticArena::new();
///
/// let root = Root::new(&ARENA, "firmware")?;
/// assert_eq!(ARENA.usage().used, root.stats().held);
/// # Ok::<(), memcx::AllocError>(())
/// ```
#[repr(C, align(16))]
pub struct StaticArena<const N: usize, L = DefaultLock> {
    memory: UnsafeCell<[MaybeUninit<u8>; N]>,
    holes: Locked<L, Holes>,
}

// SAFETY: the lock guards the holes, and each block of the memory has one user.
unsafe impl<const N: usize, L: Lock + Sync> Sync for StaticArena<N, L> {}

impl<const N: usize, L: Lock> StaticArena<N, L> {
    /// An arena with all its memory free.
    pub const fn new() -> Self {
        Self {
            memory: UnsafeCell::new([MaybeUninit::uninit(); N]),
            holes: Locked::new(Holes::EMPTY),
        }
    }

    /// How full the arena is. Holds the lock for a search of the holes for each bit of `N`.
    // `'static`, because the first use stores pointers into the arena.
    pub fn usage(&'static self) -> Usage {
        // SAFETY: `Holes` cannot reach the arena.
        unsafe { self.with(Holes::usage) }
    }

    #[inline]
    fn memory(&self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(NonNull::from(&self.memory).cast(), N)
    }

    /// A call that is given a live block can do without this set-up.
    ///
    /// # Safety
    /// `f` cannot reach the arena.
    #[inline]
    unsafe fn with<T>(&self, f: impl FnOnce(&mut Holes) -> T) -> T {
        // SAFETY: `f` cannot reach the arena. The heap is set up on first use, since the address
        // is not known before. If the arena has moved since, its blocks went with the old place.
        unsafe { self.holes.with(|holes| f(holes.cover(self.memory()))) }
    }
}

impl<const N: usize, L: Lock> Default for StaticArena<N, L> {
    fn default() -> Self {
        Self::new()
    }
}

/// An arena over lent memory. Give contexts `&Arena` to share it.
///
/// Sizes are rounded up to two words. A resize never moves a block: it shrinks by freeing the tail,
/// and grows if the memory above is free. Any two blocks that touch can be joined.
///
/// | call | time under the lock `L` |
/// |---|---|
/// | granting, taking back, shrinking | one walk of the holes |
/// | growing, if no hole below the block could hold the added bytes | at most two walks |
/// | growing otherwise | up to two walks for each bit of the free size, and of each such hole's |
/// | joining | none |
///
/// So the slowest call is a small growth that is refused, above many holes.
///
/// ```
/// use core::mem::MaybeUninit;
/// use memcx::{Root, source::Arena};
///
/// let mut memory = [MaybeUninit::uninit(); 8192];
/// let arena: Arena = Arena::new(&mut memory);
/// let root = Root::new(&arena, "parser")?;
/// # Ok::<(), memcx::AllocError>(())
/// ```
pub struct Arena<'mem, L = DefaultLock> {
    holes: Locked<L, Holes>,
    memory: Memory,
    lent: PhantomData<&'mem mut [MaybeUninit<u8>]>,
}

/// All of an arena's memory, kept outside the lock so that a join need not take it.
struct Memory(NonNull<[u8]>);

// SAFETY: nothing is read or written through it. It only lends its provenance to live blocks.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl<'mem, L: Lock> Arena<'mem, L> {
    /// An arena with all of `memory` free. A region of less than four words may grant nothing.
    pub fn new(memory: &'mem mut [MaybeUninit<u8>]) -> Self {
        let len = memory.len();
        let memory = NonNull::slice_from_raw_parts(NonNull::from(memory).cast(), len);
        // A forgotten root may have left the memory closed to the checking tools.
        poison::open(memory.cast(), len);
        let mut holes = Holes::EMPTY;
        // SAFETY: the memory is lent for as long as the arena lives.
        unsafe { holes.cover(memory) };
        Self { holes: Locked::new(holes), memory: Memory(memory), lent: PhantomData }
    }

    /// How full the arena is. Holds the lock for a search of the holes for each bit of its size.
    pub fn usage(&self) -> Usage {
        // SAFETY: `Holes` cannot reach the arena.
        unsafe { self.with(Holes::usage) }
    }

    #[inline]
    fn memory(&self) -> NonNull<[u8]> {
        self.memory.0
    }

    /// # Safety
    /// `f` cannot reach the arena.
    #[inline]
    unsafe fn with<T>(&self, f: impl FnOnce(&mut Holes) -> T) -> T {
        // SAFETY: `f` cannot reach the arena.
        unsafe { self.holes.with(f) }
    }
}

macro_rules! source {
    ([$($generics:tt)*] $source:ty) => {
        // SAFETY: the heap grants distinct, aligned ranges of memory that does not move with the
        // source and outlives it. It keeps no record of a block, so it takes back any part of one,
        // or two as one.
        unsafe impl<$($generics)* L: Lock> BlockSource for $source {
            #[inline]
            fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
                // SAFETY: `Holes` cannot reach the arena.
                unsafe { self.with(|holes| holes.acquire(layout)) }.ok_or(AllocError::OutOfMemory)
            }

            #[inline]
            unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
                // SAFETY: `Holes` cannot reach the arena, and granted the block with this size.
                unsafe { self.holes.with(|holes| holes.release(block, layout.size())) }
            }

            #[inline]
            unsafe fn resize_within(
                &self,
                block: NonNull<u8>,
                old: Layout,
                bounds: Bounds,
            ) -> Option<NonNull<[u8]>> {
                let (old, new) = (old.size(), arith::round_up(bounds.least, UNIT));
                if new > bounds.most {
                    return None;
                }
                // SAFETY: `Holes` cannot reach the arena, and granted the block with this size.
                // `new` is a layout's size, rounded up, and is not zero.
                let block = unsafe { self.holes.with(|holes| holes.resize(block, old, new, None)) };
                Some(NonNull::slice_from_raw_parts(block?, new))
            }

            #[inline]
            unsafe fn join_blocks(
                &self,
                lower: NonNull<[u8]>,
                upper: NonNull<[u8]>,
            ) -> Option<NonNull<[u8]>> {
                joined(self.memory(), lower, upper)
            }

            fn hints(&self) -> Hints {
                hints(self.memory().len()).with_bounded(true)
            }
        }

        // SAFETY: every block has at least one byte, within this fixed range.
        unsafe impl<$($generics)* L: Lock> Region for $source {
            fn contains(&self, ptr: NonNull<u8>) -> bool {
                arith::is_within(ptr.addr().get(), self.memory().addr().get(), self.memory().len())
            }
        }
    };
}

source!([const N: usize,] &'static StaticArena<N, L>);
source!([] Arena<'_, L>);

/// The requests that `realloc` spends on growing in place while it could still move. A full search
/// of a heap with many holes costs far more than copying a small allocation.
const REALLOC_TRIES: usize = 16;

// No method is inlined, for the reason given on the router's: each touches bytes beside the block.
//
// SAFETY: as for `BlockSource`. The heap does not unwind when it is used rightly.
unsafe impl<const N: usize, L: Lock> GlobalAlloc for StaticArena<N, L> {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `Holes` cannot reach the arena.
        unsafe { self.with(|holes| holes.acquire(layout)) }
            .map_or(ptr::null_mut(), |block| block.as_ptr().cast())
    }

    #[inline(never)]
    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        // SAFETY: `Holes` cannot reach the arena, and granted `ptr` for this layout.
        unsafe {
            self.holes.with(|holes| holes.release(NonNull::new_unchecked(ptr), layout.size()))
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, ptr: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let (old, new) = (layout.size(), arith::round_up(size, UNIT));
        // SAFETY: `Holes` cannot reach the arena, and granted `ptr` for `old` bytes. `realloc` is
        // given a size that is not zero and makes a layout.
        let in_place = |tries| unsafe {
            self.holes.with(|holes| holes.resize(NonNull::new_unchecked(ptr), old, new, tries))
        };
        if let Some(block) = in_place(Some(REALLOC_TRIES)) {
            return block.as_ptr();
        }
        // SAFETY: `realloc` is given a size that is not zero and makes a layout with this alignment.
        let moved = unsafe { self.alloc(Layout::from_size_align_unchecked(size, layout.align())) };
        if moved.is_null() {
            return in_place(None).map_or(ptr::null_mut(), NonNull::as_ptr);
        }
        // SAFETY: only growth can fail in place, so the new block holds all of the old one, which
        // the caller gives up.
        unsafe {
            moved.copy_from_nonoverlapping(ptr, old);
            self.dealloc(ptr, layout);
        }
        moved
    }
}

describe!([const N: usize, L] StaticArena<N, L>, "StaticArena", |_arena| "size": N);
describe!([L] Arena<'_, L>, "Arena", |arena| "size": arena.memory.0.len());

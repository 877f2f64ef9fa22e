//! Sources that cut blocks of any size from one region, with linked_list_allocator.

use super::contract::{BlockSource, Hints};
use super::{Region, Usage};
use crate::base::arith::{self, WORD};
use crate::base::error::AllocError;
use crate::lock::{DefaultLock, Lock, Locked};
use core::alloc::{GlobalAlloc, Layout};
use core::{cell::UnsafeCell, marker::PhantomData, mem::MaybeUninit, ptr, ptr::NonNull};
use linked_list_allocator::Heap;

/// The size of the heap's record of a hole. With the base and every size a multiple of it, no
/// remainder is too small for a record, so the heap never refuses a hole that is large enough.
const UNIT: usize = 2 * WORD;

const _: () = assert!(UNIT <= align_of::<StaticArena<0>>());

/// Invariant: `heap` is empty, or covers whole `UNIT`s of memory that only it hands out.
struct Holes {
    heap: Heap,
    peak: usize,
    grants: u32,
}

impl Holes {
    const EMPTY: Self = Self { heap: Heap::empty(), peak: 0, grants: 0 };

    /// Makes the heap cover `memory`, unless it already does.
    ///
    /// # Safety
    /// `memory` is valid and unused but for this heap's blocks. If the heap covered other memory,
    /// none of those blocks is used again.
    #[inline]
    unsafe fn cover(&mut self, memory: *mut [u8]) -> &mut Self {
        let skip = arith::padding(memory.addr(), UNIT);
        let (base, len) =
            (memory.cast::<u8>().wrapping_add(skip), memory.len().saturating_sub(skip));
        if self.heap.bottom() != base && len >= UNIT {
            // SAFETY: the caller's promise. The heap would panic on less than a `UNIT`.
            unsafe { self.heap.init(base, arith::round_down(len, UNIT)) };
        }
        self
    }

    fn capacity(&self) -> usize {
        self.heap.top().addr() - self.heap.bottom().addr()
    }

    fn take(&mut self, layout: Layout) -> Option<NonNull<[u8]>> {
        let size = rounded(layout.size());
        // The heap adds to a hole's address without a check, which could wrap near the top of the
        // address space. It first sees that the hole has `size` bytes, so only padding can.
        let padding = if layout.align() > UNIT { layout.align() + UNIT } else { 0 };
        if size > self.capacity() || self.heap.top().addr().checked_add(padding).is_none() {
            return None;
        }
        let block = self
            .heap
            .allocate_first_fit(Layout::from_size_align(size, layout.align()).ok()?)
            .ok()?;
        Some(NonNull::slice_from_raw_parts(block, size))
    }

    fn acquire(&mut self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = self.take(layout).ok_or(AllocError::OutOfMemory)?;
        self.peak = self.peak.max(self.heap.used());
        self.grants = self.grants.wrapping_add(1);
        Ok(block)
    }

    /// # Safety
    /// `take` gave the block for a size that rounds as `size` does. It is not used again.
    unsafe fn release(&mut self, block: NonNull<u8>, size: usize) {
        // The caller's pointer may cover only its block, and the heap merges it with others.
        let block = self.heap.bottom().with_addr(block.addr().get());
        // SAFETY: the caller's promise. The heap ignores the alignment.
        unsafe {
            self.heap.deallocate(
                NonNull::new_unchecked(block),
                Layout::from_size_align_unchecked(rounded(size), 1),
            )
        }
    }

    fn usage(&mut self) -> Usage {
        // The heap does not show its holes, so search for the largest request that succeeds.
        let (mut fits, mut most) = (0, (self.capacity() - self.heap.used()) / UNIT);
        while fits < most {
            let units = most - (most - fits) / 2;
            match Layout::from_size_align(units * UNIT, 1).ok().and_then(|layout| self.take(layout))
            {
                Some(block) => {
                    // SAFETY: the block was just taken.
                    unsafe { self.release(block.cast(), block.len()) };
                    fits = units;
                }
                None => most = units - 1,
            }
        }
        Usage {
            capacity: self.capacity(),
            used: self.heap.used(),
            peak: self.peak,
            largest_free: fits * UNIT,
            grants: self.grants,
        }
    }
}

fn rounded(size: usize) -> usize {
    arith::round_up(size.max(1), UNIT)
}

/// About a 64th of the arena, so that many contexts fit, but enough for a useful keeper.
fn hints(len: usize) -> Hints {
    let least = if WORD >= 8 { 1024 } else { 256 };
    let size: usize = 1 << (len / 64).clamp(least, 8192).ilog2();
    Hints::new().with_block_size(size.min(len.saturating_sub(2 * UNIT)))
}

/// An arena of `N` bytes, for a `static`. The source is `&'static StaticArena`.
///
/// It lies in `.bss`, so it takes no flash and needs no set-up. It is also a [`GlobalAlloc`], so
/// that one region can serve both contexts and the `alloc` crate.
///
/// Granting and taking back a block are linear in the number of holes, under the lock `L`.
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
        self.with(Holes::usage)
    }

    /// `f` is a method of `Holes`.
    #[inline]
    fn with<T>(&self, f: impl FnOnce(&mut Holes) -> T) -> T {
        // SAFETY: `f` cannot reach the arena. The heap is set up on first use, since the address
        // is not known before. If the arena has moved since, its blocks went with the old place.
        unsafe {
            self.holes.with(|holes| {
                f(holes.cover(ptr::slice_from_raw_parts_mut(self.memory.get().cast(), N)))
            })
        }
    }
}

impl<const N: usize, L: Lock> Default for StaticArena<N, L> {
    fn default() -> Self {
        Self::new()
    }
}

/// An arena over lent memory. Give contexts `&Arena` to share it.
///
/// Granting and taking back a block are linear in the number of holes, under the lock `L`.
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
    base: usize,
    len: usize,
    memory: PhantomData<&'mem mut [MaybeUninit<u8>]>,
}

impl<'mem, L: Lock> Arena<'mem, L> {
    /// An arena with all of `memory` free. A region of less than four words may grant nothing.
    pub fn new(memory: &'mem mut [MaybeUninit<u8>]) -> Self {
        let (len, base, mut holes) = (memory.len(), memory.as_mut_ptr(), Holes::EMPTY);
        // SAFETY: the memory is lent for as long as the arena lives.
        unsafe { holes.cover(ptr::slice_from_raw_parts_mut(base.cast(), len)) };
        Self { holes: Locked::new(holes), base: base.addr(), len, memory: PhantomData }
    }

    /// How full the arena is. Holds the lock for a search of the holes for each bit of its size.
    pub fn usage(&self) -> Usage {
        self.with(Holes::usage)
    }

    /// `f` is a method of `Holes`.
    #[inline]
    fn with<T>(&self, f: impl FnOnce(&mut Holes) -> T) -> T {
        // SAFETY: `f` cannot reach the arena.
        unsafe { self.holes.with(f) }
    }
}

macro_rules! source {
    ([$($generics:tt)*] $source:ty, |$this:ident| $extent:expr) => {
        // SAFETY: the heap grants distinct, aligned ranges of memory that does not move with the
        // source and outlives it.
        unsafe impl<$($generics)* L: Lock> BlockSource for $source {
            fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
                self.with(|holes| holes.acquire(layout))
            }

            unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
                // SAFETY: the caller's promise.
                self.with(|holes| unsafe { holes.release(block, layout.size()) })
            }

            fn hints(&self) -> Hints {
                let $this = self;
                hints($extent.1)
            }
        }

        // SAFETY: every block has at least one byte, within this fixed range.
        unsafe impl<$($generics)* L: Lock> Region for $source {
            fn contains(&self, ptr: NonNull<u8>) -> bool {
                let $this = self;
                let (base, len) = $extent;
                arith::is_within(ptr.addr().get(), base, len)
            }
        }
    };
}

source!([const N: usize,] &'static StaticArena<N, L>, |arena| (arena.memory.get().addr(), N));
source!([] Arena<'_, L>, |arena| (arena.base, arena.len));

// SAFETY: as for `BlockSource`. The heap does not unwind when it is used rightly.
unsafe impl<const N: usize, L: Lock> GlobalAlloc for StaticArena<N, L> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.with(|holes| holes.acquire(layout))
            .map_or(ptr::null_mut(), |block| block.as_ptr().cast())
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise: `alloc` gave `ptr` for this layout.
        self.with(|holes| unsafe { holes.release(NonNull::new_unchecked(ptr), layout.size()) })
    }
}

describe!([const N: usize, L] StaticArena<N, L>, "StaticArena", |_arena| "size": N);
describe!([L] Arena<'_, L>, "Arena", |arena| "size": arena.len);

//! Sources that cut blocks of any size from one region, in bounded time.

mod engine;

use super::contract::{BlockSource, Bounds, Hints};
use super::{Region, Request, Usage};
use crate::base::arith::{self, GRAIN, WORD};
use crate::base::{error::AllocError, poison};
use crate::lock::{DefaultLock, Lock, Locked};
use core::alloc::{GlobalAlloc, Layout};
use core::{
    cell::Cell, cell::UnsafeCell, fmt, marker::PhantomData, mem::MaybeUninit, ptr, ptr::NonNull,
};
use engine::Engine;

/// The usual size of a block, which leaves a word for its tag. Larger blocks take fewer calls and
/// more RAM. A 16-bit target has the size of a 32-bit one, since its chunks are hardly smaller.
const BLOCK_SIZE: usize = if WORD >= 8 { 576 } else { 288 } - WORD;

/// An arena of `N` bytes, for a `static`. The source is `&'static StaticArena`.
///
/// It lies in `.bss`, so it takes no flash and needs no set-up. It grants and resizes blocks as an
/// [`Arena`] does.
///
/// It is also a [`GlobalAlloc`], so that one region can serve both contexts and the `alloc` crate.
/// `realloc` never fails to shrink. It grows in place if the memory above is free, and else moves
/// the bytes, outside the lock. Miri's aliasing models reject it as the `#[global_allocator]`,
/// since it writes into a block while the `Box` that frees it is still protected. Under Miri, use
/// it only as a source or by direct calls.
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
    engine: Locked<L, Engine>,
}

// SAFETY: the lock guards the table, the tags and the runs, and each block has one user.
unsafe impl<const N: usize, L: Lock + Sync> Sync for StaticArena<N, L> {}

impl<const N: usize, L: Lock> StaticArena<N, L> {
    /// An arena with all its memory free.
    pub const fn new() -> Self {
        Self {
            memory: UnsafeCell::new([MaybeUninit::uninit(); N]),
            engine: Locked::new(Engine::EMPTY),
        }
    }

    /// How full the arena is.
    // `'static`, because the first use stores pointers into the arena.
    pub fn usage(&'static self) -> Usage {
        // SAFETY: the closure cannot reach the arena.
        unsafe { self.with_open(|engine| engine.usage(N)) }
    }

    #[inline]
    fn memory(&self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(NonNull::from(&self.memory).cast(), N)
    }

    /// Runs `work` under the lock. The arena is opened on first use, since its address is not known
    /// before. A call that is given a live block can do without this.
    ///
    /// # Safety
    /// `work` cannot reach the arena.
    #[inline(always)]
    unsafe fn with_open<T>(&self, work: impl FnOnce(&mut Engine) -> T) -> T {
        let open_and_work = |engine: &mut Engine| {
            if !engine.is_at(self.memory().cast()) {
                // SAFETY: the memory is aligned. If the arena has moved, its blocks went with the
                // old place.
                unsafe { engine.open(self.memory()) };
            }
            work(engine)
        };
        // SAFETY: neither step can reach the arena.
        unsafe { self.engine.with(open_and_work) }
    }

    #[cfg_attr(not(memcx_small), inline(always))]
    fn grant(&self, request: &Request) -> Option<NonNull<[u8]>> {
        // SAFETY: the closure cannot reach the arena.
        unsafe { self.with_open(|engine| engine.acquire(request)) }
    }
}

impl<const N: usize, L: Lock> Default for StaticArena<N, L> {
    fn default() -> Self {
        Self::new()
    }
}

/// An arena over lent memory. Give contexts `&Arena` to share it.
///
/// Every call holds the lock `L` for a bounded number of steps. Free neighbours merge at once, and
/// a block comes from about the shortest free run that holds it. A resize never moves a block: it
/// shrinks by freeing the tail, and grows if the memory above is free.
///
/// A block takes its size and one byte, rounded up to 8. A table at the start of the memory takes
/// about 30 words. [`FirstFit`](super::FirstFit) has neither cost, and no bound on its time.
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
    engine: Locked<L, Engine>,
    /// The address and the length of the memory, from its first aligned byte on. The engine's lock
    /// guards it, and it changes only while the length is zero.
    extent: Cell<(usize, usize)>,
    lent: PhantomData<&'mem mut [MaybeUninit<u8>]>,
}

// SAFETY: the lock guards the engine and the extent.
unsafe impl<L: Lock + Sync> Sync for Arena<'_, L> {}

/// The part of some memory that an engine can use, which is aligned unless it is empty.
fn aligned(memory: &mut [MaybeUninit<u8>]) -> NonNull<[u8]> {
    let skip = arith::padding(memory.as_ptr().addr(), GRAIN);
    let memory = memory.get_mut(skip..).unwrap_or_default();
    let (len, start) = (memory.len(), NonNull::from(memory).cast::<u8>());
    // A forgotten root may have left the memory closed to the checking tools.
    poison::open(start, len);
    NonNull::slice_from_raw_parts(start, len)
}

impl<L: Lock> Arena<'static, L> {
    /// An arena for a `static`, which refuses every request until [`init`](Self::init).
    ///
    /// ```
    /// use core::mem::MaybeUninit;
    /// use memcx::{Config, SharedContext, source::Arena};
    ///
    /// static RAM: Arena = Arena::empty();
    /// static SYSTEM: SharedContext = SharedContext::new(&RAM, Config::alloc_set("system"));
    ///
    /// RAM.init(vec![MaybeUninit::uninit(); 8192].leak())?; // or a region from the linker script
    /// SYSTEM.init()?;
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub const fn empty() -> Self {
        Self { engine: Locked::new(Engine::EMPTY), extent: Cell::new((0, 0)), lent: PhantomData }
    }

    /// Gives an empty arena its memory.
    ///
    /// # Errors
    /// [`AlreadyInitialized`](AllocError::AlreadyInitialized), or
    /// [`RegionTooSmall`](AllocError::RegionTooSmall) if there is no room for the table and a block.
    /// The arena stays as it was.
    pub fn init(&self, memory: &'static mut [MaybeUninit<u8>]) -> Result<(), AllocError> {
        let memory = aligned(memory);
        let open = |engine: &mut Engine| {
            if self.extent.get().1 != 0 {
                return Err(AllocError::AlreadyInitialized);
            }
            if engine::capacity(memory.len()) == 0 {
                return Err(AllocError::RegionTooSmall);
            }
            self.extent.set((memory.addr().get(), memory.len()));
            // SAFETY: the memory is aligned, and is given for good. The engine has granted nothing.
            unsafe { engine.open(memory) };
            Ok(())
        };
        // SAFETY: the closure does not come back to the engine.
        unsafe { self.engine.with(open) }
    }
}

impl<'mem, L: Lock> Arena<'mem, L> {
    /// An arena with all of `memory` free. A region that is too small for the table grants nothing.
    pub fn new(memory: &'mem mut [MaybeUninit<u8>]) -> Self {
        let (memory, mut engine) = (aligned(memory), Engine::EMPTY);
        // SAFETY: the memory is aligned unless it is empty, and is lent for as long as the arena
        // lives.
        unsafe { engine.open(memory) };
        let extent = Cell::new((memory.addr().get(), memory.len()));
        Self { engine: Locked::new(engine), extent, lent: PhantomData }
    }

    /// How full the arena is.
    pub fn usage(&self) -> Usage {
        // SAFETY: the closure does not come back to the engine.
        unsafe { self.engine.with(|engine| engine.usage(self.extent.get().1)) }
    }

    fn extent(&self) -> (usize, usize) {
        // SAFETY: the closure does not come back to the engine.
        unsafe { self.engine.with(|_| self.extent.get()) }
    }

    #[cfg_attr(not(memcx_small), inline(always))]
    fn grant(&self, request: &Request) -> Option<NonNull<[u8]>> {
        // SAFETY: the closure cannot reach the arena.
        unsafe { self.engine.with(|engine| engine.acquire(request)) }
    }
}

macro_rules! source {
    ([$($generics:tt)*] $source:ty) => {
        // SAFETY: the engine grants distinct, aligned ranges of memory that does not move with the
        // source and outlives it. None of its tags is within a block.
        unsafe impl<$($generics)* L: Lock> BlockSource for $source {
            #[inline]
            fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
                self.acquire_within(Request::new(layout))
            }

            #[inline(always)]
            fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
                self.grant(&request).ok_or(AllocError::OutOfMemory)
            }

            #[cfg_attr(not(memcx_small), inline(always))]
            unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
                // SAFETY: the closure cannot reach the arena, whose engine granted the block.
                unsafe { self.engine.with(|engine| engine.release(block, layout)) }
            }

            #[inline(always)]
            unsafe fn resize_within(
                &self,
                block: NonNull<u8>,
                old: Layout,
                bounds: Bounds,
            ) -> Option<NonNull<[u8]>> {
                if bounds.least > bounds.most {
                    return None;
                }
                // SAFETY: the closure cannot reach the arena, whose engine granted the block.
                unsafe { self.engine.with(|engine| engine.resize(block, old, bounds.least)) }
            }

            #[inline]
            fn hints(&self) -> Hints {
                Hints::new().with_block_size(BLOCK_SIZE).with_bounded(true)
            }
        }
    };
}

source!([const N: usize,] &'static StaticArena<N, L>);
source!([] Arena<'_, L>);

// SAFETY: every block has at least its tag within this fixed range.
unsafe impl<const N: usize, L: Lock> Region for &'static StaticArena<N, L> {
    fn contains(&self, ptr: NonNull<u8>) -> bool {
        arith::is_within(ptr.addr().get(), self.memory().addr().get(), N)
    }
}

// SAFETY: every block has at least its tag within this range, which changes only from nothing to
// memory that is given for good.
unsafe impl<L: Lock> Region for Arena<'_, L> {
    fn contains(&self, ptr: NonNull<u8>) -> bool {
        let (start, len) = self.extent();
        arith::is_within(ptr.addr().get(), start, len)
    }
}

// No method is inlined, for the reason given on the router's: each touches bytes beside the block.
//
// SAFETY: as for `BlockSource`. A plain request is granted exactly its size, so the caller's layout
// is the block's.
unsafe impl<const N: usize, L: Lock> GlobalAlloc for StaticArena<N, L> {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.grant(&Request::new(layout)).map_or(ptr::null_mut(), |block| block.as_ptr().cast())
    }

    #[inline(never)]
    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        // SAFETY: the closure cannot reach the arena, whose engine granted `ptr` for this layout.
        unsafe { self.engine.with(|engine| engine.release(NonNull::new_unchecked(ptr), layout)) }
    }

    #[inline(never)]
    unsafe fn realloc(&self, ptr: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the closure cannot reach the arena, whose engine granted `ptr` for this layout.
        let resized = unsafe {
            self.engine.with(|engine| engine.resize(NonNull::new_unchecked(ptr), layout, size))
        };
        if let Some(block) = resized {
            return block.as_ptr().cast();
        }
        // SAFETY: `realloc` is given a size that is not zero and makes a layout with this
        // alignment.
        let moved = unsafe { self.alloc(Layout::from_size_align_unchecked(size, layout.align())) };
        if !moved.is_null() {
            // SAFETY: only growth can fail in place, so the new block holds all of the old one,
            // which the caller gives up.
            unsafe {
                moved.copy_from_nonoverlapping(ptr, layout.size());
                self.dealloc(ptr, layout);
            }
        }
        moved
    }
}

describe!([const N: usize, L] StaticArena<N, L>, "StaticArena", |_arena| "size": N);

impl<L: Lock> fmt::Debug for Arena<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arena").field("size", &self.extent().1).finish_non_exhaustive()
    }
}

/// A logger takes its own critical section first, so this reads nothing that needs the lock.
#[cfg(feature = "defmt")]
impl<L> defmt::Format for Arena<'_, L> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Arena");
    }
}

//! Small chunks that were freed lately, kept unmerged for the next request of their size.
//!
//! To its neighbours a cached chunk is still used. Skipping the merge and the later split halves the
//! instructions of most programs.

use crate::base::arith::{GRAIN, last_byte};
use crate::base::list::FreeList;
use core::{alloc::Layout, cell::Cell, ptr::NonNull};

pub const LISTS: usize = 13;

/// The largest size that is cached, which with its tag fills a chunk of the last list.
pub const SIZE_MAX: usize = LISTS * GRAIN - 1;

/// The most that the cached chunks may weigh. Half as much costs an interpreter that collects its
/// garbage in bursts about an eighth more instructions.
const WEIGHT_MAX: usize = 1024;

/// The most once the source has run short. Cached chunks keep runs apart, and a refusal must first
/// merge them all. Beside a fixed 512, a churn in nearly full memory fails about half as often, and
/// its worst call takes a third as long.
const WEIGHT_TIGHT: usize = 128;

const LIGHTEST: usize = 4;

/// A chunk weighs its grains and three more. So the weight bounds both the memory in the cache and
/// the number of chunks, which is what it takes time to merge.
#[inline(always)]
pub const fn weight(size: usize) -> usize {
    (size + LIGHTEST * GRAIN) / GRAIN
}

/// The list for a size. It is found from the weight, so that one shift gives both.
#[inline(always)]
const fn list_for(size: usize) -> usize {
    weight(size) - LIGHTEST
}

/// Invariant: a chunk on the list `n` is a used one with the stride for `n * GRAIN` bytes, whose
/// payload nobody has. All zeros make a cache that takes no chunk yet.
#[repr(C)]
pub struct Cache {
    lists: [FreeList; LISTS],
    /// How much more weight it takes.
    room: Cell<usize>,
    capacity: Cell<usize>,
    /// It keeps its full capacity while the context has fewer spare bytes than this.
    calm: Cell<usize>,
    /// What `tighten` has taken off `WEIGHT_MAX`.
    cut: Cell<usize>,
}

impl Cache {
    /// A chunk with a larger alignment may have a block of its own, which is far more than it would
    /// weigh.
    #[inline(always)]
    pub fn covers(layout: Layout) -> bool {
        layout.align() <= GRAIN && last_byte(layout.size()) < SIZE_MAX
    }

    /// Takes a chunk for `size` bytes.
    #[inline(always)]
    pub fn pop(&self, size: usize) -> Option<NonNull<u8>> {
        let chunk = self.lists.get(list_for(size))?.pop()?;
        self.room.set(self.room.get() + weight(size));
        Some(chunk)
    }

    /// Keeps a chunk if there is room, and says whether there was.
    ///
    /// # Safety
    /// The chunk was allocated for `size` bytes. If it is kept, it is not used again.
    #[inline(always)]
    pub unsafe fn push(&self, chunk: NonNull<u8>, size: usize) -> bool {
        let (Some(list), Some(room)) =
            (self.lists.get(list_for(size)), self.room.get().checked_sub(weight(size)))
        else {
            return false;
        };
        self.room.set(room);
        // SAFETY: the chunk is given up, and has a word before its tag.
        unsafe { list.push(chunk) };
        true
    }

    /// What the cached chunks weigh.
    #[inline(always)]
    pub fn load(&self) -> usize {
        self.capacity.get() - self.room.get()
    }

    /// Whether `share` would change nothing, as long as the allowance has not fallen.
    #[inline(always)]
    pub fn is_calm(&self, spare: usize) -> bool {
        spare < self.calm.get()
    }

    /// Takes what the `spare` bytes leave of an `allowance`. Fails if it has more than that already.
    #[inline(always)]
    pub fn share(&self, allowance: usize, spare: usize) -> bool {
        let most = WEIGHT_MAX - self.cut.get();
        let capacity = (allowance.saturating_sub(spare) / GRAIN).min(most);
        let Some(room) = capacity.checked_sub(self.load()) else { return false };
        self.room.set(room);
        self.capacity.set(capacity);
        self.calm.set(allowance.saturating_sub(most * GRAIN));
        true
    }

    /// Keeps the cache small from now on. It takes nothing more until the next `share`.
    #[inline(always)]
    pub fn tighten(&self) {
        self.cut.set(WEIGHT_MAX - WEIGHT_TIGHT);
        self.capacity.set(self.load());
        self.room.set(0);
        self.stir();
    }

    pub fn is_tight(&self) -> bool {
        self.cut.get() != 0
    }

    /// Says that the allowance may have fallen.
    #[inline(always)]
    pub fn stir(&self) {
        self.calm.set(0);
    }

    /// Each list, with a size that its chunks were allocated for.
    pub fn lists(&self) -> impl Iterator<Item = (&FreeList, usize)> {
        self.lists.iter().zip((0..).step_by(GRAIN))
    }
}

//! The word after each allocation, which says who has it.
//!
//! ```text
//! | the user's bytes, up to a whole word | owner | [size] |
//! ```
//!
//! In front, that word would cost a whole step of alignment. Only an allocation that the router
//! wipes has the size, which is what its owner granted.

use crate::base::arith::{WORD, round_up};
use crate::lock::Lock;
use crate::raw::scrub::wipe;
use crate::shared::context::SharedContext;
use core::{alloc::Layout, ptr};

/// A context, or `None` for the router's heap.
pub(super) type Owner<L> = Option<&'static SharedContext<L>>;

/// Added to the owner's address in an allocation that the router wipes.
const ROUTER_WIPES: usize = 1;

/// All that the router knows of an allocation.
pub(super) struct Record<L: Lock + 'static> {
    pub owner: Owner<L>,
    /// It has bytes from under `WIPE`, and its owner would not wipe them.
    pub router_wipes: bool,
    /// As the owner knows it.
    pub layout: Layout,
}

/// A user's layout, with room for the owner.
///
/// Invariant: the size and the alignment are whole words, and a word more would be a layout too.
#[derive(Clone, Copy)]
pub(super) struct Signed(Layout);

impl Signed {
    #[inline(always)]
    pub fn new(layout: Layout) -> Option<Self> {
        let longest = round_up(layout.size(), WORD) + 2 * WORD;
        Layout::from_size_align(longest, layout.align().max(WORD)).ok()?;
        // SAFETY: the layout has just passed.
        Some(unsafe { Self::again(layout) })
    }

    /// # Safety
    /// `new` accepts this layout.
    #[inline(always)]
    pub unsafe fn again(layout: Layout) -> Self {
        let (size, align) = (round_up(layout.size(), WORD) + WORD, layout.align().max(WORD));
        // SAFETY: `new` makes a longer layout with this alignment.
        Self(unsafe { Layout::from_size_align_unchecked(size, align) })
    }

    /// The record of a new allocation.
    #[inline(always)]
    pub fn record<L: Lock>(self, owner: Owner<L>, router_wipes: bool) -> Record<L> {
        let size = self.0.size() + if router_wipes { WORD } else { 0 };
        // SAFETY: by the invariant, either size makes a layout.
        let layout = unsafe { Layout::from_size_align_unchecked(size, self.0.align()) };
        Record { owner, router_wipes, layout }
    }

    /// Writes the record after the user's bytes, unless `start` is null. Returns `start`.
    ///
    /// # Safety
    /// `start` is null, or is the allocation of the record. That is from `record` of this layout,
    /// or of a longer one with this alignment.
    #[inline(always)]
    pub unsafe fn sign<L: Lock>(self, start: *mut u8, record: &Record<L>) -> *mut u8 {
        const { assert!(align_of::<SharedContext<L>>() > ROUTER_WIPES) };
        if !start.is_null() {
            let owner = record.owner.map_or(ptr::null(), ptr::from_ref);
            let word = self.owner_word(start);
            // SAFETY: the word is within the allocation, and aligned.
            unsafe { word.write(owner.map_addr(|addr| addr | usize::from(record.router_wipes))) };
            if record.router_wipes {
                // SAFETY: such an allocation has one more word.
                unsafe { word.add(1).cast::<usize>().write(record.layout.size()) };
            }
        }
        start
    }

    /// # Safety
    /// `start` is a live allocation, which `sign::<L>` has last signed with this layout.
    #[inline(always)]
    pub unsafe fn read<L: Lock>(self, start: *mut u8) -> Record<L> {
        let word = self.owner_word::<L>(start);
        // SAFETY: `sign` wrote the word, which is past what the user has.
        let owner = unsafe { word.read() };
        let router_wipes = owner.addr() & ROUTER_WIPES != 0;
        // SAFETY: without the mark, it is null or from a `&'static`.
        let owner = unsafe { owner.map_addr(|addr| addr & !ROUTER_WIPES).as_ref() };
        let mut layout = self.0;
        if router_wipes {
            // SAFETY: `sign` wrote the next word too, from a layout with this alignment.
            layout = unsafe {
                Layout::from_size_align_unchecked(
                    word.add(1).cast::<usize>().read(),
                    layout.align(),
                )
            };
        }
        Record { owner, router_wipes, layout }
    }

    #[inline(always)]
    fn owner_word<L: Lock>(self, start: *mut u8) -> *mut *const SharedContext<L> {
        start.wrapping_add(self.0.size() - WORD).cast()
    }
}

impl<L: Lock> Record<L> {
    /// Zeroes the allocation from the byte `from` on, which includes the record.
    ///
    /// # Safety
    /// `start` is the allocation of this record. It has `from` bytes, and the rest is given up.
    #[inline(always)]
    pub unsafe fn wipe(&self, start: *mut u8, from: usize) {
        // SAFETY: the bytes are within a live allocation, and are given up.
        unsafe { wipe(ptr::NonNull::new_unchecked(start.add(from)), self.layout.size() - from) }
    }
}

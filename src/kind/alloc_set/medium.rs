//! The free lists of the classes above `SMALL_MAX`.
//!
//! They are cut from a block when a context first needs them. In the header they would take much
//! of a small keeper from every context.

use crate::base::arith::{GRAIN, MEDIUM_CLASSES, MediumClass, SMALL_MAX, last_byte, round_up};
use crate::base::fault::Fault;
use crate::base::list::FreeList;
use crate::base::poison;
use crate::raw::audit::Audit;
use core::cell::{Cell, UnsafeCell};
use core::{mem::MaybeUninit, ptr::NonNull};

/// Invariant: a list is initialised, and not empty, exactly when its bit is set in `occupied`.
pub struct Medium {
    occupied: Cell<u32>,
    lists: [UnsafeCell<MaybeUninit<FreeList>>; MEDIUM_CLASSES],
}

impl Medium {
    pub const SIZE: usize = round_up(size_of::<Self>(), GRAIN);

    /// # Safety
    /// `memory` is `SIZE` unused bytes, aligned to `GRAIN`.
    #[inline(always)]
    pub unsafe fn new(memory: NonNull<u8>) -> NonNull<Self> {
        poison::open(memory, Self::SIZE);
        let this = memory.cast::<Self>();
        // SAFETY: the caller's promise. The lists need no value.
        unsafe { (&raw mut (*this.as_ptr()).occupied).write(Cell::new(0)) };
        this
    }

    #[inline(always)]
    pub fn has(&self, class: MediumClass) -> bool {
        self.occupied.get() >> class.index & 1 != 0
    }

    #[inline(always)]
    fn list(&self, class: MediumClass) -> Option<&FreeList> {
        let list = self.lists.get(class.index).filter(|_| self.has(class))?;
        // SAFETY: the invariant.
        Some(unsafe { (*list.get()).assume_init_ref() })
    }

    /// # Safety
    /// `chunk` has the class's size, and is unused until it is popped.
    #[inline(always)]
    pub unsafe fn push(&self, class: MediumClass, chunk: NonNull<u8>) {
        let Some(list) = self.lists.get(class.index) else { return };
        // SAFETY: nothing borrows a list whose bit is clear, and after the write it is
        // initialised. The chunk is the caller's promise.
        unsafe {
            if !self.has(class) {
                list.get().write(MaybeUninit::new(FreeList::new()));
            }
            (*list.get()).assume_init_ref().push(chunk);
        }
        self.occupied.update(|bits| bits | 1 << class.index);
    }

    #[inline(always)]
    pub fn pop(&self, class: MediumClass) -> Option<NonNull<u8>> {
        let list = self.list(class)?;
        let chunk = list.pop();
        if list.is_empty() {
            self.occupied.update(|bits| bits & !(1 << class.index));
        }
        chunk
    }

    /// The smallest class that has a free chunk and holds `size`, itself a class's size.
    #[inline]
    pub fn smallest_for(&self, size: usize) -> Option<MediumClass> {
        let from = if size <= SMALL_MAX { 0 } else { MediumClass::of(last_byte(size)).index };
        let larger = core::num::NonZero::new(self.occupied.get() >> from)?;
        Some(MediumClass::at(from + larger.trailing_zeros() as usize))
    }

    pub fn survey(&self, audit: &mut Audit<'_>) -> Result<usize, Fault> {
        (0..MEDIUM_CLASSES).map(MediumClass::at).try_fold(0, |free, class| {
            Ok(free + self.list(class).map_or(Ok(0), |list| audit.free_list(list, class.size))?)
        })
    }
}

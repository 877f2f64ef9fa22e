//! The classes above `SMALL_MAX`, and their free lists.
//!
//! The lists are cut from a block when a context first needs them. In the header they would take
//! much of a small keeper from every context.

use super::survey_list;
use crate::base::arith::{GRAIN, SMALL_MAX, last_byte, round_up};
use crate::base::fault::Fault;
use crate::base::list::FreeList;
use crate::base::poison;
use crate::raw::audit::Audit;
use core::cell::{Cell, UnsafeCell};
use core::{mem::MaybeUninit, ptr::NonNull};

/// Sizes above `SMALL_MAX` and up to this have four classes for each doubling.
pub const MEDIUM_MAX: usize = 8192;

const MEDIUM_CLASSES: usize = 4 * (MEDIUM_MAX / SMALL_MAX).ilog2() as usize;

/// Every class is a multiple of this.
const STEP: usize = SMALL_MAX / 4;

const SIZES: [u16; MEDIUM_CLASSES] = {
    let (mut sizes, mut index) = ([0; MEDIUM_CLASSES], 0);
    while index < MEDIUM_CLASSES {
        sizes[index] = (((index % 4 + 5) * STEP) << (index / 4)) as u16;
        index += 1;
    }
    sizes
};

/// The class for each `STEP` of size. Two loads take a third of the instructions of the arithmetic.
const INDICES: [u8; MEDIUM_MAX / STEP] = {
    let (mut indices, mut step, mut index) = ([0; MEDIUM_MAX / STEP], 0, 0);
    while step < indices.len() {
        if step * STEP == SIZES[index] as usize {
            index += 1;
        }
        indices[step] = index as u8;
        step += 1;
    }
    indices
};

/// Invariant: `index` is below `MEDIUM_CLASSES`, and `size` is that class's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MediumClass {
    index: usize,
    size: usize,
}

impl MediumClass {
    /// The smallest class that holds `size` bytes, unless that is small or above `MEDIUM_MAX`.
    #[inline(always)]
    pub fn of(size: usize) -> Option<Self> {
        let last = Some(last_byte(size)).filter(|last| (SMALL_MAX..MEDIUM_MAX).contains(last))?;
        let index = usize::from(INDICES[last / STEP]);
        // SAFETY: the table holds only indices of classes.
        unsafe { core::hint::assert_unchecked(index < MEDIUM_CLASSES) };
        Some(Self { index, size: usize::from(SIZES[index]) })
    }

    fn all() -> impl Iterator<Item = Self> {
        SIZES.iter().enumerate().map(|(index, &size)| Self { index, size: size.into() })
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.size
    }
}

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
        // SAFETY: the memory is unused and large enough. The lists need no value.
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
        // SAFETY: a list whose bit is set is initialised.
        Some(unsafe { (*list.get()).assume_init_ref() })
    }

    /// # Safety
    /// `chunk` has the class's size, and is unused until it is popped.
    #[inline(always)]
    pub unsafe fn push(&self, class: MediumClass, chunk: NonNull<u8>) {
        let Some(list) = self.lists.get(class.index) else { return };
        // SAFETY: nothing borrows a list whose bit is clear, and after the write it is
        // initialised. The chunk is unused, and larger than a word.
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

    /// The smallest class that has a free chunk of at least `size` bytes.
    #[inline]
    pub fn smallest_for(&self, size: usize) -> Option<MediumClass> {
        let from = if size <= SMALL_MAX { 0 } else { MediumClass::of(size)?.index };
        let larger = core::num::NonZero::new(self.occupied.get() >> from)?;
        MediumClass::all().nth(from + larger.trailing_zeros() as usize)
    }

    /// Shows `keep` each free chunk with its size, and drops those that it refuses.
    pub fn retain(&self, mut keep: impl FnMut(NonNull<u8>, usize) -> bool) {
        for class in MediumClass::all() {
            let Some(list) = self.list(class) else { continue };
            list.retain(|chunk| keep(chunk, class.size));
            if list.is_empty() {
                self.occupied.update(|bits| bits & !(1 << class.index));
            }
        }
    }

    pub fn survey(&self, audit: &mut Audit<'_>) -> Result<usize, Fault> {
        MediumClass::all().try_fold(0, |free, class| {
            Ok(free
                + self.list(class).map_or(Ok(0), |list| survey_list(list, class.size, audit))?)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_gets_the_smallest_class_that_holds_it() {
        for size in 0..=MEDIUM_MAX + 1 {
            let smallest = MediumClass::all().find(|class| class.size >= size);
            assert_eq!(MediumClass::of(size), smallest.filter(|_| size > SMALL_MAX));
        }
        assert!(MediumClass::all().all(|class| class.size.is_multiple_of(GRAIN)));
    }
}

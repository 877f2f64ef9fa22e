//! A context's flags, kind and count of refusals, packed into one word beside its id.
//!
//! The packing lets creation, reset and delete choose their fast path with one test.

use crate::base::error::AllocError;
use crate::base::flags::Flags;
use core::cell::Cell;

bitflags::bitflags! {
    /// The facts about a context that take one bit each.
    #[derive(Clone, Copy)]
    pub struct Marks: u32 {
        const NO_GROW = Flags::NO_GROW.bits();
        const WIPE = Flags::WIPE.bits();
        /// The context cuts its chunks with the engine, whatever its kind.
        const MERGES = 1 << 4;
        /// Since the last reset there has been a child, a callback, or a block beside the keeper.
        const NEEDS_TEARDOWN = 1 << 5;
        /// The context has, or has had, a limit on it or above it.
        const LIMITED = 1 << 6;
        /// The source is stored in this context's keeper.
        const OWNS_SOURCE = 1 << 7;
        const HAS_ID = 1 << 8;
        /// A child needs more from the source's hints than the sizes of its blocks.
        const CHILD_NEEDS_SLOW_CREATE = 1 << 9;
    }
}

/// How many kinds a tag can tell apart.
pub const TAGS: u32 = 4;

/// The tag lies between the flags and the other marks. The count of refusals takes the rest of the
/// word.
const ONE_TAG: u32 = 1 << 2;
const ONE_REFUSAL: u32 = 1 << 10;

const _: () = assert!(Marks::all().bits() ^ (ONE_TAG * (TAGS - 1)) == ONE_REFUSAL - 1);

/// What a `Status` starts from.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct InitialStatus {
    id: u32,
    word: u32,
}

impl InitialStatus {
    pub const fn new(tag: u32) -> Self {
        Self { id: 0, word: tag % TAGS * ONE_TAG }
    }

    pub const fn with_id(self, id: u32) -> Self {
        Self { id, ..self.with(Marks::HAS_ID) }
    }

    pub const fn with_flags(self, flags: Flags) -> Self {
        let all = Flags::all().bits();
        Self { word: self.word & !all | flags.bits() & all, ..self }
    }

    #[inline(always)]
    pub const fn with(self, marks: Marks) -> Self {
        Self { word: self.word | marks.bits(), ..self }
    }

    #[inline(always)]
    pub const fn has(self, marks: Marks) -> bool {
        self.word & marks.bits() != 0
    }

    pub const fn without(self, marks: Marks) -> Self {
        Self { word: self.word & !marks.bits(), ..self }
    }

    #[inline(always)]
    pub fn status(self) -> Status {
        Status { id: self.id, word: Cell::new(self.word) }
    }
}

/// Invariant: the id, the tag, `MERGES`, `OWNS_SOURCE` and `CHILD_NEEDS_SLOW_CREATE` never change,
/// and `NEEDS_TEARDOWN` is cleared only when it is false.
#[repr(C)]
pub struct Status {
    id: u32,
    word: Cell<u32>,
}

impl Status {
    /// Whether any of `marks` is set.
    #[inline(always)]
    pub fn any(&self, marks: Marks) -> bool {
        self.word.get() & marks.bits() != 0
    }

    #[inline]
    pub fn tag(&self) -> u32 {
        self.word.get() / ONE_TAG % TAGS
    }

    #[inline]
    pub fn id(&self) -> Option<u32> {
        self.any(Marks::HAS_ID).then_some(self.id)
    }

    #[inline(always)]
    pub fn flags(&self) -> Flags {
        Flags::from_bits_truncate(self.word.get())
    }

    #[inline]
    pub fn set_flags(&self, flags: Flags) {
        self.word.set(InitialStatus { id: 0, word: self.word.get() }.with_flags(flags).word);
    }

    #[inline(always)]
    pub fn set_needs_teardown(&self) {
        self.word.update(|word| word | Marks::NEEDS_TEARDOWN.bits());
    }

    /// # Safety
    /// The context has no child, no callback, and no block but its keeper.
    #[inline(always)]
    pub unsafe fn clear_needs_teardown(&self) {
        self.word.update(|word| word & !Marks::NEEDS_TEARDOWN.bits());
    }

    #[inline]
    pub fn note_limited(&self) {
        self.word.update(|word| word | Marks::LIMITED.bits());
    }

    /// Counts a failed request, and passes its error on.
    #[inline]
    pub fn refuse(&self, error: AllocError) -> AllocError {
        if let Some(word) = self.word.get().checked_add(ONE_REFUSAL) {
            self.word.set(word);
        }
        error
    }

    #[inline]
    pub fn refusals(&self) -> u32 {
        self.word.get() / ONE_REFUSAL
    }
}

//! How a run describes itself. Each row of fields is words:
//!
//! ```text
//! usual:   | next | back | len | ... | len |
//! tiny:    | next | back |
//! sliver:  | SLIVER |
//! ```
//!
//! `back` points to the link that points to this run. A run's last word must give its length, and
//! must end in a byte whose top bit is clear. So words are stored with their highest byte last, and
//! a tiny run's `back` is halved, and marked by its lowest bit.
//!
//! A sliver is one grain on a 64-bit target. It is too short for any chunk, so it is on no list,
//! but it merges. A 16-bit target has only usual runs.

use super::Span;
use crate::base::arith::{GRAIN, WORD};
use crate::base::poison;
use core::ptr::NonNull;

const HAS_TINY_RUNS: bool = 2 * WORD >= GRAIN;
const HAS_SLIVERS: bool = WORD == GRAIN;
const TINY: usize = 2 * WORD;

/// No length, link or `back` has this value, in either byte order.
const SLIVER: usize = 2 | 2 << (usize::BITS - 8);

pub type Link = Option<NonNull<u8>>;

/// Whether a run of `len` bytes is on a list.
#[inline(always)]
pub fn is_listed(len: usize) -> bool {
    !HAS_SLIVERS || len > GRAIN
}

/// A run's `back`, as it is stored.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Back(*mut Link);

impl Back {
    /// For a run of `len` bytes that `link` points to.
    #[inline(always)]
    pub fn new(link: NonNull<Link>, len: usize) -> Self {
        let mark = usize::from(is_tiny(len));
        Self(link.as_ptr().map_addr(|addr| (addr >> mark | mark).to_le()))
    }

    /// For a run of `len` bytes.
    #[inline(always)]
    pub fn link(self, len: usize) -> NonNull<Link> {
        let decode = |addr: usize| if is_tiny(len) { (addr - 1) << 1 } else { addr };
        // SAFETY: this undoes what `new` did to a `NonNull` that is aligned to a word.
        unsafe { NonNull::new_unchecked(self.0.map_addr(|word| decode(usize::from_le(word)))) }
    }
}

#[inline(always)]
pub fn is_tiny(len: usize) -> bool {
    HAS_TINY_RUNS && len == TINY
}

/// Whether a word, which is a `back` or a length, is that of a tiny run.
#[inline(always)]
fn marks_tiny(word: usize) -> bool {
    HAS_TINY_RUNS && usize::from_le(word) & 1 != 0
}

/// Reads and writes what the engine keeps in its memory. If that is `HIDDEN`, the checking tools
/// forbid any other access to it.
///
/// Each method requires that what it touches is within that memory, and that what it reads has been
/// written.
pub struct Memory<const HIDDEN: bool>;

impl<const HIDDEN: bool> Memory<HIDDEN> {
    #[inline(always)]
    pub unsafe fn load<T: Copy>(at: NonNull<T>) -> T {
        // SAFETY: the value has been written.
        unsafe { if HIDDEN { poison::load(at) } else { at.read() } }
    }

    #[inline(always)]
    pub unsafe fn store<T: Copy>(at: NonNull<T>, value: T) {
        // SAFETY: the place is the engine's.
        unsafe { if HIDDEN { poison::store(at, value) } else { at.write(value) } }
    }

    /// Gives `work` the byte below a boundary. The tools cannot hide the end of a grain without its
    /// start, so they are told of all of it.
    #[inline(always)]
    pub unsafe fn with_tag<T>(boundary: NonNull<u8>, work: impl FnOnce(NonNull<u8>) -> T) -> T {
        // SAFETY: every boundary has a grain below it, which is at least the sentinel's.
        let (grain, tag) = unsafe { (boundary.sub(GRAIN), boundary.sub(1)) };
        if HIDDEN {
            poison::reveal(grain, GRAIN);
        }
        let result = work(tag);
        if HIDDEN {
            poison::close(grain, GRAIN);
        }
        result
    }

    #[inline(always)]
    pub unsafe fn back(run: NonNull<u8>) -> Back {
        // SAFETY: a listed run has `back` in its second word.
        unsafe { Self::load(run.cast::<Back>().add(1)) }
    }

    #[inline(always)]
    pub unsafe fn set_back(run: NonNull<u8>, back: Back) {
        // SAFETY: a listed run has `back` in its second word.
        unsafe { Self::store(run.cast::<Back>().add(1), back) }
    }

    /// The length of a run that is known to be a usual one.
    #[inline(always)]
    pub unsafe fn usual_len(run: NonNull<u8>) -> usize {
        // SAFETY: a usual run has its length in its third word.
        let len = usize::from_le(unsafe { Self::load(run.cast::<usize>().add(2)) });
        // SAFETY: that word is past the two of a tiny run.
        unsafe { core::hint::assert_unchecked(len > TINY) };
        len
    }

    /// The length of the run that starts at `run`.
    #[inline(always)]
    pub unsafe fn len_above(run: NonNull<u8>) -> usize {
        let words = run.cast::<usize>();
        // SAFETY: each word is read only once the run is known to be long enough to have it.
        unsafe {
            if HAS_SLIVERS && Self::load(words) == SLIVER {
                GRAIN
            } else if marks_tiny(Self::load(words.add(1))) {
                TINY
            } else {
                Self::usual_len(run)
            }
        }
    }

    /// The length of the run that ends at `end`.
    #[inline(always)]
    pub unsafe fn len_below(end: NonNull<u8>) -> usize {
        // SAFETY: every run has a last word.
        let word = unsafe { Self::load(end.cast::<usize>().sub(1)) };
        if HAS_SLIVERS && word == SLIVER {
            GRAIN
        } else if marks_tiny(word) {
            TINY
        } else {
            // SAFETY: the run is neither of the shorter forms.
            unsafe { core::hint::assert_unchecked(usize::from_le(word) > TINY) };
            usize::from_le(word)
        }
    }

    /// Writes all of a run but its links.
    #[inline(always)]
    pub unsafe fn set_len(run: Span) {
        // SAFETY: a sliver is one word.
        unsafe {
            if !is_listed(run.len()) {
                Self::store(run.start().cast(), SLIVER);
            } else if !is_tiny(run.len()) {
                Self::set_usual_len(run);
            }
        }
    }

    /// The same for a run that is known to be a usual one.
    #[inline(always)]
    pub unsafe fn set_usual_len(run: Span) {
        // SAFETY: a usual run has at least three words.
        unsafe {
            Self::store(run.start().cast::<usize>().add(2), run.len().to_le());
            Self::store(run.end().cast::<usize>().sub(1), run.len().to_le());
        }
    }
}

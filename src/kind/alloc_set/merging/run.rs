//! A run of free bytes between used chunks, which can be measured from either end.
//!
//! ```text
//! three words or more:  | len | ... | len | next | foot |
//! tiny, of two words:                     | next | foot |
//! sliver, of one word:                           | foot |
//! ```
//!
//! A list knows a run by its end. `foot` holds the address of the link that points to the run,
//! shifted right by one. That clears the top bit, which tells the run's last byte from a tag, and
//! leaves the lowest bit to say that the run is tiny. From the other end, `len` is odd and `next` is
//! even. Every word is little-endian, so that the top bit is in the last byte on any target.
//!
//! A tiny run is the smallest chunk, and must be on a list or a freed box could not be used again.
//! No chunk fits a sliver, so it is on no list, and waits to merge.

use crate::base::arith::{self, GRAIN, WORD};
use crate::base::poison;
use core::{cell::UnsafeCell, ptr, ptr::NonNull};

/// The least that a chunk takes.
pub const SMALLEST: usize = arith::round_up(2 * WORD, GRAIN);

/// On 16 bits a grain is four words, so no run is tiny. Only on 64 bits is it one word.
const HAS_TINY: bool = 2 * WORD >= GRAIN;
const HAS_SLIVERS: bool = WORD == GRAIN;

const TINY: usize = 1;
const SLIVER: usize = GRAIN | 2 | TINY;

type Word = *mut u8;

/// A place that holds the end of a run, or null: a `Head`, or a run's `next`.
#[derive(Clone, Copy, PartialEq)]
pub struct Link(NonNull<Word>);

/// The start of a list. The tools see it as closed memory, like the links in the runs.
///
/// Invariant: each link of the list is null, or the end of a run that is no sliver.
#[repr(align(2))]
pub struct Head(UnsafeCell<Word>);

impl Head {
    /// Forgets the list. Its runs must then never be unlinked.
    #[inline(always)]
    pub fn clear(&self) {
        // SAFETY: the word is a head.
        unsafe { store(self.link().0, ptr::null_mut()) }
    }

    #[inline(always)]
    pub fn link(&self) -> Link {
        Link(NonNull::from(&self.0).cast())
    }

    /// The first of the first `probes` runs that has `len` bytes.
    #[cfg_attr(not(memcx_small), inline(always))]
    pub fn first_fit(&self, len: usize, probes: usize) -> Option<Run> {
        let mut link = self.link();
        for _ in 0..probes {
            // SAFETY: each link of a list is null, or the end of a run that is no sliver.
            let run = unsafe { Run::ending_at(link.get()?) };
            if run.len() >= len {
                return Some(run);
            }
            // SAFETY: as above.
            link = unsafe { run.next() };
        }
        None
    }
}

impl Link {
    #[inline(always)]
    pub fn addr(self) -> usize {
        self.0.addr().get()
    }

    /// The end of the run that it points to.
    ///
    /// # Safety
    /// The link is live, and has a value.
    #[inline(always)]
    pub unsafe fn get(self) -> Option<NonNull<u8>> {
        // SAFETY: the link is a live word with a value.
        NonNull::new(unsafe { load(self.0) })
    }
}

/// # Safety
/// `at` is a live word, which `store` wrote or which is zero.
#[inline(always)]
unsafe fn load(at: NonNull<Word>) -> Word {
    // SAFETY: the word is live, and has a value.
    unsafe { poison::load(at) }.map_addr(usize::from_le)
}

/// # Safety
/// `at` is a head, or a word of a run.
#[inline(always)]
unsafe fn store(at: NonNull<Word>, word: Word) {
    // SAFETY: no chunk has the word.
    unsafe { poison::store(at, word.map_addr(usize::to_le)) }
}

/// Invariant: the `len` bytes before `end` are a run of a live block, with its words written. Whoever
/// makes one promises not to use it after the run is taken off its list, but for `start` and `len`.
#[derive(Clone, Copy)]
pub struct Run {
    end: NonNull<u8>,
    len: usize,
}

impl Run {
    #[inline(always)]
    pub const fn is_tiny(len: usize) -> bool {
        HAS_TINY && len == 2 * WORD
    }

    #[inline(always)]
    pub const fn is_sliver(len: usize) -> bool {
        HAS_SLIVERS && len == WORD
    }

    /// # Safety
    /// A run ends at `end`.
    #[inline(always)]
    pub unsafe fn ending_at(end: NonNull<u8>) -> Self {
        // SAFETY: the run's words have values.
        Self { end, len: unsafe { Self::len_from_end(end) } }
    }

    /// # Safety
    /// The three words below `end` are live. The foot has a value, and so has the length unless the
    /// foot says that there is none.
    #[inline(always)]
    pub unsafe fn len_from_end(end: NonNull<u8>) -> usize {
        let words = end.cast::<Word>();
        // SAFETY: each word is read only if it has a value.
        unsafe {
            match load(words.sub(1)).addr() {
                SLIVER if HAS_SLIVERS => WORD,
                foot if HAS_TINY && foot & TINY != 0 => 2 * WORD,
                _ => load(words.sub(3)).addr().wrapping_sub(1),
            }
        }
    }

    /// # Safety
    /// A run starts at `start`.
    #[inline(always)]
    pub unsafe fn starting_at(start: NonNull<u8>) -> Self {
        // SAFETY: each run has a first word.
        let len = unsafe { Self::len_from_start(start) };
        // SAFETY: the run is that long.
        Self { end: unsafe { start.add(len) }, len }
    }

    /// # Safety
    /// The word at `start` is live, and has a value.
    #[inline(always)]
    pub unsafe fn len_from_start(start: NonNull<u8>) -> usize {
        // SAFETY: the word is live, and has a value.
        let first = unsafe { load(start.cast()) }.addr();
        if HAS_TINY && first & 1 == 0 { 2 * WORD } else { arith::round_down(first, GRAIN) }
    }

    /// Makes a run of some memory, and puts it first on a list.
    ///
    /// # Safety
    /// The `len` bytes at `start` are unused, and both are multiples of `GRAIN`. `head` starts a
    /// list. Either all its runs are tiny, and this one too, or none.
    #[inline(always)]
    pub unsafe fn push(start: NonNull<u8>, len: usize, head: Link) {
        debug_assert!(arith::is_aligned(start) && len.is_multiple_of(GRAIN) && len >= SMALLEST);
        let tiny = Self::is_tiny(len);
        let foot = |link: NonNull<Word>| link.as_ptr().map_addr(|at| at >> 1 | usize::from(tiny));
        // SAFETY: each word is in the new run, or is the head, or is the foot of the next run.
        unsafe {
            let (end, next) = (start.add(len).cast::<Word>(), head.get());
            if !tiny {
                Self { end: end.cast(), len }.set_len(len);
            }
            store(end.sub(2), next.map_or(ptr::null_mut(), NonNull::as_ptr));
            store(end.sub(1), foot(head.0).cast());
            store(head.0, end.as_ptr().cast());
            if let Some(next) = next {
                store(next.cast().sub(1), foot(end.sub(2)).cast());
            }
        }
    }

    /// # Safety
    /// The run is not tiny, and `len` is three words or more. That many bytes before its end are
    /// unused, or its own.
    #[inline(always)]
    pub unsafe fn set_len(self, len: usize) {
        // SAFETY: both words are in the run, and neither is a link.
        unsafe {
            store(self.end.sub(len).cast(), ptr::without_provenance_mut(len + 1));
            store(self.end.cast().sub(3), ptr::without_provenance_mut(len + 1));
        }
    }

    /// # Safety
    /// The word at `start` is unused, and is a whole grain.
    #[inline(always)]
    pub unsafe fn make_sliver(start: NonNull<u8>) {
        // SAFETY: the word is unused.
        unsafe { store(start.cast(), ptr::without_provenance_mut(SLIVER)) }
    }

    #[inline(always)]
    pub fn start(self) -> NonNull<u8> {
        // SAFETY: the run is within its block.
        unsafe { self.end.sub(self.len) }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    /// The link to the run after this one.
    ///
    /// # Safety
    /// The run is no sliver.
    #[inline(always)]
    pub unsafe fn next(self) -> Link {
        debug_assert!(!Self::is_sliver(self.len));
        // SAFETY: the run has two words.
        Link(unsafe { self.end.cast().sub(2) })
    }

    /// The link that points to this run.
    #[inline(always)]
    pub fn back(self) -> *mut Word {
        let flag = if HAS_TINY { TINY } else { 0 };
        // SAFETY: each run has a foot.
        unsafe { load(self.end.cast().sub(1)) }.map_addr(|foot| (foot & !flag) << 1).cast()
    }

    /// Takes the run off its list. If it was the last, this returns the link that now ends the list.
    ///
    /// # Safety
    /// The run is no sliver.
    #[inline(always)]
    pub unsafe fn unlink(self) -> Option<Link> {
        // SAFETY: the run is on a list, whose links are live. The next run is tiny if this one is,
        // so it can have this one's foot as it is.
        unsafe {
            let (next, back) = (self.next().get(), NonNull::new_unchecked(self.back()));
            let foot = load(self.end.cast().sub(1));
            store(back, next.map_or(ptr::null_mut(), NonNull::as_ptr));
            let Some(next) = next else { return Some(Link(back)) };
            store(next.cast().sub(1), foot);
            None
        }
    }
}

//! The record that each block beside the keeper carries.
//!
//! ```text
//! ordinary:  | back | size t | payload: chunks ...     | next |
//! own:       | payload: one chunk | back | OWN_RECORD | origin | size | next | slack |
//! ```
//!
//! An ordinary block's record is split so that, with an arena's tag, it costs four words and the
//! payload is aligned. The top byte of its `size` is the engine's sentinel for that payload.
//!
//! An own block keeps its record behind the chunk. The chunk then has the block's alignment with no
//! padding, and the size that is given to `free` leads to the record.

use crate::base::arith::{self, BLOCK_MAX, GRAIN, WORD};
use crate::base::poison;
use crate::engine::{Span, USED};
use crate::raw::source_ref::Grant;
use core::{alloc::Layout, mem::offset_of, ptr::NonNull};

/// In a tag: this is the sentinel of an ordinary block.
pub const FIRST: u8 = 0x40;

#[cfg(target_pointer_width = "64")]
type SizeWord = u64;
#[cfg(not(target_pointer_width = "64"))]
type SizeWord = u32;

const SENTINEL: SizeWord = ((USED | FIRST) as SizeWord) << (SizeWord::BITS - 8);

/// An ordinary block's size leaves three bits to its sentinel.
const SIZE_MASK: SizeWord = SizeWord::MAX >> 3;

/// The largest ordinary block.
pub const ORDINARY_MAX: usize = if WORD < 4 { BLOCK_MAX } else { SIZE_MASK as usize };

pub type Link = Option<Block>;

/// The engine hides the sentinel from the checking tools, so all of this is hidden from them.
#[repr(C, align(8))]
struct Head {
    /// The link that points here.
    back: NonNull<Link>,
    #[cfg(target_pointer_width = "16")]
    padding: u16,
    /// An ordinary block's size and sentinel, with the highest byte last. An own block has the size
    /// of its record here, so that `next` is found in the same way.
    size: SizeWord,
}

/// Follows an own block's `Head`.
#[repr(C, align(8))]
struct OwnTail {
    /// The block's address, plus half its alignment, plus its marks. The address is a multiple of
    /// the alignment, so the lowest set bits tell the three apart.
    origin: usize,
    size: usize,
}

pub const HEAD: usize = size_of::<Head>();

/// The bytes of an ordinary block that are not payload.
pub const RECORD: usize = HEAD + WORD;

/// The bytes that an own block needs behind its chunk.
pub const OWN_RECORD: usize = RECORD + size_of::<OwnTail>();

/// An own block whose chunk was freed under `NO_GROW`.
const ABANDONED: usize = 1;

/// An own block whose chunk had to shrink where it was, and is now treated like any other.
const ADOPTED: usize = 2;

const MARKS: usize = ABANDONED | ADOPTED;

const _: () = assert!(offset_of!(Head, size) + size_of::<SizeWord>() == HEAD && MARKS < GRAIN / 2);

/// Invariant: the pointer is to the `Head` of a live block, and has the provenance of that block.
/// Whoever makes one promises not to use it, or a copy, after the block is released.
#[derive(Clone, Copy, PartialEq)]
pub struct Block(NonNull<Head>);

impl Block {
    /// Writes an ordinary block's record, but for its links.
    ///
    /// # Safety
    /// A source granted the block at `GRAIN`. Its size is in `RECORD..=ORDINARY_MAX`, and the room
    /// for its record is unused. It is put on a list next.
    #[inline(always)]
    pub unsafe fn new_ordinary(granted: Grant) -> Self {
        debug_assert!((RECORD..=ORDINARY_MAX).contains(&granted.len()));
        let block = Self(granted.cast());
        // SAFETY: the head's room is unused.
        unsafe {
            poison::store(block.size_place(), (granted.len() as SizeWord | SENTINEL).to_le())
        };
        poison::open(block.next_place().cast(), WORD);
        block
    }

    /// Writes an own block's record at `offset`, but for its links.
    ///
    /// # Safety
    /// A source granted the block at `align`, which is at least `GRAIN`. It has unused room for
    /// `OWN_RECORD` at `offset`, a multiple of `GRAIN`. It is put on a list next.
    #[inline]
    pub unsafe fn new_own(granted: Grant, align: usize, offset: usize) -> Self {
        debug_assert!(offset.is_multiple_of(GRAIN) && offset + OWN_RECORD <= granted.len());
        debug_assert!(align >= GRAIN && granted.addr().get().is_multiple_of(align));
        // SAFETY: the record's room is within the block, and unused.
        unsafe {
            let block = Self(granted.cast().byte_add(offset));
            poison::store(block.size_place(), (OWN_RECORD as SizeWord).to_le());
            poison::open(block.tail().cast(), OWN_RECORD - HEAD);
            block
                .tail()
                .write(OwnTail { origin: granted.addr().get() + align / 2, size: granted.len() });
            block
        }
    }

    /// # Safety
    /// `payload` starts the payload of a live ordinary block, and has that block's provenance.
    #[inline(always)]
    pub unsafe fn of_payload(payload: NonNull<u8>) -> Self {
        // SAFETY: the head is right before the payload.
        let block = Self(unsafe { payload.sub(HEAD) }.cast());
        debug_assert!(!block.is_own());
        block
    }

    /// # Safety
    /// The `len` bytes at `chunk` are the payload of a live own block, with that block's
    /// provenance.
    #[inline(always)]
    pub unsafe fn of_own_chunk(chunk: NonNull<u8>, len: usize) -> Self {
        // SAFETY: the head is right behind the chunk.
        let block = Self(unsafe { chunk.add(len) }.cast());
        debug_assert!(block.extent().0 == chunk);
        block
    }

    #[inline(always)]
    fn size_place(self) -> NonNull<SizeWord> {
        // SAFETY: the field is within the head.
        unsafe { self.0.byte_add(offset_of!(Head, size)) }.cast()
    }

    #[inline(always)]
    fn size_word(self) -> SizeWord {
        // SAFETY: the block is live, so its size has been written.
        SizeWord::from_le(unsafe { poison::load(self.size_place()) })
    }

    /// What follows the head.
    #[inline(always)]
    fn tail(self) -> NonNull<OwnTail> {
        // SAFETY: every block goes on behind its head.
        unsafe { self.0.add(1) }.cast()
    }

    /// Zero in an ordinary block.
    #[inline(always)]
    fn origin(self) -> usize {
        // SAFETY: an own block has its tail.
        if self.is_own() { unsafe { (*self.tail().as_ptr()).origin } } else { 0 }
    }

    #[inline(always)]
    pub fn is_own(self) -> bool {
        self.size_word() >> (SizeWord::BITS - 1) == 0
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        if self.is_own() {
            // SAFETY: an own block has its tail.
            return unsafe { (*self.tail().as_ptr()).size };
        }
        (self.size_word() & SIZE_MASK) as usize
    }

    /// The start of the block, and the layout to release it with.
    #[cfg_attr(not(memcx_small), inline)]
    pub fn extent(self) -> (NonNull<u8>, Layout) {
        let (mut start, mut align) = (self.0.cast::<u8>(), GRAIN);
        if self.is_own() {
            let origin = self.origin() & !MARKS;
            let base = origin & origin.wrapping_sub(1);
            // SAFETY: `new_own` encoded the address of the block, which is not null.
            start = unsafe { NonNull::new_unchecked(start.as_ptr().with_addr(base)) };
            align = (origin - base) * 2;
        }
        // SAFETY: a size that was granted at an alignment makes a layout with it.
        (start, unsafe { Layout::from_size_align_unchecked(self.size(), align) })
    }

    /// Where the block keeps its chunks.
    #[inline(always)]
    pub fn payload(self) -> Span {
        if self.is_own() {
            let start = self.extent().0;
            // SAFETY: the block starts aligned, and so does its head.
            return unsafe { Span::new(start, self.0.addr().get() - start.addr().get()) };
        }
        self.behind_head()
    }

    /// What lies between the head and the link, which in an ordinary block is the payload.
    #[inline(always)]
    pub fn behind_head(self) -> Span {
        let len = arith::round_down((self.size_word() & SIZE_MASK) as usize - RECORD, GRAIN);
        // SAFETY: the block has these bytes between its head and its link.
        unsafe { Span::new(self.tail().cast(), len) }
    }

    /// Where the link to the next block is.
    #[inline(always)]
    pub(super) fn next_place(self) -> NonNull<Link> {
        self.behind_head().end().cast()
    }

    /// The next block on the same list.
    #[inline(always)]
    pub fn next(self) -> Link {
        // SAFETY: the link was written when the block was put on its list.
        unsafe { self.next_place().read() }
    }

    /// Whether the block's head is aligned, and says that `link` points to it.
    pub(super) fn follows(self, link: NonNull<Link>) -> bool {
        // SAFETY: a block on a list has its `back`, which is the head's first field.
        self.0.is_aligned() && unsafe { poison::load(self.0.cast::<NonNull<Link>>()) } == link
    }

    /// Puts the block first on a list.
    ///
    /// # Safety
    /// The block is on no list. `list` stays in place until the block has left it, or is forgotten.
    #[cfg_attr(not(memcx_small), inline)]
    pub(super) unsafe fn link(self, list: NonNull<Link>) {
        // SAFETY: the list and its first block are live, and `back` is a head's first field.
        unsafe {
            let (next, next_place) = (list.replace(Some(self)), self.next_place());
            next_place.write(next);
            poison::store(self.0.cast(), list);
            if let Some(next) = next {
                poison::store(next.0.cast(), next_place);
            }
        }
    }

    /// # Safety
    /// The block is on a list that `link` put it on.
    #[cfg_attr(not(memcx_small), inline)]
    pub(super) unsafe fn unlink(self) {
        // SAFETY: its neighbours on the list are live, and `back` is a head's first field.
        unsafe {
            let (back, next) = (poison::load(self.0.cast::<NonNull<Link>>()), self.next());
            back.write(next);
            if let Some(next) = next {
                poison::store(next.0.cast(), back);
            }
        }
    }

    /// Whether its chunks are cut and freed without the source.
    pub fn is_pooled(self) -> bool {
        !self.is_own() || self.origin() & ADOPTED != 0
    }

    pub fn is_abandoned(self) -> bool {
        self.origin() & ABANDONED != 0
    }

    /// # Safety
    /// It is an own block, which nothing frees or resizes as one again.
    #[inline(always)]
    pub(super) unsafe fn adopt(self) {
        // SAFETY: an own block has its tail.
        unsafe { (*self.tail().as_ptr()).origin |= ADOPTED }
    }

    /// # Safety
    /// It is an own block, whose chunk is not used again.
    #[inline(always)]
    pub(super) unsafe fn abandon(self) {
        // SAFETY: an own block has its tail.
        unsafe { (*self.tail().as_ptr()).origin |= ABANDONED }
    }
}

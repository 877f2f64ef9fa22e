//! Asking for a block, and counting it once it has been granted.

use super::Blocks;
use super::record::{ORDINARY_MAX, OWN_RECORD, RECORD};
use crate::base::arith::{GRAIN, Narrow};
use crate::base::error::AllocError;
use crate::raw::source_ref::Grant;
use crate::source::Request;
use core::alloc::Layout;

/// What a block is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Ordinary,
    /// One chunk, or a Slab's bare slots.
    Own,
    /// A shared context passes it on.
    Loan,
}

/// The block that a context needs.
#[derive(Clone, Copy)]
pub struct Need {
    pub request: Request,
    pub purpose: Purpose,
}

/// Why there is no block. It has not been counted yet.
#[derive(Clone, Copy)]
pub struct Refusal {
    pub error: AllocError,
    /// The bytes that a limit had no room for, or zero.
    pub bytes: usize,
}

impl From<AllocError> for Refusal {
    #[inline(always)]
    fn from(error: AllocError) -> Self {
        Self { error, bytes: 0 }
    }
}

impl Refusal {
    /// A limit has no room for `bytes`.
    #[inline(always)]
    pub fn by_limit(bytes: usize) -> Self {
        Self { error: AllocError::LimitExceeded, bytes }
    }
}

impl Need {
    #[inline(always)]
    pub fn new(request: Request, purpose: Purpose) -> Self {
        Self { request, purpose }
    }

    /// An ordinary block with a payload of at least `len` bytes, a multiple of `GRAIN`. The other
    /// two are sizes of whole blocks. It is `None` if no block could be that large.
    ///
    /// # Safety
    /// `usual` and `wish` are at most `ORDINARY_MAX`, as the bounds of a `Growth` are.
    #[inline(always)]
    pub unsafe fn ordinary(len: usize, usual: usize, wish: usize) -> Option<Self> {
        debug_assert!(usual.max(wish) <= ORDINARY_MAX);
        if len > ORDINARY_MAX - RECORD {
            return None;
        }
        // SAFETY: each size is at most `ORDINARY_MAX`, which is at most `BLOCK_MAX`.
        let request = unsafe {
            Request::from_sizes(Layout::from_size_align_unchecked(len + RECORD, GRAIN), usual, wish)
        };
        Some(Self::new(request, Purpose::Ordinary))
    }

    /// An own block for a chunk that takes `len` bytes, which is its size rounded up to a stride.
    /// It is `None` if no block could be that large.
    #[inline(always)]
    pub fn own(len: usize, chunk: Layout) -> Option<Self> {
        let (size, align) = (len.checked_add(OWN_RECORD)?, chunk.align().max(GRAIN));
        if size > isize::MAX as usize - (align - 1) {
            return None;
        }
        // SAFETY: the alignment is a power of two, and the size has just passed a layout's test.
        let least = unsafe { Layout::from_size_align_unchecked(size, align) };
        Some(Self::new(Request::new(least), Purpose::Own))
    }
}

impl Blocks {
    /// Cuts a request down to the room that the limits have.
    #[inline(always)]
    pub fn clip(&self, need: Need) -> Result<Need, Refusal> {
        let (room, least) = (self.limits().room(), need.request.least().size());
        if room >= need.request.wish() {
            Ok(need)
        } else if room >= least {
            Ok(Need { request: need.request.at_most(room), ..need })
        } else {
            Err(Refusal::by_limit(least))
        }
    }

    /// Counts a block that has been granted, unless it cannot be used. The source may have granted
    /// more than the wish, or another CPU may have taken the room.
    #[inline(always)]
    pub fn admit(&self, block: Grant, purpose: Purpose) -> Result<(), Refusal> {
        let is_usable = match purpose {
            Purpose::Ordinary => block.len() <= ORDINARY_MAX,
            Purpose::Own => !self.in_keeper(block.cast()),
            Purpose::Loan => true,
        };
        if !is_usable {
            return Err(AllocError::OutOfMemory.into());
        }
        if !self.limits().try_charge(block.len()) {
            return Err(Refusal::by_limit(block.len()));
        }
        self.count_in(1, block.len());
        Ok(())
    }

    /// Counts a failed request for `asked` bytes, here and in the nearest limit that has no room for
    /// it. It passes the error on.
    #[cold]
    #[inline(never)]
    pub fn refuse(&self, refusal: Refusal, asked: usize) -> AllocError {
        self.limits().count_refusal(refusal.bytes);
        self.last_refused.set(asked.min(Narrow::MAX as usize) as Narrow);
        self.status.refuse(refusal.error)
    }
}

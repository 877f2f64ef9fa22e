//! A keeper between its acquisition and the writing of its header.

use super::limit::{Chain, Limit};
use super::supply::{Grant, Supply};
use crate::base::arith::{self, GRAIN};
use crate::base::error::{AllocError, Result};
use core::{alloc::Layout, num::NonZero, ptr::NonNull};

/// A keeper that has been acquired and charged to its limits.
pub struct Site {
    /// Aligned to `GRAIN`.
    pub keeper: Grant,
    /// The bytes at its start that are not for chunks. At most its size.
    pub reserved: usize,
    /// The nearest limit, which is in this keeper or in an ancestor's.
    pub limit: Option<NonNull<Limit>>,
}

impl Site {
    /// Acquires a keeper of the `size` asked for, or else of the source's default size, which
    /// shrinks to fit the limits. It is never less than `reserved`.
    #[inline(never)]
    pub fn acquire(
        supply: Supply<'_>,
        limits: Chain<'_>,
        size: Option<NonZero<usize>>,
        reserved: usize,
    ) -> Result<Self> {
        let default = || arith::fit(limits.scale(supply.growth()).first(), limits.room());
        Self::acquire_exactly(supply, limits, size.map_or_else(default, NonZero::get).max(reserved))
            .map(|keeper| Self { keeper, reserved, limit: limits.pointer() })
    }

    #[inline(always)]
    pub fn acquire_exactly(supply: Supply<'_>, limits: Chain<'_>, size: usize) -> Result<Grant> {
        let layout = Layout::from_size_align(size, GRAIN).map_err(|_| AllocError::TooLarge)?;
        limits.acquire(supply, layout, true)
    }
}

/// A limit that is yet to be created. It carries the code that creates it, so that a program that
/// sets no limit links none of that.
#[derive(Clone, Copy)]
pub struct NewLimit {
    max: usize,
    acquire: AcquireLimited,
}

type AcquireLimited =
    unsafe fn(usize, Supply<'_>, Chain<'_>, Option<NonZero<usize>>, usize) -> Result<Site>;

impl NewLimit {
    #[inline]
    pub const fn new(max: usize) -> Self {
        Self { max, acquire: acquire_limited }
    }

    pub const fn max(self) -> usize {
        self.max
    }

    /// Like `Site::acquire`, under this limit too. Its record goes after the `reserved` bytes.
    ///
    /// # Safety
    /// The `outer` limits outlive the keeper. `reserved` is a multiple of `GRAIN`, and at most
    /// `isize::MAX`.
    #[inline(always)]
    pub unsafe fn acquire(
        self,
        supply: Supply<'_>,
        outer: Chain<'_>,
        size: Option<NonZero<usize>>,
        reserved: usize,
    ) -> Result<Site> {
        // SAFETY: the pointer is to `acquire_limited`, which has the same contract.
        unsafe { (self.acquire)(self.max, supply, outer, size, reserved) }
    }
}

/// # Safety
/// As for `NewLimit::acquire`.
unsafe fn acquire_limited(
    max: usize,
    supply: Supply<'_>,
    outer: Chain<'_>,
    size: Option<NonZero<usize>>,
    reserved: usize,
) -> Result<Site> {
    debug_assert!(reserved.is_multiple_of(GRAIN));
    // SAFETY: the outer limits outlive the keeper, where this record ends up.
    let limit = unsafe { Limit::new(max, outer) };
    let with_record = reserved + arith::round_up(size_of::<Limit>(), GRAIN);
    let keeper = Site::acquire(supply, limit.chain(), size, with_record)?.keeper;
    // SAFETY: the keeper is new, and has aligned room for the record at `reserved`.
    let record = unsafe {
        let record = keeper.cast::<Limit>().byte_add(reserved);
        limit.move_to(record);
        record
    };
    Ok(Site { keeper, reserved: with_record, limit: Some(record) })
}

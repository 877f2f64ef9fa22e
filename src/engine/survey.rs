//! Following the lists of a table that a stray write may have damaged.

use super::run::{Back, Link, Memory};
use super::{BELOW_RUN, Runs, STRIDE_MIN, USED};
use crate::base::arith::{GRAIN, WORD};
use crate::base::fault::Fault;
use core::ptr::NonNull;

impl<const HIDDEN: bool> Runs<HIDDEN> {
    /// Examines every listed run, and returns their bytes.
    ///
    /// # Safety
    /// `contains(addr, len)` is true only for an aligned range within a stretch of this table.
    pub unsafe fn survey(
        self,
        mut contains: impl FnMut(usize, usize) -> bool,
    ) -> Result<usize, Fault> {
        // SAFETY: the table is live.
        let (occupied, last_bin) = unsafe { (self.occupied(), self.bin(usize::MAX)) };
        let mut free = 0_usize;
        for bin in (0..=last_bin).filter(|bin| occupied >> bin & 1 != 0) {
            // SAFETY: the table has this bin.
            let mut link = unsafe { self.head(bin) };
            // Each run must point back at the link before it, which also rules out a cycle.
            // SAFETY: the link is the head of an occupied bin, or starts a run that has passed.
            while let Some(run) = unsafe { Memory::<HIDDEN>::load(link) } {
                // SAFETY: the contract is the same.
                free += unsafe { self.examine(run, link, bin, &mut contains) }?;
                link = run.cast();
            }
        }
        Ok(free)
    }

    /// The length of what `link` points to, if that is a whole run of this bin.
    ///
    /// # Safety
    /// As for `survey`.
    unsafe fn examine(
        self,
        run: NonNull<u8>,
        link: NonNull<Link>,
        bin: usize,
        contains: &mut impl FnMut(usize, usize) -> bool,
    ) -> Result<usize, Fault> {
        let ensure = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
        let addr = run.addr().get();
        ensure(contains(addr, STRIDE_MIN), Fault::FreeList)?;
        // SAFETY: each read is within a range that `contains` has accepted, or of the tag below it.
        unsafe {
            ensure(Self::tag(run) & (USED | BELOW_RUN) == USED | BELOW_RUN, Fault::Overrun)?;
            let word = |at: usize| usize::from_le(Memory::<HIDDEN>::load(run.add(at).cast()));
            let is_tiny = self.bin(STRIDE_MIN) == bin && STRIDE_MIN == 2 * WORD;
            ensure(is_tiny || contains(addr, STRIDE_MIN.max(3 * WORD)), Fault::FreeList)?;
            let len = if is_tiny { STRIDE_MIN } else { word(2 * WORD) };
            let is_stride = len >= STRIDE_MIN && len.is_multiple_of(GRAIN);
            ensure(is_stride && self.bin(len) == bin && contains(addr, len), Fault::FreeList)?;
            ensure(Memory::<HIDDEN>::back(run) == Back::new(link, len), Fault::FreeList)?;
            ensure(is_tiny || word(len - WORD) == len, Fault::FreeList)?;
            Ok(len)
        }
    }
}

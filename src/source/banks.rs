//! Pages in several regions, which may arrive at any time.

use super::contract::{BlockSource, Bounds, Hints};
use super::{Pages, Region, Request, pages};
use crate::base::{error::AllocError, poison};
use crate::lock::{DefaultLock, Lock, Locked};
use core::{alloc::Layout, iter, mem::MaybeUninit, ptr::NonNull};

/// [`Pages`] that can be a `static`, and can grow: a kernel's frames, in as many regions as the boot
/// loader finds or are plugged in later.
///
/// Banks are tried oldest first, and never leave. A block is within one bank, and a resize keeps it
/// there. A call takes the time of `Pages`, and a short hold of a lock for each bank that it tries.
///
/// ```
/// use core::mem::MaybeUninit;
/// use memcx::{AllocError, Config, SharedContext, source::Banks};
///
/// static FRAMES: Banks = Banks::new(4096);
/// static KERNEL: SharedContext = SharedContext::new(&FRAMES, Config::alloc_set("kernel"));
///
/// assert_eq!(KERNEL.init(), Err(AllocError::OutOfMemory));
/// let bank = FRAMES.add(vec![MaybeUninit::uninit(); 1 << 20].leak())?;
/// KERNEL.init()?;
/// assert_eq!(bank.usage().used, 4096);
/// # Ok::<(), AllocError>(())
/// ```
pub struct Banks<L: 'static = DefaultLock> {
    page_size: usize,
    oldest: Link<L>,
}

/// It is at the end of its own memory.
struct Bank<L: 'static> {
    pages: Pages<'static, L>,
    newer: Link<L>,
}

/// It is set at most once.
type Link<L> = Locked<L, Option<&'static Bank<L>>>;

impl<L: Lock> Banks<L> {
    /// A source with no memory yet.
    pub const fn new(page_size: usize) -> Self {
        Self { page_size, oldest: Locked::new(None) }
    }

    /// Adds a bank, and returns it so that you can read its [`usage`](Pages::usage). It keeps a few
    /// words at the end of the memory, beside the bit for each page.
    ///
    /// # Errors
    /// [`BadPageSize`](AllocError::BadPageSize), [`RegionTooSmall`](AllocError::RegionTooSmall) if
    /// there is no room for a page, or [`RegionOverlaps`](AllocError::RegionOverlaps) if the memory
    /// was taken from a bank: a block could then go back to the wrong one.
    pub fn add(
        &self,
        memory: &'static mut [MaybeUninit<u8>],
    ) -> Result<&'static Pages<'static, L>, AllocError> {
        let start = NonNull::from(&*memory).cast();
        if self.bank_of(start).is_some() {
            return Err(AllocError::RegionOverlaps);
        }
        // A forgotten root may have left the memory closed to the checking tools.
        poison::open(start, memory.len());
        // SAFETY: any bytes make a `MaybeUninit`, and the other way round.
        let (_, places, tail) = unsafe { memory.align_to_mut::<MaybeUninit<Bank<L>>>() };
        let kept = if places.is_empty() { usize::MAX } else { size_of::<Bank<L>>() + tail.len() };
        let (memory, end) = (memory.len().checked_sub(kept))
            .and_then(|len| memory.split_at_mut_checked(len))
            .ok_or(AllocError::RegionTooSmall)?;
        let pages = Pages::new(memory, self.page_size)?;
        if pages.usage().capacity == 0 {
            return Err(AllocError::RegionTooSmall);
        }
        // SAFETY: `end` starts with the last of the places, and is given for good.
        let bank = unsafe { NonNull::from(end).cast::<MaybeUninit<Bank<L>>>().as_mut() };
        let bank = &*bank.write(Bank { pages, newer: Locked::new(None) });
        let mut link = &self.oldest;
        loop {
            // SAFETY: the closure cannot reach the link.
            let next = unsafe { link.with(|next| *next.get_or_insert(bank)) };
            if core::ptr::eq(next, bank) {
                return Ok(&bank.pages);
            }
            link = &next.newer;
        }
    }

    fn banks(&self) -> impl Iterator<Item = &'static Pages<'static, L>> {
        let mut link = &self.oldest;
        iter::from_fn(move || {
            // SAFETY: the closure cannot reach the link.
            let bank = unsafe { link.with(|next| *next) }?;
            link = &bank.newer;
            Some(&bank.pages)
        })
    }

    fn bank_of(&self, ptr: NonNull<u8>) -> Option<&'static Pages<'static, L>> {
        self.banks().find(|bank| bank.contains(ptr))
    }
}

// SAFETY: each block is one bank's, and goes back to that one, since no two banks overlap.
unsafe impl<L: Lock> BlockSource for Banks<L> {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.acquire_within(Request::new(layout))
    }

    fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        self.banks()
            .find_map(|bank| bank.acquire_within(request).ok())
            .ok_or(AllocError::OutOfMemory)
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        if let Some(bank) = self.bank_of(block) {
            // SAFETY: the address shows that the block is this bank's.
            unsafe { bank.release(block, layout) }
        }
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        // SAFETY: the address shows that the block is this bank's.
        unsafe { self.bank_of(block)?.resize_within(block, old, bounds) }
    }

    fn hints(&self) -> Hints {
        pages::hints(self.page_size)
    }
}

describe!([L] Banks<L>, "Banks", |banks| "page_size": banks.page_size);

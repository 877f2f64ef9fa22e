//! Testing a source against the contract of `BlockSource`.

use crate::source::Request;
use crate::source::contract::{BlockSource, Bounds};
use alloc::{boxed::Box, vec::Vec};
use core::{alloc::Layout, fmt, ptr::NonNull};

const SIZES: [usize; 12] = [64, 0, 1, 7, 8, 24, 100, 512, 1000, 4096, 4097, 20_000];
const ALIGNS: [usize; 7] = [8, 1, 2, 16, 64, 512, 4096];

/// Only this much of a block is filled and compared, from each end.
const FILLED: usize = 16 * 1024;

/// How a source broke its contract. Each carries the request whose block showed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Violation {
    /// Every request was refused, so nothing could be tested.
    NothingGranted,
    /// The block does not have the alignment.
    Misaligned(Layout),
    /// The block is smaller than asked, or too large to exist.
    WrongSize(Layout),
    /// The block overlaps another live one, or the source itself.
    Overlap(Layout),
    /// The block's bytes changed while it was live, or across a resize.
    Clobbered(Layout),
    /// The source granted this at first, but not after everything was released.
    NotReusable(Layout),
    /// A resize that had to be in place moved the block.
    Moved(Layout),
    /// A resize gave a block that is larger than its bounds allow.
    OutOfBounds(Layout),
}

/// Tests a source against the contract of [`BlockSource`]: alignment, size, overlap, contents
/// across other requests, a move and a resize, the bounds of a resize, requests that leave it a
/// choice of size, extreme layouts, and reuse.
///
/// The source may refuse any request but must grant some. The test holds about 400 KiB at most,
/// if it is granted. After a violation it leaves the blocks unreleased.
///
/// ```
/// use memcx::{source::Heap, testing::conform};
///
/// assert_eq!(conform(Heap::new(&std::alloc::System)), Ok(()));
/// ```
///
/// # Errors
/// The first violation.
pub fn conform<S: BlockSource>(source: S) -> Result<(), Violation> {
    let layouts = || {
        ALIGNS
            .into_iter()
            .flat_map(|align| SIZES.map(|size| Layout::from_size_align(size, align)))
            .flatten()
    };
    let mut trial = Trial { source, live: Vec::new(), stamp: 0 };
    for layout in layouts() {
        trial.acquire(layout)?;
    }
    let first = trial.live.first().ok_or(Violation::NothingGranted)?.asked;

    let mut trial = Box::new(trial);
    for index in (0..trial.live.len()).rev().step_by(2) {
        trial.release(index)?;
    }
    for index in 0..trial.live.len() {
        trial.resize(index, Bounds::at_least([1, 3000, 100, 9000][index % 4]))?;
    }
    for index in 0..trial.live.len() {
        trial.resize_both_ways(index)?;
    }
    let huge = isize::MAX as usize;
    let extremes = [
        (huge, 1),
        (huge - 7, 8),
        (huge - 4095, 4096),
        (8, huge / 2 + 1),
        (0, huge / 2 + 1),
        (0, huge + 1),
    ];
    let extremes =
        extremes.into_iter().filter_map(|(size, align)| Layout::from_size_align(size, align).ok());
    for layout in extremes.chain(layouts().step_by(3)) {
        trial.acquire(layout)?;
    }
    trial.release_all()?;

    for (layout, extra) in layouts().step_by(5).zip([0, 3, 300, 5000].into_iter().cycle()) {
        let request = Request::new(layout).with_usual(layout.size() + extra / 2);
        trial.acquire_within(request.with_wish(layout.size() + extra))?;
    }
    trial.release_all()?;

    // Blocks of one round size, from an empty source, are the likeliest to have room to grow.
    for size in [64, 4096] {
        for layout in (0..6).flat_map(|_| Layout::from_size_align(size, 8)) {
            trial.acquire(layout)?;
        }
        for index in 0..trial.live.len() {
            trial.resize_both_ways(index)?;
        }
        trial.release_all()?;
    }

    trial.acquire(first)?;
    trial.live.first().ok_or(Violation::NotReusable(first))?;
    trial.release(0)
}

/// Invariant: each of `live` is a live block of `source`, with its stamp written.
struct Trial<S> {
    source: S,
    live: Vec<Stamped>,
    stamp: u8,
}

#[derive(Clone, Copy)]
struct Stamped {
    block: NonNull<[u8]>,
    asked: Layout,
    granted: Layout,
    stamp: u8,
}

impl Stamped {
    /// The bytes that carry the stamp, among the first `len`.
    fn bytes(self, len: usize) -> impl Iterator<Item = *mut u8> {
        let size = self.block.len();
        let offsets = (0..size.min(FILLED)).chain(size.saturating_sub(FILLED).max(FILLED)..size);
        offsets
            .filter(move |&offset| offset < len)
            .map(move |offset| self.block.cast::<u8>().as_ptr().wrapping_add(offset))
    }

    /// # Safety
    /// The block is live, and its first `len` bytes were stamped.
    unsafe fn verify(self, len: usize) -> Result<(), Violation> {
        // SAFETY: each of these bytes is in the live block, and was stamped.
        let whole = self.bytes(len).all(|byte| unsafe { byte.read() } == self.stamp);
        if whole { Ok(()) } else { Err(Violation::Clobbered(self.asked)) }
    }
}

impl<S: BlockSource> Trial<S> {
    /// Checks where a new block lies, before anything touches it.
    fn inspect(&self, block: NonNull<[u8]>, asked: Layout) -> Result<Stamped, Violation> {
        let start = block.addr().get();
        if !start.is_multiple_of(asked.align()) {
            return Err(Violation::Misaligned(asked));
        }
        let granted = Layout::from_size_align(block.len(), asked.align())
            .ok()
            .filter(|_| block.len() >= asked.size());
        let (granted, end) =
            granted.zip(start.checked_add(block.len())).ok_or(Violation::WrongSize(asked))?;
        let others = self.live.iter().map(|other| (other.block.addr().get(), other.block.len()));
        let source = (NonNull::from(&self.source).addr().get(), size_of::<S>());
        if others.chain([source]).any(|(other, len)| start.max(other) < end.min(other + len)) {
            return Err(Violation::Overlap(asked));
        }
        Ok(Stamped { block, asked, granted, stamp: 0 })
    }

    fn stamp(&mut self, block: Stamped) -> Stamped {
        self.stamp = self.stamp % 251 + 1;
        // SAFETY: the source granted the block, and `inspect` passed it.
        block.bytes(usize::MAX).for_each(|byte| unsafe { byte.write(self.stamp) });
        Stamped { stamp: self.stamp, ..block }
    }

    fn acquire(&mut self, layout: Layout) -> Result<(), Violation> {
        self.keep(self.source.acquire(layout).ok(), layout)
    }

    fn acquire_within(&mut self, request: Request) -> Result<(), Violation> {
        self.keep(self.source.acquire_within(request).ok(), request.least())
    }

    /// Checks and stamps a block that was granted for `layout`.
    fn keep(&mut self, block: Option<NonNull<[u8]>>, layout: Layout) -> Result<(), Violation> {
        if let Some(block) = block {
            let block = self.stamp(self.inspect(block, layout)?);
            self.live.push(block);
        }
        Ok(())
    }

    fn release(&mut self, index: usize) -> Result<(), Violation> {
        let block = self.live.remove(index);
        // SAFETY: a block on `live` is a live one of the source, with its stamp written.
        unsafe {
            block.verify(usize::MAX)?;
            self.source.release(block.block.cast(), block.granted);
        }
        Ok(())
    }

    fn release_all(&mut self) -> Result<(), Violation> {
        while !self.live.is_empty() {
            self.release(self.live.len() / 2)?;
        }
        Ok(())
    }

    /// Shrinks and grows a block under each sort of bound. Odd sizes with nothing to spare catch a
    /// source that rounds up past `most`, and growth after shrinking is likely to find room.
    fn resize_both_ways(&mut self, index: usize) -> Result<(), Violation> {
        let size = self.live[index].block.len().clamp(8, 4096);
        let exactly = |size| Bounds::at_least(size).at_most(size);
        let all = [
            Bounds::at_least(size / 2).at_most(size).in_place(),
            Bounds::at_least(size).in_place(),
            exactly(size + 1).in_place(),
            Bounds::at_least(size + 300).in_place(),
            Bounds::at_least(size + 600).at_most(2 * size + 4096),
            exactly(size - 1),
            Bounds::at_least(size).at_most(size - 1),
            Bounds::at_least(isize::MAX as usize - 4095).in_place(),
        ];
        // Among many blocks, each takes two in turn, which keeps the test quick enough for Miri.
        let (skip, take) =
            if self.live.len() > all.len() { (index % all.len(), 2) } else { (0, all.len()) };
        all.into_iter().skip(skip).take(take).try_for_each(|bounds| self.resize(index, bounds))
    }

    /// Asks the source to resize a block, and holds the result to `bounds`.
    fn resize(&mut self, index: usize, bounds: Bounds) -> Result<(), Violation> {
        let mut block = self.live.remove(index);
        if let Ok(asked) = Layout::from_size_align(bounds.least, block.asked.align())
            // SAFETY: the block is live with this layout, and `least` makes one too.
            && let Some(resized) = unsafe { self.source.resize_within(block.block.cast(), block.granted, bounds) }
        {
            let resized = Stamped { stamp: block.stamp, ..self.inspect(resized, asked)? };
            if bounds.in_place && resized.block.addr() != block.block.addr() {
                return Err(Violation::Moved(asked));
            }
            if resized.block.len() > bounds.most {
                return Err(Violation::OutOfBounds(asked));
            }
            // SAFETY: the source must have kept these bytes, and the first `FILLED` were stamped.
            unsafe { resized.verify(bounds.least.min(block.block.len()).min(FILLED))? };
            block = self.stamp(resized);
        } else {
            // SAFETY: a refusal leaves the block live. Checking it now matters, since a later
            // resize could cut the damage off or stamp over it.
            unsafe { block.verify(usize::MAX)? };
        }
        self.live.insert(index, block);
        Ok(())
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (layout, what) = match self {
            Self::NothingGranted => return f.write_str("the source refused every request"),
            Self::Misaligned(layout) => (layout, "is misaligned"),
            Self::WrongSize(layout) => (layout, "has the wrong size"),
            Self::Overlap(layout) => (layout, "overlaps another block or the source"),
            Self::Clobbered(layout) => (layout, "lost its contents"),
            Self::NotReusable(layout) => (layout, "was refused after everything had been released"),
            Self::Moved(layout) => (layout, "moved in a resize that had to be in place"),
            Self::OutOfBounds(layout) => (layout, "is larger than the bounds of its resize"),
        };
        write!(f, "the block for {} bytes aligned to {} {what}", layout.size(), layout.align())
    }
}

impl core::error::Error for Violation {}

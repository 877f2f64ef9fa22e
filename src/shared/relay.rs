//! What stands in for a shared context's source while the lock is held.
//!
//! A `Lock` cannot be given up in the middle of a call, and the source must not run under it. So the
//! relay refuses a request for a block, and notes it in an `Order`. The caller unlocks, has the source
//! fill the order, and makes the whole call again. That is harmless, since a refusal leaves a context
//! whole. Blocks that go back wait in an `Errand` until the lock is free.
//!
//! The relay never joins blocks, or cuts one short: another CPU could release the block while the
//! source worked on it.

use super::source::Source;
use crate::base::arith::{self, GRAIN};
use crate::base::error::{AllocError, Result};
use crate::raw::scrub::scrub;
use crate::raw::status::Status;
use crate::raw::supply::Grant;
use crate::source::contract::{BlockSource, Bounds, Hints, granted_layout};
use core::{alloc::Layout, cell::Cell, ptr::NonNull};

/// The stored source of one shared context, with the count of the blocks that it has lent.
///
/// Invariant: `errand` is live, or `None`.
pub struct Relay {
    errand: Cell<Option<NonNull<Errand<'static>>>>,
    lent: Cell<usize>,
    lent_blocks: Cell<usize>,
    /// The most that the context's own blocks and the lent ones have been together.
    peak: Cell<usize>,
}

impl Relay {
    /// # Safety
    /// The relay is given another errand, or dropped, before this one ends.
    #[inline]
    pub unsafe fn new(errand: &Errand<'_>) -> Self {
        let errand = Cell::new(Some(NonNull::from(errand).cast()));
        Self { errand, lent: Cell::new(0), lent_blocks: Cell::new(0), peak: Cell::new(0) }
    }

    /// # Safety
    /// As for `new`.
    #[inline(always)]
    pub unsafe fn set_errand(&self, errand: Option<&Errand<'_>>) {
        self.errand.set(errand.map(|errand| NonNull::from(errand).cast()));
    }

    #[inline(always)]
    fn errand(&self) -> Option<&Errand<'_>> {
        // SAFETY: the errand is live, and only ever borrowed.
        self.errand.get().map(|errand| unsafe { errand.as_ref() })
    }

    #[inline(always)]
    fn order(&self) -> Option<&Order> {
        self.errand()?.order
    }

    /// The bytes that are lent, and the number of blocks.
    pub fn lent(&self) -> (usize, usize) {
        (self.lent.get(), self.lent_blocks.get())
    }

    #[inline]
    pub fn lend(&self, bytes: usize, blocks: usize) {
        self.lent.update(|lent| lent + bytes);
        self.lent_blocks.update(|lent| lent + blocks);
    }

    #[inline]
    pub fn take_back(&self, bytes: usize, blocks: usize) {
        self.lent.update(|lent| lent - bytes);
        self.lent_blocks.update(|lent| lent - blocks);
    }

    pub fn peak(&self) -> usize {
        self.peak.get()
    }

    /// Raises the peak, given the bytes of the context's own blocks.
    #[inline]
    pub fn note_peak(&self, own: usize) {
        self.peak.update(|peak| peak.max(own + self.lent.get()));
    }
}

// SAFETY: each block that it grants is the real source's, which granted at least that size at that
// alignment. Each that it is given goes back there, in `Returns::release`.
unsafe impl BlockSource for Relay {
    fn acquire(&self, layout: Layout) -> Result<Grant> {
        // No context asks for less, since each of its blocks has a record or a header.
        let can_return = layout.size() >= size_of::<Returned>() && layout.align() >= GRAIN;
        self.order().filter(|_| can_return).ok_or(AllocError::WouldGrow)?.serve(layout)
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        debug_assert!(self.errand().is_some());
        if let Some(errand) = self.errand() {
            // SAFETY: the block is unused, and `acquire` grants none that `keep` cannot take.
            unsafe { errand.keep(block, layout) };
        }
    }

    unsafe fn resize_within(&self, block: NonNull<u8>, _: Layout, bounds: Bounds) -> Option<Grant> {
        self.order()?.resize.set(Some((block, bounds)));
        None
    }

    fn hints(&self) -> Hints {
        self.order().map_or(Hints::new(), |order| order.hints.get())
    }
}

/// Written at the start of a block that waits to go back.
struct Returned {
    next: Option<NonNull<Returned>>,
    layout: Layout,
}

/// What one hold of the lock leaves to be done.
///
/// Invariant: `returned` is a list of unused blocks of the tree's source.
pub struct Errand<'a> {
    returned: Cell<Option<NonNull<Returned>>>,
    /// Without one, the context gets no block.
    order: Option<&'a Order>,
}

impl<'a> Errand<'a> {
    #[inline(always)]
    pub fn new(order: Option<&'a Order>) -> Self {
        Self { returned: Cell::new(None), order }
    }

    /// # Safety
    /// The block is the source's and is unused. It is aligned to `GRAIN`, and holds a `Returned`.
    unsafe fn keep(&self, block: NonNull<u8>, layout: Layout) {
        debug_assert!(layout.size() >= size_of::<Returned>() && layout.align() >= GRAIN);
        if self.order.is_some_and(|order| order.take_back(block, layout)) {
            return;
        }
        // SAFETY: the block is unused, and has aligned room for this.
        unsafe { block.cast().write(Returned { next: self.returned.get(), layout }) };
        self.returned.set(Some(block.cast()));
    }

    #[inline(always)]
    pub fn finish(&self) -> Returns {
        Returns(self.returned.take())
    }
}

/// The blocks that came back during an errand.
///
/// Invariant: it owns a list of unused blocks of one tree's source.
#[must_use]
pub struct Returns(Option<NonNull<Returned>>);

impl Returns {
    pub const NONE: Self = Self(None);

    /// # Safety
    /// `source` is that of the tree which the errand served.
    #[inline(always)]
    pub unsafe fn release(self, source: &Source, wipe: bool) {
        if let Some(first) = self.0 {
            // SAFETY: the list is of that source's blocks, and nothing else has it.
            unsafe { release_all(first, *source, wipe) };
        }
    }
}

/// # Safety
/// `first` starts a list of unused blocks of `source`, which nothing else has.
#[cold]
#[inline(never)]
unsafe fn release_all(first: NonNull<Returned>, source: Source, wipe: bool) {
    let mut next = Some(first);
    while let Some(block) = next {
        // SAFETY: `keep` wrote this, in a block that is aligned and is now ours alone.
        unsafe {
            let returned = block.read();
            next = returned.next;
            debug_assert!(arith::is_aligned(block.cast()));
            scrub(block.cast(), returned.layout.size(), wipe);
            source.release(block.cast(), returned.layout);
        }
    }
}

/// What a context wants from its source, and the answers so far. It lasts for all the tries of one
/// request.
///
/// Invariant: a block in `offer` is the source's and is unused. It was granted for `asked`.
pub struct Order {
    hints: Cell<Hints>,
    /// The first block that this try asked for in vain.
    wish: Cell<Option<Layout>>,
    resize: Cell<Option<(NonNull<u8>, Bounds)>>,
    asked: Cell<Layout>,
    offer: Cell<Option<Grant>>,
    /// The offer, once this try has taken it.
    taken: Cell<Option<Grant>>,
    /// A size that is not to be had, and why. It only falls, so the tries come to an end.
    ceiling: Cell<(usize, AllocError)>,
    /// How many more offers may turn out too large before each lowers the ceiling. A race does that
    /// now and then. A router that charges the offer to this context's limit does it for ever.
    patience: Cell<u8>,
}

impl Order {
    #[inline]
    pub fn new() -> Self {
        Self {
            hints: Cell::new(Hints::new()),
            wish: Cell::new(None),
            resize: Cell::new(None),
            asked: Cell::new(Layout::new::<()>()),
            offer: Cell::new(None),
            taken: Cell::new(None),
            ceiling: Cell::new((usize::MAX, AllocError::TooLarge)),
            patience: Cell::new(32),
        }
    }

    /// Sets what the relay of a new context says of the source.
    pub fn set_hints(&self, hints: Hints) {
        self.hints.set(hints);
    }

    fn serve(&self, layout: Layout) -> Result<Grant> {
        // After a race the context may want less, and a larger block could pass its limit.
        if let Some(offer) = self.offer.get().filter(|_| self.asked.get() == layout) {
            self.offer.set(None);
            self.taken.set(Some(offer));
            return Ok(offer);
        }
        let (ceiling, error) = self.ceiling.get();
        if layout.size() >= ceiling {
            return Err(error);
        }
        self.wish.update(|wish| wish.or(Some(layout)));
        Err(AllocError::WouldGrow)
    }

    /// An offer comes straight back if the source rounded it up to more than a limit has room for. It
    /// stays on offer for this try, so that the limit sees the last request and counts it. Says whether
    /// the block is that one.
    fn take_back(&self, block: NonNull<u8>, layout: Layout) -> bool {
        let offer = self.taken.get().filter(|it| it.cast() == block && it.len() == layout.size());
        if offer.is_some() {
            self.offer.set(self.taken.take());
            self.ceiling.set((self.asked.get().size(), AllocError::LimitExceeded));
        }
        offer.is_some()
    }

    /// Makes one try. If it only has to wait for a block, `status` does not count it as refused.
    #[inline]
    pub fn attempt<T>(&self, status: Option<&Status>, attempt: impl FnOnce() -> T) -> T {
        let before = status.map(|status| (status, status.refusals()));
        let result = attempt();
        if let Some((status, refusals)) = before.filter(|_| self.wish.get().is_some()) {
            status.set_refusals(refusals);
        }
        result
    }

    /// Ends a try, and gives back an offer that it did not take. If it `failed` for want of a block,
    /// this asks the source for that, and says that another try is due.
    ///
    /// # Safety
    /// `source` is the same in each call.
    pub unsafe fn follow_up(&self, source: Source, failed: bool) -> bool {
        self.taken.set(None);
        let unused = self.offer.take();
        if let Some(unused) = unused {
            // SAFETY: the source granted the offer for this layout.
            unsafe { source.release(unused.cast(), granted_layout(unused, self.asked.get())) };
        }
        let Some(wish) = self.wish.take().filter(|_| failed) else { return false };
        if unused.is_some() && wish.size() < self.asked.get().size() {
            match self.patience.get().checked_sub(1) {
                Some(left) => self.patience.set(left),
                None => self.ceiling.set((self.asked.get().size(), AllocError::LimitExceeded)),
            }
        }
        self.asked.set(wish);
        match source.acquire(wish) {
            Ok(block) => self.offer.set(Some(block)),
            Err(error) => self.ceiling.set((wish.size(), error)),
        }
        true
    }

    /// The bounds within which the context wanted the block at `start` to be resized.
    #[inline]
    pub fn resize_of(&self, start: NonNull<u8>) -> Option<Bounds> {
        self.resize.take().filter(|&(block, _)| block == start).map(|(_, bounds)| bounds)
    }
}

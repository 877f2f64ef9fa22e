//! A cache of released blocks.

use crate::{AllocError, BlockSource, Hints, hooks};
use core::{alloc::Layout, cell::Cell, mem::offset_of, ptr::NonNull};

/// Blocks of one layout form a stack. The stacks are listed in a bin for each doubling of size,
/// modulo this, with the one used last in front.
const BINS: usize = if usize::BITS >= 64 { 16 } else { 8 };

/// How many stacks of a bin a call looks at. A bound keeps it constant in time.
const PROBES: usize = 8;

type Link = Option<NonNull<Kept>>;

/// Written at the start of a kept block.
#[derive(Clone, Copy)]
struct Kept {
    below: Link,
    /// The top of the bin's next stack. Stale in a block that is not a top.
    next_stack: Link,
    layout: Layout,
}

/// Keeps released blocks, and grants them again without entering the source behind it. Creating
/// and deleting a context then takes no lock and no `malloc`.
///
/// It has no lock, so it is never `Sync`: give each CPU its own, over a shared source. When it is
/// full, a new block pushes older ones out. Before it fails, it empties itself and tries again.
/// Dropping it releases everything.
///
/// ```
/// use memcx::{Root, source::{Recycle, StaticArena}};
///
/// static ARENA: StaticArena<65536> = StaticArena::new();
///
/// let root = Root::new(Recycle::new(&ARENA, 8192), "worker")?;
/// for _ in 0..1000 {
///     let request = root.child("request")?; // only the first takes the arena's lock
/// }
/// # Ok::<(), memcx::AllocError>(())
/// ```
pub struct Recycle<S: BlockSource> {
    /// Invariant: each block on a stack is a live block of `source` that nobody uses, and starts
    /// with its `Kept`.
    bins: [Cell<Link>; BINS],
    /// What `max` leaves beside the kept blocks.
    room: Cell<usize>,
    max: usize,
    /// The most that `source` has added to a request. A kept block serves a request only if the
    /// source might have granted it, so that the cache never makes a grant overshoot a limit.
    slack: Cell<usize>,
    /// The bin that gave up a block last.
    hand: Cell<usize>,
    source: S,
}

// SAFETY: the kept blocks are the source's, and may go to any thread that the source may.
unsafe impl<S: BlockSource + Send> Send for Recycle<S> {}

impl<S: BlockSource> Recycle<S> {
    /// A cache that keeps at most `max_bytes` of `source`'s blocks.
    pub const fn new(source: S, max_bytes: usize) -> Self {
        let (room, slack, hand) = (Cell::new(max_bytes), Cell::new(0), Cell::new(0));
        Self { bins: [const { Cell::new(None) }; BINS], room, max: max_bytes, slack, hand, source }
    }

    /// The bytes that are kept now.
    pub fn kept(&self) -> usize {
        self.max - self.room.get()
    }

    /// Releases every kept block to the source.
    pub fn clear(&self) {
        self.make_room(self.max);
    }

    #[inline(always)]
    fn bin(&self, size: usize) -> &Cell<Link> {
        &self.bins[size.checked_ilog2().unwrap_or(0) as usize % BINS]
    }

    /// The top block of a bin's first stack.
    #[inline(always)]
    fn front(bin: &Cell<Link>) -> Option<(NonNull<Kept>, Kept)> {
        // SAFETY: the invariant.
        bin.get().map(|top| (top, unsafe { hooks::load(top) }))
    }

    /// Moves a stack whose layout `suits` to the front of its bin, and says whether it found one.
    fn bring_forward(bin: &Cell<Link>, suits: impl Fn(Layout) -> bool) -> bool {
        let Some(mut before) = Self::front(bin) else { return false };
        if suits(before.1.layout) {
            return true;
        }
        for _ in 1..PROBES {
            let Some(top) = before.1.next_stack else { break };
            // SAFETY: the invariant.
            let kept = unsafe { hooks::load(top) };
            if suits(kept.layout) {
                // SAFETY: the invariant.
                unsafe {
                    hooks::store(before.0, Kept { next_stack: kept.next_stack, ..before.1 });
                    hooks::store(top, Kept { next_stack: bin.replace(Some(top)), ..kept });
                }
                return true;
            }
            before = (top, kept);
        }
        false
    }

    /// Takes the block at the front of a bin, if its layout `suits`.
    #[inline(always)]
    fn take(
        &self,
        bin: &Cell<Link>,
        suits: impl Fn(Layout) -> bool,
    ) -> Option<(NonNull<u8>, Layout)> {
        let (top, Kept { below, next_stack, layout }) =
            Self::front(bin).filter(|(_, kept)| suits(kept.layout))?;
        if let Some(below) = below {
            // SAFETY: the invariant.
            unsafe {
                hooks::store(below.byte_add(offset_of!(Kept, next_stack)).cast(), next_stack)
            };
        }
        bin.set(below.or(next_stack));
        self.room.set(self.room.get() + layout.size());
        hooks::open(top.cast(), layout.size());
        Some((top.cast(), layout))
    }

    /// Puts a block on the first stack of its bin, or else starts a stack in front of that.
    ///
    /// # Safety
    /// As for `BlockSource::release`. The block can hold a `Kept`, and there is room for it.
    #[inline(always)]
    unsafe fn keep(&self, block: NonNull<u8>, layout: Layout) {
        let bin = self.bin(layout.size());
        let (below, next_stack) = match Self::front(bin) {
            Some((top, kept)) if kept.layout == layout => (Some(top), kept.next_stack),
            _ => (None, bin.get()),
        };
        hooks::close(block, layout.size());
        // SAFETY: the caller's promise.
        unsafe { hooks::store(block.cast(), Kept { below, next_stack, layout }) };
        bin.set(Some(block.cast()));
        self.room.set(self.room.get() - layout.size());
    }

    /// Releases blocks, from each bin in turn, until `room` is `bytes`, which is at most `max`.
    fn make_room(&self, bytes: usize) {
        while self.room.get() < bytes {
            self.hand.set((self.hand.get() + 1) % BINS);
            if let Some((block, layout)) = self.take(&self.bins[self.hand.get() % BINS], |_| true) {
                // SAFETY: the invariant.
                unsafe { self.source.release(block, layout) };
            }
        }
    }

    #[inline(never)]
    fn acquire_slow(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let (least, most) = (layout.size(), layout.size().saturating_add(self.slack.get()));
        let suits =
            |kept: Layout| kept.align() == layout.align() && (least..=most).contains(&kept.size());
        let mut size = least.max(1);
        loop {
            if Self::bring_forward(self.bin(size), suits)
                && let Some((block, kept)) = self.take(self.bin(size), suits)
            {
                return Ok(NonNull::slice_from_raw_parts(block, kept.size()));
            }
            match (size + 1).checked_next_power_of_two() {
                Some(next) if next <= most => size = next,
                _ => break,
            }
        }
        let block = self.source.acquire(layout).or_else(|error| {
            if self.kept() == 0 {
                return Err(error);
            }
            self.clear();
            self.source.acquire(layout)
        })?;
        self.slack.set(self.slack.get().max(block.len() - least));
        Ok(block)
    }

    /// # Safety
    /// As for `BlockSource::release`.
    #[inline(never)]
    unsafe fn release_slow(&self, block: NonNull<u8>, layout: Layout) {
        if can_hold_record(block, layout) && layout.size() <= self.max {
            self.make_room(layout.size());
            Self::bring_forward(self.bin(layout.size()), |kept| kept == layout);
            // SAFETY: the caller's promise, and the tests above.
            unsafe { self.keep(block, layout) }
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.source.release(block, layout) }
        }
    }
}

#[inline(always)]
fn can_hold_record(block: NonNull<u8>, layout: Layout) -> bool {
    block.cast::<Kept>().is_aligned() && layout.size() >= size_of::<Kept>()
}

// SAFETY: each block is the inner source's, and is granted again only at the alignment that it was
// first asked for, so it goes back with the right layout.
unsafe impl<S: BlockSource> BlockSource for Recycle<S> {
    #[inline]
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        match self.take(self.bin(layout.size()), |kept| kept == layout) {
            Some((block, _)) => Ok(NonNull::slice_from_raw_parts(block, layout.size())),
            None => self.acquire_slow(layout),
        }
    }

    #[inline]
    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // Whether the block's stack, if there is one, is the first in its bin.
        let in_front = || {
            Self::front(self.bin(layout.size()))
                .is_none_or(|(_, kept)| kept.layout == layout || kept.next_stack.is_none())
        };
        if can_hold_record(block, layout) && layout.size() <= self.room.get() && in_front() {
            // SAFETY: the caller's promise, and the tests above.
            unsafe { self.keep(block, layout) }
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.release_slow(block, layout) }
        }
    }

    #[inline]
    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, size: usize) -> Option<NonNull<[u8]>> {
        // SAFETY: the caller's promise, and the block is the inner source's.
        unsafe { self.source.resize(block, old, size) }
    }

    #[inline]
    fn hints(&self) -> Hints {
        self.source.hints()
    }
}

impl<S: BlockSource> Drop for Recycle<S> {
    fn drop(&mut self) {
        self.clear();
    }
}

describe!([S: BlockSource] Recycle<S>, "Recycle", |recycle| "kept": recycle.kept());

//! AllocSet, for chunks of any size that are freed in any order.
//!
//! ```text
//! | Block | chunk | free chunk | chunk | free chunk |      free      |
//!                   ^ a list for each size class    ^ cursor
//! ```
//!
//! A chunk has no header: the layout given to `free` leads to its class. It costs its class's
//! size, which is a multiple of `GRAIN` up to `SMALL_MAX`, and at most a quarter more than it
//! asked for above that. A chunk with a greater alignment sits inside a larger one, behind a word
//! that says how far in. Skipping the cursor ahead would be denser, but the lists could not find
//! such a chunk again.
//!
//! A chunk of a class is cut only when that class's list is empty. So the chunks of a class never
//! outnumber the most that were live at once, and a steady workload stops growing.

mod medium;
mod span;

use super::cutter::{Body, Cutter, rejoin};
use crate::base::arith::{
    self, GRAIN, MEDIUM_MAX, MediumClass, SMALL_CLASSES, SMALL_MAX, dangling, last_byte,
    padded_size, round_up, size_from,
};
use crate::base::error::{AllocError, Result};
use crate::base::fault::Fault;
use crate::base::list::FreeList;
use crate::base::poison;
use crate::raw::audit::Audit;
use crate::raw::blocks::Terms;
use crate::raw::ops::Resized;
use core::cell::{Cell, UnsafeCell};
use core::{alloc::Layout, hint, mem::MaybeUninit, mem::offset_of, ptr::NonNull};
use medium::Medium;
use span::Spans;

/// The general kind: chunks of any size, freed in any order.
///
/// A freed chunk waits on a list for the next request of its size class. Free neighbours are not
/// merged, and blocks stay until the reset. A large chunk has a block of its own, which goes back
/// to the source as soon as the chunk is freed.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct AllocSet;

/// Most contexts never put a chunk on a list. So the lists are set up on first use, and creation
/// and reset clear three words.
#[repr(C)]
pub(crate) struct State {
    /// `SMALL_MAX` once `small` is initialised, and zero before.
    listed: Cell<usize>,
    /// In one of the context's blocks.
    medium: Cell<Option<NonNull<Medium>>>,
    spans: Spans,
    /// On 64 bits, an empty list for size zero, which spares `alloc` a test. Elsewhere the word
    /// is worth more than the instruction.
    zero: [FreeList; ZERO_LISTS],
    small: UnsafeCell<MaybeUninit<[FreeList; SMALL_CLASSES]>>,
}

const ZERO_LISTS: usize = (arith::WORD == GRAIN) as usize;

impl State {
    /// Like `small_list`, given the size rounded up to `GRAIN`. Size zero may get an empty list.
    #[inline(always)]
    fn list_to_pop(&self, size: usize) -> Option<&FreeList> {
        if ZERO_LISTS == 0 {
            return self.small_list(size.wrapping_sub(GRAIN));
        }
        let zero = NonNull::from(self).as_ptr().wrapping_byte_add(offset_of!(Self, zero));
        // SAFETY: `zero` is always initialised, and the lists that follow it are up to `listed`.
        (size <= self.listed()).then(|| unsafe { &*zero.byte_add(size).cast() })
    }

    #[inline(always)]
    fn listed(&self) -> usize {
        let listed = self.listed.get();
        // SAFETY: the field's invariant. This lets a known size fold a branch away.
        unsafe { hint::assert_unchecked(listed <= SMALL_MAX) };
        listed
    }

    /// The list for a small chunk, given its `last_byte`. `None` for any other chunk, and for all
    /// before the lists are set up.
    #[inline(always)]
    fn small_list(&self, last: usize) -> Option<&FreeList> {
        // SAFETY: the lists are initialised, and `last / GRAIN` is below `SMALL_CLASSES`.
        (last < self.listed()).then(|| unsafe {
            &*self
                .small
                .get()
                .cast::<FreeList>()
                .byte_add(arith::round_down(last, GRAIN) / (GRAIN / arith::WORD))
        })
    }

    #[inline(always)]
    fn has_free_small(&self, last: usize) -> bool {
        self.small_list(last).is_some_and(|list| !list.is_empty())
    }

    #[inline(always)]
    fn set_up_lists(&self) {
        let lists = self.small.get().cast::<FreeList>();
        for class in 0..SMALL_CLASSES {
            // SAFETY: within the array, which nothing borrows before it is set up. On a small core
            // the compiler would turn plain writes into a call of `memset`, which is slower.
            unsafe {
                let list = lists.add(class);
                if usize::BITS < 64 {
                    list.write_volatile(FreeList::new())
                } else {
                    list.write(FreeList::new())
                }
            }
        }
        self.listed.set(SMALL_MAX);
    }

    #[inline(always)]
    fn medium(&self) -> Option<&Medium> {
        // SAFETY: the field's invariant.
        self.medium.get().map(|medium| unsafe { medium.as_ref() })
    }
}

impl Cutter for AllocSet {
    type State = State;

    const NAME: &'static str = "AllocSet";

    #[inline(always)]
    unsafe fn init(body: NonNull<Body<Self>>, _: Layout) {
        // SAFETY: the keeper has room for the state, whose `small` needs no value.
        unsafe {
            let state = Body::state_place(body);
            (&raw mut (*state).listed).write(Cell::new(0));
            (&raw mut (*state).medium).write(Cell::new(None));
            (&raw mut (*state).spans).write(Spans::new());
            (&raw mut (*state).zero).write([const { FreeList::new() }; ZERO_LISTS]);
        }
    }

    #[inline(always)]
    unsafe fn reset(body: &Body<Self>) {
        let state = body.state();
        state.listed.set(0);
        state.medium.set(None);
        state.spans.clear();
    }

    #[inline]
    fn alloc(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        if layout.align() > GRAIN {
            return rejoin(body.alloc_aligned(layout, terms));
        }
        let size = round_up(layout.size(), GRAIN);
        let chunk = match body.state().list_to_pop(size) {
            Some(list) => list.pop().or_else(|| body.cursor().cut(size)),
            None if size <= SMALL_MAX => body.cursor().cut(size),
            None => None,
        };
        match chunk {
            Some(chunk) => Ok(chunk),
            None => rejoin(body.alloc_slow(size, terms)),
        }
    }

    #[inline]
    unsafe fn free(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) {
        if layout.align() > GRAIN {
            // SAFETY: the caller's promise.
            return unsafe { body.free_aligned(chunk, layout) };
        }
        let last = last_byte(layout.size());
        if let Some(list) = body.state().small_list(last) {
            // SAFETY: the caller gives the chunk up.
            return unsafe { list.push(chunk) };
        }
        // SAFETY: the caller's promise. A chunk whose class is larger than this does not end here,
        // so the cursor cannot be here.
        if !unsafe { body.cursor().uncut(chunk, size_from(last)) } {
            // SAFETY: the caller's promise.
            unsafe { body.free_slow(chunk, size_from(last)) };
        }
    }

    #[inline]
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, old: Layout, new: Layout) -> Resized {
        let (header, state) = (body.header(), body.state());
        // The common case, which needs none of the classifying below.
        let small = old.align() <= GRAIN && old.size().max(new.size()) <= SMALL_MAX;
        if small && !header.blocks().growth().block_per_chunk() {
            let (old, new) = (round_up(old.size(), GRAIN), round_up(new.size(), GRAIN));
            let may_recut = !state.has_free_small(last_byte(new));
            // SAFETY: the caller's promise, and the chunk takes `old` bytes.
            let done = old == new || may_recut && unsafe { header.cursor().recut(chunk, old, new) };
            return Resized::in_place_if(done);
        }
        let (was_large, will_be_large) = (body.is_large(old), body.is_large(new));
        if let Some(resized) = Resized::if_large(header, chunk, was_large, will_be_large) {
            return resized;
        }
        let (mut start, mut sizes) = (chunk, [old.size(), new.size()]);
        if old.align() > GRAIN {
            if was_large != will_be_large {
                return Resized::No;
            } else if !was_large {
                // SAFETY: the chunk is over-aligned, and not large.
                (start, sizes) =
                    (unsafe { outer_chunk(chunk) }, [padded_size(old), padded_size(new)]);
            }
        }
        let [old, new] = sizes.map(last_byte);
        let [old_size, new_size] = [(old, was_large), (new, will_be_large)].map(|(last, large)| {
            if large || last < SMALL_MAX { size_from(last) } else { MediumClass::of(last).size }
        });
        let has_free = match new {
            _ if will_be_large => false,
            ..SMALL_MAX => state.has_free_small(new),
            _ => state.medium().is_some_and(|medium| medium.has(MediumClass::of(new))),
        };
        // SAFETY: the caller's promise, and the chunk takes `old_size` bytes.
        Resized::in_place_if(
            old_size == new_size
                || !has_free && unsafe { header.cursor().recut(start, old_size, new_size) },
        )
    }

    fn survey(body: &Body<Self>, audit: &mut Audit<'_>) -> core::result::Result<usize, Fault> {
        let state = body.state();
        let mut free = body.cursor().room();
        for size in (GRAIN..=SMALL_MAX).step_by(GRAIN) {
            free += state.small_list(size - 1).map_or(Ok(0), |list| audit.free_list(list, size))?;
        }
        free += state.medium().map_or(Ok(0), |medium| medium.survey(audit))?;
        Ok(free + state.spans.survey(audit)?)
    }
}

/// The chunk that an over-aligned one sits in.
///
/// # Safety
/// `alloc_aligned` put `chunk` inside another, and it is live.
#[inline]
unsafe fn outer_chunk(chunk: NonNull<u8>) -> NonNull<u8> {
    // SAFETY: the word before the chunk holds its offset in the outer one.
    unsafe { chunk.sub(poison::load(chunk.cast::<usize>().sub(1))) }
}

impl Body<AllocSet> {
    /// Whether a rounded size above `SMALL_MAX`, given as its `last_byte`, has a class.
    #[inline(always)]
    fn is_medium(&self, last: usize) -> bool {
        last < MEDIUM_MAX && self.blocks().growth().suits(last)
    }

    /// Whether a chunk has no class, and so is in the keeper or alone in a block.
    #[inline]
    fn is_large(&self, layout: Layout) -> bool {
        self.blocks().growth().is_large(layout) || padded_size(layout) > MEDIUM_MAX
    }

    /// Allocates at an alignment of `GRAIN` whatever the inlined path could not. `size` has been
    /// rounded up to `GRAIN`.
    #[inline(never)]
    fn alloc_slow(&self, size: usize, terms: Terms) -> Result<NonNull<u8>> {
        let last = last_byte(size);
        if last >= MEDIUM_MAX {
            self.alloc_large(size, GRAIN, terms)
        } else if last >= SMALL_MAX && self.is_medium(last) {
            let class = MediumClass::of(last);
            let listed = self.medium_or_new(class.size).and_then(|medium| medium.pop(class));
            let chunk = listed.or_else(|| self.cursor().cut(class.size));
            chunk.map_or_else(|| self.refill(class.size, terms), Ok)
        } else if last < SMALL_MAX && !self.blocks().growth().block_per_chunk() {
            self.refill(size, terms)
        } else {
            self.alloc_large(size, GRAIN, terms)
        }
    }

    #[inline(never)]
    fn alloc_aligned(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        if layout.size() == 0 || self.is_large(layout) {
            return self.alloc_large(round_up(layout.size(), GRAIN), layout.align(), terms);
        }
        // SAFETY: the size is at most `MEDIUM_MAX`.
        let outer = unsafe { Layout::from_size_align_unchecked(padded_size(layout), GRAIN) };
        let outer = AllocSet::alloc(self, outer, terms)?;
        let offset = layout.align() - (outer.addr().get() & (layout.align() - 1));
        // SAFETY: `offset` is from `GRAIN` to the alignment, which the outer chunk has to spare.
        unsafe {
            poison::store(outer.add(offset).cast::<usize>().sub(1), offset);
            Ok(outer.add(offset))
        }
    }

    /// `size` and `align` are a layout's, rounded up to `GRAIN`.
    #[inline]
    fn alloc_large(&self, size: usize, align: usize, terms: Terms) -> Result<NonNull<u8>> {
        let header = self.header();
        if size < header.blocks().keeper_size() {
            return self.alloc_large_in_keeper(size, align, terms);
        }
        self.alloc_own(size, align, terms)
    }

    #[inline(always)]
    fn alloc_own(&self, size: usize, align: usize, terms: Terms) -> Result<NonNull<u8>> {
        match Layout::from_size_align(size, align) {
            Ok(layout) => self.blocks().alloc_own(layout, terms),
            Err(_) => Err(self.blocks().refuse(AllocError::TooLarge, terms)),
        }
    }

    /// Like `alloc_large`, for a size that the keeper may have room for.
    #[inline(never)]
    fn alloc_large_in_keeper(
        &self,
        size: usize,
        align: usize,
        terms: Terms,
    ) -> Result<NonNull<u8>> {
        let header = self.header();
        if size == 0 {
            return Ok(dangling(align));
        }
        // Spans come first, or a steady workload would chop the whole keeper into them.
        let suits =
            |span| header.blocks().in_keeper(span) && arith::padding(span.addr().get(), align) == 0;
        let (chunk, unused, len) = if let Some((chunk, len)) = self.state().spans.take(size, suits)
        {
            // SAFETY: the span has `size` bytes.
            (chunk, unsafe { chunk.add(size) }, len - size)
        } else if let cursor = header.cursor().at()
            && header.blocks().in_keeper(cursor)
            && let Some(chunk) = header.cursor().cut_aligned(size, align)
        {
            (chunk, cursor, chunk.addr().get() - cursor.addr().get())
        } else {
            return self.alloc_own(size, align, terms);
        };
        // SAFETY: the rest of the span, or the bytes skipped for the alignment.
        unsafe { self.keep(unused, len) };
        Ok(chunk)
    }

    /// Finds room for a chunk of a class's `size`: in a span, in a new block or, failing that, in
    /// a free chunk of a larger class. Splitting comes last because the parts are never merged
    /// again, and `NO_GROW` leaves it out to keep its worst case short.
    #[inline(never)]
    fn refill(&self, size: usize, terms: Terms) -> Result<NonNull<u8>> {
        if let Some((start, len)) = self.state().spans.take(size, |_| true) {
            // SAFETY: the span is unused, and has `size` bytes.
            return unsafe { self.move_cursor(start, len, size) };
        }
        if self.blocks().is_frozen(terms) {
            return Err(self.blocks().refuse(AllocError::WouldGrow, terms));
        }
        self.grow_or_split(size, terms)
    }

    #[cold]
    #[inline(never)]
    fn grow_or_split(&self, size: usize, terms: Terms) -> Result<NonNull<u8>> {
        let larger =
            self.state().medium().and_then(|medium| Some((medium, medium.smallest_for(size)?)));
        let terms = if larger.is_some() { terms | Terms::TENTATIVE } else { terms };
        let (start, len) = match (self.blocks().grow(size, terms), larger) {
            (Ok(payload), _) => (payload.cast(), payload.len()),
            (Err(error), Some((medium, class))) => (medium.pop(class).ok_or(error)?, class.size),
            (Err(error), None) => return Err(error),
        };
        // SAFETY: the range is unused, and has `size` bytes.
        unsafe { self.move_cursor(start, len, size) }
    }

    /// Moves the cursor to a range, cuts `size` bytes there, and keeps the tail that it left.
    ///
    /// # Safety
    /// The range is as for `keep`, but for its length, which is at least `size`.
    #[inline]
    unsafe fn move_cursor(
        &self,
        start: NonNull<u8>,
        len: usize,
        size: usize,
    ) -> Result<NonNull<u8>> {
        let (tail, tail_len) = (self.cursor().at(), self.cursor().room());
        // SAFETY: the caller's promise, and the cursor leaves the tail unused.
        unsafe {
            self.cursor().aim(start.add(size), start.addr().get() + len);
            self.keep(tail, tail_len);
        }
        Ok(start)
    }

    /// The medium lists. They are cut at the cursor, if that leaves `spare` bytes.
    #[inline]
    fn medium_or_new(&self, spare: usize) -> Option<&Medium> {
        if self.state().medium.get().is_none() && self.cursor().room() >= Medium::SIZE + spare {
            // SAFETY: the memory is a new chunk, which is never freed.
            self.state()
                .medium
                .set(self.cursor().cut(Medium::SIZE).map(|chunk| unsafe { Medium::new(chunk) }));
        }
        self.state().medium()
    }

    /// Keeps some memory for later chunks: as a small chunk, or else as a span.
    ///
    /// # Safety
    /// The `len` bytes at `start` are unused, and in one of the context's ordinary blocks or its
    /// keeper. Both are multiples of `GRAIN`.
    #[inline]
    unsafe fn keep(&self, start: NonNull<u8>, len: usize) {
        let state = self.state();
        if len > SMALL_MAX {
            // SAFETY: the caller's promise.
            return unsafe { state.spans.push(start, len) };
        }
        if len != 0 && state.listed.get() == 0 {
            state.set_up_lists();
        }
        if let Some(list) = state.small_list(last_byte(len)) {
            // SAFETY: the caller's promise, and `len` is the class's size.
            unsafe { list.push(start) };
        }
    }

    /// Frees at an alignment of `GRAIN` whatever the inlined path could not.
    ///
    /// # Safety
    /// As for `Cutter::free`, with the size rounded up to `GRAIN`. `chunk` has been recovered.
    #[inline(never)]
    unsafe fn free_slow(&self, chunk: NonNull<u8>, size: usize) {
        let last = last_byte(size);
        if last >= SMALL_MAX && self.is_medium(last) {
            let class = MediumClass::of(last);
            // SAFETY: the caller gives up the chunk, which has its class's size.
            unsafe {
                if self.cursor().uncut(chunk, class.size) {
                    return;
                }
                match self.medium_or_new(0) {
                    Some(medium) => medium.push(class, chunk),
                    None => self.state().spans.push(chunk, class.size),
                }
            }
        } else if last < SMALL_MAX && !self.blocks().growth().block_per_chunk() {
            // SAFETY: the caller gives up the chunk.
            unsafe { self.keep(chunk, size) }
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.free_large(chunk, size) }
        }
    }

    /// # Safety
    /// As for `Cutter::free`, and the alignment is above `GRAIN`.
    #[inline(never)]
    unsafe fn free_aligned(&self, chunk: NonNull<u8>, layout: Layout) {
        if layout.size() == 0 || self.is_large(layout) {
            // SAFETY: the caller's promise.
            return unsafe { self.free_large(chunk, round_up(layout.size(), GRAIN)) };
        }
        // SAFETY: `alloc_aligned` allocated the outer chunk with this layout.
        unsafe {
            let outer = Layout::from_size_align_unchecked(padded_size(layout), GRAIN);
            AllocSet::free(self, outer_chunk(chunk), outer);
        }
    }

    /// # Safety
    /// `alloc_large` gave `chunk` for `size`. It has been recovered, and is not used again.
    #[inline(never)]
    unsafe fn free_large(&self, chunk: NonNull<u8>, size: usize) {
        let header = self.header();
        // SAFETY: the caller's promise. Outside the keeper, the chunk has a block of its own.
        unsafe {
            if size != 0 && !header.blocks().in_keeper(chunk) {
                header.blocks().free_own(chunk, size);
            } else if !header.cursor().uncut(chunk, size) {
                self.keep(chunk, size);
            }
        }
    }
}

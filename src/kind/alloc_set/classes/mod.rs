//! The AllocSet for ample memory, which keeps free chunks by size class.
//!
//! ```text
//! | Record | chunk | free chunk | chunk | free chunk |     unused     | fence |
//!                    ^ a list for each size class     ^ cursor
//! ```
//!
//! A chunk has no header: the layout given to `free` leads to its class. It costs its class's
//! size, which is a multiple of `GRAIN` up to `SMALL_MAX`, and at most a quarter more than it
//! asked for above that. A chunk that has no class is *large*, and is in the keeper or alone in a
//! block.
//!
//! A chunk of a class is cut only when that class's list is empty. So the chunks of a class never
//! outnumber the most that were live at once, and a steady workload stops growing.

mod aligned;
mod medium;
mod resize;
pub mod shortcut;
mod span;
mod trim;

use super::way::Way;
use crate::base::arith::{self, GRAIN, PAD_MAX, SMALL_MAX, last_byte, round_up};
use crate::base::error::Result;
use crate::base::fault::Fault;
use crate::base::list::FreeList;
use crate::kind::cutter::{Birth, Body, Cutter};
use crate::raw::audit::Audit;
use crate::raw::blocks::Terms;
use crate::raw::ops::{Resize, Resized};
use core::cell::{Cell, UnsafeCell};
use core::{alloc::Layout, mem::MaybeUninit, ptr::NonNull};
use medium::{MEDIUM_MAX, Medium, MediumClass};
use span::Spans;

pub struct Classes;

/// The part of an ordinary block's payload that is for chunks. The block may end where a chunk around
/// it does, with the cursor just above. With no fence, its last chunk would be taken for the newest.
#[inline(always)]
fn fenced(payload: NonNull<[u8]>) -> NonNull<[u8]> {
    NonNull::slice_from_raw_parts(payload.cast(), payload.len().saturating_sub(GRAIN))
}

/// Most contexts never put a chunk on a list. So the lists are set up on first use, and creation
/// and reset clear only the fields before them.
#[repr(C)]
pub struct State {
    way: Way,
    /// In one of the context's blocks.
    medium: Cell<Option<NonNull<Medium>>>,
    spans: Spans,
    /// Set if any block is adopted. One has no record in front, so the cursor must stay out of it:
    /// from its start, the cursor would retreat over a chunk of another block.
    has_adopted: Cell<bool>,
    /// Initialised if the header's `listed` is not zero. The first, for size zero, stays empty,
    /// which spares each allocation a test.
    small: UnsafeCell<MaybeUninit<[FreeList; SMALL_MAX / GRAIN + 1]>>,
}

impl State {
    /// # Safety
    /// The lists are set up, and `size` is a multiple of `GRAIN` up to `SMALL_MAX`.
    #[inline(always)]
    unsafe fn small_list(&self, size: usize) -> &FreeList {
        debug_assert!(size <= SMALL_MAX && size.is_multiple_of(GRAIN));
        // SAFETY: the index is within the array, which is initialised.
        unsafe { &*self.small.get().cast::<FreeList>().add(size / GRAIN) }
    }

    #[inline(always)]
    fn medium(&self) -> Option<&Medium> {
        // SAFETY: the table is a chunk that stays until the field is cleared.
        self.medium.get().map(|medium| unsafe { medium.as_ref() })
    }
}

/// Where a chunk of some size belongs.
#[derive(Clone, Copy)]
enum Class {
    /// With its size, which is a multiple of `GRAIN` from `GRAIN` to `SMALL_MAX`.
    Small(usize),
    Medium(MediumClass),
}

impl Class {
    #[inline(always)]
    fn size(self) -> usize {
        match self {
            Self::Small(size) => size,
            Self::Medium(class) => class.size(),
        }
    }
}

impl Cutter for Classes {
    type State = State;

    const NAME: &'static str = "AllocSet";
    const IN_SHORTCUT: bool = true;

    #[inline(always)]
    unsafe fn init(body: NonNull<Body<Self>>, _: Birth) {
        let state = Body::state_place(body);
        // SAFETY: the keeper has room for the state, whose `small` needs no value.
        unsafe {
            (&raw mut (*state).way).write(Way::CLASSES);
            (&raw mut (*state).medium).write(Cell::new(None));
            (&raw mut (*state).spans).write(Spans::new());
            (&raw mut (*state).has_adopted).write(Cell::new(false));
        }
    }

    #[inline(always)]
    unsafe fn reset(body: &Body<Self>) {
        body.header().unlist();
        body.state().medium.set(None);
        body.state().spans.clear();
        body.state().has_adopted.set(false);
    }

    fn trim(body: &Body<Self>) {
        body.trim();
    }

    /// Nothing here is kept back by `NO_GROW`.
    fn follow_no_grow(_: &Body<Self>) {}

    #[inline(always)]
    fn alloc_fast(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        shortcut::alloc(body.header(), layout, false)
    }

    #[inline(always)]
    unsafe fn free_fast(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) -> bool {
        // SAFETY: the contract is the same.
        unsafe { shortcut::free(body.header(), chunk, layout) }
    }

    #[inline(always)]
    fn alloc_slow(body: &Body<Self>, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        if layout.align() > GRAIN {
            return body.alloc_aligned(layout, terms);
        }
        match body.class_of(layout.size()) {
            Some(class) => body.alloc_class(class, terms),
            None => body.alloc_large(layout, terms),
        }
    }

    #[inline(always)]
    unsafe fn free_slow(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: `alloc` made the same choice for this layout.
        unsafe {
            if layout.align() > GRAIN {
                return body.free_aligned(chunk, layout);
            }
            match body.class_of(layout.size()) {
                Some(class) => body.free_class(chunk, class),
                None => body.free_large(chunk, layout.size()),
            }
        }
    }

    #[inline(always)]
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized {
        // SAFETY: the contract is the same.
        unsafe { body.resize(chunk, resize) }
    }

    fn survey(body: &Body<Self>, audit: &mut Audit<'_>) -> core::result::Result<usize, Fault> {
        let mut free = body.cursor().room();
        for (list, size) in body.small_lists() {
            free += survey_list(list, size, audit)?;
        }
        free += body.state().medium().map_or(Ok(0), |medium| medium.survey(audit))?;
        Ok(free + body.state().spans.survey(audit)?)
    }
}

/// The bytes on a list of chunks of `size` bytes.
fn survey_list(
    list: &FreeList,
    size: usize,
    audit: &mut Audit<'_>,
) -> core::result::Result<usize, Fault> {
    let count = list.count(|chunk| audit.accept(chunk.addr().get(), size));
    count.map(|count| count * size).ok_or(Fault::FreeList)
}

impl Body<Classes> {
    /// `None` for a size that is large, or zero.
    #[inline(always)]
    fn class_of(&self, size: usize) -> Option<Class> {
        let (last, growth) = (last_byte(size), self.blocks().growth());
        if last >= MEDIUM_MAX {
            None
        } else if last < SMALL_MAX {
            (!growth.block_per_chunk()).then_some(Class::Small(round_up(size, GRAIN)))
        } else {
            let class = MediumClass::of(size)?;
            (class.size() <= growth.suitable()).then_some(Class::Medium(class))
        }
    }

    /// The class of the chunk that one of this layout is, or sits in.
    #[inline]
    fn outer_class(&self, layout: Layout) -> Option<Class> {
        let padded = layout.size() != 0 && layout.align() <= PAD_MAX;
        self.class_of(arith::padded_size(layout)).filter(|_| padded)
    }

    /// The small lists with their sizes, if they are set up.
    fn small_lists(&self) -> impl Iterator<Item = (&FreeList, usize)> {
        let sizes = (GRAIN..self.header().listed()).step_by(GRAIN);
        // SAFETY: a size below `listed` has a list.
        sizes.map(|size| (unsafe { self.state().small_list(size) }, size))
    }

    #[inline(always)]
    fn has_free(&self, class: Class) -> bool {
        match class {
            Class::Small(size) => {
                // SAFETY: a size below `listed` has a list.
                size < self.header().listed()
                    && !unsafe { self.state().small_list(size) }.is_empty()
            }
            Class::Medium(class) => self.state().medium().is_some_and(|medium| medium.has(class)),
        }
    }

    /// A small chunk gets here only when its list and the cursor have none.
    #[inline(always)]
    fn alloc_class(&self, class: Class, terms: Terms) -> Result<NonNull<u8>> {
        if let Class::Medium(class) = class {
            let Some(medium) = self.state().medium() else { return self.alloc_first(class, terms) };
            if let Some(chunk) = medium.pop(class).or_else(|| self.cursor().cut(class.size())) {
                return Ok(chunk);
            }
        }
        self.refill(class.size(), terms)
    }

    /// Allocates a medium chunk before there are lists for it, and makes them if there is room.
    #[inline(never)]
    fn alloc_first(&self, class: MediumClass, terms: Terms) -> Result<NonNull<u8>> {
        self.medium_or_new(class.size());
        self.cursor().cut(class.size()).map_or_else(|| self.refill(class.size(), terms), Ok)
    }

    /// Cuts `size` bytes from new room, whose rest usually goes to the cursor. It is in a span, in a
    /// new block or, failing that, in a free chunk of a larger class. Splitting one comes last because
    /// the parts are never merged again, and `NO_GROW` leaves it out to keep its worst case short.
    #[inline(never)]
    fn refill(&self, size: usize, terms: Terms) -> Result<NonNull<u8>> {
        let (state, blocks, size) = (self.state(), self.blocks(), arith::stride(size));
        let larger = || state.medium().and_then(|medium| medium.smallest_for(size));
        let grow = |terms| blocks.grow(size + GRAIN, terms).map(|new| (fenced(new), false));
        let (room, is_reused) = if let Some(span) = state.spans.take(size, |_| true) {
            (span, true)
        } else if blocks.is_frozen(terms) || larger().is_none() {
            grow(terms)?
        } else {
            grow(terms | Terms::TENTATIVE).or_else(|error| {
                let chunk = |class: MediumClass| Some((state.medium()?.pop(class)?, class.size()));
                let (start, len) = larger().and_then(chunk).ok_or(error)?;
                Ok((NonNull::slice_from_raw_parts(start, len), true))
            })?
        };
        let (tail, tail_len) = (self.cursor().at(), self.cursor().room());
        // SAFETY: the room is unused and has `size` bytes. If the cursor moves, its tail is unused.
        unsafe {
            let rest = room.cast().add(size);
            if is_reused && state.has_adopted.get() && self.is_adopted(room.cast()) {
                self.keep(rest, room.len() - size);
            } else {
                self.cursor().aim(rest, arith::end_of(room));
                self.keep(tail, tail_len);
            }
        }
        Ok(room.cast())
    }

    #[cold]
    fn is_adopted(&self, room: NonNull<u8>) -> bool {
        // SAFETY: nothing is released here.
        unsafe { self.blocks().payloads_and_forms() }.any(|(payload, is_ordinary)| {
            !is_ordinary && arith::is_within(room.addr().get(), payload.addr().get(), payload.len())
        })
    }

    #[inline(always)]
    fn alloc_large(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        if layout.size() < self.blocks().keeper_size() {
            return self.alloc_in_keeper(layout, terms);
        }
        self.blocks().alloc_own(layout, terms)
    }

    /// Allocates a large chunk in the keeper if that has room, and else in a block of its own.
    #[inline(never)]
    fn alloc_in_keeper(&self, layout: Layout, terms: Terms) -> Result<NonNull<u8>> {
        let (blocks, size, align) = (self.blocks(), round_up(layout.size(), GRAIN), layout.align());
        if size == 0 {
            return Ok(arith::dangling(align));
        }
        // Spans come first, or a steady workload would chop the whole keeper into them.
        let suits = |span| blocks.in_keeper(span) && arith::padding(span.addr().get(), align) == 0;
        let (chunk, unused, len) = if let Some(span) = self.state().spans.take(size, suits) {
            // SAFETY: the span has `size` bytes.
            (span.cast(), unsafe { span.cast().add(size) }, span.len() - size)
        } else if let at = self.cursor().at()
            && blocks.in_keeper(at)
            && let Some(chunk) = self.cursor().cut_aligned(size, align)
        {
            (chunk, at, chunk.addr().get() - at.addr().get())
        } else {
            return blocks.alloc_own(layout, terms);
        };
        // SAFETY: this is the rest of the span, or the bytes skipped for the alignment.
        unsafe { self.keep(unused, len) };
        Ok(chunk)
    }

    /// The medium lists. They are cut at the cursor, if that leaves `spare` bytes.
    #[inline]
    fn medium_or_new(&self, spare: usize) -> Option<&Medium> {
        let state = self.state();
        if state.medium.get().is_none() && self.cursor().room() >= Medium::SIZE + spare {
            // SAFETY: the memory is a new chunk, which only `trim` frees.
            let new = self.cursor().cut(Medium::SIZE).map(|chunk| unsafe { Medium::new(chunk) });
            state.medium.set(new);
        }
        state.medium()
    }

    /// Keeps some memory for later chunks: as a small chunk, or else as a span.
    ///
    /// # Safety
    /// The `len` bytes at `start` are unused, and in the payload of one of the context's blocks.
    /// Both are multiples of `GRAIN`.
    #[inline]
    unsafe fn keep(&self, start: NonNull<u8>, len: usize) {
        debug_assert!(len.is_multiple_of(GRAIN));
        if len > SMALL_MAX {
            // SAFETY: the range is unused, and long enough for a span.
            unsafe { self.state().spans.push(start, len) };
        } else if len != 0 {
            self.set_up_lists();
            // SAFETY: the lists are set up, and the range is an unused chunk of this one's size.
            unsafe { self.state().small_list(len).push(start) };
        }
    }

    #[inline(always)]
    fn set_up_lists(&self) {
        if self.header().listed() == 0 {
            // SAFETY: nothing borrows the lists before `listed` says that they are there.
            unsafe {
                self.state().small.get().write(MaybeUninit::zeroed());
                self.header().list(SMALL_MAX + 1);
            }
        }
    }

    /// # Safety
    /// `chunk` is a chunk of this class, and is not used again.
    #[inline(always)]
    unsafe fn free_class(&self, chunk: NonNull<u8>, class: Class) {
        // SAFETY: the chunk is unused, and has its class's size.
        unsafe {
            match class {
                Class::Small(size) => self.keep(chunk, size),
                Class::Medium(class) if self.cursor().uncut(chunk, class.size()) => {}
                Class::Medium(class) => match self.medium_or_new(0) {
                    Some(medium) => medium.push(class, chunk),
                    None => self.state().spans.push(chunk, class.size()),
                },
            }
        }
    }

    /// # Safety
    /// `chunk` is a large or empty chunk of `size` bytes, and is not used again.
    #[inline(never)]
    unsafe fn free_large(&self, chunk: NonNull<u8>, size: usize) {
        let size = round_up(size, GRAIN);
        // SAFETY: outside the keeper the chunk has a block of its own, and inside it takes `size`.
        unsafe {
            if size != 0 && !self.blocks().in_keeper(chunk) {
                self.blocks().free_own(chunk, size);
            } else if !self.cursor().uncut(chunk, size) {
                self.keep(chunk, size);
            }
        }
    }
}

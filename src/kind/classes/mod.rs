//! The AllocSet for ample memory, which keeps free chunks by size class.
//!
//! ```text
//! | record | chunk | free chunk | chunk | free chunk |     unused     | record |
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
pub mod fast_path;
mod medium;
mod resize;
mod span;
mod trim;

use super::cutter::{Body, Cutter, InitArgs, Resize, Resized};
use crate::base::arith::{self, GRAIN, PAD_MAX, SMALL_MAX, last_byte, round_up};
use crate::base::fault::Fault;
use crate::base::list::FreeList;
use crate::engine::Span;
use crate::raw::audit::Audit;
use crate::raw::blocks::{Lifted, Need, Outgoing, RECORD};
use crate::raw::source_ref::Grant;
use core::cell::{Cell, UnsafeCell};
use core::{alloc::Layout, mem::MaybeUninit, ptr::NonNull};
use medium::{MEDIUM_MAX, Medium, MediumClass};
use span::Spans;

pub struct Classes;

/// Most contexts never put a chunk on a list. So the lists are set up on first use, and creation
/// and reset clear only the fields before them.
#[repr(C)]
pub struct State {
    /// In one of the context's blocks.
    medium: Cell<Option<NonNull<Medium>>>,
    spans: Spans,
    /// Set if any block is adopted. One has no record in front, so from its start the cursor would
    /// retreat over a chunk of another block. The cursor then takes over no span but the keeper's.
    has_adopted: Cell<bool>,
    /// The low half of the spare bytes after the last `trim`, so that a row of refusals makes only one.
    spare_at_trim: Cell<u32>,
    /// Initialised if the header's `inline_list_limit` is not zero. The first, for size zero, stays
    /// empty, which spares each allocation a test.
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

    const IS_INLINED_FOR_ANY: bool = true;

    #[inline(always)]
    unsafe fn init(body: NonNull<Body<Self>>, _: InitArgs) {
        let state = Body::state_place(body);
        // SAFETY: the keeper has room for the state, whose `small` needs no value.
        unsafe {
            (&raw mut (*state).medium).write(Cell::new(None));
            (&raw mut (*state).spans).write(Spans::new());
            (&raw mut (*state).has_adopted).write(Cell::new(false));
            (&raw mut (*state).spare_at_trim).write(Cell::new(0));
        }
    }

    #[inline(always)]
    unsafe fn reset(body: &Body<Self>) {
        // SAFETY: no chunk is used again, and a limit of zero promises no list.
        unsafe {
            body.header().rewind();
            body.header().set_inline_list_limit(0);
        }
        body.blocks().set_spare(0);
        body.state().medium.set(None);
        body.state().spans.clear();
        body.state().has_adopted.set(false);
        body.state().spare_at_trim.set(0);
    }

    #[inline(always)]
    fn alloc_fast(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        fast_path::alloc(body.header(), layout, false)
    }

    #[inline(always)]
    fn alloc_held(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        if layout.align() > GRAIN {
            return body.take_aligned(layout);
        }
        match body.class_of(layout.size()) {
            Some(class) => body.take_class(class),
            None => body.take_large(layout),
        }
    }

    #[inline(always)]
    fn need(body: &Body<Self>, layout: Layout) -> Option<Need> {
        let Some(class) = body.outer_class(layout) else { return Body::<Self>::need_own(layout) };
        let usual = body.blocks().growth().next_block(body.blocks().held(), class.size() + RECORD);
        // SAFETY: the size is within the growth's bounds.
        unsafe { Need::ordinary(class.size(), usual, usual) }
    }

    #[inline(always)]
    unsafe fn alloc_in(body: &Body<Self>, block: Grant, layout: Layout) -> NonNull<u8> {
        // SAFETY: `need` made the same choice, and asked for room for the chunk's class.
        unsafe {
            let Some(class) = body.outer_class(layout) else {
                return body.alloc_in_own(block, layout);
            };
            let outer = body.refill(body.blocks().link_ordinary(block), class.size());
            aligned::inner_chunk(outer, class, layout)
        }
    }

    /// Splits a free chunk of a larger class. This comes last because the parts are never merged
    /// again.
    #[cold]
    fn alloc_last_resort(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        let (class, medium) = (body.outer_class(layout)?, body.state().medium()?);
        let larger = medium.smallest_for(class.size())?;
        // SAFETY: the chunk has just left its list, and has room for the class.
        unsafe {
            let outer = body.reuse(Span::new(medium.pop(larger)?, larger.size()), class.size());
            Some(aligned::inner_chunk(outer, class, layout))
        }
    }

    #[inline(always)]
    unsafe fn free_fast(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) -> bool {
        // SAFETY: the contract is the same.
        unsafe { fast_path::free(body.header(), chunk, layout) }
    }

    #[inline(always)]
    unsafe fn free(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout, out: &mut Outgoing) {
        // SAFETY: the allocation made the same choice for this layout.
        unsafe {
            if layout.align() > GRAIN && body.outer_class(layout).is_some() {
                return body.free_inner(chunk, layout);
            }
            match body.class_of(layout.size()).filter(|_| layout.align() <= GRAIN) {
                Some(class) => body.free_class(chunk, class),
                None => body.free_large(chunk, layout.size(), out),
            }
        }
    }

    #[inline(always)]
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized {
        // SAFETY: the contract is the same.
        unsafe { body.resize(chunk, resize) }
    }

    unsafe fn put_back(
        body: &Body<Self>,
        lifted: &Lifted,
        now: Grant,
        len: usize,
        layout: Layout,
    ) -> NonNull<u8> {
        // SAFETY: only own blocks are lifted here.
        let chunk = unsafe { body.blocks().put_back_own(lifted, now, len) };
        if lifted.is_to_be_adopted {
            body.state().has_adopted.set(true);
            if layout.align() > GRAIN {
                // SAFETY: the chunk now takes `len` bytes, which `resize` chose with room for an
                // inset.
                unsafe { aligned::Inset::flush(len).write(chunk, layout.size()) };
            }
        }
        chunk
    }

    fn may_gain_by_trim(body: &Body<Self>) -> bool {
        body.blocks().spare() as u32 != body.state().spare_at_trim.get()
    }

    fn trim(body: &Body<Self>, out: &mut Outgoing) {
        body.trim(out);
        body.state().spare_at_trim.set(body.blocks().spare() as u32);
    }

    fn survey(body: &Body<Self>, audit: &mut Audit<'_>) -> Result<usize, Fault> {
        let mut free = 0;
        for (list, size) in body.small_lists() {
            free += survey_list(list, size, audit)?;
        }
        free += body.state().medium().map_or(Ok(0), |medium| medium.survey(audit))?;
        Ok(free + body.state().spans.survey(audit)?)
    }
}

/// The bytes on a list of chunks of `size` bytes.
fn survey_list(list: &FreeList, size: usize, audit: &mut Audit<'_>) -> Result<usize, Fault> {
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
        self.class_of(arith::padded_size(layout)).filter(|_| layout.align() <= PAD_MAX)
    }

    /// The small lists with their sizes, if they are set up.
    fn small_lists(&self) -> impl Iterator<Item = (&FreeList, usize)> {
        let sizes = (GRAIN..self.header().inline_list_limit()).step_by(GRAIN);
        // SAFETY: a size below that limit has a list.
        sizes.map(|size| (unsafe { self.state().small_list(size) }, size))
    }

    #[inline(always)]
    fn has_free(&self, class: Class) -> bool {
        match class {
            Class::Small(size) => {
                // SAFETY: a size below that limit has a list.
                size < self.header().inline_list_limit()
                    && !unsafe { self.state().small_list(size) }.is_empty()
            }
            Class::Medium(class) => self.state().medium().is_some_and(|medium| medium.has(class)),
        }
    }

    #[inline(always)]
    fn take_class(&self, class: Class) -> Option<NonNull<u8>> {
        let (size, medium) = (class.size(), self.state().medium());
        let listed = match class {
            // SAFETY: a size below that limit has a list.
            Class::Small(size) if size < self.header().inline_list_limit() => unsafe {
                self.state().small_list(size).pop()
            },
            Class::Small(_) => None,
            Class::Medium(class) => {
                medium.or_else(|| self.new_medium(size)).and_then(|it| it.pop(class))
            }
        };
        if listed.is_some() {
            self.blocks().take_spare(size);
            return listed;
        }
        self.cursor().cut(size).or_else(|| self.take_span(size))
    }

    #[inline(never)]
    fn take_span(&self, size: usize) -> Option<NonNull<u8>> {
        // SAFETY: the span has just left its list, and has `size` bytes.
        Some(unsafe { self.reuse(self.state().spans.take(size, |_| true)?, size) })
    }

    /// Cuts `size` bytes from memory that has just left a list.
    ///
    /// # Safety
    /// As for `refill`, but the room may be in an adopted block.
    unsafe fn reuse(&self, room: Span, size: usize) -> NonNull<u8> {
        self.blocks().take_spare(room.len());
        // SAFETY: the room is unused, and has `size` bytes.
        unsafe {
            if !self.state().has_adopted.get() || self.blocks().in_keeper(room.start()) {
                return self.refill(room, size);
            }
            self.keep(room.start().add(size), room.len() - size);
        }
        room.start()
    }

    /// Cuts `size` bytes from new room, whose rest goes to the cursor.
    ///
    /// # Safety
    /// The room is unused, and in the keeper or an ordinary block. It has `size` bytes, a multiple
    /// of `GRAIN`.
    #[inline]
    unsafe fn refill(&self, room: Span, size: usize) -> NonNull<u8> {
        let (tail, tail_len) = (self.cursor().at(), self.cursor().room());
        // SAFETY: the rest of the room is unused, and so is what the cursor leaves.
        unsafe {
            self.cursor().aim(room.start().add(size), room.end().addr().get());
            self.keep(tail, tail_len);
        }
        room.start()
    }

    /// Allocates a large chunk in the keeper, if that has room.
    #[inline(always)]
    fn take_large(&self, layout: Layout) -> Option<NonNull<u8>> {
        if layout.size() < self.blocks().keeper_size() { self.take_in_keeper(layout) } else { None }
    }

    #[inline(never)]
    fn take_in_keeper(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (blocks, size, align) = (self.blocks(), round_up(layout.size(), GRAIN), layout.align());
        // Spans come first, or a steady workload would chop the whole keeper into them.
        let suits = |span| blocks.in_keeper(span) && arith::padding(span.addr().get(), align) == 0;
        if let Some(span) = self.state().spans.take(size, suits) {
            blocks.take_spare(span.len());
            // SAFETY: the span has `size` bytes, and the rest of it is unused.
            unsafe { self.keep(span.start().add(size), span.len() - size) };
            return Some(span.start());
        }
        let at = Some(self.cursor().at()).filter(|&at| blocks.in_keeper(at))?;
        let chunk = self.cursor().cut_aligned(size, align)?;
        // SAFETY: these bytes were skipped for the alignment.
        unsafe { self.keep(at, chunk.addr().get() - at.addr().get()) };
        Some(chunk)
    }

    /// Cuts the medium lists at the cursor, if that leaves `spare` bytes. There are none yet.
    #[inline(never)]
    fn new_medium(&self, spare: usize) -> Option<&Medium> {
        if self.cursor().room() >= Medium::SIZE + spare {
            // SAFETY: the memory is a new chunk, which only `trim` frees.
            let new = self.cursor().cut(Medium::SIZE).map(|chunk| unsafe { Medium::new(chunk) });
            self.state().medium.set(new);
        }
        self.state().medium()
    }

    /// Keeps some memory for later chunks: as a small chunk, or else as a span.
    ///
    /// # Safety
    /// The `len` bytes at `start` are unused, and in the payload of one of the context's blocks.
    /// Both are multiples of `GRAIN`.
    #[inline]
    unsafe fn keep(&self, start: NonNull<u8>, len: usize) {
        debug_assert!(len.is_multiple_of(GRAIN));
        self.blocks().add_spare(len);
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
        if self.header().inline_list_limit() == 0 {
            // SAFETY: nothing borrows the lists before the header says that they are there.
            unsafe {
                self.state().small.get().write(MaybeUninit::zeroed());
                self.header().set_inline_list_limit(SMALL_MAX as u32 + 1);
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
                Class::Medium(class) => {
                    match self.state().medium().or_else(|| self.new_medium(0)) {
                        Some(medium) => {
                            self.blocks().add_spare(class.size());
                            medium.push(class, chunk);
                        }
                        None => self.keep(chunk, class.size()),
                    }
                }
            }
        }
    }

    /// # Safety
    /// `chunk` is a large chunk of `size` bytes, and is not used again.
    #[inline]
    unsafe fn free_large(&self, chunk: NonNull<u8>, size: usize, out: &mut Outgoing) {
        let size = round_up(size, GRAIN);
        // SAFETY: outside the keeper the chunk has a block of its own, and inside it takes `size`.
        unsafe {
            if !self.blocks().in_keeper(chunk) {
                self.blocks().free_own(chunk, size, out);
            } else if !self.cursor().uncut(chunk, size) {
                self.keep(chunk, size);
            }
        }
    }
}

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

use super::{Cutter, Kind, Ops, Resized, Tag};
use crate::arith::{
    self, GRAIN, MEDIUM_MAX, MediumClass, SMALL_CLASSES, SMALL_MAX, last_byte, round_up,
};
use crate::check::{Audit, Fault};
use crate::error::Result;
use crate::header::{dangling, padded_size, recover};
use crate::list::FreeList;
use crate::{AllocError, Context, hooks};
use core::cell::{Cell, UnsafeCell};
use core::{alloc::Layout, hint, mem::MaybeUninit, ptr::NonNull};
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
    small: UnsafeCell<MaybeUninit<[FreeList; SMALL_CLASSES]>>,
}

impl State {
    /// The list for a small chunk, given its `last_byte`. `None` for any other chunk, and for all
    /// before the lists are set up.
    #[inline(always)]
    fn small_list(&self, last: usize) -> Option<&FreeList> {
        let listed = self.listed.get();
        // SAFETY: the field's invariant. This lets a known size fold the branch away.
        unsafe { hint::assert_unchecked(listed <= SMALL_MAX) };
        // SAFETY: the lists are initialised, and `last / GRAIN` is below `SMALL_CLASSES`.
        (last < listed).then(|| unsafe {
            &*self
                .small
                .get()
                .cast::<FreeList>()
                .byte_add((last - (GRAIN - 1)) / (GRAIN / arith::WORD))
        })
    }

    #[inline(always)]
    fn medium(&self) -> Option<&Medium> {
        // SAFETY: the field's invariant.
        self.medium.get().map(|medium| unsafe { medium.as_ref() })
    }
}

impl Kind for AllocSet {}

impl Cutter for AllocSet {
    type State = State;
    type Shape = ();

    const NAME: &'static str = "AllocSet";
    const OPS: &'static Ops = &Ops::of::<Self>(Tag::AllocSet);

    #[inline(always)]
    fn shape(_: Layout) -> Result<()> {
        Ok(())
    }

    #[inline(always)]
    unsafe fn init(context: NonNull<Context<Self>>, (): ()) {
        // SAFETY: the caller's promise. `small` needs no value.
        unsafe {
            let state = &raw mut (*context.as_ptr()).state;
            (&raw mut (*state).listed).write(Cell::new(0));
            (&raw mut (*state).medium).write(Cell::new(None));
            (&raw mut (*state).spans).write(Spans::new());
        }
    }

    #[inline(always)]
    unsafe fn reset(Context { state, .. }: &Context<Self>) {
        state.listed.set(0);
        state.medium.set(None);
        state.spans.clear();
    }

    #[inline(always)]
    fn alloc(context: &Context<Self>, layout: Layout, no_grow: bool) -> Result<NonNull<u8>> {
        if layout.align() > GRAIN {
            return context.alloc_aligned(layout, no_grow);
        }
        let last = last_byte(layout.size());
        let chunk = match context.state.small_list(last) {
            Some(list) => list.pop().or_else(|| context.header.cut(last + 1)),
            None if last < SMALL_MAX => context.header.cut(last + 1),
            None => None,
        };
        chunk.map_or_else(|| context.alloc_slow(last, no_grow), Ok)
    }

    #[inline(always)]
    unsafe fn free(context: &Context<Self>, chunk: NonNull<u8>, layout: Layout) {
        if layout.align() > GRAIN {
            // SAFETY: the caller's promise.
            return unsafe { context.free_aligned(chunk, layout) };
        }
        let last = last_byte(layout.size());
        if let Some(list) = context.state.small_list(last) {
            // SAFETY: the caller gives the chunk up.
            return unsafe { list.push(recover(chunk)) };
        }
        // SAFETY: the caller's promise. A chunk whose class is larger than this does not end here,
        // so the cursor cannot be here.
        if !unsafe { context.header.uncut(chunk, last.wrapping_add(1)) } {
            // SAFETY: the caller's promise.
            unsafe { context.free_slow(recover(chunk), last) };
        }
    }

    #[inline]
    unsafe fn resize(
        context: &Context<Self>,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Resized {
        let (header, state) = (&context.header, &context.state);
        let (was_large, will_be_large) = (context.is_large(old), context.is_large(new));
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
            if large || last < SMALL_MAX { last + 1 } else { MediumClass::of(last).size }
        });
        let has_free = match new {
            _ if will_be_large => false,
            ..SMALL_MAX => state.small_list(new).is_some_and(|list| !list.is_empty()),
            _ => state.medium().is_some_and(|medium| medium.has(MediumClass::of(new))),
        };
        // SAFETY: the caller's promise, and the chunk takes `old_size` bytes.
        Resized::in_place_if(
            old_size == new_size || !has_free && unsafe { header.recut(start, old_size, new_size) },
        )
    }

    fn survey(
        context: &Context<Self>,
        audit: &mut Audit<'_>,
    ) -> core::result::Result<usize, Fault> {
        let state = &context.state;
        let mut free = context.header.room();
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
    let chunk = recover(chunk);
    // SAFETY: the word before the chunk holds its offset in the outer one.
    unsafe { chunk.sub(hooks::load(chunk.cast::<usize>().sub(1))) }
}

impl Context<AllocSet> {
    /// Whether a size above `SMALL_MAX`, given as its `last_byte`, has a class.
    #[inline(always)]
    fn is_medium(&self, last: usize) -> bool {
        last < MEDIUM_MAX && self.header.suits_blocks(last + 1)
    }

    /// Whether a chunk has no class, and so is in the keeper or alone in a block.
    #[inline]
    fn is_large(&self, layout: Layout) -> bool {
        self.header.is_large(layout) || padded_size(layout) > MEDIUM_MAX
    }

    /// Allocates at an alignment of `GRAIN` whatever the inlined path could not.
    #[inline(never)]
    fn alloc_slow(&self, last: usize, no_grow: bool) -> Result<NonNull<u8>> {
        if last >= SMALL_MAX && self.is_medium(last) {
            let class = MediumClass::of(last);
            let listed = self.medium_or_new(class.size).and_then(|medium| medium.pop(class));
            let chunk = listed.or_else(|| self.header.cut(class.size));
            chunk.map_or_else(|| self.refill(class.size, no_grow), Ok)
        } else if last < SMALL_MAX && !self.header.block_per_chunk() {
            self.refill(last + 1, no_grow)
        } else {
            self.alloc_large(last.wrapping_add(1), GRAIN, no_grow)
        }
    }

    #[inline(never)]
    fn alloc_aligned(&self, layout: Layout, no_grow: bool) -> Result<NonNull<u8>> {
        if layout.size() == 0 || self.is_large(layout) {
            return self.alloc_large(round_up(layout.size(), GRAIN), layout.align(), no_grow);
        }
        // SAFETY: the size is at most `MEDIUM_MAX`.
        let outer = unsafe { Layout::from_size_align_unchecked(padded_size(layout), GRAIN) };
        let outer = AllocSet::alloc(self, outer, no_grow)?;
        let offset = layout.align() - (outer.addr().get() & (layout.align() - 1));
        // SAFETY: `offset` is from `GRAIN` to the alignment, which the outer chunk has to spare.
        unsafe {
            hooks::store(outer.add(offset).cast::<usize>().sub(1), offset);
            Ok(outer.add(offset))
        }
    }

    /// `size` is a layout's, rounded up to `GRAIN`.
    #[inline(never)]
    fn alloc_large(&self, size: usize, align: usize, no_grow: bool) -> Result<NonNull<u8>> {
        let header = &self.header;
        if size == 0 {
            return Ok(dangling(align));
        }
        if size < header.keeper_size()
            && let Some(chunk) = self.cut_from_keeper(size, align)
        {
            return Ok(chunk);
        }
        header.alloc_own(size, align, no_grow)
    }

    #[cold]
    fn cut_from_keeper(&self, size: usize, align: usize) -> Option<NonNull<u8>> {
        let header = &self.header;
        let cursor = header.cursor.get();
        if header.in_keeper(cursor)
            && let Some(chunk) = header.cut_aligned(size, align)
        {
            // SAFETY: the bytes skipped for the alignment are unused.
            unsafe { self.keep(cursor, chunk.addr().get() - cursor.addr().get()) };
            return Some(chunk);
        }
        let suits = |span| header.in_keeper(span) && arith::padding(span.addr().get(), align) == 0;
        let (chunk, len) = self.state.spans.take(size, suits)?;
        // SAFETY: the rest of the span is unused.
        unsafe { self.keep(chunk.add(size), len - size) };
        Some(chunk)
    }

    /// Moves the cursor to where a chunk of a class's `size` fits, and cuts it.
    #[cold]
    #[inline(never)]
    fn refill(&self, size: usize, no_grow: bool) -> Result<NonNull<u8>> {
        let header = &self.header;
        let (start, len) = match self.state.spans.take(size, |_| true) {
            Some(span) => span,
            None => self.grow_or_split(size, no_grow).map_err(|error| header.refuse(error))?,
        };
        let (tail, tail_len) = (header.cursor.get(), header.room());
        // SAFETY: both ranges are unused, and the cursor leaves the tail.
        unsafe {
            header.aim(start, start.addr().get() + len);
            self.keep(tail, tail_len);
        }
        header.cut(size).ok_or(AllocError::OutOfMemory)
    }

    /// Finds `size` bytes in a new block or, failing that, in a free chunk of a larger class.
    /// Splitting comes last because the parts are never merged again.
    #[inline]
    fn grow_or_split(&self, size: usize, no_grow: bool) -> Result<(NonNull<u8>, usize)> {
        let header = &self.header;
        let split = || self.state.medium()?.pop_larger(size);
        // Asked first, so that no limit counts a refusal for a request that succeeds.
        if !header.may_grow(size, no_grow)
            && let Some(range) = split()
        {
            return Ok(range);
        }
        match header.grow(size, no_grow) {
            Ok(block) => Ok((block.payload(), block.end() - block.payload().addr().get())),
            Err(error) => split().ok_or(error),
        }
    }

    /// The medium lists. They are cut at the cursor, if that leaves `spare` bytes.
    #[inline(always)]
    fn medium_or_new(&self, spare: usize) -> Option<&Medium> {
        if self.state.medium.get().is_none() && self.header.room() >= Medium::SIZE + spare {
            // SAFETY: the memory is a new chunk, which is never freed.
            self.state
                .medium
                .set(self.header.cut(Medium::SIZE).map(|chunk| unsafe { Medium::new(chunk) }));
        }
        self.state.medium()
    }

    /// Keeps some memory for later chunks: as a small chunk, or else as a span.
    ///
    /// # Safety
    /// The `len` bytes at `start` are unused, and in one of the context's ordinary blocks or its
    /// keeper. Both are multiples of `GRAIN`.
    #[inline]
    unsafe fn keep(&self, start: NonNull<u8>, len: usize) {
        let state = &self.state;
        if len > SMALL_MAX {
            // SAFETY: the caller's promise.
            return unsafe { state.spans.push(start, len) };
        }
        if len != 0 && state.listed.replace(SMALL_MAX) == 0 {
            // SAFETY: nothing borrows the lists before they are set up.
            unsafe {
                state
                    .small
                    .get()
                    .write(MaybeUninit::new([const { FreeList::new() }; SMALL_CLASSES]))
            };
        }
        if let Some(list) = state.small_list(last_byte(len)) {
            // SAFETY: the caller's promise, and `len` is the class's size.
            unsafe { list.push(start) };
        }
    }

    /// Frees at an alignment of `GRAIN` whatever the inlined path could not.
    ///
    /// # Safety
    /// As for `Cutter::free`, with the size given as its `last_byte`. `chunk` has been recovered.
    #[inline(never)]
    unsafe fn free_slow(&self, chunk: NonNull<u8>, last: usize) {
        if last >= SMALL_MAX && self.is_medium(last) {
            let class = MediumClass::of(last);
            // SAFETY: the caller gives up the chunk, which has its class's size.
            unsafe {
                if self.header.uncut(chunk, class.size) {
                    return;
                }
                match self.medium_or_new(0) {
                    Some(medium) => medium.push(class, chunk),
                    None => self.state.spans.push(chunk, class.size),
                }
            }
        } else if last < SMALL_MAX && !self.header.block_per_chunk() {
            // SAFETY: the caller gives up the chunk.
            unsafe { self.keep(chunk, last + 1) }
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.free_large(chunk, last.wrapping_add(1)) }
        }
    }

    /// # Safety
    /// As for `Cutter::free`, and the alignment is above `GRAIN`.
    #[inline(never)]
    unsafe fn free_aligned(&self, chunk: NonNull<u8>, layout: Layout) {
        if layout.size() == 0 || self.is_large(layout) {
            // SAFETY: the caller's promise.
            return unsafe { self.free_large(recover(chunk), round_up(layout.size(), GRAIN)) };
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
        let header = &self.header;
        // SAFETY: the caller's promise. Outside the keeper, the chunk has a block of its own.
        unsafe {
            if size != 0 && !header.in_keeper(chunk) {
                header.free_own(chunk, size);
            } else if !header.uncut(chunk, size) {
                self.keep(chunk, size);
            }
        }
    }
}

//! The cutter that merges free neighbours with the engine, and gives empty blocks back.
//!
//! ```text
//! | record t | chunk t |   run   | chunk t | chunk t |     cursor    t | record |
//! ```
//!
//! To the engine, the cursor's range is one more used chunk, which is whittled from its start. A
//! request is cut there if it fits, else from a run, and else from a new block. A large chunk needs
//! no code of its own: its block fits it exactly, and goes back when it is empty like any other.

mod free;
mod resize;

use super::cutter::{Body, Cutter, InitArgs, Resize, Resized};
use crate::base::arith::{GRAIN, PAD_MAX, padding};
use crate::base::fault::Fault;
use crate::base::poison;
use crate::engine::{self, Effort, Span, Table, USED, stride};
use crate::raw::audit::Audit;
use crate::raw::blocks::{Block, FIRST, Lifted, Need, ORDINARY_MAX, Outgoing, RECORD};
#[cfg(target_pointer_width = "64")]
use crate::raw::cursor::Cursor;
use crate::raw::source_ref::Grant;
use core::cell::{Cell, UnsafeCell};
use core::{alloc::Layout, mem::MaybeUninit, mem::offset_of, ptr::NonNull};

type Runs = engine::Runs<{ poison::ACTIVE }>;

/// The tag of a chunk that has a block of its own.
const OWN: u8 = USED | 1;

/// The tag that ends the cursor's range.
const CURSOR: u8 = USED | 2;

/// The keeper's sentinel.
const KEEPER: u8 = USED | 4;

/// A context that has freed chunks, or has grown large, wishes for room for this many like the one that needs a block.
const BATCH: usize = 4;

/// No batch is more than this many usual blocks, or than this part of what the context holds.
const BATCH_LIMIT: usize = 8;

pub struct Merging;

/// Invariants:
///
/// - The payloads of the keeper and of each ordinary block are the stretches of `table`.
/// - The cursor is a used span that touches no run and has the tag `CURSOR`, or else it is parked.
/// - The spare bytes are those of the runs, and of any abandoned blocks.
#[repr(C)]
pub struct State {
    /// The header's cursor stays parked, so that the inlined paths of the classes pass it by.
    #[cfg(target_pointer_width = "64")]
    cursor: Cursor,
    /// A chunk has been merged since the last reset, so blocks must be small enough to empty.
    has_freed: Cell<bool>,
    /// The cursor goes wherever the last chunk was cut, and takes whatever is freed next to it.
    is_ring: bool,
    /// Last, since the heads of its bins follow it.
    table: UnsafeCell<MaybeUninit<Table>>,
}

impl Cutter for Merging {
    type State = State;

    const MERGES: bool = true;

    #[inline(always)]
    unsafe fn init(body: NonNull<Body<Self>>, args: InitArgs) {
        // SAFETY: the body starts with its header. The keeper has room for the state, which is
        // written before it is borrowed, and for the heads. Its payload is unused.
        unsafe {
            #[cfg(target_pointer_width = "64")]
            let start = body.cast::<crate::raw::header::Header>().as_ref().blocks().keeper_start();
            Body::state_place(body).write(State {
                #[cfg(target_pointer_width = "64")]
                cursor: Cursor::new(start, start.addr().get()),
                has_freed: Cell::new(false),
                is_ring: args.is_queue,
                table: UnsafeCell::new(MaybeUninit::uninit()),
            });
            body.as_ref().runs().init(args.longest_run);
            body.as_ref().header().park_cursor();
            Self::reset(body.as_ref());
        }
    }

    #[cfg_attr(not(memcx_small), inline)]
    unsafe fn reset(body: &Body<Self>) {
        let payload = body.blocks().keeper_payload();
        body.state().has_freed.set(false);
        body.blocks().set_spare(0);
        // SAFETY: the payload is unused, and the byte below it is reserved for its sentinel.
        unsafe {
            body.runs().clear();
            body.aim(payload);
            Runs::set_tag(payload.start(), KEEPER);
        }
    }

    #[cfg(target_pointer_width = "64")]
    #[inline(always)]
    fn cursor(body: &Body<Self>) -> &Cursor {
        &body.state().cursor
    }

    #[inline(always)]
    fn alloc_fast(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        if layout.align() > GRAIN || layout.size() == 0 {
            return None;
        }
        body.cut(stride(layout.size()))
    }

    #[inline(always)]
    fn alloc_held(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        if layout.align() > GRAIN {
            return body.take_rarely(layout, Effort::Usual);
        }
        body.take(layout, Effort::Usual)
    }

    #[inline(always)]
    fn need(body: &Body<Self>, layout: Layout) -> Option<Need> {
        let (growth, held) = (body.blocks().growth(), body.blocks().held());
        let len = stride(layout.size());
        if body.needs_own_block(layout) {
            return Need::own(len, layout);
        }
        let len = len + ((layout.align() - 1) & !(GRAIN - 1));
        // A few survivors of a long burst would each keep a large block.
        let wish = if body.state().has_freed.get() || growth.has_filled(held) {
            let each = len.min(growth.first() * (BATCH_LIMIT / BATCH)).min(held / BATCH);
            (BATCH * each).saturating_add(RECORD).min(held / BATCH_LIMIT).min(growth.max())
        } else {
            growth.while_filling(held)
        };
        // SAFETY: both sizes are within the growth's bounds.
        unsafe { Need::ordinary(len, growth.first(), wish) }
    }

    #[inline(always)]
    unsafe fn alloc_in(body: &Body<Self>, block: Grant, layout: Layout) -> NonNull<u8> {
        let (blocks, len) = (body.blocks(), stride(layout.size()));
        // SAFETY: `need` made the same choice, and asked for room for the chunk at its alignment.
        unsafe {
            if body.needs_own_block(layout) {
                blocks.link_own(block, layout.align(), len);
                Runs::set_tag(block.cast().add(len), OWN);
                return block.cast();
            }
            // The cursor moves, so that the block stays if a loop frees the chunk again. But it does not
            // follow a large chunk that fills half the block, or small ones would keep a large block.
            let threshold = if len < blocks.growth().first() { 0 } else { len };
            body.place(body.align(blocks.link_ordinary(block), layout.align()), len, threshold)
        }
    }

    #[inline(always)]
    fn alloc_last_resort(body: &Body<Self>, layout: Layout) -> Option<NonNull<u8>> {
        body.take_rarely(layout, Effort::Last)
    }

    #[inline(always)]
    unsafe fn free_fast(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout) -> bool {
        // Below 64 bits, blocks are too small for a queue to gain what the second path costs.
        let may_be_in_order = usize::BITS >= 64 && layout.size() != 0;
        // SAFETY: the contract is the same, and a chunk with a size takes its stride.
        unsafe {
            body.rewind(chunk, layout.size())
                || may_be_in_order && body.free_in_order(Span::new(chunk, stride(layout.size())))
        }
    }

    #[inline(always)]
    unsafe fn free(body: &Body<Self>, chunk: NonNull<u8>, layout: Layout, out: &mut Outgoing) {
        // SAFETY: a chunk takes its stride, and is given up.
        unsafe { body.free(Span::new(chunk, stride(layout.size())), out) }
    }

    #[inline(always)]
    unsafe fn resize(body: &Body<Self>, chunk: NonNull<u8>, resize: Resize) -> Resized {
        resize.close_tail(chunk);
        // SAFETY: a chunk takes its stride. One that is shrinking always gives up its tail.
        unsafe {
            body.resize(Span::new(chunk, stride(resize.old.size())), stride(resize.new.size()))
        }
    }

    #[inline(always)]
    unsafe fn put_back(
        body: &Body<Self>,
        lifted: &Lifted,
        now: Grant,
        len: usize,
        _: Layout,
    ) -> NonNull<u8> {
        // SAFETY: the block has room for `len`, and its chunk is at the start of its payload.
        unsafe {
            if lifted.is_own {
                Runs::set_tag(now.cast().add(len), OWN);
                return body.blocks().put_back_own(lifted, now, len);
            }
            body.place(body.blocks().link_ordinary(now), len, usize::MAX)
        }
    }

    #[inline(always)]
    fn retire_spares(body: &Body<Self>, out: &mut Outgoing) {
        if let Some(block) = body.empty_cursor_block() {
            body.park();
            // SAFETY: the block had nothing but the cursor.
            unsafe { body.blocks().retire(block, out) };
        }
    }

    /// Only `NO_GROW` leaves a block that is one run.
    fn trim(body: &Body<Self>, out: &mut Outgoing) {
        Self::retire_spares(body, out);
        // SAFETY: an ordinary block's payload has a sentinel. One that is a single run has no
        // chunk, and the table forgets it.
        unsafe {
            body.blocks().retire_where(out, |block| {
                let payload = block.payload();
                let is_empty =
                    !block.is_own() && Runs::run_above(payload.start()).len() == payload.len();
                if is_empty {
                    body.remove_run(payload);
                }
                is_empty
            });
        }
    }

    fn survey(body: &Body<Self>, audit: &mut Audit<'_>) -> Result<usize, Fault> {
        let cursor = body.cursor_span();
        // SAFETY: the cursor has passed the audit, so both its ends are boundaries.
        let (below, last) = unsafe { (Runs::tag(cursor.start()), Runs::tag(cursor.end())) };
        if cursor.len() != 0 && (below & USED == 0 || last != CURSOR) {
            return Err(Fault::Overrun);
        }
        // SAFETY: the audit accepts only what is within a payload.
        let listed = unsafe { body.runs().survey(|addr, len| audit.contains(addr, len)) }?;
        // On 64 bits a run of one grain is on no list, so the lists give only a lower bound.
        let counted = body.blocks().spare().wrapping_sub(body.blocks().abandoned());
        Ok(if usize::BITS >= 64 { listed.max(counted.min(body.blocks().held())) } else { listed })
    }
}

impl Body<Merging> {
    #[inline(always)]
    fn runs(&self) -> Runs {
        let offset = Self::STATE_OFFSET + offset_of!(State, table);
        // SAFETY: the table is within the keeper, whose provenance also covers the heads.
        Runs::at(unsafe { self.blocks().keeper().add(offset) }.cast())
    }

    #[inline(always)]
    fn is_ring(&self) -> bool {
        self.state().is_ring
    }

    #[inline(always)]
    fn needs_own_block(&self, layout: Layout) -> bool {
        layout.align() > PAD_MAX
            || layout.size() > ORDINARY_MAX / 2
            || self.blocks().growth().block_per_chunk()
    }

    #[inline(always)]
    fn cursor_span(&self) -> Span {
        let (at, end) = (self.cursor().at(), self.cursor().end());
        // SAFETY: `aim` gave the cursor a span, and chunks take whole grains of it.
        unsafe { Span::new(at, end - at.addr().get()) }
    }

    /// # Safety
    /// The span holds nothing, is on no list and touches no run. What the cursor had is the
    /// caller's.
    #[inline(always)]
    unsafe fn aim(&self, span: Span) {
        // SAFETY: the span is unused memory of one block.
        unsafe {
            Runs::set_tag(span.end(), CURSOR);
            self.cursor().aim(span.start(), span.end().addr().get());
        }
    }

    /// Leaves the cursor with no room, at a place where no chunk ends. What it had is the caller's.
    #[inline(always)]
    fn park(&self) {
        let start = self.blocks().keeper_start();
        // SAFETY: the range is empty, and the keeper's payload starts aligned.
        unsafe { self.cursor().aim(start, start.addr().get()) }
    }

    /// The ordinary block whose whole payload is `span`.
    ///
    /// # Safety
    /// The span starts at a boundary in one of this context's payloads.
    #[cfg_attr(not(memcx_small), inline)]
    unsafe fn block_around(span: Span) -> Option<Block> {
        // SAFETY: only the sentinel of an ordinary block is a tag with `FIRST`.
        unsafe {
            if Runs::tag(span.start()) & (USED | FIRST) != USED | FIRST {
                return None;
            }
            let block = Block::of_payload(span.start());
            (block.behind_head().len() == span.len()).then_some(block)
        }
    }

    /// The cursor's block, if that is an ordinary one with no chunk.
    #[inline(always)]
    fn empty_cursor_block(&self) -> Option<Block> {
        // SAFETY: the cursor starts at a boundary even when it is parked.
        unsafe { Self::block_around(self.cursor_span()) }
    }

    /// # Safety
    /// As for `Runs::add`.
    #[inline(always)]
    unsafe fn add_run(&self, span: Span) {
        self.blocks().add_spare(span.len());
        // SAFETY: the contract is the same.
        unsafe { self.runs().add(span) }
    }

    /// # Safety
    /// As for `Runs::remove`.
    #[inline(always)]
    unsafe fn remove_run(&self, run: Span) {
        self.blocks().take_spare(run.len());
        // SAFETY: the contract is the same.
        unsafe { self.runs().remove(run) }
    }

    /// Cuts a chunk at the cursor, if that leaves the cursor some room, and so its tag.
    #[inline(always)]
    fn cut(&self, len: usize) -> Option<NonNull<u8>> {
        let cursor = self.cursor_span();
        if len >= cursor.len() {
            return None;
        }
        // SAFETY: `len` is a stride within the cursor's span, which is unused.
        unsafe {
            let (chunk, rest) = cursor.split(len);
            Runs::set_tag(chunk.end(), USED);
            self.cursor().advance_to(rest.start());
        }
        Some(cursor.start())
    }

    /// Allocates a chunk in all that the cursor has, or else in a run.
    #[cfg_attr(not(memcx_small), inline(always))]
    fn take(&self, layout: Layout, effort: Effort) -> Option<NonNull<u8>> {
        let (len, align, cursor) = (stride(layout.size()), layout.align(), self.cursor_span());
        let (mut span, mut threshold) = (cursor, 0);
        let skip = if align > GRAIN { padding(cursor.start().addr().get(), align) } else { 0 };
        if len + skip <= cursor.len() {
            self.park();
        } else {
            // SAFETY: the table is this context's, and the two are from one layout.
            span = unsafe { self.runs().take(len, align, effort) }?;
            self.blocks().take_spare(span.len());
            threshold = cursor.len();
        }
        // SAFETY: the span has been taken, and has `len` bytes after its padding.
        Some(unsafe { self.place(self.align(span, align), len, threshold) })
    }

    /// `take` out of line, so that its inlined copy needs no code for alignment and saves no
    /// register.
    #[cold]
    #[cfg_attr(memcx_small, inline(always))]
    #[cfg_attr(not(memcx_small), inline(never))]
    fn take_rarely(&self, layout: Layout, effort: Effort) -> Option<NonNull<u8>> {
        self.take(layout, effort)
    }

    /// Makes a run of the bytes of a span that come before a multiple of `align`, and returns the
    /// rest.
    ///
    /// # Safety
    /// The span has been taken, and is longer than that.
    #[inline(always)]
    unsafe fn align(&self, span: Span, align: usize) -> Span {
        // SAFETY: the contract is the same.
        if align <= GRAIN { span } else { unsafe { self.skip_padding(span, align) } }
    }

    /// # Safety
    /// As for `align`.
    #[cold]
    #[inline(never)]
    unsafe fn skip_padding(&self, span: Span, align: usize) -> Span {
        let skip = padding(span.start().addr().get(), align);
        self.blocks().add_spare(skip);
        // SAFETY: the span has been taken, and starts aligned to `GRAIN`.
        unsafe { self.runs().skip(span, skip) }
    }

    /// Makes a chunk of the first `len` bytes of a span. If more than `threshold` bytes are left,
    /// or in a ring, they become the cursor, and the old cursor a run. Otherwise they become a run.
    ///
    /// # Safety
    /// The span has been taken: it is on no list, and neither a run nor the cursor is above it.
    /// `len` is a stride within it, and the bytes after that are unused.
    #[cfg_attr(not(memcx_small), inline(always))]
    unsafe fn place(&self, span: Span, len: usize, threshold: usize) -> NonNull<u8> {
        // SAFETY: neither the rest nor the cursor touches a run.
        unsafe {
            let (chunk, mut rest) = span.split(len);
            Runs::set_tag(chunk.end(), USED);
            if rest.len() == 0 {
                return span.start();
            }
            // An empty block keeps the cursor, since as a run nothing would give it back.
            if (rest.len() > threshold || self.is_ring()) && self.empty_cursor_block().is_none() {
                let old = self.cursor_span();
                self.aim(rest);
                rest = old;
            }
            if rest.len() != 0 {
                self.add_run(rest);
            }
        }
        span.start()
    }
}

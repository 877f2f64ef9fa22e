//! The engine over one region, which is what an arena's lock guards.
//!
//! ```text
//! | Table, heads t | block    t |     run     | block       t |  run  |
//! ```

use crate::base::arith::{self, GRAIN, WORD};
use crate::engine::{self, Effort, Span, Table, USED, stride};
use crate::source::{Request, Usage};
use core::{alloc::Layout, ptr::NonNull};

/// The contexts tell the checking tools about the blocks, and the rest stays open.
type Runs = engine::Runs<false>;

/// Beyond its usual size, a request gets at most this part of the run that it is cut from. So
/// blocks are large only while memory is ample.
const SHARE: usize = 16;

/// Invariant: if there are `runs`, their table starts the region, and they cover the rest.
pub struct Engine {
    runs: Option<Runs>,
    used: usize,
    peak: usize,
    grants: u32,
}

// SAFETY: the table and the runs are this value's alone, and any thread may use them.
unsafe impl Send for Engine {}

/// The bytes that a region's table takes with the sentinel.
#[inline(always)]
const fn table_size(len: usize) -> usize {
    stride(size_of::<Table>() + Table::heads_size(len))
}

/// The largest block of a region of `len` bytes that starts aligned, or zero.
#[inline(always)]
pub const fn capacity(len: usize) -> usize {
    let run = arith::round_down(len, GRAIN).saturating_sub(table_size(len));
    if run < stride(0) { 0 } else { run - 1 }
}

impl Engine {
    /// It grants nothing.
    pub const EMPTY: Self = Self { runs: None, used: 0, peak: 0, grants: 0 };

    /// Whether this was last opened on a region that starts at `start`.
    #[inline(always)]
    pub fn is_at(&self, start: NonNull<u8>) -> bool {
        self.runs.is_some_and(|runs| runs.table() == start.cast())
    }

    /// Makes all of a region free, unless it is too small for a block.
    ///
    /// # Safety
    /// The region starts aligned to `GRAIN`, and is used only through this value from now on. No
    /// block that this has granted before is used again.
    #[inline(always)]
    pub unsafe fn open(&mut self, region: NonNull<[u8]>) {
        let (table, capacity) = (table_size(region.len()), capacity(region.len()));
        if capacity == 0 {
            return;
        }
        let runs = Runs::at(region.cast());
        // SAFETY: the region has room for the table, the sentinel and this run.
        unsafe {
            let run = Span::new(region.cast().add(table), capacity + 1);
            runs.init(region.len());
            Runs::set_tag(run.start(), USED);
            runs.add(run);
        }
        (self.runs, self.used) = (Some(runs), 0);
    }

    /// Takes about the shortest run that has the least size, and not the wish, so that small runs
    /// get used.
    #[inline(always)]
    pub fn acquire(&mut self, request: &Request) -> Option<NonNull<[u8]>> {
        if request.least().align() > GRAIN || request.is_lasting() {
            return self.cut_rarely(request);
        }
        self.cut(request)
    }

    /// `cut` out of line, so that its inlined copy has no front to skip and saves no register.
    #[cold]
    #[cfg_attr(memcx_small, inline(always))]
    #[cfg_attr(not(memcx_small), inline(never))]
    fn cut_rarely(&mut self, request: &Request) -> Option<NonNull<[u8]>> {
        self.cut(request)
    }

    #[cfg_attr(not(memcx_small), inline(always))]
    fn cut(&mut self, request: &Request) -> Option<NonNull<[u8]>> {
        let (runs, least, align) = (self.runs?, request.least().size(), request.least().align());
        // SAFETY: the table is this value's alone.
        let mut run = unsafe { runs.take(stride(least), align, Effort::Last) }?;
        let share = arith::round_down(run.len() / SHARE, GRAIN).max(stride(request.usual().size()));
        let most = stride(request.wish()).min(share);
        if align > GRAIN || request.is_lasting() {
            let mut skip = arith::padding(run.start().addr().get(), align);
            // Blocks that come and go are cut from the bottom, where a lasting one would split them
            // up.
            if request.is_lasting() {
                skip += arith::round_down((run.len() - skip).saturating_sub(most), align);
            }
            // SAFETY: the run has been taken. What is left has the least size, or else `most`
            // bytes.
            run = unsafe { runs.skip(run, skip) };
        }
        let (start, len) = (run.start(), run.len().min(most));
        // SAFETY: the run has been taken, and `len` is a stride within it.
        unsafe { runs.keep(run, len) };
        // Each of the three sizes that this can pick has the stride `len`, as `span` needs.
        let size = (len - WORD).max(least).min(request.wish());
        self.grants = self.grants.wrapping_add(1);
        self.recount(0, size);
        Some(NonNull::slice_from_raw_parts(start, size))
    }

    #[inline(always)]
    fn recount(&mut self, old: usize, new: usize) {
        self.used = self.used - old + new;
        self.peak = self.peak.max(self.used);
    }

    /// The table, and a block with its tag. The caller's pointer may cover only the block, so the
    /// span has the table's provenance.
    ///
    /// # Safety
    /// This value granted the block, which is live and has this layout.
    #[inline(always)]
    unsafe fn span(&self, block: NonNull<u8>, layout: Layout) -> (Runs, Span) {
        // SAFETY: only an open region has granted a block, and that takes the stride of its size.
        unsafe {
            let runs = self.runs.unwrap_unchecked();
            (runs, Span::new(runs.table().cast().with_addr(block.addr()), stride(layout.size())))
        }
    }

    /// # Safety
    /// As for `BlockSource::release`.
    #[inline(always)]
    pub unsafe fn release(&mut self, block: NonNull<u8>, layout: Layout) {
        self.used -= layout.size();
        // SAFETY: the block is this value's, and is given up.
        unsafe {
            let (runs, span) = self.span(block, layout);
            runs.free(span);
        }
    }

    /// Gives a block exactly `size` bytes where it is. Only growth can fail.
    ///
    /// # Safety
    /// As for `BlockSource::resize_within`, with `size` for the least.
    #[inline]
    pub unsafe fn resize(
        &mut self,
        block: NonNull<u8>,
        old: Layout,
        size: usize,
    ) -> Option<NonNull<[u8]>> {
        // SAFETY: the block is this value's, and gives up any bytes past `size`.
        let (runs, span) = unsafe { self.span(block, old) };
        // SAFETY: a live block is a used span.
        if !unsafe { runs.resize(span, stride(size)) } {
            return None;
        }
        self.recount(old.size(), size);
        Some(NonNull::slice_from_raw_parts(span.start(), size))
    }

    /// The figures of a region of `len` bytes.
    pub fn usage(&self, len: usize) -> Usage {
        // SAFETY: the table is this value's alone.
        let longest = self.runs.map_or(0, |runs| unsafe { runs.longest() });
        let Self { used, peak, grants, .. } = *self;
        Usage {
            capacity: capacity(len),
            used,
            peak,
            largest_free: longest.saturating_sub(1),
            grants,
        }
    }
}

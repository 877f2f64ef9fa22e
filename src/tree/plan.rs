//! What a new context asks of its source, and how its keeper is laid out.
//!
//! ```text
//! | Header | cutter's state | [heads of bins] | [limit] | [source or annex] | [sentinel] | chunks |
//! ```
//!
//! Nothing here calls a source, so a shared context can take each step under its lock.

use crate::base::arith::{self, BLOCK_MAX, GRAIN, KEEPER_SIZE, WORD};
use crate::base::error::{AllocError, Result};
use crate::base::poison;
use crate::config::ErasedConfig;
use crate::engine::Table;
use crate::kind::{Body, Cutter, InitArgs, LARGEST_BODY};
use crate::raw::blocks::{Blocks, NewKeeper, Refusal};
use crate::raw::family::Family;
use crate::raw::growth::Growth;
use crate::raw::header::Header;
use crate::raw::limit::{Chain, Limit};
use crate::raw::source_ref::Grant;
use crate::raw::status::Marks;
use crate::raw::stored::StoredRef;
use crate::source::Request;
use core::{alloc::Layout, num::NonZero, ptr::NonNull};

/// The checking tools hide the whole grain that a tag is in.
const SENTINEL: usize = if poison::ACTIVE { GRAIN } else { 1 };

/// What a keeper holds for its cutter and its source.
pub struct Parts {
    /// The bytes of the header and the state, a multiple of `WORD`.
    body: usize,
    /// The bytes after the limit: for a source or a shared context's annex, and for a sentinel.
    tail: usize,
    merges: bool,
    vet: Option<fn(Layout) -> Result<()>>,
    init: unsafe fn(NonNull<Header>, InitArgs),
}

impl Parts {
    #[inline(always)]
    pub const fn of<C: Cutter>(extra: usize) -> Self {
        Self {
            body: Body::<C>::SIZE,
            tail: extra + if C::MERGES { SENTINEL } else { 0 },
            merges: C::MERGES,
            vet: C::VET,
            // SAFETY: the entry has the cutter's contract.
            init: |header, args| unsafe { C::init(header.cast(), args) },
        }
    }

    /// The bytes between the source and the payload.
    #[inline(always)]
    pub fn sentinel(&self) -> usize {
        if self.merges { SENTINEL } else { 0 }
    }
}

/// Invariant: the request is aligned to `GRAIN`, and is for at least the `reserved` bytes. Those
/// cover all the parts, and are a multiple of `GRAIN`.
pub struct Plan<'parts> {
    pub request: Request,
    parts: &'parts Parts,
    growth: Growth,
    longest_run: usize,
    limit_at: usize,
    reserved: usize,
}

#[inline(always)]
fn limits_of(parent: Option<&Header>) -> Chain<'_> {
    parent.map_or(Chain::NONE, |parent| parent.blocks().limits())
}

/// Counts a failure to create a context as its parent's, as `Blocks::refuse` does.
#[inline(always)]
pub fn refuse(parent: Option<&Header>, refusal: Refusal, config: &ErasedConfig) -> AllocError {
    /// It takes no reference to the config, which would keep that out of registers.
    #[cold]
    #[inline(never)]
    fn count(parent: Option<&Header>, refusal: Refusal, asked: usize) -> AllocError {
        parent.map_or(refusal.error, |parent| parent.blocks().refuse(refusal, asked))
    }
    count(parent, refusal, config.keeper_asked())
}

/// Counts a keeper of `bytes` that a limit has no room for. The context's own limit is the nearest,
/// but is not there yet to count anything.
#[inline(always)]
pub fn refuse_by_limit(parent: Option<&Header>, bytes: usize, config: &ErasedConfig) -> AllocError {
    let is_own = config.limit.is_some_and(|max| bytes > max);
    refuse(parent, Refusal::by_limit(if is_own { 0 } else { bytes }), config)
}

impl<'parts> Plan<'parts> {
    /// `hinted` are the source's default bounds on blocks. A failure has been counted.
    #[inline(always)]
    pub fn new(
        parent: Option<&Header>,
        hinted: Growth,
        config: &ErasedConfig,
        parts: &'parts Parts,
    ) -> Result<Self> {
        if let Some(vet) = parts.vet {
            vet(config.chunk).map_err(|error| refuse(parent, error.into(), config))?;
        }
        let (outer, max) = (limits_of(parent), config.limit.unwrap_or(usize::MAX));
        let (room, can_grow) = (outer.room().min(max), config.can_grow());
        // A keeper that is all that the context will ever have may take all of its own limit.
        let default =
            hinted.under_limit(outer.budget().min(if can_grow { max } else { usize::MAX }));
        let mut growth = config.growth_or(default);
        // A default keeper shrinks to what there is, unless it is all that there will be. It gets
        // only one request, so its usual size is then one that hardly any source would round up.
        let mut least = if can_grow { 0 } else { default.first().min(room) };
        let (mut usual, mut wish) =
            (arith::fit(default.first(), room), (KEEPER_SIZE - WORD).min(room));
        if let Some(size) = config.keeper.map(NonZero::get) {
            (least, usual, wish) = (size, size, 0);
        }
        // A context that cannot grow is exempt, since it would have no memory at all.
        if hinted.block_per_chunk() && can_grow {
            (growth, least, usual, wish) = (growth.without_blocks(), 0, 0, 0);
        }

        let longest_run = usual.max(growth.first());
        let limit_at = parts.body + if parts.merges { Table::heads_size(longest_run) } else { 0 };
        let limit_size = if config.limit.is_some() { size_of::<Limit>() } else { 0 };
        let reserved = arith::round_up(limit_at + limit_size + parts.tail, GRAIN);
        let least = least.max(reserved);
        if least > BLOCK_MAX {
            return Err(refuse(parent, AllocError::TooLarge.into(), config));
        }
        if least > room {
            return Err(refuse_by_limit(parent, least, config));
        }
        // SAFETY: each size is at most `least`, a growth's bound or `KEEPER_SIZE`, and so
        // `BLOCK_MAX`.
        let request = unsafe {
            Request::from_sizes(Layout::from_size_align_unchecked(least, GRAIN), usual, wish)
        };
        Ok(Self { request, parts, growth, longest_run, limit_at, reserved })
    }

    /// Charges a keeper to the limits, makes a whole context of it, and links that to its parent.
    /// It does none of that if a limit has no room for what was granted.
    ///
    /// # Safety
    /// The keeper was granted for this plan's request, and the plan was made for this parent and
    /// config. `stored` outlives the context, or is replaced by one that does before the context is
    /// used.
    #[inline(always)]
    pub unsafe fn build(
        &self,
        block: Grant,
        parent: Option<&Header>,
        stored: StoredRef<'_>,
        config: &ErasedConfig,
    ) -> Option<NonNull<Header>> {
        let (outer, max) = (limits_of(parent), config.limit.unwrap_or(usize::MAX));
        if block.len() > max || !outer.try_charge(block.len()) {
            return None;
        }
        let mut limit = outer.pointer();
        if config.limit.is_some() {
            // SAFETY: the keeper has aligned room for the record, and the parent's limits outlive
            // it.
            unsafe {
                let record = block.cast::<Limit>().byte_add(self.limit_at);
                record.write(Limit::new(max, block.len(), outer));
                limit = Some(record);
            }
        }
        let mut marks = Marks::empty();
        marks.set(Marks::MERGES, self.parts.merges);
        marks.set(Marks::WIPE, parent.is_some_and(|parent| parent.status().any(Marks::WIPE)));
        // Only a 64-bit target has the inlined creation and deletion that these two rule out.
        if usize::BITS >= 64 {
            let hinted = stored.growth();
            let is_odd =
                stored.is_bounded() || hinted.block_per_chunk() || hinted.first() < LARGEST_BODY;
            marks.set(Marks::CHILD_NEEDS_SLOW_CREATE, is_odd);
            marks.set(Marks::LIMITED, limit.is_some());
        }
        // With a block for each chunk, none is cut from what a source has added to the keeper.
        let has_payload = !self.growth.block_per_chunk();
        let reserved =
            if has_payload { self.reserved } else { arith::round_down(block.len(), GRAIN) };
        // SAFETY: the reserved bytes cover the parts, and the source and the limit outlive the
        // context. It is whole by the time that its parent learns of it.
        unsafe {
            let keeper = NewKeeper { block, reserved, limit };
            let blocks = Blocks::new(keeper, stored, self.growth, config.status.with(marks));
            let header = Header::write(block.cast(), blocks, config.name, parent);
            (self.parts.init)(header, config.init_args(self.longest_run));
            if let Some(parent) = parent {
                Family::announce(header, parent);
            }
            Some(header)
        }
    }
}

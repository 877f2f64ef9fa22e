//! Creating a context: one `acquire`, a header at the start of the block, a link to the parent.

use super::stored::Stored;
use super::{Limit, Source};
use crate::base::arith::{self, GRAIN};
use crate::base::error::Result;
use crate::base::list::{List, Node};
use crate::base::poison;
use crate::config::Spec;
use crate::header::{Header, bit};
use crate::kind::Tag;
use crate::source::contract::BlockSource;
use crate::{AllocSet, Config, Context, Kind, block};
use core::{cell::Cell, mem::MaybeUninit, ptr::NonNull};

/// Creates a context on its parent's source.
#[inline(always)]
pub fn child<K: Kind>(parent: &Header, config: Config<K>) -> Result<NonNull<Context<K>>> {
    let refuse = |error| parent.refuse(error);
    let (tag, shape) = K::shape(config.chunk).map_err(refuse)?;
    let (spec, source, fixed) = (config.spec.tagged(tag), parent.source.get(), fixed_size::<K>());
    let header = if config.limit.is_some() || parent.has(bit::WIPE | bit::WATCHED) {
        // A copy, so that the other branch need not keep `spec` in memory.
        with_options(Some(parent), source, fixed, &{ spec }, config.limit).map_err(refuse)?
    } else {
        let size = if spec.keeper == 0 { source.block_size() } else { spec.keeper.max(fixed) };
        let keeper = block::obtain(source, None, size, GRAIN, true).map_err(refuse)?;
        let blocks = spec.blocks_or_default(source);
        // SAFETY: the keeper is new, from the parent's source, and at least `fixed` bytes: a
        // context whose source hints at less than `FIXED_MAX` is `WATCHED`.
        unsafe { place(keeper, fixed, &Spec { blocks, ..spec }, source, Some(parent)) }
    };
    // SAFETY: the header is `K`'s, and its keeper has room for the state.
    Ok(unsafe { start::<K>(header, shape) })
}

/// Creates a context that holds its own source.
#[inline]
pub fn with_source<S: BlockSource, K: Kind>(
    parent: Option<&Header>,
    source: S,
    config: Config<K>,
) -> Result<NonNull<Context<K>>> {
    let refuse = |error| parent.map_or(error, |parent| parent.refuse(error));
    let (tag, shape) = K::shape(config.chunk).map_err(refuse)?;
    let stored = Stored::new(source);
    // SAFETY: this is used only to acquire the keeper, while `stored` is in place.
    let source = unsafe { Source::new(NonNull::from(&stored).cast()) };
    // The keeper is aligned to `GRAIN` whatever the source's type, so that type is padded for.
    let (fixed, align) = (fixed_size::<K>(), align_of::<Stored<S>>().max(GRAIN));
    let used = fixed + (align - GRAIN) + arith::round_up(size_of::<Stored<S>>(), GRAIN);
    let header = with_options(parent, source, used, &config.spec.tagged(tag), config.limit)
        .map_err(refuse)?;
    let skip = if align > GRAIN { arith::padding(header.addr().get() + fixed, align) } else { 0 };
    // SAFETY: `used` left room for the state, and for the source at its alignment.
    unsafe {
        header.as_ref().source.set(stored.move_to(header.byte_add(fixed + skip).cast()));
        header.as_ref().set(bit::OWNS_SOURCE);
        Ok(start::<K>(header, shape))
    }
}

/// No kind's `fixed_size` is more.
const FIXED_MAX: usize = arith::round_up(size_of::<Context<AllocSet>>(), GRAIN);

/// The bytes at the start of a keeper that the header and the kind's state take.
const fn fixed_size<K: Kind>() -> usize {
    const { assert!(align_of::<Context<K>>() <= GRAIN && size_of::<Context<K>>() <= FIXED_MAX) };
    arith::round_up(size_of::<Context<K>>(), GRAIN)
}

/// Places a header under any limits and flags. The first `used` bytes of the keeper are set aside,
/// and the caller writes the kind's state there.
#[inline(always)]
fn with_options(
    parent: Option<&Header>,
    source: Source,
    used: usize,
    spec: &Spec,
    limit: Option<LimitSpec>,
) -> Result<NonNull<Header>> {
    match limit {
        Some(LimitSpec { max, create }) => create(parent, source, used, spec, max),
        None => under_limit(parent, source, used, spec, parent.and_then(Header::limit)),
    }
}

/// A limit in a `Config`. It brings the code for limits with it, so that a program that sets none
/// links none.
#[derive(Clone, Copy)]
pub struct LimitSpec {
    pub max: usize,
    create: CreateLimited,
}

type CreateLimited = fn(Option<&Header>, Source, usize, &Spec, usize) -> Result<NonNull<Header>>;

impl LimitSpec {
    #[inline]
    pub const fn new(max: usize) -> Self {
        Self { max, create: with_own_limit }
    }
}

/// Keeps the limit's record after the `used` bytes.
#[inline(never)]
fn with_own_limit(
    parent: Option<&Header>,
    source: Source,
    used: usize,
    spec: &Spec,
    max: usize,
) -> Result<NonNull<Header>> {
    let limit = Limit::new(max, parent.and_then(|parent| parent.limit.get()));
    let with_record = used + arith::round_up(size_of::<Limit>(), GRAIN);
    let header = under_limit(parent, source, with_record, spec, Some(&limit))?;
    // SAFETY: there is room for the record, and the header is pointed at its new place before
    // anything reads the old one.
    unsafe {
        let record = header.byte_add(used).cast::<Limit>();
        limit.move_to(record);
        header.as_ref().limit.set(Some(record));
        header.as_ref().set(bit::OWNS_LIMIT);
    }
    Ok(header)
}

/// `limit` is the parent's, or one whose `outer` is that.
#[cold]
#[inline(never)]
fn under_limit(
    parent: Option<&Header>,
    source: Source,
    mut used: usize,
    spec: &Spec,
    limit: Option<&Limit>,
) -> Result<NonNull<Header>> {
    // A context that cannot grow would have no memory at all with a block per chunk.
    let block_per_chunk = source.block_per_chunk() && spec.state & bit::NO_GROW == 0;
    let size = match spec.keeper {
        _ if block_per_chunk => 0,
        0 => arith::fit(source.block_size(), Limit::room(limit)),
        size => size,
    };
    let keeper = block::obtain(source, limit, size.max(used), GRAIN, true)?;

    let mut spec = Spec { blocks: spec.blocks_or_default(source), ..*spec };
    spec.blocks.1 = spec.blocks.1.max(spec.blocks.0);
    if block_per_chunk {
        (used, spec.blocks.1) = (arith::round_down(keeper.len(), GRAIN), 0);
    }
    if limit.is_some() || source.block_per_chunk() || source.block_size() < FIXED_MAX {
        spec.state |= bit::WATCHED;
    }
    spec.state |= parent.map_or(0, |parent| parent.state.get() & bit::WIPE);
    // SAFETY: the keeper is new, from `source`, and at least `used` bytes. That source is the
    // parent's, or the caller moves it into the keeper.
    unsafe {
        let header = place(keeper, used, &spec, source, parent);
        header.as_ref().limit.set(limit.map(NonNull::from));
        Ok(header)
    }
}

impl Spec {
    #[inline(always)]
    fn tagged(self, tag: Tag) -> Self {
        Self { state: self.state | (tag as u32 * bit::TAG_ONE), ..self }
    }

    #[inline(always)]
    fn blocks_or_default(&self, source: Source) -> (usize, usize) {
        let (first, max) = source.default_blocks();
        // A large keeper shows that memory is not scarce.
        if self.blocks.0 == 0 { (first, max.max(self.keeper)) } else { self.blocks }
    }
}

/// Writes a header that has no limit, and links it to its parent.
///
/// # Safety
/// `keeper` is an unused block from `source`, aligned to `GRAIN`. `used`, a multiple of `GRAIN`,
/// covers the header and the kind's state, and is at most the block's size.
#[inline(always)]
unsafe fn place(
    keeper: NonNull<[u8]>,
    used: usize,
    spec: &Spec,
    source: Source,
    parent: Option<&Header>,
) -> NonNull<Header> {
    // SAFETY: the caller's promise.
    let start = unsafe { keeper.cast::<u8>().add(used) };
    let keeper_end = keeper.addr().get() + keeper.len();
    let header = Header {
        siblings: parent.map_or(Node::new(), |parent| parent.children.node()),
        cursor: Cell::new(start),
        end: Cell::new(keeper_end),
        start,
        keeper_end,
        first_block: spec.blocks.0,
        max_block: spec.blocks.1,
        name: spec.name,
        ops: Cell::new(MaybeUninit::uninit()),
        source: Cell::new(source),
        parent: Cell::new(parent.map(NonNull::from)),
        id: spec.id,
        state: Cell::new(spec.state),
        limit: Cell::new(None),
        children: List::new(),
        callbacks: Cell::new(None),
        blocks: List::new(),
        grown: Cell::new(0),
        peak: Cell::new(0),
        ledger: crate::raw::ledger::Ledger::new(),
    };
    poison::close(start, keeper.len() - used);
    // SAFETY: the caller's promise.
    unsafe { keeper.cast().write(header) };
    if let Some(parent) = parent {
        // SAFETY: the header starts with its node, and is unlinked before it or its parent is
        // deleted.
        unsafe { parent.children.commit(keeper.cast()) };
        parent.set(bit::DEPENDANTS);
    }
    keeper.cast()
}

/// # Safety
/// `header` was just placed for the kind `K`, and has the provenance of its keeper.
#[inline(always)]
unsafe fn start<K: Kind>(header: NonNull<Header>, shape: K::Shape) -> NonNull<Context<K>> {
    let context = header.cast::<Context<K>>();
    // SAFETY: the caller's promise.
    unsafe { K::init(context, shape) };
    context
}

//! Creating a context: one `acquire`, a header at the start of the block, a link to the parent.

use super::stored::Stored;
use super::{Limit, Source};
use crate::arith::{self, BLOCK_MAX, GRAIN};
use crate::config::Spec;
use crate::error::{AllocError, Result};
use crate::header::{Header, bit};
use crate::kind::Ops;
use crate::list::{List, Node};
use crate::{BlockSource, Config, Context, Flags, Kind, block, hooks};
use core::{alloc::Layout, cell::Cell, ptr::NonNull};

/// Creates a context on its parent's source.
#[inline(always)]
pub fn child<K: Kind>(parent: &Header, config: Config<K>) -> Result<NonNull<Context<K>>> {
    let shape = K::shape(config.chunk)?;
    let spec = config.spec;
    let header = if spec.limit.is_some() || parent.has(bit::WIPE | bit::WATCHED) {
        watched_child(parent, spec, K::OPS)?
    } else {
        let (source, fixed) = (parent.source, fixed_size::<K>());
        let size = match spec.keeper {
            Some(size) if size > BLOCK_MAX => return Err(parent.refuse(AllocError::TooLarge)),
            Some(size) => size,
            None => source.block_size(),
        };
        // SAFETY: each of the sizes is at most `BLOCK_MAX`.
        let layout = unsafe { Layout::from_size_align_unchecked(size.max(fixed), GRAIN) };
        let keeper = source.acquire(layout).map_err(|error| parent.refuse(error))?;
        // SAFETY: the keeper is new, from the parent's source, and at least `fixed` bytes.
        unsafe { link(parent, place(keeper, fixed, &spec, K::OPS, source)) }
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
    let shape = K::shape(config.chunk)?;
    let stored = Stored::new(source);
    // SAFETY: `general` uses this only to acquire the keeper, while `stored` is in place.
    let source = unsafe { Source::new(NonNull::from(&stored).cast()) };
    let header = general(parent, source, Some(Layout::new::<Stored<S>>()), &config.spec, K::OPS)?;
    // SAFETY: `general` pointed the header at room for a `Stored<S>`, and left room for the state.
    unsafe {
        header.as_ref().source.address().cast().write(stored);
        Ok(start::<K>(header, shape))
    }
}

/// The bytes at the start of a keeper that the header and the kind's state take.
pub const fn fixed_size<K: Kind>() -> usize {
    const { assert!(align_of::<Context<K>>() <= GRAIN) };
    arith::round_up(size_of::<Context<K>>(), GRAIN)
}

/// Takes `spec` by value, so that `child` builds it in memory only on this path.
#[cold]
#[inline(never)]
fn watched_child(parent: &Header, spec: Spec, ops: &'static Ops) -> Result<NonNull<Header>> {
    general(Some(parent), parent.source, None, &spec, ops)
}

/// Creation with every option. If `stored` is given, the header's `source` points to room of that
/// layout, which the caller must fill. The caller also writes the kind's state.
#[inline(never)]
fn general(
    parent: Option<&Header>,
    source: Source,
    stored: Option<Layout>,
    spec: &Spec,
    ops: &'static Ops,
) -> Result<NonNull<Header>> {
    const LIMIT: usize = arith::round_up(size_of::<Limit>(), GRAIN);
    let outer = parent.and_then(|parent| parent.limit.get());
    let own_limit = spec.limit.map(|max| Limit::new(max, outer));
    let limit = own_limit.as_ref().or(parent.and_then(Header::limit));

    // The keeper is aligned to `GRAIN` whatever the source's type, so that type is padded for.
    let source_at = ops.fixed_size + if own_limit.is_some() { LIMIT } else { 0 };
    let source_room =
        stored.map_or(0, |stored| stored.size() + stored.align().saturating_sub(GRAIN));
    let mut used = source_at + arith::round_up(source_room, GRAIN);

    // A context that cannot grow would have no memory at all with a block per chunk.
    let block_per_chunk = source.block_per_chunk() && !spec.flags.contains(Flags::NO_GROW);
    let size = match spec.keeper {
        _ if block_per_chunk => used,
        Some(size) => size.max(used),
        None => source.block_size().min(Limit::room(limit)).max(used),
    };
    let keeper = block::obtain(source, limit, size, size, GRAIN)
        .map_err(|error| parent.map_or(error, |parent| parent.refuse(error)))?;
    if block_per_chunk {
        used = arith::round_down(keeper.len(), GRAIN);
    }

    // SAFETY: the keeper is new, from `source`, and at least `used` bytes.
    let header = unsafe { place(keeper, used, spec, ops, source) };
    let mut bits = parent.map_or(0, |parent| parent.state.get() & bit::WIPE);
    if limit.is_some() || source.block_per_chunk() {
        bits |= bit::WATCHED;
    }
    let mut nearest = outer;
    if let Some(limit) = own_limit {
        // SAFETY: `source_at` leaves room for the record here.
        let record = unsafe { header.byte_add(ops.fixed_size) }.cast::<Limit>();
        // SAFETY: as above.
        unsafe { record.write(limit) };
        nearest = Some(record);
        bits |= bit::OWNS_LIMIT;
    }
    if let Some(stored) = stored {
        let at = source_at + arith::padding(header.addr().get() + source_at, stored.align());
        // SAFETY: `source_room` covers the padding and the source. Nothing refers to the header
        // yet, and the caller fills the room before the header is used.
        unsafe { (*header.as_ptr()).source = Source::new(header.byte_add(at).cast()) };
        bits |= bit::OWNS_SOURCE;
    }
    if block_per_chunk {
        // SAFETY: nothing refers to the header yet.
        unsafe { (*header.as_ptr()).max_block = 0 };
    }
    // SAFETY: `place` wrote the header.
    let placed = unsafe { header.as_ref() };
    placed.limit.set(nearest);
    placed.set(bits);
    // SAFETY: the header is new, and draws on its own source or the parent's.
    Ok(parent.map_or(header, |parent| unsafe { link(parent, header) }))
}

/// Writes a header that has no parent and no limit.
///
/// # Safety
/// `keeper` is an unused block aligned to `GRAIN`. `used`, a multiple of `GRAIN`, is at least
/// `ops.fixed_size` and at most the block's size.
#[inline]
unsafe fn place(
    keeper: NonNull<[u8]>,
    used: usize,
    spec: &Spec,
    ops: &'static Ops,
    source: Source,
) -> NonNull<Header> {
    // SAFETY: the caller's promise.
    let start = unsafe { keeper.cast::<u8>().add(used) };
    let keeper_end = keeper.addr().get() + keeper.len();
    let (first_block, max_block) = spec.blocks.unwrap_or_else(|| source.default_blocks());
    let has_id = if spec.id.is_some() { bit::HAS_ID } else { 0 };
    let header = Header {
        siblings: Node::new(),
        cursor: Cell::new(start),
        end: Cell::new(keeper_end),
        start,
        keeper_end,
        first_block,
        max_block,
        name: spec.name,
        ops,
        source,
        parent: Cell::new(None),
        id: spec.id.unwrap_or(0),
        state: Cell::new(spec.flags.intersection(Flags::all()).bits() | has_id),
        limit: Cell::new(None),
        children: List::new(),
        callbacks: Cell::new(None),
        blocks: List::new(),
        grown: Cell::new(0),
        peak: Cell::new(0),
        ledger: hooks::Ledger::new(),
    };
    hooks::close(start, keeper.len() - used);
    // SAFETY: the caller's promise.
    unsafe { keeper.cast().write(header) };
    keeper.cast()
}

/// Makes `child` the newest child of `parent`, and returns it.
///
/// # Safety
/// `child` has the provenance of its keeper, is on no list, and is not an ancestor of `parent`.
/// The source and the limits that its subtree uses are within that subtree, or are the parent's.
#[inline(always)]
pub unsafe fn link(parent: &Header, child: NonNull<Header>) -> NonNull<Header> {
    // SAFETY: the caller's promise. A context is unlinked before it or its parent is deleted.
    unsafe {
        child.as_ref().parent.set(Some(NonNull::from(parent)));
        parent.children.push(child.cast());
    }
    parent.set(bit::DEPENDANTS);
    child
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

//! Creating a context.
//!
//! 1. The kind checks the `Config`, before any memory is taken.
//! 2. One block is acquired for the keeper, and charged to the limits.
//! 3. A new source or limit moves into the keeper.
//! 4. The header is written at the keeper's start, and the kind's state behind it.
//! 5. The context, which is whole by then, goes on its parent's list.
//!
//! Only the first two can fail, so a failure has nothing to undo.

use crate::base::arith::{self, GRAIN};
use crate::base::error::Result;
use crate::config::{Config, Spec};
use crate::kind::{Birth, Body, Kind, LARGEST_BODY};
use crate::raw::blocks::Blocks;
use crate::raw::family::Family;
use crate::raw::header::Header;
use crate::raw::limit::Chain;
use crate::raw::site::Site;
use crate::raw::status::Marks;
use crate::raw::supply::{Stored, Supply};
use crate::source::contract::BlockSource;
use core::{num::NonZero, ptr::NonNull};

/// Below 64 bits all memory counts as bounded, so creation need not ask.
const ALWAYS_BOUNDED: bool = cfg!(not(target_pointer_width = "64"));

/// Creates a context on its parent's source.
#[inline(always)]
pub fn child<K: Kind>(parent: &Header, config: Config<K>) -> Result<NonNull<Body<K>>> {
    let refuse = |error| parent.status().refuse(error);
    K::vet(config.chunk()).map_err(refuse)?;
    let (supply, spec) = (parent.blocks().supply(), config.spec());
    let needs_more = Marks::WIPE | Marks::LIMITED | Marks::ODD_HINTS;
    if cfg!(memcx_small) || config.is_bounded() || parent.status().any(needs_more) {
        let (birth, reserved) = birth(Some(parent), supply, &config);
        // SAFETY: the parent's limits and source outlive its child, and the site has room for a `K`.
        unsafe {
            let site = acquire(Some(parent), supply, &config, reserved).map_err(refuse)?;
            let header = write_header(
                &site,
                Some(parent),
                supply,
                &{ spec },
                K::HALF_STEPS && birth.bounded,
            );
            return Ok(finish(header, Some(parent), birth));
        }
    }
    // The same steps, inlined for the common case. That saves a third of the instructions of
    // creating and deleting a context on `Recycle`, for about 300 bytes of flash.
    let (birth, reserved) =
        (Birth { chunk: config.chunk(), bounded: ALWAYS_BOUNDED }, K::AMPLE_SIZE);
    let size = spec.keeper.map_or(supply.growth().first(), |size| size.get().max(reserved));
    let keeper = Site::acquire_exactly(supply, Chain::NONE, size).map_err(refuse)?;
    let site = Site { keeper, reserved, limit: None };
    let default = supply.growth().halved_if(K::HALF_STEPS && birth.bounded);
    // SAFETY: the parent's source outlives its child. The keeper is at least `reserved` bytes,
    // since a smaller hint than that is one of the `ODD_HINTS`.
    unsafe {
        let blocks = Blocks::new(site, supply, spec.growth_or(default), spec.seed);
        let header = Header::write(keeper.cast(), blocks, spec.name, Some(parent));
        Ok(finish(header, Some(parent), birth))
    }
}

/// Creates a context that holds its own source.
#[inline]
pub fn with_source<S: BlockSource, K: Kind>(
    parent: Option<&Header>,
    source: S,
    config: Config<K>,
) -> Result<NonNull<Body<K>>> {
    with_source_and_extra(parent, source, config, false)
}

/// Like `with_source`. With `has_extra`, a context in bounded memory gets its kind's `SHARED_EXTRA`.
#[inline(always)]
pub fn with_source_and_extra<S: BlockSource, K: Kind>(
    parent: Option<&Header>,
    source: S,
    config: Config<K>,
    has_extra: bool,
) -> Result<NonNull<Body<K>>> {
    let refuse = |error| parent.map_or(error, |parent| parent.status().refuse(error));
    K::vet(config.chunk()).map_err(refuse)?;
    let stored = Stored::new(source);
    let (birth, state_end) = birth(parent, stored.supply(), &config);
    // A test that wants a block for each chunk wants none to be reused.
    let has_extra =
        has_extra && birth.bounded && !config.spec().block_per_chunk_on(stored.supply());
    let extra = if has_extra { K::SHARED_EXTRA } else { 0 };
    let body = state_end + extra;
    // The keeper is aligned to `GRAIN` whatever the source's type, so that type is padded for.
    let align = align_of::<Stored<S>>().max(GRAIN);
    let reserved = body + (align - GRAIN) + arith::round_up(size_of::<Stored<S>>(), GRAIN);
    // SAFETY: the parent's limits outlive its child, and `reserved` is a multiple of `GRAIN`.
    let site = unsafe { acquire(parent, stored.supply(), &config, reserved) }.map_err(refuse)?;
    let skip =
        if align > GRAIN { arith::padding(site.keeper.addr().get() + body, align) } else { 0 };
    let spec = Spec { seed: config.spec().seed.with(Marks::OWNS_SOURCE), ..config.spec() };
    // SAFETY: the site has room for a `K` with its extra, and behind that for the source at its alignment. The
    // source stays there until the context is deleted.
    unsafe {
        let supply = stored.move_to(site.keeper.cast().byte_add(body + skip));
        let header = write_header(&site, parent, supply, &spec, K::HALF_STEPS && birth.bounded);
        let context = finish::<K>(header, parent, birth);
        if extra != 0 {
            K::take_extra(context.as_ref(), site.keeper.cast().add(state_end));
        }
        Ok(context)
    }
}

/// What the kind is told, and the bytes that its body then takes.
#[inline(always)]
fn birth<K: Kind>(
    parent: Option<&Header>,
    supply: Supply<'_>,
    config: &Config<K>,
) -> (Birth, usize) {
    let limited = parent.is_some_and(|parent| parent.blocks().limits().nearest().is_some());
    let bounded = supply.is_bounded() || config.is_bounded() || limited;
    (
        Birth { chunk: config.chunk(), bounded },
        if bounded { K::BOUNDED_SIZE } else { K::AMPLE_SIZE },
    )
}

/// Acquires a keeper under the parent's limits and the config's own.
///
/// # Safety
/// The keeper is for a child of `parent`. `reserved` is a type's size, and a multiple of `GRAIN`.
#[inline(always)]
unsafe fn acquire<K>(
    parent: Option<&Header>,
    supply: Supply<'_>,
    config: &Config<K>,
    reserved: usize,
) -> Result<Site> {
    let outer = parent.map_or(Chain::NONE, |parent| parent.blocks().limits());
    let spec = config.spec();
    let size = if spec.block_per_chunk_on(supply) { NonZero::new(1) } else { spec.keeper };
    match config.new_limit() {
        // SAFETY: the parent's limits outlive its child.
        Some(limit) => unsafe { limit.acquire(supply, outer, size, reserved) },
        None => Site::acquire(supply, outer, size, reserved),
    }
}

/// Writes a header under any limits, flags and hints.
///
/// # Safety
/// `supply` granted the site, whose reserved bytes cover the body of the spec's kind. The supply and
/// the site's limit outlive the context, and the spec has `OWNS_SOURCE` exactly if the supply is in
/// the keeper. `finish` is called next.
#[inline(never)]
unsafe fn write_header(
    site: &Site,
    parent: Option<&Header>,
    supply: Supply<'_>,
    spec: &Spec,
    half_steps: bool,
) -> NonNull<Header> {
    // SAFETY: the limit outlives the context.
    let (hinted, limits) = (supply.growth(), unsafe { Chain::at(site.limit) });
    let growth = spec.growth_or(limits.scale(hinted).halved_if(half_steps));
    let (reserved, growth) = if spec.block_per_chunk_on(supply) {
        (arith::round_down(site.keeper.len(), GRAIN), growth.without_blocks())
    } else {
        (site.reserved, growth.reaching(growth.first()))
    };
    let mut marks = Marks::empty();
    marks.set(Marks::LIMITED, site.limit.is_some());
    let bounded = !ALWAYS_BOUNDED && supply.is_bounded();
    // A build for size has no shortcut that the mark could rule out.
    let is_odd = bounded || hinted.block_per_chunk() || hinted.first() < LARGEST_BODY;
    marks.set(Marks::ODD_HINTS, is_odd && !cfg!(memcx_small));
    marks.set(Marks::WIPE, parent.is_some_and(|parent| parent.status().any(Marks::WIPE)));
    // SAFETY: the reserved bytes have only grown, and the rest is what the caller vouches for.
    unsafe {
        let blocks = Blocks::new(Site { reserved, ..*site }, supply, growth, spec.seed.with(marks));
        Header::write(site.keeper.cast(), blocks, spec.name, parent)
    }
}

/// Writes the kind's state, and links the context to its parent.
///
/// # Safety
/// `header` was just written for this parent from a `Config<K>`, whose chunk the kind has vetted.
/// Its keeper has the room that `birth` calls for.
#[inline(always)]
unsafe fn finish<K: Kind>(
    header: NonNull<Header>,
    parent: Option<&Header>,
    birth: Birth,
) -> NonNull<Body<K>> {
    // SAFETY: a `Config<K>` has the tag of `K`, and the keeper has room for its state.
    unsafe { K::init(header.cast(), birth) };
    if let Some(parent) = parent {
        // SAFETY: the context is whole, and its header was written for this parent.
        unsafe { Family::announce(header, parent) };
    }
    header.cast()
}

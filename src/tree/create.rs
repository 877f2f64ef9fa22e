//! Creating a private context.
//!
//! 1. The keeper is planned, and the cutter checks the `Config`, before any memory is taken.
//! 2. One block is acquired for the keeper, and charged to the limits.
//! 3. The limit, the header and the cutter's state are written into it.
//! 4. The context goes on its parent's list, and a new source moves into the keeper.
//!
//! Only the first two can fail, so a failure has nothing to undo.

use super::plan::{Parts, Plan, refuse, refuse_by_limit};
use crate::base::arith::{self, WORD};
use crate::base::error::Result;
use crate::config::{Config, ErasedConfig};
use crate::kind::Kind;
use crate::raw::blocks::Blocks;
use crate::raw::header::Header;
use crate::raw::status::Marks;
use crate::raw::stored::{Stored, StoredRef};
use crate::source::contract::BlockSource;
use core::ptr::NonNull;

/// Creates a context on its parent's source.
#[inline(always)]
pub fn child<K: Kind>(parent: &Header, config: Config<K>) -> Result<NonNull<Header>> {
    #[cfg(target_pointer_width = "64")]
    if let Some(result) = plain_child(parent, config) {
        return result;
    }
    let (parent, stored, config) = (Some(parent), parent.blocks().stored(), config.erase());
    let parts = if is_bounded(parent, stored, &config) {
        &const { Parts::of::<K::Bounded>(0) }
    } else {
        &const { Parts::of::<K::Ample>(0) }
    };
    // SAFETY: the parent's source outlives its child, and the parts are those of the config's kind.
    unsafe { create(parent, stored, &config, parts) }
}

/// Takes the same steps inline, if the child has ample memory and no limit or flag. That saves a
/// third of the instructions of creating and deleting a context on `Recycle`.
#[cfg(target_pointer_width = "64")]
#[inline(always)]
fn plain_child<K: Kind>(parent: &Header, config: Config<K>) -> Option<Result<NonNull<Header>>> {
    use crate::kind::{Body, Cutter};
    use crate::raw::{blocks::NewKeeper, family::Family};
    use core::alloc::Layout;

    let (stored, config) = (parent.blocks().stored(), config.erase());
    let needs_plan = Marks::WIPE | Marks::LIMITED | Marks::CHILD_NEEDS_SLOW_CREATE;
    if K::Ample::MERGES || config.is_bounded() || parent.status().any(needs_plan) {
        return None;
    }
    K::Ample::VET.map_or(Ok(()), |vet| vet(config.chunk)).ok()?;
    let reserved = arith::stride(Body::<K::Ample>::SIZE);
    let size = config.keeper.map_or(stored.growth().first(), |size| size.get().max(reserved));
    let block =
        match stored.source().acquire_exactly(Layout::from_size_align(size, arith::GRAIN).ok()?) {
            Ok(block) => block,
            Err(error) => return Some(Err(refuse(Some(parent), error.into(), &config))),
        };
    // SAFETY: the parent's source outlives its child. The keeper has the reserved bytes, since a
    // smaller hint than that would have set `CHILD_NEEDS_SLOW_CREATE`.
    unsafe {
        let (keeper, growth) = (NewKeeper { block, reserved, limit: None }, stored.growth());
        let blocks = Blocks::new(keeper, stored, config.growth_or(growth), config.status);
        let header = Header::write(block.cast(), blocks, config.name, Some(parent));
        K::Ample::init(header.cast(), config.init_args(0));
        Family::announce(header, parent);
        Some(Ok(header))
    }
}

/// Creates a context that holds its own source.
#[inline]
pub fn with_source<S: BlockSource, K: Kind>(
    parent: Option<&Header>,
    source: S,
    config: Config<K>,
) -> Result<NonNull<Header>> {
    let mut config = config.erase();
    let hints = source.hints();
    let wipe = if hints.wipe { Marks::WIPE } else { Marks::empty() };
    config.status = config.status.with(Marks::OWNS_SOURCE | wipe);
    let stored = Stored::new(source, hints);
    let parts = if is_bounded(parent, stored.erase(), &config) {
        &const { Parts::of::<K::Bounded>(room_for::<S>()) }
    } else {
        &const { Parts::of::<K::Ample>(room_for::<S>()) }
    };
    // SAFETY: the parts are those of the config's kind. They leave aligned room for the source
    // below the sentinel, where it stays until the context is deleted. Nothing uses the context in
    // between.
    unsafe {
        let header = create(parent, stored.erase(), &config, parts)?;
        let top =
            header.as_ref().blocks().keeper_start().sub(parts.sentinel() + size_of::<Stored<S>>());
        let place = top.sub(top.addr().get() % align_of::<Stored<S>>());
        Blocks::set_stored(header.cast(), stored.move_to(place.cast()));
        Ok(header)
    }
}

/// The bytes that hold a stored source at its alignment, wherever they start at a multiple of
/// `WORD`.
const fn room_for<S>() -> usize {
    let align = align_of::<Stored<S>>();
    arith::round_up(size_of::<Stored<S>>(), WORD) + align.saturating_sub(WORD)
}

/// Whether a new context's memory can run out, as it always can below 64 bits.
#[inline(always)]
fn is_bounded(parent: Option<&Header>, stored: StoredRef<'_>, config: &ErasedConfig) -> bool {
    let is_limited = || parent.is_some_and(|parent| parent.blocks().limits().nearest().is_some());
    stored.is_bounded() || config.is_bounded() || is_limited()
}

/// # Safety
/// The parts are those of a cutter of the config's kind, and `stored` is as `Plan::build` needs it.
#[cfg_attr(memcx_small, inline(never))]
#[cfg_attr(not(memcx_small), inline(always))]
unsafe fn create(
    parent: Option<&Header>,
    stored: StoredRef<'_>,
    config: &ErasedConfig,
    parts: &Parts,
) -> Result<NonNull<Header>> {
    let plan = Plan::new(parent, stored.growth(), config, parts)?;
    let request = plan.request.for_keeper(false);
    let keeper =
        stored.source().acquire(&request).map_err(|error| refuse(parent, error.into(), config))?;
    // SAFETY: the source has just granted the keeper for this plan. It is unused after a failure.
    unsafe {
        plan.build(keeper, parent, stored, config).ok_or_else(|| {
            stored.source().decline(keeper, &request);
            refuse_by_limit(parent, keeper.len(), config)
        })
    }
}

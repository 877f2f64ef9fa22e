//! The functions for contexts.
//!
//! | made by | is |
//! |---|---|
//! | `memcx_init` | a `SharedContext` and an `Arena`, at the start of the region |
//! | `memcx_create` | a spawned context, with one handle forgotten |
//! | `memcx_create_private` | a tree from `SharedContext::root`, or a child in one, with its handle forgotten |

#![expect(clippy::missing_safety_doc, reason = "the header has each contract")]

use super::{Api, Handle, Target, fatal};
use crate::base::{arith, flags::Flags};
use crate::config::Config;
use crate::kind::{alloc_set::AllocSet, any::Tabled};
use crate::lock::Lock;
use crate::palloc::owner::Owner;
use crate::shared::context::{Maker, SharedContext};
use crate::shared::erased::Erased;
use crate::source::Arena;
use crate::tree::teardown;
use core::ffi::{CStr, c_char, c_uint, c_void};
use core::{mem::ManuallyDrop, ptr::NonNull, slice};

/// `MEMCX_WIPE`.
const WIPE: c_uint = 1;

/// What starts a region.
struct Home<L: Lock + 'static> {
    arena: Arena<'static, L>,
    context: SharedContext<L>,
}

/// `None` if there is no name, or a flag is unknown. A name ends where it stops being UTF-8.
///
/// # Safety
/// The name is null, or is a C string that lasts for as long as the result and all that is made from it.
unsafe fn config(
    name: *const c_char,
    keeper: usize,
    limit: usize,
    flags: c_uint,
) -> Option<Config<AllocSet>> {
    if name.is_null() || flags & !WIPE != 0 {
        return None;
    }
    // SAFETY: the name is a C string that lasts.
    let name =
        unsafe { CStr::from_ptr(name) }.to_bytes().utf8_chunks().next().map_or("", |it| it.valid());
    let config = Config::alloc_set(name).limit(limit);
    let config = if keeper == 0 { config } else { config.keeper(keeper) };
    Some(if flags == WIPE { config.flags(Flags::WIPE) } else { config })
}

impl<L: Lock + Send + Sync + 'static> Api<L> {
    pub unsafe fn init(memory: *mut c_void, size: usize, name: *const c_char) -> Handle {
        let skip = arith::padding(memory.addr(), align_of::<Home<L>>());
        let rest = size.min(isize::MAX as usize).checked_sub(skip + size_of::<Home<L>>());
        // SAFETY: the name outlives the context.
        let config = unsafe { config(name, 0, usize::MAX, 0) };
        let (Some(memory), Some(rest), Some(config)) = (NonNull::new(memory), rest, config) else {
            return Handle::NULL;
        };
        // SAFETY: the region is the library's until the context is deleted, and has aligned room for
        // the home and for `rest` bytes behind it.
        unsafe {
            let home = memory.byte_add(skip).cast::<Home<L>>();
            crate::base::poison::open(home.cast(), size_of::<Home<L>>());
            let (arena, context) =
                (&raw mut (*home.as_ptr()).arena, &raw mut (*home.as_ptr()).context);
            arena.write(Arena::new(slice::from_raw_parts_mut(home.add(1).cast().as_ptr(), rest)));
            context.write(SharedContext::new(&*arena, config));
            (*context).set_maker(Maker::C);
            let owner = Owner::erased(Erased(NonNull::new_unchecked(context).cast()));
            (*context).init().map_or(Handle::NULL, |()| Handle::of(owner))
        }
    }

    pub unsafe fn create(
        parent: Handle,
        name: *const c_char,
        keeper: usize,
        limit: usize,
        flags: c_uint,
    ) -> Handle {
        // SAFETY: the parent is there, and no context of C's or static of Rust's ever moves. The name
        // outlives the context.
        unsafe {
            let made = match (parent.target::<L>(), config(name, keeper, limit, flags)) {
                (Target::Shared(parent), Some(config)) => parent.spawn_for_c(config),
                _ => {
                    Self::note_failure(parent, false);
                    return Handle::NULL;
                }
            };
            made.map_or(Handle::NULL, |child| Handle::of(Owner::shared(child.as_ref())))
        }
    }

    pub unsafe fn create_private(
        parent: Handle,
        name: *const c_char,
        keeper: usize,
        limit: usize,
        flags: c_uint,
    ) -> Handle {
        // SAFETY: the parent is there, and never moves. The name outlives the context.
        unsafe {
            let config = config(name, keeper, limit, flags);
            let made = match (parent.target::<L>(), config) {
                (Target::Shared(parent), Some(config)) => parent.root(config).ok().map(|root| {
                    root.source().tell(root.stats().limit, 0);
                    Owner::private(&ManuallyDrop::new(root))
                }),
                (Target::Private(parent), Some(config)) => {
                    parent.child_with(config).ok().map(|child| Owner::private(child.leak()))
                }
                _ => None,
            };
            if made.is_none() {
                Self::note_failure(parent, config.is_some());
            }
            made.map_or(Handle::NULL, Handle::of)
        }
    }

    pub unsafe fn reset(cx: Handle) {
        // SAFETY: the context is there, and nothing of its subtree is used again.
        unsafe {
            match cx.target::<L>() {
                Target::Shared(shared) => Self::made_by_c(shared).reset_for_c(),
                Target::Private(private) => teardown::reset::<Tabled>(private.header()),
                Target::Null => {}
            }
        }
    }

    pub unsafe fn delete(cx: Handle) {
        let Some(owner) = cx.owner() else { return };
        // SAFETY: the context is there, and nothing of it or its subtree is used again. The handle
        // from `init` can write to its context.
        unsafe {
            match owner.as_shared() {
                Some(shared) => {
                    Self::made_by_c(shared.typed());
                    SharedContext::<L>::delete_for_c(shared.0.cast());
                }
                None => teardown::delete(owner.private_pointer().cast()),
            }
        }
    }

    /// Rust's own chunks may be in any other.
    fn made_by_c(context: &SharedContext<L>) -> &SharedContext<L> {
        if context.made_by() == Maker::C {
            context
        } else {
            fatal(c"the context is not one that C may end")
        }
    }

    pub unsafe fn set_limit(cx: Handle, limit: usize) {
        // SAFETY: the context is there, and any shared one above it has this lock.
        unsafe {
            match cx.target::<L>() {
                Target::Shared(shared) => shared.set_limit(limit),
                Target::Private(private) if private.set_limit(limit) => {
                    Self::tell_lender(private, 0)
                }
                _ => {}
            }
        }
    }

    pub unsafe fn trim(cx: Handle) {
        // SAFETY: the context is there.
        match unsafe { cx.target::<L>() } {
            Target::Shared(shared) => _ = shared.release_spares(),
            Target::Private(private) => private.trim(),
            Target::Null => {}
        }
    }
}

//! Shared contexts that are made at run time, and live as long as anything is charged to them.

// Without compare-and-swap only the C interface uses them.
#![cfg_attr(not(target_has_atomic = "ptr"), allow(dead_code))]

use super::annex::{Annex, GuestCalls};
use super::context::{Maker, SharedContext};
use super::count::Count;
use super::life::NotCreated;
use crate::base::arith::{self, WORD};
use crate::base::error::AllocError;
use crate::base::list::Node;
use crate::config::Config;
use crate::kind::Kind;
use crate::lock::{DefaultLock, Lock};
use crate::owned::Owner;
use crate::raw::blocks::Refusal;
use crate::raw::header::Header;
use crate::source::Request;
use crate::source::contract::{BlockSource, Bounds, Hints};
use core::{alloc::Layout, fmt, mem::ManuallyDrop, ops::Deref, ptr::NonNull, slice, str};

/// A spawned context, behind the annex in its own keeper. Its label follows it.
///
/// Invariants: it is on the list of its parent's tree until its count is zero. If that parent is
/// spawned, it has one of the parent's handles.
#[repr(C)]
pub(super) struct Record<L: Lock + 'static> {
    /// First, so that a node on the list is its record.
    pub node: Node,
    /// A lock must not be freed while another CPU is still leaving it, so this is under none if it
    /// can be helped.
    pub count: Count,
    label_len: usize,
    context: SharedContext<L>,
}

/// A handle to a [`SharedContext`] that was made at run time, as for a process or a container. It is
/// one pointer, and its clones share the context.
///
/// ```
/// use memcx::{AllocError, Config, SharedContext, shared, source::StaticArena};
///
/// static ARENA: StaticArena<32768> = StaticArena::new();
/// static USER: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("user"));
///
/// let container = USER.spawn(Config::alloc_set("container").limit(8192), "web")?;
/// let process = container.spawn(Config::alloc_set("process").id(7), "/bin/httpd")?;
/// drop(container); // its process keeps it
/// let buffer = shared::Vec::<u8>::with_capacity_in(10_000, &process);
/// assert_eq!(buffer.err(), Some(AllocError::LimitExceeded));
/// assert!(USER.children().all(|child| child.label() == "web"));
///
/// drop(process); // frees both, with any chunks that were leaked in them
/// assert_eq!(USER.children().count(), 0);
/// # Ok::<(), AllocError>(())
/// ```
///
/// | subject | rule |
/// |---|---|
/// | life | Each handle keeps the context, and so does each spawned child. The last to go deletes it, on any CPU, in constant stack. |
/// | locks | It has its own, and a chunk takes no other. A block takes each ancestor's in turn, never two at once. |
/// | charges | The ancestors pay for a block before it is taken, and until it is back. What a source adds by rounding up is charged as soon as it is known. |
/// | data that owns it | An [`Owned`](crate::Owned) drops its data first. So do a `Root` that has the handle as its source, and a standard collection that has it as its `Allocator`. |
/// | never freed | A context with a forgotten handle, a handle in its own memory, or `usize::MAX` handles. A block from `acquire` that never comes back stays charged above. |
///
/// It needs compare-and-swap.
pub struct SharedRef<L: Lock + 'static = DefaultLock> {
    /// Invariant: it has the provenance of its keeper, and this handle is in its count.
    record: NonNull<Record<L>>,
}

// SAFETY: it is a counted reference to a context, which any of its holders may drop.
unsafe impl<L: Lock + Send + Sync> Send for SharedRef<L> {}
// SAFETY: as above, since a reference can be cloned.
unsafe impl<L: Lock + Send + Sync> Sync for SharedRef<L> {}

// SAFETY: the context is in its keeper, and lives while any handle does.
unsafe impl<L: Lock> Owner for SharedRef<L> {}

#[cfg(target_has_atomic = "ptr")]
impl<L: Lock + Send + Sync> SharedContext<L> {
    /// Creates a child that has a lock of its own and can have children, in one request to the
    /// source. See [`SharedRef`].
    ///
    /// The label is copied into its keeper. Reports give only its name and its id.
    ///
    /// # Errors
    /// As for [`Context::child_with`](crate::Context::child_with).
    pub fn spawn<K: Kind>(
        &'static self,
        config: Config<K>,
        label: &str,
    ) -> Result<SharedRef<L>, AllocError> {
        // SAFETY: this context never moves.
        unsafe { SharedRef::create(self, config, label, Maker::Rust) }
    }
}

impl<L: Lock + Send + Sync> SharedRef<L> {
    /// Creates a child, which keeps this context alive. See [`SharedContext::spawn`].
    ///
    /// # Errors
    /// As for [`Context::child_with`](crate::Context::child_with).
    pub fn spawn<K: Kind>(&self, config: Config<K>, label: &str) -> Result<Self, AllocError> {
        // SAFETY: this context is spawned.
        unsafe { Self::create(self, config, label, Maker::Rust) }
    }

    /// # Safety
    /// The parent is spawned, or else stays where it is until its descendants have gone.
    #[inline(always)]
    pub(crate) unsafe fn create<K: Kind>(
        parent: &SharedContext<L>,
        config: Config<K>,
        label: &str,
        maker: Maker,
    ) -> Result<Self, AllocError> {
        // SAFETY: the child gets a handle of a spawned parent, and is created next.
        unsafe { Self::settle_in(parent, parent.guest(config, maker), label) }
    }

    /// Creates a context, and moves it into its keeper.
    ///
    /// # Safety
    /// As for `create`, and the context is a new guest of that parent.
    unsafe fn settle_in(
        parent: &SharedContext<L>,
        context: SharedContext<L>,
        label: &str,
    ) -> Result<Self, AllocError> {
        let parent_header = parent.header_or_create()?;
        // SAFETY: the top of a tree is created before the rest.
        let guests = unsafe { parent.guests().unwrap_unchecked() };
        parent.with_lock(|| guests.calls.set(Some(&GuestCalls::ALL)));

        let padding = align_of::<Record<L>>().saturating_sub(WORD);
        let (extra, hints) = (padding + size_of::<Record<L>>() + label.len(), parent.hints());
        // SAFETY: the table is the context's own, and it is a top. A label has at most half of the
        // address space.
        let create = || unsafe { (context.calls().create)(context.erase(), None, hints, extra) };
        let mut created = create();
        if created.as_ref().is_err_and(|why| why.is_from_source) && parent.release_spares() {
            created = create();
        }
        if let Err(NotCreated { error, is_from_source }) = created {
            let asked = context.keeper_asked();
            parent.with_lock(|| parent_header.blocks().refuse(error.into(), asked));
            if is_from_source {
                let bytes = context.with_shortages(|shortages| shortages.refused_above);
                parent.refuse_guest(Refusal { error, bytes }, asked);
            }
            return Err(error);
        }

        // SAFETY: the context has been created, with aligned room for its record and its label. No
        // other thread knows of it until it is on the list, which it leaves before its parent ends.
        unsafe {
            let record = Self::place(context.header().unwrap_unchecked());
            let (node, count, label_len) = (Node::new(), Count::one(), label.len());
            record.write(Record { node, count, label_len, context });
            record
                .add(1)
                .cast()
                .copy_from_nonoverlapping(NonNull::from(label).cast::<u8>(), label_len);
            if let Some(parent) = Self::of(parent) {
                core::mem::forget(Self::clone(&parent));
            }
            parent.with_lock(|| guests.spawned.push(record.cast()));
            Ok(Self { record })
        }
    }
}

impl<L: Lock> SharedRef<L> {
    /// The text that was given to `spawn`.
    pub fn label(&self) -> &str {
        // SAFETY: a `str` of this length was copied behind the record, and never changes.
        unsafe {
            let start = self.record.add(1).cast::<u8>();
            str::from_utf8_unchecked(slice::from_raw_parts(start.as_ptr(), self.record().label_len))
        }
    }

    /// # Safety
    /// The header is that of a spawned context.
    #[inline(always)]
    unsafe fn place(header: &Header) -> NonNull<Record<L>> {
        // SAFETY: its keeper has room for the record at its alignment, behind the annex.
        unsafe {
            let end = Annex::place(header).cast::<u8>().add(Annex::size::<L>(true));
            end.add(arith::padding(end.addr().get(), align_of::<Record<L>>())).cast()
        }
    }

    /// A handle to a context, if it is spawned. It is not counted, so it lasts only as long as the
    /// reference does.
    ///
    /// # Safety
    /// It is used only meanwhile, or is dropped in place of one that was forgotten.
    #[inline(always)]
    pub(crate) unsafe fn of(context: &SharedContext<L>) -> Option<ManuallyDrop<Self>> {
        let header = context.header().filter(|_| context.is_spawned())?;
        // SAFETY: the context is spawned.
        Some(ManuallyDrop::new(Self { record: unsafe { Self::place(header) } }))
    }

    /// # Safety
    /// The record is from a list of spawned contexts, and has just been counted for this handle.
    #[inline(always)]
    pub(super) unsafe fn counted(record: NonNull<Record<L>>) -> Self {
        Self { record }
    }

    #[inline(always)]
    pub(super) fn record(&self) -> &Record<L> {
        // SAFETY: the record is live while it has a handle.
        unsafe { self.record.as_ref() }
    }

    #[inline(always)]
    pub(super) fn spawner(&self) -> &SharedContext<L> {
        // SAFETY: a spawned context has a parent.
        unsafe { self.parent().unwrap_unchecked() }
    }

    /// Gives up a handle. If it was the last, this deletes the context, and returns the handle that
    /// it had of its parent.
    ///
    /// # Safety
    /// The handle is not used again.
    #[inline(always)]
    unsafe fn let_go(record: NonNull<Record<L>>) -> Option<NonNull<Record<L>>> {
        // SAFETY: the record is live until the count is taken down, and after that if this was the
        // last handle. A walker takes no handle from zero, and none can reach it once it is off the
        // list. So it can move out of the keeper that it is about to release.
        unsafe {
            let parent = NonNull::from((*record.as_ptr()).context.parent()?);
            if !(*record.as_ptr()).count.remove(parent) {
                return None;
            }
            let parent = parent.as_ref();
            parent.with_lock(|| record.as_ref().node.unlink());
            let mut context = ManuallyDrop::new((&raw const (*record.as_ptr()).context).read());
            let (header, heir) = (context.header()?, parent.header()?);
            context.empty(header);
            parent.with_lock(|| SharedContext::<L>::pass_on_remains(header, heir));
            context.release_keeper(header.pointer());
            context.drop_lock();
            Self::of(parent).map(|parent| parent.record)
        }
    }
}

impl<L: Lock> Drop for SharedRef<L> {
    fn drop(&mut self) {
        /// The drop of an `Allocator` must not unwind, and a lock's destructor may. That aborts here.
        unsafe extern "C" fn let_go<L: Lock>(record: NonNull<Record<L>>) {
            let mut next = Some(record);
            while let Some(record) = next {
                // SAFETY: each handle is given up once.
                next = unsafe { SharedRef::let_go(record) };
            }
        }
        // SAFETY: the handle is not used again.
        unsafe { let_go(self.record) }
    }
}

impl<L: Lock> Clone for SharedRef<L> {
    #[inline]
    fn clone(&self) -> Self {
        self.record().count.add(self.spawner());
        Self { record: self.record }
    }
}

impl<L: Lock> Deref for SharedRef<L> {
    type Target = SharedContext<L>;

    #[inline(always)]
    fn deref(&self) -> &SharedContext<L> {
        &self.record().context
    }
}

// SAFETY: every call goes to one context, which stays in place and lives as long as this handle.
unsafe impl<L: Lock> BlockSource for SharedRef<L> {
    #[inline]
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        (**self).acquire(layout)
    }

    #[inline]
    fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        (**self).acquire_within(request)
    }

    #[inline]
    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block came from this same context.
        unsafe { (**self).release(block, layout) }
    }

    #[inline]
    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        // SAFETY: the block came from this same context.
        unsafe { (**self).resize_within(block, old, bounds) }
    }

    fn hints(&self) -> Hints {
        (**self).hints()
    }
}

impl<L: Lock> fmt::Debug for SharedRef<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedRef").field(&self.label()).field(&**self).finish()
    }
}

#[cfg(feature = "defmt")]
impl<L: Lock> defmt::Format for SharedRef<L> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "SharedRef({=str}, {})", self.label(), **self);
    }
}

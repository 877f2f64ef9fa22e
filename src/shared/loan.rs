//! Private trees that have a line in a shared context's reports.
//!
//! The line's figures are kept in the tree's source, under the shared context's lock. A report never
//! reads the tree itself, which another task may be using.

use super::annex::GuestCalls;
use super::charge::Charged;
use super::context::SharedContext;
use super::inspect::Reader;
use crate::base::error::AllocError;
use crate::base::list::Node;
use crate::config::Config;
use crate::handle::Root;
use crate::inspect::report::{ReportEntry, addr_of};
use crate::inspect::stats::{LimitStats, Stats};
use crate::kind::Kind;
use crate::lock::{DefaultLock, Lock};
use crate::raw::header::Header;
use crate::raw::stored::{Linked, Stored};
use crate::source::Request;
use crate::source::contract::{BlockSource, Bounds, Hints};
use crate::tree::teardown;
use core::{alloc::Layout, cell::Cell, fmt, iter, marker::PhantomData, ptr::NonNull};

/// The source of a tree from [`SharedContext::root`].
#[repr(C)]
pub struct Loan<'cx, L: Lock + 'static = DefaultLock> {
    /// First, so that an entry with a lender is its loan.
    entry: Entry,
    /// Invariant: it is live whenever the tree is used. It may move once the tree's handle has been
    /// forgotten, and then sets this again before it deletes the tree.
    context: Cell<NonNull<SharedContext<L>>>,
    id: Option<u32>,
    kind: &'static TreeKind,
    /// The tree's header, from when the entry is on the list.
    tree: Cell<NonNull<Header>>,
    /// The lock guards it.
    tally: Cell<Tally>,
    borrows: PhantomData<&'cx SharedContext<L>>,
}

/// A place on the list of a tree's loans.
#[repr(C)]
struct Entry {
    node: Node,
    /// The header of the context that lends. `None` in the mark of a walker.
    lender: Option<NonNull<Header>>,
}

struct TreeKind {
    name: &'static str,
    /// It is reached from here so that only a program that has such trees links it.
    delete: unsafe fn(NonNull<Header>),
}

#[derive(Clone, Copy, Default)]
struct Tally {
    blocks: usize,
    held: usize,
    peak: usize,
    refusals: u32,
    last_refused: usize,
    /// The tree's own limit and its refusals, if its user tells of them, and then of its failures too.
    limit: Option<(usize, u32)>,
}

// SAFETY: it stands for a reference to the context, whose lock guards all that others read of it.
unsafe impl<L: Lock + Sync> Send for Loan<'_, L> {}

impl<L: Lock> SharedContext<L> {
    /// A private tree under this context's limits, which has a line in its reports: for a connection
    /// or a request. Its chunks take no lock.
    ///
    /// The line has only what has been lent to the whole tree, and counts the blocks that were
    /// refused as its failures. If the handle is forgotten, dropping this context deletes the tree.
    ///
    /// ```
    /// # use memcx::{Config, SharedContext, source::StaticArena};
    /// # static ARENA: StaticArena<16384> = StaticArena::new();
    /// static NET: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("net"));
    ///
    /// let connection = NET.root(Config::alloc_set("connection").id(7))?;
    /// connection.alloc([0_u8; 3000])?;
    /// let line = NET.report::<4>().entries()[1];
    /// assert_eq!((line.name, line.id), ("connection", Some(7)));
    /// assert_eq!(line.stats.held, connection.stats().held);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Context::child_with`](crate::Context::child_with).
    pub fn root<K: Kind>(&self, config: Config<K>) -> Result<Root<Loan<'_, L>, K>, AllocError> {
        let header = self.header_or_create()?;
        // SAFETY: the top of a tree is created before the rest.
        let guests = unsafe { self.guests().unwrap_unchecked() };
        self.with_lock(|| guests.calls.update(|calls| calls.or(Some(&GuestCalls::TREES))));
        let loan = Loan {
            entry: Entry { node: Node::new(), lender: Some(header.pointer()) },
            context: Cell::new(NonNull::from(self)),
            id: config.erase().status.status().id(),
            kind: &const { TreeKind { name: K::NAME, delete: teardown::delete } },
            tree: Cell::new(NonNull::dangling()),
            tally: Cell::default(),
            borrows: PhantomData,
        };
        // The tree has no line yet to count a failure on.
        let asked = config.erase().keeper_asked();
        let root = Root::with(loan, config)
            .map_err(|error| self.with_lock(|| header.blocks().refuse(error.into(), asked)))?;
        // SAFETY: the loan has moved into the keeper, where it stays until it unlinks itself. This
        // context outlives the handle, or else deletes the tree.
        unsafe {
            Stored::<Loan<'_, L>>::note_linked(root.header().blocks().stored());
            root.source().tree.set(root.header().pointer());
            self.with_lock(|| guests.loans.push(NonNull::from(root.source()).cast()));
        }
        Ok(root)
    }

    /// Calls `read` on each loan of this context's tree and its lender, in a hold of its own, and then
    /// `goes_on` with no lock held. It returns their state at the end, or when that says to stop.
    ///
    /// A loan may end at any time, so the walker keeps its place with a mark on the list. Neither
    /// function may unwind.
    fn walk_loans<T>(
        &self,
        mut state: T,
        read: impl Fn(&mut T, &Loan<'_, L>, &Header),
        goes_on: impl Fn(&mut T) -> bool,
    ) -> T {
        let Some(guests) = self.guests() else { return state };
        let mark = Entry { node: Node::new(), lender: None };
        let mut rest = &guests.loans;
        // SAFETY: the lock is held. Each node is an entry, and one with a lender is a loan, which its
        // lender outlives. The mark leaves the list before this function ends.
        while let Some(()) = self.with_lock(|| unsafe {
            let next = iter::successors(rest.first(), |node| node.as_ref().next())
                .find_map(|node| Some((node, node.cast::<Entry>().as_ref().lender?)));
            mark.node.detach();
            let (node, lender) = next?;
            node.as_ref().rest().push(NonNull::from(&mark).cast());
            read(&mut state, node.cast().as_ref(), lender.as_ref());
            Some(())
        }) {
            rest = mark.node.rest();
            if !goes_on(&mut state) {
                // SAFETY: the lock is held.
                self.with_lock(|| unsafe { mark.node.detach() });
                break;
            }
        }
        state
    }

    /// Shows `reader` the line of each tree on this context, which is at `depth`, and on those below it
    /// that have its lock. The newest comes first. With no `anchor`, that is the tree's lender.
    pub(super) fn read_loans(&self, depth: usize, anchor: Option<usize>, reader: &mut dyn Reader) {
        let Some(top) = self.header() else { return };
        let read = |reader: &mut &mut dyn Reader, loan: &Loan<'_, L>, lender: &Header| {
            if let Some(below) = depth_below(top, lender) {
                reader
                    .copy(loan.line(depth + below + 1, lender), anchor.unwrap_or(addr_of(lender)));
            }
        };
        self.walk_loans(reader, read, |reader| {
            reader.digest();
            true
        });
    }

    /// Resets the peak in each line that `read_loans` shows.
    pub(super) fn reset_peaks_of_loans(&self) {
        let Some(top) = self.header() else { return };
        let reset = |(): &mut (), loan: &Loan<'_, L>, lender: &Header| {
            if depth_below(top, lender).is_some() {
                loan.tally.update(|tally| Tally { peak: tally.held, ..tally });
            }
        };
        self.walk_loans((), reset, |()| true);
    }

    /// Deletes each tree on this context.
    ///
    /// # Safety
    /// The header is this context's, and none of those trees is used again.
    pub(super) unsafe fn end_trees(&self, header: &Header) {
        /// A callback may panic, and neither the drop of an `Allocator` nor a C function may unwind.
        /// That aborts here.
        unsafe extern "C" fn delete(kind: &TreeKind, tree: NonNull<Header>) {
            // SAFETY: the tree is not used again.
            unsafe { (kind.delete)(tree) }
        }

        let blocks = header.blocks();
        while self
            .with_lock(|| blocks.own_limit().is_some_and(|limit| limit.held() > blocks.held()))
        {
            let read = |found: &mut Option<_>, loan: &Loan<'_, L>, lender: &Header| {
                if addr_of(lender) == addr_of(header) {
                    loan.context.set(NonNull::from(self));
                    *found = Some((loan.kind, loan.tree.get()));
                }
            };
            let found = self.walk_loans(None, read, |found| found.is_none());
            let Some((kind, tree)) = found else { return };
            // SAFETY: the tree has no handle, and its loan leads to this context again.
            unsafe { delete(kind, tree) };
        }
    }
}

/// How far `header` is below `top`, if it is in that subtree.
fn depth_below(top: &Header, header: &Header) -> Option<usize> {
    let mut lineage = iter::successors(Some(header), |one| one.family().parent());
    lineage.position(|one| addr_of(one) == addr_of(top))
}

impl<L: Lock> Loan<'_, L> {
    #[inline(always)]
    fn context(&self) -> &SharedContext<L> {
        // SAFETY: the context is live whenever the tree is used.
        unsafe { self.context.get().as_ref() }
    }

    #[inline(always)]
    fn charged(&self) -> Charged<'_, L> {
        Charged { payer: Some(self.context()), source: self.context().real_source() }
    }

    /// Counts a change in the blocks that the tree holds, and in their bytes.
    fn recount(&self, blocks: isize, old: usize, new: usize) {
        self.context().with_lock(|| {
            let mut tally = self.tally.get();
            tally.blocks = tally.blocks.wrapping_add_signed(blocks);
            tally.held = tally.held - old + new;
            tally.peak = tally.peak.max(tally.held);
            self.tally.set(tally);
        });
    }

    /// Puts the tree's own limit in its line, and counts failures there. From then on only this does.
    pub(crate) fn tell(&self, limit: Option<LimitStats>, failures: u32) {
        let limit = limit.map(|limit| (limit.max, limit.refusals));
        let told =
            |it: Tally| Tally { limit, refusals: it.refusals.saturating_add(failures), ..it };
        self.context().with_lock(|| self.tally.update(told));
    }

    /// The lock is held, and the loan is on the list.
    fn line(&self, depth: usize, lender: &Header) -> ReportEntry {
        let Tally { blocks, held, peak, refusals, last_refused, limit } = self.tally.get();
        let limit = limit.map(|(max, refusals)| LimitStats { max, held, peak, refusals });
        let (stats, tree) =
            (Stats { blocks, held, free: 0, peak, refusals, last_refused, limit }, self.tree.get());
        // SAFETY: the tree is live while its loan is on the list, and its name never changes.
        let name = unsafe { Header::name_at(tree) };
        let addresses = [tree.addr().get(), addr_of(lender)];
        ReportEntry::of_tree((name, self.id, self.kind.name), depth, stats, addresses)
    }
}

impl<L: Lock> Linked for Loan<'_, L> {
    /// The keeper is about to go back. Any other block never will, and so counts as the lender's.
    unsafe fn unlink(&self) {
        // SAFETY: the lock is held. The loan is on the list, so its tree and its lender are live.
        self.context().with_lock(|| unsafe {
            self.entry.node.unlink();
            let (tally, keeper) =
                (self.tally.get(), self.tree.get().as_ref().blocks().keeper_size());
            let lender = self.entry.lender.unwrap_unchecked().as_ref();
            lender.blocks().count_in(tally.blocks - 1, tally.held - keeper);
        });
    }
}

// SAFETY: the blocks are those of the context's real source, which is `Sync` and lives for ever. The
// bounds that it is given are within the caller's.
unsafe impl<L: Lock> BlockSource for Loan<'_, L> {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.acquire_within(Request::new(layout))
    }

    fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        let context = self.context();
        let refusal = match context.lend(|| self.charged().obtain(&request)) {
            Ok(block) => {
                self.recount(1, 0, block.len());
                return Ok(block);
            }
            Err(refusal) => refusal,
        };
        if !request.is_tentative() {
            context.refuse_guest(refusal, request.asked());
            let counted = |it: Tally| Tally {
                refusals: it.refusals.saturating_add(it.limit.is_none().into()),
                last_refused: request.asked(),
                ..it
            };
            context.with_lock(|| self.tally.update(counted));
        }
        Err(refusal.error)
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block was lent with this layout, and is not used again.
        unsafe {
            self.context().wipe_lent(block, layout);
            self.charged().release(block, layout);
        }
        self.recount(-1, layout.size(), 0);
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        let bounds = self.context().lent_bounds(old, bounds)?;
        // SAFETY: the contract is the same.
        let resized = unsafe { self.charged().resize(block, old, bounds) }?;
        self.recount(0, old.size(), resized.len());
        Some(resized)
    }

    fn hints(&self) -> Hints {
        self.context().hints()
    }
}

impl<L: Lock> fmt::Debug for Loan<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Loan").field(self.context()).finish()
    }
}

#[cfg(feature = "defmt")]
impl<L: Lock> defmt::Format for Loan<'_, L> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Loan({})", self.context());
    }
}

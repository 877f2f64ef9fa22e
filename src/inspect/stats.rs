//! A context's figures.

use crate::context::Context;
use crate::kind::{self, Kind};
use crate::raw::header::Header;
use crate::tree::walk::subtree;

/// The figures of one context, without its descendants. Sizes are in bytes, as the source granted
/// them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Stats {
    /// The number of blocks, keeper included.
    pub blocks: usize,
    /// The size of those blocks.
    pub held: usize,
    /// The part of `held` that is in no live chunk or header. A [`Bump`](crate::Bump) counts only
    /// the rest of its current block. A block that is lent to another context counts as a live chunk.
    pub free: usize,
    /// The most that `held` has been. It survives a reset, but not `reset_peaks`.
    pub peak: usize,
    /// The requests that failed here, for whatever cause: for a chunk, a child, or a move under a
    /// full limit. A collection's own errors, such as a bad index or a length that overflows,
    /// never get here. It stops at 2<sup>22</sup> − 1.
    pub refusals: u32,
    /// The bytes that the last of those asked for: a chunk, a block that was to be lent, or a subtree
    /// that was to move. For a child it is the size in `Config::keeper`, or zero if there is none. It
    /// stops at 2<sup>32</sup> − 1.
    pub last_refused: usize,
    /// The context's own limit, with the figures of its whole subtree.
    pub limit: Option<LimitStats>,
}

/// The figures of a limit. They cover the context that has it, and all its descendants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct LimitStats {
    /// The limit, from [`Config::limit`](crate::Config::limit) or a later `set_limit`.
    pub max: usize,
    /// The size of every block in the subtree.
    pub held: usize,
    /// The most that `held` has been. It survives a reset, but not `reset_peaks`.
    pub peak: usize,
    /// The requests that this limit refused, anywhere in the subtree. When several limits have no
    /// room, the nearest counts the request. It stops at 2<sup>31</sup> − 1.
    pub refusals: u32,
}

impl<K: Kind> Context<K> {
    /// This context's figures, in constant time.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "root")?;
    /// root.alloc([0_u8; 10_000])?;
    /// let stats = root.stats();
    /// assert!(stats.held - stats.free >= 10_000 && stats.refusals == 0);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn stats(&self) -> Stats {
        Stats::of(self.header())
    }

    /// Lowers each peak in this context's subtree, those of limits too, to what is held now. Then
    /// one phase can be measured without those before it. The counts of refusals stay, and so does
    /// the peak of the source.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "root")?;
    /// drop(memcx::Box::new_in([0_u8; 100_000], &root)?); // at start-up
    /// root.reset_peaks();
    /// assert_eq!(root.stats().peak, root.stats().held);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    pub fn reset_peaks(&self) {
        reset_peaks(self.header());
    }
}

pub(crate) fn reset_peaks(top: &Header) {
    // SAFETY: no user code runs.
    unsafe { subtree(top) }.for_each(|(header, _)| header.blocks().reset_peaks());
}

impl Stats {
    pub(crate) fn of(header: &Header) -> Self {
        let blocks = header.blocks();
        Self {
            blocks: blocks.count(),
            held: blocks.held(),
            free: kind::free_bytes(header),
            peak: blocks.peak(),
            refusals: header.status().refusals(),
            last_refused: blocks.last_refused(),
            limit: blocks.own_limit().map(|limit| LimitStats {
                max: limit.max(),
                held: limit.held(),
                peak: limit.peak(),
                refusals: limit.refusals(),
            }),
        }
    }
}

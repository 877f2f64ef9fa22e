//! A context's figures.

use crate::check::Audit;
use crate::header::Header;
use crate::{Context, Kind};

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
    /// the rest of its current block. A [`Generation`](crate::Generation) also counts freed chunks
    /// that it cannot reuse until their block is empty.
    pub free: usize,
    /// The most that `held` has been. It survives reset.
    pub peak: usize,
    /// The requests that failed here, for whatever cause: for a chunk, a child, or a move under a
    /// full limit. A collection's own errors, such as a bad index or a length that overflows,
    /// never get here. It stops at 2<sup>22</sup> − 1.
    pub refusals: u32,
    /// The context's own limit, with the figures of its whole subtree.
    pub limit: Option<LimitStats>,
}

/// The figures of a limit. They cover the context that has it, and all its descendants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct LimitStats {
    /// The limit, from [`Config::limit`](crate::Config::limit).
    pub max: usize,
    /// The size of every block in the subtree.
    pub held: usize,
    /// The most that `held` has been. It survives reset.
    pub peak: usize,
    /// The requests that this limit refused, anywhere in the subtree. When several limits have no
    /// room, the nearest counts the request.
    pub refusals: u32,
}

impl<K: Kind> Context<K> {
    /// This context's figures.
    ///
    /// Allocating and freeing count nothing, so this takes time linear in the context's blocks and
    /// free chunks.
    pub fn stats(&self) -> Stats {
        self.header.stats()
    }
}

impl Header {
    pub(crate) fn stats(&self) -> Stats {
        let abandoned =
            self.blocks().filter(|block| block.is_abandoned()).map(|block| block.size());
        // Only `check` reports a fault; here it just leaves the figure short.
        let free = self.survey(&mut Audit::trusting(self)).unwrap_or(0);
        Stats {
            blocks: 1 + self.blocks().count(),
            held: self.held(),
            free: free + abandoned.sum::<usize>(),
            peak: self.held().max(self.keeper_size() + self.peak.get()),
            refusals: self.refusals(),
            limit: self.own_limit().map(|limit| LimitStats {
                max: limit.max,
                held: limit.held.get(),
                peak: limit.peak.get(),
                refusals: limit.refusals.get(),
            }),
        }
    }
}

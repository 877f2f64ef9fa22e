//! Generation, for chunks that are freed in about the order of their allocation.

use super::dispatch::Dispatch;
use super::merging::Merging;

/// The kind for chunks that are freed in about the order of their allocation: a queue, a log, a
/// window of packets.
///
/// It merges as an [`AllocSet`](crate::AllocSet) does in bounded memory, at the same cost for a
/// chunk, and does so on every source. But it cuts each chunk right after the last one for as long
/// as there is room, so that a block is used as a ring.
///
/// # How much a queue can hold
///
/// Count each chunk at its cost, plus its alignment if that is above 8.
///
/// - In one block, a queue runs for ever if its chunks and one more of the largest fit in what is
///   [`free`](crate::Stats::free) at the start.
/// - In many blocks, allow it half of the memory, less the largest chunk. On an arena or on pages,
///   allow a third if some chunks are too large for the [blocks](crate::Config::blocks), since
///   blocks of many sizes fragment the source.
///
/// The same shares leave room for chunks that are freed a few places out of turn, or are resized
/// about once each, except that one block is then good for half, less the largest chunk.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Generation;

impl Dispatch for Generation {
    const NAME: &'static str = "Generation";

    type Bounded = Merging;
    type Ample = Merging;
    type Shared = Merging;
}

//! What a kind needs to know to choose the size of a block itself.

use super::Blocks;
use super::record::RECORD;

impl Blocks {
    /// The bytes of each block beside the keeper that are not payload.
    pub const OVERHEAD: usize = RECORD;

    /// The size that `grow` would try first for a payload of `least` bytes, if that fitted.
    #[inline]
    pub fn usual_size(&self, least: usize) -> usize {
        self.growth.next_block(self.held(), least.saturating_add(RECORD))
    }
}

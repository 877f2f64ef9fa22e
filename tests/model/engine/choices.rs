//! Turns bytes into the values that operations need. Zeros give the plainest value.

use memcx::{AllocFlags, Flags};
use std::alloc::Layout;

/// No source grants this much, and every request that is meant to succeed is far below it.
pub const HUGE: usize = 1 << 22;

/// The logarithm of the largest ordinary size.
const SIZE_BITS: usize = if cfg!(miri) { 12 } else { 17 };

pub struct Choices<'a>(std::slice::Iter<'a, u8>);

/// A `Config` of any kind.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub kind: PlannedKind,
    pub keeper: Option<usize>,
    pub blocks: Option<(usize, usize)>,
    pub limit: Option<usize>,
    pub flags: Flags,
    /// Whether the handle forgets its kind.
    pub erased: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum PlannedKind {
    AllocSet,
    Bump,
    Generation,
    Slab(Layout),
}

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes.iter())
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() == 0
    }

    pub fn byte(&mut self) -> u8 {
        self.0.next().copied().unwrap_or(0)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        let bytes = (bound - 1).checked_ilog(256).map_or(0, |log| log + 1);
        (0..bytes).fold(0, |value, _| value << 8 | usize::from(self.byte())) % bound
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    pub fn maybe<T>(&mut self, odds: usize, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.one_in(odds).then(|| make(self))
    }

    pub fn size(&mut self) -> usize {
        match self.below(64) {
            0..24 => 1 + self.below(64),
            24..36 => 1 + self.below(256),
            36..46 => 200 + self.below(1024),
            46..50 => self.below(1 << 13),
            // Size classes and blocks have their edges around these.
            50..59 => {
                let edge = (4 + self.below(4)) << self.below(SIZE_BITS - 2);
                (edge + 8_usize).saturating_sub(self.below(80))
            }
            59 => self.below(1 << SIZE_BITS),
            60..63 => 0,
            _ => self.pick(&[isize::MAX as usize, usize::MAX / 4, HUGE * 2]) - self.below(256),
        }
    }

    pub fn align(&mut self) -> usize {
        1 << match self.below(64) {
            0..46 => self.below(4),
            46..57 => 4 + self.below(3),
            57..63 => 4 + self.below(11),
            _ => self.pick(&[16, usize::BITS as usize - 2, usize::BITS as usize - 1]),
        }
    }

    pub fn layout(&mut self) -> Layout {
        clamped(self.size(), self.align())
    }

    /// What a chunk of the layout `old` is resized to.
    pub fn relayout(&mut self, old: Layout) -> Layout {
        let size = match self.below(6) {
            0 | 1 => old.size() + self.below(40),
            2 => old.size().saturating_sub(self.below(40)),
            3 => (old.size() * self.pick(&[1, 3, 4]) / 2).min(1 << SIZE_BITS),
            _ => self.size(),
        };
        clamped(size, self.maybe(5, Self::align).unwrap_or(old.align()))
    }

    /// The size of a keeper, a block or a hint: tiny, odd, round or impossible.
    pub fn block_size(&mut self) -> usize {
        match self.below(64) {
            0..20 => 256 << self.below(7),
            20..44 => self.below(2048),
            44..52 => self.below(64),
            52..63 => self.below(1 << 14),
            _ => self.pick(&[usize::MAX, isize::MAX as usize, usize::MAX / 4]) - self.below(16),
        }
    }

    pub fn flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        flags.set(Flags::NO_GROW, self.one_in(6));
        // Wiping takes Miri longer than all else.
        flags.set(Flags::WIPE, self.one_in(8) && !cfg!(miri));
        flags
    }

    pub fn alloc_flags(&mut self) -> AllocFlags {
        let mut flags = AllocFlags::empty();
        flags.set(AllocFlags::ZERO, self.one_in(8));
        flags.set(AllocFlags::NO_GROW, self.one_in(6));
        flags
    }

    pub fn plan(&mut self) -> Plan {
        Plan {
            kind: match self.below(5) {
                // It has two ways to cut chunks, and so gets two shares.
                0 | 4 => PlannedKind::AllocSet,
                1 => PlannedKind::Bump,
                2 => PlannedKind::Generation,
                _ => PlannedKind::Slab(self.layout()),
            },
            keeper: self.maybe(2, Self::block_size),
            blocks: self.maybe(2, |choices| (choices.block_size(), choices.block_size())),
            limit: self
                .maybe(3, |choices| choices.block_size().saturating_mul(1 + choices.below(32))),
            flags: self.flags(),
            erased: self.one_in(3),
        }
    }
}

/// The layout with as much of `size` as `align` allows.
fn clamped(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size.min(isize::MAX as usize + 1 - align), align).unwrap()
}

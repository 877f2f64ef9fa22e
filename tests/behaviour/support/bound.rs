//! Each way to give a context a fixed amount of memory, so that one body of code tests them all.

use super::{KIB, Plan, aligned, assert_all_free, memory};
use memcx::source::{Arena, Buffer, Malloc, Pages, Quota, StaticArena};
use memcx::{AnyKind, BlockSource, Flags, Root};

/// The amounts that a [`Bound`] may have.
pub const AMOUNTS: [usize; 3] = [16 * KIB, 50_000, 256 * KIB];

pub type AnyRoot<'source> = Root<&'source dyn BlockSource, AnyKind>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Arena,
    StaticArena,
    /// A 64th of the memory is a page, rounded down to a power of two.
    Pages,
    Buffer,
    /// On `Malloc`.
    Quota,
    /// On `Malloc`.
    Limit,
    /// A keeper with `NO_GROW`.
    Reserve,
    /// An arena, under `WIPE`.
    Wiped,
    /// An AllocSet on an arena is the source.
    Context,
}

const WAYS: [Way; 9] = {
    use Way::*;
    [Arena, StaticArena, Pages, Buffer, Quota, Limit, Reserve, Wiped, Context]
};

#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub way: Way,
    pub bytes: usize,
}

/// Each way with each amount. It prints them in turn, so that a failed test's output names one.
pub fn bounds() -> impl Iterator<Item = Bound> {
    let all = WAYS.into_iter().flat_map(|way| AMOUNTS.map(|bytes| Bound { way, bytes }));
    all.inspect(|bound| println!("{bound:?}"))
}

impl Bound {
    /// Whether a context can take more blocks than its keeper, and so can have a child.
    pub fn has_blocks(self) -> bool {
        !matches!(self.way, Way::Buffer | Way::Reserve)
    }

    /// Runs `test` on a new root. Afterwards the tree must be whole, and all memory must come back.
    pub fn run<T>(self, plan: Plan, test: impl FnOnce(&mut AnyRoot<'_>) -> T) -> T {
        let mut memory = memory(self.bytes + 4 * KIB);
        let memory = aligned(&mut memory, 4 * KIB, self.bytes);
        let on = |plan: Plan, source: &dyn BlockSource| {
            let mut root = plan.root(source);
            let result = test(&mut root);
            assert_eq!(root.check(), Ok(()));
            result
        };
        let (result, usage) = match self.way {
            Way::Buffer => return on(plan, &Buffer::new(memory)),
            Way::Quota => return on(plan, &Quota::new(Malloc, self.bytes)),
            Way::Limit => return on(plan.limit(self.bytes), &Malloc),
            Way::Reserve => return on(plan.keeper(self.bytes).flags(Flags::NO_GROW), &Malloc),
            Way::StaticArena => {
                let test = |source: &dyn BlockSource| on(plan, source);
                return match AMOUNTS.iter().position(|&amount| amount == self.bytes) {
                    Some(0) => on_static_arena::<{ AMOUNTS[0] }, T>(test),
                    Some(1) => on_static_arena::<{ AMOUNTS[1] }, T>(test),
                    Some(2) => on_static_arena::<{ AMOUNTS[2] }, T>(test),
                    _ => panic!("there is no static arena of {} bytes", self.bytes),
                };
            }
            Way::Pages => {
                let pages: Pages = Pages::new(memory, 1 << (self.bytes / 64).ilog2()).unwrap();
                (on(plan, &pages), pages.usage())
            }
            Way::Arena | Way::Wiped | Way::Context => {
                let arena: Arena = Arena::new(memory);
                let result = match self.way {
                    Way::Arena => on(plan, &arena),
                    Way::Wiped => on(plan.flags(Flags::WIPE), &arena),
                    _ => on(plan, &Root::new(&arena, "host").unwrap()),
                };
                (result, arena.usage())
            }
        };
        assert_all_free(usage);
        result
    }
}

fn on_static_arena<const N: usize, T>(test: impl FnOnce(&dyn BlockSource) -> T) -> T {
    let arena = Box::into_raw(Box::new(StaticArena::<N>::new()));
    // SAFETY: the box is live until the end, and `test` can keep nothing that borrows its source.
    unsafe {
        let result = test(&&*arena);
        assert_all_free((*arena).usage());
        drop(Box::from_raw(arena));
        result
    }
}

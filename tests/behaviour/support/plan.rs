//! A `Config` whose kind is chosen at run time, so that one body of code tests every kind.

use super::{Shared, Spawned, Spy, Watchful, layout};
use memcx::shared::Loan;
use memcx::{AllocError, AnyKind, BlockSource, Child, Config, Context, Flags, Root};
use std::alloc::Layout;

/// The size of a Slab's chunk, unless a plan says otherwise.
pub const SLOT: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    AllocSet,
    Bump,
    Generation,
    Slab,
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub kind: Kind,
    name: &'static str,
    slot: Layout,
    keeper: Option<usize>,
    blocks: Option<(usize, usize)>,
    limit: Option<usize>,
    id: Option<u32>,
    flags: Flags,
}

/// A plan for each kind.
pub fn kinds() -> impl Iterator<Item = Plan> {
    kinds_of(&[Kind::AllocSet, Kind::Bump, Kind::Generation, Kind::Slab])
}

/// Prints each kind as its turn comes, so that a failed test's output names it.
pub fn kinds_of(kinds: &[Kind]) -> impl Iterator<Item = Plan> {
    kinds.iter().inspect(|kind| println!("{kind:?}")).map(|&kind| Plan::new(kind))
}

/// Evaluates `$create` with the plan's `Config`.
macro_rules! create {
    ($plan:ident, |$config:ident| $create:expr) => {
        create!($plan, $config, $create, AllocSet: alloc_set(), Bump: bump(),
            Generation: generation(), Slab: slab($plan.slot))
    };
    ($plan:ident, $config:ident, $create:expr, $($kind:ident: $new:ident($($slot:expr)?)),*) => {
        match $plan.kind {
            $(Kind::$kind => {
                let $config = $plan.apply(Config::$new($plan.name $(, $slot)?));
                $create
            })*
        }
    };
}

impl Plan {
    pub fn new(kind: Kind) -> Self {
        let (name, slot, flags) = ("test", layout(SLOT, 8), Flags::empty());
        Self { kind, name, slot, keeper: None, blocks: None, limit: None, id: None, flags }
    }

    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub fn slot(self, size: usize, align: usize) -> Self {
        Self { slot: layout(size, align), ..self }
    }

    pub fn keeper(self, bytes: usize) -> Self {
        Self { keeper: Some(bytes), ..self }
    }

    pub fn blocks(self, first: usize, max: usize) -> Self {
        Self { blocks: Some((first, max)), ..self }
    }

    /// The keeper and every later block have this size.
    pub fn sized(self, bytes: usize) -> Self {
        self.keeper(bytes).blocks(bytes, bytes)
    }

    pub fn limit(self, bytes: usize) -> Self {
        Self { limit: Some(bytes), ..self }
    }

    pub fn id(self, number: u32) -> Self {
        Self { id: Some(number), ..self }
    }

    pub fn flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    fn apply<K>(self, config: Config<K>) -> Config<K> {
        let config = self.keeper.map_or(config, |bytes| config.keeper(bytes));
        let config = self.blocks.map_or(config, |(first, max)| config.blocks(first, max));
        let config = self.limit.map_or(config, |bytes| config.limit(bytes));
        self.id.map_or(config, |number| config.id(number)).flags(self.flags)
    }

    pub fn try_root<S: BlockSource>(self, source: S) -> Result<Root<S, AnyKind>, AllocError> {
        create!(self, |config| Root::with(source, config).map(Root::into_any))
    }

    #[track_caller]
    pub fn root(self, source: &dyn BlockSource) -> Root<&dyn BlockSource, AnyKind> {
        self.try_root(source).unwrap()
    }

    /// A root on a new `Spy`, whose `traffic` starts from here.
    #[track_caller]
    pub fn start(self) -> (Spy, Root<Spy, AnyKind>) {
        let source = Spy::new();
        let root = self.try_root(source.clone()).unwrap();
        source.traffic();
        (source, root)
    }

    pub fn try_child(self, parent: &Context) -> Result<Child<'_, AnyKind>, AllocError> {
        create!(self, |config| parent.child_with(config).map(Child::into_any))
    }

    #[track_caller]
    pub fn child(self, parent: &Context) -> Child<'_, AnyKind> {
        self.try_child(parent).unwrap()
    }

    pub fn child_in<S: BlockSource + Send + 'static>(
        self,
        parent: &Context,
        source: S,
    ) -> Result<Child<'_, AnyKind>, AllocError> {
        create!(self, |config| parent.child_in(source, config).map(Child::into_any))
    }

    pub fn shared<S: BlockSource + Sync>(self, source: &'static S) -> Shared {
        create!(self, |config| Shared::new(source, config))
    }

    pub fn shared_child(self, parent: &'static Shared) -> Shared {
        create!(self, |config| parent.child(config))
    }

    pub fn spawn(self, parent: &'static Shared) -> Result<Spawned, AllocError> {
        create!(self, |config| parent.spawn(config, self.name))
    }

    pub fn spawn_below(self, parent: &Spawned) -> Result<Spawned, AllocError> {
        create!(self, |config| parent.spawn(config, self.name))
    }

    pub fn root_in(self, lender: &Shared) -> Result<Root<Loan<'_, Watchful>, AnyKind>, AllocError> {
        create!(self, |config| lender.root(config).map(Root::into_any))
    }
}

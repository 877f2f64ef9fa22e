//! What the tests of the tools share.

use memcx::{AnyKind, Child, Config, Context, Corruption, Fault, Root, testing::Strict};
use std::alloc::Layout;
use std::ptr::NonNull;

/// The chunk of the Slabs here.
pub const CHUNK: Layout = Layout::new::<[u64; 4]>();

pub const KEEPER: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    /// Its limit makes it merge.
    AllocSet,
    /// An AllocSet with no limit, which on 64 bits has size classes.
    AmpleSet,
    /// An AllocSet that merges, and whose table has more bins.
    GrownSet,
    Bump,
    Generation,
    Slab,
}

pub const KINDS: [Sort; 4] = [Sort::AllocSet, Sort::Bump, Sort::Generation, Sort::Slab];

pub const SETS: [Sort; 3] = [Sort::AllocSet, Sort::AmpleSet, Sort::GrownSet];

impl Sort {
    /// A child called "victim", with the id 7. Most have a limit that they never reach.
    pub fn child(self, parent: &Context) -> Child<'_, AnyKind> {
        fn create<K: memcx::Kind>(parent: &Context, config: Config<K>) -> Child<'_, AnyKind> {
            parent.child_with(config.id(7).keeper(KEEPER).limit(1 << 24)).unwrap().into_any()
        }
        let set =
            |config: Config<memcx::AllocSet>| parent.child_with(config.id(7)).unwrap().into_any();
        match self {
            Self::AllocSet => create(parent, Config::alloc_set("victim")),
            Self::AmpleSet => set(Config::alloc_set("victim").keeper(KEEPER)),
            Self::GrownSet => set(Config::alloc_set("victim").keeper(4 * KEEPER).limit(1 << 24)),
            Self::Bump => create(parent, Config::bump("victim")),
            Self::Generation => create(parent, Config::generation("victim")),
            Self::Slab => create(parent, Config::slab("victim", CHUNK)),
        }
    }
}

/// Runs `test` on a root and a victim of each of `kinds`. Every block must come back afterwards.
pub fn with_victims(kinds: &[Sort], mut test: impl FnMut(&Context, Child<'_, AnyKind>)) {
    for kind in kinds {
        println!("{kind:?}");
        let source = Strict::new();
        let root = Root::new(&source, "root").unwrap();
        test(&root, kind.child(&root));
        drop(root);
        assert_eq!(source.verify(), Ok(()));
    }
}

/// The fault that `check` finds, which it must blame on the victim.
#[track_caller]
pub fn fault_of_victim(root: &Context) -> Fault {
    let Corruption { name, id, fault, .. } = root.check().expect_err("no fault was found");
    assert_eq!((name, id), ("victim", Some(7)));
    fault
}

pub fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

/// A pointer through which a test may reach any `T` in a block, even under AddressSanitizer.
pub fn trespass<T>(addr: usize) -> NonNull<T> {
    let at = NonNull::new(std::ptr::with_exposed_provenance_mut::<T>(addr)).unwrap();
    #[cfg(memcx_asan)]
    {
        unsafe extern "C" {
            fn __asan_unpoison_memory_region(start: NonNull<u8>, len: usize);
        }
        // SAFETY: it changes only the sanitizer's shadow.
        unsafe { __asan_unpoison_memory_region(at.cast(), size_of::<T>()) };
    }
    at
}

//! Builds each of the library's sources, and checks at the end that each has all its memory back.

use super::choices::Choices;
use memcx::source::{
    Arena, Banks, Buffer, Fallback, FirstFit, Heap, Malloc, Pages, Quota, Recycle, StaticArena,
    Usage,
};
use memcx::{AllocError, BlockSource, Config, Root, SharedContext, testing::Strict};
use std::alloc::{Layout, System};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;

/// A lent region has one of this many sizes, from 2 KiB up.
const DOUBLINGS: usize = if cfg!(miri) { 4 } else { 8 };

type Source = Box<dyn BlockSource + Send>;

#[derive(Default)]
pub struct Supply {
    /// Behind all that is not a heap, so that its guards are around each region.
    ground: Strict,
    /// Run newest first, when no source is in use.
    endings: Vec<Box<dyn FnOnce()>>,
}

impl Supply {
    /// A source, and its name.
    pub fn source(&mut self, choices: &mut Choices) -> (Source, &'static str) {
        match choices.below(18) {
            0..2 => (Box::new(self.ground.clone()), "Strict"),
            2 => (Box::new(self.first_fit(choices)), "FirstFit"),
            3 => (Box::new(Malloc), "Malloc"),
            4 => (Box::new(Heap::new(&System)), "Heap"),
            5 | 6 => (Box::new(self.arena(choices)), "Arena"),
            7 => (Box::new(self.static_arena()), "StaticArena"),
            8 | 9 => (Box::new(self.pages(choices)), "Pages"),
            10 => (Box::new(Buffer::new(self.lend(choices))), "Buffer"),
            11 | 12 => {
                let max = choices.block_size().saturating_mul(8);
                (Box::new(Recycle::new(self.plain(choices), max)), "Recycle")
            }
            13 => (self.quota(choices), "Quota"),
            14 => (self.fallback(choices), "Fallback"),
            15 => (self.banks(choices), "Banks"),
            16 => (self.spawned(choices), "a spawned context"),
            _ => (self.sub_arena(choices), "a context"),
        }
    }

    pub fn assert_all_returned(self) {
        self.endings.into_iter().rev().for_each(|ending| ending());
        assert_eq!(self.ground.verify(), Ok(()));
    }

    /// A source to put inside another.
    fn plain(&mut self, choices: &mut Choices) -> Arc<dyn BlockSource + Send + Sync> {
        match choices.below(3) {
            0 => Arc::new(self.ground.clone()),
            1 => self.arena(choices),
            _ => self.pages(choices),
        }
    }

    /// A region of any length at any offset, which lasts until the end.
    fn lend(&mut self, choices: &mut Choices) -> &'static mut [MaybeUninit<u8>] {
        let (offset, len) =
            (choices.below(32), (2048 << choices.below(DOUBLINGS)) - choices.below(256));
        let layout = Layout::from_size_align(offset + len, 8192).unwrap();
        let ground = self.ground.clone();
        let block = ground.acquire(layout).unwrap().cast();
        // SAFETY: the block is the ground's, and its sources are gone when the endings run.
        self.endings.push(Box::new(move || unsafe { ground.release(block, layout) }));
        // SAFETY: the range is in the block, which nothing else uses.
        unsafe { NonNull::slice_from_raw_parts(block.add(offset).cast(), len).as_mut() }
    }

    fn expect_drained(&mut self, usage: impl Fn() -> Usage + 'static) {
        let fresh = usage();
        self.endings.push(Box::new(move || {
            assert_eq!((usage().used, usage().largest_free), (0, fresh.largest_free));
        }));
    }

    fn arena(&mut self, choices: &mut Choices) -> Arc<Arena<'static>> {
        let arena = Arc::new(Arena::empty());
        arena.init(self.lend(choices)).unwrap();
        let kept = arena.clone();
        self.expect_drained(move || kept.usage());
        arena
    }

    fn first_fit(&mut self, choices: &mut Choices) -> Arc<FirstFit> {
        let source = Arc::new(FirstFit::new(self.lend(choices)));
        let kept = source.clone();
        self.endings.push(Box::new(move || assert_eq!(kept.used(), 0)));
        source
    }

    fn pages(&mut self, choices: &mut Choices) -> Arc<Pages<'static>> {
        let pages = Arc::new(Pages::new(self.lend(choices), 1 << choices.below(14)).unwrap());
        let kept = pages.clone();
        self.expect_drained(move || kept.usage());
        pages
    }

    fn banks(&mut self, choices: &mut Choices) -> Source {
        let banks = Box::new(<Banks>::new(1 << choices.below(14)));
        for _ in 0..=choices.below(3) {
            match banks.add(self.lend(choices)) {
                Ok(bank) => self.expect_drained(|| bank.usage()),
                Err(error) => assert_eq!(error, AllocError::RegionTooSmall),
            }
        }
        banks
    }

    /// A process in a container that has a limit.
    fn spawned(&mut self, choices: &mut Choices) -> Source {
        let (config, ground) = (Config::alloc_set("host").keeper(1), self.ground.clone());
        let top = SharedContext::new(self.keep(ground), config);
        let top: &SharedContext = self.keep(top);
        self.endings
            .push(Box::new(|| assert_eq!(top.stats().limit.unwrap().held, top.stats().held)));
        let container = top.spawn(config, "container").unwrap();
        let process = container.spawn(config, "process").unwrap();
        container.set_limit(choices.block_size().saturating_mul(32));
        Box::new(process)
    }

    /// Stands for a `static`, which lasts until the end.
    fn keep<T>(&mut self, value: T) -> &'static T {
        let memory = Box::into_raw(Box::new(value));
        // SAFETY: this is the box, and the value's users are gone when this ending runs.
        self.endings.push(Box::new(move || drop(unsafe { Box::from_raw(memory) })));
        // SAFETY: the box lasts until that ending.
        unsafe { &*memory }
    }

    fn static_arena(&mut self) -> &'static StaticArena<40_001> {
        let arena = self.keep(StaticArena::new());
        self.expect_drained(|| arena.usage());
        arena
    }

    fn quota(&mut self, choices: &mut Choices) -> Source {
        let max = choices.block_size().saturating_mul(32);
        let quota = Arc::new(Quota::new(self.plain(choices), max));
        let kept = quota.clone();
        self.endings.push(Box::new(move || assert!(kept.used() == 0 && kept.peak() <= max)));
        Box::new(quota)
    }

    fn fallback(&mut self, choices: &mut Choices) -> Source {
        let second = self.plain(choices);
        match choices.below(3) {
            0 => Box::new(Fallback::new(self.arena(choices), second)),
            1 => Box::new(Fallback::new(self.pages(choices), second)),
            _ => Box::new(Fallback::new(Buffer::new(self.lend(choices)), second)),
        }
    }

    fn sub_arena(&mut self, choices: &mut Choices) -> Source {
        let (ground, chunk) = (self.ground.clone(), Layout::new::<[u64; 128]>());
        let host: Result<_, AllocError> = match choices.below(4) {
            0 => Root::new(ground, "host").map(Root::into_any),
            1 => Root::with(ground, Config::bump("host")).map(Root::into_any),
            2 => Root::with(ground, Config::generation("host")).map(Root::into_any),
            _ => Root::with(ground, Config::slab("host", chunk)).map(Root::into_any),
        };
        Box::new(host.unwrap())
    }
}

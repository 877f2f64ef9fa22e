//! Random operations on a tree of all four kinds, checked against the model after every step.

use crate::model::{Model, assert_filled};
use crate::{layout, source::Exact};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use core::{alloc::Layout, fmt};
use fastrand::Rng;
use memcx::{AllocError, AllocFlags, AnyKind, Child, Config, Context, Flags, Kind, Root};

/// Two of each kind.
const CONTEXTS: usize = 8;
const LIMIT: usize = 8 * 1024;
const SLAB_CHUNK: Layout = Layout::new::<[u32; 3]>();

static CALLBACKS_RUN: AtomicUsize = AtomicUsize::new(0);

/// How often each outcome came up.
#[derive(Default)]
pub struct Tally {
    granted: usize,
    out_of_memory: usize,
    over_limit: usize,
    would_grow: usize,
    moved: usize,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { granted, out_of_memory, over_limit, would_grow, moved } = self;
        write!(
            f,
            "{granted} granted, {out_of_memory} out of memory, {over_limit} over the limit, "
        )?;
        write!(f, "{would_grow} refused by NO_GROW, {moved} moves")
    }
}

struct Run<'tree> {
    random: Rng,
    source: &'tree Exact,
    /// The second has a limit.
    parents: [&'tree Context; 2],
    contexts: [Option<Child<'tree, AnyKind>>; CONTEXTS],
    callbacks: [usize; CONTEXTS],
    model: Model,
    tally: Tally,
}

pub fn run(seed: u64, steps: usize) -> Tally {
    let source = Exact::default();
    let root = Root::new(&source, "root").expect("a root");
    let limited = root.child_with(Config::bump("limited").limit(LIMIT)).expect("a child");
    let mut run = Run {
        random: Rng::with_seed(seed),
        source: &source,
        parents: [&root, &limited],
        contexts: Default::default(),
        callbacks: Default::default(),
        model: Model::default(),
        tally: Tally::default(),
    };
    for _ in 0..steps {
        run.step();
        assert_eq!(root.check(), Ok(()));
        assert_eq!(root.report::<0>().total().held, source.held.get());
        let held = limited.report::<0>().total().held;
        assert_eq!(limited.stats().limit.map(|limit| limit.held), Some(held));
        assert!(held <= LIMIT);
    }
    let tally = run.finish();
    drop(limited);
    drop(root);
    assert_eq!(source.held.get(), 0);
    tally
}

impl<'tree> Run<'tree> {
    fn step(&mut self) {
        self.source.failing.set(self.random.u8(..8) == 0);
        let at = self.random.usize(..CONTEXTS);
        if self.contexts[at].is_none() {
            return self.create(at);
        }
        match self.random.u8(..200) {
            0 => self.end(at, |context| *context = None),
            1 => self.end(at, |context| context.iter_mut().for_each(Child::reset)),
            2..6 => self.move_context(at),
            6..12 => self.change_flags(at),
            12..16 => self.add_callback(at),
            16..20 => self.trim(at),
            20..120 if !self.model.is_full() => self.allocate(at),
            _ if self.model.len() == 0 => {}
            120..150 => self.resize(),
            _ => self.free(),
        }
    }

    fn finish(mut self) -> Tally {
        (0..CONTEXTS).for_each(|at| self.end(at, |context| *context = None));
        let Tally { granted, out_of_memory, over_limit, would_grow, moved } = self.tally;
        let outcomes = [granted, out_of_memory, over_limit, would_grow, moved];
        assert!(!outcomes.contains(&0), "the run missed an outcome: {}", self.tally);
        self.tally
    }

    fn context(&self, at: usize) -> &Context {
        self.contexts[at].as_ref().expect("a live context")
    }

    fn any_parent(&mut self) -> &'tree Context {
        self.parents[self.random.usize(..2)]
    }

    fn any_layout(&mut self) -> Layout {
        match self.random.u8(..16) {
            0 => layout(self.random.usize(..2000), 1 << self.random.u8(..10)),
            1..4 => layout(self.random.usize(..300), 1 << self.random.u8(..6)),
            4..8 => SLAB_CHUNK,
            _ => layout(self.random.usize(..64), 1 << self.random.u8(..4)),
        }
    }

    /// Counts an outcome, and fails on a refusal that has no cause.
    fn judge<T>(&mut self, result: Result<T, AllocError>, frozen: bool) -> Option<T> {
        *match result {
            Ok(_) => &mut self.tally.granted,
            Err(AllocError::OutOfMemory) if self.source.failing.get() => {
                &mut self.tally.out_of_memory
            }
            Err(AllocError::LimitExceeded) => &mut self.tally.over_limit,
            Err(AllocError::WouldGrow) if frozen => &mut self.tally.would_grow,
            Err(error) => panic!("refused with no cause: {error}"),
        } += 1;
        result.ok()
    }

    /// Makes a call in a context, and checks that `NO_GROW` keeps it out of the source.
    fn call<T>(
        &mut self,
        at: usize,
        f: impl FnOnce(&Context) -> Result<T, AllocError>,
    ) -> Option<T> {
        let traffic = |source: &Exact| (source.acquires.get(), source.held.get());
        let (frozen, before) =
            (self.context(at).flags().contains(Flags::NO_GROW), traffic(self.source));
        let result = f(self.context(at));
        assert!(!frozen || traffic(self.source) == before, "NO_GROW entered the source");
        self.judge(result, frozen)
    }

    fn create(&mut self, at: usize) {
        let child = match at % 4 {
            0 => self.child(Config::alloc_set("set")),
            1 => self.child(Config::bump("bump")),
            2 => self.child(Config::generation("generation")),
            _ => self.child(Config::slab("slab", SLAB_CHUNK)),
        };
        self.contexts[at] = self.judge(child, false);
    }

    fn child<K: Kind>(&mut self, config: Config<K>) -> Result<Child<'tree, AnyKind>, AllocError> {
        let [keeper, first, max] = [1024, 1024, 4096].map(|most| self.random.usize(..most));
        self.any_parent().child_with(config.keeper(keeper).blocks(first, max)).map(Child::into_any)
    }

    /// Resets or deletes a context, and checks that each of its callbacks runs once.
    fn end(&mut self, at: usize, how: impl FnOnce(&mut Option<Child<'tree, AnyKind>>)) {
        self.model.release(at);
        how(&mut self.contexts[at]);
        assert_eq!(CALLBACKS_RUN.swap(0, Relaxed), core::mem::take(&mut self.callbacks[at]));
    }

    fn move_context(&mut self, at: usize) {
        let parent = self.any_parent();
        self.contexts[at] = self.contexts[at].take().map(|child| {
            child.move_to(parent).inspect(|_| self.tally.moved += 1).unwrap_or_else(|child| child)
        });
    }

    fn change_flags(&mut self, at: usize) {
        let choices = [Flags::empty(), Flags::empty(), Flags::WIPE, Flags::NO_GROW];
        let flags = choices[self.random.usize(..choices.len())];
        self.context(at).set_flags(flags);
    }

    fn trim(&self, at: usize) {
        self.context(at).trim();
        let is_idle = !self.model.has_chunk_of(at) && self.callbacks[at] == 0;
        assert!(!is_idle || self.context(at).stats().blocks == 1, "more than the keeper is left");
    }

    fn add_callback(&mut self, at: usize) {
        let added = self.call(at, |cx| cx.on_reset(|| _ = CALLBACKS_RUN.fetch_add(1, Relaxed)));
        self.callbacks[at] += usize::from(added.is_some());
    }

    fn allocate(&mut self, at: usize) {
        let (layout, zero) = (self.any_layout(), self.random.bool());
        let flags = if zero { AllocFlags::ZERO } else { AllocFlags::empty() };
        let Some(ptr) = self.call(at, |cx| cx.alloc_layout_with(layout, flags)) else { return };
        // SAFETY: the chunk is new, and `ZERO` initialised it. The model is told before it ends.
        unsafe {
            assert_filled(ptr, if zero { layout.size() } else { 0 }, 0);
            self.model.add(at, ptr, layout);
        }
    }

    fn resize(&mut self) {
        let (old, new) =
            (self.model.take(self.random.usize(..self.model.len())), self.any_layout());
        // SAFETY: the model had the chunk as live, with this owner and layout.
        let resized = self.call(old.owner, |cx| unsafe { cx.realloc(old.ptr, old.layout, new) });
        let (ptr, layout) = resized.map_or((old.ptr, old.layout), |ptr| (ptr, new));
        // SAFETY: that chunk is live with that layout, and keeps the bytes that both sizes hold.
        unsafe {
            assert_filled(ptr, old.layout.size().min(layout.size()), old.fill);
            self.model.add(old.owner, ptr, layout);
        }
    }

    fn free(&mut self) {
        let chunk = self.model.take(self.random.usize(..self.model.len()));
        self.call(chunk.owner, |cx| {
            // SAFETY: the model had the chunk as live, with this owner and layout.
            unsafe { cx.free(chunk.ptr, chunk.layout) };
            Ok(())
        });
    }
}

//! A source that hides no bug.

use crate::base::error::AllocError;
use crate::lock::{DefaultLock, Lock};
use crate::source::contract::{BlockSource, Hints};
use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};
use core::{alloc::Layout, fmt, ptr::NonNull};
use spin::mutex::SpinMutex;

const GUARD_LEN: usize = 32;
const GUARD: u8 = 0xAB;
const DIRTY: u8 = 0xCD;
const RELEASED: u8 = 0xEF;

/// A source for tests, on the global allocator.
///
/// Its blocks have exactly the size asked for, and the alignment asked for but never twice that.
/// They are dirty, and lie between guards. It checks each release, and keeps the first
/// [`Misuse`] for [`verify`](Self::verify).
///
/// Clones share one source, and can go to other threads or to `child_in`.
///
/// ```
/// use memcx::{Root, testing::Strict};
///
/// let source = Strict::new();
/// let root = Root::new(&source, "test")?;
/// root.child("request")?.alloc_str("hello")?;
/// drop(root);
/// assert_eq!(source.counts().acquires, 2);
/// assert_eq!(source.verify(), Ok(()));
/// # Ok::<(), memcx::AllocError>(())
/// ```
#[derive(Clone)]
pub struct Strict(Arc<Shared>);

/// The lock keeps interrupts out on bare metal, so the mutex is never contended.
struct Shared {
    lock: DefaultLock,
    state: SpinMutex<State>,
}

/// Which requests a [`Strict`] source refuses. Requests are numbered from zero, from the call of
/// [`fail`](Strict::fail).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// None.
    Never,
    /// Only the request with this number.
    Once(usize),
    /// The request with this number, and all after it.
    From(usize),
}

/// What a [`Strict`] source has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// The calls of `acquire`, refused ones included.
    pub acquires: usize,
    /// The calls of `acquire` that were refused.
    pub refusals: usize,
    /// The calls of `release`.
    pub releases: usize,
    /// The live blocks.
    pub blocks: usize,
    /// The bytes of the live blocks.
    pub held: usize,
    /// The most that `held` has been.
    pub peak: usize,
}

/// A block that has not been released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leak {
    /// Which call of `acquire` granted it, from zero.
    pub request: usize,
    /// What that call asked for.
    pub layout: Layout,
}

/// What a [`Strict`] source's user did wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Misuse {
    /// It released a pointer that is no live block, perhaps for the second time.
    UnknownBlock,
    /// It released this block with another layout than the one granted.
    WrongLayout(Leak),
    /// It wrote outside this block.
    Overrun(Leak),
    /// It has not released this block, the oldest of those still live.
    Leaked(Leak),
}

struct State {
    live: BTreeMap<usize, Granted>,
    counts: Counts,
    misuse: Option<Misuse>,
    failure: Failure,
    /// The value of `counts.acquires` that `failure` counts from.
    failure_base: usize,
    capacity: usize,
    hints: Hints,
}

/// Invariant: owns `memory`, from the global allocator with the layout `whole`. The block is at
/// `offset`, with a guard on each side.
struct Granted {
    memory: NonNull<u8>,
    whole: Layout,
    offset: usize,
    about: Leak,
}

// SAFETY: the global allocator's memory may be freed on any thread.
unsafe impl Send for Granted {}

impl Granted {
    fn new(about: Leak) -> Option<Self> {
        let (size, align) = (about.layout.size(), about.layout.align());
        // An odd multiple of the alignment, from memory that is aligned to twice that.
        let offset = GUARD_LEN.next_multiple_of(align) | align;
        let whole = Layout::from_size_align(
            offset.checked_add(size)?.checked_add(GUARD_LEN)?,
            align.checked_mul(2)?,
        )
        .ok()?;
        // SAFETY: the size is not zero.
        let memory = NonNull::new(unsafe { alloc::alloc::alloc(whole) })?;
        let granted = Self { memory, whole, offset, about };
        // SAFETY: the block and both guards are within the memory.
        unsafe {
            granted.block().write_bytes(DIRTY, size);
            for guard in granted.guards() {
                guard.write([GUARD; GUARD_LEN]);
            }
        }
        Some(granted)
    }

    fn block(&self) -> NonNull<u8> {
        // SAFETY: the offset is within the memory.
        unsafe { self.memory.add(self.offset) }
    }

    fn guards(&self) -> [NonNull<[u8; GUARD_LEN]>; 2] {
        // SAFETY: the memory has a guard on each side of the block.
        unsafe {
            [self.block().sub(GUARD_LEN).cast(), self.block().add(self.about.layout.size()).cast()]
        }
    }

    fn overrun(&self) -> Option<Misuse> {
        // SAFETY: `new` wrote the guards.
        let whole = self.guards().iter().all(|guard| unsafe { guard.read() } == [GUARD; GUARD_LEN]);
        (!whole).then_some(Misuse::Overrun(self.about))
    }
}

impl Drop for Granted {
    fn drop(&mut self) {
        crate::base::poison::open(self.block(), self.about.layout.size());
        // SAFETY: this owns the memory. `black_box` keeps the fill from being a dead store.
        unsafe {
            self.block().write_bytes(RELEASED, self.about.layout.size());
            alloc::alloc::dealloc(core::hint::black_box(self.memory.as_ptr()), self.whole);
        }
    }
}

impl Strict {
    /// A source with the default [`Hints`], and room for 1 GiB or a quarter of the address space.
    pub fn new() -> Self {
        let state = SpinMutex::new(State {
            live: BTreeMap::new(),
            counts: Counts::default(),
            misuse: None,
            failure: Failure::Never,
            failure_base: 0,
            capacity: 1 << (usize::BITS - 2).min(30),
            hints: Hints::new(),
        });
        Self(Arc::new(Shared { lock: DefaultLock::INIT, state }))
    }

    /// Sets the hints. With [`block_per_chunk`](Hints::block_per_chunk), the source sees every
    /// allocation.
    #[must_use]
    pub fn with_hints(self, hints: Hints) -> Self {
        self.state(|state| state.hints = hints);
        self
    }

    /// Refuses any request that would take the bytes held above `bytes`.
    pub fn set_capacity(&self, bytes: usize) {
        self.state(|state| state.capacity = bytes);
    }

    /// Sets which of the requests from now on get [`OutOfMemory`](AllocError::OutOfMemory).
    pub fn fail(&self, failure: Failure) {
        self.state(|state| (state.failure, state.failure_base) = (failure, state.counts.acquires));
    }

    /// What the source has done so far.
    pub fn counts(&self) -> Counts {
        self.state(|state| state.counts)
    }

    /// The live blocks, oldest first.
    pub fn leaks(&self) -> Vec<Leak> {
        let mut leaks: Vec<_> =
            self.state(|state| state.live.values().map(|block| block.about).collect());
        leaks.sort_unstable_by_key(|leak| leak.request);
        leaks
    }

    /// Checks that every block has come back, and rightly.
    ///
    /// # Errors
    /// The first bad release; or else a live block's broken guard; or else the oldest live block.
    pub fn verify(&self) -> Result<(), Misuse> {
        let misuse = self
            .state(|state| state.misuse.or_else(|| state.live.values().find_map(Granted::overrun)));
        misuse.or_else(|| self.leaks().first().copied().map(Misuse::Leaked)).map_or(Ok(()), Err)
    }

    fn state<T>(&self, f: impl FnOnce(&mut State) -> T) -> T {
        self.0.lock.with(|| f(&mut self.0.state.lock()))
    }
}

impl State {
    fn acquire(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        let request = self.counts.acquires;
        self.counts.acquires += 1;
        let injected = match self.failure {
            Failure::Never => false,
            Failure::Once(number) => request - self.failure_base == number,
            Failure::From(number) => request - self.failure_base >= number,
        };
        let held =
            self.counts.held.checked_add(layout.size()).filter(|&held| held <= self.capacity)?;
        // The padding for a huge alignment would be memory too.
        if injected || layout.align() > self.capacity.max(1 << 14) {
            return None;
        }
        let granted = Granted::new(Leak { request, layout })?;
        let block = granted.block();
        self.live.insert(block.addr().get(), granted);
        self.counts = Counts {
            blocks: self.live.len(),
            held,
            peak: held.max(self.counts.peak),
            ..self.counts
        };
        Some(block)
    }

    fn release(&mut self, block: NonNull<u8>, layout: Layout) -> Option<Misuse> {
        self.counts.releases += 1;
        let Some(granted) = self.live.remove(&block.addr().get()) else {
            return Some(Misuse::UnknownBlock);
        };
        self.counts.blocks -= 1;
        self.counts.held -= granted.about.layout.size();
        if granted.about.layout == layout {
            granted.overrun()
        } else {
            Some(Misuse::WrongLayout(granted.about))
        }
    }
}

// SAFETY: each block is inside its own allocation, which lasts until the block is released or the
// last clone is dropped.
unsafe impl BlockSource for Strict {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.state(|state| {
            let block = state.acquire(layout);
            state.counts.refusals += usize::from(block.is_none());
            Ok(NonNull::slice_from_raw_parts(block.ok_or(AllocError::OutOfMemory)?, layout.size()))
        })
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        self.state(|state| {
            let misuse = state.release(block, layout);
            state.misuse = state.misuse.or(misuse);
        });
    }

    fn hints(&self) -> Hints {
        self.state(|state| state.hints)
    }
}

impl Default for Strict {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Strict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Strict").field(&self.counts()).finish()
    }
}

impl fmt::Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (block, what) = match self {
            Self::UnknownBlock => {
                return f.write_str("a pointer that is no live block was released");
            }
            Self::WrongLayout(block) => (block, "was released with another layout"),
            Self::Overrun(block) => (block, "had its guards overwritten"),
            Self::Leaked(block) => (block, "was never released"),
        };
        write!(
            f,
            "the block of {} bytes from request {} {what}",
            block.layout.size(),
            block.request
        )
    }
}

impl core::error::Error for Misuse {}

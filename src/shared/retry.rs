//! Noting what a shared context has refused, and letting the caller make room for it.
//!
//! A hook inside a request would run safe code in the middle of a `Root`'s growth. So `retry` wraps
//! the call, and tells from a count whether it was this context that refused.

use super::charge::AboveCalls;
use super::context::SharedContext;
use crate::base::error::AllocError;
use crate::lock::{DefaultLock, Lock};
use core::fmt;

/// What [`SharedContext::retry`] asks its caller to make room for. It may be stale, or be another
/// CPU's.
#[non_exhaustive]
pub struct Shortage<'a, L: Lock + 'static = DefaultLock> {
    /// Where to free memory: in this context or below it. If a limit refused, it is the nearest that
    /// has no room for `bytes`, or else the one with the least. If the source did, it is the topmost
    /// context on that source.
    pub at: &'a SharedContext<L>,
    /// What was refused, or zero for a keeper of the default size. Its block may be larger.
    pub bytes: usize,
    /// [`LimitExceeded`](AllocError::LimitExceeded) or [`OutOfMemory`](AllocError::OutOfMemory).
    pub error: AllocError,
}

/// Is told of each request that a context has refused: the error, whether that is its source's, and
/// the bytes.
pub(super) type Watcher<L> = fn(&SharedContext<L>, AllocError, bool, usize);

/// The requests that a context has refused for lack of room. It is in the handle, since creation can
/// be refused too.
pub(super) struct Shortages<L: Lock + 'static> {
    /// Set by the first `retry`, or if the top is spawned, so that no other program links one.
    watcher: Option<Watcher<L>>,
    /// Twice their number, which wraps round, and one more if the real source refused the last.
    count: u32,
    asked: usize,
    /// Why the trees above last had no block: the bytes that a limit had no room for, or zero.
    pub refused_above: usize,
}

impl<L: Lock> Shortages<L> {
    pub const fn new(above: Option<&AboveCalls<L>>) -> Self {
        let watcher = if let Some(above) = above { Some(above.watcher) } else { None };
        Self { watcher, count: 0, asked: 0, refused_above: 0 }
    }
}

impl<L: Lock> SharedContext<L> {
    /// Runs `work`, and returns its result, unless this context has refused it a chunk, a block or
    /// a `spawn` for lack of room. Then it calls `relieve`, which may evict, kill, wait or add
    /// memory. After `true` it starts again, and after `false` it returns the error.
    ///
    /// Both run with no lock held and no call in progress. They may allocate, free, drop any handle,
    /// sleep, panic and call `retry`.
    ///
    /// ```
    /// # use memcx::{Config, SharedContext, shared, source::StaticArena};
    /// # static ARENA: StaticArena<32768> = StaticArena::new();
    /// static CACHE: SharedContext =
    ///     SharedContext::new(&ARENA, Config::alloc_set("cache").limit(8192));
    ///
    /// let mut sectors = std::collections::VecDeque::new();
    /// for number in 0..100 {
    ///     let sector = CACHE.retry(
    ///         || shared::Box::new_in([number; 512], &CACHE),
    ///         |_shortage| sectors.pop_front().is_some(),
    ///     )?;
    ///     sectors.push_back(sector);
    /// }
    /// assert!(sectors.len() < 16 && sectors.back().is_some_and(|sector| sector[0] == 99_u8));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    ///
    /// # Errors
    /// That of `work`. It comes at once if the request is above any limit on the way up, or if a
    /// private context's limit refused it.
    pub fn retry<T>(
        &self,
        mut work: impl FnMut() -> Result<T, AllocError>,
        mut relieve: impl FnMut(&Shortage<'_, L>) -> bool,
    ) -> Result<T, AllocError> {
        loop {
            let before = self.with_shortages(|shortages| {
                shortages.watcher.get_or_insert(Self::note_shortage);
                shortages.count
            });
            let error = match work() {
                Err(error) => error,
                done => return done,
            };
            if !self.shortage_since(before, error).is_some_and(|shortage| relieve(&shortage)) {
                return Err(error);
            }
        }
    }

    /// The last shortage, if there has been one since.
    #[cold]
    fn shortage_since(&self, before: u32, error: AllocError) -> Option<Shortage<'_, L>> {
        let (count, bytes) = self.with_shortages(|shortages| (shortages.count, shortages.asked));
        if count == before || !error.is_lack_of_room() {
            return None;
        }
        let refused = self.refused_one();
        let (mut topmost, mut tightest) = (refused, (refused, usize::MAX));
        for one in refused.lineage() {
            let limit = one.stats().limit?;
            let room = limit.max.saturating_sub(limit.held);
            if tightest.1 >= bytes && room < tightest.1 {
                tightest = (one, room);
            }
            if one.real_source().address() == refused.real_source().address() {
                topmost = one;
            }
        }
        let is_by_source = error == AllocError::OutOfMemory || count & 1 != 0;
        Some(Shortage { at: if is_by_source { topmost } else { tightest.0 }, bytes, error })
    }

    /// Whose request has just failed: this context's, or that of the oldest ancestor that it has not been
    /// able to create.
    pub(super) fn refused_one(&self) -> &Self {
        self.lineage().take_while(|one| one.header().is_none()).last().unwrap_or(self)
    }

    /// Passes the error on.
    #[cold]
    #[inline(never)]
    pub(super) fn tell_watcher(
        &self,
        error: AllocError,
        is_from_source: bool,
        asked: usize,
    ) -> AllocError {
        if let Some(watcher) = self.with_shortages(|shortages| shortages.watcher) {
            watcher(self, error, is_from_source, asked);
        }
        error
    }

    /// Notes a refusal that freeing memory could mend. Any other must not hide such a one.
    pub(super) fn note_shortage(&self, error: AllocError, is_by_source: bool, asked: usize) {
        let bytes = if self.header().is_some() { asked } else { self.refused_one().keeper_asked() };
        let could_fit = asked <= self.budget() && bytes <= self.refused_one().budget();
        if error.is_lack_of_room() && could_fit {
            self.with_shortages(|shortages| {
                shortages.count = (shortages.count | 1).wrapping_add(1) | u32::from(is_by_source);
                shortages.asked = bytes;
            });
        }
    }
}

impl<L: Lock> fmt::Debug for Shortage<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { at, bytes, error } = self;
        f.debug_struct("Shortage")
            .field("at", at)
            .field("bytes", bytes)
            .field("error", error)
            .finish()
    }
}

#[cfg(feature = "defmt")]
impl<L: Lock> defmt::Format for Shortage<'_, L> {
    fn format(&self, f: defmt::Formatter<'_>) {
        let Self { at, bytes, error } = self;
        defmt::write!(f, "Shortage {{ at: {}, bytes: {=usize}, error: {} }}", at, *bytes, error);
    }
}

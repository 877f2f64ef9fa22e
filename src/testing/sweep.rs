//! Failing each allocation in turn.

use super::{Failure, Misuse, Strict};
use crate::context::Context;
use crate::handle::Root;
use crate::source::contract::Hints;
use core::fmt;

/// What a sweep found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SweepError<E> {
    /// The closure failed although no allocation did.
    Unprovoked(E),
    /// A run leaked or misused memory.
    #[non_exhaustive]
    Misuse {
        /// The step that was made to fail. Give it to [`Strict::fail`] to repeat the run.
        failure: Failure,
        /// What went wrong.
        misuse: Misuse,
    },
}

/// Runs `work` once as it is, and then twice for each allocation that it made: with only that one
/// failing, and with that and all later ones failing. Returns the number of allocations.
///
/// Each run has a new [`Strict`] source that asks for [a block per
/// chunk](Hints::block_per_chunk), so each context's creation and each chunk is a step. `work` may
/// return an error or recover, but must give every block back.
///
/// ```
/// use memcx::{AllocError, Root, testing::sweep};
///
/// let steps = sweep(|source| {
///     let root = Root::new(source, "test")?;
///     root.alloc_str("key")?;
///     root.alloc([0_u8; 100])?;
///     Ok::<_, AllocError>(())
/// });
/// assert_eq!(steps, Ok(3));
/// ```
///
/// # Errors
/// The first run that went wrong.
pub fn sweep<T, E>(mut work: impl FnMut(&Strict) -> Result<T, E>) -> Result<usize, SweepError<E>> {
    each_failure(|source, failure| {
        source.fail(failure);
        let result = work(source).map(drop);
        (result, source.counts().acquires, source.verify())
    })
}

/// Like [`sweep`], for code that runs in a long-lived context and must free what it allocates,
/// as with [`Box`](crate::Box), [`Vec`](crate::Vec) or [`palloc`](crate::palloc). A chunk or a
/// child that is left in the context is a leak.
///
/// # Errors
/// The first run that went wrong.
pub fn sweep_chunks<T, E>(
    mut work: impl FnMut(&Context) -> Result<T, E>,
) -> Result<usize, SweepError<E>> {
    each_failure(|source, failure| {
        let Ok(root) = Root::new(source, "sweep") else {
            // Only the global allocator can refuse this, and its collections abort too.
            alloc::alloc::handle_alloc_error(core::alloc::Layout::new::<Context>())
        };
        source.fail(failure);
        let result = work(&root).map(drop);
        // The root's own keeper is request zero.
        let (steps, leak) = (source.counts().acquires - 1, source.leaks().get(1).copied());
        drop(root);
        (result, steps, source.verify().and(leak.map(Misuse::Leaked).map_or(Ok(()), Err)))
    })
}

/// `run` gives the work's result, the steps that it took, and the verdict on the source.
fn each_failure<E>(
    mut run: impl FnMut(&Strict, Failure) -> (Result<(), E>, usize, Result<(), Misuse>),
) -> Result<usize, SweepError<E>> {
    let mut run = |failure| {
        let source = Strict::new().with_hints(Hints::new().with_block_per_chunk(true));
        let (result, steps, verdict) = run(&source, failure);
        if failure == Failure::Never {
            result.map_err(SweepError::Unprovoked)?;
        }
        verdict.map(|()| steps).map_err(|misuse| SweepError::Misuse { failure, misuse })
    };
    let steps = run(Failure::Never)?;
    for failure in (0..steps).map(Failure::Once).chain((0..steps).map(Failure::From)) {
        run(failure)?;
    }
    Ok(steps)
}

impl<E: fmt::Display> fmt::Display for SweepError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unprovoked(error) => write!(f, "failed although no allocation did: {error}"),
            Self::Misuse { failure: Failure::Never, misuse } => {
                write!(f, "with no failure, {misuse}")
            }
            Self::Misuse { failure: Failure::Once(step), misuse } => {
                write!(f, "when step {step} failed, {misuse}")
            }
            Self::Misuse { failure: Failure::From(step), misuse } => {
                write!(f, "when step {step} and all later ones failed, {misuse}")
            }
        }
    }
}

impl<E: fmt::Debug + fmt::Display> core::error::Error for SweepError<E> {}

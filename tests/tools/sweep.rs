//! A sweep fails every allocation, and names the step whose failure leaks.

use crate::support::CHUNK;
use memcx::testing::{Failure, Misuse, Strict, SweepError, sweep, sweep_chunks};
use memcx::{AllocError, Config, Context, Kind, Root};
use std::alloc::Layout;

/// The step and the misuse that a sweep found.
#[track_caller]
fn finding(result: Result<usize, SweepError<AllocError>>) -> (Failure, Misuse) {
    match result {
        Err(SweepError::Misuse { failure, misuse, .. }) => (failure, misuse),
        other => panic!("{other:?}"),
    }
}

fn fails_each_chunk_in_turn<K: Kind>(config: Config<K>) {
    const CHUNKS: usize = 12;
    // The chunks that failed, for each run that created its contexts.
    let mut runs = Vec::new();
    let steps = sweep(|source| {
        let root = Root::with(source, config.keeper(8192))?;
        let child = root.child_with(config.keeper(8192))?;
        let fails = |&index: &usize| {
            let layout = [CHUNK, Layout::new::<u8>(), Layout::new::<[u128; 20]>()][index % 3];
            [root.as_any(), child.as_any()][index % 2].alloc_layout(layout).is_err()
        };
        runs.push((0..CHUNKS).filter(fails).collect::<Vec<_>>());
        Ok::<_, AllocError>(())
    });
    assert_eq!(steps, Ok(2 + CHUNKS));
    let once = (0..CHUNKS).map(|index| vec![index]);
    let for_good = (0..CHUNKS).map(|index| (index..CHUNKS).collect());
    assert_eq!(runs, [vec![]].into_iter().chain(once).chain(for_good).collect::<Vec<_>>());
}

#[test]
fn every_chunk_of_every_kind_is_a_step() {
    fails_each_chunk_in_turn(Config::alloc_set("set"));
    fails_each_chunk_in_turn(Config::bump("bump"));
    fails_each_chunk_in_turn(Config::generation("generation"));
    fails_each_chunk_in_turn(Config::slab("slab", CHUNK));
}

#[test]
fn a_chunk_that_could_reuse_a_freed_one_is_a_step() {
    let steps = sweep_chunks(|cx| (0..5).try_for_each(|n| memcx::Box::new_in(n, cx).map(drop)));
    assert_eq!(steps, Ok(5));
}

/// Forgets its root if the third chunk fails.
fn leaky(source: &Strict) -> Result<(), AllocError> {
    let root = Root::new(source, "leaky")?;
    root.alloc(1)?;
    root.alloc(2)?;
    if let Err(error) = root.alloc(3) {
        std::mem::forget(root);
        return Err(error);
    }
    root.alloc(4).map(drop)
}

#[test]
fn a_leak_on_an_error_path_is_named_by_its_step() {
    let (failure, misuse) = finding(sweep(leaky));
    assert_eq!(failure, Failure::Once(3));
    assert!(matches!(misuse, Misuse::Leaked(keeper) if keeper.request == 0));
    let text = sweep(leaky).unwrap_err().to_string();
    assert!(text.starts_with("when step 3 failed, the block of "), "{text}");
}

#[test]
fn a_leak_that_takes_two_failures_is_found() {
    let result = sweep(|source| {
        let root = Root::new(source, "retry")?;
        if root.alloc(1).is_err() && root.alloc(1).is_err() {
            std::mem::forget(root);
        }
        Ok(())
    });
    assert_eq!(finding(result).0, Failure::From(1));
}

#[test]
fn a_leak_with_no_failure_is_found() {
    let result = sweep(|source| Root::new(source, "lost").map(std::mem::forget));
    assert_eq!(finding(result).0, Failure::Never);
    assert_eq!(finding(sweep_chunks(|cx| cx.alloc(1).map(drop))).0, Failure::Never);
    let result = sweep_chunks(|cx| cx.child("lost").map(std::mem::forget));
    assert_eq!(finding(result).0, Failure::Never);
}

#[test]
fn an_error_with_no_failure_is_passed_on() {
    assert_eq!(sweep(|_| Err::<(), _>("broken")), Err(SweepError::Unprovoked("broken")));
    assert_eq!(sweep_chunks(|_| Err::<(), _>("broken")), Err(SweepError::Unprovoked("broken")));
}

#[test]
fn a_chunk_left_on_an_error_path_is_named_by_its_step() {
    let pair = |cx: &Context| {
        drop(memcx::Box::new_in(0, cx)?);
        let first = cx.alloc_layout(CHUNK)?;
        let second = cx.alloc_layout(CHUNK)?;
        // SAFETY: both are live chunks with this layout.
        [first, second].into_iter().for_each(|chunk| unsafe { cx.free(chunk, CHUNK) });
        Ok(())
    };
    let (failure, misuse) = finding(sweep_chunks(pair));
    assert_eq!(failure, Failure::Once(2));
    assert!(matches!(misuse, Misuse::Leaked(_)));
}

#[test]
fn code_that_cleans_up_passes() {
    let steps = sweep_chunks(|cx| {
        let mut list = memcx::Vec::new_in(cx);
        (0..10).try_for_each(|n| list.push(memcx::Box::new_in(n, cx)?))
    });
    assert!(steps.unwrap() > 10);
}

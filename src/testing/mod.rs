//! A kit for host tests, with the feature `testing`.
//!
//! - [`Strict`] is a source that is as awkward as the contract allows, checks each release, and
//!   fails on request.
//! - [`sweep`] and [`sweep_chunks`] fail each allocation of a closure in turn, and look for leaks.
//! - [`conform`] tests a [`BlockSource`](crate::BlockSource) of your own.
//!
//! None of it panics. Each returns its finding, for the test to `unwrap`.

mod conform;
mod strict;
mod sweep;

pub use conform::{Violation, conform};
pub use strict::{Counts, Failure, Leak, Misuse, Strict};
pub use sweep::{SweepError, sweep, sweep_chunks};

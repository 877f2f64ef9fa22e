//! Provoking the longest call of an allocator.

pub mod copies;
mod lock;
mod patterns;
mod run;

pub use lock::Timed;
pub use patterns::{OWNERS, PATTERNS, Pattern};
pub use run::{LARGE, Run, SMALL};

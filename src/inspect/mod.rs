//! The figures of a context or a tree, and whether it is whole.

#[macro_use]
mod text;

pub mod check;
pub mod folded;
pub mod report;
pub mod stats;

//! Looking at a context or a tree, without changing it.

pub mod check;
pub mod report;
pub mod stats;
mod text;

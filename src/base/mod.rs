//! What every other layer needs, and that knows nothing of contexts or sources.

pub mod arith;
pub mod bytes;
pub mod error;
pub mod fault;
pub mod flags;
pub mod list;
pub mod poison;
mod sanitizer;

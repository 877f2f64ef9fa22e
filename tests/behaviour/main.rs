//! The crate's behaviour through its public API, with a module for each topic.
//!
//! It is one binary, so that it is compiled and linked once. Most tests take each kind in turn,
//! and a failed test's output ends with the kind that it had reached.

mod allocator_api;
mod big_trees;
mod boxed;
mod build_script;
mod callbacks;
mod creation;
mod deque;
mod editing;
mod embedded;
mod endurance;
mod failure;
mod folded;
mod formatting;
mod generation;
mod giving_back;
mod growing;
mod idle;
mod kinds;
mod large_chunks;
mod layouts;
mod limits;
mod moving;
mod no_grow;
mod owned;
mod palloc;
mod placement;
mod reentry;
mod report;
mod reuse;
mod room;
mod secrets;
mod shared;
mod shrinking;
mod slab;
mod sources;
#[cfg(memcx_allocator)]
mod standard;
mod stats;
mod steady_state;
mod string;
mod support;
mod traces;
mod trim;
mod uninit;
mod values;
mod vec;
mod wipe;

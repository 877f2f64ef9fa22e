//! One context's memory. This layer knows no kind, no operation on the tree, and no `Context`.
//!
//! A [`header::Header`] is made of small parts, each of which keeps its own fields and invariants.

pub mod audit;
pub mod blocks;
pub mod callback;
pub mod cursor;
pub mod family;
pub mod growth;
pub mod header;
#[cfg_attr(not(feature = "checks"), path = "no_ledger.rs")]
pub mod ledger;
pub mod limit;
pub mod mode;
pub mod ops;
pub mod scrub;
pub mod source_ref;
pub mod status;
pub mod stored;

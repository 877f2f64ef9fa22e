//! One context's memory.

#[cfg_attr(not(feature = "checks"), path = "no_ledger.rs")]
pub mod ledger;

//! The tree of contexts: creating, moving, walking and deleting them.

pub mod create;
pub mod plan;
pub mod reparent;
pub mod teardown;
pub mod walk;

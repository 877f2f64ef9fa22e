//! The tree of contexts: creating, moving and deleting them, and what they share.

mod callback;
pub(crate) mod create;
mod limit;
mod reparent;
mod stored;
pub(crate) mod teardown;
mod walk;

pub(crate) use callback::Callback;
pub(crate) use limit::Limit;
pub(crate) use stored::Source;

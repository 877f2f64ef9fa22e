//! The tools for finding bugs must find them: the `testing` module, `check`, and the `checks`
//! feature. The sanitizers' planted bugs are in `tests/planted`.

#[cfg(feature = "checks")]
mod checks;
mod conform;
mod damage;
mod strict;
mod support;
mod sweep;

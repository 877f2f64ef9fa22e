//! Memory contexts for firmware and kernels: a tree of named pools, each freed all at once, with
//! no heap.
//!
//! ```
//! use memcx::{AllocError, Config, Context, Root, source::StaticArena};
//!
//! static ARENA: StaticArena<{ 32 * 1024 }> = StaticArena::new();
//!
//! // `&Context` accepts any handle and any kind.
//! fn greet<'cx>(cx: &'cx Context, name: &str) -> Result<&'cx str, AllocError> {
//!     Ok(cx.alloc_fmt(format_args!("hello, {name}"))?)
//! }
//!
//! let root = Root::new(&ARENA, "firmware")?;
//! let mut request = root.child_with(Config::bump("request").keeper(512).limit(4096))?;
//! for name in ["pump", "valve"] {
//!     assert!(greet(&request, name)?.ends_with(name));
//!     request.reset(); // frees everything; a reference that outlived this would not compile
//! }
//! # Ok::<(), AllocError>(())
//! ```
//!
//! A [`Context`] takes *blocks* from a [`BlockSource`], and cuts them into *chunks*, which are your
//! allocations. Its first block, the *keeper*, holds the context itself. The manual is in the package's
//! `docs/`, and starts with a tutorial.
//!
//! A [`Root`] owns a tree and its source, and a [`Child`] owns a subtree. Creating either makes
//! exactly one request to the source. `reset` frees every chunk and descendant, and dropping the
//! handle also frees the keeper.
//!
//! # Which kind
//!
//! | kind | for chunks that are | `free` |
//! |---|---|---|
//! | [`AllocSet`] | of any size, freed in any order | reuses it; in bounded memory, merges it and returns empty blocks |
//! | [`Bump`] | freed together | takes back only the newest |
//! | [`Slab`] | of one layout | reuses it; returns empty blocks |
//! | [`Generation`] | freed oldest first | merges it; returns empty blocks |
//!
//! Every kind serves every [`Layout`](core::alloc::Layout). A chunk too large for the context's
//! blocks gets a block of its own if it finds no room, and `free` gives that back at once.
//!
//! # Where to look
//!
//! | to | use |
//! |---|---|
//! | allocate a value, a slice or text | [`Context::alloc`] and its neighbours |
//! | free one thing, or grow a list | [`Box`], [`Vec`], [`String`] |
//! | keep a queue, or give one buffer to several readers | [`Deque`], [`shared::Arc`] |
//! | run a destructor at reset | [`Context::manage`], [`Context::on_reset`] |
//! | keep a context with its data in a table or a queue | [`Owned`] |
//! | keep a result only on success | [`Child::move_to`] |
//! | give a subsystem a budget | [`Config::limit`] |
//! | allocate from several tasks, interrupts or CPUs | [`SharedContext`], and the collections in [`shared`] |
//! | make nested budgets at run time, as for processes | `SharedRef`, from `SharedContext::spawn` |
//! | evict or add memory before a request fails | [`SharedContext::retry`] |
//! | put a crate that uses `alloc` under a budget | [`router`] |
//! | use the standard `Vec` and `Box` | `Vec::new_in(cx)`: from Rust 1.100, a reference to a context is an `Allocator` |
//! | give back what an idle context holds | [`Context::trim`] |
//! | see who holds the memory | [`Context::stats`], [`Context::report`], [`Report::folded`] |
//! | allocate in an interrupt, or hold secrets | [`Flags`], [`lock`] |
//! | serve a C library's hooks | [`palloc`] |
//! | give a C program the functions of `memcx.h` | [`capi`] |
//! | find misuse | [`Context::check`], and the features `checks` and `testing` |
//!
//! # Failure
//!
//! Whatever can need memory returns a `Result`, and an [`AllocError`] names the cause. A failure
//! leaks nothing, and leaves every chunk as it was. Before it fails, a context gives back an empty
//! block that it was keeping, and takes as small a block as the request needs. The crate
//! does not panic, recurse over the tree, or keep global state, but for the thread-local slot of
//! `router::PerThread`.
//!
//! # Features
//!
//! None is on by default, and then the crate links neither `alloc` nor `std`.
//!
//! | feature | adds |
//! |---|---|
//! | `libc` | `source::Malloc` |
//! | `alloc` | `BlockSource` for `Box`, `Rc` and `Arc` of a source |
//! | `std` | both of those, `io::Write` for `Vec<u8>`, and `router::PerThread` |
//! | `defmt` | `defmt::Format` for the public types. The crate itself never logs |
//! | `allocator-api2-02` | that crate's `Allocator` for `&Context`, `&Root`, `&Child`, `&SharedContext` and `SharedRef`, as hashbrown needs |
//! | `embedded-io-07` | `embedded_io::Write` for `Vec<u8>` |
//! | `serde` | `Router::deserialize`, which stops any `Deserialize` at a budget, and with it `alloc` |
//! | `testing` | the `testing` module, which needs `alloc` and compare-and-swap |
//! | `checks` | guards and records for chunks, so that `check` reports misuse. Takes more memory |
//! | `valgrind` | tells valgrind, on x86-64, which bytes are in use. Takes more memory |

#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

#[cfg(any(memcx_allocator, feature = "allocator-api2-02"))]
mod allocator;
mod base;
pub mod capi;
mod collections;
mod config;
mod context;
mod engine;
mod handle;
mod inspect;
mod kind;
pub mod lock;
mod owned;
pub mod palloc;
pub mod pool;
mod raw;
#[cfg(not(memcx_no_atomics))]
pub mod router;
pub mod shared;
pub mod source;
#[cfg(all(feature = "testing", target_has_atomic = "ptr"))]
pub mod testing;
mod tree;
mod typed;

/// Runs the code in the README and the manual as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/budgets.md")]
    struct Budgets;
    #[doc = include_str!("../docs/sharing.md")]
    struct Sharing;
    #[doc = include_str!("../docs/kernels.md")]
    struct Kernels;
    #[doc = include_str!("../docs/c.md")]
    struct C;
    #[doc = include_str!("../docs/tutorial.md")]
    struct Tutorial;
    #[cfg(feature = "libc")]
    #[doc = include_str!("../docs/porting.md")]
    struct Porting;
    #[cfg(feature = "testing")]
    #[doc = include_str!("../docs/testing.md")]
    struct Testing;
}

pub use base::error::AllocError;
pub use base::fault::{Corruption, Fault};
pub use base::flags::{AllocFlags, Flags};
pub use config::Config;
pub use context::Context;
pub use handle::{Child, Handle, Root};
pub use inspect::folded::Folded;
pub use inspect::report::{Report, ReportEntry, Totals};
pub use inspect::stats::{LimitStats, Stats};
pub use kind::{
    Kind, alloc_set::AllocSet, any::AnyKind, bump::Bump, generation::Generation, slab::Slab,
};
pub use owned::{Data, Owned};
pub use shared::context::SharedContext;
#[cfg(target_has_atomic = "ptr")]
pub use shared::spawned::SharedRef;
pub use source::contract::{BlockSource, Hints};

/// A value in a [`Context`], which is dropped and freed with the box. See [`pool::Box`].
pub type Box<'cx, T> = pool::Box<'cx, T, Context>;
/// A list in a [`Context`]. See [`pool::Vec`].
pub type Vec<'cx, T> = pool::Vec<'cx, T, Context>;
/// A queue in a [`Context`]. See [`pool::Deque`].
pub type Deque<'cx, T> = pool::Deque<'cx, T, Context>;
/// Text in a [`Context`]. See [`pool::String`].
pub type String<'cx> = pool::String<'cx, Context>;
/// The items of a [`Vec`], by value. See [`pool::IntoIter`].
pub type IntoIter<'cx, T> = pool::IntoIter<'cx, T, Context>;
/// The bytes that [`String::from_utf8`] refused. See [`pool::FromUtf8Error`].
pub type FromUtf8Error<'cx> = pool::FromUtf8Error<'cx, Context>;
// These are the same in every pool.
pub use pool::{Drain, DrainChars, FromUtf16Error, Uninit};

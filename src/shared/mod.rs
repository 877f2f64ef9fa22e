//! What goes with a [`SharedContext`]. Its collections are `Send` and `Sync` if their items are.
//!
//! ```
//! use memcx::{Config, SharedContext, shared, source::StaticArena};
//!
//! static ARENA: StaticArena<8192> = StaticArena::new();
//! static NET: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("net"));
//!
//! let mut packet = shared::Vec::new_in(&NET);
//! packet.extend_from_slice(b"ping")?;
//! std::thread::spawn(move || assert_eq!(packet, b"ping")).join().unwrap(); // and freed there
//! # Ok::<(), memcx::AllocError>(())
//! ```

// A shared context is a header and a cutter behind a lock. The driver takes the lock for each of
// the cutter's steps, and calls the source between them.
//
// A *tree* is the contexts that share a lock: a top, and those declared below it with `child`. A
// spawned context is the top of a tree of its own. It and a private tree from `root` are *guests* of
// the tree above, whose limits are charged for their blocks.
//
// | file | job |
// |---|---|
// | `context` | the type, and its lock |
// | `calls`, `erased` | the way to its cutter, also for code that does not know its lock |
// | `annex` | what its keeper holds beside the header |
// | `life` | creating and deleting |
// | `chunks` | allocating, freeing and resizing |
// | `lending` | being a source |
// | `charge` | having other trees pay for a block |
// | `count`, `arc` | counting handles, and a value that has several |
// | `spawned`, `descendants` | contexts that are made at run time, and walking them |
// | `loan` | private trees that have a line in reports |
// | `retry`, `trim` | making room |
// | `foreign` | what only C needs: a reset, and handles that are plain pointers |
// | `inspect` | figures and reports |

mod annex;
mod arc;
mod calls;
mod charge;
mod chunks;
pub(crate) mod context;
mod count;
mod descendants;
pub(crate) mod erased;
mod foreign;
mod inspect;
mod lending;
mod life;
pub(crate) mod loan;
mod retry;
pub(crate) mod spawned;
mod trim;

pub use arc::Arc;
pub use loan::Loan;
pub use retry::Shortage;

use crate::lock::DefaultLock;
use crate::pool;
use context::SharedContext;

/// A value in a [`SharedContext`], which is dropped and freed with the box. See [`pool::Box`].
pub type Box<'cx, T, L = DefaultLock> = pool::Box<'cx, T, SharedContext<L>>;
/// A list in a [`SharedContext`]. See [`pool::Vec`].
pub type Vec<'cx, T, L = DefaultLock> = pool::Vec<'cx, T, SharedContext<L>>;
/// A queue in a [`SharedContext`]. See [`pool::Deque`].
pub type Deque<'cx, T, L = DefaultLock> = pool::Deque<'cx, T, SharedContext<L>>;
/// Text in a [`SharedContext`]. See [`pool::String`].
pub type String<'cx, L = DefaultLock> = pool::String<'cx, SharedContext<L>>;
/// The items of a [`Vec`], by value. See [`pool::IntoIter`].
pub type IntoIter<'cx, T, L = DefaultLock> = pool::IntoIter<'cx, T, SharedContext<L>>;
/// The bytes that [`String::from_utf8`] refused. See [`pool::FromUtf8Error`].
pub type FromUtf8Error<'cx, L = DefaultLock> = pool::FromUtf8Error<'cx, SharedContext<L>>;

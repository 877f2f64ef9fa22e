//! The collections, for any [`Pool`]: the one implementation behind [`memcx::Vec`](crate::Vec),
//! [`shared::Vec`](crate::shared::Vec) and their like. Their methods are described here.
//!
//! Name these types only in code that serves both sorts of context. Elsewhere the aliases are
//! better, since they let a handle such as `&Root` coerce to its context.
//!
//! ```
//! use memcx::{AllocError, pool::{Pool, String}};
//!
//! fn topic<C: Pool>(cx: &C, sensor: u8) -> Result<String<'_, C>, AllocError> {
//!     let mut topic = String::from_str_in("sensors/", cx)?;
//!     topic.push_fmt(format_args!("{sensor}"))?;
//!     Ok(topic)
//! }
//! # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
//! assert_eq!(topic(root.as_any(), 7)?, "sensors/7");
//! # Ok::<(), AllocError>(())
//! ```

pub use crate::collections::{
    Box, Deque, DequeIntoIter, Drain, DrainChars, FromUtf8Error, FromUtf16Error, IntoIter, Pool,
    String, Uninit, Vec,
};

/// Turns a [`Box<T>`](crate::pool::Box) into a box of a `dyn Trait` or a slice, in place.
///
/// ```
/// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
/// use core::fmt::Display;
/// use memcx::{Box, unsize};
///
/// let shown: Box<dyn Display> = unsize!(Box::new_in(42, &root)?);
/// let bytes: Box<[u8]> = unsize!(Box::new_in([1, 2, 3], &root)?);
/// assert_eq!((shown.to_string().as_str(), bytes.len()), ("42", 3));
/// # Ok::<(), memcx::AllocError>(())
/// ```
#[macro_export]
macro_rules! unsize {
    ($boxed:expr $(,)?) => {
        match $boxed {
            boxed => {
                let context = $crate::pool::Box::context(&boxed);
                let value = $crate::pool::Box::into_raw(boxed);
                // SAFETY: these are one box's parts. A `NonNull` coerces only by unsizing, which
                // keeps the value and its layout.
                unsafe { $crate::pool::Box::from_raw_in(value, context) }
            }
        }
    };
}

//! Text that grows in a context.
//!
//! | file | job |
//! |---|---|
//! | this one | the type, and its capacity |
//! | `edit`, `drain` | adding text, and taking it out |
//! | `convert`, `decode` | to and from other forms of text, and from bytes that may not be text |
//! | `traits` | the traits of a `str`, and of a writer |

mod convert;
mod decode;
mod drain;
mod edit;
mod traits;

pub use decode::{FromUtf8Error, FromUtf16Error};
pub use drain::DrainChars;

use super::{Pool, Vec};
use crate::base::error::AllocError;

/// UTF-8 text in a context. Dropping it frees its chunk.
///
/// The methods have std's names. Where std's would abort or panic, these return an error and leave
/// the text as it was: [`BadIndex`](AllocError::BadIndex), or one of
/// [`Context::alloc_layout`](crate::Context::alloc_layout)'s. A call that fails halfway gives its
/// memory back [as a `Vec` does](Vec#failure).
///
/// ```
/// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
/// let mut topic = memcx::String::from_str_in("sensors/", &root)?;
/// topic.push_fmt(format_args!("{:02}", 7))?;
/// assert_eq!(topic, "sensors/07");
/// # Ok::<(), memcx::AllocError>(())
/// ```
pub struct String<'cx, C: Pool> {
    /// Invariant: UTF-8.
    bytes: Vec<'cx, u8, C>,
}

impl<'cx, C: Pool> String<'cx, C> {
    /// An empty string, which takes no memory yet.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// let text = memcx::String::new_in(&root);
    /// assert_eq!((text.as_str(), text.capacity()), ("", 0));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub const fn new_in(context: &'cx C) -> Self {
        Self { bytes: Vec::new_in(context) }
    }

    /// An empty string with room for exactly `capacity` bytes.
    ///
    /// ```
    /// # let root = memcx::Root::new(memcx::source::Heap::new(&std::alloc::System), "doc")?;
    /// assert_eq!(memcx::String::with_capacity_in(80, &root)?.capacity(), 80);
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[inline]
    pub fn with_capacity_in(capacity: usize, context: &'cx C) -> Result<Self, AllocError> {
        Ok(Self { bytes: Vec::with_capacity_in(capacity, context)? })
    }

    /// The context that holds the text.
    #[inline]
    pub const fn context(&self) -> &'cx C {
        self.bytes.context()
    }

    /// How many bytes fit without another allocation.
    #[inline]
    pub const fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        self
    }

    /// The text.
    #[inline]
    pub fn as_mut_str(&mut self) -> &mut str {
        self
    }

    /// The list that holds the bytes.
    ///
    /// # Safety
    /// It holds UTF-8 again before the string is next used as text, even after a panic.
    #[inline]
    pub unsafe fn as_mut_vec(&mut self) -> &mut Vec<'cx, u8, C> {
        &mut self.bytes
    }

    /// Makes room for `additional` more bytes, as [`Vec::reserve`] does.
    #[inline]
    pub fn reserve(&mut self, additional: usize) -> Result<(), AllocError> {
        self.bytes.reserve(additional)
    }

    /// Makes room for `additional` more bytes, and no more.
    pub fn reserve_exact(&mut self, additional: usize) -> Result<(), AllocError> {
        self.bytes.reserve_exact(additional)
    }

    /// Gives up the spare capacity, as [`Vec::shrink_to_fit`] does.
    #[inline]
    pub fn shrink_to_fit(&mut self) -> Result<(), AllocError> {
        self.bytes.shrink_to_fit()
    }

    /// Gives up the spare capacity beyond `capacity`, as [`Vec::shrink_to`] does.
    pub fn shrink_to(&mut self, capacity: usize) -> Result<(), AllocError> {
        self.bytes.shrink_to(capacity)
    }
}

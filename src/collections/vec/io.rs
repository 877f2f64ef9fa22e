//! A list of bytes as a writer.
//!
//! It does not implement `fmt::Write`, since `write!` would then be ambiguous wherever both that
//! trait and one of these are in scope.

#![cfg(any(feature = "std", feature = "embedded-io-07"))]

use super::Vec;
use crate::base::error::AllocError;
use crate::collections::Pool;
use core::fmt;

/// Each call, `write!` included, adds all of its bytes or [none](Vec#failure). The error's kind is
/// `OutOfMemory`, or `Other` if a value fails to format itself.
#[cfg(feature = "std")]
impl<C: Pool> std::io::Write for Vec<'_, u8, C> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.append_bytes(bytes).map_err(std_error)?;
        Ok(bytes.len())
    }

    fn write_fmt(&mut self, args: fmt::Arguments<'_>) -> std::io::Result<()> {
        self.append_fmt(args).map_err(std_error)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Only the kind is kept, since an error with a payload would need the heap.
#[cfg(feature = "std")]
fn std_error(error: AllocError) -> std::io::Error {
    match error {
        AllocError::Format => std::io::ErrorKind::Other.into(),
        _ => std::io::ErrorKind::OutOfMemory.into(),
    }
}

/// The kind is `OutOfMemory` for each way in which memory can be refused.
#[cfg(feature = "embedded-io-07")]
impl embedded_io::Error for AllocError {
    fn kind(&self) -> embedded_io::ErrorKind {
        use embedded_io::ErrorKind;
        match self {
            Self::OutOfMemory | Self::LimitExceeded | Self::WouldGrow | Self::TooLarge => {
                ErrorKind::OutOfMemory
            }
            Self::Format => ErrorKind::Other,
            _ => ErrorKind::InvalidInput,
        }
    }
}

#[cfg(feature = "embedded-io-07")]
impl<C: Pool> embedded_io::ErrorType for Vec<'_, u8, C> {
    type Error = AllocError;
}

/// Each call, `write!` included, adds all of its bytes or [none](Vec#failure).
#[cfg(feature = "embedded-io-07")]
impl<C: Pool> embedded_io::Write for Vec<'_, u8, C> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> Result<usize, AllocError> {
        self.append_bytes(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> Result<(), AllocError> {
        self.append_bytes(bytes)
    }

    fn write_fmt(
        &mut self,
        args: fmt::Arguments<'_>,
    ) -> Result<(), embedded_io::WriteFmtError<AllocError>> {
        self.append_fmt(args).map_err(|error| match error {
            AllocError::Format => embedded_io::WriteFmtError::FmtError,
            _ => embedded_io::WriteFmtError::Other(error),
        })
    }

    fn flush(&mut self) -> Result<(), AllocError> {
        Ok(())
    }
}

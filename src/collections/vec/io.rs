//! A list of bytes as a writer.
//!
//! It does not implement `fmt::Write`, since `write!` would then be ambiguous wherever both that
//! trait and one of these are in scope.

#![cfg(any(feature = "std", feature = "embedded-io-07"))]

use super::Vec;
use crate::base::error::AllocError;
use crate::collections::Pool;
use core::fmt;

/// Each `write` or `write!` adds all of its bytes or none. The error has only its kind, since one
/// with a payload would need the heap: `OutOfMemory`, or `Other` if a value fails to format itself.
#[cfg(feature = "std")]
impl<C: Pool> std::io::Write for Vec<'_, u8, C> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.append_bytes(bytes).map_err(|_| std::io::ErrorKind::OutOfMemory)?;
        Ok(bytes.len())
    }

    #[inline]
    fn write_fmt(&mut self, args: fmt::Arguments<'_>) -> std::io::Result<()> {
        self.append_fmt(args).map_err(|error| match error {
            AllocError::Format => std::io::ErrorKind::Other.into(),
            _ => std::io::ErrorKind::OutOfMemory.into(),
        })
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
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

/// Each `write` or `write!` adds all of its bytes or none. Give generic code the list's own type as
/// its writer: embedded-io's writer for `&mut W` splits a `write!` into a `write` for each piece.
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

    #[inline]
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

//! A list of bytes as a writer.
//!
//! It does not implement `fmt::Write`, since `write!` would then be ambiguous wherever both that
//! trait and one of these are in scope.

#![cfg(any(feature = "std", feature = "embedded-io-07"))]

use super::Vec;
#[cfg(feature = "embedded-io-07")]
use crate::base::error::AllocError;
use crate::collections::Pool;

/// Each `write` adds all of its bytes or none. The error has only its kind, `OutOfMemory`, since
/// one with a payload would need the heap.
#[cfg(feature = "std")]
impl<C: Pool> std::io::Write for Vec<'_, u8, C> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.append_bytes(bytes).map_err(|_| std::io::ErrorKind::OutOfMemory)?;
        Ok(bytes.len())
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

/// Each `write` adds all of its bytes or none.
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

    fn flush(&mut self) -> Result<(), AllocError> {
        Ok(())
    }
}

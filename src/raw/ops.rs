//! The table through which a header reaches a kind that it does not know.

use super::header::Header;
use super::mode::AllocMode;
use crate::base::error::Result;
use core::{alloc::Layout, ptr::NonNull};

/// The access of whoever borrows a `Context`, which needs no lock.
#[derive(Clone, Copy)]
pub struct Private;

/// One way of cutting chunks, in a private context. Each entry is given a header that cuts that
/// way, and has the contract of the context's method of the same name.
pub struct Ops {
    pub alloc: unsafe fn(&Header, Private, Layout, AllocMode) -> Result<NonNull<u8>>,
    pub free: unsafe fn(&Header, Private, NonNull<u8>, Layout),
    pub realloc: Realloc,
    pub reset: unsafe fn(&Header),
    pub tidy: unsafe fn(&Header, Private),
}

type Realloc =
    unsafe fn(&Header, Private, NonNull<u8>, Layout, Layout, AllocMode) -> Result<NonNull<u8>>;

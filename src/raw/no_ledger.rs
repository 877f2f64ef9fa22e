//! What stands in for the ledger without the `checks` feature.

use super::header::Header;
use crate::base::{fault::Corruption, poison};
use core::{alloc::Layout, ptr::NonNull};

pub struct Ledger;

impl Ledger {
    #[inline(always)]
    pub const fn new() -> Self {
        Self
    }

    /// # Safety
    /// None is needed; this matches the real ledger.
    #[inline(always)]
    pub unsafe fn enter(&self, _: NonNull<u8>, _: Layout) {}

    #[inline(always)]
    pub fn keep_front(&self, _: NonNull<u8>) {}

    #[inline(always)]
    pub fn front_of(&self, _: NonNull<u8>) -> usize {
        0
    }

    #[inline(always)]
    pub fn remove(&self, _: &Header, _: NonNull<u8>, layout: Layout) -> Option<Layout> {
        poison::pad(layout).ok()
    }

    #[inline(always)]
    pub fn is_live(&self, _: &Header, _: NonNull<u8>, _: Layout) -> bool {
        true
    }

    #[inline(always)]
    pub fn verify(&self, _: &Header) -> Result<(), Corruption> {
        Ok(())
    }

    /// # Safety
    /// None is needed; this matches the real ledger.
    #[inline(always)]
    pub unsafe fn clear(&self, _: &Header) {}

    #[inline(always)]
    pub fn inherit(&self, _: &Self) {}
}

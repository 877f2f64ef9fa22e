//! The functions for figures.

#![expect(clippy::missing_safety_doc, reason = "the header has each contract")]

use super::{Api, Handle, Target};
use crate::inspect::report::ReportEntry;
use crate::lock::Lock;
use crate::tree::walk::subtree;
use core::{ffi::c_char, ptr};

const NAME: usize = 16;

/// `memcx_row`.
#[derive(Debug)]
#[repr(C)]
pub struct Row {
    name: [u8; NAME],
    used: usize,
    peak: usize,
    limit: usize,
    spare: usize,
    failed: u32,
    refused: u32,
    depth: u32,
}

impl Row {
    fn of(ReportEntry { name: text, stats, depth, .. }: &ReportEntry) -> Self {
        let mut name = [0; NAME];
        let len = (0..NAME).rfind(|&len| text.is_char_boundary(len)).unwrap_or(0);
        name.iter_mut().zip(text.bytes().take(len)).for_each(|(to, byte)| *to = byte);
        let (used, peak, limit, refused) = match stats.limit {
            Some(limit) => (limit.held, limit.peak, limit.max, limit.refusals),
            None => (stats.held, stats.peak, usize::MAX, 0),
        };
        let (spare, failed, depth) = (stats.free, stats.refusals, *depth as u32);
        Self { name, used, peak, limit, spare, failed, refused, depth }
    }
}

impl<L: Lock + Send + Sync + 'static> Api<L> {
    pub unsafe fn report(cx: Handle, rows: *mut Row, count: usize) -> usize {
        let mut seen = 0;
        let mut copy = |entry: &ReportEntry| {
            if seen < count && !rows.is_null() {
                // SAFETY: the array has `count` rows.
                unsafe { rows.add(seen).write(Row::of(entry)) };
            }
            seen += 1;
        };
        // SAFETY: the context is there.
        match unsafe { cx.target::<L>() } {
            Target::Shared(shared) => shared.each_line(&mut copy),
            // SAFETY: no user code runs.
            Target::Private(private) => unsafe { subtree(private.header()) }
                .for_each(|(header, depth)| copy(&ReportEntry::of(header, depth, false))),
            Target::Null => {}
        }
        seen
    }

    pub unsafe fn check(cx: Handle) -> *const c_char {
        // SAFETY: the context is there.
        let result = match unsafe { cx.target::<L>() } {
            Target::Shared(shared) => shared.check(),
            Target::Private(private) => private.check(),
            Target::Null => Ok(()),
        };
        result.err().map_or(ptr::null(), |corruption| corruption.fault.text().as_ptr())
    }
}

//! Sending each request to the scope's context or to the heap, and each allocation back to its owner.

use super::owner::{Owner, Record, Signed};
use super::{Current, Router};
use crate::base::error::AllocError;
use crate::collections::Chunks;
use crate::lock::Lock;
use crate::raw::mode::AllocMode;
use crate::shared::context::SharedContext;
use core::alloc::{GlobalAlloc, Layout};
use core::{any::TypeId, ptr, ptr::NonNull};

impl<A: GlobalAlloc, C: Current<L>, L: Lock + Sync> Router<A, C, L> {
    /// Runs a request of a context. Unless it is tentative, a failure is noted as the scope's.
    #[inline(always)]
    fn ask(
        &self,
        mode: AllocMode,
        request: impl FnOnce() -> Result<NonNull<u8>, AllocError>,
    ) -> *mut u8 {
        match self.aside(request) {
            Ok(chunk) => return chunk.as_ptr(),
            Err(_) if mode.contains(AllocMode::TENTATIVE) => {}
            Err(error) => self.refuse(error),
        }
        ptr::null_mut()
    }

    #[cold]
    fn refuse(&self, error: AllocError) {
        self.with_slot(|slot| {
            let is_first = slot.context().is_some() && slot.refusal().is_none();
            is_first.then(|| slot.set_refusal(Some(error)))
        });
    }

    /// Whether an owner zeroes what it is given back.
    #[inline(always)]
    fn wipes(&self, owner: Owner<L>) -> bool {
        let heap = (TypeId::of::<A>() == TypeId::of::<SharedContext<L>>())
            // SAFETY: the two types are one.
            .then(|| unsafe { &*ptr::from_ref(self.heap).cast::<SharedContext<L>>() });
        owner.or(heap).is_some_and(SharedContext::has_wipe)
    }

    /// Allocates in one owner, or returns null. `is_secret` has it wiped, whoever that is.
    #[inline(never)]
    fn alloc_in(&self, owner: Owner<L>, new: Signed, is_secret: bool, mode: AllocMode) -> *mut u8 {
        let record = new.record(owner, is_secret && !self.wipes(owner));
        let start = match owner {
            Some(context) => self.ask(mode, || context.alloc_on(record.layout, mode)),
            None => self.on_heap(0, record.layout.size(), |heap| {
                // SAFETY: the size is at least a word.
                unsafe { heap.alloc(record.layout) }
            }),
        };
        // SAFETY: it is null, or has just been allocated for the record.
        unsafe { new.sign(start, &record) }
    }

    /// Allocates what the scope's context could not at once, or what is in no scope.
    #[inline(never)]
    fn alloc_slow(&self, scope: Owner<L>, new: Signed) -> *mut u8 {
        if scope.is_some() {
            let start = self.alloc_in(scope, new, false, AllocMode::empty());
            if !start.is_null() {
                return start;
            }
        }
        self.alloc_in(None, new, self.wipes(scope), AllocMode::empty())
    }

    /// # Safety
    /// `start` is the live allocation of the record, and is given up.
    #[inline(always)]
    unsafe fn free(&self, start: *mut u8, record: &Record<L>) {
        match record.owner {
            // SAFETY: the record has the chunk's context and its layout.
            Some(context) => unsafe { context.free(NonNull::new_unchecked(start), record.layout) },
            // SAFETY: the heap granted it, with the record's layout.
            None => unsafe { self.free_to_heap(start, record.layout) },
        }
    }

    /// Apart from `dealloc`, so that only a secret pays for the registers that this needs.
    ///
    /// # Safety
    /// `start` is live, was signed for this layout, and is given up.
    #[cold]
    #[inline(never)]
    unsafe fn wipe_and_free(&self, start: *mut u8, signed: Signed) {
        // SAFETY: the record is that of `start`, all of which is given up.
        unsafe {
            let record = signed.read::<L>(start);
            record.wipe(start, 0);
            self.free(start, &record);
        }
    }

    /// Has the owner resize an allocation that the router does not wipe. Null leaves it as it was.
    ///
    /// # Safety
    /// `start` is the live allocation of `old`, and `new` has its alignment. After a success only
    /// the result is used.
    #[inline(always)]
    unsafe fn resize(
        &self,
        start: *mut u8,
        old: &Record<L>,
        new: Signed,
        mode: AllocMode,
    ) -> *mut u8 {
        let record = new.record(old.owner, false);
        let resized = match old.owner {
            // SAFETY: the old record has the chunk's context and its layout.
            Some(context) => self.ask(mode, || unsafe {
                context.realloc_on(NonNull::new_unchecked(start), old.layout, record.layout, mode)
            }),
            // SAFETY: the heap granted it with the old record's layout, and the size is a layout's.
            None => self.on_heap(old.layout.size(), record.layout.size(), |heap| unsafe {
                heap.realloc(start, old.layout, record.layout.size())
            }),
        };
        // SAFETY: it is null, or has just been resized for the record.
        unsafe { new.sign(resized, &record) }
    }

    /// What is too large for the owner's word fails its scope too.
    #[inline(always)]
    fn signed(&self, layout: Layout) -> Option<Signed> {
        let signed = Signed::new(layout);
        if signed.is_none() {
            self.refuse(AllocError::TooLarge);
        }
        signed
    }
}

// No method is inlined. The optimiser takes a call of the global allocator to make or end an object
// of just the size asked. If it saw inside only one of a pair, it would take the owner's word,
// which lies past that size, for a dead store or an uninitialised load.
//
// SAFETY: each allocation is a context's or the heap's, and goes back to the owner that it names,
// which lives for ever and is `Sync`. Only `Current` could unwind, and `with_slot` stops that.
unsafe impl<A: GlobalAlloc, C: Current<L>, L: Lock + Sync> GlobalAlloc for Router<A, C, L> {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(new) = self.signed(layout) else { return ptr::null_mut() };
        let scope = self.in_scope();
        let record = new.record(scope, false);
        match scope.and_then(|context| context.alloc_at_once(record.layout)) {
            // SAFETY: the chunk has just been allocated for the record.
            Some(chunk) => unsafe { new.sign(chunk.as_ptr(), &record) },
            None => self.alloc_slow(scope, new),
        }
    }

    /// The heap may have pages that are zero already, and need not touch them.
    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some(new) = self.signed(layout) else { return ptr::null_mut() };
        let scope = self.in_scope();
        if scope.is_some() {
            let start = self.alloc_in(scope, new, false, AllocMode::empty());
            if !start.is_null() {
                // SAFETY: the allocation is new, and has this many bytes before its record.
                unsafe { start.write_bytes(0, layout.size()) };
                return start;
            }
        }
        let record = new.record::<L>(None, self.wipes(scope) && !self.wipes(None));
        // SAFETY: the size is at least a word, and the allocation is for the record.
        unsafe {
            let start =
                self.on_heap(0, record.layout.size(), |heap| heap.alloc_zeroed(record.layout));
            new.sign(start, &record)
        }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        // SAFETY: `ptr` is live, was signed for this layout, and is given up.
        unsafe {
            let signed = Signed::again(layout);
            let record = signed.read::<L>(ptr);
            if record.router_wipes {
                self.wipe_and_free(ptr, signed)
            } else {
                self.free(ptr, &record)
            }
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, ptr: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: `realloc` is given a size that makes a layout with this alignment.
        let new = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        let Some(new) = self.signed(new) else { return ptr::null_mut() };
        // SAFETY: `ptr` is live, and was signed for this layout.
        let old = unsafe { Signed::again(layout).read::<L>(ptr) };

        // What does not grow stays with its owner, and cannot fail its scope.
        let grows = size > layout.size();
        let mut payer = if grows { self.in_scope() } else { old.owner };
        let mode = if grows { AllocMode::empty() } else { AllocMode::TENTATIVE };
        let is_secret = old.router_wipes || self.wipes(old.owner) || self.wipes(payer);

        // A context that refuses is followed by the heap.
        loop {
            // An owner that would not wipe a secret never resizes it, since that may leave a copy.
            let is_owner = payer.map(ptr::from_ref) == old.owner.map(ptr::from_ref);
            if is_owner && (!is_secret || self.wipes(payer)) {
                // SAFETY: `ptr` is live with the old record, and is not used after a success.
                let resized = unsafe { self.resize(ptr, &old, new, mode) };
                if !resized.is_null() {
                    return resized;
                }
            } else {
                let moved = self.alloc_in(payer, new, is_secret, mode);
                if !moved.is_null() {
                    // SAFETY: both are live and have this many bytes, and the old one is given up.
                    unsafe {
                        moved.copy_from_nonoverlapping(ptr, size.min(layout.size()));
                        // This goes by `is_secret`, since the value may only now have become one.
                        if is_secret && (old.router_wipes || !self.wipes(old.owner)) {
                            old.wipe(ptr, 0);
                        }
                        self.free(ptr, &old);
                    }
                    return moved;
                }
            }
            if old.router_wipes && !grows {
                // With no room for a copy it keeps its place, and the record keeps its size.
                // SAFETY: the bytes past `size` are given up, and the new layout is no longer.
                return unsafe {
                    old.wipe(ptr, size);
                    new.sign(ptr, &old)
                };
            }
            if payer.take().is_none() {
                return ptr::null_mut();
            }
        }
    }
}

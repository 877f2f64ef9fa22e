//! Slots that last only while a scope is open. Each is on the stack of the call that opened it, so
//! there can be any number without a heap.

use super::Slot;
use crate::lock::Lock;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// Slots by key, behind the lock `G`.
///
/// Invariant: links change only under the lock. Each is null, or points to the entry of a call of
/// `provide` that has not returned.
pub(super) struct SlotList<K, G> {
    first: AtomicPtr<Entry<K>>,
    lock: G,
}

struct Entry<K> {
    key: K,
    /// A `Slot`, whose lock the key implies.
    slot: NonNull<()>,
    next: AtomicPtr<Self>,
}

impl<K: Copy + Eq + Sync, G: Lock> SlotList<K, G> {
    pub const fn new() -> Self {
        Self { first: AtomicPtr::new(ptr::null_mut()), lock: G::INIT }
    }

    /// Runs `work` with a slot under `key`: the one that is there, or else a new one.
    ///
    /// # Safety
    /// While an entry has this key, only this thread uses the key on this list, and only with `L`.
    pub unsafe fn provide<L: Lock + 'static, R>(&self, key: K, work: impl FnOnce() -> R) -> R {
        let slot = Slot::<L>::new();
        let entry = Entry { key, slot: NonNull::from(&slot).cast(), next: AtomicPtr::default() };
        // It is dropped before the entry and the slot, even in a panic.
        let mut _listed = None;
        self.lock.with(|| {
            // SAFETY: the lock is held.
            if unsafe { self.search(key) }.is_none() {
                entry.next.store(self.first.load(Relaxed), Relaxed);
                self.first.store(ptr::from_ref(&entry).cast_mut(), Relaxed);
                _listed = Some(Listed(self, key));
            }
        });
        work()
    }

    /// Calls `f` with the slot under `key`, if there is one.
    ///
    /// # Safety
    /// As for `provide`.
    #[inline]
    pub unsafe fn with<L: Lock + 'static>(&self, key: K, f: impl FnOnce(Option<&Slot<L>>)) {
        let mut slot = None;
        // A thread that has an entry sees its own store or a later one, and none of those is null.
        if !self.first.load(Relaxed).is_null() {
            // SAFETY: the lock is held.
            slot = self.lock.with(|| unsafe { self.search(key) }.map(|(_, entry)| entry.slot));
        }
        // SAFETY: the slot has this lock, and belongs to a call of `provide` that this one is in.
        f(slot.map(|slot| unsafe { slot.cast().as_ref() }));
    }

    /// The entry with this key, after the link to it.
    ///
    /// # Safety
    /// The lock is held for as long as the result is used.
    unsafe fn search(&self, key: K) -> Option<(&AtomicPtr<Entry<K>>, &Entry<K>)> {
        let mut link = &self.first;
        loop {
            // SAFETY: an entry is live until it is taken off the list, which needs the lock.
            let entry = unsafe { link.load(Relaxed).as_ref() }?;
            if entry.key == key {
                return Some((link, entry));
            }
            link = &entry.next;
        }
    }
}

/// Takes the entry with this key off the list when it is dropped.
struct Listed<'a, K: Copy + Eq + Sync, G: Lock>(&'a SlotList<K, G>, K);

impl<K: Copy + Eq + Sync, G: Lock> Drop for Listed<'_, K, G> {
    fn drop(&mut self) {
        let Self(list, key) = *self;
        list.lock.with(|| {
            // SAFETY: the lock is held.
            if let Some((link, entry)) = unsafe { list.search(key) } {
                link.store(entry.next.load(Relaxed), Relaxed);
            }
        });
    }
}

//! The `checks` feature: a context's record of its live chunks, and of the first misuse.
//!
//! The entries form a digital search tree on a hash of the chunk's address. So `free` can judge
//! any pointer in logarithmic time without reading through it. Each entry is sealed with a
//! checksum, so that one hit by an overrun is reported and not followed.

use super::header::Header;
use crate::base::arith::{GRAIN, dangling, round_up};
use crate::base::fault::{Corruption, Fault};
use crate::base::poison::{
    FRONT, LEDGER_ENTRY, close, fill, guard_end, load, open, pad, reveal, store,
};
use core::{alloc::Layout, cell::Cell, ptr::NonNull};

const _: () = assert!(round_up(size_of::<Entry>(), GRAIN) == LEDGER_ENTRY);

const GUARD: u8 = 0xFD;

/// Beside the logarithm in a seal: the chunk is from `palloc`, and its front is not to be filled. That
/// names the context to ask if the chunk is freed again.
const HAS_FRONT: usize = 0x80;

type Link = Option<NonNull<Entry>>;

#[derive(Clone, Copy)]
struct Entry {
    below: [Link; 2],
    size: usize,
    /// A checksum of the rest, over a byte that holds the logarithm of the alignment and `HAS_FRONT`.
    seal: usize,
}

/// An entry whose seal was whole, and its address.
///
/// Invariant: `at` is the entry of a live chunk.
#[derive(Clone, Copy)]
struct Found {
    at: NonNull<Entry>,
    entry: Entry,
}

/// Where a link is kept: in an entry, on one side, or else at the root.
type Place = Option<(Found, usize)>;

/// Invariant: `root`, and each link in a sealed entry, points to the entry of a live chunk.
pub struct Ledger {
    root: Cell<Link>,
    /// Names a double free of a chunk whose block has since gone back.
    last_freed: Cell<usize>,
    first_fault: Cell<Option<Corruption>>,
}

/// Spreads the bits of a value. No two values have the same hash.
fn hash(value: usize) -> usize {
    value.wrapping_mul((0x9E37_79B9_7F4A_7C15_u64 >> (64 - usize::BITS)) as usize | 1)
}

impl Found {
    fn checksum(&self) -> usize {
        let [left, right] = self.entry.below.map(|link| link.map_or(0, |at| at.addr().get()));
        let words = [self.at.addr().get(), left, right, self.entry.size, self.entry.seal & 0xFF];
        words.into_iter().fold(1, |sum, word| hash(sum ^ word).rotate_left(usize::BITS / 2)) << 8
    }

    /// # Safety
    /// `at` is the entry of a live chunk, which stays live while the result is used.
    unsafe fn read(at: NonNull<Entry>) -> Result<Self, Fault> {
        // SAFETY: the entry is live, and any bits make an `Entry`.
        let found = Self { at, entry: unsafe { load(at) } };
        if found.checksum() == found.entry.seal & !0xFF { Ok(found) } else { Err(Fault::Overrun) }
    }

    fn write(mut self) {
        self.entry.seal = self.entry.seal & 0xFF | self.checksum();
        // SAFETY: a `Found` is made only for the entry of a live chunk.
        unsafe { store(self.at, self.entry) };
    }

    fn chunk(&self) -> usize {
        self.at.addr().get() - guard_end(self.entry.size)
    }

    /// The bytes at the chunk's start that outlast it.
    fn front(&self) -> usize {
        let has_front = self.entry.seal & HAS_FRONT != 0;
        if has_front { FRONT.max(1 << (self.entry.seal & (HAS_FRONT - 1))) } else { 0 }
    }

    fn guard(&self) -> NonNull<[u8]> {
        let len = guard_end(self.entry.size) - self.entry.size;
        // SAFETY: the guard is right before the entry, in the same chunk.
        NonNull::slice_from_raw_parts(unsafe { self.at.cast::<u8>().sub(len) }, len)
    }

    fn verify_guard(&self) -> Result<(), Fault> {
        let guard = self.guard();
        reveal(guard.cast(), guard.len());
        // SAFETY: `enter` wrote the guard, and only an overrun touches it.
        let whole = unsafe { guard.as_ref() }.iter().all(|&byte| byte == GUARD);
        close(guard.cast(), guard.len());
        if whole { Ok(()) } else { Err(Fault::Overrun) }
    }
}

impl Ledger {
    pub const fn new() -> Self {
        Self { root: Cell::new(None), last_freed: Cell::new(0), first_fault: Cell::new(None) }
    }

    /// Finds a chunk's entry, or the empty place where it would go.
    fn find(&self, chunk: usize) -> Result<(Place, Option<Found>), Fault> {
        let (mut place, mut next, mut path) = (None, self.root.get(), hash(chunk));
        while let Some(at) = next {
            // SAFETY: `at` is the root or a link in a sealed entry.
            let found = unsafe { Found::read(at) }?;
            if found.chunk() == chunk {
                return Ok((place, Some(found)));
            }
            path = path.rotate_left(1);
            (place, next) = (Some((found, path & 1)), found.entry.below[path & 1]);
        }
        Ok((place, None))
    }

    fn link(&self, place: Place, link: Link) {
        match place {
            Some((mut above, side)) => {
                above.entry.below[side & 1] = link;
                above.write();
            }
            None => self.root.set(link),
        }
    }

    /// Takes an entry out, by putting any leaf below it in its place.
    fn unlink(&self, place: Place, gone: Found) -> Result<(), Fault> {
        let (mut leaf, mut leaf_place) = (gone, None);
        while let Some((side, at)) = (0..2).find_map(|side| Some((side, leaf.entry.below[side]?))) {
            // SAFETY: `at` is a link in a sealed entry.
            (leaf_place, leaf) = (Some((leaf, side)), unsafe { Found::read(at) }?);
        }
        if leaf_place.is_some() {
            self.link(leaf_place, None);
            // SAFETY: the chunk is live until its entry is out.
            leaf.entry.below = unsafe { Found::read(gone.at) }?.entry.below;
            leaf.write();
        }
        self.link(place, leaf_place.map(|_| leaf.at));
        Ok(())
    }

    /// Writes a new chunk's guard and entry.
    ///
    /// # Safety
    /// The chunk is live, has the padded size of `layout` and its block's provenance, and has no
    /// entry.
    pub unsafe fn enter(&self, chunk: NonNull<u8>, layout: Layout) {
        if layout.size() == 0 {
            return;
        }
        // SAFETY: the padded size has room for the entry after the guard.
        let at = unsafe { chunk.add(guard_end(layout.size())) }.cast();
        let seal = layout.align().trailing_zeros() as usize;
        let new = Found { at, entry: Entry { below: [None; 2], size: layout.size(), seal } };
        let guard = new.guard();
        open(guard.cast(), guard.len());
        // SAFETY: the guard is in the chunk.
        unsafe { guard.cast::<u8>().write_bytes(GUARD, guard.len()) };
        close(guard.cast(), guard.len());
        new.write();
        // A broken entry on the way stays in the tree, where `verify` finds it.
        if let Ok((place, None)) = self.find(chunk.addr().get()) {
            self.link(place, Some(at));
        }
    }

    /// Has the front of a live chunk from `palloc` outlast it.
    pub fn keep_front(&self, chunk: NonNull<u8>) {
        if let Ok((_, Some(mut found))) = self.find(chunk.addr().get()) {
            found.entry.seal |= HAS_FRONT;
            found.write();
        }
    }

    /// The bytes at the start of a live chunk that are to outlast it.
    pub fn front_of(&self, chunk: NonNull<u8>) -> usize {
        self.find(chunk.addr().get()).ok().and_then(|(_, found)| found).map_or(0, |it| it.front())
    }

    /// Takes a chunk's entry out, and returns its padded layout. After a misuse it keeps the
    /// fault and returns `None`, and the chunk must be left alone.
    pub fn remove(&self, header: &Header, chunk: NonNull<u8>, layout: Layout) -> Option<Layout> {
        if layout.size() != 0 || chunk != dangling(layout.align()) {
            self.try_remove(header, chunk, layout)
                .map_err(|fault| self.note(header, fault))
                .ok()?;
        }
        pad(layout).ok()
    }

    /// Whether this is a live chunk with this layout. It keeps the fault if not.
    pub fn is_live(&self, header: &Header, chunk: NonNull<u8>, layout: Layout) -> bool {
        layout.size() == 0 && chunk == dangling(layout.align())
            || self.judge(header, chunk, layout).map_err(|fault| self.note(header, fault)).is_ok()
    }

    fn try_remove(&self, header: &Header, ptr: NonNull<u8>, layout: Layout) -> Result<(), Fault> {
        let (place, found) = self.judge(header, ptr, layout)?;
        self.last_freed.set(ptr.addr().get());
        self.unlink(place, found)
    }

    /// Finds the entry of a chunk that is whole, and has this layout.
    fn judge(
        &self,
        header: &Header,
        ptr: NonNull<u8>,
        layout: Layout,
    ) -> Result<(Place, Found), Fault> {
        let chunk = ptr.addr().get();
        let (place, Some(found)) = self.find(chunk)? else {
            let ours =
                chunk == self.last_freed.get() || header.blocks().block_around(ptr).is_some();
            return Err(if ours { Fault::DoubleFree } else { Fault::ForeignChunk });
        };
        if (found.entry.size, found.entry.seal & (HAS_FRONT - 1))
            != (layout.size(), layout.align().trailing_zeros() as usize)
        {
            return Err(Fault::WrongLayout);
        }
        found.verify_guard()?;
        Ok((place, found))
    }

    fn note(&self, header: &Header, fault: Fault) {
        self.first_fault.update(|first| first.or(Some(header.blame(fault))));
    }

    /// Verifies every live chunk, and returns the first fault ever seen.
    pub fn verify(&self, header: &Header) -> Result<(), Corruption> {
        if let Err(fault) = self.walk(Found::verify_guard) {
            self.note(header, fault);
        }
        self.first_fault.get().map_or(Ok(()), Err)
    }

    /// `visit` may overwrite the chunk that it is shown, with its entry.
    fn walk(&self, visit: impl Fn(&Found) -> Result<(), Fault>) -> Result<(), Fault> {
        // Each level takes a bit of the hash, and leaves at most one link waiting.
        let mut waiting = heapless::Vec::<NonNull<Entry>, { usize::BITS as usize + 2 }>::new();
        let mut links = [self.root.get(), None];
        loop {
            for at in links.into_iter().flatten() {
                waiting.push(at).map_err(|_| Fault::Overrun)?;
            }
            let Some(at) = waiting.pop() else { return Ok(()) };
            // SAFETY: `at` is the root or a link in a sealed entry.
            let found = unsafe { Found::read(at) }?;
            visit(&found)?;
            links = found.entry.below;
        }
    }

    /// Verifies, fills and forgets every chunk. A fault is kept for the next `check`.
    ///
    /// # Safety
    /// No chunk is used again.
    pub unsafe fn clear(&self, header: &Header) {
        let _ = self.verify(header);
        let _ = self.walk(|found| {
            let len = guard_end(found.entry.size) - found.front();
            // SAFETY: these bytes lead up to the entry, in a chunk that is given up.
            unsafe { fill(found.at.cast::<u8>().sub(len), len) };
            Ok(())
        });
        self.root.set(None);
    }

    /// Keeps the fault of a child that is being deleted.
    pub fn inherit(&self, child: &Self) {
        self.first_fault.update(|first| first.or(child.first_fault.get()));
    }
}

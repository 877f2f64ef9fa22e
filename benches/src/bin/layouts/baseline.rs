//! A small AllocSet that can put its header in either place.
//!
//! ```text
//! IN_KEEPER:   first block | Header | chunks ... |    acquired at creation
//! otherwise:   parent's chunk | Header |
//!              first block | chunks ...          |    acquired on first use
//! ```
//!
//! The two forms share every line that does not test `IN_KEEPER`, so the layout is all that differs
//! between them. It follows memcx's AllocSet for ample memory in its size classes, its inlined
//! cases and its call to the source. There are no limits, flags, callbacks, alignments above 8, or
//! smaller retries, and the tail of a full block is not reused.

use crate::handle::{Blocks, Handle};
use crate::list::{Link, Node, Stack};
use crate::source::{Source, Stored};
use memcx::{AllocError, BlockSource};
use std::cell::{Cell, UnsafeCell};
use std::{hint, mem::MaybeUninit, ptr::NonNull};

type Chunk = Result<NonNull<u8>, AllocError>;

/// Sizes up to this have a class for each multiple of 8.
const SMALL_MAX: usize = 256;
/// Greater sizes up to this have four classes for each doubling.
const MEDIUM_MAX: usize = 8192;

type SmallLists = [Stack; SMALL_MAX / 8];
type MediumLists = [Stack; 4 * (MEDIUM_MAX / SMALL_MAX).ilog2() as usize];

const HEADER: usize = size_of::<Header>();

/// Invariants: `cursor..end` is unused memory of this context, aligned to 8. `start..first_end` is
/// the part of the first block that holds chunks. Both ranges are empty, and `first_end` is zero,
/// before there is a first block. The parent outlives the context.
#[repr(C)]
struct Header {
    siblings: Node,
    cursor: Cell<*mut u8>,
    end: Cell<usize>,
    start: Cell<*mut u8>,
    first_end: Cell<usize>,
    sizes: Blocks,
    name: &'static str,
    source: Source,
    parent: Option<NonNull<Self>>,
    children: Link,
    /// Every block but the first, and their bytes.
    blocks: Link,
    grown: Cell<usize>,
    /// `SMALL_MAX` once `small` is initialised, and zero before.
    listed: Cell<usize>,
    /// A chunk of this context, allocated when it is first needed.
    medium: Cell<Option<NonNull<MediumLists>>>,
    small: UnsafeCell<MaybeUninit<SmallLists>>,
}

/// The start of every block but the first.
#[repr(C)]
struct Block {
    node: Node,
    size: usize,
}

/// The offset of a chunk's last byte, once its size is rounded up to 8.
#[inline(always)]
const fn last_byte(size: usize) -> usize {
    size.wrapping_sub(1) | 7
}

/// The list and the size of a chunk whose `last_byte` is in `SMALL_MAX..MEDIUM_MAX`.
#[inline(always)]
const fn medium_class(last: usize) -> (usize, usize) {
    let shift = (last | SMALL_MAX).ilog2() - 2;
    let quarters = last >> shift;
    ((shift + 2 - SMALL_MAX.ilog2()) as usize * 4 + quarters - 4, (quarters + 1) << shift)
}

impl Header {
    /// Writes a header that has the range `start..end` for a first block.
    ///
    /// # Safety
    /// `at` is room for a header, and the invariants hold for the other arguments.
    #[inline(always)]
    unsafe fn place(
        at: NonNull<Self>,
        (start, end): (*mut u8, usize),
        sizes: Blocks,
        source: Source,
        parent: Option<NonNull<Self>>,
    ) {
        let header = Self {
            siblings: Node::default(),
            cursor: Cell::new(start),
            end: Cell::new(end),
            start: Cell::new(start),
            first_end: Cell::new(end),
            sizes,
            name: "layouts",
            source,
            parent,
            children: Link::default(),
            blocks: Link::default(),
            grown: Cell::new(0),
            listed: Cell::new(0),
            medium: Cell::new(None),
            small: UnsafeCell::new(MaybeUninit::uninit()),
        };
        // SAFETY: the caller's promise.
        unsafe { at.write(header) };
    }

    #[inline(always)]
    fn cut(&self, size: usize) -> Option<NonNull<u8>> {
        let chunk = self.cursor.get();
        if chunk.addr() + size > self.end.get() {
            return None;
        }
        self.cursor.set(chunk.wrapping_add(size));
        // SAFETY: no size is zero, so the range was not empty, and is in a block.
        Some(unsafe { NonNull::new_unchecked(chunk) })
    }

    /// Takes a chunk back if it is the newest, and says whether it was.
    #[inline(always)]
    fn uncut(&self, chunk: NonNull<u8>, size: usize) -> bool {
        let newest = chunk.as_ptr().wrapping_add(size) == self.cursor.get();
        if newest {
            self.cursor.set(chunk.as_ptr());
        }
        newest
    }

    #[inline(always)]
    fn small_list(&self, last: usize) -> Option<&Stack> {
        // SAFETY: the field's invariant.
        unsafe { hint::assert_unchecked(self.listed.get() <= SMALL_MAX) };
        // SAFETY: the lists are initialised, and `last - 7` is a multiple of 8 below their size.
        (last < self.listed.get())
            .then(|| unsafe { &*self.small.get().cast::<Stack>().byte_add(last - 7) })
    }

    #[inline(always)]
    fn medium_list(&self, index: usize) -> Option<&Stack> {
        // SAFETY: the field's invariant.
        self.medium.get().map(|lists| &unsafe { lists.as_ref() }[index])
    }

    #[inline(always)]
    fn is_medium(&self, last: usize) -> bool {
        last < MEDIUM_MAX && last < self.sizes.first && last < self.sizes.max / 4
    }

    #[inline(always)]
    fn alloc(&self, size: usize) -> Chunk {
        let last = last_byte(size);
        let chunk = match self.small_list(last) {
            Some(list) => list.pop().or_else(|| self.cut(last + 1)),
            None if last < SMALL_MAX => self.cut(last + 1),
            None => return self.alloc_beyond_small(last),
        };
        chunk.map_or_else(|| self.refill(last + 1), Ok)
    }

    #[inline(always)]
    fn alloc_medium(&self, last: usize) -> Chunk {
        let (index, size) = medium_class(last);
        let chunk = self.medium_list(index).and_then(Stack::pop).or_else(|| self.cut(size));
        chunk.map_or_else(|| self.refill(size), Ok)
    }

    #[inline(never)]
    fn alloc_beyond_small(&self, last: usize) -> Chunk {
        if self.is_medium(last) {
            return self.alloc_medium(last);
        }
        // A large chunk is in the first block or alone in a block, so its address tells which.
        let cut = (self.end.get() == self.first_end.get()).then(|| self.cut(last + 1)).flatten();
        cut.map_or_else(|| self.add_block(last + 1 + size_of::<Block>()).map(NonNull::cast), Ok)
    }

    /// Cuts a chunk from a new block. A header in its parent gets its first block here.
    #[inline(never)]
    fn refill(&self, size: usize) -> Chunk {
        if self.first_end.get() != 0 {
            return self.grow(size);
        }
        let block = self.source.acquire(self.sizes.first.max(size))?;
        self.start.set(block.as_ptr().cast());
        self.first_end.set(block.addr().get() + block.len());
        Ok(self.aim_past(block, size))
    }

    #[cold]
    #[inline(never)]
    fn grow(&self, size: usize) -> Chunk {
        let Blocks { first, max } = self.sizes;
        let mut want = first;
        while want <= (first + self.grown.get()) / 8 {
            want *= 2;
        }
        Ok(self.aim_past(self.add_block(want.min(max).max(size + size_of::<Block>()))?, size))
    }

    /// Moves the cursor to new memory, whose first `size` bytes become a chunk.
    #[inline(always)]
    fn aim_past(&self, memory: NonNull<[u8]>, size: usize) -> NonNull<u8> {
        self.cursor.set(memory.as_ptr().cast::<u8>().wrapping_add(size));
        self.end.set(memory.addr().get() + memory.len());
        memory.cast()
    }

    /// Acquires `size` bytes, and returns those after the `Block`.
    #[inline(always)]
    fn add_block(&self, size: usize) -> Result<NonNull<[u8]>, AllocError> {
        let granted = self.source.acquire(size)?;
        let (block, size) = (granted.cast::<Block>(), granted.len());
        self.grown.set(self.grown.get() + size);
        // SAFETY: the block is new, and every caller leaves room for the record.
        let payload = unsafe {
            block.write(Block { node: Node::default(), size });
            self.blocks.push(block.cast());
            block.add(1)
        };
        Ok(NonNull::slice_from_raw_parts(payload.cast(), size - size_of::<Block>()))
    }

    /// # Safety
    /// The block is on this context's list, and is not used again.
    #[inline(always)]
    unsafe fn release(&self, block: NonNull<Block>) {
        // SAFETY: the caller's promise.
        unsafe {
            let size = block.as_ref().size;
            block.as_ref().node.unlink();
            self.grown.set(self.grown.get() - size);
            self.source.release(block.cast(), size);
        }
    }

    /// Releases every block but the first.
    ///
    /// # Safety
    /// No chunk is used again, and the context is reset or deleted next.
    #[inline(never)]
    unsafe fn release_all(&self) {
        assert!(self.children.get().is_none(), "children go before their parent");
        while let Some(block) = self.blocks.get() {
            // SAFETY: the caller's promise.
            unsafe { self.release(block.cast()) };
        }
    }

    /// # Safety
    /// As for `release_all`.
    #[inline(always)]
    unsafe fn shrink(&self) {
        if self.children.get().is_some() | self.blocks.get().is_some() {
            // SAFETY: the caller's promise.
            unsafe { self.release_all() };
        }
    }

    /// # Safety
    /// The chunk is live in this context with this size, and is not used again.
    #[inline(always)]
    unsafe fn free(&self, chunk: NonNull<u8>, size: usize) {
        let last = last_byte(size);
        match self.small_list(last) {
            // SAFETY: the caller's promise.
            Some(list) => unsafe { list.push(chunk) },
            None if last < SMALL_MAX && self.uncut(chunk, last + 1) => {}
            // SAFETY: the caller's promise.
            None => unsafe { self.free_slow(chunk, last) },
        }
    }

    /// # Safety
    /// As for `free`, with the size given as its `last_byte`.
    #[inline(never)]
    unsafe fn free_slow(&self, chunk: NonNull<u8>, last: usize) {
        if last < SMALL_MAX {
            self.listed.set(SMALL_MAX);
            // SAFETY: the lists were not yet in use, and then take the caller's chunk.
            unsafe {
                self.small.get().write(MaybeUninit::zeroed());
                self.free(chunk, last + 1);
            }
        } else if self.is_medium(last) {
            // SAFETY: the caller's promise.
            unsafe { self.free_medium(chunk, last) };
        } else if (self.start.get().addr()..self.first_end.get()).contains(&chunk.addr().get()) {
            self.uncut(chunk, last + 1);
        } else {
            // SAFETY: the chunk is alone in a block, right after the record.
            unsafe { self.release(chunk.cast::<Block>().sub(1)) };
        }
    }

    /// # Safety
    /// The chunk is from `alloc_medium(last)`, and is not used again.
    #[inline(always)]
    unsafe fn free_medium(&self, chunk: NonNull<u8>, last: usize) {
        let (index, _) = medium_class(last);
        let list = self.medium_list(index).unwrap_or_else(|| &self.new_medium_lists()[index]);
        // SAFETY: the caller's promise.
        unsafe { list.push(chunk) };
    }

    #[cold]
    #[inline(never)]
    fn new_medium_lists(&self) -> &MediumLists {
        let lists = self.alloc(size_of::<MediumLists>()).unwrap().cast();
        self.medium.set(Some(lists));
        // SAFETY: the chunk is new and lasts until the reset, and zeros are empty lists.
        unsafe {
            lists.write_bytes(0, 1);
            lists.as_ref()
        }
    }

    /// # Safety
    /// The header is not in the first block, and no chunk is used again.
    #[inline(always)]
    unsafe fn release_bare_first(&self) {
        if let Some(block) = NonNull::new(self.start.get()) {
            // SAFETY: the caller's promise; `refill` stored the whole block's range.
            unsafe { self.source.release(block, self.first_end.get() - block.addr().get()) };
        }
    }
}

/// Invariant: points to a live header that has a parent, and is where `IN_KEEPER` says.
pub struct Baseline<const IN_KEEPER: bool>(NonNull<Header>);

const NO_BLOCK: (*mut u8, usize) = (std::ptr::null_mut(), 0);

// A header in its parent skips the tests of an ordinary request, and goes straight to its list.
const _: () = assert!(SMALL_MAX < HEADER && HEADER <= MEDIUM_MAX);

impl<const IN_KEEPER: bool> Baseline<IN_KEEPER> {
    #[inline(always)]
    fn header(&self) -> &Header {
        // SAFETY: the invariant.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    /// The child is dropped before `parent` is reset or deleted.
    #[inline(always)]
    unsafe fn create(parent: &Header, sizes: Blocks) -> Result<Self, AllocError> {
        let source = parent.source;
        let (at, first) = if IN_KEEPER {
            let keeper = source.acquire(sizes.first.max(HEADER))?;
            let start = keeper.as_ptr().cast::<u8>().wrapping_add(HEADER);
            (keeper.cast(), (start, keeper.addr().get() + keeper.len()))
        } else {
            (parent.alloc_medium(last_byte(HEADER))?.cast(), NO_BLOCK)
        };
        // SAFETY: the memory is new, and the caller keeps the parent alive.
        unsafe {
            Header::place(at, first, sizes, source, Some(parent.into()));
            parent.children.push(at.cast());
        }
        Ok(Self(at))
    }
}

impl<const IN_KEEPER: bool> Drop for Baseline<IN_KEEPER> {
    #[inline(always)]
    fn drop(&mut self) {
        let (header, at) = (self.header(), self.0.cast::<u8>());
        // SAFETY: the context's chunks end with its handle, and it is on its parent's list.
        unsafe {
            header.shrink();
            header.siblings.unlink();
        }
        if IN_KEEPER {
            // SAFETY: the header is the start of the keeper, and this is its last use.
            unsafe { header.source.release(at, header.first_end.get() - at.addr().get()) };
        } else {
            // SAFETY: the header is a chunk of the parent, and this is its last use.
            unsafe {
                header.release_bare_first();
                header.parent.unwrap_unchecked().as_ref().free_medium(at, last_byte(HEADER));
            }
        }
    }
}

impl<const IN_KEEPER: bool> Handle for Baseline<IN_KEEPER> {
    fn header_size() -> usize {
        HEADER
    }

    fn with_top(source: impl BlockSource, work: &dyn Fn(&Self)) {
        let (stored, mut room) = (Stored::new(source), MaybeUninit::<Header>::uninit());
        let root = NonNull::from(&mut room).cast();
        // SAFETY: the root and the source stay on this stack until the tree is gone.
        let root = unsafe {
            Header::place(root, NO_BLOCK, Blocks::DEFAULT, stored.erase(), None);
            root.as_ref()
        };
        // SAFETY: the child is dropped at the end of the statement.
        work(&unsafe { Self::create(root, Blocks::DEFAULT) }.unwrap());
        // SAFETY: the root has no children left, and is not used again.
        unsafe {
            root.shrink();
            root.release_bare_first();
        }
    }

    #[inline(always)]
    unsafe fn child(&self, blocks: Blocks) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::create(self.header(), blocks) }.unwrap()
    }

    #[inline(always)]
    fn alloc(&self, size: u32) -> NonNull<u8> {
        self.header().alloc(size as usize).unwrap()
    }

    #[inline(always)]
    unsafe fn free(&self, chunk: NonNull<u8>, size: u32) {
        // SAFETY: the caller's promise.
        unsafe { self.header().free(chunk, size as usize) }
    }

    #[inline(always)]
    fn reset(&mut self) {
        let header = self.header();
        // SAFETY: a reset ends every chunk, and the rest of it follows.
        unsafe { header.shrink() };
        header.cursor.set(header.start.get());
        header.end.set(header.first_end.get());
        header.listed.set(0);
        header.medium.set(None);
    }

    #[inline(always)]
    fn escape(&self) {
        hint::black_box(self.header());
    }
}

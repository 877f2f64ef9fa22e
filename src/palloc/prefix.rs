//! The two words before the user's bytes.
//!
//! ```text
//! | [padding] | [alignment] | owner | size and class | the user's bytes |
//! ```

use super::{ALIGN, owner::Owner};
use crate::base::arith::WORD;
use crate::base::error::{AllocError, Result};
use crate::base::poison::FRONT;
use core::{alloc::Layout, ptr, ptr::NonNull};

#[repr(C)]
struct Prefix {
    /// An `Owner`, and null once the chunk has been freed.
    owner: *mut (),
    /// The user's size, above `CLASS_BITS` bits that tell the alignment.
    size_and_class: usize,
}

/// On 64 bits, an alignment of twice `ALIGN` leaves no room before the prefix, and so is a class.
const CLASS_BITS: u32 = if WORD >= 8 { 2 } else { 1 };

/// The class of an alignment that is in the word before the prefix. Any other is a shift of `ALIGN`.
const WIDE: usize = (1 << CLASS_BITS) - 1;

/// What the user has asked for.
///
/// Invariant: `align` is a power of two and at least `ALIGN`, and `layout` is a valid one.
#[derive(Clone, Copy)]
pub struct Shape {
    size: usize,
    align: usize,
}

impl Shape {
    /// `align` is a power of two.
    #[inline(always)]
    pub fn new(size: usize, align: usize) -> Result<Self> {
        let shape = Self { size, align: align.max(ALIGN) };
        let fits = Layout::from_size_align(size.saturating_add(shape.front()), shape.align).is_ok();
        if fits && size <= usize::MAX >> CLASS_BITS { Ok(shape) } else { Err(AllocError::TooLarge) }
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.size
    }

    #[inline(always)]
    pub fn resized(self, size: usize) -> Result<Self> {
        Self::new(size, self.align)
    }

    /// The bytes of the chunk that come before the user's. The prefix is the last of them.
    #[inline(always)]
    fn front(self) -> usize {
        FRONT.max(self.align)
    }

    #[inline(always)]
    pub fn layout(self) -> Layout {
        // SAFETY: the invariant says that it is valid.
        unsafe { Layout::from_size_align_unchecked(self.front() + self.size, self.align) }
    }

    /// Writes the prefix of a chunk, and returns the pointer for the user.
    ///
    /// # Safety
    /// `chunk` is a live chunk of the owner, with this shape's layout.
    #[inline(always)]
    pub unsafe fn label(self, chunk: NonNull<u8>, owner: Owner) -> NonNull<u8> {
        let is_wide = self.align > ALIGN.max(size_of::<Prefix>());
        let class = if is_wide { WIDE } else { self.align / ALIGN / 2 };
        // SAFETY: the front is aligned, and has room for the prefix. A wide one has a word more.
        unsafe {
            let prefix = chunk.add(self.front()).cast::<Prefix>().sub(1);
            prefix.write(Prefix {
                owner: owner.word(),
                size_and_class: self.size << CLASS_BITS | class,
            });
            if is_wide {
                prefix.cast::<usize>().sub(1).write(self.align);
            }
            #[cfg(feature = "checks")]
            owner.with_header(|header| header.ledger().keep_front(chunk));
            prefix.add(1).cast()
        }
    }
}

/// # Safety
/// `ptr` is from `label`, and its block is still there.
#[inline(always)]
unsafe fn prefix_of(ptr: NonNull<u8>) -> *mut Prefix {
    // The pointer may cover only the payload. Each block's provenance is exposed, but Miri's strict
    // mode forbids that way, and the context that could search its blocks is not known yet.
    let exposed = || ptr::with_exposed_provenance_mut(ptr.addr().get());
    // SAFETY: the prefix is right before the pointer.
    unsafe { if cfg!(miri) { ptr.as_ptr() } else { exposed() }.cast::<Prefix>().sub(1) }
}

/// # Safety
/// `ptr` is live.
#[inline(always)]
pub unsafe fn owner_of(ptr: NonNull<u8>) -> Owner {
    // SAFETY: a live chunk's prefix has its owner.
    unsafe { Owner::from_word((*prefix_of(ptr)).owner).unwrap_unchecked() }
}

/// A live chunk, as its prefix tells of it.
pub struct Labelled {
    prefix: *mut Prefix,
    owner: Owner,
    shape: Shape,
}

impl Labelled {
    /// `None` if the chunk is seen not to be live. The mark is tested before the owner is followed.
    ///
    /// # Safety
    /// `ptr` is live, or else has just been freed. This thread may use its context.
    #[inline(always)]
    pub unsafe fn at(ptr: NonNull<u8>) -> Option<Self> {
        // SAFETY: with the mark, the prefix is as `label` wrote it.
        unsafe {
            let prefix = prefix_of(ptr);
            let (owner, word) = (Owner::from_word((*prefix).owner)?, (*prefix).size_and_class);
            let align = match word & WIDE {
                WIDE => prefix.cast::<usize>().sub(1).read(),
                class => ALIGN << class,
            };
            let chunk = Self { prefix, owner, shape: Shape { size: word >> CLASS_BITS, align } };
            chunk.is_in_ledger().then_some(chunk)
        }
    }

    /// Under `checks` a freed chunk keeps its mark, so that its context can be asked, and keep the fault.
    #[inline(always)]
    fn is_in_ledger(&self) -> bool {
        #[allow(unused_mut, reason = "only `checks` asks")]
        let mut is_live = true;
        #[cfg(feature = "checks")]
        // SAFETY: the context has had this chunk.
        unsafe {
            let (chunk, layout) = (self.start(), self.shape.layout());
            self.owner
                .with_header(|header| is_live = header.ledger().is_live(header, chunk, layout));
        }
        is_live
    }

    #[inline(always)]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    #[inline(always)]
    pub fn owner(&self) -> Owner {
        self.owner
    }

    #[inline(always)]
    fn start(&self) -> NonNull<u8> {
        // SAFETY: the prefix ends the chunk's front.
        unsafe { NonNull::new_unchecked(self.prefix.add(1)).cast::<u8>().sub(self.shape.front()) }
    }

    /// # Safety
    /// The chunk is still live, and nothing else uses it.
    #[inline(always)]
    unsafe fn clear_mark(&self) {
        if !cfg!(feature = "checks") {
            // SAFETY: the prefix is in the chunk.
            unsafe { (*self.prefix).owner = ptr::null_mut() };
        }
    }

    /// # Safety
    /// The chunk is still live, and is not used again.
    #[inline(always)]
    pub unsafe fn free(self) {
        // SAFETY: the chunk is its owner's, and has this layout.
        unsafe {
            self.clear_mark();
            self.owner.free(self.start(), self.shape.layout());
        }
    }

    /// # Safety
    /// The chunk is still live. After a success, only the result is used.
    #[inline(always)]
    pub unsafe fn resize(self, new: Shape) -> Result<NonNull<u8>> {
        let start = self.start();
        // SAFETY: the chunk is its owner's, and has the old layout until a resize succeeds.
        unsafe {
            // The place that it may leave must not pass for a live chunk.
            self.clear_mark();
            match self.owner.realloc(start, self.shape.layout(), new.layout()) {
                Ok(chunk) => Ok(new.label(chunk, self.owner)),
                Err(error) => {
                    self.shape.label(start, self.owner);
                    Err(error)
                }
            }
        }
    }
}

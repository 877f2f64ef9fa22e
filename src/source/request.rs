//! A request for a block whose size the source may choose.

use core::alloc::Layout;

/// What a context asks of [`BlockSource::acquire_within`](crate::BlockSource::acquire_within): the
/// block that it needs, the size that it usually takes, and the most that it has use for.
///
/// ```
/// use core::alloc::Layout;
/// use memcx::source::Request;
///
/// let request = Request::new(Layout::new::<[u64; 8]>()).with_usual(512).with_wish(4096);
/// let request = request.at_most(1000);
/// assert_eq!((request.least().size(), request.usual().size(), request.wish()), (64, 512, 1000));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Request {
    /// Invariant: `least.size() <= usual <= wish`, and `wish` makes a layout with this alignment.
    least: Layout,
    usual: usize,
    wish: usize,
    marks: u8,
}

/// The caller has another way, so a failure is not to be counted as a refusal.
const TENTATIVE: u8 = 1;

/// It is for a keeper, which takes exactly one request.
const KEEPER: u8 = 2;

/// The block will probably never come back, and so is best kept out of the way.
const LASTING: u8 = 4;

impl Request {
    /// A request for just this layout.
    #[inline(always)]
    pub const fn new(least: Layout) -> Self {
        let (usual, wish) = (least.size(), least.size());
        Self { least, usual, wish, marks: 0 }
    }

    /// Raises the usual size to `bytes`, and the wish with it. A size too large for a layout is
    /// cut.
    #[inline(always)]
    #[must_use]
    pub fn with_usual(self, bytes: usize) -> Self {
        let raised = self.with_wish(bytes);
        Self { usual: self.usual.max(bytes).min(raised.wish), ..raised }
    }

    /// Raises the wish to `bytes`. A size too large for a layout is cut.
    #[inline(always)]
    #[must_use]
    pub fn with_wish(self, bytes: usize) -> Self {
        let largest = isize::MAX as usize - (self.least.align() - 1);
        Self { wish: self.wish.max(bytes.min(largest)), ..self }
    }

    /// Lowers the usual size and the wish to `bytes`, but not below what is needed.
    #[inline(always)]
    #[must_use]
    pub fn at_most(self, bytes: usize) -> Self {
        let most = bytes.max(self.least.size());
        Self { usual: self.usual.min(most), wish: self.wish.min(most), ..self }
    }

    /// All three sizes at once.
    ///
    /// # Safety
    /// `usual` and `wish` each make a layout with the alignment of `least`.
    #[inline(always)]
    pub(crate) unsafe fn from_sizes(least: Layout, usual: usize, wish: usize) -> Self {
        let usual = usual.max(least.size());
        Self { usual, wish: wish.max(usual), ..Self::new(least) }
    }

    /// The smallest block that will do.
    #[inline(always)]
    pub const fn least(&self) -> Layout {
        self.least
    }

    /// The block to grant if the source cannot tell how full it is.
    #[inline(always)]
    pub const fn usual(&self) -> Layout {
        // SAFETY: the size is at most the wish, which makes a layout with this alignment.
        unsafe { Layout::from_size_align_unchecked(self.usual, self.least.align()) }
    }

    /// The size to grant if the source has plenty. A limit may have no room for more.
    #[inline(always)]
    pub const fn wish(&self) -> usize {
        self.wish
    }

    /// The size to name if it is refused. A keeper that may have any size has none.
    #[inline(always)]
    pub(crate) const fn asked(&self) -> usize {
        if self.is_for_keeper() && !self.is_exact() { 0 } else { self.least.size() }
    }

    /// Whether the source has no choice of size.
    #[inline(always)]
    pub(crate) const fn is_exact(&self) -> bool {
        self.wish == self.least.size()
    }

    /// The same request for just the least size.
    #[inline(always)]
    pub(crate) const fn only_least(self) -> Self {
        Self { marks: self.marks, ..Self::new(self.least) }
    }

    /// The same request for just the usual size.
    #[inline(always)]
    pub(crate) const fn only_usual(self) -> Self {
        Self { least: self.usual(), wish: self.usual, ..self }
    }

    #[inline(always)]
    pub(crate) const fn is_tentative(&self) -> bool {
        self.marks & TENTATIVE != 0
    }

    #[inline(always)]
    pub(crate) const fn tentative_if(self, has_another_way: bool) -> Self {
        Self { marks: self.marks | if has_another_way { TENTATIVE } else { 0 }, ..self }
    }

    #[inline(always)]
    pub(crate) const fn is_for_keeper(&self) -> bool {
        self.marks & KEEPER != 0
    }

    #[inline(always)]
    pub(crate) const fn is_lasting(&self) -> bool {
        self.marks & LASTING != 0
    }

    #[inline(always)]
    pub(crate) const fn for_keeper(self, is_lasting: bool) -> Self {
        Self { marks: KEEPER | if is_lasting { LASTING } else { 0 }, ..self }
    }
}

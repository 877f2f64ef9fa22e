//! Which of its two ways an AllocSet cuts in.

/// The first field of either way's state, which says whose the rest is.
#[repr(C)]
pub(crate) struct Way {
    #[cfg(target_pointer_width = "64")]
    merges: usize,
}

impl Way {
    pub(super) const MERGING: Self = Self {
        #[cfg(target_pointer_width = "64")]
        merges: 1,
    };

    #[cfg(target_pointer_width = "64")]
    pub(super) const CLASSES: Self = Self { merges: 0 };

    #[cfg(target_pointer_width = "64")]
    #[inline(always)]
    pub(super) fn merges(&self) -> bool {
        self.merges != 0
    }
}

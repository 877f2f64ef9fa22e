//! How one request may be served.

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub struct AllocMode: u32 {
        /// It must not enter the source.
        const NO_GROW = 1;
        /// The caller has another way, so nothing counts a failure as a refusal.
        const TENTATIVE = 1 << 1;
        /// The context has been trimmed for it, so a refusal is final.
        const TRIMMED = 1 << 2;
    }
}

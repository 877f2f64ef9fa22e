//! Switches on a context, and on one request.

bitflags::bitflags! {
    /// Switches on a context. See [`Config::flags`](crate::Config::flags).
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        /// Allocating, resizing and freeing never enter the source, so they take no lock and
        /// have a fixed worst case. Blocks that become empty are kept. Creating a child, reset
        /// and delete still use the source.
        const NO_GROW = 1;
        /// A chunk's bytes are zeroed with volatile writes when they are given up: by a free, a
        /// resize, a reset or a delete. Descendants inherit the flag, and so does a context that
        /// is created on a source that has it. It cannot be cleared.
        const WIPE = 1 << 1;
    }

    /// Switches on one call of [`alloc_layout_with`](crate::Context::alloc_layout_with).
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct AllocFlags: u32 {
        /// The chunk is filled with zeros.
        const ZERO = 1;
        /// The call never enters the source.
        const NO_GROW = 1 << 1;
    }
}

#[cfg(feature = "defmt")]
fn format_names<F: bitflags::Flags>(flags: &F, f: defmt::Formatter<'_>) {
    defmt::write!(f, "(");
    for (index, (name, _)) in flags.iter_names().enumerate() {
        defmt::write!(f, "{=str}{=str}", if index == 0 { "" } else { " | " }, name);
    }
    defmt::write!(f, ")");
}

#[cfg(feature = "defmt")]
impl defmt::Format for Flags {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Flags");
        format_names(self, f);
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for AllocFlags {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "AllocFlags");
        format_names(self, f);
    }
}

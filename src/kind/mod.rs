//! How a context cuts chunks.
//!
//! | kind | its cutter where memory is bounded | where it is ample | in a shared context |
//! |---|---|---|---|
//! | `AllocSet` | `merging` | `classes` | `merging` |
//! | `Generation` | `merging` | `merging` | `merging` |
//! | `Bump` | `bump` | `bump` | `merging` |
//! | `Slab` | `slab` | `slab` | `slab` |
//!
//! The cutters know nothing of each other, or of the source. `driver` runs their steps.

pub mod any;
#[cfg(target_pointer_width = "64")]
mod classes;
mod cutter;
mod dispatch;
pub(crate) mod driver;
mod merging;

pub(crate) use cutter::{Body, Cutter, InitArgs};
pub(crate) use dispatch::Dispatch;
pub use dispatch::Kind;

use crate::base::fault::Fault;
use crate::raw::audit::Audit;
use crate::raw::blocks::Outgoing;
use crate::raw::header::Header;
use crate::raw::status::{Marks, TAGS};
use merging::Merging;

/// The list of the kinds. It gives each one's module and type to the macro `$then`.
macro_rules! for_each_kind {
    ($then:ident) => {
        $then! {
            alloc_set::AllocSet,
            bump::Bump,
            generation::Generation,
            slab::Slab,
        }
    };
}

pub(crate) use for_each_kind;

/// A kind that is on the list, and so can be created.
pub(crate) trait Listed: Kind {
    /// Names the kind in a header's status.
    const TAG: u32;
}

/// Evaluates `$call` with the cutter that a header's status names, and its body.
macro_rules! by_status {
    ($header:ident, [$($kind:ty),*], |$C:ident, $body:ident| $call:expr) => {
        match $header.status().tag() {
            $(<$kind>::TAG if !$header.status().any(Marks::MERGES) => {
                type $C = <$kind as Dispatch>::Ample;
                // SAFETY: a context that does not merge has its kind's cutter for ample memory.
                let $body = unsafe { Body::<$C>::around($header) };
                $call
            })*
            _ => {
                type $C = Merging;
                // SAFETY: every tag is on the list, so the status has `MERGES`.
                let $body = unsafe { Body::<$C>::around($header) };
                $call
            }
        }
    };
}

/// Declares the kinds, and the calls that go by a header's status. Those are the rare ones. They
/// are not in the table of operations, so only a program that uses them links them.
macro_rules! declare {
    ($($module:ident::$kind:ident,)*) => {
        enum Tag {
            $($kind,)*
        }

        const _: () = assert!([$(Tag::$kind,)*].len() == TAGS as usize);

        $(
            pub mod $module;

            impl Kind for $module::$kind {}

            impl Listed for $module::$kind {
                const TAG: u32 = Tag::$kind as u32;
            }
        )*

        /// The most that any kind's header and state take where memory is ample.
        pub const LARGEST_BODY: usize = {
            let mut most = 0;
            $(if Body::<<$module::$kind as Dispatch>::Ample>::SIZE > most {
                most = Body::<<$module::$kind as Dispatch>::Ample>::SIZE;
            })*
            crate::base::arith::stride(most)
        };

        /// The name of a header's kind.
        pub fn name_of(header: &Header) -> &'static str {
            [$($module::$kind::NAME,)*].get(header.status().tag() as usize).copied().unwrap_or("")
        }

        fn trim(header: &Header, out: &mut Outgoing) {
            by_status!(header, [$($module::$kind),*], |C, body| <C as Cutter>::trim(body, out))
        }

        /// Retires the empty blocks that a header's cutter keeps for the next request.
        pub fn retire_spares(header: &Header, out: &mut Outgoing) {
            by_status!(header, [$($module::$kind),*], |C, body| C::retire_spares(body, out))
        }

        /// Examines the state of a header's cutter, and compares it with the count of free bytes.
        pub fn survey(header: &Header, audit: &mut Audit<'_>) -> Result<(), Fault> {
            let found = by_status!(header, [$($module::$kind),*], |C, body| {
                if !audit.covers(body.cursor()) {
                    return Err(Fault::Cursor);
                }
                C::survey(body, audit)?
            });
            let blocks = header.blocks();
            if found + blocks.abandoned() == blocks.spare() { Ok(()) } else { Err(Fault::FreeList) }
        }
    };
}

for_each_kind!(declare);

/// The bytes that a context holds and could allocate.
#[inline]
pub fn free_bytes(header: &Header) -> usize {
    let (cursor, spare) = (header.cursor(), header.blocks().spare());
    if header.status().any(Marks::MERGES) {
        // SAFETY: the status names this cutter.
        unsafe { Body::<Merging>::around(header) }.cursor().room() + spare
    } else if header.status().tag() == bump::Bump::TAG {
        cursor.room()
    } else {
        cursor.room() + spare
    }
}

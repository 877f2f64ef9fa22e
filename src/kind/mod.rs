//! How a context cuts chunks. Each kind has a file, and knows nothing of the others.

pub mod any;
mod cutter;

pub use cutter::Kind;
pub(crate) use cutter::{Birth, Body, Cutter};

use crate::base::fault::Fault;
use crate::raw::audit::Audit;
use crate::raw::header::Header;
use crate::raw::status::TAGS;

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

/// Evaluates `$call` with a header's kind and its body, or `$damaged` if its tag names no kind.
macro_rules! by_tag {
    ($header:ident, [$($kind:ty),*], |$K:ident, $body:ident| $call:expr, $damaged:expr) => {
        match $header.status().tag() {
            $(<$kind>::TAG => {
                type $K = $kind;
                // SAFETY: the tag names the header's kind.
                let $body = unsafe { Body::<$K>::around($header) };
                $call
            })*
            _ => $damaged,
        }
    };
}

/// Declares the kinds, and the calls that go by a header's tag. Those are the rare ones.
/// They are not in a kind's table of operations, so only a program that uses them links them.
macro_rules! declare {
    ($($module:ident::$kind:ident,)*) => {
        enum Tag {
            $($kind,)*
        }

        $(
            pub mod $module;

            impl Kind for $module::$kind {}

            impl Listed for $module::$kind {
                const TAG: u32 = Tag::$kind as u32;
            }

            const _: () = assert!($module::$kind::TAG < TAGS);
        )*

        /// The most that any kind's header and state take where memory is ample.
        pub const LARGEST_BODY: usize = {
            let mut most = 0;
            $(if $module::$kind::AMPLE_SIZE > most {
                most = $module::$kind::AMPLE_SIZE;
            })*
            most
        };

        /// The name of a header's kind.
        pub fn name_of(header: &Header) -> &'static str {
            [$($module::$kind::NAME,)*].get(header.status().tag() as usize).copied().unwrap_or("")
        }

        fn trim(header: &Header) {
            by_tag!(header, [$($module::$kind),*], |K, body| K::trim(body), ())
        }

        fn follow_no_grow(header: &Header) {
            by_tag!(header, [$($module::$kind),*], |K, body| K::follow_no_grow(body), ())
        }

        /// Whether the kind with this tag never refuses a chunk that insists on shrinking.
        pub fn always_shrinks(tag: u32) -> bool {
            [$($module::$kind::ALWAYS_SHRINKS,)*].get(tag as usize) == Some(&true)
        }

        /// See `Cutter::keep_calls_short`.
        pub fn keep_calls_short(header: &Header) {
            by_tag!(header, [$($module::$kind),*], |K, body| K::keep_calls_short(body), ())
        }

        /// Examines the state of a header's kind, and returns the bytes that are free.
        pub fn survey(header: &Header, audit: &mut Audit<'_>) -> Result<usize, Fault> {
            by_tag!(header, [$($module::$kind),*], |K, body| K::survey(body, audit), Err(Fault::Tree))
        }
    };
}

for_each_kind!(declare);

//! The functions of `memcx.h`, for a program that has both Rust and C.
//!
//! A program with no Rust links the library in the repository's `capi/` instead. The manual's page for C
//! covers both.
//!
//! ```
//! use core::ffi::{CStr, c_char, c_void};
//! use memcx::{Config, SharedContext, capi, source::StaticArena};
//!
//! static ARENA: StaticArena<8192> = StaticArena::new();
//! static NET: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("net"));
//!
//! memcx::export_c!();
//!
//! // C would define this, and call these.
//! #[unsafe(no_mangle)]
//! unsafe extern "C" fn memcx_port_fatal(why: *const c_char) {
//!     panic!("{:?}", unsafe { CStr::from_ptr(why) });
//! }
//! unsafe extern "C" {
//!     fn memcx_alloc(cx: capi::Handle, size: usize) -> *mut c_void;
//! }
//!
//! // SAFETY: the handle is that of a static with the lock that `export_c!` was given.
//! let packet = unsafe { memcx_alloc(capi::handle(&NET), 1500) };
//! assert!(!packet.is_null() && NET.stats().held > 1500);
//! ```

mod chunks;
mod contexts;
mod export;
mod rows;

#[doc(hidden)]
pub use rows::Row;

use crate::base::error::AllocError;
use crate::context::Context;
use crate::kind::any::Tabled;
use crate::lock::Lock;
use crate::palloc::owner::Owner;
use crate::shared::{context::SharedContext, loan::Loan};
use core::ffi::{CStr, c_char};
use core::{iter, marker::PhantomData, ptr};

/// A `memcx *`, to pass to C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(*mut ());

/// Lets C allocate in a context of Rust's, and create contexts below it. One report then covers both
/// languages. C may not reset or delete it.
///
/// The context must have the lock that [`export_c!`](crate::export_c) was given. A [`Report`](crate::Report)
/// keeps the names of C's contexts, so C must give those below this one names that last for ever.
pub fn handle<L: Lock + Send + Sync>(context: &'static SharedContext<L>) -> Handle {
    Handle::of(Owner::shared(context))
}

/// The functions that `export_c!` exports. Each has the contract that the header gives it.
#[doc(hidden)]
#[derive(Debug)]
pub struct Api<L>(PhantomData<L>);

/// What a handle leads to.
enum Target<'cx, L: Lock + 'static> {
    Null,
    Shared(&'cx SharedContext<L>),
    Private(&'cx Context<Tabled>),
}

impl Handle {
    const NULL: Self = Self(ptr::null_mut());

    #[inline(always)]
    fn of(owner: Owner) -> Self {
        Self(owner.word())
    }

    #[inline(always)]
    fn owner(self) -> Option<Owner> {
        Owner::from_word(self.0)
    }

    /// # Safety
    /// It is null, or is of a context that stays for `'cx` and that this task may use. Each shared
    /// context from there up has this lock.
    #[inline(always)]
    unsafe fn target<'cx, L: Lock>(self) -> Target<'cx, L> {
        let Some(owner) = self.owner() else { return Target::Null };
        // SAFETY: the context is there, and has this lock if it is shared.
        unsafe {
            match owner.as_shared() {
                Some(shared) => Target::Shared(shared.typed()),
                None => Target::Private(owner.as_private()),
            }
        }
    }
}

impl<L: Lock + Send + Sync + 'static> Api<L> {
    /// Brings up to date the row that a private context's tree has in the reports of a shared one.
    ///
    /// # Safety
    /// If the tree is on a shared context, that has this lock.
    #[cold]
    unsafe fn tell_lender(context: &Context<Tabled>, failures: u32) {
        let lineage = iter::successors(Some(context.header()), |one| one.family().parent());
        if let Some(top) = lineage.last().filter(|top| top.blocks().stored().is_linked()) {
            // SAFETY: only a loan is linked.
            let loan = unsafe { top.blocks().stored().downcast::<Loan<'_, L>>() };
            loan.tell(crate::inspect::stats::Stats::of(top).limit, failures);
        }
    }

    /// Follows each request that fails. No context has counted one that `was_made` denies.
    ///
    /// # Safety
    /// As for `Handle::target`.
    #[cold]
    #[inline(never)]
    unsafe fn note_failure(cx: Handle, was_made: bool) {
        // SAFETY: the contract is the same.
        match unsafe { cx.target::<L>() } {
            Target::Shared(shared) if !was_made => {
                shared.count_failure(AllocError::TooLarge.into())
            }
            Target::Private(private) => {
                if !was_made {
                    private.header().blocks().refuse(AllocError::TooLarge.into(), 0);
                }
                // SAFETY: the lock is this one.
                unsafe { Self::tell_lender(private, 1) }
            }
            _ => {}
        }
    }
}

/// Reports misuse to the program, which does not return.
#[cold]
#[inline]
fn fatal(why: &'static CStr) -> ! {
    unsafe extern "C" {
        fn memcx_port_fatal(why: *const c_char);
    }
    loop {
        // SAFETY: the header has the program define it, and the text ends in a zero.
        unsafe { memcx_port_fatal(why.as_ptr()) }
    }
}

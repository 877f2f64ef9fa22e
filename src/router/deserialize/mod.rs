//! Running any `Deserialize` in a scope, and stopping it at the budget.
//!
//! | file | job |
//! |---|---|
//! | `guard` | stands between the type and the format, and asks the allowance at each step |
//! | `allowance` | what a value may still take |
//! | `brief` | keeps a hostile string from becoming a huge message |

mod allowance;
mod brief;
mod guard;

use super::{Current, Router};
use crate::base::error::AllocError;
use crate::lock::Lock;
use crate::shared::context::SharedContext;
use allowance::Account;
use core::{alloc::GlobalAlloc, error::Error, fmt};
use serde_core::{Deserialize, Deserializer};

/// How deeply [`Router::deserialize`] lets a value nest. Each sequence, map, struct, enum, newtype and
/// `Some` is a level.
pub const MAX_DEPTH: usize = 32;

/// How many budgets the copies of one of serde's buffers may come to.
const MAX_COPIES: usize = 4;

/// Why [`Router::deserialize`] has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum DeserializeError<E> {
    /// The budget, or its source, has refused a request.
    Memory(AllocError),
    /// The input is malformed, does not suit the type, or nests deeper than [`MAX_DEPTH`].
    Format(E),
}

impl<A: GlobalAlloc, C: Current<L>, L: Lock + Sync> Router<A, C, L> {
    /// Deserializes a value in a [scope](Self::scope) of `context`, from any format. Once the budget has
    /// refused, it stops at the next element, key or value, so about one allocation spills. It needs
    /// the feature `serde`.
    ///
    /// ```
    /// use memcx::router::{DeserializeError, Router, Slot};
    /// use memcx::{AllocError, Config, SharedContext, source::Heap};
    /// use serde_core::de::value::{Error, SeqDeserializer};
    /// use std::alloc::System;
    ///
    /// #[global_allocator]
    /// static ROUTER: Router<System, Slot> = Router::new(&System, Slot::new());
    /// static HEAP: Heap<System> = Heap::new(&System);
    /// static INPUT: SharedContext = SharedContext::new(&HEAP, Config::alloc_set("input").limit(4096));
    ///
    /// fn main() {
    ///     let endless = SeqDeserializer::<_, Error>::new(0_u64..);
    ///     let parsed = ROUTER.deserialize::<Vec<u64>, _>(&INPUT, endless);
    ///     assert_eq!(parsed, Err(DeserializeError::Memory(AllocError::LimitExceeded)));
    /// }
    /// ```
    ///
    /// The type is never told a length that the input claims, and so reserves nothing for it. An
    /// untagged, internally tagged or flattened value is also refused if serde's copies of it, one for
    /// each level, could take more than four times the budget.
    ///
    /// It cannot stop what a format or a type does within one step. **serde_json quotes the whole of a
    /// string that stands where the type wants something else,** at up to six times its length. For
    /// any type but `Value`, bound the strings first, as the manual's page on connections does. With
    /// serde_json's feature `raw_value`, even `Value` can escape.
    ///
    /// # Errors
    /// The value has been dropped, as far as it was built. If the budget has refused, that is the error,
    /// whatever the format says.
    pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        &self,
        context: &'static SharedContext<L>,
        deserializer: D,
    ) -> Result<T, DeserializeError<D::Error>> {
        let has_room = || self.status().is_ok();
        let account = Account::new(&has_room, context.budget());
        let work = || T::deserialize(account.allowance().wrap(deserializer));
        let result = self.scope(context, work).map_err(DeserializeError::Memory)?;
        if account.is_overdrawn() {
            context.count_failure(AllocError::LimitExceeded.into());
            return Err(DeserializeError::Memory(AllocError::LimitExceeded));
        }
        result.map_err(|brief| DeserializeError::Format(brief.0))
    }
}

impl<E: fmt::Display> fmt::Display for DeserializeError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory(error) => error.fmt(f),
            Self::Format(error) => error.fmt(f),
        }
    }
}

impl<E: Error> Error for DeserializeError<E> {}

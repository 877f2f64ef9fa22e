//! libc's heap. `tests/malloc` tries it on a `malloc` that aligns to 4.

use crate::support::*;
use memcx::pool::{Pool, Vec};
use memcx::{Config, Root, SharedContext, source::Malloc};

fn longest_list(pool: &impl Pool) -> usize {
    let mut list = Vec::new_in(pool);
    while list.extend_from_slice(&[7_u8; 500]).is_ok() {}
    assert!(list.iter().all(|&byte| byte == 7));
    list.len()
}

#[test]
fn one_list_fills_two_thirds_of_a_limit() {
    for limit in [64 * KIB, 300_000, 1024 * KIB] {
        let config = Config::alloc_set("list").limit(limit);
        let private = longest_list(Root::with(Malloc, config).unwrap().as_any());
        let shared = longest_list(&<SharedContext>::new(&Malloc, config));
        assert!(private.min(shared) > limit * 2 / 3, "{private} and {shared} of {limit}");
    }
}

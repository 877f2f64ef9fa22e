//! `Vec` and `String` beside std's, in both sorts of pool.

mod model;

use crate::support::*;
use memcx::{Config, SharedContext, pool::Pool, source::Malloc};
use model::{lists, texts};
use std::rc::Rc;

fn everything<C: Pool>(cx: &C) {
    #[derive(Clone, Debug, PartialEq)]
    #[repr(align(32))]
    struct Counted(u8, Rc<()>);
    let count = Rc::new(());
    lists(cx, many(150), |byte| byte);
    lists(cx, many(150), |_| ());
    lists(cx, many(150), |byte| Counted(byte, count.clone()));
    assert_eq!(Rc::strong_count(&count), 1);
    texts(cx, many(400));
}

#[test]
fn random_operations_match_std_in_each_kind() {
    for plan in kinds() {
        let (_source, root) = plan.sized(KIB).start();
        everything(root.as_any());
        assert_eq!(root.check(), Ok(()));
    }
}

#[test]
fn random_operations_match_std_in_a_shared_context() {
    let cx: SharedContext = SharedContext::new(&Malloc, Config::alloc_set("shared"));
    everything(&cx);
    assert_eq!(cx.check(), Ok(()));
}

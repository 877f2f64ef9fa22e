//! Bugs that Miri must report, which shows that each of its checks is on. `tests/miri/run` names
//! each, with the message that it expects.

use crate::HEAP;
use memcx::Root;
use std::ptr;

#[test]
#[ignore = "undefined behaviour"]
fn a_use_after_delete() {
    let root = Root::new(HEAP, "planted").unwrap();
    let stale = ptr::from_mut(root.alloc(1_u8).unwrap());
    drop(root);
    // SAFETY: none. This is the bug: the keeper is gone.
    assert_eq!(unsafe { stale.read() }, 1);
}

#[test]
#[ignore = "undefined behaviour"]
fn a_write_behind_a_reference() {
    let root = Root::new(HEAP, "planted").unwrap();
    let chunk = root.alloc_layout(std::alloc::Layout::new::<u8>()).unwrap();
    // SAFETY: none. This is the bug: the second write is to memory that `shared` borrows.
    let shared = unsafe {
        chunk.write(1);
        let shared = chunk.as_ref();
        chunk.write(2);
        shared
    };
    assert_eq!(*shared, 2);
}

#[test]
#[ignore = "breaks strict provenance"]
fn a_pointer_from_an_integer() {
    let root = Root::new(HEAP, "planted").unwrap();
    let address = ptr::from_mut(root.alloc(1_u8).unwrap()).expose_provenance();
    // SAFETY: the chunk is live, and its provenance was exposed.
    assert_eq!(unsafe { ptr::with_exposed_provenance::<u8>(address).read() }, 1);
}

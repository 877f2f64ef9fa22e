//! The functions of `memcx.h`, with one task's whole call run after each hold of the lock in
//! another's. `capi/tests` has the rest of the header's promises, in C.

use memcx::capi::{self, Api, Handle, Row};
use memcx::{Config, SharedContext, lock::Lock, source::StaticArena};
use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_char};
use std::{process, ptr};

type C = Api<Preempted>;
type Task = Box<dyn FnOnce()>;

const NO_LIMIT: usize = usize::MAX;
const WIPE: u32 = 1;

thread_local! {
    static HOLDS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
    static WAITING: RefCell<Option<Task>> = const { RefCell::new(None) };
}

struct Preempted(memcx::lock::Spin);

// SAFETY: it is a spinlock. The other task runs once that is free, as it may on any CPU.
unsafe impl Lock for Preempted {
    const INIT: Self = Self(memcx::lock::Spin::INIT);

    fn with<T>(&self, f: impl FnOnce() -> T) -> T {
        let result = self.0.with(f);
        if HOLDS_LEFT.replace(HOLDS_LEFT.get().wrapping_sub(1)) == 0 {
            WAITING.take().into_iter().for_each(|task| task());
        }
        result
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcx_port_fatal(why: *const c_char) {
    // SAFETY: it is a constant C string.
    eprintln!("{:?}", unsafe { CStr::from_ptr(why) });
    process::abort()
}

/// Has `prepare` fill a new tree, and lets the task that it returns preempt `first`, at each place in
/// turn.
fn at_each_hold(first: impl Fn(Handle), prepare: impl Fn(Handle) -> Task) {
    for holds in (0..).step_by(if cfg!(miri) { 3 } else { 1 }) {
        let mut region = Vec::<u8>::with_capacity(16384);
        // SAFETY: the region outlives the tree.
        let root = unsafe { C::init(region.as_mut_ptr().cast(), 16384, c"root".as_ptr()) };
        WAITING.set(Some(prepare(root)));
        HOLDS_LEFT.set(holds);
        first(root);
        let late = WAITING.take().map(|task| task());
        // SAFETY: no other call is under way.
        unsafe {
            assert!(C::check(root).is_null() && C::report(root, ptr::null_mut(), 0) == 1);
            C::delete(root);
        }
        if late.is_some() {
            return assert!(holds > 3);
        }
    }
}

/// A task that deletes a subtree with a secret, and then frees its names.
fn deleter(root: Handle) -> Task {
    let name = CString::from(c"session").into_raw();
    // SAFETY: the name outlives the contexts. The chunk is read only where it is still in the region,
    // and where no tool has hidden it.
    unsafe {
        let session = C::create(root, name, 1024, NO_LIMIT, WIPE);
        let child = C::create(session, name, 1024, NO_LIMIT, 0);
        let secret = C::alloc(session, 64).cast::<u8>().add(40);
        secret.write(0x5E);
        C::realloc(root, C::alloc(C::create_private(child, name, 0, NO_LIMIT, 0), 9), 3000);
        Box::new(move || {
            C::delete(session);
            assert!(cfg!(any(memcx_asan, feature = "valgrind", miri)) || secret.read() != 0x5E);
            drop(CString::from_raw(name));
        })
    }
}

#[test]
fn a_report_may_meet_a_delete() {
    let report = |root| {
        let mut rows = Vec::<Row>::with_capacity(4);
        // SAFETY: there is room for these rows.
        assert!((1..=4).contains(&unsafe { C::report(root, rows.as_mut_ptr(), 4) }));
    };
    at_each_hold(report, deleter);
}

#[test]
fn a_check_may_meet_a_delete() {
    // SAFETY: the context is there.
    at_each_hold(|root| assert!(unsafe { C::check(root) }.is_null()), deleter);
}

#[test]
fn rust_reports_the_contexts_of_c_but_cannot_use_them() {
    static ARENA: StaticArena<8192, Preempted> = StaticArena::new();
    static NET: SharedContext<Preempted> = SharedContext::new(&ARENA, Config::alloc_set("net"));

    // SAFETY: the static has this lock, and the name lasts.
    unsafe {
        assert_eq!((C::report(capi::handle(&NET), ptr::null_mut(), 0), ARENA.usage().used), (1, 0));
        let tls = C::create(capi::handle(&NET), c"tls".as_ptr(), 0, NO_LIMIT, 0);
        assert_eq!((NET.report::<2>().entries()[1].name, NET.children().count()), ("tls", 0));
        C::reset(tls);
        C::delete(tls);
    }
}

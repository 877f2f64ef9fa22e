//! Rust owns the tree, and hands a part of it to `main.c`.

use memcx::{Config, SharedContext, capi, shared, source::StaticArena};

static ARENA: StaticArena<32768> = StaticArena::new();
static SYSTEM: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("system"));
static NET: SharedContext = SYSTEM.child(Config::alloc_set("net").limit(16384));
static LOG: SharedContext = SYSTEM.child(Config::alloc_set("log"));

memcx::export_c!();

#[unsafe(no_mangle)]
extern "C" fn net_context() -> capi::Handle {
    capi::handle(&NET)
}

#[unsafe(no_mangle)]
extern "C" fn system_context() -> capi::Handle {
    capi::handle(&SYSTEM)
}

/// C has made "tls" and "script" below "net", and "net" has refused it once.
#[unsafe(no_mangle)]
extern "C" fn check_in_rust() {
    let _line = shared::Box::new_in([0_u8; 100], &LOG).unwrap();
    assert!(shared::Vec::<u8>::with_capacity_in(8000, &NET).is_err(), "one budget covers both");
    let report = SYSTEM.report::<8>();
    println!("{report}");
    let names: Vec<_> = report.entries().iter().map(|line| (line.depth, line.name)).collect();
    for line in [(0, "system"), (1, "net"), (2, "tls"), (2, "script"), (1, "log")] {
        assert!(names.contains(&line), "{line:?}");
    }
    assert_eq!((report.total().held, NET.stats().limit.unwrap().refusals), (ARENA.usage().used, 2));
}

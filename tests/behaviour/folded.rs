//! A report as folded stacks. `tests/clients` has inferno draw one.

use crate::support::*;
use memcx::{Config, Root};

fn named(name: &'static str, kib: usize) -> Config<memcx::AllocSet> {
    Config::alloc_set(name).keeper(kib * KIB)
}

#[test]
fn each_context_has_a_line_with_its_path_and_its_own_bytes() {
    let system: &Shared = forever(Shared::new(spy(), named("system", 1)));
    let net: &Shared = forever(system.child(named("net", 2)));
    let session = net.spawn(named("session", 3).id(1), "not in reports").unwrap();
    let _trees = [net.root(named("connection", 4).id(7)), session.root(named("request", 5))];
    let expected = "system 1024
system;net 2048
system;net;session#1 3072
system;net;session#1;request 5120
system;net;connection#7 4096";
    assert_eq!(system.report::<8>().folded().to_string(), expected);
    assert_eq!(
        session.report::<8>().folded().to_string(),
        "session#1 3072\nsession#1;request 5120"
    );
}

#[test]
fn the_lines_add_up_whichever_contexts_are_left_out() {
    let root = Root::with(Spy::new(), named("top", 2)).unwrap();
    let middle = root.child_with(named("middle", 1)).unwrap();
    let large = middle.child_with(named("large", 8)).unwrap();
    let _leaf = large.child_with(named("leaf", 4)).unwrap();
    let expected =
        "top 0\ntop;(others);large 8192\ntop;(others);large;leaf 4096\ntop;(others) 3072";
    assert_eq!(root.report::<2>().folded().to_string(), expected);
    assert_eq!(root.report::<0>().folded().to_string(), "top 0\ntop;(others) 15360");
}

#[test]
fn a_name_stays_one_word() {
    let cases = [
        ("a;b", "a:b"),
        ("two\r\nlines", "two__lines"),
        ("uart 1", "uart_1"),
        ("\x1b[31m;", "_[31m:"),
        ("<é>\u{2028}&", "<é>_&"),
        ("", "_"),
    ];
    for (name, word) in cases {
        let root = Root::with(Spy::new(), named(name, 1)).unwrap();
        let _child = root.child_with(named(name, 1)).unwrap();
        let expected = format!("{word} 1024\n{word};{word} 1024");
        assert_eq!(root.report::<2>().folded().to_string(), expected);
    }
}

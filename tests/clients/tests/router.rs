//! serde_json and prost run under budgets, with the router as the global allocator.

use memcx::router::{PerThread, Router};
use memcx::{AllocError, Config, SharedContext, source::Malloc};
use prost::encoding::{DecodeContext, decode_key, string};
use serde_json::{Value, json};
use std::{io, thread};

const LIMIT: usize = 64 * 1024;

static SYSTEM: SharedContext = SharedContext::new(&Malloc, Config::alloc_set("system"));
static HEAP: SharedContext = SYSTEM.child(Config::alloc_set("heap"));

#[global_allocator]
static ROUTER: Router<SharedContext, PerThread> = Router::new(&HEAP, PerThread);

/// The bytes of a context's live chunks and header.
fn in_use(cx: &SharedContext) -> usize {
    cx.trim();
    cx.stats().held - cx.stats().free
}

/// It is small, but each `[0]` becomes a list of its own.
fn hostile_json() -> String {
    format!("[{}0]", "[0],".repeat(20_000))
}

#[test]
fn a_hostile_document_is_an_error_and_the_next_one_parses() {
    static JSON: SharedContext = SYSTEM.child(Config::alloc_set("json").limit(LIMIT));
    let parse = |text: &str| ROUTER.scope(&JSON, || serde_json::from_str::<Value>(text).unwrap());
    let (hostile, large) = (hostile_json(), json!({ "log": "x".repeat(LIMIT / 2) }));
    for _ in 0..3 {
        assert_eq!(parse(&hostile), Err(AllocError::LimitExceeded));
        assert_eq!(parse(&large.to_string()).as_ref(), Ok(&large));
    }
    assert!(JSON.stats().peak <= LIMIT && in_use(&JSON) < 2048, "{:?}", JSON.stats());
    let report = SYSTEM.report::<8>().to_string();
    assert!(
        report.lines().any(|line| line.contains("json") && line.contains("REFUSED")),
        "{report}"
    );
    assert_eq!(SYSTEM.check(), Ok(()));
}

#[test]
fn a_parser_that_polls_the_status_stops_early() {
    static STREAM: SharedContext = SYSTEM.child(Config::alloc_set("stream").limit(LIMIT));

    struct Guarded<'a, 'text>(&'a mut &'text [u8]);

    impl io::Read for Guarded<'_, '_> {
        fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
            ROUTER.status().map_err(|_| io::ErrorKind::OutOfMemory)?;
            self.0.read(into)
        }
    }

    let hostile = hostile_json();
    let mut unread = hostile.as_bytes();
    let parse = || serde_json::from_reader::<_, Value>(Guarded(&mut unread)).is_ok();
    assert_eq!(ROUTER.scope(&STREAM, parse), Err(AllocError::LimitExceeded));
    assert!(unread.len() > hostile.len() * 9 / 10);
}

#[test]
fn a_value_outlives_its_scope_and_grows_and_dies_elsewhere() {
    static CONFIG: SharedContext = SYSTEM.child(Config::alloc_set("config").limit(LIMIT));
    let text = json!({ "pumps": (0..100).collect::<Vec<_>>() }).to_string();
    let mut value: Value = ROUTER.scope(&CONFIG, || serde_json::from_str(&text).unwrap()).unwrap();
    assert!(in_use(&CONFIG) > 100 * size_of::<Value>());
    let worker = thread::spawn(move || {
        let pumps = value["pumps"].as_array_mut().unwrap();
        pumps.extend((100..10_000).map(Value::from));
        pumps.iter().map(|pump| pump.as_u64().unwrap()).eq(0..10_000)
    });
    assert!(worker.join().unwrap());
    assert!(in_use(&CONFIG) < 2048);
}

/// The message `repeated string names = 1`.
fn decode(mut bytes: &[u8]) -> Vec<String> {
    let mut names = Vec::new();
    while !bytes.is_empty() {
        let (_, wire) = decode_key(&mut bytes).unwrap();
        string::merge_repeated(wire, &mut names, &mut bytes, DecodeContext::default()).unwrap();
    }
    names
}

#[test]
fn threads_decode_under_one_budget_and_each_gets_its_own_answer() {
    static PROTO: SharedContext = SYSTEM.child(Config::alloc_set("proto").limit(LIMIT));
    let encode = |names: &[String]| {
        let mut bytes = Vec::new();
        string::encode_repeated(1, names, &mut bytes);
        bytes
    };
    // Two bytes on the wire become a whole `String`.
    let hostile = encode(&vec![String::new(); 20_000]);
    let names = ["pump", "valve"].map(String::from);
    let honest = encode(&names);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                assert_eq!(
                    ROUTER.scope(&PROTO, || decode(&hostile)),
                    Err(AllocError::LimitExceeded)
                );
                assert_eq!((ROUTER.status(), decode(&hostile).len()), (Ok(()), 20_000));
            });
        }
    });
    assert_eq!(ROUTER.scope(&PROTO, || decode(&honest)), Ok(names.to_vec()));
    assert!(PROTO.stats().peak <= LIMIT);
}

//! Two crates that know only `alloc`, each under a budget. Each is given a document that is small on
//! the wire and large in memory. The caller gets an error, and the next request succeeds.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

extern crate alloc;

mod json;
mod memory;
mod protobuf;

use alloc::{format, vec};
use memcx::{AllocError, SharedContext};
use memory::{ARENA, BUDGET, HEAP, JSON, PROTOBUF, SYSTEM};
use prost::Message;
use protobuf::{Series, Upload};
use semihosting::println;

/// Enough that a leak of a few bytes in each would fill a budget.
const ROUNDS: usize = 100;
const OVER_BUDGET: Option<Error> = Some(Error::Memory(AllocError::LimitExceeded));

#[derive(Debug, PartialEq)]
enum Error {
    Memory(AllocError),
    Malformed,
}

impl From<AllocError> for Error {
    fn from(error: AllocError) -> Self {
        Self::Memory(error)
    }
}

#[board::entry]
fn main() -> ! {
    // This goes first, since it looks at the heap's peak.
    stream_stops_early();

    let idle = in_use(&JSON);
    let settings = br#"{"name": "boiler room", "alarms": [60, 85]}"#;
    let mut settings = json::parse(settings).expect("the settings fit");
    assert!(in_use(&JSON) > idle, "the settings are not charged to their scope");

    json_requests();
    protobuf_requests();

    // The settings have outlived their scope, and every refusal since. They can still grow.
    let alarms = settings["alarms"].as_array_mut().expect("an array");
    alarms.extend([90, 95, 99].map(Into::<serde_json::Value>::into));
    assert_eq!(format!("{settings}"), r#"{"alarms":[60,85,90,95,99],"name":"boiler room"}"#);

    let report = SYSTEM.report::<4>();
    println!("{report}");
    assert_eq!(report.total().held, ARENA.usage().used);
    drop(settings);
    for context in [&HEAP, &JSON, &PROTOBUF] {
        context.trim();
        assert_eq!(context.stats().blocks, 1, "{context:?} has a leak");
    }
    assert_eq!(SYSTEM.check(), Ok(()));
    println!("codecs: ok");
    board::exit(0)
}

fn in_use(context: &SharedContext) -> usize {
    context.trim();
    context.stats().held - context.stats().free
}

/// Parsed to its end, this stream would take more than the whole arena, and the program would abort.
fn stream_stops_early() {
    static HOSTILE: [[u8; 4]; 4000] = [*b"[0]\n"; _];
    assert!(HOSTILE.len() * 2 * size_of::<serde_json::Value>() > ARENA.usage().capacity);
    assert_eq!(json::parse_stream(HOSTILE.as_flattened()).err(), OVER_BUDGET);
    let spilled = HEAP.stats().peak;
    println!("a stream of {} B was stopped with {spilled} B in the heap", size_of_val(&HOSTILE));
    assert!(spilled <= 2 * BUDGET);
    assert_eq!(json::parse_stream(b"[1]\n[2]\n").map(|documents| documents.len()), Ok(2));
}

fn json_requests() {
    let hostile = format!("[{}0]", "0,".repeat(500));
    for round in 0..ROUNDS {
        assert_eq!(json::parse(hostile.as_bytes()).err(), OVER_BUDGET);
        let text = format!(r#"{{"id": {round}, "set": {{"valve": "open"}}}}"#);
        let request = json::parse(text.as_bytes()).expect("the next request fits");
        assert!(request["id"] == round && request["set"]["valve"] == "open");
    }
    assert_eq!(json::parse(b"[1, 2"), Err(Error::Malformed));
    println!("serde_json: {ROUNDS} hostile documents of {} B were refused", hostile.len());
}

fn protobuf_requests() {
    // An empty `Series` is two bytes on the wire.
    let hostile = [2 << 3 | 2, 0].repeat(500);
    for round in 0..ROUNDS {
        assert_eq!(protobuf::decode(&hostile).err(), OVER_BUDGET);
        let series = Series { name: "flow".into(), samples: (-20..round as i32).collect() };
        let upload = Upload { device: format!("pump {round}"), series: vec![series; 2] };
        assert_eq!(protobuf::decode(&upload.encode_to_vec()), Ok(upload));
    }
    assert_eq!(protobuf::decode(&hostile[..3]), Err(Error::Malformed));
    println!("prost: {ROUNDS} hostile messages of {} B were refused", hostile.len());
}

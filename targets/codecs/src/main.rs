//! Crates that know only `alloc`, under budgets. Each is given documents that are small on
//! the wire and large in memory. The caller gets an error, and the next request succeeds.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

extern crate alloc;

mod hostile;
mod json;
mod memory;
mod protobuf;

use alloc::{format, vec};
use memcx::{AllocError, SharedContext, router::DeserializeError};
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

impl<E> From<DeserializeError<E>> for Error {
    fn from(error: DeserializeError<E>) -> Self {
        match error {
            DeserializeError::Memory(error) => Self::Memory(error),
            DeserializeError::Format(_) => Self::Malformed,
        }
    }
}

#[board::entry]
fn main() -> ! {
    let idle = in_use(&JSON);
    let settings = br#"{"name": "boiler room", "alarms": [60, 85]}"#;
    let mut settings = json::parse_value(settings).expect("the settings fit");
    assert!(in_use(&JSON) > idle, "the settings are not charged to their scope");

    json_requests();
    protobuf_requests();
    SYSTEM.reset_peaks();
    hostile::none_aborts();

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

fn json_requests() {
    let hostile = format!("[{}0]", r#"{"":0},"#.repeat(500));
    HEAP.reset_peaks();
    for round in 0..ROUNDS {
        assert_eq!(json::parse_value(hostile.as_bytes()).err(), OVER_BUDGET);
        let text = format!(r#"{{"id": {round}, "set": {{"valve": "open"}}}}"#);
        let request = json::parse_value(text.as_bytes()).expect("the next request fits");
        assert!(request["id"] == round && request["set"]["valve"] == "open");
    }
    assert!(HEAP.stats().peak < hostile.len() + 2 * BUDGET, "the parser did not stop at once");
    assert_eq!(json::parse_value(b"[1, 2"), Err(Error::Malformed));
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

//! Documents of up to 16 KiB that are built to take memory or stack, each read as every type here.

use crate::memory::{HEAP, JSON, ROUTER};
use crate::{Error, json};
use alloc::{collections::BTreeMap, string::String, vec::Vec};
use semihosting::println;
use serde::Deserialize;
use serde_json::Value;

const LONGEST: usize = 16 * 1024;

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Request {
    id: u32,
    #[serde(default)]
    commands: Vec<Command>,
}

#[derive(Debug, Deserialize, PartialEq)]
enum Command {
    Stop,
    Say(String),
    Set(BTreeMap<String, u8>),
    Batch(Vec<Command>),
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(untagged)]
enum Reading {
    One(u32),
    Text(String),
    Many(Vec<Reading>),
    Other(Value),
}

#[derive(Debug, Deserialize, PartialEq)]
struct Flat {
    id: u32,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

/// What starts a document, what is repeated in it, and what ends it. `#` becomes a new letter.
type Pattern = [&'static [u8]; 3];

const JSON_BODIES: &[Pattern] = &[
    [b"[", br#"{"":0},"#, b"0]"],
    [b"[", br#"{"":{"":{"":[]}}},"#, b"0]"],
    [b"[", b"0,", b"0]"],
    [b"[", b"[0],", b"0]"],
    [b"[", br#""Stop","#, br#""Stop"]"#],
    [b"[", br#"{"Set":{"":0}},"#, br#""Stop"]"#],
    [b"{", br###""##":0,"###, br#""":0}"#],
    [b"", b"[", b""],
    [b"", br#"{"":"#, b""],
    [b"", br#"[{"Batch":"#, b""],
    [b"\"", b"a", b"\""],
    [b"\"", b"\x7F", b"\""],
    [b"\"", br#"\"\\"#, b"\""],
    [b"\"", b"a", br#"\n""#],
    [br#""\n"#, b"a", br#"\n""#],
    [b"[\"", b"\x7F", b"\"]"],
    [b"{\"", b"\x7F", b"\":0}"],
    [b"", b"9", b""],
];

/// What a body stands in.
const JSON_PLACES: &[[&[u8]; 2]] = &[
    [b"", b""],
    [br#"{"id":"#, b"}"],
    [br#"{"id":1,"commands":"#, b"}"],
    [br#"{"id":1,"commands":[{"Say":"#, b"}]}"],
];

/// Each is a `Request` that claims 16,000 of something.
const POSTCARD: &[Pattern] = &[
    [b"\x01\x80\x7D", b"\x00", b""],
    [b"\x01\x80\x7D", b"\x02\x01\x00\x00", b""],
    [b"\x01\x01\x01\x80\x7D", b"a", b""],
    [b"\x01\x01\x02\x80\x7D", b"\x02##\x00", b""],
    [b"\x01\x80\x7D", b"\x03\x80\x7D", b""],
];

/// Fills the start of `buffer` with as many repeats as fit.
fn build<'a>(buffer: &'a mut [u8], place: [&[u8]; 2], [start, middle, end]: Pattern) -> &'a [u8] {
    let repeats = (buffer.len() - [place[0], start, end, place[1]].concat().len()) / middle.len();
    let middles = (0..repeats).flat_map(|repeat| {
        let mut rest = repeat;
        middle.iter().map(move |&byte| {
            let letter = b'a' + (rest % 26) as u8;
            rest /= if byte == b'#' { 26 } else { 1 };
            if byte == b'#' { letter } else { byte }
        })
    });
    let bytes =
        place[0].iter().chain(start).copied().chain(middles).chain([end, place[1]].concat());
    let len = buffer.iter_mut().zip(bytes).map(|(to, byte)| *to = byte).count();
    &buffer[..len]
}

fn as_each_type(text: &[u8]) -> [Option<Error>; 4] {
    [
        json::parse_value(text).err(),
        json::parse::<Request>(text).err(),
        json::parse::<Reading>(text).err(),
        json::parse::<Flat>(text).err(),
    ]
}

fn from_postcard(bytes: &[u8]) -> Result<Request, Error> {
    Ok(ROUTER.deserialize(&JSON, &mut postcard::Deserializer::from_bytes(bytes))?)
}

/// None may abort the program, and an honest request follows each.
pub fn none_aborts() {
    let (mut buffer, mut documents, mut refused) = ([0; LONGEST], 0, 0);
    let mut note = |error: Option<Error>| {
        refused += usize::from(matches!(error, Some(Error::Memory(_))));
        let honest = Request { id: 7, commands: [Command::Say("hi".into())].into() };
        assert_eq!(json::parse(br#"{"id": 7, "commands": [{"Say": "hi"}]}"#).as_ref(), Ok(&honest));
        assert_eq!(from_postcard(b"\x07\x01\x01\x02hi"), Ok(honest));
    };
    for len in [64, 386, 1000, 1030, 2500, 4200, 8300, LONGEST - 100, LONGEST] {
        for &place in JSON_PLACES {
            for &body in JSON_BODIES {
                as_each_type(build(&mut buffer[..len], place, body))
                    .into_iter()
                    .for_each(&mut note);
                documents += 1;
            }
        }
        for &pattern in POSTCARD {
            note(Some(from_postcard(build(&mut buffer[..len], [b""; 2], pattern)).unwrap_err()));
            documents += 1;
        }
    }
    // These are well formed, and may fit the budget until serde copies them at each level.
    for depth in 1..32 {
        let (open, close) = ([b'['; 32], [b']'; 32]);
        for (body, len) in JSON_BODIES
            .iter()
            .flat_map(|&body| [(body, 90), (body, 190), (body, 320), (body, 1000)])
        {
            let text = build(&mut buffer[..len], [&open[..depth], &close[..depth]], body);
            as_each_type(text).into_iter().for_each(&mut note);
            documents += 1;
        }
    }
    let spilled = HEAP.stats().peak;
    println!(
        "serde: {documents} hostile documents, {refused} refusals, at most {spilled} B in the heap"
    );
    assert!(refused > documents / 2);
}

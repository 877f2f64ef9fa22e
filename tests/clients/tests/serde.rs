//! `Router::deserialize` on serde_json and postcard.

use memcx::router::{DeserializeError, MAX_DEPTH, PerThread, Router};
use memcx::{AllocError, Config, SharedContext, source::Malloc};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::alloc::{GlobalAlloc, Layout, System};
use std::{any::type_name, cell::Cell, collections::BTreeMap, fmt::Debug, net::IpAddr};

const BUDGET: usize = 8192;

thread_local! {
    /// This thread's bytes in the router's heap, and the most that they have been.
    static SPILLED: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Watched;

fn count(bytes: isize) {
    SPILLED.with(|it| it.update(|(now, peak)| (now + bytes, peak.max(now + bytes))));
}

// SAFETY: each call goes to the system's allocator.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the contract is the same.
        unsafe { System.dealloc(ptr, layout) }
    }
}

#[global_allocator]
static ROUTER: Router<Watched, PerThread> = Router::new(&Watched, PerThread);

fn budget() -> &'static SharedContext {
    Box::leak(Box::new(SharedContext::new(&Malloc, Config::alloc_set("input").limit(BUDGET))))
}

/// Also shows that no more spills than a list that has doubled, or serde's copies of a buffer.
#[track_caller]
fn parse<'de, T: Deserialize<'de>, D: serde::Deserializer<'de>>(
    format: D,
) -> Result<T, DeserializeError<D::Error>> {
    let context = budget();
    SPILLED.set((0, 0));
    let result = ROUTER.deserialize::<T, _>(context, format);
    let (_, peak) = SPILLED.get();
    let is_buffered = ["Reading", "Tagged"].iter().any(|name| type_name::<T>().contains(name));
    assert!(peak as usize <= if is_buffered { 4 } else { 2 } * BUDGET, "{peak} bytes spilled");
    result
}

#[track_caller]
fn from_json<'de, T: Deserialize<'de>>(
    text: &'de str,
) -> Result<T, DeserializeError<serde_json::Error>> {
    parse(&mut serde_json::Deserializer::from_str(text))
}

#[track_caller]
fn from_postcard<'de, T: Deserialize<'de>>(
    bytes: &'de [u8],
) -> Result<T, DeserializeError<postcard::Error>> {
    parse(&mut postcard::Deserializer::from_bytes(bytes))
}

#[track_caller]
fn assert_refused<T: Debug, E: Debug>(result: Result<T, DeserializeError<E>>) {
    assert!(
        matches!(result, Err(DeserializeError::Memory(AllocError::LimitExceeded))),
        "{result:?}"
    );
}

#[track_caller]
fn message<T: DeserializeOwned + Debug>(text: &str) -> String {
    match from_json::<T>(text) {
        Err(DeserializeError::Format(error)) => error.to_string(),
        other => panic!("{other:?}"),
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
enum Command {
    Stop,
    Set(Option<Name>),
    Move(i8, i128),
    Batch { commands: Vec<Command>, by_port: BTreeMap<u16, (char, f32, bool)> },
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
struct Name(String);

#[derive(Debug, Deserialize, PartialEq, Serialize)]
struct Request<'a> {
    topic: &'a str,
    /// Its form depends on whether the format is for people.
    from: IpAddr,
    unit: (),
    command: Command,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(untagged)]
enum Reading {
    One(u32),
    Named { name: String },
    Many(Vec<Reading>),
}

#[derive(Debug, Deserialize, PartialEq)]
struct Flat {
    id: u32,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

#[derive(Debug, Deserialize)]
#[serde(from = "Reading")]
struct Discarded;

impl From<Reading> for Discarded {
    fn from(_: Reading) -> Self {
        Self
    }
}

fn batch(commands: Vec<Command>) -> Command {
    Command::Batch { commands, by_port: [(1883, ('é', 0.1, true))].into() }
}

fn list_of(item: &str) -> String {
    format!("[{}]", [item; 20_000].join(","))
}

#[test]
fn honest_input_gives_what_the_format_alone_does() {
    let name = Command::Set(Some(Name("line\nbreak".into())));
    let command =
        batch(vec![Command::Stop, name, Command::Set(None), Command::Move(-1, i128::MIN)]);
    let request = Request { topic: "pump", from: [10, 0, 0, 1].into(), unit: (), command };
    let (text, bytes) =
        (serde_json::to_string(&request).unwrap(), postcard::to_allocvec(&request).unwrap());
    assert_eq!(from_json::<Request>(&text).unwrap(), request);
    assert_eq!(from_postcard::<Request>(&bytes), Ok(request));

    let value = json!({ "id": 7, "tags": ["a", null, -1.5], "more": { "on": true } });
    let text = value.to_string();
    assert_eq!(from_json::<Value>(&text).unwrap(), value);
    assert_eq!(from_json::<Flat>(&text).unwrap(), serde_json::from_str(&text).unwrap());
    let text = r#"[1, {"name": "flow", "ignored": [[]]}, [2]]"#;
    assert_eq!(from_json::<Reading>(text).unwrap(), serde_json::from_str(text).unwrap());
}

#[test]
fn malformed_input_has_the_format_s_own_error() {
    for text in
        ["", "[1,", r#""Go""#, r#"{"Move": [300, 0]}"#, r#"{"Batch": {}}"#, r#"{"Move": [1]}"#]
    {
        assert_eq!(
            message::<Command>(text),
            serde_json::from_str::<Command>(text).unwrap_err().to_string()
        );
    }
    let cut_off = DeserializeError::Format(postcard::Error::DeserializeUnexpectedEnd);
    assert_eq!(from_postcard::<Command>(&[1, 1, 5, b'a']), Err(cut_off));
}

#[test]
fn hostile_json_stops_at_the_budget() {
    for item in [r#"{"":0}"#, "[0]", "0", r#""a""#] {
        assert_refused(from_json::<Value>(&list_of(item)));
        assert_refused(from_json::<Reading>(&list_of(item)));
        assert_refused(from_json::<Flat>(&format!(r#"{{"id": 1, "x": {}}}"#, list_of(item))));
    }
    let keys: Vec<_> = (0..20_000).map(|key| format!(r#""{key}":0"#)).collect();
    let object = format!("{{{}}}", keys.join(","));
    assert_refused(from_json::<Value>(&object));
    assert_refused(from_json::<Flat>(&object));
    assert_refused(from_json::<BTreeMap<u16, u8>>(&object));
    assert_refused(from_json::<Vec<Command>>(&list_of(r#""Stop""#)));
}

#[test]
fn hostile_postcard_stops_at_the_budget_whatever_length_it_claims() {
    let bytes = postcard::to_allocvec(&batch(vec![Command::Stop; 20_000])).unwrap();
    assert_refused(from_postcard::<Command>(&bytes));
    assert_refused(from_postcard::<Vec<Option<[u64; 32]>>>(&bytes[1..]));
    let pairs =
        postcard::to_allocvec(&(0..20_000_u32).map(|key| (key, 0_u8)).collect::<Vec<_>>()).unwrap();
    assert_refused(from_postcard::<std::collections::HashMap<u32, u8>>(&pairs));
}

#[test]
fn a_recursive_type_that_serde_buffers_cannot_multiply_its_budget() {
    #[derive(Debug, Deserialize)]
    #[serde(tag = "t")]
    enum Tagged {
        A { _in: Vec<Tagged> },
        B,
    }

    let (mut parsed, long) = (0, format!(r#"{{"t":"B","name":"\n{}"}}"#, "a".repeat(2000)));
    for (depth, count) in
        [1, 2, 4, 9, 15, 31].into_iter().flat_map(|d| [1, 16, 64, 128].map(|n| (d, n)))
    {
        let nested = |[open, item, close]: [&str; 3]| {
            open.repeat(depth) + &vec![item; count].join(",") + &close.repeat(depth)
        };
        for item in ["0", &long] {
            parsed += usize::from(from_json::<Reading>(&nested(["[", item, "]"])).is_ok());
        }
        for item in [r#"{"t":"B"}"#, &long] {
            parsed += usize::from(
                from_json::<Tagged>(&nested([r#"{"t":"A","_in":["#, item, "]}"])).is_ok(),
            );
        }
    }
    assert!(parsed > 15, "{parsed}");

    let deep = "[".repeat(25) + &["0"; 64].join(",") + &"]".repeat(25);
    assert_refused(from_json::<Reading>(&deep));
    assert!(from_json::<Value>(&deep).is_ok(), "it is not buffered");
    let many_buffers = format!("[{}]", ["[[[[0]]]]"; 2000].join(","));
    assert!(from_json::<Vec<Discarded>>(&many_buffers).is_ok());
}

#[test]
fn a_type_that_ignores_errors_is_stopped_too() {
    #[derive(Debug)]
    struct Lenient(#[expect(dead_code, reason = "it only takes memory")] Option<Vec<u64>>);

    impl<'de> Deserialize<'de> for Lenient {
        fn deserialize<D: serde::Deserializer<'de>>(format: D) -> Result<Self, D::Error> {
            Ok(Self(Vec::deserialize(format).ok()))
        }
    }

    assert_refused(from_postcard::<Vec<Lenient>>(&[0x7F; 20_000]));
}

#[test]
fn nesting_is_bounded_in_any_format() {
    #[derive(Debug, Deserialize)]
    #[serde(transparent)]
    struct Chain(#[expect(dead_code, reason = "it only nests")] Option<Box<Chain>>);

    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(from_json::<Value>(&nested(MAX_DEPTH)).is_ok());
    assert!(message::<Value>(&nested(MAX_DEPTH + 1)).starts_with("the value is nested too deeply"));
    assert!(message::<Reading>(&nested(100)).starts_with("the value is nested too deeply"));

    let too_deep = Some(DeserializeError::Format(postcard::Error::SerdeDeCustom));
    assert_eq!(from_postcard::<Chain>(&vec![1; 1 << 20]).err(), too_deep);
    assert_eq!(from_postcard::<Command>(&[3, 1].repeat(1 << 20)).err(), too_deep);
}

#[test]
fn a_message_quotes_only_the_start_of_a_long_string() {
    #[derive(Debug, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Strict {}

    #[derive(Debug, Deserialize)]
    #[serde(try_from = "&str")]
    struct Quoting;

    impl TryFrom<&str> for Quoting {
        type Error = &'static str;

        fn try_from(_: &str) -> Result<Self, Self::Error> {
            Err(const { str::from_utf8(&[b'x'; 100_000]) }.unwrap())
        }
    }

    let long = format!("\"{}\"", "\u{7f}€".repeat(20_000));
    let messages = [
        message::<Command>(&long),
        message::<char>(&long),
        message::<Strict>(&format!("{{{long}:0}}")),
        message::<Reading>(&long),
        from_json::<Quoting>(&long).unwrap_err().to_string(),
    ];
    assert!(messages[0].starts_with("unknown variant `\u{7f}€") && messages[4].starts_with("xxx"));
    assert!(messages.iter().all(|message| message.len() < 300), "{messages:?}");
}

#[test]
fn a_refused_document_leaves_its_budget_whole() {
    let (context, hostile) = (budget(), list_of(r#"{"":0}"#));
    let honest = json!("x".repeat(BUDGET * 3 / 4)).to_string();
    let parse = |text| {
        ROUTER.deserialize::<Value, _>(context, &mut serde_json::Deserializer::from_str(text))
    };
    for _ in 0..10 {
        assert_refused(parse(&hostile));
        assert!(parse(&honest).is_ok());
    }
}

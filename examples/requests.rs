//! Serves a stream of HTTP requests from a 32 KiB static arena, with a context for each.
//!
//! Parsing and answering use no heap and no `unsafe`, and nothing is freed one piece at a time.

#![forbid(unsafe_code)]

use memcx::source::StaticArena;
use memcx::{AllocError, Config, Context, Root, String, Vec};
use std::io::Write;

static ARENA: StaticArena<{ 32 * 1024 }> = StaticArena::new();

const REQUESTS: u32 = 10_000;

struct Request<'cx> {
    method: &'cx str,
    path: &'cx str,
    query: Vec<'cx, (&'cx str, &'cx str)>,
    headers: Vec<'cx, (&'cx str, &'cx str)>,
}

enum Refusal {
    Malformed,
    Memory(AllocError),
}

impl From<AllocError> for Refusal {
    fn from(error: AllocError) -> Self {
        Self::Memory(error)
    }
}

/// Undoes a URL's `%20` and `+`.
fn decode<'cx>(cx: &'cx Context, text: &str) -> Result<&'cx str, Refusal> {
    let mut decoded = Vec::with_capacity_in(text.len(), cx)?;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        let mut digit = || char::from(bytes.next()?).to_digit(16);
        decoded.push(match byte {
            b'%' => digit()
                .zip(digit())
                .map(|(high, low)| (high * 16 + low) as u8)
                .ok_or(Refusal::Malformed)?,
            b'+' => b' ',
            _ => byte,
        })?;
    }
    str::from_utf8(decoded.leak()).map_err(|_| Refusal::Malformed)
}

fn parse<'cx>(cx: &'cx Context, wire: &[u8]) -> Result<Request<'cx>, Refusal> {
    let mut lines = str::from_utf8(wire).map_err(|_| Refusal::Malformed)?.lines();
    let (method, target) = (lines.next())
        .and_then(|line| line.strip_suffix(" HTTP/1.1")?.split_once(' '))
        .ok_or(Refusal::Malformed)?;
    let (path, pairs) = target.split_once('?').unwrap_or((target, ""));

    let mut query = Vec::new_in(cx);
    for (key, value) in pairs.split('&').filter_map(|pair| pair.split_once('=')) {
        query.push((decode(cx, key)?, decode(cx, value)?))?;
    }
    let mut headers = Vec::new_in(cx);
    for line in lines.take_while(|line| !line.is_empty()) {
        let (name, value) = line.split_once(':').ok_or(Refusal::Malformed)?;
        let name = cx.alloc_str(name)?;
        name.make_ascii_lowercase();
        headers.push((&*name, &*cx.alloc_str(value.trim())?))?;
    }
    Ok(Request { method: cx.alloc_str(method)?, path: decode(cx, path)?, query, headers })
}

fn serve<'cx>(cx: &'cx Context, wire: &[u8]) -> Result<String<'cx>, Refusal> {
    let Request { method, path, query, headers } = parse(cx, wire)?;
    let (_, host) = headers.iter().find(|(name, _)| *name == "host").ok_or(Refusal::Malformed)?;
    let mut reply = String::new_in(cx);
    reply.push_fmt(format_args!("200 {method} {host}{path}"))?;
    for (key, value) in &query {
        reply.push_fmt(format_args!(" {key}={value:?}"))?;
    }
    Ok(reply)
}

/// Plays the network. Every 100th request is broken, and every 250th floods the headers.
fn receive(number: u32, buffer: &mut [u8]) -> std::io::Result<&[u8]> {
    let mut wire = std::io::Cursor::new(&mut *buffer);
    let room = if number % 100 == 1 { "boiler%2" } else { "boiler%20room" };
    write!(wire, "GET /sensors/{}?room={room}&unit=%C2%B0C HTTP/1.1\r\n", number % 17)?;
    write!(wire, "Host: plant.example\r\n")?;
    for header in 0..if number % 250 == 2 { 200 } else { number % 12 } {
        write!(wire, "X-Trace-{header}: {:08x}\r\n", number.wrapping_mul(0x9E37_79B9))?;
    }
    write!(wire, "\r\n")?;
    let len = wire.position() as usize;
    Ok(&buffer[..len])
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = Root::new(&ARENA, "server")?;
    let idle = ARENA.usage();
    let (mut served, mut malformed, mut too_big) = (0, 0, 0);
    let mut buffer = [0; 8192];

    for number in 0..REQUESTS {
        let wire = receive(number, &mut buffer)?;
        let request = server.child_with(Config::bump("request").keeper(2048).limit(4096))?;
        let result = serve(&request, wire);
        let (count, outcome): (_, &dyn std::fmt::Display) = match &result {
            Ok(reply) => (&mut served, reply),
            Err(Refusal::Malformed) => (&mut malformed, &"400 malformed"),
            Err(Refusal::Memory(error)) => (&mut too_big, error),
        };
        *count += 1;
        if *count == 1 {
            println!("request {number}: {outcome}");
        }
        // Dropping `request` frees all that it holds, on each of the three paths.
    }

    let usage = ARENA.usage();
    println!(
        "\nrequests served   {served} of {REQUESTS} ({malformed} malformed, {too_big} over their limit)"
    );
    println!("backing requests  {}", usage.grants - idle.grants);
    println!("peak memory       {} of {} bytes", usage.peak, usage.capacity);
    println!("left behind       {} bytes", usage.used - idle.used);
    assert_eq!((malformed, too_big, usage.used), (REQUESTS / 100, REQUESTS / 250, idle.used));
    Ok(())
}

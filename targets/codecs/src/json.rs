//! serde_json under a budget.

use crate::Error;
use crate::memory::{JSON, ROUTER};
use serde::Deserialize;
use serde_json::{Deserializer, Value};

const LONGEST_STRING: usize = 1024;

/// For a document of any shape.
pub fn parse_value(text: &[u8]) -> Result<Value, Error> {
    parse_unchecked(text)
}

/// For a type that may want something else where the document has a string.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a [u8]) -> Result<T, Error> {
    if has_long_string(text) { Err(Error::Malformed) } else { parse_unchecked(text) }
}

fn parse_unchecked<'a, T: Deserialize<'a>>(text: &'a [u8]) -> Result<T, Error> {
    let mut format = Deserializer::from_slice(text);
    let value = ROUTER.deserialize::<T, _>(&JSON, &mut format)?;
    format.end().map_err(|_| Error::Malformed)?; // nothing may follow it
    Ok(value)
}

fn has_long_string(text: &[u8]) -> bool {
    let (mut start, mut is_escaped) = (None, false);
    text.iter().enumerate().any(|(at, &byte)| {
        if byte == b'"' && !is_escaped {
            start = start.xor(Some(at));
        }
        is_escaped = byte == b'\\' && !is_escaped;
        start.is_some_and(|start| at - start > LONGEST_STRING)
    })
}

//! serde_json under a budget.

use crate::Error;
use crate::memory::{JSON, ROUTER};
use alloc::vec::Vec;
use serde_json::{Deserializer, Value};

/// The parser runs to its end even past the budget, so the caller must bound the text's length.
pub fn parse(text: &[u8]) -> Result<Value, Error> {
    ROUTER.scope(&JSON, || serde_json::from_slice(text))?.map_err(|_| Error::Malformed)
}

/// Parses one document after another, and stops with the first that passes the budget.
pub fn parse_stream(text: &[u8]) -> Result<Vec<Value>, Error> {
    let documents = Deserializer::from_slice(text).into_iter();
    let parse = || documents.take_while(|_| ROUTER.status().is_ok()).collect::<Result<_, _>>();
    ROUTER.scope(&JSON, parse)?.map_err(|_| Error::Malformed)
}

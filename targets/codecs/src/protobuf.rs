//! prost under a budget.

use crate::Error;
use crate::memory::{PROTOBUF, ROUTER};
use alloc::{string::String, vec::Vec};
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct Upload {
    #[prost(string, tag = "1")]
    pub device: String,
    #[prost(message, repeated, tag = "2")]
    pub series: Vec<Series>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Series {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(sint32, repeated, tag = "2")]
    pub samples: Vec<i32>,
}

/// The decoder runs to its end even past the budget, so the caller must bound the message's length.
pub fn decode(bytes: &[u8]) -> Result<Upload, Error> {
    ROUTER.scope(&PROTOBUF, || Upload::decode(bytes))?.map_err(|_| Error::Malformed)
}

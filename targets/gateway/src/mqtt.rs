//! The part of MQTT 3.1.1 that the gateway speaks. Lists and replies go in the caller's context.

use memcx::{AllocError, Context, Vec};

pub const CONNACK: u8 = 0x20;
pub const PUBLISH: u8 = 0x30;
pub const PUBACK: u8 = 0x40;
pub const SUBACK: u8 = 0x90;
pub const PINGRESP: u8 = 0xd0;

const CONNECT: u8 = 0x10;
const PUBLISH_QOS_1: u8 = 0x32;
const SUBSCRIBE: u8 = 0x82;
const PINGREQ: u8 = 0xc0;
const DISCONNECT: u8 = 0xe0;

/// The longest body that is accepted, so that one packet's scratch memory is bounded.
const BODY_MAX: usize = 256;

#[derive(Clone, Copy, PartialEq, defmt::Format)]
pub enum Error {
    /// The packet is malformed, unsupported or out of turn.
    Protocol,
    Memory(AllocError),
}

impl From<AllocError> for Error {
    fn from(error: AllocError) -> Self {
        Self::Memory(error)
    }
}

pub enum Packet<'a> {
    Connect {
        client: &'a str,
    },
    Subscribe {
        id: &'a [u8],
        filters: &'a [&'a str],
    },
    /// Only a packet of QoS 1 has an `id`.
    Publish {
        id: Option<&'a [u8]>,
        topic: &'a str,
        payload: &'a [u8],
    },
    Ping,
    Disconnect,
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, len: usize) -> Result<&'a [u8], Error> {
        self.0.split_off(..len).ok_or(Error::Protocol)
    }

    fn byte(&mut self) -> Result<u8, Error> {
        self.0.split_off_first().copied().ok_or(Error::Protocol)
    }

    fn text(&mut self) -> Result<&'a str, Error> {
        let len = u16::from_be_bytes([self.byte()?, self.byte()?]);
        str::from_utf8(self.bytes(len.into())?).map_err(|_| Error::Protocol)
    }

    /// Seven bits to a byte, lowest first. Two bytes are enough for `BODY_MAX`.
    fn length(&mut self) -> Result<usize, Error> {
        let low = usize::from(self.byte()?);
        let high = if low < 0x80 { 0 } else { usize::from(self.byte()?) };
        Some(high << 7 | low & 0x7f).filter(|&len| len <= BODY_MAX).ok_or(Error::Protocol)
    }
}

/// Parses one whole packet.
pub fn parse<'a>(cx: &'a Context, bytes: &'a [u8]) -> Result<Packet<'a>, Error> {
    let mut reader = Reader(bytes);
    let first = reader.byte()?;
    if reader.length()? != reader.0.len() {
        return Err(Error::Protocol);
    }
    Ok(match first {
        CONNECT => {
            if reader.text()? != "MQTT" || reader.byte()? != 4 {
                return Err(Error::Protocol);
            }
            let _flags_and_keep_alive = reader.bytes(3)?;
            Packet::Connect { client: reader.text()? }
        }
        SUBSCRIBE => {
            let (id, mut filters) = (reader.bytes(2)?, Vec::new_in(cx));
            while filters.is_empty() || !reader.0.is_empty() {
                filters.push(reader.text()?)?;
                let _qos = reader.byte()?;
            }
            Packet::Subscribe { id, filters: filters.leak() }
        }
        PUBLISH | PUBLISH_QOS_1 => {
            let topic = reader.text()?;
            let id = (first == PUBLISH_QOS_1).then(|| reader.bytes(2)).transpose()?;
            Packet::Publish { id, topic, payload: reader.0 }
        }
        PINGREQ => Packet::Ping,
        DISCONNECT => Packet::Disconnect,
        _ => return Err(Error::Protocol),
    })
}

/// A packet whose body is `parts`, which come to at most `BODY_MAX` bytes.
pub fn encode<'cx>(cx: &'cx Context, first: u8, parts: &[&[u8]]) -> Result<&'cx [u8], AllocError> {
    let len: usize = parts.iter().map(|part| part.len()).sum();
    let mut packet = Vec::with_capacity_in(3 + len, cx)?;
    packet.push(first)?;
    if len < 0x80 {
        packet.push(len as u8)?;
    } else {
        packet.extend_from_slice(&[len as u8 | 0x80, (len >> 7) as u8])?;
    }
    for part in parts {
        packet.extend_from_slice(part)?;
    }
    Ok(packet.leak())
}

/// Whether a topic matches a filter, in which `+` is any one level and `#` all the rest.
pub fn matches(filter: &str, topic: &str) -> bool {
    let mut levels = topic.split('/');
    for wanted in filter.split('/') {
        match (wanted, levels.next()) {
            ("#", _) => return true,
            (_, Some(level)) if wanted == "+" || wanted == level => {}
            _ => return false,
        }
    }
    levels.next().is_none()
}

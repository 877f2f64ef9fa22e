//! The clients, as the bytes that they send and must get back. They stand in for the network.

use crate::broker::{Broker, LINKS};
use crate::mqtt::Error;
use defmt::{assert, assert_eq, info, unwrap};
use memcx::AllocError;

const SENSOR: usize = 0;
const DISPLAY: usize = 1;
/// The links that other clients come and go on.
const GUESTS: core::ops::Range<usize> = 2..LINKS;
const RECONNECTS: u32 = 10_000;

const CONNECT_SENSOR: &[u8] = b"\x10\x12\0\x04MQTT\x04\x02\0\x3c\0\x06sensor";
const CONNECT_DISPLAY: &[u8] = b"\x10\x13\0\x04MQTT\x04\x02\0\x3c\0\x07display";
const CONNECT_LOGGER: &[u8] = b"\x10\x12\0\x04MQTT\x04\x02\0\x3c\0\x06logger";
const CONNACK: &[u8] = b"\x20\x02\0\0";
const SUBSCRIBE_TWO: &[u8] = b"\x82\x1b\0\x01\0\x0cplant/+/temp\0\0\x07alarm/#\x01";
const SUBACK_TWO: &[u8] = b"\x90\x04\0\x01\0\0";
const SUBSCRIBE_ALL: &[u8] = b"\x82\x06\0\x02\0\x01#\0";
const SUBACK_ALL: &[u8] = b"\x90\x03\0\x02\0";
const TEMPERATURE: &[u8] = b"\x30\x12\0\x0cplant/7/temp21.5";
const HUMIDITY: &[u8] = b"\x30\x0e\0\x0aplant/7/rh40";
const ALARM_QOS_1: &[u8] = b"\x32\x15\0\x0calarm/pump/2\0\x09stall";
const ALARM: &[u8] = b"\x30\x13\0\x0calarm/pump/2stall";
const PUBACK: &[u8] = b"\x40\x02\0\x09";
const PINGREQ: &[u8] = b"\xc0\0";
const PINGRESP: &[u8] = b"\xd0\0";
const DISCONNECT: &[u8] = b"\xe0\0";

/// A publication long enough to need two bytes for its length.
const TRACE: [u8; 163] = {
    let mut packet = [b'~'; _];
    let head = b"\x30\xa0\x01\0\x0balarm/trace";
    packet.split_at_mut(head.len()).0.copy_from_slice(head);
    packet
};

pub fn run(broker: &mut Broker) {
    exchange(broker, SENSOR, CONNECT_SENSOR, &[CONNACK]);
    exchange(broker, DISPLAY, CONNECT_DISPLAY, &[CONNACK]);
    exchange(broker, DISPLAY, SUBSCRIBE_TWO, &[SUBACK_TWO]);
    serve(broker);
    info!("the display gets what the sensor publishes");

    send_truncated(broker);
    info!("truncated packets are refused");

    info!("a logger subscribes to everything and stops reading");
    stall(broker, GUESTS.start..GUESTS.start + 1, AllocError::LimitExceeded);
    info!("now {} loggers do, and fill the arena before any meets its limit", GUESTS.len());
    stall(broker, GUESTS, AllocError::OutOfMemory);

    reconnect(broker);
    info!("{} reconnects later, the sensor and the display are still served", RECONNECTS);
    exchange(broker, SENSOR, DISCONNECT, &[]);
    exchange(broker, DISPLAY, DISCONNECT, &[]);
}

fn exchange(broker: &mut Broker, link: usize, packet: &[u8], replies: &[&[u8]]) {
    unwrap!(broker.receive(link, packet));
    expect(broker, link, replies);
}

fn expect(broker: &mut Broker, link: usize, packets: &[&[u8]]) {
    let mut expected = packets.iter().copied();
    broker.transmit(link, |packet| assert_eq!(Some(packet), expected.next()));
    assert_eq!(expected.next(), None, "link {} did not get a packet", link);
}

/// A round of ordinary traffic.
fn serve(broker: &mut Broker) {
    exchange(broker, SENSOR, TEMPERATURE, &[]);
    exchange(broker, SENSOR, HUMIDITY, &[]);
    exchange(broker, SENSOR, ALARM_QOS_1, &[PUBACK]);
    exchange(broker, SENSOR, &TRACE, &[]);
    exchange(broker, DISPLAY, PINGREQ, &[TEMPERATURE, ALARM, &TRACE, PINGRESP]);
}

fn join(broker: &mut Broker, link: usize) {
    exchange(broker, link, CONNECT_LOGGER, &[CONNACK]);
    exchange(broker, link, SUBSCRIBE_ALL, &[SUBACK_ALL]);
}

fn send_truncated(broker: &mut Broker) {
    let link = GUESTS.start;
    for packet in [SUBSCRIBE_TWO, ALARM_QOS_1] {
        for len in 0..packet.len() {
            join(broker, link);
            assert_eq!(broker.receive(link, &packet[..len]), Err(Error::Protocol));
            assert!(!broker.is_open(link));
        }
    }
}

/// Serves the others while these links never read, until memory runs out and one is closed.
fn stall(broker: &mut Broker, links: core::ops::Range<usize>, expected: AllocError) {
    links.clone().for_each(|link| join(broker, link));
    let shortage = (0..100).find_map(|_| {
        serve(broker);
        broker.take_shortage()
    });
    assert_eq!(shortage, Some(expected));
    assert!(links.clone().any(|link| !broker.is_open(link)), "no stalled client was closed");
    for link in links {
        if broker.is_open(link) {
            exchange(broker, link, DISCONNECT, &[]);
        }
    }
    serve(broker);
}

/// Guests come and go, each outliving the arrival of the next.
fn reconnect(broker: &mut Broker) {
    for link in GUESTS.cycle().take(RECONNECTS as usize) {
        if broker.is_open(link) {
            exchange(broker, link, DISCONNECT, &[]);
        }
        join(broker, link);
    }
    GUESTS.for_each(|link| exchange(broker, link, DISCONNECT, &[]));
    serve(broker);
    assert_eq!(broker.take_shortage(), None);
}

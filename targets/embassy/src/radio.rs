//! The radio's interrupt. It copies each frame into a `Vec` of just that size, and sends it to a task.

use crate::memory::RADIO;
use crate::{clock, traffic};
use embassy_sync::{blocking_mutex::raw::CriticalSectionRawMutex, channel::Channel};
use memcx::{AllocError, shared};

pub type Packet = shared::Vec<'static, u8>;

pub static INBOX: Channel<CriticalSectionRawMutex, Packet, 24> = Channel::new();

/// A frame that there is no memory for is dropped, as a radio drops one that it cannot hear.
pub fn on_frame() {
    match read_frame().map(|packet| INBOX.try_send(packet)) {
        Ok(Ok(())) => traffic::count(|it| it.queued += 1),
        Ok(Err(_full)) => traffic::count(|it| it.overflowed += 1),
        Err(_) => traffic::count(|it| it.refused += 1),
    }
}

fn read_frame() -> Result<Packet, AllocError> {
    let fifo = frame(clock::now() as u8);
    let mut packet = Packet::with_capacity_in(fifo.len(), &RADIO)?;
    packet.extend(fifo)?;
    Ok(packet)
}

/// Stands for the radio's FIFO: 24 to 87 bytes, which all follow from the first.
fn frame(first: u8) -> impl ExactSizeIterator<Item = u8> {
    (0..24 + first.wrapping_mul(37) % 64).map(move |at| first ^ at)
}

pub fn is_intact(packet: &[u8]) -> bool {
    packet.first().is_some_and(|&first| packet.iter().copied().eq(frame(first)))
}

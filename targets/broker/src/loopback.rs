//! Stands for a network: each packet that is sent comes back.

use crate::memory::OUTSIDE;
use memcx::shared;
use smoltcp::phy::{Device, DeviceCapabilities, Medium, RxToken, TxToken};
use smoltcp::time::Instant;

pub struct Packet(shared::Vec<'static, u8>);

pub struct Loopback(shared::Deque<'static, Packet>);

impl Loopback {
    pub const fn new() -> Self {
        Self(shared::Deque::new_in(&OUTSIDE))
    }
}

impl Device for Loopback {
    type RxToken<'a> = Packet;
    type TxToken<'a> = &'a mut Self;

    fn receive(&mut self, _: Instant) -> Option<(Packet, &mut Self)> {
        Some((self.0.pop_front()?, self))
    }

    fn transmit(&mut self, _: Instant) -> Option<&mut Self> {
        Some(self)
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        (capabilities.medium, capabilities.max_transmission_unit) = (Medium::Ip, 256);
        capabilities
    }
}

impl RxToken for Packet {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(&self.0)
    }
}

impl TxToken for &mut Loopback {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, len: usize, write: F) -> R {
        let mut bytes = shared::Vec::new_in(&OUTSIDE);
        bytes.resize(len, 0).expect("no session can take the network's memory");
        let result = write(&mut bytes);
        self.0.push_back(Packet(bytes)).expect("no session can take the network's memory");
        result
    }
}

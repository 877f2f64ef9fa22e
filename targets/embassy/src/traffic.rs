//! What has become of the radio's frames.

use core::cell::RefCell;
use critical_section::Mutex;

#[derive(Clone, Copy, defmt::Format)]
pub struct Traffic {
    pub queued: u32,
    pub forwarded: u32,
    /// Dropped for lack of memory.
    pub refused: u32,
    /// Dropped because the channel was full.
    pub overflowed: u32,
}

const NONE: Traffic = Traffic { queued: 0, forwarded: 0, refused: 0, overflowed: 0 };

static TRAFFIC: Mutex<RefCell<Traffic>> = Mutex::new(RefCell::new(NONE));

pub fn count(event: impl FnOnce(&mut Traffic)) {
    critical_section::with(|cs| event(&mut TRAFFIC.borrow_ref_mut(cs)));
}

/// The counts since the last call.
pub fn take() -> Traffic {
    critical_section::with(|cs| TRAFFIC.replace(cs, NONE))
}

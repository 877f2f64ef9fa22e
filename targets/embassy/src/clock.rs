//! Time, in ticks of the timer. It stands for embassy-time, whose driver comes with a chip's HAL.

use defmt::unwrap;
use embassy_sync::{blocking_mutex::raw::CriticalSectionRawMutex, watch::Watch};

/// The most tasks that sleep at once.
const SLEEPERS: usize = 3;

static NOW: Watch<CriticalSectionRawMutex, u32, SLEEPERS> = Watch::new_with(0);

pub fn now() -> u32 {
    unwrap!(NOW.try_get())
}

/// Called by the timer's interrupt.
pub fn tick() {
    NOW.sender().send(now() + 1);
}

pub async fn sleep(ticks: u32) {
    let deadline = now() + ticks;
    unwrap!(NOW.receiver()).changed_and(|&now| now >= deadline).await;
}

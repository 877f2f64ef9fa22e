//! The task that takes the radio's packets, and passes them on in batches.

use crate::memory::UPLINK;
use crate::radio::{self, INBOX, Packet};
use crate::{clock, journal::Journal, traffic};
use core::iter;
use memcx::{AllocError, Config, Vec};

/// The ticks for which packets gather after the first of a batch.
const WINDOW: u32 = 10;

#[embassy_executor::task]
pub async fn run() {
    let mut journal = Journal::new();
    loop {
        let first = INBOX.receive().await;
        clock::sleep(WINDOW).await;
        let waiting = iter::from_fn(|| INBOX.try_receive().ok()).take(INBOX.len());
        match forward(iter::once(first).chain(waiting)).await {
            Ok(bytes) => journal.note(format_args!("sent {bytes} bytes at {}", clock::now())),
            Err(error) => journal.note(format_args!("lost a batch: {error}")),
        }
    }
}

/// Sends one message that has the head of each packet, and returns its length.
async fn forward(packets: impl Iterator<Item = Packet>) -> Result<usize, AllocError> {
    // Only this task uses a batch, so it has a private context, which takes no lock for a chunk. Its
    // blocks still count under the budget and in a report, and go back when this returns or is
    // cancelled.
    let batch = UPLINK.root(Config::bump("batch"))?;
    let mut message = Vec::new_in(&batch);
    for packet in packets {
        defmt::assert!(radio::is_intact(&packet), "a packet was overwritten");
        message.extend_from_slice(&packet[..16])?;
        traffic::count(|it| it.forwarded += 1);
    } // each packet goes back to the radio's budget here
    transmit(&message).await;
    Ok(message.len())
}

/// Stands for a modem, which needs the bytes until it is done.
async fn transmit(_message: &[u8]) {
    clock::sleep(1).await;
}

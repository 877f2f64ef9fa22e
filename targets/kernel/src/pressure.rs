//! What the kernel does when memory is short: it adds a bank, evicts a page, or kills a process.

use crate::irq_lock::IrqLock;
use crate::memory::{self, FRAME, Memory, used_and_left};
use crate::{cache, process};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use memcx::{AllocError, shared::Shortage};
use spin::mutex::SpinMutex;

/// No block is larger.
const LARGEST: usize = 4 * FRAME;

pub static EVICTIONS: AtomicUsize = AtomicUsize::new(0);
pub static KILLS: AtomicUsize = AtomicUsize::new(0);

/// Runs work that allocates in `memory`, and may reclaim for it. An interrupt makes the plain call.
pub fn with_room<T>(
    memory: &Memory,
    work: impl FnMut() -> Result<T, AllocError>,
) -> Result<T, AllocError> {
    memory.retry(work, relieve)
}

fn relieve(shortage: &Shortage<'_, IrqLock>) -> bool {
    // One CPU at a time, or two could each kill for the same shortage.
    static RECLAIM: SpinMutex<()> = SpinMutex::new(());
    let _reclaiming = RECLAIM.lock();
    match shortage.error {
        // The limits add up to less than both banks, so this is the end of it.
        AllocError::OutOfMemory => memory::add_late_bank().is_ok(),
        // The other CPU has made room meanwhile.
        _ if used_and_left(shortage.at).1 >= LARGEST => true,
        _ => evict_under(shortage.at) || kill_largest_under(shortage.at),
    }
}

fn evict_under(container: &Memory) -> bool {
    let has_evicted = cache::evict_under(container);
    EVICTIONS.fetch_add(has_evicted.into(), Relaxed);
    has_evicted
}

fn kill_largest_under(container: &Memory) -> bool {
    let processes = container.children().filter(process::is_alive);
    let Some(victim) = processes.max_by_key(|it| used_and_left(it).0) else { return false };
    process::kill(&victim);
    KILLS.fetch_add(1, Relaxed);
    true
}

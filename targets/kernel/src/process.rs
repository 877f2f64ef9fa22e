//! Processes. Each has a shared context, which is its budget on every CPU.

use crate::frames::FRAME;
use crate::memory::{Memory, USER};
use core::convert::Infallible;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use memcx::{AllocError, Config, shared};

static NEXT_PID: AtomicU32 = AtomicU32::new(1);

/// Dropping it, on any CPU, frees all the chunks that it still has.
pub struct Process {
    pub memory: Memory,
}

impl Process {
    pub fn spawn(name: &'static str, frames: usize) -> Result<Self, AllocError> {
        let pid = NEXT_PID.fetch_add(1, Relaxed);
        let memory = USER.child(Config::alloc_set(name).id(pid).limit(frames * FRAME));
        memory.init()?;
        Ok(Self { memory })
    }

    /// Leaks memory until it is refused.
    pub fn run_away(&self) -> Result<Infallible, AllocError> {
        loop {
            shared::Box::leak(shared::Box::new_in([0u8; FRAME / 8], &self.memory)?);
        }
    }
}

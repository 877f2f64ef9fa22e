//! The kernel's sources, and its processes' budgets.

use crate::frames::{FRAME, Frames};
use crate::irq_lock::IrqLock;
use core::mem::MaybeUninit;
use memcx::source::{Pages, Quota, StaticArena};
use memcx::{AllocError, Config, Root, lock::Spin};

pub static FRAMES: Frames = Frames::new();

/// For what is smaller than a frame. Interrupts use it too, so it has the kernel's lock.
pub static SMALL: StaticArena<{ 256 * 1024 }, IrqLock> = StaticArena::new();

/// Memory that a device can reach. No interrupt uses it, so a plain spinlock will do.
pub type Dma = Pages<'static, Spin>;

/// Sets aside the DMA pages, for good.
pub fn reserve_dma() -> Result<&'static Dma, AllocError> {
    let boot = Root::with(&SMALL, Config::bump("boot"))?.leak();
    let memory = boot.alloc_slice_fill_with(48 * FRAME, |_| MaybeUninit::uninit())?;
    Ok(boot.alloc(Pages::new(memory, FRAME)?)?)
}

pub type Budget = Quota<&'static Frames>;

pub struct Process {
    pub name: &'static str,
    pub max: usize,
    /// Shared by the process's requests on every CPU.
    pub budget: Budget,
}

impl Process {
    const fn new(name: &'static str, frames: usize) -> Self {
        Self { name, max: frames * FRAME, budget: Quota::new(&FRAMES, frames * FRAME) }
    }
}

pub static WORKERS: [Process; 2] = [Process::new("database", 112), Process::new("web server", 112)];
pub static RUNAWAY: Process = Process::new("runaway", 8);

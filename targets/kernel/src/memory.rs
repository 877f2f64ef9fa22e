//! The kernel's memory map. Every frame in use is in one of these contexts, or in a process's.
//!
//! ```text
//! FRAMES ── system ─┬─ kernel    small objects, from any CPU or interrupt
//!                   ├─ drivers   the DMA pages
//!                   └─ user ──── a context for each process, made at run time
//! ```

use crate::frames::{FRAME, Frames};
use crate::irq_lock::IrqLock;
use core::mem::MaybeUninit;
use memcx::{AllocError, Config, Root, SharedContext, lock::Spin, source::Pages};

/// Interrupts allocate too, so it has the kernel's lock.
pub type Memory = SharedContext<IrqLock>;

pub static FRAMES: Frames = Frames::new();
pub static SYSTEM: Memory = SharedContext::new(&FRAMES, Config::alloc_set("system"));
pub static KERNEL: Memory = SYSTEM.child(Config::alloc_set("kernel"));
pub static DRIVERS: Memory = SYSTEM.child(Config::alloc_set("drivers"));
pub static USER: Memory = SYSTEM.child(Config::alloc_set("user").limit(384 * FRAME));

/// Memory that a device can reach. No interrupt uses it, so a plain spinlock will do.
pub type Dma = Pages<'static, Spin>;

/// Sets aside the DMA pages, for good.
pub fn reserve_dma() -> Result<&'static Dma, AllocError> {
    let boot = Root::with(&DRIVERS, Config::bump("boot"))?.leak();
    let memory = boot.alloc_slice_fill_with(48 * FRAME, |_| MaybeUninit::uninit())?;
    Ok(boot.alloc(Pages::new(memory, FRAME)?)?)
}

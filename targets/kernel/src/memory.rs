//! The kernel's memory map. Every frame in use is charged to one of these contexts.
//!
//! ```text
//! system ─┬─ kernel   small objects, from any CPU or interrupt
//!         ├─ dma      sectors, in memory that a device can reach
//!         └─ user ─── containers ─── processes ─── a private tree for each request
//! ```

use crate::irq_lock::IrqLock;
use core::mem::MaybeUninit;
use memcx::source::{Banks, Pages};
use memcx::{AllocError, Config, SharedContext, SharedRef};
use spin::Once;
use static_cell::ConstStaticCell;

pub const FRAME: usize = 4096;

/// Interrupts allocate too, so these have the kernel's lock.
pub type Memory = SharedContext<IrqLock>;
pub type Budget = SharedRef<IrqLock>;

static FRAMES: Banks<IrqLock> = Banks::new(FRAME);
static DMA_FRAMES: Banks<IrqLock> = Banks::new(FRAME);

pub static SYSTEM: Memory = SharedContext::new(&FRAMES, Config::alloc_set("system"));
pub static KERNEL: Memory = SYSTEM.child(Config::alloc_set("kernel"));
pub static DMA: Memory = SYSTEM.child_in(&DMA_FRAMES, Config::alloc_set("dma"));
pub static USER: Memory = SYSTEM.child(Config::alloc_set("user"));

/// Stands for a region that the boot loader has found.
struct Ram<const BYTES: usize> {
    memory: ConstStaticCell<[MaybeUninit<u8>; BYTES]>,
    bank: Once<&'static Pages<'static, IrqLock>>,
}

static BOOT_RAM: Ram<{ 64 * FRAME }> = Ram::new();
static LATE_RAM: Ram<{ 256 * FRAME }> = Ram::new();
static DMA_RAM: Ram<{ 16 * FRAME }> = Ram::new();

impl<const BYTES: usize> Ram<BYTES> {
    const fn new() -> Self {
        Self { memory: ConstStaticCell::new([MaybeUninit::uninit(); _]), bank: Once::new() }
    }

    fn add_to(&'static self, banks: &Banks<IrqLock>) -> Result<(), AllocError> {
        self.bank.try_call_once(|| banks.add(self.memory.take())).map(drop)
    }
}

pub fn boot() -> Result<(), AllocError> {
    BOOT_RAM.add_to(&FRAMES)?;
    DMA_RAM.add_to(&DMA_FRAMES)?;
    [&KERNEL, &DMA, &USER].into_iter().try_for_each(Memory::init)
}

pub fn has_late_bank() -> bool {
    LATE_RAM.bank.is_completed()
}

/// Brings the second bank online, unless another CPU has.
pub fn add_late_bank() -> Result<(), AllocError> {
    LATE_RAM.add_to(&FRAMES)
}

/// The frames that the banks have granted, by their own count.
pub fn frames_in_use() -> usize {
    let banks = [&BOOT_RAM.bank, &LATE_RAM.bank, &DMA_RAM.bank].into_iter().filter_map(Once::get);
    banks.map(|bank| bank.usage().used / FRAME).sum()
}

/// The bytes that a context and all below it hold, and that its limit has left.
pub fn used_and_left(memory: &Memory) -> (usize, usize) {
    memory.stats().limit.map_or((0, 0), |limit| (limit.held, limit.max.saturating_sub(limit.held)))
}

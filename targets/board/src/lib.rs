//! What every image needs of its board: an entry point, a memory map, a critical section where
//! there is one core, a timer, and a way to exit. The target picks the board.

#![no_std]

#[cfg_attr(target_arch = "arm", path = "systick.rs")]
#[cfg_attr(not(target_arch = "arm"), path = "clint.rs")]
pub mod timer;

// Only the Cortex-M0's map has these regions.
#[cfg(all(target_arch = "arm", not(target_has_atomic = "ptr")))]
pub mod regions;

#[cfg(target_arch = "arm")]
pub use cortex_m_rt::entry;
#[cfg(not(target_arch = "arm"))]
pub use riscv_rt::entry;
pub use semihosting::process::exit;

// Named so that their critical sections are linked even where the timer is not.
#[cfg(target_arch = "arm")]
use cortex_m as _;
#[cfg(target_arch = "riscv32")]
use riscv as _;

/// The exit code after a CPU fault. The default handlers would spin until the timeout.
const FAULT: i32 = 3;

#[cfg(target_arch = "arm")]
#[cortex_m_rt::exception(trampoline = false)]
unsafe fn HardFault() -> ! {
    exit(FAULT)
}

#[cfg(not(target_arch = "arm"))]
#[unsafe(export_name = "ExceptionHandler")]
extern "C" fn exception(_: &riscv_rt::TrapFrame) -> ! {
    exit(FAULT)
}

//! A periodic interrupt for each CPU of QEMU's RISC-V virt board.

use core::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use riscv::register::{mhartid, mie, mstatus};

const MTIMECMP: usize = 0x0200_4000;
const MTIME: usize = 0x0200_bff8;

/// Some thousands of instructions, at 10 MHz. RV32 runs on QEMU's count of instructions, and RV64
/// on the host's clock.
const PERIOD: u64 = if cfg!(target_arch = "riscv32") { 53 } else { 2003 };

/// Starts calling the function given to `on_timer!`, on this CPU.
///
/// # Safety
/// The caller is not in a critical section, and nothing else uses the timer.
pub unsafe fn start() {
    rearm();
    // SAFETY: the caller's promise.
    unsafe {
        mie::set_mtimer();
        mstatus::set_mie();
    }
}

/// Asks for this CPU's next interrupt. `on_timer!` calls it.
pub fn rearm() {
    let compare = with_exposed_provenance_mut::<u64>(MTIMECMP + 8 * mhartid::read());
    // SAFETY: the board has these registers, and `compare` is this CPU's own. No run is long enough
    // to carry into the upper word, so RV32's two halves agree.
    unsafe {
        let now = with_exposed_provenance::<u64>(MTIME).read_volatile();
        compare.write_volatile(now + PERIOD);
    }
}

/// Makes a function the timer's interrupt handler.
#[macro_export]
macro_rules! on_timer {
    ($handler:path) => {
        #[unsafe(export_name = "MachineTimer")]
        extern "C" fn timer_interrupt() {
            $handler();
            $crate::timer::rearm();
        }
    };
}

//! Starting the second CPU, and each one's timer.

use core::{arch::global_asm, ptr};

pub const COUNT: usize = 2;

/// The second CPU's software interrupt register, on the virt board.
const WAKE: usize = 0x0200_0004;

// riscv-rt calls this on each CPU, with its number in a0, before there is any Rust to run. The CPU
// that gets true back sets up the statics. The other waits here until `wake_second`.
global_asm!(
    ".section .init.mp_hook, \"ax\"",
    ".global _mp_hook",
    "_mp_hook:",
    "    beqz a0, 2f",
    "    li t0, {wake}",
    "1:  lw t1, 0(t0)",
    "    beqz t1, 1b",
    "    fence",
    "2:  seqz a0, a0",
    "    ret",
    wake = const WAKE,
);

pub fn id() -> usize {
    riscv::register::mhartid::read()
}

pub fn wake_second() {
    riscv::asm::fence();
    // SAFETY: the board has this register. The interrupt is masked, so it is only a flag.
    unsafe { ptr::with_exposed_provenance_mut::<u32>(WAKE).write_volatile(1) };
}

/// Runs `work` with this CPU's timer interrupting it, and masks interrupts afterwards.
///
/// Call it with no `IrqLock` held.
pub fn with_timer<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the kernel has no critical section but `IrqLock`, whose spinlock alone makes it
    // exclusive. Nothing else uses the timer.
    unsafe { board::timer::start() };
    let result = work();
    riscv::interrupt::disable();
    result
}

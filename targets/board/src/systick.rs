//! A periodic interrupt on Cortex-M. QEMU's micro:bit has a SysTick, though the real chip does not.

use cortex_m::peripheral::syst::SystClkSource;

/// Some thousands of instructions. A prime, so that it keeps step with no loop.
const PERIOD: u32 = 7919;

/// Starts calling the function given to `on_timer!`.
///
/// # Safety
/// The caller is not in a critical section, and nothing else uses the timer.
pub unsafe fn start() {
    // SAFETY: the caller's promise.
    let mut systick = unsafe { cortex_m::Peripherals::steal() }.SYST;
    systick.set_clock_source(SystClkSource::Core);
    systick.set_reload(PERIOD);
    systick.clear_current();
    systick.enable_interrupt();
    systick.enable_counter();
}

/// Makes a function the timer's interrupt handler.
#[macro_export]
macro_rules! on_timer {
    ($handler:path) => {
        #[unsafe(export_name = "SysTick")]
        extern "C" fn timer_interrupt() {
            $handler();
        }
    };
}

//! The timer's interrupt. It has a root of its own, since a context is not `Sync`, and grows it on
//! the arena that the main loop is using.

use crate::Arena;
use core::{cell::RefCell, iter};
use critical_section::Mutex;
use memcx::{AllocError, Bump, Config, Data, Owned, Root};

/// Small blocks, so that many ticks go to the arena.
const SAMPLER: Config<Bump> = Config::bump("sampler").keeper(256).blocks(128, 128);
/// The number of ticks between resets.
const WINDOW: u32 = 16;

struct Sample<'cx> {
    tick: u32,
    /// Stands for an ADC's channels.
    readings: [u32; 8],
    earlier: Option<&'cx Sample<'cx>>,
}

struct Newest;

impl Data for Newest {
    type Of<'cx> = Option<&'cx Sample<'cx>>;
}

type Window = Owned<Root<&'static Arena, Bump>, Newest>;

#[derive(Clone, Copy, Default, defmt::Format)]
pub struct Ticks {
    pub total: u32,
    /// Those that took a block from the arena.
    pub grew: u32,
    /// Those that found the arena full, and lost their sample.
    pub refused: u32,
}

static STATE: Mutex<RefCell<Option<(Window, Ticks)>>> = Mutex::new(RefCell::new(None));

pub fn open(arena: &'static Arena) -> Result<(), AllocError> {
    let window = empty_window(Root::with(arena, SAMPLER)?)?;
    critical_section::with(|cs| STATE.replace(cs, Some((window, Ticks::default()))));
    Ok(())
}

/// Deletes the sampler's context. Later ticks do nothing.
pub fn close() -> Option<Ticks> {
    critical_section::with(|cs| STATE.take(cs)).map(|(_, ticks)| ticks)
}

pub fn tick() {
    critical_section::with(|cs| {
        let Some((mut window, mut ticks)) = STATE.take(cs) else { return };
        ticks.total += 1;
        match record(&mut window, ticks.total) {
            Ok(grew) => ticks.grew += u32::from(grew),
            Err(_) => ticks.refused += 1,
        }
        if ticks.total % WINDOW == 0 {
            verify(&window);
            let mut root = window.into_handle();
            root.reset();
            window = defmt::unwrap!(empty_window(root));
        }
        STATE.replace(cs, Some((window, ticks)));
    });
}

fn empty_window(root: Root<&'static Arena, Bump>) -> Result<Window, AllocError> {
    Owned::new(root, |_| Ok(None))
}

/// Adds a sample, and says whether that took another block.
fn record(window: &mut Window, tick: u32) -> Result<bool, AllocError> {
    window.with_mut(|cx, newest| {
        let before = cx.stats().blocks;
        *newest = Some(cx.alloc(Sample { tick, readings: [tick; _], earlier: *newest })?);
        Ok(cx.stats().blocks > before)
    })
}

/// Fails if the main loop was given memory that a sample is in.
fn verify(window: &Window) {
    window.with(|&newest| {
        for sample in iter::successors(newest, |sample| sample.earlier) {
            defmt::assert_eq!(sample.readings, [sample.tick; _], "a sample was overwritten");
        }
    });
}

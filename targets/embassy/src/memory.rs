//! The firmware's memory map. All its dynamic memory is under one of these budgets.

use memcx::{AllocError, Config, SharedContext, source::Arena};

pub const RADIO_BUDGET: usize = 3072;

pub static RAM: Arena = Arena::empty();
pub static DMA_RAM: Arena = Arena::empty();
pub static SYSTEM: SharedContext = SharedContext::new(&RAM, Config::alloc_set("system"));
pub static UPLINK: SharedContext = SYSTEM.child(Config::alloc_set("uplink").limit(2048));
pub static JOURNAL: SharedContext = SYSTEM.child(Config::alloc_set("journal").limit(2048));
pub static RADIO: SharedContext =
    SYSTEM.child_in(&DMA_RAM, Config::alloc_set("radio").limit(RADIO_BUDGET));

pub fn init(regions: board::regions::Regions) -> Result<(), AllocError> {
    RAM.init(regions.heap)?;
    DMA_RAM.init(regions.dma)?;
    // First use would create them too, but this finds too small a region at once.
    [&RADIO, &UPLINK, &JOURNAL].into_iter().try_for_each(SharedContext::init)
}

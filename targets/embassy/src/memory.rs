//! The firmware's memory map. All its dynamic memory is under one of these budgets.

use memcx::{Config, SharedContext, source::StaticArena};

pub const RADIO_BUDGET: usize = 3072;

pub static ARENA: StaticArena<{ 8 * 1024 }> = StaticArena::new();
pub static SYSTEM: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("system"));
pub static RADIO: SharedContext = SYSTEM.child(Config::alloc_set("radio").limit(RADIO_BUDGET));
pub static UPLINK: SharedContext = SYSTEM.child(Config::alloc_set("uplink").limit(2048));
pub static JOURNAL: SharedContext = SYSTEM.child(Config::alloc_set("journal").limit(2048));

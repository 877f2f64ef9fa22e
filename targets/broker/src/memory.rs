//! The memory map. There is no heap.

use memcx::{Config, SharedContext, source::StaticArena};

pub const SLOTS: usize = 2;

pub static ARENA: StaticArena<{ 10 * 1024 }> = StaticArena::new();
pub static SYSTEM: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("system"));
pub static MESSAGES: SharedContext = SYSTEM.child(Config::alloc_set("messages").limit(2048));
pub static BUDGETS: [SharedContext; SLOTS] = [budget(0), budget(1)];

const fn budget(slot: u32) -> SharedContext {
    SYSTEM.child(Config::alloc_set("session").id(slot).limit(1536))
}

/// For what stands for the network and the clients.
pub static OUTSIDE: SharedContext = SYSTEM.child(Config::alloc_set("outside"));

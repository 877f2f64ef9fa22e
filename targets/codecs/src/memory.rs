//! The memory map. The router's heap is a context too, so one report covers every allocation.

use memcx::router::{Router, Slot};
use memcx::{Config, SharedContext, source::StaticArena};

pub const BUDGET: usize = 4096;

pub static ARENA: StaticArena<{ 64 * 1024 }> = StaticArena::new();
pub static SYSTEM: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("system"));
/// Serves what is in no scope, and what a budget has refused. Its limit leaves the others theirs.
pub static HEAP: SharedContext = SYSTEM.child(Config::alloc_set("heap").limit(52 * 1024));
pub static JSON: SharedContext = SYSTEM.child(Config::alloc_set("json").limit(BUDGET));
pub static PROTOBUF: SharedContext = SYSTEM.child(Config::alloc_set("protobuf").limit(BUDGET));

#[global_allocator]
pub static ROUTER: Router<SharedContext, Slot> = Router::new(&HEAP, Slot::new());

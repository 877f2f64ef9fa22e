//! The table of processes. Each has a spawned context, which is its budget on every CPU.

use crate::irq_lock::IrqLock;
use crate::memory::{Budget, FRAME};
use crate::pressure;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use memcx::{AllocError, Config, Data, Owned, shared};
use spin::mutex::SpinMutex;

/// What a process has asked for. It is in the process's own context.
struct Heap<'cx>(shared::Vec<'cx, shared::Vec<'cx, u8, IrqLock>, IrqLock>);

impl Data for Heap<'static> {
    type Of<'cx> = Heap<'cx>;
}

struct Process {
    pid: Option<u32>,
    heap: Owned<Budget, Heap<'static>>,
}

static TABLE: SpinMutex<heapless::Vec<Process, 8>> = SpinMutex::new(heapless::Vec::new());
static NEXT_PID: AtomicU32 = AtomicU32::new(1);

pub fn spawn(container: &Budget, command: &str) -> Result<Budget, AllocError> {
    let config = Config::alloc_set("process").id(NEXT_PID.fetch_add(1, Relaxed));
    let memory = pressure::with_room(container, || container.spawn(config, command))?;
    let heap = Owned::new(memory.clone(), |cx| Ok::<_, AllocError>(Heap(shared::Vec::new_in(cx))))?;
    assert!(TABLE.lock().push(Process { pid: memory.id(), heap }).is_ok(), "too many processes");
    Ok(memory)
}

pub fn is_alive(process: &Budget) -> bool {
    TABLE.lock().iter().any(|it| it.pid == process.id())
}

/// Gives a process most of a frame more, and says whether it is still alive.
pub fn grow(process: &Budget) -> Result<bool, AllocError> {
    // The table is locked only while the work runs, and so is free for a kill.
    pressure::with_room(process, || {
        let mut table = TABLE.lock();
        let Some(entry) = table.iter_mut().find(|it| it.pid == process.id()) else {
            return Ok(false);
        };
        entry
            .heap
            .with_mut(|cx, heap| heap.0.push(shared::Vec::with_capacity_in(FRAME * 3 / 4, cx)?))?;
        Ok(true)
    })
}

/// Frees the process's heap. Its context stays for as long as a page or a request is charged to it.
pub fn kill(process: &Budget) {
    TABLE.lock().retain(|it| it.pid != process.id());
}

//! The kernel's own frame allocator, and the two methods that make it a source.

use crate::{cpu, irq_lock::IrqLock};
use core::{alloc::Layout, cell::UnsafeCell, mem::MaybeUninit, ptr::NonNull};
use memcx::{AllocError, BlockSource, Hints, lock::Lock};

pub const FRAME: usize = 4096;
const COUNT: usize = 512;

#[repr(align(4096))]
struct Frame(#[expect(dead_code, reason = "reached through raw pointers")] [u8; FRAME]);

#[derive(Clone, Copy)]
pub struct Counts {
    pub granted: usize,
    pub returned: usize,
    /// The times that the lock went to a different CPU from the last.
    pub handovers: usize,
}

struct Table {
    taken: [bool; COUNT],
    last_cpu: usize,
    counts: Counts,
}

/// Invariant: `table` is touched only under `lock`. A frame has a user only while it is `taken`.
pub struct Frames {
    memory: UnsafeCell<MaybeUninit<[Frame; COUNT]>>,
    lock: IrqLock,
    table: UnsafeCell<Table>,
}

// SAFETY: the invariant.
unsafe impl Sync for Frames {}

impl Frames {
    pub const fn new() -> Self {
        let counts = Counts { granted: 0, returned: 0, handovers: 0 };
        Self {
            memory: UnsafeCell::new(MaybeUninit::uninit()),
            lock: IrqLock::INIT,
            table: UnsafeCell::new(Table { taken: [false; _], last_cpu: 0, counts }),
        }
    }

    pub fn counts(&self) -> Counts {
        self.locked(|table| table.counts)
    }

    pub fn in_use(&self) -> usize {
        self.locked(|table| table.taken.iter().filter(|&&taken| taken).count())
    }

    fn locked<T>(&self, f: impl FnOnce(&mut Table) -> T) -> T {
        self.lock.with(|| {
            // SAFETY: the lock is held, and is not reentrant.
            let table = unsafe { &mut *self.table.get() };
            table.counts.handovers += usize::from(table.last_cpu != cpu::id());
            table.last_cpu = cpu::id();
            f(table)
        })
    }

    fn address(&self, frame: usize) -> *mut u8 {
        self.memory.get().cast::<Frame>().wrapping_add(frame).cast()
    }
}

// SAFETY: a block is a run of frames that were not taken, and that starts at the alignment asked
// for. The source is a reference to a static, so the memory neither moves nor ends. A panic aborts.
unsafe impl BlockSource for &'static Frames {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let len = layout.size().div_ceil(FRAME).max(1);
        let first = self.locked(|table| {
            let first = table.taken.windows(len).enumerate().position(|(first, run)| {
                !run.contains(&true) && self.address(first).addr().is_multiple_of(layout.align())
            })?;
            table.taken[first..first + len].fill(true);
            table.counts.granted += len;
            Some(first)
        });
        let start = first.and_then(|first| NonNull::new(self.address(first)));
        Ok(NonNull::slice_from_raw_parts(start.ok_or(AllocError::OutOfMemory)?, len * FRAME))
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        let first = (block.addr().get() - self.address(0).addr()) / FRAME;
        self.locked(|table| {
            let run = &mut table.taken[first..first + layout.size() / FRAME];
            assert!(!run.contains(&false), "a frame came back twice");
            run.fill(false);
            table.counts.returned += run.len();
        });
    }

    fn hints(&self) -> Hints {
        Hints::new().with_block_size(FRAME)
    }
}

//! The churn, and what it shares with the requests. Every allocator sees the same random numbers.

use crate::counter::{Cost, Samples, count};
use crate::heap::Heap;
use core::{alloc::Layout, ptr::NonNull};
use fastrand::Rng;

pub const SEED: u64 = 1;
const SLOTS: usize = 640;
const WARM_UP: usize = 5_000;
const OPERATIONS: usize = 20_000;

pub fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, 4).expect("a small size")
}

/// What to do with one operation of `churn`.
#[derive(Clone, Copy)]
pub struct Step {
    counted: bool,
    frozen: bool,
}

/// Gives the `Step` for each operation's number.
pub type Plan = fn(usize) -> Step;

/// A context may always grow. The warm-up is not counted.
pub const GROWING: Plan = |at| Step { counted: at >= WARM_UP, frozen: false };
/// `NO_GROW` throughout, and the warm-up is counted too.
pub const FROZEN: Plan = |_| Step { counted: true, frozen: true };
/// A context gains blocks in the warm-up, and then lives on them.
pub const FROZEN_AFTER_WARM_UP: Plan = |at| while_frozen(at >= WARM_UP);
/// `NO_GROW` for every other hundred operations, which meets a context at each stage of growth.
pub const FROZEN_IN_TURNS: Plan = |at| while_frozen(at / 100 % 2 == 1);

fn while_frozen(frozen: bool) -> Step {
    Step { counted: frozen, frozen }
}

#[derive(Clone, Copy)]
pub struct Churn {
    /// Failed allocations are counted with the rest.
    pub allocate: Cost,
    pub free: Cost,
    pub attempts: usize,
    pub failed: usize,
}

/// Picks slots at random: frees a full one, and allocates for an empty one.
pub fn churn<H: Heap>(heap: &mut H, plan: Plan) -> Churn {
    let mut random = Rng::with_seed(SEED);
    let mut slots = [None::<(NonNull<u8>, Layout)>; SLOTS];
    let (mut allocations, mut frees) = (Samples::default(), Samples::default());
    let (mut attempts, mut failed, mut frozen) = (0, 0, false);
    for at in 0..WARM_UP + OPERATIONS {
        let step = plan(at);
        if step.frozen != frozen {
            frozen = step.frozen;
            heap.freeze(frozen);
        }
        let slot = &mut slots[random.usize(..SLOTS)];
        let sizes = if random.u8(..8) == 0 { 65..=512 } else { 8..=64 };
        let wanted = layout(random.usize(sizes));
        if let Some((chunk, layout)) = slot.take() {
            // SAFETY: the slot held this live chunk, with its layout.
            let free = |heap: &mut H, chunk, layout| unsafe { heap.free(chunk, layout) };
            let ((), cost) = count(free, &mut *heap, chunk, layout);
            if step.counted {
                frees.add(cost);
            }
        } else {
            let allocate = |heap: &mut H, layout, ()| heap.allocate(layout);
            let (chunk, cost) = count(allocate, &mut *heap, wanted, ());
            *slot = chunk.map(|chunk| (chunk, wanted));
            if step.counted {
                allocations.add(cost);
                attempts += 1;
                failed += usize::from(chunk.is_none());
            }
        }
    }
    Churn { allocate: allocations.cost(), free: frees.cost(), attempts, failed }
}

//! The orders in which values are allocated and freed. Every allocator sees the same random numbers.

use counts::SEED;
use counts::counter::{Samples, count};
use fastrand::Rng;

const SLOTS_MAX: usize = 512;
const WARM_UP: usize = 4_000;
const OPERATIONS: usize = 16_000;

#[derive(Clone, Copy)]
pub enum Pattern {
    /// Each value is freed before the next is allocated.
    Single,
    /// A channel: at each step a value joins, or the oldest leaves.
    Queue,
    /// A document: every slot is filled, and then all are freed in the same order.
    Batch,
    /// Unrelated lifetimes: a slot is picked at random, and is filled or emptied.
    Random,
}

impl Pattern {
    pub const ALL: [Self; 4] = [Self::Single, Self::Queue, Self::Batch, Self::Random];

    pub fn name(self) -> &'static str {
        match self {
            Self::Single => "single",
            Self::Queue => "queue",
            Self::Batch => "batch",
            Self::Random => "random",
        }
    }

    /// The slot of each step.
    fn steps(self, slots: usize) -> impl Iterator<Item = usize> {
        let mut random = Rng::with_seed(SEED.into());
        let (mut joined, mut left) = (0, 0);
        (0..WARM_UP + OPERATIONS).map(move |step| match self {
            Self::Single => 0,
            Self::Batch => step % slots,
            Self::Random => random.usize(..slots),
            Self::Queue => {
                let joins = joined == left || (joined - left < slots && random.bool());
                let end = if joins { &mut joined } else { &mut left };
                *end += 1;
                (*end - 1) % slots
            }
        })
    }

    /// The mean call of `allocate`, which is given 8 to 64 for a size, plus the mean call of `free`.
    pub fn run<A: Copy, T>(
        self,
        slots: usize,
        allocator: A,
        allocate: fn(A, usize, ()) -> Option<T>,
        free: fn(A, T, ()),
    ) -> f32 {
        let mut sizes = Rng::with_seed(u64::from(SEED) + 1);
        let mut values = [const { None }; SLOTS_MAX];
        let mut samples = [Samples::default(), Samples::default()];
        for (step, slot) in self.steps(slots).enumerate() {
            let (call, cost) = match values[slot].take() {
                Some(value) => (1, count(free, allocator, value, ()).1),
                None => {
                    let (value, cost) = count(allocate, allocator, sizes.usize(8..=64), ());
                    values[slot] = Some(value.expect("room for every slot"));
                    (0, cost)
                }
            };
            if step >= WARM_UP {
                samples[call].add(cost);
            }
        }
        values.into_iter().flatten().for_each(|value| free(allocator, value, ()));
        samples.iter().map(Samples::mean).sum()
    }
}

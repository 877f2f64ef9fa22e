//! A read from a disk. Its memory is charged to its process, and travels with it.

use crate::irq_lock::IrqLock;
use crate::memory::{Budget, DMA};
use crate::pressure;
use memcx::shared::{self, Loan};
use memcx::{AllocError, Bump, Config, Data, Owned, Root};

const SECTOR: usize = 512;

/// Sometimes too long for the keeper, so that the pool takes another frame.
pub struct Extents;

impl Data for Extents {
    type Of<'cx> = &'cx [usize];
}

pub struct Read<'cx> {
    number: usize,
    /// A private tree, which takes no lock for a chunk, and has a line in reports.
    pool: Owned<Root<Loan<'cx, IrqLock>, Bump>, Extents>,
    sector: shared::Vec<'static, u8, IrqLock>,
}

impl Data for Read<'static> {
    type Of<'cx> = Read<'cx>;
}

/// It keeps its process's context, and is `Send`, so either CPU can finish it.
pub type Request = Owned<Budget, Read<'static>>;

fn extents(number: usize) -> core::ops::Range<usize> {
    number..number + number % 6 * 100
}

fn sector(number: usize) -> impl Iterator<Item = u8> {
    (0..SECTOR).map(move |at| (number ^ at) as u8)
}

pub fn begin(process: &Budget, number: usize) -> Result<Request, AllocError> {
    let mut buffer = shared::Vec::with_capacity_in(SECTOR, &DMA)?;
    buffer.extend(sector(number))?;
    Owned::new(process.clone(), |memory| {
        let pool = pressure::with_room(memory, || {
            let root = memory.root(Config::bump("request").id(number as u32))?;
            Owned::new(root, |cx| {
                cx.alloc_slice_fill_with(extents(number).len(), |at| number + at).map(|it| &*it)
            })
        })?;
        Ok(Read { number, pool, sector: buffer })
    })
}

/// Checks all that `begin` wrote, and frees everything.
pub fn finish(mut request: Request) {
    request.with_mut(|_, read| {
        assert!(read.sector.iter().copied().eq(sector(read.number)));
        read.pool.with_mut(|cx, list| {
            assert!(list.iter().copied().eq(extents(read.number)));
            assert_eq!(cx.check(), Ok(()));
        });
    });
}

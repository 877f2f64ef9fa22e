//! A read from a disk. Its memory is charged to its process, and travels with it.

use crate::irq_lock::IrqLock;
use crate::memory::{Dma, KERNEL, Memory};
use crate::process::Process;
use memcx::{AllocError, Bump, Config, Data, Owned, Root, shared, source::Region};

const SECTOR: usize = 512;

struct Read<'cx> {
    number: usize,
    /// Sometimes too long for the keeper, so that the pool takes more frames.
    extents: &'cx [usize],
    /// In a child context, on the DMA pages.
    sector: &'cx mut [u8],
}

impl Data for Read<'static> {
    type Of<'cx> = Read<'cx>;
}

/// It is `Send`, so either CPU can finish it.
pub struct Request {
    /// One chunk of the process's own context.
    path: shared::String<'static, IrqLock>,
    /// A private pool of whole frames, which takes no lock for a chunk.
    pool: Owned<Root<&'static Memory, Bump>, Read<'static>>,
}

fn path_in(memory: &Memory, number: usize) -> Result<shared::String<'_, IrqLock>, AllocError> {
    let mut path = shared::String::new_in(memory);
    path.push_fmt(format_args!("/data/{number}"))?;
    Ok(path)
}

pub fn begin(
    process: &'static Process,
    dma: &'static Dma,
    number: usize,
) -> Result<Request, AllocError> {
    let root = Root::with(&process.memory, Config::bump("request").id(number as u32))?;
    let pool = Owned::new(root, |cx| {
        let device = cx.child_in(dma, Config::bump("dma"))?.leak();
        Ok::<_, AllocError>(Read {
            number,
            extents: cx.alloc_slice_fill_with(number % 8 * 100, |at| number + at)?,
            sector: device.alloc_slice_fill_with(SECTOR, |at| (number ^ at) as u8)?,
        })
    })?;
    Ok(Request { path: path_in(&process.memory, number)?, pool })
}

/// Checks all that `begin` wrote, allocates in the pool again, and frees everything.
pub fn finish(Request { path, mut pool }: Request, dma: &Dma) -> Result<(), AllocError> {
    pool.with_mut(|cx, read| {
        let number = read.number;
        assert_eq!(path.as_str(), path_in(&KERNEL, number)?.as_str());
        assert!(read.extents.iter().copied().eq(number..number + number % 8 * 100));
        assert!(dma.contains(core::ptr::NonNull::from(&read.sector[0])));
        let reply = cx.alloc_slice_copy(read.sector)?;
        assert!(reply.iter().copied().eq((0..SECTOR).map(|at| (number ^ at) as u8)));
        assert_eq!(cx.check(), Ok(()));
        Ok(())
    })
}

//! A read from a disk. All its memory is in one pool, which travels with it.

use crate::frames::FRAME;
use crate::memory::{Budget, Dma, Process, SMALL};
use memcx::{AllocError, Bump, Config, Data, Owned, Root, source::Region};

const SECTOR: usize = 512;

pub struct Read<'cx> {
    number: usize,
    path: &'cx str,
    /// Sometimes too long for the keeper, so that the pool takes more frames.
    extents: &'cx [usize],
    /// In a child context, on the DMA pages.
    sector: &'cx mut [u8],
}

impl Data for Read<'static> {
    type Of<'cx> = Read<'cx>;
}

/// It is `Send`, since the root and the data are.
pub type Request = Owned<Root<&'static Budget, Bump>, Read<'static>>;

pub fn begin(
    process: &'static Process,
    dma: &'static Dma,
    number: usize,
) -> Result<Request, AllocError> {
    let pool = Root::with(&process.budget, Config::bump("request").id(number as u32))?;
    Owned::new(pool, |cx| {
        let device = cx.child_in(dma, Config::bump("dma"))?.leak();
        Ok(Read {
            number,
            path: cx.alloc_fmt(format_args!("/data/{number}"))?,
            extents: cx.alloc_slice_fill_with(number % 8 * 100, |at| number + at)?,
            sector: device.alloc_slice_fill_with(SECTOR, |at| (number ^ at) as u8)?,
        })
    })
}

/// Checks all that `begin` wrote, allocates in the pool again, and deletes it.
pub fn finish(mut request: Request, dma: &Dma) -> Result<(), AllocError> {
    let scratch = Root::with(&SMALL, Config::bump("scratch").keeper(256))?;
    request.with_mut(|cx, read| {
        let number = read.number;
        assert_eq!(read.path, scratch.alloc_fmt(format_args!("/data/{number}"))?);
        assert!(read.extents.iter().copied().eq(number..number + number % 8 * 100));
        assert!(dma.contains(core::ptr::NonNull::from(&read.sector[0])));
        let reply = cx.alloc_slice_copy(read.sector)?;
        assert!(reply.iter().copied().eq((0..SECTOR).map(|at| (number ^ at) as u8)));
        assert_eq!(cx.check(), Ok(()));
        Ok(())
    })
}

/// A request that allocates until it is refused.
pub fn run_away(process: &'static Process) -> Result<core::convert::Infallible, AllocError> {
    let pool = Root::with(&process.budget, Config::bump("request"))?;
    loop {
        pool.alloc([0u8; FRAME / 8])?;
    }
}

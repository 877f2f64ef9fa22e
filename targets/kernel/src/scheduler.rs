//! What each CPU does: it begins requests, passes half of them on, and finishes the other's. Now and
//! then it starts a process that runs away, and leaves that for the other CPU to reap.

use crate::cpu;
use crate::memory::{Dma, KERNEL, SYSTEM};
use crate::process::Process;
use crate::request::{self, Request};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use heapless::Deque;
use memcx::{AllocError, shared};
use spin::mutex::SpinMutex;

/// The requests that each CPU begins.
pub const REQUESTS: usize = 4000;
/// The runaway processes that each CPU starts.
pub const RUNAWAYS: usize = 40;
/// A CPU that finds the other's inbox full must wait, so the two have to take turns.
pub const INBOX: usize = 16;

enum Work {
    Finish(Request),
    Reap(Process),
}

static INBOXES: [SpinMutex<Deque<Work, INBOX>>; cpu::COUNT] =
    [const { SpinMutex::new(Deque::new()) }; _];
static TICKS: [AtomicUsize; cpu::COUNT] = [const { AtomicUsize::new(0) }; _];

#[derive(Debug, Default)]
pub struct Tally {
    /// Requests that this CPU began and finished.
    pub local: usize,
    /// Requests that the other CPU began, and this one finished.
    pub adopted: usize,
    /// Processes that ran away on the other CPU, and that this one dropped.
    pub reaped: usize,
    pub ticks: usize,
}

pub fn run(servers: &'static [Process], dma: &'static Dma) -> Result<Tally, AllocError> {
    let me = cpu::id();
    let mut tally = Tally::default();
    for number in me * REQUESTS..(me + 1) * REQUESTS {
        let request = request::begin(&servers[number / 2 % servers.len()], dma, number)?;
        if number % 2 == 0 {
            request::finish(request, dma)?;
            tally.local += 1;
        } else {
            pass_on(Work::Finish(request), dma, &mut tally)?;
        }
        if number % (REQUESTS / RUNAWAYS) == 0 {
            let runaway = Process::spawn("runaway", 8)?;
            assert_eq!(runaway.run_away(), Err(AllocError::LimitExceeded));
            pass_on(Work::Reap(runaway), dma, &mut tally)?;
            verify_snapshot();
        }
        adopt(dma, &mut tally)?;
    }
    while tally.adopted < REQUESTS / 2 || tally.reaped < RUNAWAYS || tally.ticks == 0 {
        adopt(dma, &mut tally)?;
        tally.ticks = TICKS[me].load(Relaxed);
    }
    Ok(tally)
}

/// Gives work to the other CPU, and does this one's while there is no room for it.
fn pass_on(mut work: Work, dma: &Dma, tally: &mut Tally) -> Result<(), AllocError> {
    loop {
        let Err(returned) = INBOXES[1 - cpu::id()].lock().push_back(work) else { return Ok(()) };
        work = returned;
        adopt(dma, tally)?;
    }
}

/// Does one piece of work from this CPU's inbox, if there is any.
fn adopt(dma: &Dma, tally: &mut Tally) -> Result<(), AllocError> {
    let work = INBOXES[cpu::id()].lock().pop_front();
    match work {
        Some(Work::Finish(request)) => {
            request::finish(request, dma)?;
            tally.adopted += 1;
        }
        Some(Work::Reap(process)) => {
            drop(process);
            tally.reaped += 1;
        }
        None => {}
    }
    Ok(())
}

/// A report is of one moment, whatever the other CPU is doing: its lines add up to the root's charge.
fn verify_snapshot() {
    let report = SYSTEM.report::<16>();
    assert_eq!(report.omitted().contexts, 0, "processes are not being reaped");
    let charged = report.entries()[0].stats.limit.map(|limit| limit.held);
    assert_eq!(charged, Some(report.total().held), "{report}");
}

/// The timer's interrupt. It takes the lock that the code it interrupts takes for each request.
pub fn tick() {
    let cpu = shared::Box::new_in(cpu::id(), &KERNEL).expect("room for a tick");
    TICKS[*cpu].fetch_add(1, Relaxed);
}

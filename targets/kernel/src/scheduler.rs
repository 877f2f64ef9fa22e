//! What each CPU does: it begins requests, passes half of them on, and finishes the other's.

use crate::cpu;
use crate::memory::{Dma, RUNAWAY, SMALL, WORKERS};
use crate::request::{self, Request};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use heapless::Deque;
use memcx::{AllocError, Config, Root};
use spin::mutex::SpinMutex;

/// The requests that each CPU begins.
pub const REQUESTS: usize = 4000;
/// A CPU that finds the other's inbox full must wait, so the two have to take turns.
pub const INBOX: usize = 16;

static INBOXES: [SpinMutex<Deque<Request, INBOX>>; cpu::COUNT] =
    [const { SpinMutex::new(Deque::new()) }; _];
static TICKS: [AtomicUsize; cpu::COUNT] = [const { AtomicUsize::new(0) }; _];

#[derive(Debug, Default)]
pub struct Tally {
    /// Requests that this CPU began and finished.
    pub local: usize,
    /// Requests that the other CPU began, and this one finished.
    pub adopted: usize,
    /// Runaway requests that their quota stopped.
    pub stopped: usize,
    pub ticks: usize,
}

pub fn run(dma: &'static Dma) -> Result<Tally, AllocError> {
    let me = cpu::id();
    let mut tally = Tally::default();
    for number in me * REQUESTS..(me + 1) * REQUESTS {
        let mut request = request::begin(&WORKERS[number / 2 % WORKERS.len()], dma, number)?;
        if number % 2 == 0 {
            request::finish(request, dma)?;
            tally.local += 1;
        } else {
            while let Err(returned) = offer(1 - me, request) {
                request = returned;
                tally.adopted += adopt(dma)?;
            }
        }
        if number % 100 == 0 {
            assert_eq!(request::run_away(&RUNAWAY), Err(AllocError::LimitExceeded));
            tally.stopped += 1;
        }
        tally.adopted += adopt(dma)?;
    }
    while tally.adopted < REQUESTS / 2 || tally.ticks == 0 {
        tally.adopted += adopt(dma)?;
        tally.ticks = TICKS[me].load(Relaxed);
    }
    Ok(tally)
}

fn offer(cpu: usize, request: Request) -> Result<(), Request> {
    INBOXES[cpu].lock().push_back(request)
}

/// Finishes a request from this CPU's inbox, if there is one, and returns how many that was.
fn adopt(dma: &Dma) -> Result<usize, AllocError> {
    let request = INBOXES[cpu::id()].lock().pop_front();
    request.map_or(Ok(0), |request| request::finish(request, dma).map(|()| 1))
}

/// The timer's interrupt. It takes the lock that the code it interrupts takes for each request.
pub fn tick() {
    let scratch = Root::with(&SMALL, Config::bump("tick").keeper(256)).expect("room for a tick");
    let cpu = scratch.alloc(cpu::id()).expect("room in the keeper");
    TICKS[*cpu].fetch_add(1, Relaxed);
}

//! What each CPU does: it reads pages, begins requests, passes half of them on, and finishes the
//! other's. Now and then it starts a process in the web container that grows until it is killed.

use crate::memory::{Budget, KERNEL};
use crate::request::{self, Request};
use crate::{cache, cpu, process};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use heapless::Deque;
use memcx::{AllocError, shared};
use spin::mutex::SpinMutex;

/// The requests that each CPU begins.
pub const REQUESTS: usize = 2000;
/// The runaway processes that each CPU starts.
pub const RUNAWAYS: usize = 10;
/// The pages that the database reads over and over. They fit in its container.
pub const WORKING_SET: usize = 24;
/// A CPU that finds the other's inbox full must wait, so the two have to take turns.
const INBOX: usize = 4;

static INBOXES: [SpinMutex<Deque<Request, INBOX>>; cpu::COUNT] =
    [const { SpinMutex::new(Deque::new()) }; _];
static TICKS: [AtomicUsize; cpu::COUNT] = [const { AtomicUsize::new(0) }; _];

#[derive(Clone)]
pub struct Services {
    pub web: Budget,
    /// It reads each page once, and so fills its container with the cache.
    pub httpd: Budget,
    pub postgres: Budget,
}

#[derive(Debug, Default)]
pub struct Tally {
    /// Requests that this CPU began and finished.
    pub local: usize,
    /// Requests that the other CPU began, and this one finished.
    pub adopted: usize,
    /// The database's reads that went to the disk.
    pub misses: usize,
    pub ticks: usize,
}

pub fn run(Services { web, httpd, postgres }: &Services) -> Result<Tally, AllocError> {
    let me = cpu::id();
    let mut tally = Tally::default();
    for number in me * REQUESTS..(me + 1) * REQUESTS {
        cache::read(httpd, (0, number))?;
        tally.misses += usize::from(!cache::read(postgres, (1, number % WORKING_SET))?);
        let request = request::begin([httpd, postgres][number / 2 % 2], number)?;
        if number % 2 == 0 {
            request::finish(request);
            tally.local += 1;
        } else {
            pass_on(request, &mut tally);
        }
        if (number + 1) % (REQUESTS / RUNAWAYS) == 0 {
            let runaway = process::spawn(web, "cgi-bin/leak")?;
            while process::grow(&runaway)? {}
        }
        adopt(&mut tally);
    }
    while tally.adopted < REQUESTS / 2 || tally.ticks == 0 {
        adopt(&mut tally);
        tally.ticks = TICKS[me].load(Relaxed);
    }
    Ok(tally)
}

/// Gives a request to the other CPU, and finishes this one's while there is no room for it.
fn pass_on(mut request: Request, tally: &mut Tally) {
    loop {
        let Err(returned) = INBOXES[1 - cpu::id()].lock().push_back(request) else { return };
        request = returned;
        adopt(tally);
    }
}

/// Finishes one request from this CPU's inbox, if there is any.
fn adopt(tally: &mut Tally) {
    let request = INBOXES[cpu::id()].lock().pop_front();
    if let Some(request) = request {
        request::finish(request);
        tally.adopted += 1;
    }
}

/// The timer's interrupt. It takes a lock that the code it interrupts takes for each frame.
pub fn tick() {
    let cpu = shared::Box::new_in(cpu::id(), &KERNEL).expect("room for a tick");
    TICKS[*cpu].fetch_add(1, Relaxed);
}

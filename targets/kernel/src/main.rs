//! A kernel on two CPUs, with two containers of processes. The web container is always full: its page
//! cache shrinks for it, and its runaways are killed. The database never notices.
//!
//! Only the hardware and the lock need `unsafe`. Using memcx needs none.

#![no_std]
#![no_main]
#![deny(unsafe_code)]

mod cache;
#[expect(unsafe_code)]
mod cpu;
#[expect(unsafe_code)]
mod irq_lock;
mod memory;
mod pressure;
mod process;
mod request;
mod scheduler;

use core::sync::atomic::Ordering::Relaxed;
use memcx::{AllocError, Config};
use memory::{FRAME, SYSTEM, USER};
use scheduler::{REQUESTS, RUNAWAYS, Services, Tally, WORKING_SET};
use semihosting::println;
use spin::{Once, mutex::SpinMutex};

/// For the second CPU, which takes them.
static SERVICES: SpinMutex<Option<Services>> = SpinMutex::new(None);
static TALLIES: [Once<Tally>; cpu::COUNT] = [const { Once::new() }; _];

board::on_timer!(scheduler::tick);

#[board::entry]
fn main() -> ! {
    if cpu::id() != 0 {
        let services = SERVICES.lock().take();
        work(services.expect("the first CPU has booted"));
        loop {
            riscv::asm::wfi();
        }
    }
    memory::boot().expect("room to boot");
    let idle = memory::frames_in_use();
    let services = start_services().expect("room for the services");
    assert!(!memory::has_late_bank());
    *SERVICES.lock() = Some(services.clone());
    cpu::wake_second();
    work(services.clone());

    verify_work(&services);
    verify_report(&services).expect("room for a last request");
    shut_down(services, idle);
    println!("kernel: ok");
    board::exit(0)
}

fn start_services() -> Result<Services, AllocError> {
    let web = USER.spawn(Config::alloc_set("container").id(1).limit(96 * FRAME), "web")?;
    let database =
        USER.spawn(Config::alloc_set("container").id(2).limit(96 * FRAME), "database")?;
    let (httpd, postgres) =
        (process::spawn(&web, "httpd")?, process::spawn(&database, "postgres")?);
    Ok(Services { web, httpd, postgres })
}

fn work(services: Services) {
    let tally = cpu::with_timer(move || scheduler::run(&services));
    TALLIES[cpu::id()].call_once(|| tally.expect("room for every request"));
}

fn verify_work(services: &Services) {
    for (cpu, tally) in TALLIES.iter().map(Once::wait).enumerate() {
        let Tally { local, adopted, misses, ticks } = *tally;
        println!(
            "CPU {cpu} finished {local} requests of its own and {adopted} of the other's, read \
             {misses} of the database's pages from disk, and allocated in {ticks} interrupts"
        );
        assert_eq!((local, adopted), (REQUESTS / 2, REQUESTS / 2));
        assert!(misses <= WORKING_SET, "the database lost a page to the other container");
    }
    let [evictions, kills] = [&pressure::EVICTIONS, &pressure::KILLS].map(|it| it.load(Relaxed));
    println!("a bank was added, {evictions} pages were evicted, and {kills} processes were killed");
    assert!(memory::has_late_bank() && evictions > REQUESTS);
    assert_eq!(kills, cpu::COUNT * RUNAWAYS);
    assert!(process::is_alive(&services.httpd) && process::is_alive(&services.postgres));
}

/// The other CPU has stopped, so the report and the banks are seen at the same moment. A request is
/// live, so that there is something of each sort to count.
fn verify_report(services: &Services) -> Result<(), AllocError> {
    let request = request::begin(&services.httpd, 5)?;
    let (report, in_use) = (SYSTEM.report::<12>(), memory::frames_in_use());
    println!("{report}\nthe banks have {in_use} frames out, or {} B", in_use * FRAME);
    assert_eq!(report.total().held, in_use * FRAME, "the report does not add up to the frames");
    assert_eq!(report.total().contexts, 9, "a killed process is still there");
    for limit in report.entries().iter().filter_map(|entry| entry.stats.limit) {
        assert!(limit.peak <= limit.max, "a budget was overrun");
    }
    assert_eq!(SYSTEM.check(), Ok(()));
    request::finish(request);
    Ok(())
}

/// `idle` is the frames that were in use before there was a container.
fn shut_down(services: Services, idle: usize) {
    [&services.httpd, &services.postgres].into_iter().for_each(process::kill);
    drop(services);
    assert!(USER.children().any(|it| it.label() == "database"), "its pages should keep it");
    while cache::evict_under(&USER) {}
    SYSTEM.trim();
    assert_eq!(USER.children().count(), 0);
    assert_eq!(memory::frames_in_use(), idle, "a frame never came back");
}

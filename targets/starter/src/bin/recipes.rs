//! The DMA example in docs/bare-metal.md, and an async task that owns a `Root`, with checks of both.

#![no_std]
#![no_main]

use core::task::{self, Poll, Waker};
use core::{alloc::Layout, future, mem::MaybeUninit, pin::pin};
use memcx::source::{Arena, StaticArena};
use memcx::{AllocError, Bump, Child, Config, Context, Root};

static ARENA: StaticArena<4096> = StaticArena::new();

fn dma_context<'parent>(
    parent: &'parent Context,
    dma_ram: &'static mut [MaybeUninit<u8>],
) -> Result<Child<'parent>, AllocError> {
    let arena: Arena = Arena::new(dma_ram);
    parent.child_in(arena, Config::alloc_set("dma"))
}

async fn publish(mut scratch: Root<&'static StaticArena<4096>, Bump>) -> Result<(), AllocError> {
    for sensor in 0..3 {
        let topic = scratch.alloc_fmt(format_args!("sensors/{sensor}"))?;
        send(topic).await;
        scratch.reset();
    }
    Ok(())
}

/// Stands for a driver, which is busy when it is first polled.
async fn send(topic: &str) {
    let mut busy = true;
    future::poll_fn(|_| if core::mem::take(&mut busy) { Poll::Pending } else { Poll::Ready(()) })
        .await;
    assert!(topic.starts_with("sensors/"));
}

fn poll_times(times: usize, task: impl Future + Send) -> bool {
    let (mut task, mut waker) = (pin!(task), task::Context::from_waker(Waker::noop()));
    (0..times).any(|_| task.as_mut().poll(&mut waker).is_ready())
}

fn run() -> Result<(), AllocError> {
    let ram = cortex_m::singleton!(: [MaybeUninit<u8>; 2048] = [MaybeUninit::uninit(); _]);
    let ram = ram.expect("the first use");
    let range = ram.as_ptr_range();
    {
        let root = Root::new(&ARENA, "firmware")?;
        let dma = dma_context(&root, ram)?;
        let buffer = dma.alloc_layout(Layout::from_size_align(64, 32).expect("a valid layout"))?;
        assert!(range.contains(&buffer.as_ptr().cast_const().cast()));
        assert!(buffer.addr().get().is_multiple_of(32));
    }

    let task = || Root::with(&ARENA, Config::bump("task")).map(publish);
    assert!(poll_times(4, task()?), "the task finishes");
    assert!(!poll_times(2, task()?), "the task is cancelled halfway");
    assert_eq!(ARENA.usage().used, 0);
    Ok(())
}

#[cortex_m_rt::entry]
fn main() -> ! {
    run().expect("room for the examples");
    semihosting::println!("recipes: ok");
    semihosting::process::exit(0)
}

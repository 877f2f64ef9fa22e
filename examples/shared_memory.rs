//! Two processes, each with a context in one shared arena. They allocate at the same time, and
//! then the parent reads what the child built.
//!
//! A header holds addresses, of its blocks and of the crate's code. So every process that uses a
//! context must map the memory at the same address and run the same executable image, as after
//! `fork`. Unix only.

use memcx::lock::Spin;
use memcx::source::Arena;
use memcx::{AllocError, Config, Context, Root};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{io, mem::MaybeUninit, ptr, slice};

const SIZE: usize = 4 << 20;
const ROUNDS: u32 = 100;
const PER_ROUND: u32 = 100;

struct Item<'cx> {
    text: &'cx str,
    older: Option<&'cx Item<'cx>>,
}

/// The start of the mapping. The arena is here too, so both processes use one lock.
struct Shared {
    arena: Arena<'static, Spin>,
    rounds_begun: [AtomicU32; 2],
    childs_list: OnceLock<&'static Item<'static>>,
}

fn map() -> io::Result<&'static Shared> {
    let (access, sharing) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
    // SAFETY: asks for new memory, at an address of the kernel's choice.
    let start = unsafe { libc::mmap(ptr::null_mut(), SIZE, access, sharing, -1, 0) };
    if start == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: two parts of a mapping that is aligned to a page, and is never unmapped.
    let (head, rest) = unsafe {
        let rest = start.cast::<MaybeUninit<u8>>().add(size_of::<Shared>());
        (
            &mut *start.cast::<MaybeUninit<Shared>>(),
            slice::from_raw_parts_mut(rest, SIZE - size_of::<Shared>()),
        )
    };
    Ok(head.write(Shared {
        arena: Arena::new(rest),
        rounds_begun: Default::default(),
        childs_list: OnceLock::new(),
    }))
}

/// Builds a list. Neither process starts a round before the other, so their work overlaps.
fn build<'cx>(
    shared: &Shared,
    me: usize,
    cx: &'cx Context,
) -> Result<Option<&'cx Item<'cx>>, AllocError> {
    let (mut newest, start) = (None, Instant::now());
    for round in 0..ROUNDS {
        shared.rounds_begun[me].fetch_add(1, SeqCst);
        while shared.rounds_begun[1 - me].load(SeqCst) <= round {
            assert!(start.elapsed() < Duration::from_secs(60), "the other process has stopped");
            std::thread::yield_now();
        }
        for number in round * PER_ROUND..(round + 1) * PER_ROUND {
            let text = cx.alloc_fmt(format_args!("{} {number}", cx.name()))?;
            newest = Some(&*cx.alloc(Item { text, older: newest })?);
        }
    }
    Ok(newest)
}

fn verify(list: Option<&Item<'_>>, name: &str) {
    let texts = std::iter::successors(list, |item| item.older).map(|item| item.text.to_owned());
    assert!(texts.eq((0..ROUNDS * PER_ROUND).rev().map(|number| format!("{name} {number}"))));
    println!("read {} items that the {name} built", ROUNDS * PER_ROUND);
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let shared = map()?;
    let config = |name| Config::bump(name).keeper(1024).blocks(1024, 1024);

    // SAFETY: there is one thread. No `Root` exists yet, so none gets two owners.
    let child = unsafe { libc::fork() };
    if child < 0 {
        return Err(io::Error::last_os_error().into());
    }
    if child == 0 {
        // Leaked, so that the list outlives this process.
        let cx = Root::with(&shared.arena, config("child"))?.leak();
        let list = build(shared, 1, cx)?.ok_or("the list is empty")?;
        shared.childs_list.get_or_init(|| list);
        println!("{}", cx.report::<1>());
        return Ok(());
    }

    let root = Root::with(&shared.arena, config("parent"))?;
    let list = build(shared, 0, &root)?;
    let mut status = 0;
    // SAFETY: `status` can be written.
    assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));

    println!("{}", root.report::<1>());
    verify(list, "parent");
    verify(shared.childs_list.get().copied(), "child");
    let (both, ours) = (shared.arena.usage().used, root.stats().held);
    drop(root);
    assert_eq!(shared.arena.usage().used, both - ours);
    println!("the arena held {both} bytes for both, and now holds the child's {}", both - ours);
    Ok(())
}

//! Replays of a real PostgreSQL backend, and of firmware. `tests/traces/README.md` gives the format.

use crate::support::*;
use memcx::source::{Arena, Malloc, Pages, Quota};
use memcx::{AnyKind, BlockSource, Child, Context};
use std::{collections::BTreeMap, fs::File, io, ptr::NonNull};

/// A trace's contexts and chunks, by id. It decides their lifetimes, which no type can express.
#[derive(Default)]
struct Program {
    chunks: Vec<Option<Chunk<'static>>>,
    /// Each context, with the ids that its chunks have had since its last reset.
    contexts: Vec<Option<(Child<'static, AnyKind>, Vec<usize>)>>,
    /// The context of each chunk.
    owners: Vec<usize>,
    peaks: Peaks,
}

/// The highest peak that a report has given for a limit, by the name of its context.
type Peaks = BTreeMap<&'static str, usize>;

#[derive(Clone)]
enum Step {
    Create { cx: usize, parent: usize, name: &'static str, plan: Box<Plan> },
    Alloc { cx: usize, id: usize, size: usize },
    Free { id: usize },
    Resize { id: usize, size: usize },
    Reset { cx: usize },
    Delete { cx: usize },
}

fn parse(line: &'static str) -> Option<Step> {
    let fields: Vec<_> = line.split(' ').collect();
    let number = |index: usize| fields[index].parse::<usize>().unwrap();
    Some(match fields[0] {
        "c" => {
            let kind = match fields[3] {
                "set" => Kind::AllocSet,
                "slab" => Kind::Slab,
                "gen" => Kind::Generation,
                "bump" => Kind::Bump,
                _ => panic!("unknown kind in {line}"),
            };
            let plan = match [4, 5, 6].map(number) {
                [0, 0, 0] => Plan::new(kind),
                [keeper, first, max] => Plan::new(kind).keeper(keeper).blocks(first, max),
            };
            let (name, plan) = (fields[8], plan.named(fields[8]).slot(number(7), 8).into());
            Step::Create { cx: number(1), parent: number(2), name, plan }
        }
        "a" => Step::Alloc { cx: number(1), id: number(2), size: number(3) },
        "f" => Step::Free { id: number(1) },
        "r" => Step::Resize { id: number(1), size: number(2) },
        "x" => Step::Reset { cx: number(1) },
        "d" => Step::Delete { cx: number(1) },
        "m" | "#" => return None,
        _ => panic!("unknown operation in {line}"),
    })
}

fn slot<T: Default>(table: &mut Vec<T>, id: usize) -> &mut T {
    table.resize_with(table.len().max(id + 1), T::default);
    &mut table[id]
}

/// # Safety
/// What borrows from the result is dropped before the context is reset or deleted.
unsafe fn unbounded(cx: &Context) -> &'static Context {
    // SAFETY: the caller's promise.
    unsafe { NonNull::from(cx).as_ref() }
}

impl Program {
    fn step(&mut self, root: &Context, step: &Step) {
        match *step {
            Step::Create { cx, parent, ref plan, .. } => {
                let parent =
                    if parent == 0 { root } else { &self.contexts[parent].as_ref().unwrap().0 };
                // SAFETY: a trace deletes all its contexts, each before its parent goes.
                let child = plan.child(unsafe { unbounded(parent) });
                assert!(slot(&mut self.contexts, cx).replace((child, Vec::new())).is_none());
            }
            Step::Alloc { cx, id, size } => {
                let context = if cx == 0 {
                    root
                } else {
                    let (child, ids) = self.contexts[cx].as_mut().unwrap();
                    ids.push(id);
                    child
                };
                // SAFETY: `vacate` drops a child's chunk before a reset or delete, and the root
                // outlives the program.
                let chunk = Chunk::new(unsafe { unbounded(context) }, size, 8);
                assert!(slot(&mut self.chunks, id).replace(chunk).is_none());
                *slot(&mut self.owners, id) = cx;
            }
            Step::Free { id } => self.chunks[id].take().unwrap().free(),
            Step::Resize { id, size } => self.chunks[id].as_mut().unwrap().resize(size, 8).unwrap(),
            Step::Reset { cx } => self.vacate(cx).reset(),
            Step::Delete { cx } => {
                assert_eq!(self.vacate(cx).check(), Ok(()));
                let line = self.vacate(cx).report::<1>().entries()[0];
                let peak = self.peaks.entry(line.name).or_default();
                *peak = line.stats.limit.map_or(0, |limit| limit.peak).max(*peak);
                self.contexts[cx] = None;
            }
        }
    }

    /// Verifies the chunks that are left in a context, and forgets them.
    fn vacate(&mut self, cx: usize) -> &mut Child<'static, AnyKind> {
        let (context, ids) = self.contexts[cx].as_mut().unwrap();
        ids.drain(..).filter(|&id| self.owners[id] == cx).for_each(|id| self.chunks[id] = None);
        context
    }
}

fn replay(steps: &[Step], source: &dyn BlockSource, check_every: usize) -> Peaks {
    let root = Plan::new(Kind::AllocSet).root(source);
    // After a failure, dropping the contexts in the order of their ids would not be sound.
    let mut program = std::mem::ManuallyDrop::new(Program::default());
    for some in steps.chunks(check_every) {
        some.iter().for_each(|step| program.step(&root, step));
        assert_eq!(root.check(), Ok(()));
    }
    assert!(program.contexts.iter().all(Option::is_none));
    assert!(program.chunks.iter().all(Option::is_none));
    std::mem::ManuallyDrop::into_inner(program).peaks
}

fn read(name: &str) -> Vec<Step> {
    let path = format!("{}/tests/traces/{name}.trace.gz", env!("CARGO_MANIFEST_DIR"));
    let text = io::read_to_string(flate2::read::GzDecoder::new(File::open(path).unwrap())).unwrap();
    forever(text).lines().filter_map(parse).collect()
}

fn replay_on_each_source(name: &str) {
    let steps = read(name);
    assert!(steps.len() > 50_000);

    // The quota only counts.
    let malloc = Quota::new(Malloc, usize::MAX);
    replay(&steps, &malloc, steps.len());
    assert_eq!(malloc.used(), 0);

    let mut memory = memory(2 * malloc.peak() + (1 << 20));
    let arena: Arena = Arena::new(&mut memory);
    replay(&steps, &arena, steps.len());
    assert_all_free(arena.usage());

    let pages: Pages = Pages::new(&mut memory, 4 * KIB).unwrap();
    replay(&steps, &pages, steps.len());
    assert_all_free(pages.usage());
}

macro_rules! traces {
    ($($name:ident)*) => {$(
        #[test]
        #[cfg_attr(miri, ignore = "reads a file, and calls libc")]
        fn $name() {
            replay_on_each_source(stringify!($name));
        }
    )*};
}

traces!(select tpcb analytic decoding);

fn replay_in_an_arena(name: &str, bytes: usize) {
    let steps = read(&format!("firmware/{name}"));
    assert!(steps.len() > 30_000);
    // The checking tools pad each chunk, and most are smaller than that padding.
    let mut memory = memory(if padding() == 0 { bytes } else { 4 * bytes });
    let arena: Arena = Arena::new(&mut memory);
    replay(&steps, &arena, 500);
    assert_all_free(arena.usage());
}

macro_rules! firmware {
    ($($name:ident in $kib:literal KiB,)*) => {$(
        #[test]
        #[cfg_attr(miri, ignore = "reads a file")]
        fn $name() {
            replay_in_an_arena(stringify!($name), $kib * KIB);
        }
    )*};
}

firmware! {
    cjson in 24 KiB,
    gateway in 24 KiB,
    lua in 64 KiB,
    mbedtls in 64 KiB,
    serde_json in 48 KiB,
    subsystems in 112 KiB,
}

/// The recipe in docs/budgets.md, with a budget for each name in a trace.
#[test]
#[cfg_attr(miri, ignore = "reads a file")]
fn the_recipe_for_sizing_gives_limits_and_an_arena_that_the_load_runs_in() {
    for name in ["cjson", "gateway", "lua", "mbedtls", "serde_json", "subsystems"] {
        let steps = read(&format!("firmware/{name}"));
        let run = |bytes: usize, limit_of: &dyn Fn(&str) -> usize| {
            let limited = |step: &Step| match step.clone() {
                Step::Create { cx, parent, name, plan } => {
                    Step::Create { cx, parent, name, plan: plan.limit(limit_of(name)).into() }
                }
                other => other,
            };
            let mut memory = memory(bytes);
            let arena: Arena = Arena::new(&mut memory);
            let peaks = replay(&steps.iter().map(limited).collect::<Vec<_>>(), &arena, steps.len());
            (peaks, arena.usage().peak)
        };
        let (peaks, arena_peak) = run(1024 * KIB, &|_| usize::MAX);
        println!("{name}: {peaks:?}, and {arena_peak} in the arena");
        assert!(!peaks.is_empty());
        let with_margin = |peak: usize| peak + peak / 4;
        run(with_margin(arena_peak), &|name| with_margin(peaks[name]));
    }
}

//! Reads a trace of context operations, and marks its chunks during a replay.

use std::{collections::BTreeSet, ptr::NonNull};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    AllocSet,
    Slab,
    Generation,
    Bump,
}

/// `cx` and `parent` number contexts, and `id` numbers chunks. `sizes` are the keeper, the first
/// and the largest block, and a Slab's chunk. A chunk of size zero becomes one byte.
#[derive(Clone, Copy)]
pub enum Op {
    Create { cx: u32, parent: u32, kind: Kind, sizes: [u32; 4] },
    Alloc { cx: u32, id: u32, size: u32 },
    Free { cx: u32, id: u32, size: u32 },
    Realloc { cx: u32, id: u32, old: u32, new: u32 },
    Reset(u32),
    Delete(u32),
    Move(u32, u32),
}

/// Invariant, which lets a replay skip its checks: every number is below `contexts` or `chunks`.
/// An operation names only what is live, and creates only what is not. A context has no children
/// when it is reset or deleted, and never moves into its own subtree. Context 0 is live throughout,
/// and nothing else is live at the end.
pub struct Trace {
    ops: Vec<Op>,
    flat: Vec<Op>,
    /// `None` where the context is not live.
    contexts: Vec<Option<Live>>,
    /// Each live chunk's context and size.
    chunks: Vec<Option<(u32, u32)>>,
}

#[derive(Default)]
struct Live {
    parent: u32,
    children: usize,
    chunks: BTreeSet<u32>,
}

impl Trace {
    /// Panics unless the file is a trace that meets the invariant.
    pub fn load(path: &str) -> Self {
        let contexts = vec![Some(Live::default())];
        let mut trace = Self { ops: vec![], flat: vec![], contexts, chunks: vec![] };
        let text = std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{path}: {error}"));
        for line in text.lines().filter(|line| !line.starts_with(['#', 'm'])) {
            let words: Vec<&str> = line.split(' ').collect();
            let op = trace.apply(&words).unwrap_or_else(|| panic!("{path}: bad line `{line}`"));
            trace.ops.push(op);
            if let Op::Alloc { .. } | Op::Free { .. } | Op::Realloc { .. } = op {
                trace.flat.push(op);
            }
        }
        assert!(trace.contexts[1..].iter().all(Option::is_none), "{path} leaves contexts behind");
        assert!(trace.chunks.iter().all(Option::is_none), "{path} leaves chunks behind");
        trace
    }

    #[inline]
    pub fn ops(&self) -> &[Op] {
        &self.ops
    }

    /// The same work for an allocator without contexts: a reset or delete frees chunk by chunk.
    #[inline]
    pub fn flat(&self) -> &[Op] {
        &self.flat
    }

    pub fn contexts(&self) -> usize {
        self.contexts.len()
    }

    pub fn chunks(&self) -> usize {
        self.chunks.len()
    }

    /// The most bytes that are live at one time.
    pub fn peak(&self) -> usize {
        let live = self.flat.iter().scan(0, |live, op| {
            match *op {
                Op::Alloc { size, .. } => *live += size as usize,
                Op::Free { size, .. } => *live -= size as usize,
                Op::Realloc { old, new, .. } => *live = *live - old as usize + new as usize,
                _ => {}
            }
            Some(*live)
        });
        live.max().unwrap_or(0)
    }

    /// `None` if the line is malformed or would break the invariant.
    fn apply(&mut self, words: &[&str]) -> Option<Op> {
        let number = |at: usize| words.get(at)?.parse::<u32>().ok();
        let size = |at| number(at).map(|size| size.max(1));
        let context = || number(1).filter(|&cx| cx != 0);
        Some(match words[0] {
            "c" => {
                let (cx, parent) = (context()?, number(2)?);
                let kind = match *words.get(3)? {
                    "set" => Kind::AllocSet,
                    "slab" => Kind::Slab,
                    "gen" => Kind::Generation,
                    "bump" => Kind::Bump,
                    _ => return None,
                };
                self.live(parent)?.children += 1;
                occupy(&mut self.contexts, cx, Live { parent, ..Live::default() })?;
                let sizes = [number(4)?, number(5)?, number(6)?, number(7)?];
                Op::Create { cx, parent, kind, sizes }
            }
            "a" => {
                let (cx, id, size) = (number(1)?, number(2)?, size(3)?);
                self.live(cx)?.chunks.insert(id);
                occupy(&mut self.chunks, id, (cx, size))?;
                Op::Alloc { cx, id, size }
            }
            "f" => self.free(number(1)?)?,
            "r" => {
                let (id, new) = (number(1)?, size(2)?);
                let (cx, size) = self.chunks.get_mut(id as usize)?.as_mut()?;
                Op::Realloc { cx: *cx, id, old: std::mem::replace(size, new), new }
            }
            "x" => Op::Reset(self.empty(context()?)?),
            "d" => {
                let cx = self.empty(context()?)?;
                let parent = self.contexts[cx as usize].take()?.parent;
                self.live(parent)?.children -= 1;
                Op::Delete(cx)
            }
            "p" => {
                let (cx, parent) = (context()?, number(2)?);
                let mut above = parent;
                while above != 0 {
                    above = self.live(above).filter(|_| above != cx)?.parent;
                }
                let old = std::mem::replace(&mut self.live(cx)?.parent, parent);
                self.live(old)?.children -= 1;
                self.live(parent)?.children += 1;
                Op::Move(cx, parent)
            }
            _ => return None,
        })
    }

    fn live(&mut self, cx: u32) -> Option<&mut Live> {
        self.contexts.get_mut(cx as usize)?.as_mut()
    }

    fn free(&mut self, id: u32) -> Option<Op> {
        let (cx, size) = self.chunks.get_mut(id as usize)?.take()?;
        self.live(cx)?.chunks.remove(&id);
        Some(Op::Free { cx, id, size })
    }

    /// Ends the chunks of a context that has no children, and returns its number.
    fn empty(&mut self, cx: u32) -> Option<u32> {
        for id in std::mem::take(&mut self.live(cx).filter(|live| live.children == 0)?.chunks) {
            let op = self.free(id)?;
            self.flat.push(op);
        }
        Some(cx)
    }
}

/// `None` if the place is taken.
fn occupy<T>(table: &mut Vec<Option<T>>, at: u32, value: T) -> Option<()> {
    table.resize_with(table.len().max(at as usize + 1), || None);
    table[at as usize].replace(value).is_none().then_some(())
}

/// Writes to a chunk: one byte, or with `VERIFY` all of it.
///
/// # Safety
/// The chunk is live and has `size` bytes, at least one.
#[inline(always)]
pub unsafe fn stamp<const VERIFY: bool>(chunk: NonNull<u8>, id: u32, size: u32) {
    // SAFETY: the caller's promise.
    unsafe {
        if VERIFY { chunk.write_bytes(id as u8, size as usize) } else { chunk.write_volatile(1) }
    }
}

/// With `VERIFY`, panics unless the chunk still holds what `stamp` wrote.
///
/// # Safety
/// The chunk is live, and its first `size` bytes were stamped.
#[inline(always)]
pub unsafe fn check_stamp<const VERIFY: bool>(chunk: NonNull<u8>, id: u32, size: u32) {
    if VERIFY {
        // SAFETY: the caller's promise.
        let held = unsafe { NonNull::slice_from_raw_parts(chunk, size as usize).as_ref() };
        assert!(held.iter().all(|&byte| byte == id as u8), "chunk {id} was overwritten");
    }
}

/// The entry for a context or chunk, with no bounds check, as in PostgreSQL's replay.
///
/// # Safety
/// `at` is within the table.
#[inline(always)]
pub unsafe fn slot<T>(table: &mut [T], at: u32) -> &mut T {
    // SAFETY: the caller's promise.
    unsafe { &mut *table.as_mut_ptr().add(at as usize) }
}

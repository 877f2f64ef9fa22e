//! Seeded random operations on spawned contexts, compared with a shadow at each step.
//!
//! The shadow learns what each context holds from the source alone: whatever the source gains or loses
//! during an operation is the doing of the context that was operated on.

use fastrand::Rng;
use memcx::testing::{Failure, Strict};
use memcx::{AllocError, Config, Data, Owned, Root, SharedContext, SharedRef, shared};

const SEEDS: u64 = if cfg!(miri) { 1 } else { 100 };
const STEPS: usize = if cfg!(miri) { 60 } else { 300 };
const MOST: usize = 12;

#[derive(Default)]
struct Contents<'cx> {
    /// Each is full of its context's id.
    lists: Vec<shared::Vec<'cx, u8>>,
    trees: Vec<Root<shared::Loan<'cx>>>,
}

impl Data for Contents<'static> {
    type Of<'cx> = Contents<'cx>;
}

struct Member {
    id: u32,
    parent: Option<u32>,
    /// `None` once only its children keep it.
    handle: Option<(SharedRef, Owned<SharedRef, Contents<'static>>)>,
    /// With its trees, and without its children. A spawn may have taken its spare block.
    held: usize,
    limit: usize,
}

struct Family {
    source: &'static Strict,
    top: &'static SharedContext,
    /// Oldest first.
    members: Vec<Member>,
    rng: Rng,
    shortages: usize,
}

impl Family {
    fn place(&self, id: u32) -> usize {
        self.members.iter().position(|member| member.id == id).unwrap()
    }

    /// The ids of a context and of its spawned ancestors.
    fn lineage(&self, id: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(id), |&id| self.members[self.place(id)].parent)
    }

    fn in_subtree(&self, id: u32) -> usize {
        let below = self.members.iter().filter(|member| self.lineage(member.id).any(|up| up == id));
        below.map(|member| member.held).sum()
    }

    fn spawn(&mut self, parent: Option<usize>, id: u32) {
        let limit = self.rng.usize(500..40_000);
        let config = Config::alloc_set("member").id(id).limit(limit);
        let config = if self.rng.bool() { config.keeper(self.rng.usize(..3000)) } else { config };
        let before = self.source.counts().held;
        let spawned = match parent.and_then(|at| self.members[at].handle.as_ref()) {
            Some((parent, _)) => parent.spawn(config, &id.to_string()),
            None => self.top.spawn(config, &id.to_string()),
        };
        let held = spawned.as_ref().map_or(0, |handle| handle.stats().held);
        let given_back = before + held - self.source.counts().held;
        let parent = parent.map(|at| {
            self.members[at].held -= given_back;
            self.members[at].id
        });
        if let Ok(handle) = spawned {
            let contents =
                Owned::new(handle.clone(), |_| Ok::<_, ()>(Contents::default())).unwrap();
            self.members.push(Member { id, parent, handle: Some((handle, contents)), held, limit });
        }
    }

    /// Allocates, resizes or frees in one context, and judges any shortage.
    fn work(&mut self, at: usize) {
        let (choice, size, before) =
            (self.rng.u8(..7), self.rng.usize(1..5000), self.source.counts().held);
        let Member { id, handle: Some((handle, contents)), .. } = &mut self.members[at] else {
            return;
        };
        let (id, mut shortage) = (*id, None);
        let work = || {
            contents.with_mut(|cx, Contents { lists, trees }| {
                match choice {
                    0 => lists.push(shared::Vec::with_capacity_in(size, cx)?),
                    1 | 2 => lists.last_mut().map_or(Ok(()), |list| list.resize(size, id as u8))?,
                    3 => trees.push(cx.root(Config::alloc_set("tree").keeper(size))?),
                    4 => trees.last().map_or(Ok(()), |tree| tree.alloc([0_u8; 700]).map(drop))?,
                    5 => drop(trees.pop()),
                    _ => drop(lists.pop()),
                }
                assert!(lists.iter().all(|list| **list == vec![id as u8; list.len()]));
                Ok(())
            })
        };
        let result =
            handle.retry(work, |short| shortage.replace((short.at.id(), short.bytes)).is_some());
        self.members[at].held = self.members[at].held + self.source.counts().held - before;

        let room = |id| self.members[self.place(id)].limit.saturating_sub(self.in_subtree(id));
        let budget = self.lineage(id).map(|id| self.members[self.place(id)].limit).min().unwrap();
        match (result, shortage) {
            (Ok(()), None) => {}
            (Err(AllocError::OutOfMemory), Some((None, _))) => {}
            (Err(AllocError::LimitExceeded), Some((Some(at), bytes))) => {
                let nearest = self.lineage(id).find(|&id| room(id) < bytes);
                assert_eq!(Some(at), nearest.or(self.lineage(id).min_by_key(|&id| room(id))));
                assert!(room(at) < bytes + 1024, "a false refusal of {bytes} bytes");
                self.shortages += 1;
            }
            (Err(_), None) => assert!(size.max(700) + 1024 > budget, "no shortage was offered"),
            other => panic!("{other:?}"),
        }
    }

    /// Drops a handle, and forgets the contexts that nothing keeps.
    fn exit(&mut self, at: usize) {
        let before = self.source.counts().held;
        let Some((handle, contents)) = self.members[at].handle.take() else { return };
        drop(contents);
        self.members[at].held -= before - self.source.counts().held;
        drop(handle);
        let is_kept = |all: &[Member], it: &Member| {
            it.handle.is_some() || all.iter().any(|child| child.parent == Some(it.id))
        };
        while let Some(at) = self.members.iter().position(|it| !is_kept(&self.members, it)) {
            self.members.remove(at);
        }
    }

    fn verify(&self) {
        let (report, held) = (self.top.report::<{ 8 * MOST }>(), self.source.counts().held);
        let shadow: usize = self.members.iter().map(|member| member.held).sum();
        assert_eq!((report.total().held, self.top.stats().held + shadow), (held, held));
        let lines: Vec<_> = report.entries().iter().filter(|it| it.id.is_some()).collect();
        assert_eq!(lines.len(), self.members.len());
        for line in lines {
            let (id, limit) = (line.id.unwrap(), line.stats.limit.unwrap());
            assert_eq!((limit.held, line.depth), (self.in_subtree(id), self.lineage(id).count()));
            assert!(limit.peak <= limit.max);
        }
        let tops = self.members.iter().rev().filter(|member| member.parent.is_none());
        assert!(
            self.top
                .children()
                .map(|it| it.label().to_owned())
                .eq(tops.map(|it| it.id.to_string()))
        );
        assert_eq!(self.top.check(), Ok(()));
    }
}

#[test]
fn random_families_agree_with_the_shadow() {
    static SOURCE: std::sync::OnceLock<Strict> = std::sync::OnceLock::new();
    static TOP: std::sync::OnceLock<SharedContext> = std::sync::OnceLock::new();
    let source = SOURCE.get_or_init(Strict::new);
    let top = TOP.get_or_init(|| SharedContext::new(source, Config::alloc_set("top")));
    top.init().unwrap();
    let mut shortages = 0;
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut family =
            Family { source, top, members: Vec::new(), rng: Rng::with_seed(seed), shortages };
        for step in 0..STEPS as u32 {
            source.fail(if family.rng.u8(..10) == 0 { Failure::From(0) } else { Failure::Never });
            let live = family.members.iter().enumerate().filter(|(_, it)| it.handle.is_some());
            let picked = family.rng.choice(live.map(|(at, _)| at).collect::<Vec<_>>());
            match (family.rng.u8(..16), picked) {
                (0, _) | (_, None) if family.members.len() < MOST => family.spawn(None, step),
                (1 | 2, at) if family.members.len() < MOST => family.spawn(at, step),
                (3, Some(at)) => family.exit(at),
                (_, at) => family.work(at.unwrap()),
            }
            family.verify();
        }
        shortages = family.shortages;
    }
    assert_eq!(source.counts().held, top.stats().held);
    assert!(shortages >= SEEDS as usize, "too few limits were met: {shortages}");
}

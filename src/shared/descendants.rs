//! Walking spawned contexts, in constant stack and one short hold of a lock at a time.
//!
//! A handle is the walker's place: it keeps a context on its list, and keeps all its ancestors.

use super::annex::Visit;
use super::context::SharedContext;
use super::spawned::{Record, SharedRef};
use crate::base::list::List;
use crate::lock::Lock;
use core::{iter, ptr};

impl<L: Lock> SharedContext<L> {
    /// The nearest spawned contexts below this one, newest first, but for those that C has created.
    ///
    /// It yields once each that lives throughout, and none that is being deleted. Each step is a
    /// short hold of the lock, and one more for each that it passes over because it is below another
    /// context of this lock. It has the handle of the next child but not of the last, so you can wait
    /// for that one to end. Dropping it may delete a context.
    ///
    /// ```
    /// # use memcx::{Config, SharedContext, shared, source::StaticArena};
    /// # static ARENA: StaticArena<32768> = StaticArena::new();
    /// static USER: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("user"));
    ///
    /// let spawn = |label| USER.spawn(Config::alloc_set("process"), label);
    /// let (_shell, editor) = (spawn("sh")?, spawn("vi")?);
    /// let _text = shared::Box::new_in([0_u8; 5000], &editor)?;
    /// let largest = USER.children().max_by_key(|child| child.stats().limit.map(|it| it.held));
    /// assert!(largest.is_some_and(|child| child.label() == "vi"));
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    #[cfg(target_has_atomic = "ptr")]
    pub fn children(&self) -> impl Iterator<Item = SharedRef<L>> {
        // C may reset its own under any chunk that Rust had in them.
        iter::successors(self.first_child(), |child| self.child_after(child))
            .filter(|child| child.made_by() == super::context::Maker::Rust)
    }

    pub(crate) fn first_child(&self) -> Option<SharedRef<L>> {
        self.first_child_on(&self.guests()?.spawned)
    }

    /// `child` is a guest of this context's tree.
    fn child_after(&self, child: &SharedRef<L>) -> Option<SharedRef<L>> {
        self.first_child_on(child.record().node.rest())
    }

    /// The first live context below this one on `list`, which is its tree's or the rest of that.
    fn first_child_on(&self, list: &List) -> Option<SharedRef<L>> {
        let mut child = self.first_live(list)?;
        while !self.covers(&child) {
            child = self.first_live(child.record().node.rest())?;
        }
        Some(child)
    }

    /// It passes over at most one dying context for each task that is about to unlink one.
    fn first_live(&self, list: &List) -> Option<SharedRef<L>> {
        // SAFETY: the lock is held, and each node on the list is a live record.
        self.with_lock(|| unsafe {
            iter::successors(list.first(), |node| node.as_ref().next())
                .map(|node| node.cast::<Record<L>>())
                .find(|record| (*record.as_ptr()).count.add_unless_zero())
                .map(|record| SharedRef::counted(record))
        })
    }

    /// How far this context is below the top of its tree.
    fn depth_in_tree(&self) -> usize {
        self.lineage().take_while(|&one| !ptr::eq(one, self.top())).count()
    }

    /// See `each_spawned`.
    pub(super) fn walk_spawned(&self, visit: Visit<'_, L>) {
        let step_to = |child: &SharedRef<L>| child.spawner().depth_in_tree() + 1;
        // The depth of the top whose list is being walked, below this context's top.
        let (mut next, mut base, own_depth) = (self.first_child(), 0, self.depth_in_tree());
        while let Some(at) = next {
            visit(&at, base + step_to(&at) - own_depth);
            next = at.first_child();
            if next.is_some() {
                base += step_to(&at);
                continue;
            }
            // SAFETY: `at` keeps itself and its ancestors.
            let mut done = unsafe { SharedRef::of(&at) };
            while let Some(child) = done.take() {
                let top = child.spawner().top();
                if ptr::eq(top, self.top()) {
                    next = self.child_after(&child);
                    break;
                }
                next = top.child_after(&child);
                if next.is_none() {
                    // SAFETY: as above.
                    done = unsafe { SharedRef::of(top) };
                    base -= done.as_deref().map_or(0, step_to);
                }
            }
        }
    }
}

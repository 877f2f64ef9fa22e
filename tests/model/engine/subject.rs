//! The real contexts, behind traits, so that one table holds them all and each kind is still
//! called through its own type.

use super::choices::{Plan, PlannedKind};
use super::meter::Meter;
use memcx::{AllocError, AllocFlags, Child, Config, Context, Kind, Root};
use std::alloc::Layout;
use std::ptr::NonNull;

pub type Outcome<T = NonNull<u8>> = Result<T, AllocError>;

pub trait Cutting {
    fn any(&self) -> &Context;
    fn allocate(&self, layout: Layout, flags: AllocFlags) -> Outcome;
    /// # Safety
    /// As for `Context::free`.
    unsafe fn deallocate(&self, chunk: NonNull<u8>, layout: Layout);
    /// # Safety
    /// As for `Context::realloc`.
    unsafe fn reallocate(&self, chunk: NonNull<u8>, old: Layout, new: Layout) -> Outcome;
}

impl<K: Kind> Cutting for Context<K> {
    fn any(&self) -> &Context {
        self.as_any()
    }

    fn allocate(&self, layout: Layout, flags: AllocFlags) -> Outcome {
        if flags.is_empty() {
            self.alloc_layout(layout)
        } else {
            self.alloc_layout_with(layout, flags)
        }
    }

    unsafe fn deallocate(&self, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.free(chunk, layout) }
    }

    unsafe fn reallocate(&self, chunk: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
        // SAFETY: the caller's promise.
        unsafe { self.realloc(chunk, old, new) }
    }
}

/// A handle. The engine does the borrow checker's job: it leaks the handles below a context before
/// that is reset or deleted.
pub trait Owner {
    fn context(&self) -> NonNull<dyn Cutting>;
    fn clear(&mut self);
    fn forget(self: Box<Self>);
    /// Gives the handle back, and says whether it moved.
    fn reparent(self: Box<Self>, parent: &'static Context) -> (Box<dyn Owner>, bool);
}

impl<K: Kind> Owner for Root<Meter, K> {
    fn context(&self) -> NonNull<dyn Cutting> {
        NonNull::<Context<K>>::from(&**self)
    }

    fn clear(&mut self) {
        self.reset();
    }

    fn forget(self: Box<Self>) {
        unreachable!("a leaked root would never give its blocks back");
    }

    fn reparent(self: Box<Self>, _: &'static Context) -> (Box<dyn Owner>, bool) {
        unreachable!("a root cannot move");
    }
}

impl<K: Kind> Owner for Child<'static, K> {
    fn context(&self) -> NonNull<dyn Cutting> {
        NonNull::<Context<K>>::from(&**self)
    }

    fn clear(&mut self) {
        self.reset();
    }

    fn forget(self: Box<Self>) {
        self.leak();
    }

    fn reparent(self: Box<Self>, parent: &'static Context) -> (Box<dyn Owner>, bool) {
        match self.move_to(parent) {
            Ok(moved) => (Box::new(moved), true),
            Err(unmoved) => (Box::new(unmoved), false),
        }
    }
}

pub enum Place {
    Root(Meter),
    Child(&'static Context),
    ChildIn(&'static Context, Meter),
}

pub fn create(place: Place, plan: Plan, id: u32) -> Outcome<Box<dyn Owner>> {
    match plan.kind {
        PlannedKind::AllocSet => create_from(Config::alloc_set("set").id(id), place, plan),
        PlannedKind::Bump => create_from(Config::bump("bump").id(id), place, plan),
        PlannedKind::Generation => {
            create_from(Config::generation("generation").id(id), place, plan)
        }
        PlannedKind::Slab(chunk) => create_from(Config::slab("slab", chunk).id(id), place, plan),
    }
}

fn create_from<K: Kind>(config: Config<K>, place: Place, plan: Plan) -> Outcome<Box<dyn Owner>> {
    let config = plan.keeper.map_or(config, |bytes| config.keeper(bytes));
    let config = plan.blocks.map_or(config, |(first, max)| config.blocks(first, max));
    let config = plan.limit.map_or(config, |bytes| config.limit(bytes)).flags(plan.flags);
    let child = match place {
        Place::Root(source) => {
            let root = Root::with(source, config)?;
            return Ok(if plan.erased { Box::new(root.into_any()) } else { Box::new(root) });
        }
        Place::Child(parent) => parent.child_with(config)?,
        Place::ChildIn(parent, source) => parent.child_in(source, config)?,
    };
    Ok(if plan.erased { Box::new(child.into_any()) } else { Box::new(child) })
}

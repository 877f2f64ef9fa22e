//! The operations of shared contexts, their collections, and the router.

use crate::contexts::{Item, Sink, any_layout};
use crate::{any, any_config, any_memory, keep};
use core::{alloc::GlobalAlloc, fmt, fmt::Write, hint::black_box};
use memcx::router::{Router, Slot};
use memcx::source::{Arena, Banks, Bounds, Pages, Request};
use memcx::{AllocError, BlockSource, Config, Kind, Root, SharedContext, SharedRef, shared};

/// A `static` in an unknown state.
fn any_static<T>() -> Option<&'static T> {
    any()
}

pub fn create<K: Kind>(config: Config<K>) -> Option<()> {
    keep(<SharedContext>::new(any_static::<Pages>()?, any_config(config)));
    keep(any_static::<SharedContext>()?.child(any_config(config)));
    keep(any_static::<SharedContext>()?.child_in(any_static::<Banks>()?, any_config(config)));
    keep(any_static::<SharedContext>()?.spawn(any_config(config), any()));
    keep(any_static::<SharedRef>()?.spawn(any_config(config), any()));
    keep(any_static::<SharedContext>()?.root(any_config(config)));
    Some(())
}

pub fn exercise() -> Option<()> {
    let cx = any_static::<SharedContext>()?;
    keep(cx.init());
    cx.set_limit(any());
    cx.trim();
    cx.reset_peaks();
    keep(raw(cx));
    keep(collections(cx));
    keep(lend(cx));
    keep(inspect(cx));
    global(cx);
    keep(pressure(cx, any_static()?));
    keep(any_static::<Banks>()?.add(any_memory()));
    keep(any_static::<Arena>()?.init(any_memory()));

    let router = black_box(Router::new(any_static::<SharedContext>()?, Slot::new()));
    keep(router.scope(cx, any::<Item>));
    keep(router.scope_within(cx, any(), any::<Item>));
    keep(black_box(&router).status());
    global(black_box(&router));
    Some(())
}

fn pressure(cx: &SharedContext, process: &SharedRef) -> Result<(), AllocError> {
    keep((process.clone(), process.label(), process.id(), cx.covers(process)));
    cx.children().for_each(keep);
    keep(Root::with(process.clone(), any_config(Config::bump(any())))?);
    cx.retry(|| raw(cx), |shortage| black_box(shortage).bytes == any())
}

fn raw(cx: &SharedContext) -> Result<(), AllocError> {
    let chunk = cx.alloc_layout(any_layout())?;
    // SAFETY: the chunk is live, and `any_layout` always gives the same layout.
    unsafe {
        let chunk = cx.realloc(black_box(chunk), any_layout(), any_layout())?;
        cx.free(black_box(chunk), any_layout());
    }
    Ok(())
}

/// Each way in which a collection calls its context. Their other code is the same for every context.
fn collections(cx: &'static SharedContext) -> Result<(), AllocError> {
    keep(shared::Box::pin_static(shared::Box::new_in(any::<Item>(), cx)?));
    keep::<shared::Box<[u8]>>(memcx::unsize!(shared::Box::new_in(any::<[u8; 3]>(), cx)?));
    keep(black_box(shared::Arc::new_in(any::<Item>(), cx)?).clone());
    keep(shared::Arc::from_slice_in(any::<&[u32]>(), cx));
    let new = || shared::Vec::<Item>::with_capacity_in(any(), cx).map(black_box);
    keep(new()?.push(any()));
    keep(new()?.reserve_exact(any()));
    keep(new()?.shrink_to_fit());
    keep(new()?.into_boxed_slice());
    black_box(shared::String::from_str_in(any(), cx)?).push_str(any())
}

fn lend(cx: &SharedContext) -> Result<(), AllocError> {
    keep(Root::with(cx, any_config(Config::bump(any())))?);
    keep(cx.hints());
    keep(cx.acquire(any_layout())?);
    let block = cx.acquire_within(Request::new(any_layout()).with_usual(any()).with_wish(any()))?;
    // SAFETY: the image is never run.
    unsafe {
        let bounds = black_box(Bounds::at_least(any()));
        keep(cx.resize_within(black_box(block).cast(), any_layout(), bounds));
        cx.release(black_box(block).cast(), any_layout());
    }
    Ok(())
}

pub fn global(heap: &impl GlobalAlloc) {
    // SAFETY: the image is never run.
    unsafe {
        keep(heap.alloc_zeroed(any_layout()));
        let chunk = heap.realloc(black_box(heap.alloc(any_layout())), any_layout(), any());
        heap.dealloc(black_box(chunk), any_layout());
    }
}

fn inspect(cx: &SharedContext) -> fmt::Result {
    keep((cx.stats(), cx.check()));
    write!(Sink, "{}", black_box(cx.report::<8>()).folded())?;
    write!(Sink, "{}", black_box(cx.report::<8>()))
}

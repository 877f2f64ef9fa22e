//! The operations of contexts and their handles.

use crate::{any, any_config, any_flags, any_memory, keep};
use core::{alloc::Layout, fmt, fmt::Write, hint::black_box};
use memcx::source::Buffer;
use memcx::{AllocError, AllocFlags, Config, Context, Data, Kind, Owned, Root, palloc};

pub fn any_layout() -> Layout {
    black_box(Layout::new::<u8>())
}

pub fn exercise<K: Kind, J: Kind>(cx: &Context<K>, child: Config<J>) {
    keep(raw(cx));
    keep(typed(cx));
    keep(tree(cx, child));
    keep(sizeless(cx.as_any()));
    keep(inspect(cx));
}

fn raw<K: Kind>(cx: &Context<K>) -> Result<(), AllocError> {
    keep(cx.alloc_layout_with(any_layout(), AllocFlags::from_bits_retain(any())));
    let chunk = cx.alloc_layout(any_layout())?;
    // SAFETY: the chunk is live, and `any_layout` always gives the same layout.
    unsafe {
        let chunk = cx.realloc(black_box(chunk), any_layout(), any_layout())?;
        cx.free(black_box(chunk), any_layout());
    }
    Ok(())
}

/// Has a destructor, so that the paths that drop values are linked.
#[derive(Clone, Default)]
pub struct Item(u64);

impl Drop for Item {
    fn drop(&mut self) {
        keep(self.0);
    }
}

fn typed<K: Kind>(cx: &Context<K>) -> Result<(), AllocError> {
    keep(cx.alloc(any::<Item>())?);
    keep(cx.alloc_str(any())?);
    keep(cx.alloc_slice_copy::<u32>(any())?);
    keep(cx.alloc_fmt(black_box(format_args!("{}", any::<u32>())))?);
    keep(cx.alloc_slice_fill_with(any(), |_| any::<Item>())?);
    keep(cx.alloc_slice_with(any(), |_| any::<Option<Item>>().ok_or(AllocError::Format))?);
    keep(cx.manage(any::<Item>())?);
    let item = any::<Item>();
    cx.on_reset(move || keep(item))
}

struct Text;

impl Data for Text {
    type Of<'cx> = &'cx str;
}

fn tree<K: Kind, J: Kind>(cx: &Context<K>, config: Config<J>) -> Result<(), AllocError> {
    cx.set_flags(any_flags());
    cx.trim();
    keep(cx.child_in(Buffer::new(any_memory()), any_config(config))?.leak());
    keep(Root::with(cx, any_config(config))?);
    let parent = black_box(cx.child(any())?);
    let mut child = cx.child_with(any_config(config))?;
    black_box(&mut child).reset();
    keep(black_box(child).move_to(&parent));

    let mut owned = Owned::<_, Text>::new(cx.child(any())?, |cx| cx.alloc_str(any()).map(|s| &*s))?;
    owned.with(|text| keep(text));
    owned.with_mut(|cx, text| keep((cx, text)));
    keep(owned.move_to(&parent).map(Owned::into_handle));
    Ok(())
}

fn sizeless(cx: &Context) -> Result<(), AllocError> {
    keep(palloc::alloc_with(cx, any(), AllocFlags::from_bits_retain(any())));
    let chunk = palloc::alloc(cx, any())?;
    // SAFETY: the chunk is live, and came from `palloc`.
    unsafe {
        let chunk = palloc::realloc(black_box(chunk), any())?;
        keep((palloc::size(black_box(chunk)), palloc::context(black_box(chunk))));
        palloc::free(black_box(chunk));
    }
    Ok(())
}

pub struct Sink;

impl Write for Sink {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        keep(text);
        black_box(Ok(()))
    }
}

fn inspect<K: Kind>(cx: &Context<K>) -> fmt::Result {
    keep((cx.name(), cx.id(), cx.flags(), cx.stats()));
    if let Err(corruption) = cx.check() {
        write!(Sink, "{}", black_box(corruption))?;
    }
    write!(Sink, "{}", black_box(AllocError::OutOfMemory))?;
    write!(Sink, "{}", black_box(cx.report::<8>()))
}

//! The operations of `Box`, `Vec` and `String`. Each meets a collection in an unknown state.

use crate::{any, contexts::Item, keep};
use core::{fmt::Write, hint::black_box};
use memcx::{AllocError, Box, Context, String, Vec};

pub fn exercise(cx: &Context) {
    keep(boxes(cx));
    keep(vecs::<u8>(cx));
    keep(vecs::<Item>(cx));
    keep(vecs::<()>(cx));
    keep(strings(cx));
}

fn boxes(cx: &Context) -> Result<(), AllocError> {
    let new = || Box::new_in(any::<Item>(), cx).map(black_box);
    keep(new()?);
    keep(Box::into_inner(new()?));
    keep(Box::leak(new()?));
    Ok(())
}

fn vecs<T: Clone + Default>(cx: &Context) -> Result<(), AllocError> {
    let new = || Vec::<T>::with_capacity_in(any(), cx).map(black_box);
    keep(new()?.reserve(any()));
    keep(new()?.reserve_exact(any()));
    keep(new()?.shrink_to_fit());
    keep(new()?.push(any()));
    keep(new()?.pop());
    keep(new()?.insert(any(), any()));
    keep(new()?.remove(any()));
    keep(new()?.swap_remove(any()));
    keep(new()?.extend_from_slice(any()));
    keep(new()?.extend(any::<&[T]>().iter().cloned()));
    keep(new()?.resize(any(), any()));
    new()?.truncate(any());
    new()?.clear();
    new()?.retain(|_| any());
    keep(new()?.leak());
    keep(new()?.into_boxed_slice());

    let mut items = new()?.into_iter();
    keep(black_box(&mut items).next());
    keep(black_box(&mut items).next_back());
    keep(black_box(&items).as_slice());

    #[cfg(feature = "plant-panic")]
    keep(&new()?[any::<usize>()]);
    Ok(())
}

fn strings(cx: &Context) -> Result<(), AllocError> {
    let new = || String::with_capacity_in(any(), cx).map(black_box);
    keep(String::from_str_in(any(), cx));
    keep(new()?.reserve(any()));
    keep(new()?.shrink_to_fit());
    keep(new()?.push(any()));
    keep(new()?.push_str(any()));
    keep(new()?.push_fmt(black_box(format_args!("{}", any::<&str>()))));
    keep(new()?.write_str(any()));
    keep(new()?.pop());
    keep(new()?.insert(any(), any()));
    keep(new()?.insert_str(any(), any()));
    keep(new()?.remove(any()));
    keep(new()?.truncate(any()));
    new()?.clear();
    new()?.retain(|_| any());
    keep(new()?.leak());
    keep(new()?.into_bytes());
    keep(new()?.into_boxed_str());
    Ok(())
}

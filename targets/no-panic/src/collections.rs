//! The operations of `Box`, `Vec`, `Deque` and `String`. Each meets a collection in an unknown state.

use crate::{any, contexts::Item, keep};
use core::{fmt::Write, hint::black_box, ops::Bound};
use memcx::{AllocError, Box, Context, Deque, String, Vec};

pub fn exercise(cx: &Context) {
    keep(boxes(cx));
    keep(vecs::<u8>(cx));
    keep(vecs::<Item>(cx));
    keep(vecs::<()>(cx));
    queues::<Item>(cx);
    queues::<()>(cx);
    keep(strings(cx));
    keep(decoding(cx));
    keep(room::<Item>(cx));
    keep(room::<()>(cx));
}

fn queues<T: Default>(cx: &Context) {
    let new = || black_box(Deque::<T>::new_in(cx));
    keep((new().push_back(any()), new().push_front(any()), new().pop_back(), new().pop_front()));
    keep(new().as_slices());
    new().iter().for_each(keep);
    new().iter_mut().for_each(keep);
    new().into_iter().rev().for_each(keep);
}

fn any_range() -> (Bound<usize>, Bound<usize>) {
    black_box((Bound::Unbounded, Bound::Unbounded))
}

fn room<T: Default>(cx: &Context) -> Result<(), AllocError> {
    keep(cx.alloc_uninit::<T>());
    keep(cx.alloc_zeroed::<T>());
    keep(cx.alloc_uninit_slice::<T>(any()));
    keep(cx.alloc_zeroed_slice::<T>(any()));
    keep(Box::write(black_box(Box::new_uninit_in(cx)?), any::<T>()));
    keep(Box::<[T]>::new_uninit_slice_in(any(), cx));
    // SAFETY: the image is never run.
    unsafe {
        keep(black_box(Box::<T>::new_zeroed_in(cx)?).assume_init());
        keep(black_box(Box::<[T]>::new_zeroed_slice_in(any(), cx)?).assume_init());
    }
    Ok(())
}

fn boxes(cx: &Context) -> Result<(), AllocError> {
    let new = || Box::new_in(any::<Item>(), cx).map(black_box);
    keep(new()?);
    keep(Box::into_inner(new()?));
    keep(Box::leak(new()?));
    keep(Box::try_clone(&new()?));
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
    keep(new()?.shrink_to(any()));
    keep(new()?.push_within_capacity(any()));
    keep(new()?.append(&mut new()?));
    keep(new()?.extend_from_within(any_range()));
    keep(new()?.resize_with(any(), any));
    keep(new()?.pop_if(|_| any()));
    keep(new()?.split_off(any()));
    new()?.retain_mut(|_| any());
    new()?.dedup_by(|_, _| any());
    new()?.dedup_by_key(|_| any::<u8>());
    black_box(Vec::<u8>::new_in(cx)).dedup();
    keep(new()?.spare_capacity_mut());
    keep((new()?.as_ptr(), new()?.as_mut_ptr()));
    // SAFETY: the image is never run.
    unsafe { new()?.set_len(any()) };
    keep(Vec::<T>::from_slice_in(any(), cx));
    keep(Vec::from_iter_in(any::<&[T]>().iter().filter(|_| any()).cloned(), cx));
    keep(new()?.try_clone());
    keep(new()?.into_array::<3>());

    let mut list = new()?;
    let mut drain = list.drain(any_range())?;
    keep(black_box(&mut drain).next());
    keep(black_box(&mut drain).next_back());
    keep(black_box(&drain).as_slice());
    keep(black_box(&drain).len());

    let mut items = new()?.into_iter();
    keep(black_box(&mut items).next());
    keep(black_box(&mut items).next_back());
    keep(black_box(&items).as_slice());
    keep(black_box(&mut items).as_mut_slice());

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
    keep(new()?.reserve_exact(any()));
    keep(new()?.shrink_to(any()));
    keep(new()?.as_mut_str());
    // SAFETY: the bytes are not changed.
    unsafe { keep(new()?.as_mut_vec()) };
    keep(write!(new()?, "{}", any::<&str>()));
    keep(new()?.extend(any::<&[char]>()));
    keep(new()?.extend([new()?]));
    keep(new()?.extend_from_within(any_range()));
    keep(new()?.replace_range(any_range(), any()));
    keep(new()?.split_off(any()));
    keep(new()?.try_clone());
    keep(String::from_iter_in(any::<&[&str]>(), cx));

    let mut text = new()?;
    let mut drain = text.drain(any_range())?;
    keep(black_box(&mut drain).next());
    keep(black_box(&mut drain).next_back());
    keep(black_box(&drain).as_str());
    keep(black_box(&drain).size_hint());
    Ok(())
}

fn decoding(cx: &Context) -> Result<(), AllocError> {
    let new = || Vec::with_capacity_in(any(), cx).map(black_box);
    if let Err(error) = black_box(String::from_utf8(new()?)) {
        keep((error.as_bytes(), error.utf8_error()));
        keep(error.into_bytes());
    }
    // SAFETY: the list is empty.
    keep(unsafe { String::from_utf8_unchecked(new()?) });
    keep(String::from_utf8_lossy_in(any(), cx));
    keep(String::from_utf16_in(any(), cx));
    Ok(())
}

//! A context together with the data in it.

use crate::context::Context;
use crate::handle::{Child, Handle};
use crate::kind::Kind;
use core::{fmt, marker::PhantomData, mem::MaybeUninit, ops::Deref, ptr::NonNull};

/// Names a type that borrows from a context, for every lifetime of that borrow. See [`Owned`].
pub trait Data: 'static {
    /// The type, when it borrows for `'cx`.
    type Of<'cx>;
}

/// A context and the data in it as one value, to keep in a table or hand to another CPU.
///
/// `H` is a [`Root`](crate::Root), a [`Child`] or a `SharedRef`. The data is reached only inside closures that
/// must work for any lifetime, so no reference into the context can leave them, and none from
/// outside can get in. Dropping it drops the data, and then deletes the context.
///
/// It is `Send` if the handle and the data are, and `Sync` if the data is. A [`Vec`](crate::Vec),
/// [`String`](crate::String) or [`Box`](crate::Box) is neither, since it refers to its context:
/// `leak` it into a slice first. Those in [`shared`](crate::shared) are both, and go with a
/// `SharedRef`.
///
/// ```
/// use memcx::{AllocError, Data, Owned, Root, source::StaticArena};
///
/// struct Request<'cx> {
///     path: &'cx str,
/// }
///
/// impl Data for Request<'static> {
///     type Of<'cx> = Request<'cx>;
/// }
///
/// static ARENA: StaticArena<8192> = StaticArena::new();
///
/// let request = Owned::<_, Request>::new(Root::new(&ARENA, "request")?, |cx| {
///     Ok::<_, AllocError>(Request { path: cx.alloc_str("/index")? })
/// })?;
/// let worker = std::thread::spawn(move || request.with(|request| request.path.len()));
/// assert_eq!(worker.join().unwrap(), 6);
/// # Ok::<(), AllocError>(())
/// ```
pub struct Owned<H, D: Data> {
    /// Declared first, so that it is dropped first.
    data: Held<D>,
    /// Invariant: nothing resets or deletes the context, and a private one is reached only through
    /// this type.
    handle: H,
}

/// What an `Owned` can keep its context by.
///
/// # Safety
/// The context stays in place when the handle moves. While the handle lives, only a call that takes
/// it by value or by `&mut` can reset or delete the context.
pub(crate) unsafe trait Owner: Deref<Target: Sized + 'static> {}

// SAFETY: a private context is in its keeper, and has only this handle.
unsafe impl<H: Handle> Owner for H {}

/// Invariant: holds a valid `D::Of<'cx>`, for a `'cx` that lasts as long as the context.
///
/// `MaybeUninit` hides the references from the compiler. It would otherwise assume that they stay
/// valid for the whole of a call that is given the `Owned`, and drops it.
struct Held<D: Data>(MaybeUninit<D::Of<'static>>, PhantomData<*mut D>);

// SAFETY: the data and the whole context move together, and nothing outside refers to either.
unsafe impl<H: Send, D: Data> Send for Owned<H, D> where for<'cx> D::Of<'cx>: Send {}

// SAFETY: `&Owned` gives only `&D::Of`, and never touches the handle.
unsafe impl<H, D: Data> Sync for Owned<H, D> where for<'cx> D::Of<'cx>: Sync {}

impl<D: Data> Drop for Held<D> {
    fn drop(&mut self) {
        // SAFETY: the data is valid, since `Owned` drops this before the handle.
        unsafe { self.0.assume_init_drop() }
    }
}

/// # Safety
/// The reference is used only while the handle is neither reset nor dropped.
unsafe fn unbounded<H: Owner>(handle: &H) -> &'static H::Target {
    // SAFETY: the context outlives each use, and does not move with its handle.
    unsafe { NonNull::from(&**handle).as_ref() }
}

#[expect(private_bounds, reason = "seals the handles")]
impl<H: Owner, D: Data> Owned<H, D> {
    /// Builds the data in the handle's context.
    ///
    /// # Errors
    /// That of `build`. The context is then deleted, with all that `build` put in it.
    pub fn new<E>(
        handle: H,
        build: impl for<'cx> FnOnce(&'cx H::Target) -> Result<D::Of<'cx>, E>,
    ) -> Result<Self, E> {
        // SAFETY: `build` works for any lifetime, so it can keep the reference only in the data.
        let data = build(unsafe { unbounded(&handle) })?;
        Ok(Self { data: Held(MaybeUninit::new(data), PhantomData), handle })
    }

    /// Reads the data.
    pub fn with<R>(&self, f: impl for<'cx> FnOnce(&D::Of<'cx>) -> R) -> R {
        // SAFETY: the data is valid, and `f` cannot tell that the lifetime is `'static`.
        f(unsafe { self.data.0.assume_init_ref() })
    }

    /// Reads the data, and may return a borrow of it, which lasts as long as this one of the
    /// `Owned`. So it can be kept across an `await`.
    ///
    /// ```
    /// use memcx::{AllocError, Data, Owned, Root, source::Heap};
    ///
    /// struct Text;
    ///
    /// impl Data for Text {
    ///     type Of<'cx> = &'cx str;
    /// }
    ///
    /// let root = Root::new(Heap::new(&std::alloc::System), "reply")?;
    /// let reply = Owned::<_, Text>::new(root, |cx| cx.alloc_str("200 OK").map(|text| &*text))?;
    /// let text: &str = reply.with_ref(|text| *text);
    /// assert_eq!(text, "200 OK");
    /// # Ok::<(), AllocError>(())
    /// ```
    pub fn with_ref<'a, R>(&'a self, f: impl for<'cx> FnOnce(&'a D::Of<'cx>) -> R) -> R {
        // SAFETY: the data is valid for `'a`, which is all that `f` can tell of its lifetime.
        f(unsafe { self.data.0.assume_init_ref() })
    }

    /// Changes the data, or uses the context.
    pub fn with_mut<R>(
        &mut self,
        f: impl for<'cx> FnOnce(&'cx H::Target, &mut D::Of<'cx>) -> R,
    ) -> R {
        // SAFETY: as in `new` and `with`.
        unsafe { f(unbounded(&self.handle), self.data.0.assume_init_mut()) }
    }

    /// Drops the data, and returns the handle. The data's chunks stay until it is reset.
    pub fn into_handle(self) -> H {
        let Self { data, handle } = self;
        drop(data);
        handle
    }
}

impl<K: Kind, D: Data> Owned<Child<'_, K>, D> {
    /// Moves the context, with its data, under another parent.
    ///
    /// # Errors
    /// As for [`Child::move_to`].
    pub fn move_to<'new, J: Kind>(
        self,
        parent: &'new Context<J>,
    ) -> Result<Owned<Child<'new, K>, D>, Self> {
        let Self { data, handle } = self;
        match handle.move_to(parent) {
            Ok(handle) => Ok(Owned { data, handle }),
            Err(handle) => Err(Self { data, handle }),
        }
    }
}

impl<H: Owner, D: Data> fmt::Debug for Owned<H, D>
where
    for<'cx> D::Of<'cx>: fmt::Debug,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with(|data| f.debug_tuple("Owned").field(data).finish())
    }
}

#[cfg(feature = "defmt")]
impl<H: Owner, D: Data> defmt::Format for Owned<H, D>
where
    for<'cx> D::Of<'cx>: defmt::Format,
{
    fn format(&self, f: defmt::Formatter<'_>) {
        self.with(|data| defmt::write!(f, "Owned({})", data));
    }
}

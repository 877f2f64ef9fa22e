//! `Debug`, `Display` and `defmt::Format` for what a user would log.

use crate::support::*;
use memcx::source::{Arena, Buffer, Fallback, Heap, Malloc, Pages, Quota, Recycle, StaticArena};
use memcx::{AllocError, AllocFlags, AllocSet, Config, Flags, Hints, Root};
use std::{alloc::System, error::Error, fmt::Debug};

#[track_caller]
fn mentions(value: &dyn Debug, words: &[&str]) {
    let text = format!("{value:?}");
    assert!(words.iter().all(|word| text.contains(word)), "{text} lacks one of {words:?}");
}

#[test]
fn contexts_and_their_figures_say_what_they_are() {
    let config = Config::bump("modem").id(41).keeper(1200).limit(5000).flags(Flags::WIPE);
    mentions(&config, &["modem", "Bump", "41", "1200", "5000", "WIPE"]);
    let root = Root::with(Spy::new(), config).unwrap();
    for context in [&root as &dyn Debug, &*root, root.as_any(), &root.report::<1>()] {
        mentions(context, &["modem", "Bump", "41", "1200"]);
    }
    mentions(&root.child("line").unwrap(), &["line", "AllocSet"]);
    mentions(&root.stats(), &["held: 1200", "max: 5000"]);
    mentions(&AllocFlags::all(), &["ZERO", "NO_GROW"]);
    mentions(&Hints::new().with_block_size(77), &["77"]);
}

#[test]
fn sources_say_what_they_are() {
    let [mut first, mut second, mut third] = [(); 3].map(|()| memory(KIB));
    let arena: Arena = Arena::new(&mut first);
    let pages: Pages = Pages::new(&mut second, 128).unwrap();
    mentions(&arena, &["Arena"]);
    mentions(&arena.usage(), &["used: 0", "largest_free"]);
    mentions(&pages, &["Pages"]);
    mentions(&StaticArena::<512>::new(), &["StaticArena", "512"]);
    mentions(&Fallback::new(Buffer::new(&mut third), Malloc), &["Buffer", "Malloc"]);
    mentions(&Heap::new(&System), &["Heap"]);
    mentions(&Recycle::new(Malloc, 0), &["Recycle"]);
    mentions(&Quota::new(Malloc, 0), &["Quota"]);
}

#[test]
fn each_error_names_its_cause() {
    for (error, word) in [
        (AllocError::OutOfMemory, "out of memory"),
        (AllocError::LimitExceeded, "limit"),
        (AllocError::WouldGrow, "NO_GROW"),
        (AllocError::TooLarge, "too large"),
        (AllocError::BadSlabChunk, "slab"),
        (AllocError::BadPageSize, "page size"),
        (AllocError::BadIndex, "index"),
        (AllocError::BadChunk, "live chunk"),
        (AllocError::Format, "format"),
    ] {
        mentions(&Box::<dyn Error>::from(error).to_string(), &[word]);
    }
}

/// Compiles only if each type can be logged. defmt's output needs a target, so it is not run here.
macro_rules! loggable {
    ($($type:ty),* $(,)?) => {
        const _: () = {
            #[cfg(feature = "defmt")]
            const fn loggable<T: Debug + defmt::Format>() {}
            #[cfg(not(feature = "defmt"))]
            const fn loggable<T: Debug>() {}
            $(loggable::<$type>();)*
        };
    };
}

struct Number;

impl memcx::Data for Number {
    type Of<'cx> = &'cx u32;
}

loggable!(AllocError, AllocFlags, Flags, Hints, Config<AllocSet>, memcx::Corruption, memcx::Fault);
loggable!(Root<Malloc>, memcx::Child, memcx::Context, memcx::Owned<Root<Malloc>, Number>);
loggable!(AllocSet, memcx::Bump, memcx::Generation, memcx::Slab, memcx::AnyKind);
loggable!(memcx::Stats, memcx::LimitStats, memcx::Report<4>, memcx::ReportEntry, memcx::Totals);
loggable!(memcx::Box<u8>, memcx::Box<str>, memcx::Vec<u8>, memcx::String, memcx::source::Usage);
loggable!(Arena, StaticArena<64>, Pages, Buffer, Heap<System>, Quota<Malloc>, Recycle<Malloc>);
loggable!(Malloc, Fallback<Buffer, Malloc>);
loggable!(memcx::IntoIter<u8>, memcx::Drain<u8>, memcx::DrainChars, memcx::Uninit<u8>);
loggable!(memcx::FromUtf8Error, memcx::shared::FromUtf8Error, memcx::FromUtf16Error);

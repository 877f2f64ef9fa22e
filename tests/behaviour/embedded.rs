//! The collections with embedded-dma and embedded-io.

use embedded_dma::{ReadBuffer, WriteBuffer};
use memcx::{Config, SharedContext, shared, source::StaticArena};

/// Takes the addresses, moves both buffers as a driver would, and only then copies.
fn transfer<R, W>(from: R, mut to: W) -> (R, W)
where
    R: ReadBuffer<Word = u8>,
    W: WriteBuffer<Word = u8>,
{
    // SAFETY: no method of either buffer is called until the copy is over.
    let ((source, len), (target, room)) = unsafe { (from.read_buffer(), to.write_buffer()) };
    let moved = Box::new((from, to));
    assert_eq!(len, room);
    // SAFETY: both buffers are alive, and have this many bytes.
    unsafe { target.copy_from_nonoverlapping(source, len) };
    *moved
}

#[test]
fn dma_reaches_a_static_box_or_list_that_has_moved() {
    static ARENA: StaticArena<4096> = StaticArena::new();
    static DMA: SharedContext = SharedContext::new(&ARENA, Config::alloc_set("dma"));

    let boxed = shared::Box::new_in(*b"ping", &DMA).unwrap();
    let mut list = shared::Vec::with_capacity_in(9, &DMA).unwrap();
    list.resize(4, 0_u8).unwrap();
    let (_, list) = transfer(boxed, list);
    let (_, room) = transfer(list, shared::Box::<[u8]>::new_uninit_slice_in(4, &DMA).unwrap());
    // SAFETY: the transfer has written every byte.
    assert_eq!(*unsafe { room.assume_init() }, *b"ping");
}

#[test]
fn text_stays_where_it_is_when_its_string_moves() {
    fn place_and_move<T: stable_deref_trait::StableDeref>(owner: T) -> (*const T::Target, Box<T>) {
        (&raw const *owner, Box::new(owner))
    }
    let root = memcx::Root::new(memcx::source::Malloc, "text").unwrap();
    let (place, owner) = place_and_move(memcx::String::from_str_in("ping", &root).unwrap());
    // SAFETY: the owner is alive, and has not been borrowed mutably.
    assert_eq!((unsafe { &*place }, owner.as_str()), ("ping", "ping"));
}

#[test]
#[cfg(feature = "embedded-io-07")]
fn a_list_is_a_writer_that_takes_all_or_nothing() {
    use crate::support::Unprintable;
    use embedded_io::{Error, ErrorKind, Write, WriteFmtError};
    use memcx::{AllocError::LimitExceeded, Root, source::Malloc};

    let root = Root::with(Malloc, Config::bump("io").limit(1024)).unwrap();
    let (mut list, word) = (memcx::Vec::new_in(&root), "c");
    assert_eq!((list.write(b""), list.write(b"a"), list.write_all(b"b")), (Ok(0), Ok(1), Ok(())));
    assert_eq!((write!(list, "{word}"), list.flush()), (Ok(()), Ok(())));
    assert_eq!(list.write(&[0; 2000]).map_err(|error| error.kind()), Err(ErrorKind::OutOfMemory));
    assert_eq!(list.write_all(&[0; 2000]), Err(LimitExceeded));
    let long = "x".repeat(2000);
    assert_eq!(write!(list, "{word}{long}"), Err(WriteFmtError::Other(LimitExceeded)));
    assert_eq!(write!(list, "{word}{Unprintable}"), Err(WriteFmtError::FmtError));
    assert_eq!(list, b"abc");
}

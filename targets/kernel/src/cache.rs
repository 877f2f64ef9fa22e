//! The page cache. It has no size of its own: each page is charged to the process that read it.

use crate::memory::{Budget, FRAME, Memory};
use crate::pressure;
use memcx::{AllocError, Bump, Config, Data, Owned, Root};
use spin::mutex::SpinMutex;

/// What a frame has room for beside its context.
const BYTES: usize = 3584;

struct Bytes;

impl Data for Bytes {
    type Of<'cx> = &'cx [u8];
}

struct Page {
    key: Key,
    owner: Budget,
    /// One frame, which goes back when this is dropped.
    bytes: Owned<Root<Budget, Bump>, Bytes>,
}

/// A disk, and a page on it.
pub type Key = (usize, usize);

/// Oldest first.
static PAGES: SpinMutex<heapless::Vec<Page, 256>> = SpinMutex::new(heapless::Vec::new());

fn on_disk((disk, page): Key, at: usize) -> u8 {
    (disk + page + at) as u8
}

/// Reads a page, and says whether it was in the cache.
pub fn read(process: &Budget, key: Key) -> Result<bool, AllocError> {
    if let Some(page) = PAGES.lock().iter().find(|page| page.key == key) {
        assert!(
            page.bytes
                .with(|bytes| bytes.iter().copied().eq((0..BYTES).map(|at| on_disk(key, at))))
        );
        return Ok(true);
    }
    let config = Config::bump("page").keeper(FRAME);
    let frame = pressure::with_room(process, || Root::with(process.clone(), config))?;
    let bytes = Owned::new(frame, |cx| {
        cx.alloc_slice_fill_with(BYTES, |at| on_disk(key, at)).map(|it| &*it)
    })?;
    assert!(
        PAGES.lock().push(Page { key, owner: process.clone(), bytes }).is_ok(),
        "too many pages"
    );
    Ok(false)
}

/// Frees the oldest page that is charged to this context or below it, and says whether there was one.
pub fn evict_under(memory: &Memory) -> bool {
    let mut pages = PAGES.lock();
    pages.iter().position(|page| memory.covers(&page.owner)).map(|at| pages.remove(at)).is_some()
}

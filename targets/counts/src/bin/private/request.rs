//! Requests: some chunks of 8 to 200 bytes, which all end together.

use core::{alloc::Layout, array, hint::black_box, ptr::NonNull};
use counts::counter::{Cost, Samples, count};
use counts::heap::Heap;
use counts::work::{SEED, layout};
use fastrand::Rng;
use memcx::{Config, Context, Kind};

const REQUESTS: usize = 200;
const MOST: usize = 40;

type Chunks = [Option<NonNull<u8>>; MOST];

/// The layouts of one request, at most `MOST`.
pub trait Request {
    fn draw(random: &mut Rng) -> Self;
    fn layouts(&self) -> &[Layout];
}

fn draw_layouts<const N: usize>(random: &mut Rng) -> [Layout; N] {
    array::from_fn(|_| layout(random.usize(8..=200)))
}

/// Always 20 chunks.
pub struct Twenty([Layout; 20]);

impl Request for Twenty {
    fn draw(random: &mut Rng) -> Self {
        Self(draw_layouts(random))
    }

    fn layouts(&self) -> &[Layout] {
        &self.0
    }
}

/// 5 to 40 chunks, so that one request says little about the next.
pub struct Varied([Layout; MOST], usize);

impl Request for Varied {
    fn draw(random: &mut Rng) -> Self {
        Self(draw_layouts(random), random.usize(5..=MOST))
    }

    fn layouts(&self) -> &[Layout] {
        &self.0[..self.1]
    }
}

fn requests<R: Request, T>(server: &mut T, serve: fn(&mut T, &R, &mut Chunks)) -> Cost {
    let mut random = Rng::with_seed(SEED);
    let mut samples = Samples::default();
    for _ in 0..REQUESTS {
        let (request, mut chunks) = (R::draw(&mut random), [None; _]);
        samples.add(count(serve, &mut *server, &request, &mut chunks).1);
        let served = chunks.iter().flatten().count();
        assert!(served == request.layouts().len(), "a request ran out of memory");
    }
    samples.cost()
}

#[inline(always)]
fn allocate_all(heap: &mut impl Heap, request: &impl Request, chunks: &mut Chunks) {
    for (chunk, &layout) in chunks.iter_mut().zip(request.layouts()) {
        *chunk = heap.allocate(layout);
    }
}

/// A request on a general heap allocates each chunk, and frees each.
pub fn on_heap<R: Request, H: Heap>(heap: &mut H) -> Cost {
    requests(heap, |heap, request: &R, chunks| {
        allocate_all(heap, request, chunks);
        for (&chunk, &layout) in chunks.iter().zip(request.layouts()) {
            if let Some(chunk) = chunk {
                // SAFETY: it was just allocated with this layout.
                unsafe { heap.free(chunk, layout) };
            }
        }
    })
}

/// A request on memcx creates a child, allocates each chunk, and deletes the child. `config` is a
/// closure so that it is a constant, as it is in a user's code.
pub fn on_kind<R: Request, K: Kind>(parent: &Context, config: impl Fn() -> Config<K>) -> Cost {
    requests(&mut (parent, config), |(parent, config), request: &R, chunks| {
        if let Ok(child) = parent.child_with(config()) {
            allocate_all(&mut &*child, request, chunks);
        }
    })
}

/// The same, but the chunks come through a `&Context` whose kind the compiler cannot see.
pub fn on_any<R: Request, K: Kind>(parent: &Context, config: impl Fn() -> Config<K>) -> Cost {
    requests(&mut (parent, config), |(parent, config), request: &R, chunks| {
        if let Ok(child) = parent.child_with(config()) {
            allocate_all(&mut black_box(child.as_any()), request, chunks);
        }
    })
}

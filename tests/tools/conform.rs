//! `conform` passes a sound source, and names what is wrong with each broken one.

use memcx::source::{Arena, Bounds, Request};
use memcx::testing::{Strict, Violation, conform};
use memcx::{AllocError, BlockSource};
use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    RefusesAll,
    IgnoresLargeAlignment,
    GrantsTooLittle,
    ChoosesTooLittle,
    WrapsHugeSizes,
    GrantsTwice,
    ReleaseHitsALiveBlock,
    ResizeDropsTheBytes,
    ResizeMisaligns,
    NeverReuses,
}

/// Keeps every block until it is dropped, so that no flaw leads to a wild access.
struct Flawed {
    flaw: Flaw,
    memory: Strict,
    live: RefCell<Vec<NonNull<[u8]>>>,
    has_released: Cell<bool>,
}

// SAFETY: it holds with `Flaw::None`. The others go only to `conform`, which inspects a block
// before it touches it.
unsafe impl BlockSource for Flawed {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let (size, align) = (layout.size(), layout.align());
        let mut live = self.live.borrow_mut();
        let (size, align) = match self.flaw {
            Flaw::RefusesAll => return Err(AllocError::OutOfMemory),
            Flaw::NeverReuses if self.has_released.get() => return Err(AllocError::OutOfMemory),
            Flaw::GrantsTwice if size == 24 => return Ok(live[0]),
            Flaw::IgnoresLargeAlignment => (size, align.min(16)),
            Flaw::GrantsTooLittle => (size & !7, align),
            Flaw::WrapsHugeSizes => ((size + 8) & isize::MAX as usize, align),
            _ => (size, align),
        };
        let layout = Layout::from_size_align(size, align).map_err(|_| AllocError::TooLarge)?;
        self.memory.acquire(layout).inspect(|&block| live.push(block))
    }

    unsafe fn release(&self, block: NonNull<u8>, _: Layout) {
        self.has_released.set(true);
        let mut live = self.live.borrow_mut();
        live.retain(|other| other.cast() != block);
        if self.flaw == Flaw::ReleaseHitsALiveBlock
            && let Some(victim) = live.iter().rfind(|other| !other.is_empty())
        {
            // SAFETY: the last byte of a block that `memory` still holds.
            unsafe { victim.cast::<u8>().add(victim.len() - 1).write(0) };
        }
    }

    fn acquire_within(&self, request: Request) -> Result<NonNull<[u8]>, AllocError> {
        let block = self.acquire(request.usual())?;
        let is_short =
            self.flaw == Flaw::ChoosesTooLittle && request.wish() > request.least().size();
        let len = if is_short { request.least().size() / 2 } else { block.len() };
        Ok(NonNull::slice_from_raw_parts(block.cast(), len))
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        let size = Some(bounds.least).filter(|&size| size <= bounds.most && !bounds.in_place)?;
        if self.flaw == Flaw::WrapsHugeSizes {
            return None;
        }
        let align = if self.flaw == Flaw::ResizeMisaligns { 1 } else { old.align() };
        let new = self.acquire(Layout::from_size_align(size, align).ok()?).ok()?;
        if self.flaw != Flaw::ResizeDropsTheBytes {
            // SAFETY: the blocks are distinct, and hold this many bytes.
            unsafe { new.cast().copy_from_nonoverlapping(block, size.min(old.size())) };
        }
        // SAFETY: the caller's promise.
        unsafe { self.release(block, old) };
        Some(new)
    }
}

fn verdict(flaw: Flaw) -> Result<(), Violation> {
    let (memory, live, has_released) = Default::default();
    conform(Flawed { flaw, memory, live, has_released })
}

#[test]
fn a_sound_source_passes_and_has_every_block_back() {
    assert_eq!(verdict(Flaw::None), Ok(()));
    let source = Strict::new();
    assert_eq!(conform(&source), Ok(()));
    assert_eq!(source.verify(), Ok(()));
}

#[test]
fn a_source_that_grants_nothing_does_not_pass() {
    assert_eq!(verdict(Flaw::RefusesAll), Err(Violation::NothingGranted));
}

#[test]
fn misalignment_is_caught() {
    let text = verdict(Flaw::IgnoresLargeAlignment).unwrap_err().to_string();
    assert!(text.ends_with("aligned to 64 is misaligned"), "{text}");
    assert!(matches!(verdict(Flaw::ResizeMisaligns), Err(Violation::Misaligned(_))));
}

#[test]
fn a_short_block_is_caught() {
    let asked = |flaw| match verdict(flaw) {
        Err(Violation::WrongSize(asked)) => asked.size(),
        other => panic!("{other:?}"),
    };
    assert_ne!(asked(Flaw::GrantsTooLittle) % 8, 0);
    assert_ne!(asked(Flaw::ChoosesTooLittle), 0);
    assert!(asked(Flaw::WrapsHugeSizes) > usize::MAX / 4);
}

#[test]
fn a_block_granted_twice_is_caught() {
    assert!(
        matches!(verdict(Flaw::GrantsTwice), Err(Violation::Overlap(asked)) if asked.size() == 24)
    );
}

#[test]
fn lost_contents_are_caught() {
    assert!(matches!(verdict(Flaw::ReleaseHitsALiveBlock), Err(Violation::Clobbered(_))));
    assert!(matches!(verdict(Flaw::ResizeDropsTheBytes), Err(Violation::Clobbered(_))));
}

#[test]
fn memory_that_never_comes_back_is_caught() {
    assert!(matches!(verdict(Flaw::NeverReuses), Err(Violation::NotReusable(_))));
}

#[derive(Clone, Copy, PartialEq)]
enum Slip {
    None,
    IgnoresInPlace,
    IgnoresMost,
    GrantsBelowLeast,
    ResizeLosesAByte,
    RefusalLosesAByte,
}

/// An arena, whose blocks touch, with one mistake in `resize_within`.
struct Slipping<'mem>(Slip, Arena<'mem>);

// SAFETY: it holds with `Slip::None`. The others go only to `conform`, which inspects a block
// before it touches it.
unsafe impl BlockSource for Slipping<'_> {
    fn acquire(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.1.acquire(layout)
    }

    unsafe fn release(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is the arena's.
        unsafe { self.1.release(block, layout) }
    }

    unsafe fn resize_within(
        &self,
        block: NonNull<u8>,
        old: Layout,
        mut bounds: Bounds,
    ) -> Option<NonNull<[u8]>> {
        match self.0 {
            Slip::IgnoresMost if bounds.most < bounds.least => bounds.most = usize::MAX,
            Slip::GrantsBelowLeast => bounds.least = bounds.least.min(old.size()),
            _ => {}
        }
        // SAFETY: the block is the arena's, and `least` is still a layout's size and not zero.
        let resized = unsafe { self.1.resize_within(block, old, bounds) };
        match (self.0, resized) {
            // SAFETY: the block is live, and every block of an arena has a first byte.
            (Slip::ResizeLosesAByte, Some(new)) => unsafe { new.cast::<u8>().write(0) },
            // SAFETY: as above, and a last one.
            (Slip::RefusalLosesAByte, None) => unsafe { block.add(old.size() - 1).write(0) },
            (Slip::IgnoresInPlace, None) => {
                let new =
                    self.acquire(Layout::from_size_align(bounds.least, old.align()).ok()?).ok()?;
                // SAFETY: the blocks are distinct, and hold this many bytes.
                unsafe { new.cast().copy_from_nonoverlapping(block, bounds.least.min(old.size())) };
                return Some(new).filter(|new| new.len() <= bounds.most);
            }
            _ => {}
        }
        resized
    }
}

fn violation(slip: Slip) -> Option<Violation> {
    let mut memory = Box::new_uninit_slice(if cfg!(miri) { 8 << 10 } else { 1 << 20 });
    conform(Slipping(slip, Arena::new(&mut memory))).err()
}

#[test]
#[cfg_attr(miri, ignore = "runs conform several times, a byte at a time")]
fn a_resize_outside_its_bounds_is_caught() {
    assert_eq!(violation(Slip::None), None);
    assert!(matches!(violation(Slip::IgnoresInPlace), Some(Violation::Moved(_))));
    assert!(matches!(violation(Slip::IgnoresMost), Some(Violation::OutOfBounds(_))));
    assert!(matches!(violation(Slip::GrantsBelowLeast), Some(Violation::WrongSize(_))));
}

#[test]
#[cfg_attr(miri, ignore = "runs conform several times, a byte at a time")]
fn contents_lost_in_a_bounded_resize_are_caught() {
    for slip in [Slip::ResizeLosesAByte, Slip::RefusalLosesAByte] {
        assert!(matches!(violation(slip), Some(Violation::Clobbered(_))));
    }
}

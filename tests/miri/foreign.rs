//! The interfaces for other people's code: `palloc` and `Allocator`.

use crate::on_each_kind;
use crate::support::layout;
use hashbrown::HashMap;
use memcx::{AllocFlags, palloc};

#[test]
fn palloc_finds_the_size_and_the_context() {
    on_each_kind(|plan, root| {
        let child = plan.named("library").child(root);
        let mut chunk = palloc::alloc_with(&child, 10, AllocFlags::ZERO).unwrap();
        let empty = palloc::alloc_layout(&child, layout(0, 32)).unwrap();
        // SAFETY: each pointer is the latest that `palloc` gave for its chunk, which has 10 bytes
        // or more if it is read.
        unsafe {
            for size in [48, 2000, 3000, 10] {
                chunk = palloc::realloc(chunk, size).unwrap();
                assert_eq!((palloc::size(chunk), chunk.add(9).read()), (size, 0));
            }
            assert_eq!(palloc::context(empty).name(), "library");
            palloc::free(chunk);
            palloc::free(empty);
        }
        assert_eq!(child.check(), Ok(()));
    });
}

#[test]
fn a_hash_map_grows_in_a_context() {
    on_each_kind(|_, root| {
        let mut map = HashMap::new_in(&*root);
        for key in 0..4_u64 {
            map.insert(key, [key; 20]);
        }
        assert_eq!(map[&2], [2; 20]);
    });
}

#[test]
fn an_allocator_grows_with_zeros_and_shrinks() {
    use allocator_api2::alloc::Allocator;
    on_each_kind(|_, root| {
        let (allocator, small, large) = (&*root, layout(8, 8), layout(1500, 16));
        let chunk = allocator.allocate_zeroed(small).unwrap();
        // SAFETY: each call is given the live chunk, with the layout that it has then.
        unsafe {
            let chunk = allocator.grow_zeroed(chunk.cast(), small, large).unwrap();
            assert_eq!(chunk.as_ref(), [0; 1500]);
            let chunk = allocator.shrink(chunk.cast(), large, small).unwrap();
            allocator.deallocate(chunk.cast(), small);
        }
    });
}

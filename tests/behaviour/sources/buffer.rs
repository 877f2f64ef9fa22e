//! `Buffer`.

use super::Block;
use crate::support::*;
use memcx::{AllocError, source::Buffer};

#[test]
fn it_grants_all_its_aligned_memory_to_one_holder_at_a_time() {
    let mut memory = memory(2 * KIB);
    let buffer = Buffer::new(&mut aligned(&mut memory, 64, KIB)[1..]);
    for align in [1, 8, 64] {
        let block = Block::new(&buffer, 10, align).unwrap();
        assert_eq!(block.layout.size(), KIB - align);
        assert_eq!(Block::new(&buffer, 1, 1).err(), Some(AllocError::OutOfMemory));
    }
    assert!(Block::new(&buffer, KIB - 7, 8).is_err() && Block::new(&buffer, KIB - 8, 8).is_ok());
}

#[test]
fn a_default_context_fits_a_buffer_of_any_length_and_place() {
    for plan in kinds() {
        for (offset, len) in (0..9).flat_map(|offset| [(offset, 1000), (offset, 100_003)]) {
            let mut memory = memory(offset + len);
            let root = plan.try_root(Buffer::new(&mut memory[offset..])).unwrap();
            assert!(root.stats().held > len - 8);
            // In a large keeper, an AllocSet also has a table of its free runs.
            let table = if plan.kind == Kind::AllocSet && len > 1000 { 512 } else { 0 };
            Chunk::new(&root, len - 700 - table, 8);
        }
    }
}

#[test]
#[cfg_attr(
    any(feature = "checks", feature = "valgrind", memcx_asan),
    ignore = "the tools add bytes"
)]
fn a_bump_has_room_in_256_bytes() {
    let mut memory = memory(512);
    let root = Plan::new(Kind::Bump).try_root(Buffer::new(aligned(&mut memory, 8, 256))).unwrap();
    assert!(root.alloc([0_u8; 32]).is_ok());
}

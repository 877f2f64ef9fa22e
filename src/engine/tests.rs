extern crate std;

use super::{Effort, Runs, Span, Table, USED, stride};
use crate::base::arith::{GRAIN, padding, round_up};
use core::ptr::NonNull;
use std::vec::Vec;

/// Chunks come, change size and go at random. Their bytes stay as they were written, the table
/// stays whole, `longest` can always be had, and in the end all the memory is one run again.
#[test]
fn random_use_keeps_the_table_whole() {
    const BYTES: usize = 24 * 1024;
    let mut memory = std::vec![0_u128; BYTES / 16];
    let base = NonNull::from(&mut memory[..]).cast::<u8>();
    let front = round_up(size_of::<Table>() + Table::heads_size(BYTES) + 1, GRAIN);
    let (runs, mut random) = (Runs::<false>::at(base.cast()), fastrand::Rng::with_seed(1));
    let stretch = base.addr().get() + front..=base.addr().get() + BYTES;
    let contains = |addr, len| stretch.contains(&addr) && stretch.contains(&(addr + len));
    let mut live: Vec<(Span, u8)> = Vec::new();
    // SAFETY: the table covers the vector, and each span in `live` is a used one.
    unsafe {
        runs.init(BYTES);
        Runs::<false>::set_tag(base.add(front), USED);
        runs.add(Span::new(base.add(front), BYTES - front));
        for step in 0..if cfg!(miri) { 300 } else { 20_000 } {
            let most = [8, 64, 600, 9000][random.usize(..4)];
            let (mut len, fill) = (stride(random.usize(..most)), step as u8);
            let mut chunk = None;
            if live.is_empty() || random.bool() {
                let align = if random.u8(..8) == 0 { 64 } else { GRAIN };
                let run = runs.take(len, align, Effort::Last);
                assert!(run.is_some() || runs.longest() < len + align - GRAIN);
                if let Some(run) = run {
                    let run = runs.skip(run, padding(run.start().addr().get(), align));
                    runs.keep(run, len);
                    chunk = Some(run.start());
                }
            } else {
                let (span, old) = live.swap_remove(random.usize(..live.len()));
                assert!([0, span.len() - 2].iter().all(|&at| span.start().add(at).read() == old));
                if random.bool() {
                    runs.free(span);
                } else {
                    len = if runs.resize(span, len) { len } else { span.len() };
                    chunk = Some(span.start());
                }
            }
            if let Some(start) = chunk {
                start.write_bytes(fill, len - 1);
                live.push((Span::new(start, len), fill));
            }
            let used: usize = live.iter().map(|(span, _)| span.len()).sum();
            let unlisted = BYTES - front - used - runs.survey(contains).unwrap();
            assert!(unlisted <= if usize::BITS == 64 { GRAIN * (live.len() + 1) } else { 0 });
        }
        live.into_iter().for_each(|(span, _)| runs.free(span));
        assert_eq!(runs.longest(), BYTES - front);
    }
}

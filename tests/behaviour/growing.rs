//! A list or a text that grows until memory is full.

use crate::support::*;
use memcx::{AllocError, Context, String, Vec};
use std::{cell::Cell, fmt, io::Write};

/// Writes a word at a time until that fails, and counts the bytes.
struct Endless(Cell<usize>);

impl fmt::Display for Endless {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        loop {
            f.write_str("word ")?;
            self.0.set(self.0.get() + 5);
        }
    }
}

/// Appends until that fails, and returns the bytes that it reached.
type Appender = fn(&Context) -> usize;

const APPENDERS: [Appender; 4] = [
    |cx| {
        let mut list = Vec::new_in(cx);
        while list.push(7_u32).is_ok() {}
        4 * list.len()
    },
    |cx| {
        let mut text = String::new_in(cx);
        while text.push('€').is_ok() {}
        text.len()
    },
    |cx| {
        let text = Endless(Cell::new(0));
        assert_eq!(cx.alloc_fmt(format_args!("{text}")), Err(AllocError::LimitExceeded));
        text.0.get()
    },
    |cx| {
        let mut bytes = Vec::new_in(cx);
        while bytes.write_all(b"a line\n").is_ok() {}
        bytes.len()
    },
];

/// The source cannot resize, so each block that it grants stands for a copy.
#[test]
fn appending_near_a_limit_stays_amortised_and_counts_one_refusal() {
    for plan in kinds() {
        for (append, limit) in APPENDERS.into_iter().flat_map(|it| [(it, 23_456), (it, 190 * KIB)])
        {
            let (source, root) = plan.limit(limit).start();
            let len = append(&root);
            let copied: usize = source.sizes().iter().sum();
            assert!(len >= limit / 4 && copied <= 20 * len, "{copied} bytes copied for {len}");
            assert_eq!((root.stats().refusals, root.stats().limit.unwrap().refusals), (1, 1));
        }
    }
}

/// How much of its memory one list can take.
fn percent(kind: Kind, bound: Bound) -> usize {
    match (kind, bound.way) {
        // Two keepers, or a keeper and a block that the list has left, are a quarter of so little.
        (_, Way::Context) if bound.bytes == 16 * KIB => 60,
        (Kind::Bump, Way::Quota | Way::Limit) if bound.bytes == 16 * KIB => 72,
        _ => 75,
    }
}

#[test]
fn one_list_takes_three_quarters_of_its_memory_with_few_copies() {
    for plan in kinds() {
        for bound in bounds() {
            let (len, copied, refusals) = bound.run(plan, |root| {
                let (mut list, mut copied) = (Vec::new_in(root), 0);
                loop {
                    let (before, len) = (list.as_ptr(), 16 * list.len());
                    if list.push([7_u8; 16]).is_err() {
                        return (len, copied, root.stats().refusals);
                    }
                    copied += if list.as_ptr() == before { 0 } else { len };
                }
            });
            assert!(len >= bound.bytes * percent(plan.kind, bound) / 100, "{len} bytes");
            assert!(copied <= 20 * len && refusals == 1, "{copied} copied, {refusals} refusals");
        }
    }
}

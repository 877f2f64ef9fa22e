//! How a report reads. One text serves both `Display` and defmt.

use super::report::{Report, ReportEntry, Totals};
use core::fmt;

/// Deeper contexts give their depth as a number.
const INDENT_MAX: usize = 16;

/// A context's name, and its id if it has one.
#[derive(Clone, Copy)]
struct Label(&'static str, Option<u32>);

/// A number, and a noun that agrees with it.
struct Count(usize, &'static str);

/// Implements `Display` and `defmt::Format` from one body, which writes with `put!`.
macro_rules! text {
    ([$($generics:tt)*] $type:ty, |$this:ident, $f:ident| $body:block) => {
        impl<$($generics)*> fmt::Display for $type {
            fn fmt(&self, $f: &mut fmt::Formatter<'_>) -> fmt::Result {
                use fmt_put as put;
                let $this = self;
                $body
                Ok(())
            }
        }

        #[cfg(feature = "defmt")]
        impl<$($generics)*> defmt::Format for $type {
            fn format(&self, $f: defmt::Formatter<'_>) {
                use defmt::write as put;
                let $this = self;
                $body
            }
        }
    };
}

macro_rules! fmt_put {
    ($($args:tt)*) => { write!($($args)*)? };
}

text!([] Label, |label, f| {
    put!(f, "{}", label.0);
    if let Some(id) = label.1 {
        put!(f, " #{}", id);
    }
});

text!([] Count, |count, f| {
    put!(f, "{} {}{}", count.0, count.1, if count.0 == 1 { "" } else { "s" });
});

/// Holds what `Totals` prints, since only a report should print it.
struct Sums(Totals);

text!([] Sums, |sums, f| {
    let Totals { contexts, blocks, held, free, refusals } = sums.0;
    put!(f, "{}, {} B in {}, {} free", Count(contexts, "context"), held, Count(blocks, "block"), free);
    if refusals > 0 {
        put!(f, ", {} failed", Count(refusals as usize, "request"));
    }
});

/// An entry, and whether its parent is missing from the report.
struct Line<'a>(&'a ReportEntry, bool);

text!([] Line<'_>, |line, f| {
    let Line(ReportEntry { name, id, kind, depth, stats, .. }, orphan) = *line;
    for _ in 0..=INDENT_MAX.min(*depth) {
        put!(f, "  ");
    }
    if orphan || *depth > INDENT_MAX {
        put!(f, "... at depth {}: ", depth);
    }
    put!(f, "{} ({}): {} B in {}", Label(name, *id), kind, stats.held, Count(stats.blocks, "block"));
    put!(f, ", {} free, peak {}", stats.free, stats.peak);
    if stats.refusals > 0 {
        put!(f, ", {} failed", Count(stats.refusals as usize, "request"));
    }
    if stats.last_refused > 0 {
        put!(f, ", the last for {} B", stats.last_refused);
    }
    if let Some(limit) = stats.limit {
        if limit.max == usize::MAX {
            put!(f, "; no limit");
        } else {
            put!(f, "; limit {}", limit.max);
        }
        put!(f, ": {} used, peak {}", limit.held, limit.peak);
        if limit.refusals > 0 {
            put!(f, ", REFUSED {}", Count(limit.refusals as usize, "request"));
        }
    }
});

text!([const N: usize] Report<N>, |report, f| {
    put!(f, "{}: {}", Label(report.name, report.id), Sums(report.total()));
    for entry in report.entries() {
        let parent_shown = || report.entries().iter().any(|other| other.addr == entry.parent_addr);
        let orphan = entry.depth > 0 && report.omitted().contexts > 0 && !parent_shown();
        put!(f, "\n{}", Line(entry, orphan));
    }
    if report.omitted().contexts > 0 {
        put!(f, "\n  not shown: {}", Sums(report.omitted()));
    }
});

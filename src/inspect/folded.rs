//! A report as folded stacks, which is what flame graphs are drawn from.

use super::report::{Report, ReportEntry};
use core::fmt;

/// Stands for the contexts that a report had no room for.
const NOT_SHOWN: &str = "(others)";

/// A [`Report`] with one line for each context, from [`Report::folded`]. It prints through `Display` or
/// defmt.
#[derive(Clone, Copy, Debug)]
pub struct Folded<'a> {
    top: Frame,
    entries: &'a [ReportEntry],
    omitted_bytes: usize,
}

impl<const N: usize> Report<N> {
    /// Prints as one line for each context: its path, and the bytes of its own blocks. inferno and
    /// `flamegraph.pl` draw that as a flame graph, and the example `timeline` draws a log of such
    /// reports.
    ///
    /// ```
    /// use memcx::{Config, Root, source::StaticArena};
    ///
    /// static ARENA: StaticArena<8192> = StaticArena::new();
    ///
    /// let system = Root::with(&ARENA, Config::alloc_set("system").keeper(1024))?;
    /// let _connection = system.child_with(Config::bump("connection").id(7).keeper(2048))?;
    /// let lines = system.report::<8>().folded().to_string();
    /// assert_eq!(lines, "system 1024\nsystem;connection#7 2048");
    /// # Ok::<(), memcx::AllocError>(())
    /// ```
    ///
    /// Each name stays one word: a `;` in it is written as `:`, and a space or a control character as
    /// `_`. The first line is always the top's. `(others)` stands for the contexts that the report had no
    /// room for, so the lines add up to its total.
    pub fn folded(&self) -> Folded<'_> {
        let top = Frame(self.name, self.id);
        Folded { top, entries: self.entries(), omitted_bytes: self.omitted().held }
    }
}

impl Folded<'_> {
    /// The entry's ancestors that are shown without a gap, from the entry itself upwards. The top is
    /// not among them.
    fn lineage<'a>(&'a self, entry: &'a ReportEntry) -> impl Iterator<Item = &'a ReportEntry> {
        let parent = |child: &&ReportEntry| {
            self.entries.iter().find(|one| one.addr == child.parent_addr && one.depth < child.depth)
        };
        core::iter::successors(Some(entry), parent).take_while(|one| one.depth > 0)
    }
}

/// A context's name, and its id if it has one.
#[derive(Clone, Copy, Debug)]
struct Frame(&'static str, Option<u32>);

fn is_separator(letter: char) -> bool {
    letter == ';' || letter.is_whitespace() || letter.is_control()
}

text!([] Frame, |frame, f| {
    let name = if frame.0.is_empty() { "_" } else { frame.0 };
    for piece in name.split_inclusive(is_separator) {
        match piece.strip_suffix(is_separator) {
            Some(word) => put!(f, "{}{}", word, if piece.ends_with(';') { ":" } else { "_" }),
            None => put!(f, "{}", piece),
        }
    }
    if let Some(id) = frame.1 {
        put!(f, "#{}", id);
    }
});

text!([] Folded<'_>, |folded, f| {
    let top = folded.entries.first().filter(|entry| entry.depth == 0);
    put!(f, "{} {}", folded.top, top.map_or(0, |entry| entry.stats.held));
    for entry in folded.entries.iter().filter(|entry| entry.depth > 0) {
        put!(f, "\n{}", folded.top);
        let shown = folded.lineage(entry).count();
        if shown < entry.depth {
            put!(f, ";{}", NOT_SHOWN);
        }
        for one in (0..shown).rev().filter_map(|up| folded.lineage(entry).nth(up)) {
            put!(f, ";{}", Frame(one.name, one.id));
        }
        put!(f, " {}", entry.stats.held);
    }
    if folded.omitted_bytes > 0 {
        put!(f, "\n{};{} {}", folded.top, NOT_SHOWN, folded.omitted_bytes);
    }
});

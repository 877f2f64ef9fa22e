//! Finds the folded reports among the lines of a log.
//!
//! A report starts with its top's line, as in `system 512`, and goes on with lines that start
//! `system;`. A word is taken for a top only if the log has both, since either could be any other
//! message.

use regex_lite::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

#[derive(Default)]
pub struct Log {
    pub reports: Vec<Report>,
    pub warnings: Vec<String>,
}

pub struct Report {
    pub top: String,
    /// The first number before the top's name, or a time of day there in seconds.
    pub time: Option<f64>,
    /// The letters before the top's name.
    prefix: String,
    /// Each context's own bytes, by its path. Those with one path are summed.
    pub bytes: BTreeMap<String, u128>,
}

/// A word of a line, which may be a path, and what is around it.
struct Word<'a> {
    before: &'a str,
    text: &'a str,
    /// The next word, if that is a number and ends the line. A logger may add `(file.rs:7)`.
    number: Option<u64>,
}

impl<'a> Word<'a> {
    fn top(&self) -> &'a str {
        self.text.split(';').next().unwrap_or_default()
    }

    fn is_below_top(&self) -> bool {
        self.text.contains(';')
    }
}

fn words<'a>(line: &'a str, pattern: &Regex) -> Vec<Word<'a>> {
    let found: Vec<_> = pattern.captures_iter(line).filter_map(|parts| parts.get(1)).collect();
    let word = |(at, it): (usize, &regex_lite::Match<'a>)| Word {
        before: &line[..it.start()],
        text: it.as_str(),
        number: found
            .get(at + 1)
            .filter(|_| found.get(at + 2).is_none_or(|rest| rest.as_str().starts_with('(')))
            .and_then(|next| next.as_str().parse().ok()),
    };
    found.iter().enumerate().map(word).collect()
}

pub fn read(bytes: &[u8]) -> Log {
    // Windows' shells save UTF-16, and a serial line may have any noise in it.
    let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");
    // A prefix such as `[INFO]` or `12:00:01:` need not be followed by a space.
    let pattern =
        Regex::new(r"(?:\[[^\]\s;]*\]|[\d.:,]+[\]:])*([^\s;]\S*)").expect("the pattern is valid");
    // An escape that was cut off must not swallow the lines after it.
    let plain = |line: &str| strip_ansi_escapes::strip_str(line.replace('\t', " "));
    let lines: Vec<_> = text.lines().map(plain).collect();
    let lines: Vec<_> = lines.iter().map(|line| words(line, &pattern)).collect();

    let tops_of = |is_below| {
        let counted = lines.iter().flatten().filter(|word| word.number.is_some());
        counted
            .filter(move |word| word.is_below_top() == is_below)
            .map(Word::top)
            .collect::<BTreeSet<_>>()
    };
    let tops = &tops_of(false) & &tops_of(true);

    let mut reader = Reader::default();
    for (line, number) in lines.iter().zip(1..) {
        let path = line.iter().find(|word| word.is_below_top() && tops.contains(word.top()));
        let top = line.iter().rfind(|word| word.number.is_some() && tops.contains(word.text));
        let is_unfinished = number == lines.len() && !text.ends_with('\n');
        let last = line.last().filter(|_| is_unfinished).map(|word| word.text);
        match path.or(top) {
            Some(word) => {
                reader.take(word, number);
                if is_unfinished && word.number.is_some() {
                    reader.warn(number, "the log ends in this line, so its number may be cut off");
                }
            }
            None if last.is_some_and(|last| tops.iter().any(|top| top.starts_with(last))) => {
                reader.leave_out(number, "the log is cut off here, so its last report is left out");
            }
            None => reader.was_interrupted |= !line.is_empty(),
        }
    }
    reader.finish()
}

#[derive(Default)]
struct Reader {
    log: Log,
    open: Option<Report>,
    /// The rest of a report that has been warned of is being passed over.
    is_skipping: bool,
    /// Other lines have come since the top's.
    was_interrupted: bool,
}

impl Reader {
    fn warn(&mut self, line: usize, what: &str) {
        self.log.warnings.push(format!("line {line}: {what}"));
    }

    fn leave_out(&mut self, line: usize, why: &str) {
        self.warn(line, why);
        (self.open, self.is_skipping) = (None, true);
    }

    fn take(&mut self, word: &Word<'_>, line: usize) {
        // Siblings may share a path, but after a break it is the next report's, whose top was lost.
        let is_repeated = self.open.as_ref().is_some_and(|it| it.bytes.contains_key(word.text));
        if !word.is_below_top() || is_repeated && self.was_interrupted {
            self.log.reports.extend(self.open.take());
        }
        if !word.is_below_top() {
            let (top, time) = (word.text.into(), time_in(word.before));
            let prefix = word.before.chars().filter(|letter| letter.is_alphabetic()).collect();
            self.open = Some(Report { top, time, prefix, bytes: BTreeMap::new() });
            (self.is_skipping, self.was_interrupted) = (false, false);
        }
        match (word.number, self.open.as_mut().filter(|report| report.top == word.top())) {
            (Some(bytes), Some(report)) => {
                *report.bytes.entry(word.text.into()).or_default() += u128::from(bytes);
            }
            _ if self.is_skipping => {}
            (None, _) => self.leave_out(line, "it is cut off, so its report is left out"),
            (_, None) => {
                self.warn(line, "the start of its report is cut off, so that is left out");
                self.is_skipping = true;
            }
        }
    }

    /// A top with no child is a report only if its line starts as that of a report with children does.
    /// Otherwise it is some other message, such as `reset of system 2`.
    fn finish(mut self) -> Log {
        self.log.reports.extend(self.open);
        let with_children = self.log.reports.iter().filter(|report| report.bytes.len() > 1);
        let prefixes: BTreeSet<_> = with_children.map(|report| report.prefix.clone()).collect();
        self.log.reports.retain(|report| prefixes.contains(&report.prefix));
        self.log
    }
}

fn time_in(prefix: &str) -> Option<f64> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"\d+:\d\d:\d\d(\.\d+)?", r"\d+(\.\d+)?"]
            .map(|it| Regex::new(it).expect("the pattern is valid"))
    });
    let found = PATTERNS.iter().find_map(|pattern| pattern.find(prefix))?;
    found
        .as_str()
        .split(':')
        .try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))
}

//! Finds the folded reports among the lines of a log.
//!
//! A report starts with its top's line, as in `system 512`, and goes on with lines that start
//! `system;`. A word is taken for a top only if the log has both, since either could be any other
//! message.

use regex_lite::Regex;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Log {
    pub reports: Vec<Report>,
    pub warnings: Vec<String>,
}

pub struct Report {
    pub top: String,
    /// The first number before the top's name, or a time of day there in seconds.
    pub time: Option<f64>,
    /// Each context's own bytes, by its path. Those with one path are summed.
    pub bytes: BTreeMap<String, u128>,
}

/// A word of a line, which may be a path, and what is around it.
struct Word<'a> {
    before: &'a str,
    text: &'a str,
    /// The next word, if that is a number.
    number: Option<u64>,
    ends_the_line: bool,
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
        number: found.get(at + 1).and_then(|next| next.as_str().parse().ok()),
        ends_the_line: at + 2 == found.len(),
    };
    found.iter().enumerate().map(word).collect()
}

pub fn read(bytes: &[u8]) -> Log {
    // Windows' shells save UTF-16, and a serial line may have any noise in it.
    let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace(['\r', '\0'], "\n");
    // A timestamp in brackets need not be followed by a space.
    let pattern = Regex::new(r"(?:\[?[\d.:,]+\])?(\S+)").expect("the pattern is valid");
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
        if let Some(word) = path.or(top) {
            reader.take(word, number);
            if number == lines.len() && word.ends_the_line && !text.ends_with('\n') {
                reader.warn(number, "the log ends in this line, so its number may be cut off");
            }
        } else if !line.is_empty() {
            reader.pass_over_a_line();
        }
    }
    reader.finish_report();
    reader.log
}

#[derive(Default)]
struct Reader {
    log: Log,
    /// The report so far, and whether its first line could be nothing else.
    open: Option<(Report, bool)>,
    /// The rest of a report that has been warned of is being passed over.
    is_skipping: bool,
    /// Other lines have come since the top's.
    was_interrupted: bool,
}

impl Reader {
    fn warn(&mut self, line: usize, what: &str) {
        self.log.warnings.push(format!("line {line}: {what}"));
    }

    fn take(&mut self, word: &Word<'_>, line: usize) {
        if !word.is_below_top() {
            self.finish_report();
            let report = Report {
                top: word.text.into(),
                time: time_in(word.before),
                bytes: BTreeMap::new(),
            };
            (self.open, self.is_skipping) = (Some((report, word.ends_the_line)), false);
            self.was_interrupted = false;
        }
        // Siblings may share a path, but after a break it is the next report's, whose top was lost.
        let is_repeated = self.open.as_ref().is_some_and(|it| it.0.bytes.contains_key(word.text));
        if is_repeated && self.was_interrupted {
            self.finish_report();
        }
        match (word.number, self.open.as_mut().filter(|(report, _)| report.top == word.top())) {
            (Some(bytes), Some((report, _))) => {
                *report.bytes.entry(word.text.into()).or_default() += u128::from(bytes)
            }
            _ if self.is_skipping => {}
            (None, _) => {
                self.warn(line, "it is cut off before its number, so its report is left out");
                (self.open, self.is_skipping) = (None, true);
            }
            (_, None) => {
                self.warn(line, "the start of its report is cut off, so that is left out");
                self.is_skipping = true;
            }
        }
    }

    /// A top with more words after its number, and then no child, was some other message.
    fn pass_over_a_line(&mut self) {
        self.was_interrupted = true;
        self.open.take_if(|(report, is_sure)| !*is_sure && report.bytes.len() == 1);
    }

    fn finish_report(&mut self) {
        self.pass_over_a_line();
        self.log.reports.extend(self.open.take().map(|(report, _)| report));
    }
}

fn time_in(prefix: &str) -> Option<f64> {
    let first = |pattern| Regex::new(pattern).expect("the pattern is valid").find(prefix);
    let found = first(r"\d+:\d\d:\d\d(\.\d+)?").or_else(|| first(r"\d+(\.\d+)?"))?;
    found
        .as_str()
        .split(':')
        .try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))
}

use super::{chart, log, run, subtree_peaks};
use memcx::{Config, Root, source::Heap};
use std::{env, fs, path::PathBuf, process};

const CLEAN: &str = "\
boot: system 3 is up; retries 0
ready
[1.5] system 100
system;net 200
system;net;peer 10
system;net;peer 20
temperature 23
[2.5] system 100
system;net 500
";

/// The time and the total of each report, and the warnings.
fn summary(text: impl AsRef<[u8]>) -> (Vec<(Option<f64>, u128)>, Vec<String>) {
    let log = log::read(text.as_ref());
    (log.reports.iter().map(|it| (it.time, it.bytes.values().sum())).collect(), log.warnings)
}

fn scratch(name: &str) -> PathBuf {
    env::temp_dir().join(format!("timeline-{}-{name}", process::id()))
}

#[test]
fn a_log_reads_the_same_however_it_was_captured() {
    let each_line =
        |change: fn(&str) -> String| CLEAN.lines().map(change).collect::<String>().into_bytes();
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let captures = [
        CLEAN.into(),
        utf16,
        [b"\xEF\xBB\xBF\xFF\0noise\x1b[\n", CLEAN.as_bytes()].concat(),
        CLEAN.replace("] ", "][INFO]").into(),
        CLEAN.replace("[", "").replace("] ", ":").into(),
        CLEAN.replace("500", "50\x000").into(),
        CLEAN.replace("temperature 23", "2 INFO reset of system 90000").into(),
        CLEAN.replace("net 500", "net 400\nWARN restarting system 3 times\nsystem;log 100").into(),
        each_line(|line| format!("{line}\r\n\r\n")),
        each_line(|line| format!("\x1b[32mINFO\x1b[0m\t{line}\x1b[0m \r")),
    ];
    for capture in captures {
        assert_eq!(summary(capture), (vec![(Some(1.5), 330), (Some(2.5), 600)], vec![]));
    }
    let dated = "2026-01-02T01:00:02.5 system 1 (main.rs:7)\n01:00:03 system;net 2 (main.rs:7)\n";
    assert_eq!(summary(dated), (vec![(Some(3602.5), 3)], vec![]));
}

#[test]
fn a_peak_is_that_of_a_subtree_in_one_report() {
    let reports = log::read(CLEAN.as_bytes()).reports;
    let expected = [("system", 600), ("system;net", 500), ("system;net;peer", 30)];
    assert_eq!(subtree_peaks(&reports), expected.into());
}

#[test]
fn a_line_that_is_cut_off_is_named_and_spoils_no_other_report() {
    let cases = [
        ("system;net 200", "system;ne", [600].as_slice(), "line 4: it is cut off"),
        ("net 200\n", "net 2[1.6] INFO radio on\n", &[600], "line 4: it is cut off"),
        ("net 200\n", "net 202010 INFO radio on\n", &[600], "line 4: it is cut off"),
        ("em;net 500\n", "", &[330], "line 9: the log is cut off here"),
        ("[1.5] system 100\n", "", &[600], "line 3: the start of its report is cut off"),
        ("[2.5] system 100", "[2.5] syst", &[330], "line 9: the start of its report is cut off"),
        ("net 500\n", "net 50", &[330, 150], "line 9: the log ends in this line"),
    ];
    for (whole, cut, totals, warning) in cases {
        let (reports, warnings) = summary(CLEAN.replace(whole, cut));
        assert!(reports.iter().map(|report| &report.1).eq(totals), "{cut}: {reports:?}");
        assert!(warnings.len() == 1 && warnings[0].starts_with(warning), "{warnings:?}");
    }
}

#[test]
fn a_log_with_no_report_says_so() {
    let (file, picture) = (scratch("empty.log"), scratch("empty.svg"));
    for text in ["", "temperature 23\nsystem: 2 contexts, 100 B in 2 blocks\na;b 7\n"] {
        fs::write(&file, text).unwrap();
        assert!(run(&file, &picture).unwrap_err().to_string().contains("it has no whole report"));
    }
    fs::remove_file(&file).unwrap();
    assert!(run(&file, &picture).unwrap_err().to_string().contains("empty.log: "));
    assert!(!picture.exists());
}

#[test]
fn an_odd_name_stays_one_name_and_stays_text() {
    let top = Root::new(Heap::new(&std::alloc::System), "main board").unwrap();
    let _children = ["a;b", "two\nlines", "<b>&", "uart 1"].map(|name| top.child(name).unwrap());
    let _many: Vec<_> =
        (0..9).map(|id| top.child_with(Config::bump("n").id(id).keeper(512))).collect();
    let log = log::read(format!("{}\n", top.report::<16>().folded()).as_bytes());
    assert_eq!(subtree_peaks(&log.reports).len(), 14);

    let file = scratch("odd.svg");
    chart::draw(&log.reports, &file).unwrap();
    let svg = fs::read_to_string(&file).unwrap();
    fs::remove_file(file).unwrap();
    for label in [";a:b", ";two_lines", ";&lt;b&gt;&amp;", ";uart_1", "7 more"] {
        assert!(svg.contains(label), "{label}");
    }
}

//! Programs that must not compile, each for a stated reason.
//!
//! In `cases/`, a line that must have an error ends with `//~ CODE phrase`, or with `//~ - phrase`
//! if that error has no code. `//~^` speaks of the line above. Only the code and the phrase are
//! compared, since the rest changes with each compiler.
//!
//! So does the number of errors for one mistake. A marked line may therefore have others too. An
//! error on any other line fails the test in CI, and elsewhere is only printed.
//!
//! Type errors can hide borrow errors, so a file has only one of the two.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs, process::Command};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// An error that a case asks for, or that the compiler gave.
#[derive(Debug)]
struct Error {
    file: String,
    line: usize,
    code: String,
    text: String,
}

impl Error {
    /// Reads the marker on a line of a case.
    fn marked(file: &str, line: usize, source: &str) -> Option<Self> {
        let marker = source.split_once("//~")?.1;
        let (line, marker) =
            marker.strip_prefix('^').map_or((line, marker), |rest| (line - 1, rest));
        let (code, text) = marker.trim().split_once(' ').expect("a marker has a code and a phrase");
        Some(Self { file: file.into(), line, code: code.into(), text: text.into() })
    }

    /// Reads `PATH:LINE:COLUMN: error[CODE]: TEXT`, where the code is optional.
    fn reported(output: &str) -> Option<Self> {
        let (place, rest) = output.split_once(": error")?;
        let (code, text) = rest.split_once(": ")?;
        let code = if code.is_empty() { "-" } else { code.trim_matches(['[', ']']) };
        let mut place = place.rsplitn(3, ':').skip(1);
        let line = place.next()?.parse().ok()?;
        Some(Self {
            file: name(place.next()?.as_ref()),
            line,
            code: code.into(),
            text: text.into(),
        })
    }

    fn is_beside(&self, marked: &Self) -> bool {
        (&self.file, self.line) == (&marked.file, marked.line)
    }

    fn answers(&self, marked: &Self) -> bool {
        self.is_beside(marked) && self.code == marked.code && self.text.contains(&marked.text)
    }
}

fn name(path: &Path) -> String {
    path.file_stem().unwrap().to_str().unwrap().into()
}

/// Checks the cases as the programs of one package, and returns what cargo printed.
fn check(cases: &[PathBuf]) -> String {
    let package = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compile_fail");
    let mut manifest = format!(
        "[package]\nname = 'cases'\nedition = '2024'\n[workspace]\n[dependencies]\n\
         allocator-api2 = {{ version = '0.2', default-features = false }}\n\
         memcx = {{ path = {CRATE:?}, features = ['std', 'allocator-api2-02'] }}\n"
    );
    for case in cases {
        manifest += &format!("[[bin]]\nname = '{}'\npath = {case:?}\n", name(case));
    }
    fs::create_dir_all(&package).unwrap();
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    // The versions that built this test, which are therefore already downloaded.
    fs::copy(Path::new(CRATE).join("Cargo.lock"), package.join("Cargo.lock")).unwrap();
    let output = Command::new(env!("CARGO"))
        .args(["check", "--bins", "--keep-going", "--offline", "--target-dir=target"])
        .args(["--message-format=short", "--color=never"])
        .current_dir(package)
        // A sanitizer's flags would only slow this down.
        .env("CARGO_ENCODED_RUSTFLAGS", "-Awarnings")
        .output()
        .unwrap();
    String::from_utf8(output.stderr).unwrap()
}

#[test]
#[cfg_attr(miri, ignore = "runs the compiler")]
fn each_case_fails_for_its_reason() {
    let folder = fs::read_dir(Path::new(CRATE).join("tests/compile_fail/cases")).unwrap();
    let cases: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    let mut marked = Vec::new();
    for case in &cases {
        let (source, before) = (fs::read_to_string(case).unwrap(), marked.len());
        marked.extend(
            source.lines().zip(1..).flat_map(|(text, n)| Error::marked(&name(case), n, text)),
        );
        assert!(marked.len() > before, "{case:?} has no marker");
    }

    let output = check(&cases);
    let reported: Vec<_> = output.lines().filter_map(Error::reported).collect();
    assert!(!reported.is_empty(), "no case was compiled:\n{output}");
    let missing: Vec<_> = marked
        .iter()
        .filter(|marker| !reported.iter().any(|error| error.answers(marker)))
        .collect();
    assert!(missing.is_empty(), "missing: {missing:#?}\n{output}");
    let stray: Vec<_> = reported
        .iter()
        .filter(|error| !marked.iter().any(|marker| error.is_beside(marker)))
        .collect();
    if !stray.is_empty() {
        // Unlike `eprintln!`, this is shown even if the test passes.
        writeln!(io::stderr(), "errors on lines with no marker: {stray:#?}").unwrap();
        assert!(!env::var("CI").is_ok_and(|ci| ci == "true"), "CI allows no such error");
    }
    println!("{} errors in {} files", marked.len(), cases.len());
}

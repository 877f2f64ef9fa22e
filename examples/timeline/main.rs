//! Draws the folded reports in a serial log, and suggests a limit for each context.
//!
//! ```sh
//! cargo run --example timeline -- LOG [PICTURE.svg]
//! ```
//!
//! The firmware prints `report.folded()` now and then. Other lines, timestamps and colour codes may be
//! around it. `embassy.log`, beside this file, is the output of `targets/run embassy`.

mod chart;
mod log;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::{env, error::Error, fs, iter, path::Path, path::PathBuf, process::ExitCode};

fn main() -> ExitCode {
    let arguments: Vec<PathBuf> = env::args_os().skip(1).map(Into::into).collect();
    let result = match &arguments[..] {
        [log] => run(log, &Path::new(log.file_name().unwrap_or_default()).with_extension("svg")),
        [log, picture] => run(log, picture),
        _ => Err("usage: timeline LOG [PICTURE.svg]".into()),
    };
    result
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(file: &Path, picture: &Path) -> Result<(), Box<dyn Error>> {
    let about = |path: &Path, what: &dyn std::fmt::Display| format!("{}: {what}", path.display());
    let log = log::read(&fs::read(file).map_err(|error| about(file, &error))?);
    log.warnings.iter().for_each(|warning| eprintln!("warning: {}", about(file, warning)));
    if log.reports.is_empty() {
        let advice = "it has no whole report. Print `report.folded()` of a context that has children, \
                      which gives lines such as `system 512` and `system;net 1024`";
        return Err(about(file, &advice).into());
    }
    if fs::canonicalize(picture).ok() == fs::canonicalize(file).ok() {
        return Err(about(picture, &"it is the log; name another file for the picture").into());
    }

    let peaks = subtree_peaks(&log.reports);
    let width = peaks.keys().map(|path| path.chars().count()).fold("context".len(), usize::max);
    println!("{:width$}  {:>10}  {:>15}", "context", "peak", "suggested limit");
    for (path, &peak) in &peaks {
        println!("{path:width$}  {peak:>10}  {:>15}", (peak + peak / 4).next_multiple_of(256));
    }
    println!(
        "\nA peak is the most bytes that a context and its descendants held in any one report."
    );
    println!("It may have held more between two. The suggested limit is a quarter more.");

    chart::draw(&log.reports, picture).map_err(|error| about(picture, &error))?;
    println!("Reports: {}. The picture is {}.", log.reports.len(), picture.display());
    Ok(())
}

/// A limit covers a subtree, so each line counts for its ancestors too.
fn subtree_peaks(reports: &[log::Report]) -> BTreeMap<&str, u128> {
    let mut peaks = BTreeMap::new();
    for report in reports {
        let mut sums = BTreeMap::new();
        for (path, &bytes) in &report.bytes {
            for one in iter::successors(Some(&**path), |path| Some(path.rsplit_once(';')?.0)) {
                let sum = sums.entry(one).or_default();
                *sum += bytes;
                peaks
                    .entry(one)
                    .and_modify(|peak: &mut u128| *peak = (*peak).max(*sum))
                    .or_insert(*sum);
            }
        }
    }
    peaks
}

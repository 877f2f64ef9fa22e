//! Stacks each context's own bytes over time, so that the upper edge is the total.

use crate::log::Report;
use plotters::prelude::*;
use std::collections::BTreeMap;
use std::{cmp::Reverse, error::Error, path::Path};

/// Okabe and Ito's colours, which those who are colour-blind can tell apart, and a grey.
const COLOURS: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(204, 121, 167),
    RGBColor(240, 228, 66),
    RGBColor(150, 150, 150),
];

/// The most letters of a path that the legend has room for.
const LABEL: usize = 32;

/// A label, and its bytes at each report.
type Band = (String, Vec<f64>);

/// The largest contexts, in the order of their paths, and then the sum of the rest. In a log of several
/// trees, each keeps its figures until its next report.
fn bands(reports: &[Report]) -> Vec<Band> {
    let mut peaks = BTreeMap::<&str, u128>::new();
    for (path, &bytes) in reports.iter().flat_map(|report| &report.bytes) {
        peaks.entry(path).and_modify(|peak| *peak = bytes.max(*peak)).or_insert(bytes);
    }
    let mut paths: Vec<_> = peaks.keys().copied().collect();
    paths.sort_by_key(|path| Reverse(peaks[path]));
    paths.truncate(COLOURS.len() - 1);
    paths.sort_unstable();

    let rest = (peaks.len() > paths.len()).then(|| format!("{} more", peaks.len() - paths.len()));
    let labels = paths.iter().map(|path| end_of(path)).chain(rest);
    let mut bands: Vec<Band> = labels.map(|label| (label, vec![0.0; reports.len()])).collect();
    let mut latest = BTreeMap::new();
    for (at, report) in reports.iter().enumerate() {
        latest.insert(&report.top, report);
        for (path, &bytes) in latest.values().flat_map(|report| &report.bytes) {
            bands[paths.binary_search(&&**path).unwrap_or(paths.len())].1[at] += bytes as f64;
        }
    }
    bands
}

fn end_of(path: &str) -> String {
    match path.char_indices().nth_back(LABEL - 1) {
        Some((at, _)) if at > 0 => format!("…{}", &path[at..]),
        _ => path.into(),
    }
}

/// The log's own times, unless one is missing or they do not advance, as after a reboot.
fn times(reports: &[Report]) -> (Vec<f64>, &'static str) {
    match reports.iter().map(|report| report.time).collect::<Option<Vec<_>>>() {
        Some(times) if times.is_sorted() && times.first() < times.last() => {
            (times, "time in the log")
        }
        _ => ((1..=reports.len()).map(|number| number as f64).collect(), "report"),
    }
}

pub fn draw(reports: &[Report], file: &Path) -> Result<(), Box<dyn Error>> {
    let (mut bands, (mut times, axis)) = (bands(reports), times(reports));
    // The last report lasts as long as the one before it.
    times.push(match times[..] {
        [.., before, last] if before < last => last + (last - before),
        _ => times[times.len() - 1] + 1.0,
    });
    let mut totals = vec![0.0; reports.len()];
    for (_, bytes) in &mut bands {
        totals.iter_mut().zip(&*bytes).for_each(|(total, bytes)| *total += bytes);
        bytes.clone_from(&totals);
    }

    let page = SVGBackend::new(file, (900, 340)).into_drawing_area();
    page.fill(&WHITE)?;
    let (plot, legend) = page.split_horizontally(650);
    let font = ("sans-serif", 16);
    let (start, end) = (times[0], times[reports.len()]);
    let mut chart = ChartBuilder::on(&plot)
        .margin(12)
        .x_label_area_size(44)
        .y_label_area_size(76)
        .build_cartesian_2d(start..end, 0.0..totals.into_iter().fold(1.0, f64::max) * 1.05)?;
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .label_style(font)
        .x_desc(axis)
        .y_desc("bytes held")
        .x_label_formatter(&|time| format!("{}", (time * 1000.0).round() / 1000.0))
        .y_label_formatter(&|bytes| format!("{bytes:.0}"))
        .draw()?;

    // From the top down, so that each band covers the lower part of the one before.
    for (((label, tops), colour), row) in bands.iter().zip(COLOURS).rev().zip(0..) {
        let steps =
            times.windows(2).zip(tops).flat_map(|(span, &top)| [(span[0], top), (span[1], top)]);
        chart.draw_series(AreaSeries::new(steps, 0.0, colour))?;
        let y = 24 + 26 * row;
        legend.draw(&Rectangle::new([(0, y), (14, y + 14)], colour.filled()))?;
        legend.draw(&Text::new(&**label, (22, y + 1), font))?;
    }
    Ok(page.present()?)
}

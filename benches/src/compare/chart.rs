//! The ratios as an SVG bar chart, and the `chart` command, which draws saved reports.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde::Deserialize;

use super::results::{self, CaseResult};
use crate::{Group, Unit, files};

/// A variation is drawn too if its ratio is below this.
const LOSS: f64 = 0.9;

const WIDTH: u32 = 1100;
const ROW_HEIGHT: u32 = 24;
const AHEAD: RGBColor = RGBColor(0, 114, 178);
const BEHIND: RGBColor = RGBColor(213, 94, 0);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What `compare --json` printed
    #[arg(required = true, value_name = "REPORT.json")]
    reports: Vec<PathBuf>,
    /// Where to write the chart
    #[arg(long, value_name = "FILE")]
    svg: PathBuf,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let mut cases = Vec::new();
    for path in &args.reports {
        files::check(Some(path), Some(&args.svg))?;
        let cause = || format!("cannot read {} as a report of `compare --json`", path.display());
        cases.extend(read(path).with_context(cause)?);
    }
    files::save(&args.svg, &draw(&cases)?)
}

fn read(path: &Path) -> anyhow::Result<Vec<CaseResult>> {
    #[derive(Deserialize)]
    struct Saved {
        cases: Vec<CaseResult>,
    }
    Ok(serde_json::from_slice::<Saved>(&fs::read(path)?)?.cases)
}

/// Draws a bar for each headline case of speed and each variation that loses, or for every case if
/// none is one of those.
///
/// The axis is logarithmic and bars grow from 1, so that a loss looks as large as the same gain.
pub(super) fn draw(cases: &[CaseResult]) -> anyhow::Result<String> {
    let is_notable = |case: &CaseResult| {
        let is_speed = case.group != Group::Memory && matches!(case.unit, Unit::Ns | Unit::CpuNs);
        is_speed && (case.headline || case.ratio.is_some_and(|ratio| ratio < LOSS))
    };
    let only_notable = cases.iter().any(is_notable);
    let bars: Vec<(&CaseResult, f64)> = (cases.iter().rev())
        .filter(|case| !only_notable || is_notable(case))
        .filter_map(|case| Some((case, case.ratio?.log2())))
        .filter(|(_, length)| length.is_finite())
        .collect();
    ensure!(
        !bars.is_empty(),
        "there is no ratio to draw: a chart needs a contender of ours and a peer"
    );
    let lengths = || bars.iter().map(|&(_, length)| length);
    let left = lengths().fold(-0.5, f64::min).floor();
    let right = lengths().fold(1.0, f64::max);
    // The labels go to the right of the bars.
    let right = right + (right - left) * 0.7;

    let mut svg = String::new();
    {
        let height = bars.len() as u32 * ROW_HEIGHT + 70;
        let page = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        page.fill(&WHITE)?;
        let rows = bars.len() as f64;
        let mut chart = ChartBuilder::on(&page)
            .margin(10)
            .margin_left(540)
            .x_label_area_size(50)
            .build_cartesian_2d(left..right, 0.0..rows)?;
        chart
            .configure_mesh()
            .disable_mesh()
            .x_labels((right - left) as usize + 2)
            .x_label_formatter(&|power| format!("{}×", (power.exp2() * 100.0).round() / 100.0))
            .x_desc("The fastest peer's cost over Shiftwork's")
            .label_style(("sans-serif", 16))
            .draw()?;

        let font = |side| TextStyle::from(("sans-serif", 16)).pos(Pos::new(side, VPos::Center));
        for (row, &(case, length)) in bars.iter().enumerate() {
            let middle = row as f64 + 0.5;
            let colour = if length < 0.0 { BEHIND } else { AHEAD };
            let corners = [(0.0, middle - 0.35), (length, middle + 0.35)];
            chart.draw_series([Rectangle::new(corners, colour.filled())])?;

            let (x, y) = chart.backend_coord(&(left, middle));
            let mut job = format!("{}: {}", case.ours().map_or("", |ours| &ours.name), case.title);
            if case.allocator != "system" {
                job += &format!(", {}", case.allocator);
            }
            page.draw_text(&job, &font(HPos::Right), (x - 6, y))?;
            let (x, y) = chart.backend_coord(&(length.max(0.0), middle));
            let peer = case.best_peer.as_deref().unwrap_or_default();
            let label = format!("{} {peer}", results::ratio(case.ratio));
            page.draw_text(&label, &font(HPos::Left), (x + 6, y))?;
        }
        chart.draw_series(LineSeries::new([(0.0, 0.0), (0.0, rows)], BLACK))?;
        page.present()?;
    }
    Ok(svg)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Case;

    #[test]
    fn a_variation_is_drawn_only_if_it_loses() {
        let case = |title, ratio| {
            Case::new(Group::Queues, title, title, Unit::Ns)
                .ours("a", || 1.0)
                .peer("b", move || ratio)
        };
        let cases =
            [case("main", 2.0), case("gain", 3.0).variation(), case("loss", 0.1).variation()];
        let svg = draw(&cases.map(|case| CaseResult::measure(&case, 1, || ()).unwrap())).unwrap();
        assert_eq!(["main", "gain", "loss"].map(|title| svg.contains(title)), [true, false, true]);
    }
}

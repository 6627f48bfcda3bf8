//! The ratios as an SVG bar chart.

use anyhow::ensure;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::results::{self, CaseResult};
use crate::{Group, Unit};

const WIDTH: u32 = 1000;
const ROW_HEIGHT: u32 = 24;
const AHEAD: RGBColor = RGBColor(0, 114, 178);
const BEHIND: RGBColor = RGBColor(213, 94, 0);

/// Draws a bar for each headline case of speed, or for every case if none is one of those.
///
/// The axis is logarithmic and bars grow from 1, so that a loss looks as large as the same gain.
pub(super) fn draw(cases: &[CaseResult]) -> anyhow::Result<String> {
    let is_speed = |case: &CaseResult| {
        case.headline && case.group != Group::Memory && matches!(case.unit, Unit::Ns | Unit::CpuNs)
    };
    let only_speed = cases.iter().any(is_speed);
    let bars: Vec<(&CaseResult, f64)> = (cases.iter().rev())
        .filter(|case| !only_speed || is_speed(case))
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
            .margin_left(470)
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
            let job = format!("{}: {}", case.ours().map_or("", |ours| &ours.name), case.title);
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

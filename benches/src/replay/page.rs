//! One self-contained page: jobs on time against load, and the report's tables.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use plotters::prelude::*;

use super::report::{Grid, Report};

/// The loads at which each policy is simulated for the plot.
pub(super) const LOADS: [f64; 10] = [0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0];

/// Okabe and Ito's colours, which the colour-blind can tell apart, with grey for their yellow,
/// and then three of Paul Tol's.
const COLOURS: [RGBColor; 11] = [
    RGBColor(0, 0, 0),
    RGBColor(153, 153, 153),
    RGBColor(230, 159, 0),
    RGBColor(204, 121, 167),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(51, 34, 136),
    RGBColor(136, 34, 85),
    RGBColor(153, 153, 51),
];

const STYLE: &str = "
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 54rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
svg { width: 100%; height: auto }
ul { display: flex; flex-wrap: wrap; gap: 0 1.2rem; padding: 0; list-style: none }
li span { display: inline-block; width: 1.2rem; height: 4px; margin: 0 .4rem 3px 0 }
div { overflow-x: auto }
section { max-width: 24rem }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .6rem; border-bottom: 1px solid #ddd; text-align: right; white-space: nowrap }
.name { text-align: left }
";

/// One policy's percentage of jobs on time at each of [`LOADS`].
pub(super) struct Curve {
    pub(super) name: &'static str,
    pub(super) percents: Vec<f64>,
}

pub(super) fn render(report: &Report, curves: &[Curve]) -> anyhow::Result<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Replay of " (report.trace) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { "Replay of " (report.trace) }
                h2 { "Jobs on time against load" }
                p { "Simulated. At load 1, work arrives just as fast as the workers can do it." }
                ul {
                    @for (curve, RGBColor(r, g, b)) in curves.iter().zip(COLOURS.into_iter().cycle()) {
                        li { span style={ "background: rgb(" (r) "," (g) "," (b) ")" } {} (curve.name) }
                    }
                }
                // The plot holds no text from the trace.
                (PreEscaped(plot(curves)?))
                h2 { "This run" }
                p { (report.heading()) }
                @for remark in report.remarks() { p { (remark) } }
                p { (Report::KEY) }
                (table(&report.overall()))
                @if let Some(plan) = &report.plan {
                    h2 { "Workers needed" }
                    @for sentence in report.about(plan) { p { (sentence) } }
                    @if let Some(grid) = Grid::of_plan(plan) { section { (table(&grid)) } }
                }
                @if let Some(grid) = report.by_importance() {
                    h2 { "By importance" }
                    (table(&grid))
                }
            }
        }
    };
    Ok(page.into_string())
}

fn table(grid: &Grid) -> Markup {
    html! {
        div { table {
            tr { @for (i, cell) in grid.header.iter().enumerate() { th.name[i < grid.labels] { (cell) } } }
            @for row in &grid.rows {
                tr { @for (i, cell) in row.iter().enumerate() { td.name[i < grid.labels] { (cell) } } }
            }
        } }
    }
}

fn plot(curves: &[Curve]) -> anyhow::Result<String> {
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (860, 460)).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(14)
            .x_label_area_size(48)
            .y_label_area_size(70)
            .build_cartesian_2d(0.0..LOADS[LOADS.len() - 1], 0.0..100.0)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .x_desc("load")
            .y_desc("jobs on time")
            .y_label_formatter(&|percent| format!("{percent}%"))
            .label_style(("sans-serif", 18))
            .draw()?;
        for (curve, colour) in curves.iter().zip(COLOURS.into_iter().cycle()) {
            let points = LOADS.into_iter().zip(curve.percents.iter().copied());
            let line = LineSeries::new(points, colour.filled().stroke_width(2));
            chart.draw_series(line.point_size(3))?;
        }
        area.present()?;
    }
    Ok(svg)
}

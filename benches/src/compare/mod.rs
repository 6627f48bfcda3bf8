//! The `compare` command: choose cases, measure them, report.

pub(crate) mod chart;
mod results;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::ensure;
use serde::Serialize;

use self::results::CaseResult;
use crate::cli::{MAX_THREADS, between, one_to};
use crate::output::{self, counted};
use crate::probe::ALLOCATOR_NAME;
use crate::{Case, Group, Setup, Suite, files};

const QUICK_SCALE: f64 = 0.1;
const QUICK_ROUNDS: usize = 3;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Run only this group of cases
    group: Option<Group>,
    /// Run only this case (may be repeated)
    #[arg(long = "case", value_name = "NAME")]
    cases: Vec<String>,
    /// Run only this contender, as under a profiler (may be repeated)
    #[arg(long = "contender", value_name = "NAME")]
    contenders: Vec<String>,
    /// Threads in each pool
    #[arg(long, value_name = "N", default_value_t = Setup::default().workers, value_parser = one_to(MAX_THREADS))]
    workers: usize,
    /// Multiply every case's size by this
    #[arg(long, value_name = "FACTOR", default_value_t = Setup::default().scale, value_parser = between(0.0001, 100.0))]
    scale: f64,
    /// Measurements of each contender, of which the median is reported
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = one_to(1000))]
    rounds: usize,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
    /// Also draw the ratios as a chart
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Name the cases instead of running them
    #[arg(long, conflicts_with_all = ["json", "svg"])]
    list: bool,
}

#[derive(Debug, Serialize)]
struct Report {
    #[serde(flatten)]
    setup: Setup,
    rounds: usize,
    cases: Vec<CaseResult>,
}

pub(crate) fn run(suite: &Suite, args: &Args) -> anyhow::Result<()> {
    files::check(None, args.svg.as_deref())?;
    let setup = Setup::new(args.workers, args.scale);
    let cases = select(suite.cases(setup), args)?;
    if args.list {
        let rows =
            cases.into_iter().map(|case| vec![case.group.to_string(), case.name, case.title]);
        let table = output::table(&["group", "case", "measures"], 3, rows);
        return Ok(writeln!(io::stdout(), "{table}")?);
    }
    let report = if args.json {
        let report = measure(&cases, setup, args.rounds, &mut io::sink())?;
        output::print_json(&report)?;
        report
    } else {
        measure(&cases, setup, args.rounds, &mut io::stdout())?
    };
    match &args.svg {
        Some(path) => files::save(path, &chart::draw(&report.cases)?),
        None => Ok(()),
    }
}

/// Runs every headline case, smaller and fewer times than `compare` does.
pub(crate) fn quick(suite: &Suite) -> anyhow::Result<()> {
    let setup = Setup::new(Setup::default().workers, QUICK_SCALE);
    let mut cases = suite.cases(setup);
    cases.retain(|case| case.headline);
    measure(&cases, setup, QUICK_ROUNDS, &mut io::stdout())?;
    let hint = "That was a quick look at reduced sizes. `compare` runs the cases in full.";
    Ok(writeln!(io::stdout(), "{hint}\n")?)
}

fn select(mut cases: Vec<Case>, args: &Args) -> anyhow::Result<Vec<Case>> {
    cases.retain(|case| args.group.is_none_or(|group| case.is_in(group)));
    let place = args.group.map(|group| format!(" in {group}"));
    let place = place.unwrap_or_default();
    ensure!(!cases.is_empty(), "no case{place} runs on this system");
    for name in &args.cases {
        ensure!(
            cases.iter().any(|case| case.name == *name),
            "no case{place} is named `{name}`; `compare --list` names them"
        );
    }
    cases.retain(|case| args.cases.is_empty() || args.cases.contains(&case.name));

    for name in &args.contenders {
        let mut contenders = cases.iter().flat_map(Case::contenders);
        ensure!(
            contenders.any(|contender| contender.name() == name),
            "none of these cases has a contender named `{name}`"
        );
    }
    if !args.contenders.is_empty() {
        for case in &mut cases {
            case.contenders
                .retain(|contender| args.contenders.iter().any(|name| name == contender.name()));
        }
    }
    cases.retain(|case| !case.contenders.is_empty());
    Ok(cases)
}

/// Measures the cases in turn, writing each one's table as soon as it is known.
fn measure(
    cases: &[Case],
    setup: Setup,
    rounds: usize,
    out: &mut impl Write,
) -> anyhow::Result<Report> {
    writeln!(
        out,
        "{}, {ALLOCATOR_NAME} allocator, medians of {}.\n\
         A ratio is the best peer's cost over this one's: above 1 is ahead.\n",
        counted(setup.workers, "worker"),
        counted(rounds, "interleaved round"),
    )?;
    let runs: usize = cases.iter().map(|case| case.contenders.len()).sum();
    let bar = output::progress(runs * rounds);
    let mut all = Vec::new();
    for case in cases {
        bar.set_message(case.title.clone());
        let result = CaseResult::measure(case, rounds, || bar.inc(1))?;
        bar.suspend(|| writeln!(out, "{result}\n"))?;
        all.push(result);
    }
    drop(bar);
    if all.len() > 1 {
        writeln!(out, "{}\n", results::summary(&all))?;
    }
    Ok(Report { setup, rounds, cases: all })
}

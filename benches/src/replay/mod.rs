//! The `replay` command: one trace, run through each way of queueing.

mod bursty;
mod live;
mod page;
mod plan;
mod policy;
mod read;
mod report;
mod score;
mod simulate;
mod trace;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};

use self::live::Playback;
use self::page::{Curve, LOADS};
use self::plan::Plan;
use self::policy::{Policy, Settings};
use self::read::Summary;
use self::report::{Grid, Report};
use self::score::{Ends, Score};
use self::simulate::simulate;
use self::trace::Trace;
use crate::cli::{MAX_THREADS, between, one_to};
use crate::output::{self, count};
use crate::{files, startup};

const MAX_SIMULATED_WORKERS: usize = 1_000_000;
/// The defaults of `codel`, in mean costs.
const TARGET: u32 = 5;
const INTERVAL: u32 = 20;

#[derive(Debug, clap::Parser)]
#[command(after_help = limits())]
pub(crate) struct Args {
    /// A file of CSV, JSON lines or log lines, with columns arrival and cost, and perhaps
    /// deadline, importance and class [default: a seeded bursty workload at load 2]
    #[arg(value_name = "TRACE.csv")]
    trace: Option<PathBuf>,
    /// How many jobs can run at once
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = one_to(MAX_SIMULATED_WORKERS))]
    workers: usize,
    /// Stretch the arrivals to offer this multiple of the workers' capacity [default: as recorded]
    #[arg(long, value_name = "L", value_parser = between(0.001, 1000.0), allow_negative_numbers = true)]
    load: Option<f64>,
    /// Use virtual time, which is exact and repeatable, instead of real threads
    #[arg(long)]
    simulate: bool,
    /// Also find the fewest workers with which each policy puts this percentage of jobs on time.
    /// It is always simulated, and the arrivals stay as --load and --workers leave them
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true)]
    plan: Option<f64>,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
    /// Also write a page that plots jobs on time against load
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// How many jobs may wait under fifo-bounded
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = one_to(read::MAX_ROWS))]
    bound: usize,
    /// How long a job may wait once codel is dropping, such as 50ms [default: 5 mean costs]
    #[arg(long, value_name = "TIME", value_parser = read::time_flag)]
    target: Option<Duration>,
    /// How long the queue may go without emptying before codel drops jobs [default: 20 mean costs]
    #[arg(long, value_name = "TIME", value_parser = read::time_flag)]
    interval: Option<Duration>,
    /// On real threads, compress the trace to about this long for each policy
    #[arg(long, value_name = "S", default_value_t = 3.0, value_parser = between(0.001, 86_400.0), conflicts_with = "simulate")]
    seconds: f64,
    /// The seed of the bursty workload
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "trace")]
    seed: u64,
    #[command(flatten)]
    format: read::Format,
}

impl Args {
    fn policies(&self, trace: &Trace) -> Vec<(&'static str, Policy)> {
        Policy::all(Settings {
            bound: self.bound,
            target: self.target.unwrap_or(trace.mean_cost() * TARGET),
            interval: self.interval.unwrap_or(trace.mean_cost() * INTERVAL),
        })
    }
}

/// Refuses `0.99`, which is likelier to be a mistake for 99 than a goal.
fn percent(text: &str) -> Result<f64, String> {
    between(1.0, 100.0)(text.strip_suffix('%').unwrap_or(text))
}

fn limits() -> String {
    format!(
        "Limits: {} rows of {} MiB each, {} years, and {} workers ({} when simulated).",
        count(read::MAX_ROWS),
        read::MAX_ROW_BYTES >> 20,
        trace::MAX_YEARS,
        count(MAX_THREADS),
        count(MAX_SIMULATED_WORKERS),
    )
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    ensure!(
        args.simulate || args.workers <= MAX_THREADS,
        "real threads are limited to {} workers; --simulate allows more",
        count(MAX_THREADS)
    );
    files::check(args.trace.as_deref(), args.html.as_deref())?;
    let (trace, mut report) = prepare(args)?;
    // Before the replay, so that a trace that cannot be plotted is refused at once.
    let curves = args.html.as_ref().map(|_| sweep(&trace, args)).transpose()?;
    replay(&trace, args, &mut report)?;
    report.plan = args.plan.map(|percent| Plan::new(&trace, &args.policies(&trace), percent));
    if let Some((path, curves)) = args.html.as_ref().zip(curves) {
        files::save(path, &page::render(&report, &curves)?)?;
    }
    if args.json {
        return output::print_json(&report);
    }
    writeln!(io::stdout(), "{report}")?;
    if let Some(grid) = report.by_importance() {
        writeln!(io::stdout(), "\n{grid}")?;
    }
    if let Some(plan) = &report.plan {
        writeln!(io::stdout(), "\n{}", report.about(plan).join("\n"))?;
        Grid::of_plan(plan).map_or(Ok(()), |grid| writeln!(io::stdout(), "{grid}"))?;
    }
    Ok(())
}

/// Prints the first table of `replay --simulate`.
pub(crate) fn quick() -> anyhow::Result<()> {
    let args: Args = clap::Parser::parse_from(["replay", "--simulate"]);
    let (trace, mut report) = prepare(&args)?;
    replay(&trace, &args, &mut report)?;
    Ok(writeln!(io::stdout(), "{report}")?)
}

/// The trace at the load asked for, and a report on it that has no scores yet.
fn prepare(args: &Args) -> anyhow::Result<(Trace, Report)> {
    let (name, (mut trace, summary), load) = match &args.trace {
        Some(path) => {
            let read = open(path, &args.format).with_context(|| path.display().to_string())?;
            (path.file_name().unwrap_or_default().display().to_string(), read, args.load)
        }
        None => (
            format!("a bursty workload (seed {})", args.seed),
            (bursty::generate(args.seed), Summary::default()),
            args.load.or(Some(bursty::LOAD)),
        ),
    };
    if let Some(load) = load {
        trace = trace.at_load(load, args.workers)?;
    }
    let report = Report {
        trace: name,
        jobs: trace.jobs().len(),
        workers: args.workers,
        load: load.or(trace.load(args.workers)),
        simulated: args.simulate,
        summary,
        policies: Vec::new(),
        stretched: load.is_some(),
        plan: None,
    };
    Ok((trace, report))
}

fn open(path: &Path, format: &read::Format) -> anyhow::Result<(Trace, Summary)> {
    read::read(File::open(path)?, format, read::MAX_ROWS)
}

fn replay(trace: &Trace, args: &Args, report: &mut Report) -> anyhow::Result<()> {
    let workers = args.workers;
    let playback = Playback::new(trace, workers, Duration::from_secs_f64(args.seconds));
    let policies = args.policies(trace);
    let peers = if args.simulate { &[][..] } else { &live::PEERS };
    let bar = output::progress(policies.len() + peers.len());
    let mut record = |name, run: &dyn Fn() -> anyhow::Result<Ends>| {
        bar.set_message(name);
        report.policies.push(Score::new(name, trace, workers, &run()?));
        bar.inc(1);
        anyhow::Ok(())
    };
    for (name, policy) in policies {
        record(name, &|| match args.simulate {
            true => Ok(simulate(trace, policy, workers)),
            false => playback.run(policy),
        })?;
    }
    for &(name, run) in peers {
        record(name, &|| startup::catch(|| run(&playback)))?;
    }
    if !args.simulate {
        report.summary.notes.extend(playback.notes());
    }
    Ok(())
}

/// Simulates every policy at each load of the plot.
fn sweep(trace: &Trace, args: &Args) -> anyhow::Result<Vec<Curve>> {
    let policies = args.policies(trace);
    let mut curves: Vec<_> =
        policies.iter().map(|(name, _)| Curve { name, percents: Vec::new() }).collect();
    let bar = output::progress(LOADS.len() * policies.len()).with_message("the plot");
    for load in LOADS {
        let trace = trace.at_load(load, args.workers).context("cannot plot against load")?;
        for (curve, &(name, policy)) in curves.iter_mut().zip(&policies) {
            let ends = simulate(&trace, policy, args.workers);
            let score = Score::new(name, &trace, args.workers, &ends);
            curve.percents.push(score.all.percent_on_time());
            bar.inc(1);
        }
    }
    Ok(curves)
}

//! The command line.

use std::io;
use std::process::ExitCode;

use clap::builder::RangedU64ValueParser;
use clap::{Parser, Subcommand};

use crate::{Suite, compare, replay};

/// The most threads that a pool is given.
pub(crate) const MAX_THREADS: usize = 1024;

/// Compares Shiftwork with its peers, and replays traces through its queues.
///
/// With no command, runs a quick comparison of everything and then replays a seeded workload.
#[derive(Debug, Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Measures Shiftwork and its peers on the same jobs
    Compare(compare::Args),
    /// Draws the ratios of saved comparisons as one chart
    Chart(compare::chart::Args),
    /// Runs a trace of jobs through each queueing policy
    Replay(Box<replay::Args>),
}

pub(crate) fn main(suite: &Suite) -> ExitCode {
    let done = match Cli::parse().command {
        Some(Command::Compare(args)) => compare::run(suite, &args),
        Some(Command::Chart(args)) => compare::chart::run(&args),
        Some(Command::Replay(args)) => replay::run(&args),
        None => compare::quick(suite).and_then(|()| replay::quick()),
    };
    match done {
        Err(error) if !is_broken_pipe(&error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Whether the reader of our output has merely seen enough, as `head` does.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Parses a whole number from 1 to `most`.
pub(crate) fn one_to(most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most as u64)
}

/// Parses a number from `least` to `most`.
pub(crate) fn between(least: f64, most: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        text.parse()
            .ok()
            .filter(|number| (least..=most).contains(number))
            .ok_or_else(|| format!("expected a number from {least} to {most}"))
    }
}

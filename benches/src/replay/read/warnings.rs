//! Signs that a trace, although it can be read, is not what its user takes it for.

use std::time::Duration;

use super::cells::Cells;
use super::durations::{Decimal, Notation};
use super::flags::{Format, Role};
use super::rows::Syntax;
use super::table::Table;
use super::words::quoted;
use crate::output::{count, counted};
use crate::replay::trace::Job;

const SECOND: Duration = Duration::from_secs(1);
/// Fewer jobs than this say nothing about how their times are spread.
const ENOUGH_JOBS: usize = 20;
/// No one kind of job has costs this many times apart and none between.
const COST_GAP: u32 = 100;

/// `jobs` are in the order of the table.
pub(super) fn about(jobs: &[Job], table: &Table, format: &Format) -> Vec<String> {
    let arrivals = table.cells(Role::Arrival).expect("it is required");
    let warnings = [
        zero_costs(jobs),
        two_kinds_of_cost(jobs),
        one_huge_cost(jobs, table.lines()),
        epoch_in_another_unit(arrivals),
        points_between_thousands(table, format),
        whole_seconds(jobs, format),
        past_midnight(jobs, arrivals),
    ];
    warnings.into_iter().flatten().collect()
}

fn zero_costs(jobs: &[Job]) -> Option<String> {
    let zeros = jobs.iter().filter(|job| job.cost.is_zero()).count();
    (zeros * 3 > jobs.len()).then(|| {
        format!(
            "The cost is zero in {} of {}. If some are not jobs, keep the others with --where.",
            count(zeros),
            counted(jobs.len(), "row")
        )
    })
}

/// Jobs with classes are expected to differ.
fn two_kinds_of_cost(jobs: &[Job]) -> Option<String> {
    let mut costs = Vec::from_iter(jobs.iter().map(|job| job.cost).filter(|cost| !cost.is_zero()));
    if costs.len() < ENOUGH_JOBS || jobs.iter().any(|job| job.class != 0) {
        return None;
    }
    costs.sort_unstable();
    let tenth = costs.len() / 10;
    let gap = (tenth..=costs.len() - tenth).find(|&i| costs[i] >= costs[i - 1] * COST_GAP)?;
    Some(format!(
        "The costs are of two kinds: {} of at most {:.1?}, and {} of at least {:.1?}. Keep one kind \
         of row with --where, or if both are jobs, tell them apart with --class-column.",
        count(gap),
        costs[gap - 1],
        count(costs.len() - gap),
        costs[gap]
    ))
}

fn one_huge_cost(jobs: &[Job], lines: &[usize]) -> Option<String> {
    let work: Duration = jobs.iter().map(|job| job.cost).sum();
    let row = jobs.iter().position(|job| job.cost * 2 >= work && !work.is_zero())?;
    (jobs.len() >= ENOUGH_JOBS).then(|| {
        format!("Line {} costs as much as all the others together. Is it a total?", lines[row])
    })
}

/// A number that is a date from 2001 to 2039 in some unit, and is not read in that unit.
fn epoch_in_another_unit(arrivals: Cells<'_>) -> Option<String> {
    let (least, unit) = (arrivals.texts.iter())
        .try_fold(f64::MAX, |least, text| Some(least.min(text.parse().ok()?)))
        .zip(arrivals.source.unit)?;
    let units = [("s", 1e0), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)];
    let (name, per_second) =
        units.into_iter().find(|(_, per)| (1e9..2.2e9).contains(&(least / per)))?;
    (unit != SECOND.div_f64(per_second)).then(|| {
        format!(
            "The arrivals look like {name} since 1970, but were read in units of {unit:?}. \
             See --arrival-unit."
        )
    })
}

/// Spreadsheets that put semicolons between fields put points between thousands.
fn points_between_thousands(table: &Table, format: &Format) -> Option<String> {
    (table.syntax == Syntax::Delimited(b';') && format.decimal.is_none()).then_some(())?;
    let pointed =
        || table.times().filter(|text| text.contains('.') && Decimal::Point.number(text).is_some());
    let is_in_doubt = pointed().all(|text| Decimal::Comma.number(text).is_some());
    let has_commas = table.times().any(|text| text.contains(','));
    let example = pointed().next().filter(|_| is_in_doubt && !has_commas)?;
    Some(format!(
        "{} was read with a decimal point. If the points are between thousands, pass --decimal comma.",
        quoted(example)
    ))
}

fn whole_seconds(jobs: &[Job], format: &Format) -> Option<String> {
    let logged =
        |job: &Job| if format.logged_at_end { job.arrival + job.cost } else { job.arrival };
    let is_whole =
        jobs.iter().all(|job| logged(job).subsec_nanos() == logged(&jobs[0]).subsec_nanos());
    let short = jobs.iter().filter(|job| job.cost < SECOND).count();
    let together = jobs.windows(2).filter(|pair| logged(&pair[0]) == logged(&pair[1])).count();
    let matters = jobs.len() >= ENOUGH_JOBS && short.min(together) * 2 >= jobs.len();
    (is_whole && matters).then(|| {
        "The arrivals are in whole seconds and most jobs are shorter, so each second's jobs come \
         as one burst. Real queues were probably shorter; export finer times."
            .to_owned()
    })
}

fn past_midnight(jobs: &[Job], arrivals: Cells<'_>) -> Option<String> {
    let half_a_day = Duration::from_hours(12);
    Notation::shows_seconds(&arrivals.texts[0]).then_some(())?;
    let row = jobs.windows(2).position(|pair| pair[0].arrival > pair[1].arrival + half_a_day)?;
    Some(format!(
        "The arrivals have no dates, and line {} goes back over 12 hours. If it is past midnight, \
         it was replayed a day early; export the dates too.",
        arrivals.lines[row + 1]
    ))
}

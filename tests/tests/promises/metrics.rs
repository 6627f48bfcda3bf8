//! What `publish` hands to a recorder, as a Prometheus scrape shows it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use shiftwork_pool::prelude::*;
use shiftwork_pool::{DeadlinePool, Late};
use shiftwork_tests::{HOUR, cases, tests};

static RECORDER: LazyLock<PrometheusHandle> =
    LazyLock::new(|| PrometheusBuilder::new().install_recorder().unwrap());

fn pool() -> DeadlinePool {
    DeadlinePool::builder(Late::DropHopeless).workers(1).build().unwrap()
}

/// Has `pool` complete that many jobs and refuse as many, and returns the scrape that follows.
fn run_and_scrape(pool: &DeadlinePool, name: &str, jobs: u64) -> String {
    let recorder = &*RECORDER;
    for _ in 0..jobs {
        pool.within(HOUR).execute(|| ()).unwrap();
        pool.within(HOUR).cost(2 * HOUR).execute(|| ()).unwrap_err();
    }
    pool.wait_idle();
    pool.stats().publish(name);
    pool.deadline_stats().publish(name);
    recorder.render()
}

/// The counters that go up by one for each job of `run_and_scrape`.
fn counters(scrape: &str, name: &str) -> [u64; 5] {
    let series = [
        ("shiftwork_accepted_total", ""),
        ("shiftwork_refused_total", r#"reason="too_late""#),
        ("shiftwork_ended_total", r#"outcome="completed""#),
        ("shiftwork_deadline_admitted_total", ""),
        ("shiftwork_deadline_jobs_total", r#"outcome="on_time""#),
    ];
    let executor = format!(r#"executor="{name}""#);
    series.map(|(metric, label)| {
        let is_it = |line: &&str| [metric, label, &executor].iter().all(|part| line.contains(part));
        let line = scrape.lines().find(is_it).unwrap_or_else(|| panic!("{metric} is missing"));
        line.rsplit(' ').next().unwrap().parse().unwrap()
    })
}

/// Each of `lives` is an executor, and has the jobs that it runs before each of its scrapes.
fn counters_go_on_when_an_executor_is_rebuilt_under_its_name(name: &str, lives: &[&[u64]]) {
    let mut total = 0;
    for life in lives {
        let pool = pool();
        for &jobs in *life {
            total += jobs;
            assert_eq!(counters(&run_and_scrape(&pool, name, jobs), name), [total; 5]);
        }
    }
}

cases!(guarded counters_go_on_when_an_executor_is_rebuilt_under_its_name {
    behind_the_old_counts("behind", &[&[5, 0], &[2, 0, 1], &[0, 1]]),
    past_the_old_counts_by_its_first_scrape("past", &[&[2], &[5, 1]]),
    level_with_the_old_counts("level", &[&[3], &[3]]),
});

tests! {
    fn one_executor_can_be_published_under_two_names() {
        let pool = pool();
        run_and_scrape(&pool, "first", 3);
        let scrape = run_and_scrape(&pool, "second", 1);
        assert_eq!(["first", "second"].map(|name| counters(&scrape, name)), [[3; 5], [4; 5]]);
    }

    fn an_executor_that_drains_beside_its_successor_is_counted_once() {
        let pools = [pool(), pool()];
        for (turn, pool) in (1..=6).zip(pools.iter().cycle()) {
            assert_eq!(counters(&run_and_scrape(pool, "shared", 2), "shared"), [2 * turn; 5]);
        }
    }

    fn stats_with_the_same_figures_are_equal_whichever_executor_they_are_of() {
        let [one, other] = [pool(), pool()].map(|pool| (pool.stats(), pool.deadline_stats()));
        assert_eq!(one, other);
    }

    fn every_metric_has_its_documented_name_and_a_description() {
        let scrape = run_and_scrape(&pool(), "described", 1);
        let named_after = |prefix| -> BTreeSet<_> {
            let lines = scrape.lines().filter_map(|line| line.strip_prefix(prefix));
            lines.filter_map(|line| Some(line.split_once(' ')?.0)).collect()
        };
        let documented = BTreeSet::from([
            "accepted_total",
            "refused_total",
            "ended_total",
            "queued",
            "running",
            "waiting_seconds",
            "running_seconds",
            "deadline_admitted_total",
            "deadline_jobs_total",
            "deadline_depth",
            "deadline_waiting_seconds",
        ]);
        let published = named_after("# TYPE shiftwork_");
        assert!(published.is_superset(&documented), "{published:?}");
        assert_eq!(named_after("# HELP shiftwork_"), published, "those described, and all");
    }
}

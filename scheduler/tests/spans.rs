//! The `tracing` feature.

use std::sync::mpsc;
use std::time::Duration;

use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{DelayQueue, Scheduler, TimerHandle};
use tracing::{Span, info_span};

fn span_name() -> Option<&'static str> {
    Span::current().metadata().map(|span| span.name())
}

#[test]
fn a_task_runs_in_the_span_that_it_was_submitted_in_and_no_other() {
    tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
    let scheduler = Scheduler::builder(DelayQueue::unbounded()).workers(1).build_running().unwrap();
    let timers = TimerHandle::new(scheduler.handle());
    let (seen, names) = mpsc::channel();
    let report = move || _ = seen.send(span_name());

    info_span!("plain").in_scope(|| timers.execute(report.clone())).unwrap();
    assert_eq!(names.recv(), Ok(Some("plain")));
    let joined = info_span!("joined").in_scope(|| timers.spawn(span_name)).unwrap();
    assert_eq!(joined.join(), Ok(Some("joined")));
    assert_eq!(timers.spawn(span_name).unwrap().join(), Ok(None));

    info_span!("beat").in_scope(|| timers.every(Duration::from_millis(1)).start(report)).unwrap();
    assert_eq!([names.recv(), names.recv()], [Ok(Some("beat")); 2]);
}

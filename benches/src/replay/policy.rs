//! The ways of queueing that a trace is run through.

use std::time::Duration;

use shiftwork_timed_queue::Late;

use super::trace::Job;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Policy {
    /// By arrival.
    Fifo,
    /// By arrival, refusing a job that finds this many waiting.
    FifoBounded(usize),
    /// By arrival, skipping a job whose deadline has passed.
    FifoExpire,
    /// By importance, and then by arrival.
    Priority,
    /// By deadline.
    Edf { late: Late, knows: Knows },
    /// By arrival, or newest first under overload.
    ControlledDelay { target: Duration, interval: Duration },
}

/// What a deadline queue is told about how long a job will run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Knows {
    Nothing,
    Class,
    Cost,
}

impl Knows {
    pub(super) fn class(self, job: &Job) -> u32 {
        if self == Self::Class { job.class } else { 0 }
    }
}

/// What the flags say about the policies. Times are the trace's own.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    /// How many jobs may wait under `fifo-bounded`.
    pub(super) bound: usize,
    /// The queueing delay that `codel` tolerates.
    pub(super) target: Duration,
    /// How long the queue may go without emptying before `codel` drops jobs.
    pub(super) interval: Duration,
}

impl Policy {
    /// Each policy with its name.
    pub(super) fn all(settings: Settings) -> Vec<(&'static str, Self)> {
        let Settings { bound, target, interval } = settings;
        let edf = |late, knows| Self::Edf { late, knows };
        vec![
            ("fifo", Self::Fifo),
            ("fifo-bounded", Self::FifoBounded(bound)),
            ("fifo-expire", Self::FifoExpire),
            ("priority", Self::Priority),
            ("edf", edf(Late::Run, Knows::Nothing)),
            ("edf-expire", edf(Late::DropExpired, Knows::Nothing)),
            ("edf-learned", edf(Late::DropHopeless, Knows::Nothing)),
            ("edf-hinted", edf(Late::DropHopeless, Knows::Cost)),
            ("edf-classes", edf(Late::DropHopeless, Knows::Class)),
            ("edf-triage", edf(Late::Triage, Knows::Class)),
            ("codel", Self::ControlledDelay { target, interval }),
        ]
    }
}

//! The ways of queueing that a trace is run through.

use shiftwork_timed_queue::Late;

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
    Edf { late: Late, hinted: bool },
}

impl Policy {
    /// Each policy with its name.
    pub(super) fn all(bound: usize) -> [(&'static str, Self); 8] {
        let edf = |late, hinted| Self::Edf { late, hinted };
        [
            ("fifo", Self::Fifo),
            ("fifo-bounded", Self::FifoBounded(bound)),
            ("fifo-expire", Self::FifoExpire),
            ("priority", Self::Priority),
            ("edf", edf(Late::Run, false)),
            ("edf-expire", edf(Late::DropExpired, false)),
            ("edf-learned", edf(Late::DropHopeless, false)),
            ("edf-hinted", edf(Late::DropHopeless, true)),
        ]
    }
}

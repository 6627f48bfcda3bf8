//! What was seen to happen to each task of a round, and whether that is allowed.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

/// Something that happens to a task. None may happen twice, unless it is [noted](EventLog::note).
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event {
    ToTopLayer,
    /// It has a delay, or is in a round that may lose work.
    MayBeDiscarded,
    Hooked,
    Accepted,
    Refused,
    /// A closure ran, or a future came to its last poll.
    Ran,
    /// A future had its first poll.
    Polled,
    PolledTwiceAtOnce,
    RanEarly,
    RanBesideAnother,
    ClosureDropped,
    HookSaidRan,
    HookSaidDidNotRun,
    Cancelled,
    /// A cancel found it started or ended. A future may still be dropped for it.
    CancelledLate,
    HandleSaidRan,
    HandleSaidCancelled,
    HandleSaidDiscarded,
    HandleSaidDeadlock,
    HandleSaidInterrupted,
    HandleWasWrong,
    /// A task joins it through a layer that the joiner has to itself.
    MayDeadlock,
    /// A task joins it in a round whose shutdowns may cancel the joiner's fiber.
    MayBeInterrupted,
}

/// The bit for an event that happened again.
const REPEATED: u32 = 1 << 31;

/// Everything here is relaxed, so as to lend the executors no ordering that they lack.
pub(crate) struct EventLog {
    tasks: Box<[AtomicU32]>,
    registered: AtomicUsize,
}

/// The events of one task.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TaskEvents(u32);

impl EventLog {
    pub(crate) fn new(tasks: usize) -> Self {
        Self {
            tasks: (0..tasks).map(|_| AtomicU32::new(0)).collect(),
            registered: AtomicUsize::new(0),
        }
    }

    /// The number of a new task, until the log is full.
    pub(crate) fn register(&self) -> Option<usize> {
        Some(self.registered.fetch_add(1, Ordering::Relaxed))
            .filter(|&task| task < self.tasks.len())
    }

    pub(crate) fn record(&self, task: usize, event: Event) {
        let bit = 1 << event as u32;
        if self.tasks[task].fetch_or(bit, Ordering::Relaxed) & bit != 0 {
            self.tasks[task].fetch_or(REPEATED, Ordering::Relaxed);
        }
    }

    /// Records an event that may happen again.
    pub(crate) fn note(&self, task: usize, event: Event) {
        self.tasks[task].fetch_or(1 << event as u32, Ordering::Relaxed);
    }

    pub(crate) fn tasks(&self) -> impl Iterator<Item = TaskEvents> {
        let registered = self.registered.load(Ordering::Relaxed);
        self.tasks.iter().take(registered).map(|events| TaskEvents(events.load(Ordering::Relaxed)))
    }
}

impl TaskEvents {
    pub(crate) fn has(self, event: Event) -> bool {
        self.0 & 1 << event as u32 != 0
    }

    /// The first rule that a task which has ended breaks.
    pub(crate) fn violation(self) -> Option<&'static str> {
        use Event::*;
        let has = |event| self.has(event);
        let (ran, hooks) = (has(Ran), [HookSaidRan, HookSaidDidNotRun].map(has));
        let may_be_cancelled = has(Cancelled) || (has(Polled) && has(CancelledLate) && !ran);
        let has_started = ran || has(Polled);
        let may_not_run = has(Refused) || may_be_cancelled || has(MayBeDiscarded);
        let rules = [
            (self.0 & REPEATED == 0, "something happened to it twice"),
            (has(ClosureDropped), "its closure was never dropped"),
            (ran || may_not_run, "it was lost"),
            (
                !has_started || !(has(Refused) || has(Cancelled)),
                "it ran though refused or cancelled",
            ),
            (!has(PolledTwiceAtOnce), "two threads polled it at once"),
            (!has(RanEarly), "it ran before its time"),
            (!has(RanBesideAnother), "it overlapped another task of a serial executor"),
            (!has(Hooked) || hooks == [ran, !ran], "its hook was not told how it ended"),
            (!has(HandleWasWrong), "its handle gave another value"),
            (!has(HandleSaidDeadlock) || has(MayDeadlock), "its handle made up a deadlock"),
            (!has(HandleSaidInterrupted) || has(MayBeInterrupted), "its join was interrupted"),
            (!has(HandleSaidRan) || ran, "its handle gave a result from nowhere"),
            (!has(HandleSaidCancelled) || may_be_cancelled, "its handle made up a cancel"),
            (!has(HandleSaidDiscarded) || !(ran || has(Cancelled)), "its handle made up a discard"),
        ];
        rules.into_iter().find_map(|(holds, violation)| (!holds).then_some(violation))
    }
}

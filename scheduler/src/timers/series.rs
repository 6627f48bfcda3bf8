//! A periodic task: a chain of timers, each set as the one before it ends. So runs never overlap.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::sync::Mutex;

use crate::core::{Admission, Stop};
use crate::panic::ignore_panic;
use crate::{
    Cause, DelayQueue, Due, Handle, JoinHandle, Outcome, Panic, Reason, Refused, Task, Wait,
};

pub(super) type Timers = DelayQueue<Task>;
pub(super) type Work = Box<dyn FnMut() -> ControlFlow<()> + Send>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Rules {
    pub(super) period: Duration,
    pub(super) schedule: Schedule,
    pub(super) stop_on_panic: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Schedule {
    SkipMissed,
    CatchUp,
    FixedDelay,
}

impl Rules {
    /// The time of the run after one that was `due`, and has ended `now`. `None` is never.
    fn next(self, due: Instant, now: Instant) -> Option<Instant> {
        let late = now.saturating_duration_since(due);
        match self.schedule {
            Schedule::CatchUp => due.checked_add(self.period),
            Schedule::FixedDelay => now.checked_add(self.period),
            Schedule::SkipMissed => {
                let past_grid = Duration::from_nanos_u128(late.as_nanos() % self.period.as_nanos());
                due.checked_add(late - past_grid)?.checked_add(self.period)
            }
        }
    }
}

pub(super) struct Series {
    timers: Handle<Timers>,
    key: u32,
    rules: Rules,
    state: Mutex<State>,
}

struct State {
    stopped: bool,
    /// The run that is queued or going on.
    run: Option<JoinHandle<()>>,
}

/// One run of a series. When it ends, it queues the next with the same closure.
struct Run {
    series: Arc<Series>,
    due: Option<Instant>,
    /// `None` once the closure has asked to stop.
    work: Arc<Mutex<Option<Work>>>,
}

impl Series {
    pub(super) fn start(
        timers: &Handle<Timers>,
        rules: Rules,
        first: Due,
        work: Work,
    ) -> Result<Arc<Self>, Refused<Task>> {
        let due = first.time(|| timers.queue().now());
        let registry = &timers.shared().periodic;
        let (series, listed) = registry.insert(|key| Self {
            timers: timers.clone(),
            key,
            rules,
            state: Mutex::new(State { stopped: false, run: None }),
        });
        let run = Run { series: Arc::clone(&series), due, work: Mutex::new(Some(work)).into() };
        let armed = Panic::catch(|| {
            if listed {
                run.arm(Admission::New(Wait::DEFAULT))
            } else {
                Err(Refused::new(run.task().0, Reason::Closed))
            }
        });
        match armed {
            Ok(Ok(())) => {}
            // The task that goes back to the caller runs the closure once.
            Ok(Err(_)) => drop(series.mark_stopped()),
            // The clock panicked, so the caller gets no handle to cancel it with.
            Err(_) => _ = series.cancel(),
        }
        registry.count_armed();
        timers.shared().check_idle();
        armed.unwrap_or_else(|panic| panic.resume()).map(|()| series)
    }

    /// Marks the series as stopped. If it was not yet, gives its run.
    fn mark_stopped(&self) -> Option<Option<JoinHandle<()>>> {
        let mut state = self.state.lock();
        let was_stopped = std::mem::replace(&mut state.stopped, true);
        let run = state.run.take();
        drop(state);
        (!was_stopped).then(|| {
            self.timers.shared().periodic.remove(self.key);
            run
        })
    }

    pub(super) fn cancel(&self) -> bool {
        self.mark_stopped().map(|run| run.map(|run| run.cancel())).is_some()
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.state.lock().stopped
    }
}

impl Stop for Series {
    fn stop(&self) {
        self.cancel();
    }
}

impl Run {
    fn task(self) -> (Task, JoinHandle<()>) {
        /// Lends the closure out of its slot, and puts it back even if it panics.
        struct Loan(Arc<Mutex<Option<Work>>>, Option<Work>);
        impl Drop for Loan {
            fn drop(&mut self) {
                *self.0.lock() = self.1.take();
            }
        }
        let slot = Arc::clone(&self.work);
        let (task, run) = Task::joinable(move || {
            let work = slot.lock().take();
            let mut loan = Loan(slot, work);
            if loan.1.as_mut().is_some_and(|work| work().is_break()) {
                loan.1 = None;
            }
        });
        (task.on_finish(|outcome| self.finish(outcome)), run)
    }

    /// Queues the run. Its handle is stored first, so that a cancel never misses it.
    fn arm(self, admission: Admission) -> Result<(), Refused<Task>> {
        let series = Arc::clone(&self.series);
        let due = self.due.map_or(Due::After(Duration::MAX), Due::At);
        let (task, run) = self.task();
        let mut state = series.state.lock();
        if state.stopped {
            drop(state);
            return Ok(());
        }
        let _previous = state.run.replace(run);
        drop(state);
        series.timers.submit_task(due, task, admission)
    }

    fn finish(mut self, outcome: &Outcome) {
        let series = Arc::clone(&self.series);
        let goes_on = match outcome {
            Outcome::Panicked(_) => !series.rules.stop_on_panic,
            Outcome::Cancelled | Outcome::Discarded(Reason::Closed | Reason::Shutdown) => false,
            Outcome::Completed | Outcome::Suspended | Outcome::Discarded(_) => true,
        };
        // A clock that panics leaves no time for the next run, so that stops the series too.
        if goes_on
            && !series.is_stopped()
            && self.work.lock().is_some()
            && let Ok(now) = Panic::catch(|| series.timers.queue().now())
        {
            self.due = self.due.and_then(|due| series.rules.next(due, now));
            if let Err(refused) = self.arm(Admission::Again(Cause::Forwarded)) {
                drop(series.mark_stopped());
                drop(refused);
            }
        } else {
            ignore_panic(|| drop(self));
            drop(series.mark_stopped());
        }
    }
}

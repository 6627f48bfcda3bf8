//! A periodic task: a chain of timers, each set as the one before it ends. So runs never overlap.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::sync::Mutex;

use super::ending::{Ended, Ending};
use crate::core::{Admission, Stop};
use crate::panic::ignore_panic;
use crate::{
    Cause, DelayQueue, Due, Executor, Handle, JoinError, JoinHandle, Outcome, Panic, Reason,
    Refused, Task, Wait,
};

pub(super) type Timers = DelayQueue<Task>;
/// It may go on with a delay of its own choice.
pub(super) type Work = Box<dyn FnMut() -> ControlFlow<(), Option<Duration>> + Send>;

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
    fn next(self, due: Instant, now: Instant, chosen: Option<Duration>) -> Option<Instant> {
        let late = now.saturating_duration_since(due);
        let delay = chosen.unwrap_or(self.period);
        match self.schedule {
            Schedule::CatchUp => due.checked_add(delay),
            Schedule::FixedDelay => now.checked_add(delay),
            Schedule::SkipMissed => {
                const SECOND: u128 = 1_000_000_000;
                // No more than `late`, so the seconds fit.
                let nanos = late.as_nanos() % self.period.as_nanos();
                let past_grid = Duration::new((nanos / SECOND) as u64, (nanos % SECOND) as u32);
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
    ending: Ending,
}

struct State {
    stopped: bool,
    /// The run that is queued or going on.
    run: Option<JoinHandle<()>>,
}

/// One run of a series. When it ends, it queues the next with the same closure.
struct Run {
    due: Option<Instant>,
    closure: Arc<Closure>,
}

/// What the runs of a series share. The last to let go of it drops the user's closure.
struct Closure {
    series: Arc<Series>,
    /// `None` during a run, and once the closure has asked to stop.
    work: Mutex<Option<Work>>,
    /// The delay that the latest run chose.
    delay: Mutex<Option<Duration>>,
}

impl Closure {
    fn call(&self) {
        /// Lends the closure out of its slot, and puts it back even if it panics.
        struct Loan<'a>(&'a Closure, Option<Work>);
        impl Drop for Loan<'_> {
            fn drop(&mut self) {
                *self.0.work.lock() = self.1.take();
            }
        }
        let mut loan = Loan(self, self.work.lock().take());
        self.series.ending.using_closure(|| match loan.1.as_mut().map(|work| work()) {
            Some(ControlFlow::Continue(None)) => {}
            Some(ControlFlow::Continue(delay)) => *self.delay.lock() = delay,
            _ => loan.1 = None,
        });
    }
}

impl Drop for Closure {
    fn drop(&mut self) {
        let (work, ending) = (self.work.lock().take(), &self.series.ending);
        ignore_panic(|| ending.using_closure(|| drop(work)));
        ending.note_closure_dropped();
    }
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
            ending: Ending::default(),
        });
        let (work, delay) = (Mutex::new(Some(work)), Mutex::new(None));
        let run = Run { due, closure: Closure { series: Arc::clone(&series), work, delay }.into() };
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
            Ok(Err(ref refused)) => series.mark_refused(refused),
            // The clock panicked, so the caller gets no handle to cancel it with.
            Err(_) => _ = series.cancel(),
        }
        registry.count_armed();
        timers.shared().check_idle();
        armed.unwrap_or_else(|panic| panic.resume()).map(|()| series)
    }

    /// Marks the series as stopped. If it was not yet, keeps `result` and gives its run.
    fn mark_stopped(&self, result: Ended) -> Option<Option<JoinHandle<()>>> {
        let mut state = self.state.lock();
        let was_stopped = std::mem::replace(&mut state.stopped, true);
        let run = state.run.take();
        drop(state);
        (!was_stopped).then(|| {
            self.timers.shared().periodic.remove(self.key);
            self.ending.note_stopped(result);
            run
        })
    }

    fn mark_refused(&self, refused: &Refused<Task>) {
        drop(self.mark_stopped(Err(JoinError::Discarded(refused.reason()))));
    }

    /// Stops the series and cancels its run, and says whether this call did.
    fn abort(&self, error: JoinError) -> bool {
        self.mark_stopped(Err(error)).map(|run| run.map(|run| run.cancel())).is_some()
    }

    pub(super) fn cancel(&self) -> bool {
        self.abort(JoinError::Cancelled)
    }

    /// Waits for the series to end. `None` if `deadline` comes first.
    pub(super) fn join(&self, deadline: Option<Instant>) -> Option<Ended> {
        if self.timers.is_blocked_by_caller() && !self.is_stopped() {
            return Some(Err(JoinError::Deadlock));
        }
        self.ending.wait(deadline)
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.state.lock().stopped
    }
}

impl Stop for Series {
    fn stop(&self) {
        self.abort(JoinError::Discarded(Reason::Shutdown));
    }
}

impl Run {
    fn task(self) -> (Task, JoinHandle<()>) {
        let closure = Arc::clone(&self.closure);
        let (task, run) = Task::joinable(move || closure.call());
        (task.on_finish(|outcome| self.finish(outcome)), run)
    }

    /// Queues the run. Its handle is stored first, so that a cancel never misses it.
    fn arm(self, admission: Admission) -> Result<(), Refused<Task>> {
        let series = Arc::clone(&self.closure.series);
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
        let series = Arc::clone(&self.closure.series);
        match self.time_to_go_on(outcome) {
            ControlFlow::Continue(now) => {
                let chosen = self.closure.delay.lock().take();
                self.due = self.due.and_then(|due| series.rules.next(due, now, chosen));
                if let Err(refused) = self.arm(Admission::Again(Cause::Forwarded)) {
                    series.mark_refused(&refused);
                }
            }
            ControlFlow::Break(result) => {
                drop(self);
                drop(series.mark_stopped(result));
            }
        }
    }

    /// The present time if the series goes on after `outcome`, and otherwise how it ends.
    fn time_to_go_on(&self, outcome: &Outcome) -> ControlFlow<Ended, Instant> {
        let series = &self.closure.series;
        ControlFlow::Break(match outcome {
            Outcome::Panicked(panic) if series.rules.stop_on_panic => {
                Err(JoinError::Panicked(panic.clone()))
            }
            Outcome::Cancelled => Err(JoinError::Cancelled),
            &Outcome::Discarded(reason @ (Reason::Closed | Reason::Shutdown)) => {
                Err(JoinError::Discarded(reason))
            }
            _ if series.is_stopped() || self.closure.work.lock().is_none() => Ok(()),
            // A clock that panics leaves no time for the next run, so that stops the series too.
            _ => match Panic::catch(|| series.timers.queue().now()) {
                Ok(now) => return ControlFlow::Continue(now),
                Err(panic) => Err(JoinError::Panicked(panic)),
            },
        })
    }
}

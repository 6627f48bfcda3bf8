//! The one worker loop, and what it does with each item.

use std::cell::Cell;
use std::num::NonZeroU64;

use shiftwork_sync_queue::internal::ParkHooks;

use super::Handle;
use super::metrics::WorkerMetrics;
use super::shared::Shared;
use crate::context::{self, Role};
use crate::task::panic::{catch, ignore_panic};
use crate::{Outcome, Queue, Reason, Task, Wait};

/// What running means.
pub(super) trait Logic<Q: Queue> {
    /// Counts `output` and ends it, or hands it on.
    fn handle(&mut self, shared: &Shared<Q>, tally: WorkerMetrics<'_>, output: Q::Output);

    /// The same for the item in `slot`, which it may do without moving it.
    #[inline(always)]
    fn handle_in_place(
        &mut self,
        shared: &Shared<Q>,
        tally: WorkerMetrics<'_>,
        slot: &mut Option<Q::Output>,
    ) {
        if let Some(output) = slot.take() {
            self.handle(shared, tally, output);
        }
    }
}

/// Runs each task.
pub(super) struct Run;

impl<Q: Queue<Output = Task>> Logic<Q> for Run {
    #[inline(always)]
    fn handle(&mut self, shared: &Shared<Q>, tally: WorkerMetrics<'_>, task: Task) {
        ForTasks(|task: Task| Some(task.run())).handle(shared, tally, task);
    }

    #[inline(always)]
    fn handle_in_place(
        &mut self,
        shared: &Shared<Q>,
        tally: WorkerMetrics<'_>,
        slot: &mut Option<Task>,
    ) {
        if slot.as_ref().is_some_and(Task::is_bare) {
            shared.count_taken(tally);
            shared.count_ended(tally, &Task::run_in_place(slot));
        } else if let Some(task) = slot.take() {
            self.handle(shared, tally, task);
        }
    }
}

/// Other logic of our own, which is for tasks. It gives no outcome for one that it has forwarded.
pub(super) struct ForTasks<F>(pub(super) F);

impl<Q: Queue<Output: AsRef<Task>>, F: FnMut(Q::Output) -> Option<Outcome>> Logic<Q>
    for ForTasks<F>
{
    #[inline(never)]
    fn handle(&mut self, shared: &Shared<Q>, tally: WorkerMetrics<'_>, output: Q::Output) {
        let task = output.as_ref();
        if task.detach() {
            shared.process(tally, task.stamp().map(Timing::Since), || self.0(output));
        }
    }
}

/// A user's logic, which is for items of any type.
pub(super) struct Custom<F>(pub(super) F);

impl<Q: Queue, F: FnMut(Q::Output) -> R, R: Into<Outcome>> Logic<Q> for Custom<F> {
    #[inline]
    fn handle(&mut self, shared: &Shared<Q>, tally: WorkerMetrics<'_>, output: Q::Output) {
        let timing = match shared.tasks.get().map(|access| (access.in_output)(&output)) {
            None => shared.ledger.is_timed(tally.taken()).then_some(Timing::RunOnly),
            Some(task) if task.detach() => task.stamp().map(Timing::Since),
            // The logic may owe its discipline something for every pop, so it gets tombstones too.
            Some(_) => return ignore_panic(|| drop(self.0(output))),
        };
        shared.process(tally, timing, || {
            Some(catch(|| self.0(output).into()).unwrap_or_else(Outcome::Panicked))
        });
    }
}

#[derive(Clone, Copy)]
pub(super) enum Timing {
    Since(NonZeroU64),
    RunOnly,
}

impl<Q: Queue> Shared<Q> {
    /// Counts an item as taken, has `run` deal with it, and counts its end if `run` knows that.
    #[inline]
    pub(super) fn process(
        &self,
        tally: WorkerMetrics<'_>,
        timing: Option<Timing>,
        run: impl FnOnce() -> Option<Outcome>,
    ) {
        self.count_taken(tally);
        let start = timing.map(|timing| (timing, self.ledger.now()));
        let outcome = run();
        if let Some((timing, start)) = start {
            let waiting = match timing {
                Timing::Since(ready) => Some(start.saturating_sub(ready.get())),
                Timing::RunOnly => None,
            };
            let ran = outcome.as_ref().is_some_and(Outcome::ran);
            tally.record(waiting, ran.then(|| self.ledger.now() - start));
        }
        if let Some(outcome) = outcome {
            self.count_ended(tally, &outcome);
        }
    }

    /// Serves the queue until it is closed and empty. The caller counts as awake before and after.
    pub(super) fn work(&self, seat: usize, logic: &mut impl Logic<Q>) {
        let tally = self.ledger.tally(Some(seat));
        let rest = Resting { shared: self, asleep: Cell::new(false) };
        let mut serve = || {
            loop {
                let mut slot = self.queue.serve_quickly();
                if slot.is_none() {
                    slot = self.queue.serve(&rest);
                    if slot.is_none() {
                        return;
                    }
                }
                logic.handle_in_place(self, tally, &mut slot);
            }
        };
        context::enter(&self.life, Role::Seat(seat), || {
            // Tasks do not unwind. This is for a key, a discipline or a clock that does.
            while let Err(panic) = catch(&mut serve) {
                rest.end();
                self.report(&panic);
            }
        });
    }
}

struct Resting<'a, Q: Queue> {
    shared: &'a Shared<Q>,
    asleep: Cell<bool>,
}

impl<Q: Queue> ParkHooks for Resting<'_, Q> {
    fn begin(&self) {
        if !self.asleep.replace(true) {
            self.shared.rest();
        }
    }

    fn end(&self) {
        if self.asleep.replace(false) {
            self.shared.life.wake();
        }
    }
}

/// For executors with no threads of their own.
impl<Q: Queue<Item = Task, Output = Task>> Handle<Q> {
    /// Runs at most `max` queued tasks on the calling thread, and says how many it took. No two
    /// threads may be in the same `seat` at once; any number may be in none.
    #[doc(hidden)]
    pub fn run_queued(&self, seat: Option<usize>, max: usize) -> usize {
        let shared = self.shared();
        let tally = shared.ledger.tally(seat);
        let mut ran = 0;
        shared.life.wake();
        context::enter(&shared.life, seat.map_or(Role::Guest, Role::Seat), || {
            while ran < max {
                let mut slot = shared.queue.take(Wait::NONE).ok();
                match &slot {
                    None => return,
                    Some(task) if task.detach() => ran += 1,
                    Some(_) => continue,
                }
                Run.handle_in_place(shared, tally, &mut slot);
            }
        });
        shared.rest();
        ran
    }

    /// Discards every queued task.
    #[doc(hidden)]
    pub fn discard_queued(&self, reason: Reason) {
        let shared = self.shared();
        shared.life.wake();
        shared.as_guest(|| {
            shared.drain(reason).into_iter().for_each(|task| drop(task.discard(reason)));
        });
        shared.rest();
    }
}

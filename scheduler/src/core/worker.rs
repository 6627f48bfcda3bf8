//! The one worker loop, and what it does with each item.

use std::num::NonZeroU64;

use shiftwork_sync_queue::internal::wait_until;

use super::handle::Handle;
use super::metrics::WorkerMetrics;
use super::parking::Parking;
use super::shared::Shared;
use crate::context::{self, Role};
use crate::panic::ignore_panic;
use crate::span::{Span, SuspendedSpans};
use crate::{Outcome, Panic, ParkHooks, Queue, Reason, Runnable, Task, Wait, join};

#[derive(Clone, Copy)]
pub(super) enum Timing {
    Since(NonZeroU64),
    RunOnly,
}

impl<Q: Queue> Shared<Q> {
    /// Gives `logic` each item, in a slot to take it from, until the queue is closed and empty or
    /// the worker leaves. Says whether it left. The caller counts as awake before and after.
    #[inline(always)]
    pub(super) fn work(
        &self,
        index: usize,
        mut logic: impl FnMut(WorkerMetrics<'_>, &mut Option<Q::Output>),
    ) -> bool {
        let counters = self.metrics.of(Some(index));
        let hooks = Parking::new(self, counters);
        let mut serve = || {
            loop {
                let mut slot = match self.queue.backend() {
                    Some(backend) if !self.size.is_changing() => backend.take_local(index),
                    _ => None,
                };
                if slot.is_none() {
                    slot = match self.size.is_changing() {
                        true => self.next_or_leave(index, &hooks),
                        false => self.next(index, &hooks),
                    };
                    // The size was changed during the wait, which was cut short for that.
                    if slot.is_none() && hooks.deadline.take().is_some() {
                        continue;
                    } else if slot.is_none() {
                        return;
                    }
                }
                logic(counters, &mut slot);
            }
        };
        context::enter(&self.lifecycle, Role::Worker(index), || {
            // Tasks do not unwind. This is for a key, a discipline or a clock that does.
            while let Err(panic) = Panic::catch(&mut serve) {
                hooks.end();
                self.report(&panic);
            }
        });
        hooks.has_left.get()
    }

    #[inline]
    pub(super) fn next(&self, index: usize, hooks: &dyn ParkHooks) -> Option<Q::Output> {
        match self.queue.backend() {
            Some(backend) => backend.next(index, hooks),
            None => self.take(Wait::NONE).or_else(|| {
                hooks.begin();
                let output = self.take(hooks.deadline().map_or(Wait::DEFAULT, wait_until));
                hooks.end();
                output
            }),
        }
    }

    /// Takes an item as any consumer would.
    #[inline]
    fn take(&self, wait: Wait) -> Option<Q::Output> {
        match self.queue.backend() {
            Some(_) => self.queue.take(wait).ok(),
            None => self.observed(|| self.queue.take(wait).ok()),
        }
    }

    /// Counts an item as taken, calls `run` to deal with it, and counts its end if `run` knows that.
    #[inline]
    pub(super) fn process(
        &self,
        counters: WorkerMetrics<'_>,
        timing: Option<Timing>,
        run: impl FnOnce() -> Option<Outcome>,
    ) {
        self.count_taken(counters);
        let start = timing.map(|timing| (timing, self.metrics.now()));
        let outcome = run();
        if let Some((timing, start)) = start {
            let waiting = match timing {
                Timing::Since(ready) => Some(start.saturating_sub(ready.get())),
                Timing::RunOnly => None,
            };
            let ran = outcome.as_ref().is_some_and(Outcome::ran);
            counters.record(waiting, ran.then(|| self.metrics.now() - start));
        }
        if let Some(outcome) = outcome {
            self.count_ended(counters, &outcome);
        }
    }

    /// Gives an item of any type to a user's logic.
    #[inline]
    pub(super) fn run_logic<R: Into<Outcome>>(
        &self,
        counters: WorkerMetrics<'_>,
        output: Q::Output,
        logic: &mut impl FnMut(Q::Output) -> R,
    ) {
        let timing = match self.tasks.get().map(|access| (access.in_output)(&output)) {
            None => self.metrics.is_timed(counters.taken()).then_some(Timing::RunOnly),
            Some(task)
                if task.detach() && !self.is_own_step(task) && !self.adopt(counters, task) =>
            {
                task.stamp().map(Timing::Since)
            }
            // A future counts its own end. The logic may owe its discipline something for every pop,
            // so it gets tombstones too.
            Some(_) => return ignore_panic(|| drop(logic(output))),
        };
        self.process(counters, timing, || {
            Some(Panic::catch(|| logic(output).into()).unwrap_or_else(Outcome::Panicked))
        });
    }
}

impl<Q: Queue<Output: Runnable>> Shared<Q> {
    /// Runs and counts the task in `slot`. False if it was a tombstone.
    #[inline(always)]
    pub(super) fn run_task(
        &self,
        counters: WorkerMetrics<'_>,
        slot: &mut Option<Q::Output>,
    ) -> bool {
        if !slot.as_ref().is_some_and(|output| output.as_ref().needs_only_running()) {
            return slot.take().is_some_and(|output| self.run_instrumented(counters, output));
        }
        self.count_taken(counters);
        self.count_ended(counters, &Runnable::take_and_run(slot));
        true
    }

    #[inline(never)]
    fn run_instrumented(&self, counters: WorkerMetrics<'_>, output: Q::Output) -> bool {
        let task = output.as_ref();
        if self.is_own_step(task) {
            self.run_step(output);
        } else if !task.detach() {
            return false;
        } else if task.homeless_future().is_some() {
            self.start_future(counters, output);
        } else {
            self.process(counters, task.stamp().map(Timing::Since), || Some(output.run()));
        }
        true
    }

    /// As [`Handle::run_queued`], waiting for each task as `wait` allows.
    pub(super) fn run_queued(&self, max: usize, wait: Wait) -> usize {
        let awake = Awake::new(self, self.is_borrowing.then(|| self.workers.acquire()).flatten());
        let counters = self.metrics.of(awake.worker);
        context::enter(&self.lifecycle, awake.worker.map_or(Role::Guest, Role::Worker), || {
            let _spans = Span::is_running().then(|| SuspendedSpans::above(None));
            let take_local = || self.queue.backend()?.take_local(awake.worker?);
            let mut ran = 0;
            while ran < max
                && !self.is_full_of_futures()
                && let slot @ Some(_) = &mut take_local().or_else(|| self.take(wait))
            {
                ran += usize::from(self.run_task(counters, slot));
            }
            ran
        })
    }
}

/// Counts a thread that is not the executor's own as awake, and holds its worker's slot if it has one.
pub(super) struct Awake<'a, Q: Queue> {
    shared: &'a Shared<Q>,
    worker: Option<usize>,
}

impl<'a, Q: Queue> Awake<'a, Q> {
    pub(super) fn new(shared: &'a Shared<Q>, worker: Option<usize>) -> Self {
        shared.lifecycle.wake();
        shared.queue.backend().zip(worker).inspect(|(backend, index)| backend.start_worker(*index));
        Self { shared, worker }
    }
}

impl<Q: Queue> Drop for Awake<'_, Q> {
    fn drop(&mut self) {
        if let Some(index) = self.worker {
            self.shared.release_worker(index);
        }
        ignore_panic(|| self.shared.sleep());
    }
}

impl<Q: Queue> Shared<Q> {
    /// Gives up the calling thread's slot.
    pub(super) fn release_worker(&self, index: usize) {
        ignore_panic(|| _ = self.queue.backend().inspect(|backend| backend.stop_worker(index)));
        self.workers.release(index);
    }
}

impl<Q: Queue<Item = Task, Output: Runnable>> Handle<Q> {
    /// Runs at most `max` tasks that are ready on the calling thread, and says how many it ran. It
    /// is how an executor with no threads gets its work done.
    ///
    /// Each poll of a future is one of them. In a hosted executor a future keeps a worker's slot until
    /// it ends, and nothing starts while futures have them all.
    ///
    /// [`build_threadless`](crate::SchedulerBuilder::build_threadless) has an example.
    pub fn run_queued(&self, max: usize) -> usize {
        self.shared().run_queued(max, Wait::NONE)
    }

    /// Calls `f` on the calling thread, as work that one of the workers is waiting for.
    ///
    /// So nothing in `f` waits for that worker. It is treated as a task is: a submit does not wait
    /// for room and is accepted during a graceful shutdown, a shutdown does not block, `wait_idle`
    /// panics, and a join follows [`OnJoin`](crate::OnJoin). It is not counted in the stats.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, OnJoin, Scheduler, Task};
    ///
    /// let builder = Scheduler::builder(FifoQueue::<Task>::unbounded());
    /// let pool = builder.workers(1).on_join(OnJoin::Help).build_running()?;
    /// let (reply, replies) = std::sync::mpsc::channel();
    /// let waiting = pool.spawn(move || replies.recv())?;
    /// let child = pool.spawn(|| 7)?;
    /// reply.send(pool.run_as_helper(|| child.join())?)?;
    /// assert_eq!(waiting.join(), Ok(Ok(7)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn run_as_helper<R>(&self, f: impl FnOnce() -> R) -> R {
        let shared = self.shared();
        if shared.worker().is_some() {
            return f();
        }
        let _awake = Awake::new(shared, None);
        context::enter(&shared.lifecycle, Role::Helper, f)
    }

    /// Discards every queued task, and tells its handle `reason`. The executor stays open.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, JoinError, Reason, Scheduler, Task};
    ///
    /// let executor = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_threadless()?;
    /// let queued = executor.spawn(|| ())?;
    /// executor.discard_queued(Reason::Shed);
    /// assert_eq!(queued.join(), Err(JoinError::Discarded(Reason::Shed)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn discard_queued(&self, reason: Reason) {
        let shared = self.shared();
        let _awake = Awake::new(shared, None);
        shared.as_guest(|| {
            let tasks = shared.drain(reason, join::Cell::detach_to_discard);
            tasks.into_iter().for_each(|task| drop(task.discard(reason)));
        });
    }
}

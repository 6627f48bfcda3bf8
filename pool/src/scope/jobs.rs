//! The closures of one scope.
//!
//! The executor never sees a borrowing closure. The scope keeps each as a numbered *job*, and
//! submits a `'static` *stub*, which runs the oldest job that is left. The first to take a job runs
//! it: a stub, somebody who joins it, or the scope's owner once the body has returned. So whatever
//! the executor does with a stub, no job is lost or outlives the scope.
//!
//! Whoever takes a job and leaves more stubs than jobs cancels the newest stub, which frees its room
//! in the executor. A stub belongs to no job, so one that was accepted makes up for one that was not.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use shiftwork_scheduler::internal::sync::{AtomicU64, Ordering};

use crate::wait::Watched;
use crate::{Executor, JoinHandle, Panic, Task, Wait};

pub(super) type Job<'scope> = Box<dyn FnOnce() + Send + 'scope>;

#[derive(Default)]
pub(super) struct Jobs {
    state: Watched<State>,
    /// Gives jobs and panics their numbers. Relaxed: it publishes nothing.
    numbers: AtomicU64,
}

#[derive(Default)]
struct State {
    queued: BTreeMap<u64, Job<'static>>,
    /// Those that may yet run. Never more than there are queued jobs.
    stubs: BTreeMap<u64, JoinHandle<()>>,
    /// The jobs that have not ended, queued or not.
    unfinished: usize,
    /// Those that no handle has given out, oldest first.
    panics: BTreeMap<u64, Panic>,
}

/// The closure of a stub. One that is refused or discarded strikes itself off as it is dropped.
struct Stub {
    jobs: Arc<Jobs>,
    /// `None` once it has run.
    number: Option<u64>,
}

impl Stub {
    fn run(mut self) {
        let job = self.jobs.state.with(|state| {
            // If it is not listed, a cancel is on its way, and the other stubs are enough.
            state.stubs.remove(&self.number.take()?)?;
            state.queued.pop_first()
        });
        if let Some((_, job)) = job {
            self.jobs.finish(job);
        }
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        if let Some(number) = self.number {
            drop(self.jobs.state.with(|state| state.stubs.remove(&number)));
        }
    }
}

impl Jobs {
    /// Keeps a job, submits its stub, and gives its number.
    pub(super) fn submit(self: &Arc<Self>, job: Job<'static>, executor: &dyn Executor) -> u64 {
        let number = self.numbers.fetch_add(1, Ordering::Relaxed);
        let stub = Stub { jobs: Arc::clone(self), number: Some(number) };
        let (stub, handle) = Task::with_handle(move || stub.run());
        self.state.update(|state| {
            state.queued.insert(number, job);
            state.stubs.insert(number, handle);
            state.unfinished += 1;
        });
        // If the stub is refused, the job waits for the others who may take it.
        drop(executor.submit(stub, Wait::NONE));
        number
    }

    /// Runs a job on the calling thread, and says whether it was still queued.
    pub(super) fn run(&self, number: u64) -> bool {
        self.take(number).map(|job| self.finish(job)).is_some()
    }

    /// Drops a job, if it is still queued.
    pub(super) fn cancel(&self, number: u64) {
        if let Some(job) = self.take(number) {
            self.finish(|| drop(job));
        }
    }

    fn take(&self, number: u64) -> Option<Job<'static>> {
        let (job, spare) = self.state.with(|state| {
            let job = state.queued.remove(&number)?;
            let has_spare = state.stubs.len() > state.queued.len();
            Some((job, has_spare.then(|| state.stubs.pop_last()).flatten()))
        })?;
        spare.inspect(|(_, stub)| _ = stub.cancel());
        Some(job)
    }

    /// Ends a job that has been taken. Nothing that it borrowed is used once `end` has returned.
    fn finish(&self, end: impl FnOnce()) {
        if let Err(panic) = Panic::catch(end) {
            self.keep_panic(panic);
        }
        self.state.update(|state| state.unfinished -= 1);
    }

    /// Runs the jobs that are queued, until all have ended. Gives the first panic that is left.
    pub(super) fn finish_all(&self, suspend: bool) -> Option<Panic> {
        let oldest = |state: &mut State| match state.queued.first_key_value() {
            Some((&number, _)) => Some(Some(number)),
            None => (state.unfinished == 0).then_some(None),
        };
        while let Some(number) = self.state.wait(suspend, oldest) {
            self.run(number);
        }
        self.state.with(|state| mem::take(&mut state.panics)).into_values().next()
    }

    /// Keeps a panic for the scope to raise, and gives its number.
    pub(super) fn keep_panic(&self, panic: Panic) -> u64 {
        let number = self.numbers.fetch_add(1, Ordering::Relaxed);
        self.state.with(|state| state.panics.insert(number, panic));
        number
    }

    pub(super) fn take_panic(&self, number: u64) -> Panic {
        self.state.with(|state| state.panics.remove(&number)).expect("a panic has one handle")
    }

    pub(super) fn queued(&self) -> usize {
        self.state.with(|state| state.queued.len())
    }
}

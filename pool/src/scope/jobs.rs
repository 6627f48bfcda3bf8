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

use shiftwork_scheduler::internal::sync::{AtomicU64, AtomicUsize, Ordering};

use super::numbered::Numbered;
use crate::wait::Watched;
use crate::{Executor, JoinHandle, Panic, Task, Wait};

pub(super) type Job<'scope> = Box<dyn FnOnce() + Send + 'scope>;

pub(super) struct Jobs {
    state: Watched<State>,
    /// The jobs that have not ended, queued or not, and the body. Whoever makes it zero then takes
    /// the lock, under which the owner reads it before it sleeps.
    unfinished: AtomicUsize,
    /// Gives jobs and panics their numbers. Relaxed: it publishes nothing.
    numbers: AtomicU64,
}

#[derive(Default)]
struct State {
    queued: Numbered<Job<'static>>,
    /// Those that may yet run. Never more than there are queued jobs.
    stubs: Numbered<JoinHandle<()>>,
    /// Those that no handle has given out, oldest first.
    panics: BTreeMap<u64, Panic>,
}

/// A job that has left the queue, and a stub that is no longer needed.
struct Taken(Job<'static>, Option<JoinHandle<()>>);

impl State {
    /// Takes a job for somebody other than a stub.
    fn take(
        &mut self,
        pick: impl FnOnce(&mut Numbered<Job<'static>>) -> Option<Job<'static>>,
    ) -> Option<Taken> {
        let job = pick(&mut self.queued)?;
        let has_spare = self.stubs.len() > self.queued.len();
        Some(Taken(job, has_spare.then(|| self.stubs.pop_newest()).flatten()))
    }
}

impl Taken {
    fn cancel_stub(self) -> Job<'static> {
        self.1.inspect(|stub| _ = stub.cancel());
        self.0
    }
}

/// The closure of a stub. One that is refused or discarded strikes itself off as it is dropped.
struct Stub {
    jobs: Arc<Jobs>,
    /// `None` once it has run.
    number: Option<u64>,
}

impl Stub {
    fn run(mut self) {
        let taken = self.jobs.state.with(|state| {
            // If it is not listed, a cancel is on its way, and the other stubs are enough.
            state
                .stubs
                .remove(self.number.take()?)
                .and_then(|own| Some((own, state.queued.pop_oldest()?)))
        });
        if let Some((_own, job)) = taken {
            self.jobs.finish(job);
        }
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        if let Some(number) = self.number {
            drop(self.jobs.state.with(|state| state.stubs.remove(number)));
        }
    }
}

impl Jobs {
    pub(super) fn new() -> Self {
        Self {
            state: Watched::default(),
            unfinished: AtomicUsize::new(1),
            numbers: AtomicU64::new(0),
        }
    }

    /// Keeps a job, submits its stub, and gives its number.
    pub(super) fn submit(self: &Arc<Self>, job: Job<'static>, executor: &dyn Executor) -> u64 {
        let number = self.numbers.fetch_add(1, Ordering::Relaxed);
        let stub = Stub { jobs: Arc::clone(self), number: Some(number) };
        let (stub, handle) = Task::with_handle(move || stub.run());
        // Relaxed: the caller is the body or a job, so the count is above zero and stays there.
        self.unfinished.fetch_add(1, Ordering::Relaxed);
        self.state.update(|state| {
            state.queued.insert(number, job);
            state.stubs.insert(number, handle);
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
        self.state.with(|state| state.take(|queued| queued.remove(number))).map(Taken::cancel_stub)
    }

    /// Ends a job that has been taken. Nothing that it borrowed is used once `end` has returned.
    fn finish(&self, end: impl FnOnce()) {
        if let Err(panic) = Panic::catch(end) {
            self.keep_panic(panic);
        }
        // Release: pairs with the acquire in `finish_all`.
        if self.unfinished.fetch_sub(1, Ordering::Release) == 1 {
            self.state.update(|_| ());
        }
    }

    /// Follows the body. Runs the jobs that are queued, until all have ended. Gives the first panic that is left.
    pub(super) fn finish_all(&self, suspend: bool) -> Option<Panic> {
        self.unfinished.fetch_sub(1, Ordering::Relaxed);
        let oldest = |state: &mut State| match state.take(Numbered::pop_oldest) {
            None => (self.unfinished.load(Ordering::Acquire) == 0).then_some(None),
            taken => Some(taken),
        };
        while let Some(taken) = self.state.wait(suspend, oldest) {
            self.finish(taken.cancel_stub());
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

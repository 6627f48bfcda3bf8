//! How an executor is the [home](crate::join::Home) of a future.
//!
//! The first poll is submitted, bounded and counted like any task. The steps after it are not: they
//! pass the bound and a graceful shutdown, and the future counts as running until it ends.
//!
//! An executor with a host sends its steps straight there. Its queue has had its say, and a future
//! that holds a place in flight, or a serial executor's only slot, must not wait for another.

use std::num::NonZeroU64;
use std::ptr;
use std::sync::Weak;
use std::time::Instant;

use super::handle::Handle;
use super::metrics::WorkerMetrics;
use super::shared::{Shared, SharedRef};
use super::suspended::Entry;
use super::worker::Timing;
use crate::context::{self, Role};
use crate::join::{Abort, FutureCell, Home, HomeRef, Stay, Terms};
use crate::layer::Layer;
use crate::panic::ignore_panic;
use crate::{Cause, Clock, Outcome, Panic, Queue, Reason, Runnable, Task, Wait};

impl<Q: Queue> Shared<Q> {
    /// A future's clone of its executor keeps this address from being used again.
    #[inline]
    fn id(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    /// Whether `task` is a step of one of this executor's futures, and so is not counted.
    #[inline]
    pub(super) fn is_own_step(&self, task: &Task) -> bool {
        task.step().is_some_and(|future| future.home_id() == Some(self.id()))
    }

    /// Notes on a future when it was submitted, which is now unless `since` says otherwise, and gives
    /// the key that it keeps from now on.
    pub(super) fn set_terms(
        &self,
        future: &FutureCell,
        key: Q::Key,
        since: Option<Instant>,
    ) -> Q::Key {
        let Some(backend) = self.queue.backend() else { return key };
        let now =
            || backend.resume_key(&key).map(|_| since.unwrap_or_else(|| backend.clock().now()));
        let Some(since) = self.catch_and_report(now) else { return key };
        let key = backend.key_as_of(key, since);
        let expiry = self.catch_and_report(|| backend.expiry(&key));
        future.set_terms(Terms { executor: self.id(), since, expiry });
        key
    }

    /// Whether what the queue gave with a future, such as a place in flight, lasts until its end.
    /// If the queue cannot tell a step from a new item, each poll has its own.
    #[inline]
    pub(super) fn keeps_place(&self, future: &FutureCell) -> bool {
        future.terms(self.id()).is_some()
    }

    /// Counts a future that has left the queue as taken, and leaves its end to be counted when it
    /// comes. False, with nothing counted, if `task` is no future or has a home.
    #[inline]
    pub(super) fn adopt(&self, counters: WorkerMetrics<'_>, task: &Task) -> bool {
        let (Some(future), Some(access)) = (task.homeless_future(), self.tasks.get()) else {
            return false;
        };
        let start = task.stamp().and_then(|_| NonZeroU64::new(self.metrics.now()));
        // First, since a cancel may count its end as soon as it has a home.
        self.process(counters, task.stamp().map(Timing::Since), || None);
        if !future.adopt(self.id(), (access.as_home)(self), start) {
            self.count_ended(counters, &Outcome::Cancelled);
        }
        true
    }

    /// Whether a hosted executor's slots are all taken by futures.
    #[inline]
    pub(super) fn is_full_of_futures(&self) -> bool {
        self.is_hosted() && self.suspended.len() >= self.workers.count()
    }

    /// Whether `expiry` has come.
    pub(super) fn has_expired(&self, expiry: Option<Instant>) -> bool {
        expiry.zip(self.queue.backend()).is_some_and(|(time, backend)| {
            Panic::catch(|| backend.clock().now()).is_ok_and(|now| now >= time)
        })
    }

    /// Drops every future that has started. The executor has closed.
    pub(super) fn abort_futures(&self) {
        for entry in self.suspended.take_all() {
            entry.future.revoke(Abort::Discarded(Reason::Shutdown));
            ignore_panic(|| drop(entry));
        }
    }

    /// Leaves a step of a closed executor unrun. The shutdown drops its future, which a waker should
    /// not: it may be called under a lock that the future's destructor takes.
    fn dismiss(&self, step: Task, reason: Reason) {
        if self.lifecycle.is_closed() { step.dismiss() } else { drop(step.discard(reason)) }
    }
}

impl<Q: Queue + Send + Sync + 'static> Shared<Q> {
    /// A reference that, on a worker, no other worker counts.
    #[inline]
    pub(super) fn as_home(&self) -> HomeRef {
        match self.worker().and_then(|index| self.local_refs[index].get()).and_then(Weak::upgrade) {
            Some(local) => local,
            None => self.to_arc(),
        }
    }
}

impl<Q: Queue<Output: Runnable>> Shared<Q> {
    /// Gives a future its first poll. It has left the queue, and has no home.
    #[inline]
    pub(super) fn start_future(&self, counters: WorkerMetrics<'_>, output: Q::Output) {
        if output.as_ref().homeless_future().is_some_and(|future| self.keeps_place(future)) {
            let task = output.into_task();
            self.adopt(counters, &task);
            task.run();
        } else {
            self.adopt(counters, output.as_ref());
            output.run();
        }
    }

    #[inline]
    pub(super) fn run_step(&self, output: Q::Output) {
        if self.has_expired(output.expiry()) {
            output.into_task().discard(Reason::TooLate);
        } else {
            output.run();
        }
    }
}

impl<Q: Queue<Output: Runnable> + Send + Sync + 'static> Handle<Q> {
    /// Makes a future, or a step of one, ready to be handed on. It has left the queue.
    pub(super) fn prepare_poll(&self, counters: WorkerMetrics<'_>, output: Q::Output) -> Task {
        let (shared, expiry) = (self.shared(), output.expiry());
        let future = output.as_ref().homeless_future().cloned();
        let task = if future.as_ref().is_some_and(|future| shared.keeps_place(future)) {
            let task = output.into_task();
            shared.adopt(counters, &task);
            task
        } else {
            shared.adopt(counters, output.as_ref());
            output.into_task()
        };
        // Now, so that its deadline holds while it waits in the host's queue.
        ignore_panic(|| future.into_iter().for_each(|future| shared.list(&future)));
        task.wrap(Polling::new(self, expiry))
    }
}

impl<Q: Queue<Item = Task> + Send + Sync + 'static> Handle<Q> {
    /// Queues one of the executor's own steps.
    #[inline(never)]
    pub(super) fn submit_step(&self, key: Q::Key, step: Task, cause: Cause) {
        self.offer_step(key, step, cause);
        if self.shared().size.is_elastic() {
            self.shared().grow_if_needed();
        }
    }

    #[inline(always)]
    fn offer_step(&self, mut key: Q::Key, mut step: Task, cause: Cause) {
        let shared = self.shared();
        let terms = || step.step()?.terms(shared.id());
        if shared.lifecycle.is_closed() {
            return step.dismiss();
        }
        if shared.host.is_some() {
            let polling = Polling::new(self, terms().and_then(|terms| terms.expiry));
            return shared.send_to_host(step.wrap(polling), cause);
        }
        let worker = shared.worker();
        let offered = match shared.queue.backend() {
            Some(backend) => {
                if backend.resume_key(&key).is_some() {
                    key = terms()
                        .into_iter()
                        .fold(key, |key, terms| backend.key_as_of(key, terms.since));
                    key = backend.resume_key(&key).unwrap_or(key);
                }
                if let (Some(index), Cause::Resumed) = (worker, cause) {
                    match backend.offer_local(index, &key, step) {
                        Ok(()) => return,
                        Err(back) => step = back,
                    }
                }
                shared.queue.offer(key, step, Wait::ADMITTED)
            }
            // Its workers take an item before they count themselves awake, and no count shows a step.
            None => {
                let step = step.wrap(Polling::new(self, None));
                shared.observed(|| shared.queue.offer(key, step, Wait::ADMITTED))
            }
        };
        if let Err(refused) = offered {
            let reason = refused.reason();
            shared.dismiss(refused.into_inner(), reason);
        }
        // With no workers, it is a shutdown that waits to run the step.
        if shared.workers.count() == 0 {
            shared.check_idle();
        }
    }
}

/// Counts a poll that has left its home's queue, or passed it by, as awake and as the home's own.
struct Polling<Q: Queue> {
    home: Handle<Q>,
    expiry: Option<Instant>,
}

impl<Q: Queue> Polling<Q> {
    fn new(home: &Handle<Q>, expiry: Option<Instant>) -> Self {
        home.shared().lifecycle.wake();
        Self { home: home.clone(), expiry }
    }
}

impl<Q: Queue + Send + Sync + 'static> Layer for Polling<Q> {
    fn around(&mut self, end: &mut dyn FnMut() -> Outcome) -> Outcome {
        self.home.shared().as_own(end)
    }

    fn veto(&mut self) -> Option<Reason> {
        self.home.shared().has_expired(self.expiry).then_some(Reason::TooLate)
    }
}

impl<Q: Queue> Drop for Polling<Q> {
    fn drop(&mut self) {
        // This may read a user's clock, and a task's end must not unwind.
        ignore_panic(|| self.home.shared().sleep());
    }
}

impl<Q: Queue> Shared<Q> {
    /// Calls `f` as one of the executor's futures, which in a hosted executor holds a slot.
    #[inline]
    fn as_own<R>(&self, f: impl FnOnce() -> R) -> R {
        match self.role() {
            Some(_) => f(),
            None if self.is_hosted() => context::enter(&self.lifecycle, Role::Helper, f),
            None => self.as_guest(f),
        }
    }
}

impl<Q: Queue + Send + Sync + 'static> Home for Shared<Q> {
    fn list(&self, future: &FutureCell) {
        // Made and, if need be, dropped outside the cell's lock.
        let mut entry = Some(Entry { future: future.clone(), _host: self.host() });
        let insert = || {
            let entry = entry.take().expect("it is listed once");
            self.suspended.insert(self.worker(), self.workers.count(), entry)
        };
        if !future.set_entry(insert) {
            return;
        }
        if self.lifecycle.is_closed() {
            future.revoke(Abort::Discarded(Reason::Shutdown));
        } else if let Some(time) = future.terms(self.id()).and_then(|terms| terms.expiry)
            && let Some(alarm) = self.expire_forwarded_at(time, (**future).clone())
            && !future.set_alarm(alarm)
        {
            self.cancel_alarm(alarm);
        }
    }

    #[inline]
    fn end(&self, stay: Stay, end: &mut dyn FnMut() -> Outcome) -> Outcome {
        let worker = self.worker();
        let counters = self.metrics.of(worker);
        let outcome = self.as_own(|| {
            let outcome = end();
            if let Some(start) = stay.start.filter(|_| outcome.ran()) {
                counters.record(None, Some(self.metrics.now().saturating_sub(start.get())));
            }
            self.count_ended(counters, &outcome);
            outcome
        });
        let Some(entry) = stay.entry else { return outcome };
        // It may read a user's clock, and may drop the host.
        ignore_panic(|| {
            let entry = self.suspended.remove(entry);
            if self.is_hosted() {
                self.suspended.take_held().into_iter().for_each(|task| self.submit_to_host(task));
            }
            stay.alarm.inspect(|&alarm| self.cancel_alarm(alarm));
            // A worker looks before it sleeps.
            if worker.is_none() {
                self.check_idle();
            }
            drop(entry);
        });
        outcome
    }

    fn is_polling_blocked(&self) -> bool {
        match self.host {
            Some(_) => self.is_host_blocked_by_caller(),
            None => self.is_only_worker_held(),
        }
    }
}

impl<Q: Queue + Send + Sync + 'static> AsRef<dyn Home> for Shared<Q> {
    #[inline]
    fn as_ref(&self) -> &(dyn Home + 'static) {
        self
    }
}

impl<Q: Queue + Send + Sync + 'static> AsRef<dyn Home> for SharedRef<Q> {
    #[inline]
    fn as_ref(&self) -> &(dyn Home + 'static) {
        &*self.0
    }
}

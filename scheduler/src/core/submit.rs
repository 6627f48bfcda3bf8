//! The way into an executor: past the bound, past the check for shutdown, and into the queue.

use std::time::Duration;

use shiftwork_sync_queue::internal::deadline_after;
use shiftwork_sync_queue::internal::sync::Ordering;

use super::handle::Handle;
use super::shared::{Shared, TaskAccess};
use super::tracker::Entered;
use crate::context::Role;
use crate::panic::ignore_panic;
use crate::{Backend, Cause, Outcome, Panic, Queue, Reason, Refused, Task, Ticket, Wait, block};

type Offered<T> = Result<Option<Ticket>, Refused<T>>;

/// Why an item is submitted and, if it is new, how long it may wait for room.
#[derive(Clone, Copy)]
pub(crate) enum Admission {
    New(Wait),
    /// It does not wait, and a refusal as full is not counted: the caller will try again. The caller
    /// has [set a future's terms](Shared::set_terms) as of the first attempt.
    Retry,
    Again(Cause),
}

impl From<Wait> for Admission {
    #[inline]
    fn from(wait: Wait) -> Self {
        if wait.is_admitted() { Self::Again(Cause::Forwarded) } else { Self::New(wait) }
    }
}

impl Admission {
    #[inline]
    fn wait(self) -> Wait {
        match self {
            Self::New(wait) => wait,
            Self::Retry => Wait::NONE,
            Self::Again(_) => Wait::ADMITTED,
        }
    }

    #[inline]
    fn counts(self, refusal: Reason) -> bool {
        !matches!((self, refusal), (Self::Retry, Reason::Full))
    }

    /// Whether a worker may keep the item for itself, ahead of what is queued.
    #[inline]
    fn may_stay_local(self) -> bool {
        matches!(self, Self::New(_) | Self::Retry | Self::Again(Cause::Resumed))
    }

    /// Whether it is part of the backlog that a graceful shutdown finishes, whoever submits it.
    #[inline]
    fn is_continuation(self) -> bool {
        matches!(self, Self::Again(Cause::Resumed | Cause::Yielded))
    }
}

/// A submit that has its room and has seen the executor open. However it ends, it is counted on drop.
struct Permit<'a, Q: Queue> {
    shared: &'a Shared<Q>,
    submitter: Submitter<'a>,
    admission: Admission,
    /// How many submits came this way before it.
    number: u64,
    /// If the queue panics, it has the item, and so that counts as accepted.
    accepted: bool,
}

#[derive(Clone, Copy)]
enum Submitter<'a> {
    /// A worker is not tracked: its executor cannot be found drained while it is awake.
    Worker(usize),
    Other(Entered<'a>),
}

impl<Q: Queue> Permit<'_, Q> {
    /// Offers the item to the queue. The caller deals with a refusal.
    #[inline(always)]
    fn offer(&self, key: Q::Key, mut item: Q::Item) -> Offered<Q::Item> {
        let (shared, admission) = (self.shared, self.admission);
        let wait = match admission {
            Admission::New(wait) if shared.queue_is_bounded => {
                shared.purge_if_full();
                shared.allowed_wait(wait)
            }
            _ => admission.wait(),
        };
        let Some(backend) = shared.queue.backend() else {
            return shared.observed(|| shared.queue.offer(key, item, wait));
        };
        if let (Submitter::Worker(index), true) = (self.submitter, admission.may_stay_local()) {
            match backend.offer_local(index, &key, item) {
                Ok(()) => return Ok(None),
                Err(back) => item = back,
            }
        }
        shared.queue.offer(key, item, wait)
    }

    #[inline(always)]
    fn refuse<T>(&mut self, refused: Refused<T>) -> Refused<T> {
        self.accepted = false;
        self.shared.count_refused_with_room(refused.reason(), self.admission);
        refused
    }
}

impl<Q: Queue> Drop for Permit<'_, Q> {
    #[inline(always)]
    fn drop(&mut self) {
        let shared = self.shared;
        match self.submitter {
            Submitter::Worker(index) if self.accepted => {
                shared.metrics.of(Some(index)).count_accepted();
            }
            Submitter::Worker(_) => {}
            Submitter::Other(entered) => {
                entered.leave(self.accepted);
                // With no backend, a submit under way counts as work.
                if !shared.lifecycle.is_open() || shared.queue.backend().is_none() {
                    shared.check_idle();
                }
            }
        }
    }
}

impl<Q: Queue> Shared<Q> {
    /// Takes a submit past the bound and the check for shutdown, and gives `then` its permit.
    #[inline(always)]
    fn admit<T, R>(
        &self,
        item: T,
        admission: Admission,
        then: impl FnOnce(Permit<'_, Q>, T) -> Result<R, Refused<T>>,
    ) -> Result<R, Refused<T>> {
        let role = self.role();
        let is_open = || self.lifecycle.accepts(role.is_none() && !admission.is_continuation());
        // Late submits are not tracked, or a stream of them could hold up a shutdown.
        if (!is_open() || self.capacity.is_some())
            && let Err(reason) = self.claim_room(admission, &is_open)
        {
            return Err(Refused::new(item, reason));
        }
        let (submitter, number) = match role {
            Some(Role::Worker(index)) => {
                (Submitter::Worker(index), self.metrics.of(Some(index)).accepted())
            }
            _ => {
                let submits = &self.metrics.submits;
                (Submitter::Other(submits.enter(self.queue_is_bounded)), submits.next_number())
            }
        };
        let mut permit = Permit { shared: self, submitter, admission, number, accepted: true };
        if !is_open() {
            return Err(permit.refuse(Refused::new(item, Reason::Closed)));
        }
        let is_elastic = self.size.is_elastic();
        if is_elastic && !self.ensure_a_worker() {
            return Err(permit.refuse(Refused::new(item, Reason::OutOfResources)));
        }
        let result = then(permit, item);
        if is_elastic {
            self.grow_if_needed();
        }
        result
    }

    /// For an executor that is bounded or closed.
    #[inline(never)]
    fn claim_room(&self, admission: Admission, is_open: &dyn Fn() -> bool) -> Result<(), Reason> {
        let taken = || self.metrics.taken();
        match (self.capacity.as_ref().filter(|_| is_open()), admission) {
            (None, _) => Err(Reason::Closed),
            (Some(capacity), Admission::Again(_)) => {
                capacity.force_claim();
                Ok(())
            }
            (Some(capacity), _) if capacity.try_claim(taken) => Ok(()),
            (Some(_), Admission::Retry) => return Err(Reason::Full),
            (Some(capacity), Admission::New(wait)) => {
                let wait = self.allowed_wait(wait);
                let attempt = || match is_open() {
                    true => capacity.try_claim(taken).then_some(Ok(())),
                    false => Some(Err(Reason::Closed)),
                };
                let more = || capacity.has_room(taken);
                match wait.limit(Duration::ZERO) {
                    Duration::ZERO => attempt(),
                    limit => self.room.wait_for(deadline_after(limit), &(), attempt, more),
                }
                .unwrap_or(Err(wait.no_room()))
            }
        }
        .inspect_err(|&reason| self.metrics.count_refused(reason))
    }

    /// How long the caller may really wait. A worker would be waiting for itself, and a fiber would
    /// hold up all the others.
    #[inline(never)]
    fn allowed_wait(&self, wait: Wait) -> Wait {
        if self.is_inside() || block::in_fiber() {
            Wait::NONE
        } else {
            wait.or_at_most(self.max_wait)
        }
    }

    /// Counts a refusal of a submit that had claimed its room.
    #[cold]
    fn count_refused_with_room(&self, reason: Reason, admission: Admission) {
        if admission.counts(reason) {
            self.metrics.count_refused(reason);
        }
        self.capacity.as_ref().inspect(|capacity| capacity.unclaim());
        self.notify_room();
    }

    /// Runs a query of the backend about a key. That may read a user's clock, whose panic must not lose a task
    /// that is admitted and not yet queued.
    #[inline]
    pub(super) fn catch_and_report<R>(&self, query: impl FnOnce() -> Option<R>) -> Option<R> {
        Panic::catch(query).inspect_err(|panic| self.report(panic)).ok()?
    }
}

impl<Q: Queue> Handle<Q> {
    /// Queues an item, waiting for room for the builder's `max_wait`. The delay, deadline and keyed
    /// queues give a ticket for [`remove`](Self::remove), which has an example.
    ///
    /// # Errors
    ///
    /// A [refusal](crate::ExecutorExt#refusals) gives the item back.
    #[inline]
    pub fn push(&self, key: Q::Key, item: Q::Item) -> Result<Option<Ticket>, Refused<Q::Item>> {
        self.submit_item(key, item, Wait::DEFAULT)
    }

    /// As [`push`](Self::push), if there is room now.
    ///
    /// # Errors
    ///
    /// As `push`, and `Full` if there is no room.
    #[inline]
    pub fn try_push(&self, key: Q::Key, item: Q::Item) -> Result<Option<Ticket>, Refused<Q::Item>> {
        self.submit_item(key, item, Wait::NONE)
    }

    /// As [`push`](Self::push), waiting for room for at most `timeout` of real time.
    ///
    /// # Errors
    ///
    /// As `push`, and `TimedOut` if no room comes.
    pub fn push_timeout(
        &self,
        key: Q::Key,
        item: Q::Item,
        timeout: Duration,
    ) -> Result<Option<Ticket>, Refused<Q::Item>> {
        self.submit_item(key, item, Wait::at_most(timeout))
    }

    #[inline]
    fn submit_item(&self, key: Q::Key, item: Q::Item, wait: Wait) -> Offered<Q::Item> {
        self.shared().admit(item, wait.into(), |permit, item| self.offer_item(permit, key, item))
    }

    #[inline]
    fn offer_item(
        &self,
        mut permit: Permit<'_, Q>,
        key: Q::Key,
        mut item: Q::Item,
    ) -> Offered<Q::Item> {
        let shared = self.shared();
        // With no backend, only a join cell tells of a task that the queue drops.
        let access = shared.queue.backend().is_none().then(|| shared.tasks.get()).flatten();
        if let Some(access) = access
            && !(access.in_item)(&mut item)
                .ensure_cell()
                .attach((access.as_owner)(self.downgrade()))
        {
            shared.count_unqueued(&Outcome::Cancelled);
            return Ok(None);
        }
        let expiry = shared.catch_and_report(|| shared.queue.backend()?.expiry(&key));
        let offered = permit.offer(key, item);
        expiry.filter(|_| offered.is_ok()).inspect(|&time| shared.expire_queued_at(time));
        offered.or_else(|refused| {
            let (reason, mut item) = (refused.reason(), refused.into_inner());
            match access.is_none_or(|access| (access.in_item)(&mut item).detach()) {
                true => Err(permit.refuse(Refused::new(item, reason))),
                false => Ok(None),
            }
        })
    }
}

impl<Q> Handle<Q>
where
    Q: Queue<Item = Task, Output: AsRef<Task>> + Send + Sync + 'static,
{
    /// Where every `execute` and `spawn` arrives.
    #[inline(always)]
    pub(crate) fn submit_task(
        &self,
        key: Q::Key,
        task: Task,
        admission: Admission,
    ) -> Result<(), Refused<Task>> {
        let shared = self.shared();
        if shared.is_own_step(&task) {
            let cause =
                if let Admission::Again(cause) = admission { cause } else { Cause::Yielded };
            self.submit_step(key, task, cause);
            return Ok(());
        }
        if let Some(backend) = shared.queue.backend()
            && task.stamp().is_none()
            && shared.has_fast_path
            && admission.may_stay_local()
        {
            match shared.role() {
                Some(Role::Worker(index))
                    if task.is_plain() || task.homeless_future().is_some() =>
                {
                    let counters = shared.metrics.of(Some(index));
                    if !shared.is_terminated() && !shared.metrics.is_timed(counters.accepted()) {
                        // Its spawner cannot run a future by joining it. In the shared queue, peers
                        // take a batch of them at a time.
                        let is_accepted =
                            |_, task: &Task| !shared.is_terminated() && self.attach(task);
                        let offered = match task.is_plain() {
                            true => backend.offer_local(index, &key, task),
                            false => backend.offer_if(&key, task, &is_accepted),
                        };
                        return match offered {
                            Ok(()) => {
                                counters.count_accepted();
                                Ok(())
                            }
                            Err(task) => self.submit_slow(key, task, admission),
                        };
                    }
                }
                None if shared.lifecycle.is_open() => {
                    return self.submit_outside(backend, key, task, admission);
                }
                _ => {}
            }
        }
        self.submit_slow(key, task, admission)
    }

    /// Attaches a task's cell, if it has one. False leaves that to the general path.
    #[inline(always)]
    fn attach(&self, task: &Task) -> bool {
        task.cell().is_none_or(|cell| {
            let access = self.shared().tasks.get();
            access.is_some_and(|access| cell.attach((access.as_owner)(self.downgrade())))
        })
    }

    /// The fast path for a thread that is no worker, on an executor that has no bound.
    #[inline(always)]
    fn submit_outside(
        &self,
        backend: &dyn Backend<Q::Key, Task, Q::Output>,
        key: Q::Key,
        mut task: Task,
        admission: Admission,
    ) -> Result<(), Refused<Task>> {
        let (shared, submits) = (self.shared(), &self.shared().metrics.submits);
        let number = submits.next_number();
        if !shared.metrics.is_timed(number) {
            let is_accepted = |lock, task: &Task| {
                submits.count_if_accepted(lock, || shared.lifecycle.is_open() && self.attach(task))
            };
            match backend.offer_if(&key, task, &is_accepted) {
                Ok(()) => return Ok(()),
                Err(back) => task = back,
            }
        }
        let submitter = Submitter::Other(submits.enter(false));
        let mut permit = Permit { shared, submitter, admission, number, accepted: true };
        if !shared.lifecycle.accepts(!admission.is_continuation()) {
            return Err(permit.refuse(Refused::new(task, Reason::Closed)));
        }
        if shared.metrics.is_timed(number) || !task.is_plain() {
            return self.submit_instrumented(permit, key, task);
        }
        match shared.queue.offer(key, task, admission.wait()) {
            Ok(_) => Ok(()),
            Err(refused) => Err(permit.refuse(refused)),
        }
    }

    /// The general path: it claims room, and registers with the tracker.
    #[inline(never)]
    fn submit_slow(
        &self,
        key: Q::Key,
        task: Task,
        admission: Admission,
    ) -> Result<(), Refused<Task>> {
        let shared = self.shared();
        shared.admit(
            task,
            admission,
            #[inline(always)]
            |mut permit, task| {
                let is_plain = task.is_plain() && shared.queue.backend().is_some();
                if !is_plain
                    || shared.metrics.is_timed(permit.number)
                    || shared.tasks.get().is_none()
                {
                    return self.submit_instrumented(permit, key, task);
                }
                match permit.offer(key, task) {
                    Ok(_) => Ok(()),
                    Err(refused) => Err(permit.refuse(refused)),
                }
            },
        )
    }

    /// Queues a task that is timed, or that somebody waits for and may cancel even before this returns.
    #[inline(never)]
    fn submit_instrumented(
        &self,
        mut permit: Permit<'_, Q>,
        mut key: Q::Key,
        mut task: Task,
    ) -> Result<(), Refused<Task>> {
        let shared = self.shared();
        if let Some(future) = task.homeless_future()
            && !matches!(permit.admission, Admission::Retry)
        {
            key = shared.set_terms(future, key, None);
        }
        let (backend, access) = (shared.queue.backend(), shared.tasks.get_or_init(TaskAccess::new));
        let is_timed = shared.metrics.is_timed(permit.number);
        let delay = || shared.catch_and_report(|| Some(backend?.delay(&key))).unwrap_or_default();
        task.set_stamp(is_timed.then(|| shared.metrics.stamp(delay())));
        let expiry =
            shared.catch_and_report(|| backend.filter(|_| task.is_observed())?.expiry(&key));
        // With no backend, only a join cell tells of a task that the queue drops.
        let cell = if backend.is_none() { Some(task.ensure_cell()) } else { task.cell() };
        let mut awaits_ticket = None;
        if let Some(cell) = cell {
            let owner = (access.as_owner)(self.downgrade());
            // Relaxed: a stale answer costs a spare clone, or leaves a tombstone to be popped.
            let gives_tickets = shared.gives_tickets.load(Ordering::Relaxed);
            awaits_ticket = gives_tickets.then(|| (cell.clone(), owner.as_ptr()));
            if !cell.attach(owner) {
                shared.count_unqueued(&Outcome::Cancelled);
                return Ok(());
            }
        }
        match (permit.offer(key, task), &awaits_ticket) {
            (Ok(None), Some(_)) => shared.gives_tickets.store(false, Ordering::Relaxed),
            (Ok(Some(ticket)), Some((cell, owner))) if !cell.set_ticket(*owner, ticket) => {
                shared.queue.remove(ticket);
                shared.check_idle();
            }
            (Ok(_), _) => {}
            (Err(refused), _) => {
                let (reason, task) = (refused.reason(), refused.into_inner());
                // A tombstone was counted as cancelled, so it must count as accepted too.
                if task.detach() {
                    return Err(permit.refuse(Refused::new(task, reason)));
                }
            }
        }
        expiry.inspect(|&time| shared.expire_queued_at(time));
        drop(permit);
        // The task may have run and its handle be gone, which leaves a panic's payload to this.
        ignore_panic(|| drop(awaits_ticket));
        Ok(())
    }
}

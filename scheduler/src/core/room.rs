//! A submit that awaits room.

use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::deadline_after;

use super::handle::Handle;
use super::shared::Shared;
use super::submit::Admission;
use crate::{Cause, Clock, Queue, Reason, Refused, Submission, Task, Wait, Waiter};

/// How often a submit looks at a full queue that has no backend to wake it.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

impl<Q: Queue> Shared<Q> {
    /// Whether it takes the caller's work. Its own futures may submit during a graceful shutdown.
    fn is_open_to_caller(&self) -> bool {
        self.lifecycle.accepts(self.role().is_none())
    }

    /// Whether the caller is one of the executor's own, and finds the queue full only because that
    /// counts steps. It must not wait then: the wake that tells of room would take the room.
    fn is_kept_out_by_steps(&self) -> bool {
        let Some(capacity) = self.queue.capacity() else { return false };
        let taken = self.metrics.taken();
        self.role().is_some()
            && self.capacity.as_ref().is_none_or(|capacity| capacity.has_room(|| taken))
            && self.metrics.accepted().saturating_sub(taken) < capacity as u64
            && self.suspended.len() > 0
            && self.queue.len() >= capacity
    }

    fn give_back(&self, submission: &mut Submission<'_>, reason: Reason) -> Refused<Task> {
        self.metrics.count_refused(reason);
        Refused::new(submission.take_task(), reason)
    }

    /// Ready if an offer is worth making. Otherwise `waker` is woken when that may have changed.
    /// An error is a refusal that the queue has counted.
    fn poll_room<'a>(
        &'a self,
        key: &Q::Key,
        waiter: &mut Waiter<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Reason>> {
        if let Some(capacity) = &self.capacity {
            let is_full =
                || self.is_open_to_caller() && !capacity.has_room(|| self.metrics.taken());
            while is_full() {
                let prepared = self.room.prepare();
                if is_full() && prepared.listen_with(waiter, waker) {
                    return Poll::Pending;
                }
            }
        }
        let Some(capacity) = self.queue.capacity() else { return Poll::Ready(Ok(())) };
        self.purge_if_full();
        match self.queue.backend().map(|backend| backend.poll_room(key, waiter, waker)) {
            // Whether a shutdown keeps the caller out is not for the queue to say.
            Some(Poll::Ready(Err(Reason::Closed))) => Poll::Ready(Ok(())),
            Some(Poll::Ready(result)) => Poll::Ready(result),
            // A backend that cannot tell is never ready.
            _ if self.queue.len() < capacity => Poll::Ready(Ok(())),
            _ => Poll::Pending,
        }
    }
}

impl<Q> Handle<Q>
where
    Q: Queue<Item = Task, Output: AsRef<Task>> + Send + Sync + 'static,
{
    /// Where every `execute_async` and `spawn_async` arrives.
    pub(super) fn poll_submit_task<'a>(
        &'a self,
        key: impl Fn() -> Q::Key,
        submission: &mut Submission<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Refused<Task>>> {
        let shared = self.shared();
        let once = |key, task| self.submit_task(key, task, Admission::New(Wait::NONE));
        if shared.is_unbounded || shared.max_wait.is_zero() || shared.is_every_place_held() {
            return Poll::Ready(once(key(), submission.take_task()));
        }
        // A deadline counts from the first attempt, as it does for a submit that blocks.
        let backend = shared.queue.backend();
        let since = *submission.since.get_or_insert_with(|| {
            backend.map_or_else(Instant::now, |backend| backend.clock().now())
        });
        let key = backend.into_iter().fold(key(), |key, backend| backend.key_as_of(key, since));
        let has_room = match shared.poll_room(&key, &mut submission.room, waker) {
            Poll::Ready(Err(reason)) => {
                return Poll::Ready(Err(shared.give_back(submission, reason)));
            }
            polled => polled.is_ready(),
        };
        if !shared.is_open_to_caller() {
            return Poll::Ready(once(key, submission.take_task()));
        }
        if !has_room && shared.is_kept_out_by_steps() {
            let admission = Admission::Again(Cause::Forwarded);
            return Poll::Ready(self.submit_task(key, submission.take_task(), admission));
        }
        if has_room {
            let task = submission.take_task();
            let key = match task.homeless_future() {
                Some(future) => shared.set_terms(future, key, Some(since)),
                None => key,
            };
            match self.submit_task(key, task, Admission::Retry) {
                Err(refused) if refused.reason() == Reason::Full => {
                    submission.put_back(refused.into_inner());
                }
                result => return Poll::Ready(result),
            }
        }
        let deadline = *submission.deadline.get_or_insert_with(|| deadline_after(shared.max_wait));
        let now = Instant::now();
        if deadline.is_some_and(|deadline| deadline <= now) {
            return Poll::Ready(Err(shared.give_back(submission, Reason::TimedOut)));
        }
        // After a lost race it may be in no wait list, and a queue with no backend has none.
        let soon =
            (has_room || backend.is_none() && shared.queue_is_bounded).then(|| now + POLL_INTERVAL);
        if let Some(time) = deadline.into_iter().chain(soon).min() {
            submission.timeout.wake_at(time, waker);
        }
        Poll::Pending
    }
}

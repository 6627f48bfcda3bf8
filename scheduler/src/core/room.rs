//! A submit that awaits room.

use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::deadline_after;

use super::handle::Handle;
use super::shared::Shared;
use super::submit::Admission;
use crate::{Clock, Queue, Reason, Refused, Submission, Task, Wait, Waiter};

/// How often a submit looks at a full queue that has no backend to wake it.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

impl<Q: Queue> Shared<Q> {
    /// Ready if an offer is worth making. Otherwise `waker` is woken when that may have changed.
    fn poll_room<'a>(&'a self, key: &Q::Key, waiter: &mut Waiter<'a>, waker: &Waker) -> Poll<()> {
        if let Some(capacity) = &self.capacity {
            let is_full =
                || self.lifecycle.is_open() && !capacity.has_room(|| self.metrics.taken());
            while is_full() {
                let prepared = self.room.prepare();
                if is_full() && prepared.listen_with(waiter, waker) {
                    return Poll::Pending;
                }
            }
        }
        let Some(capacity) = self.queue.capacity() else { return Poll::Ready(()) };
        self.purge_if_full();
        let is_ready = match self.queue.backend() {
            Some(backend) => backend.poll_room(key, waiter, waker).is_ready(),
            None => false,
        };
        // A backend that cannot tell is never ready.
        if is_ready || self.queue.len() < capacity { Poll::Ready(()) } else { Poll::Pending }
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
        if shared.is_unbounded || shared.max_wait.is_zero() {
            return Poll::Ready(once(key(), submission.take_task()));
        }
        // A deadline counts from the first attempt, as it does for a submit that blocks.
        let backend = shared.queue.backend();
        let since = *submission.since.get_or_insert_with(|| {
            backend.map_or_else(Instant::now, |backend| backend.clock().now())
        });
        let key = backend.into_iter().fold(key(), |key, backend| backend.pin(key, since));
        let has_room = shared.poll_room(&key, &mut submission.room, waker).is_ready();
        if !shared.lifecycle.is_open() {
            return Poll::Ready(once(key, submission.take_task()));
        }
        if has_room {
            match self.submit_task(key, submission.take_task(), Admission::Retry) {
                Err(refused) if refused.reason() == Reason::Full => {
                    submission.put_back(refused.into_inner());
                }
                result => return Poll::Ready(result),
            }
        }
        let deadline = *submission.deadline.get_or_insert_with(|| deadline_after(shared.max_wait));
        let now = Instant::now();
        if deadline.is_some_and(|deadline| deadline <= now) {
            shared.metrics.count_refused(Reason::TimedOut);
            return Poll::Ready(Err(Refused::new(submission.take_task(), Reason::TimedOut)));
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

//! Workers that come and go.
//!
//! An executor that grows by itself keeps one rule: while its queue holds anything, some worker is
//! *seeking*, which means that it has no item. That one takes the next task, or watches the next timer.
//!
//! | a submitter | a worker that takes an item, or has been idle too long |
//! |---|---|
//! | queues its item | stops counting as seeking |
//! | fence | fence |
//! | adds a worker if none is seeking | if none is and the queue holds anything: adds one, or stays |
//!
//! One of the two fences comes first, so one side sees the other.
//!
//! A submit to an executor with no worker starts one first, and is refused if it cannot. So that it
//! can count on a worker that it has seen, the last one also stays while a submit is under way, or
//! while a future may be woken.
//!
//! What a leaving worker has stored stays in the queue, where the others find it as they would find
//! the items of a busy one.

use std::io;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::deadline_after;
use shiftwork_sync_queue::internal::sync::{Ordering, fence};

use super::error::ResizeError;
use super::parking::Parking;
use super::shared::Shared;
use super::worker::Awake;
use crate::context::{self, Role};
use crate::join::Cell;
use crate::panic::ignore_panic;
use crate::{Panic, Queue, Reason};

/// The shortest time after which a worker that had to stay asks again.
const ASK_AGAIN: Duration = Duration::from_millis(100);

/// Where a thread says how its start went, if anybody waits to hear.
pub(super) type Started = Option<mpsc::Sender<Result<(), Panic>>>;

/// Starts the thread of the worker of this index.
pub(super) type Launch = Arc<dyn Fn(usize, Started) -> io::Result<()> + Send + Sync>;

/// Growing.
impl<Q: Queue> Shared<Q> {
    /// Starts a worker if `is_wanted`, and says whether it did.
    pub(super) fn add_worker(
        &self,
        is_wanted: impl FnOnce() -> bool,
        started: Started,
    ) -> io::Result<bool> {
        // `launch` is gone before the state is closed, so a shutdown waits for whoever has it.
        let _awake = Awake::new(self, None);
        let launch = self.launch.lock().clone();
        let Some(launch) = launch else { return Ok(false) };
        let Some(index) = self.size.add(|| is_wanted().then(|| self.workers.acquire())?) else {
            return Ok(false);
        };
        self.workers.forget_ended();
        let launched = launch(index, started);
        ignore_panic(|| drop(launch));
        if launched.is_err() {
            self.workers.release(index);
            self.lose_worker();
        }
        launched.map(|()| true)
    }

    /// Sets how threads are started, or that none will be any more.
    pub(super) fn set_launch(&self, mut launch: Option<Launch>) {
        std::mem::swap(&mut *self.launch.lock(), &mut launch);
        ignore_panic(|| drop(launch));
    }

    /// Counts out a worker that could not start. If it was the only one, nothing would ever run what
    /// has been queued for it.
    #[cold]
    pub(super) fn lose_worker(&self) {
        if self.size.remove() == 0 && self.size.is_elastic() {
            let reason = Reason::OutOfResources;
            context::enter(&self.lifecycle, Role::Discarding(reason), || {
                let items = self.drain(reason, Cell::detach_to_discard);
                items.into_iter().for_each(|item| ignore_panic(|| drop(item)));
            });
        }
    }

    /// For a submit that is tracked and has yet to queue its item. False if there is no worker and
    /// the system refuses one.
    #[inline(never)]
    pub(super) fn ensure_a_worker(&self) -> bool {
        let has_none = || self.size.live() == 0;
        !has_none() || self.add_worker(has_none, None).is_ok()
    }

    /// Follows the queueing of an item, or a worker's last moment of seeking. If the system refuses
    /// the thread, the next such event tries again.
    #[inline(never)]
    pub(super) fn grow_if_needed(&self) {
        fence(Ordering::SeqCst);
        let is_none_free = || self.size.seeking() == 0;
        ignore_panic(|| {
            if is_none_free() && self.size.live() < self.size.most() && !self.queue.is_empty() {
                drop(self.add_worker(is_none_free, None));
            }
        });
    }

    /// Starts workers until there are as many as it keeps, or the rest of the slots are held by
    /// threads that are leaving. Each of those calls this again.
    pub(super) fn replenish(&self, started: &Started) -> io::Result<()> {
        let is_short = || self.size.live() < self.size.least();
        // Counted, since a thread whose start hook panics leaves it as short as before.
        for _ in 0..self.size.least() {
            if !self.add_worker(is_short, started.clone())? {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn set_workers(&self, workers: usize) -> Result<(), ResizeError> {
        let (min, max) = (usize::from(!self.size.is_elastic()), self.workers.count());
        let can_launch = self.launch.lock().is_some();
        // In this order: a close refuses work before it takes `launch` away.
        if self.is_terminated() {
            return Err(ResizeError::Closed);
        } else if !can_launch {
            return Err(ResizeError::NotResizable);
        } else if !(min..=max).contains(&workers) {
            return Err(ResizeError::OutOfRange { workers, min, max });
        }
        self.size.set(workers);
        self.queue.backend().inspect(|backend| backend.set_workers(self.size.most()));
        self.workers.unpark_all();
        self.replenish(&None).map_err(ResizeError::Spawn)
    }
}

/// Shrinking.
impl<Q: Queue> Shared<Q> {
    /// The next item for a worker of an executor whose size may change, or `None` if it is to end.
    #[inline(never)]
    pub(super) fn next_or_leave(&self, index: usize, hooks: &Parking<'_, Q>) -> Option<Q::Output> {
        let size = &self.size;
        loop {
            if size.live() > size.most() && self.try_leave(hooks) {
                return None;
            }
            let local = self.queue.backend().and_then(|backend| backend.take_local(index));
            let output = local.or_else(|| {
                if !hooks.is_seeking.replace(true) {
                    size.begin_seeking();
                }
                self.next(index, hooks)
            });
            let has_timed_out = hooks.deadline.take().is_some();
            hooks.has_stayed.set(output.is_none());
            if output.is_some() && size.is_elastic() && hooks.is_seeking.replace(false) {
                size.end_seeking();
                self.grow_if_needed();
            }
            if output.is_some() || !has_timed_out || self.try_leave(hooks) {
                return output;
            }
        }
    }

    fn try_leave(&self, hooks: &Parking<'_, Q>) -> bool {
        let size = &self.size;
        // In this order: a submit that has left has queued its item.
        let is_needed = || {
            size.live() == 0 && (self.metrics.submits.is_in_use() || self.suspended.len() > 0)
                || size.seeking() == 0 && !self.queue.is_empty()
        };
        let must_stay = || size.is_elastic() && Panic::catch(is_needed).unwrap_or(true);
        hooks.has_left.set(size.try_remove(must_stay));
        hooks.has_left.get()
    }

    /// The last act of a worker's thread. It `has_left` if it was not the queue's end that stopped it.
    pub(super) fn end_worker(&self, index: usize, has_left: bool) {
        self.release_worker(index);
        if !has_left {
            self.size.remove();
            return;
        }
        // Somebody may have wanted a worker, and found no slot.
        drop(self.replenish(&None));
        if self.size.is_elastic() {
            self.grow_if_needed();
        }
    }

    /// When a worker that goes to sleep now should stop waiting, in order to leave.
    pub(super) fn idle_deadline(&self, has_stayed: bool) -> Option<Instant> {
        let size = &self.size;
        if !size.is_changing() || size.live() <= size.least() {
            return None;
        }
        match size.keep_alive {
            None => Some(Instant::now()),
            Some(time) => deadline_after(if has_stayed { time.max(ASK_AGAIN) } else { time }),
        }
    }
}

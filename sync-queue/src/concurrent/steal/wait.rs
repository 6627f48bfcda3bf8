//! How a worker waits for an item, or for work that its executor keeps outside the queue.

use std::cell::Cell;

use super::{ShrinkOnPark, StealQueue};
use crate::concurrent::store::Store;
use crate::wait::backoff::Backoff;
use crate::{ParkHooks, PopError};

impl<T> StealQueue<T> {
    /// As [`Backend::next`](crate::Backend::next), for a wrapper whose workers also have work that
    /// is not in the queue. Items come first.
    ///
    /// Whoever makes `has_other_work` true calls [`wake_worker`](Self::wake_worker) afterwards. One
    /// worker is woken at a time, so one that takes such work and leaves more must call it too.
    ///
    /// # Errors
    ///
    /// [`Empty`](PopError::Empty) once there is no item and `has_other_work` returns true,
    /// [`Closed`](PopError::Closed) once the queue is closed and empty, and
    /// [`TimedOut`](PopError::TimedOut) at the hooks' [deadline](ParkHooks::deadline).
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_sync_queue::{PopError, StealQueue};
    /// use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    ///
    /// let (queue, needs_flush) = (StealQueue::<u32>::new(), AtomicBool::new(false));
    /// std::thread::scope(|s| {
    ///     let worker = s.spawn(|| queue.next_or(0, &(), || needs_flush.load(Relaxed)));
    ///     needs_flush.store(true, Relaxed);
    ///     queue.wake_worker();
    ///     assert_eq!(worker.join().unwrap(), Err(PopError::Empty));
    /// });
    /// ```
    pub fn next_or(
        &self,
        worker: usize,
        hooks: &dyn ParkHooks,
        has_other_work: impl Fn() -> bool,
    ) -> Result<T, PopError> {
        if let Some(item) = self.at_once(worker) {
            return Ok(item);
        }
        let found_other_work = Cell::new(false);
        let attempt = || {
            // In this order: a store that was closed and is then empty stays empty.
            let is_closed = self.is_closed();
            self.search(worker).map(Ok).or(is_closed.then_some(Err(PopError::Closed))).or_else(
                || {
                    found_other_work.set(has_other_work());
                    found_other_work.get().then_some(Err(PopError::Empty))
                },
            )
        };
        // A search may miss an item that is on its way, so this has the last word before a sleep.
        let is_ready = || self.0.store.has_items() || (!found_other_work.get() && has_other_work());
        let hooks = ShrinkOnPark { queue: self, worker, hooks };
        (self.0.items.wait_until_ready(is_ready, Backoff::default(), None, &hooks, attempt))
            .unwrap_or(Err(PopError::TimedOut))
    }

    /// Makes a worker that sleeps in [`next_or`](Self::next_or), which has an example, look again.
    /// With none asleep it costs a fence.
    #[inline]
    pub fn wake_worker(&self) {
        self.notify();
    }
}

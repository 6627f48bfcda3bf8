//! What every map does: it reads ahead of its consumer, unless a read might delay a ready result.

use std::collections::BTreeMap;
use std::iter::Fuse;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, mem};

use shiftwork_scheduler::{FifoQueue, current};

use crate::Executor;

/// A read that takes this long has waited for something, or is work in its own right.
const SLOW_READ: Duration = Duration::from_micros(100);
/// A read cannot be interrupted. So after a slow one, a result gets this share of that time to
/// arrive before the next begins.
const GRACE_DIVISOR: u32 = 16;
/// A shorter grace would be over before a worker had woken.
const SHORTEST_GRACE: Duration = Duration::from_micros(50);
const LONGEST_GRACE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    OfItems,
    OfFinishing,
}

/// A source, and the handles of the items that have been read from it and not yet given out.
pub(super) struct Window<I, H> {
    items: Fuse<I>,
    size: usize,
    order: Order,
    read: u64,
    last_read_took: Duration,
    has_been_slow: bool,
    /// By the number of the item, with whether it is known to have ended.
    pending: BTreeMap<u64, (H, bool)>,
    /// The numbers of the items that have ended.
    ended: Arc<FifoQueue<u64>>,
}

/// Tells the window, by being dropped, that an item has ended.
pub(super) struct EndGuard(Arc<FifoQueue<u64>>, u64);

impl Drop for EndGuard {
    fn drop(&mut self) {
        _ = self.0.push(self.1);
    }
}

impl<I: Iterator, H> Window<I, H> {
    #[track_caller]
    pub(super) fn new(items: I, size: usize, order: Order) -> Self {
        let name = if order == Order::OfItems { "map" } else { "map_unordered" };
        assert!(size > 0, "`{name}` needs a window of at least 1");
        Self {
            items: items.fuse(),
            size,
            order,
            read: 0,
            last_read_took: Duration::ZERO,
            has_been_slow: false,
            pending: BTreeMap::new(),
            ended: Arc::new(FifoQueue::unbounded()),
        }
    }

    /// The handle to join next. `start` makes a task of an item. `run_here` may run a task that has
    /// not started, and says whether it did.
    pub(super) fn next(
        &mut self,
        executor: &(impl Executor + ?Sized),
        mut start: impl FnMut(I::Item, EndGuard) -> H,
        run_here: impl Fn(&H) -> bool,
    ) -> Option<H> {
        while self.pending.len() < self.size {
            let grace = self.grace();
            if self.may_be_slow()
                && let Some(ready) = self.take_ready(grace)
            {
                return Some(ready);
            }
            let before = Instant::now();
            let Some(item) = self.items.next() else { break };
            self.last_read_took = before.elapsed();
            self.has_been_slow |= self.last_read_took >= SLOW_READ;
            self.read += 1;
            let handle = start(item, EndGuard(Arc::clone(&self.ended), self.read));
            self.pending.insert(self.read, (handle, false));
        }
        if let Some(ready) = self.take_ready(Duration::ZERO) {
            return Some(ready);
        }
        if self.order == Order::OfFinishing && !self.pending.is_empty() {
            // The newest, since the workers begin with the oldest.
            let has_run = self.pending.values().rev().any(|(handle, _)| run_here(handle));
            // A worker must not just wait for its own executor. A join lets it run the task itself,
            // or tells it of a deadlock.
            if has_run || !executor.needs_this_thread() {
                return self.take_ready(Duration::MAX);
            }
        }
        self.pending.pop_first().map(|(_, (oldest, _))| oldest)
    }

    /// Any other source keeps the window full, so that the workers go on while the consumer is busy.
    fn may_be_slow(&self) -> bool {
        self.has_been_slow || self.items.size_hint().0 == 0
    }

    fn grace(&mut self) -> Duration {
        let grace = mem::take(&mut self.last_read_took) / GRACE_DIVISOR;
        // A fiber would hold up the others, among which may be the task.
        let is_useful = grace >= SHORTEST_GRACE && !current::is_fiber();
        if is_useful { grace.min(LONGEST_GRACE) } else { Duration::ZERO }
    }

    /// The next handle in order, if its task has ended. It waits for `patience` at a time.
    fn take_ready(&mut self, patience: Duration) -> Option<H> {
        loop {
            if let Some(oldest) = self.pending.first_entry().filter(|oldest| oldest.get().1) {
                return Some(oldest.remove().0);
            }
            let number = match patience {
                Duration::ZERO => self.ended.try_pop(),
                _ => self.ended.pop_timeout(patience),
            };
            // The number is stale if its handle was joined before it came.
            match (number.ok()?, self.order) {
                (number, Order::OfItems) => {
                    self.pending.entry(number).and_modify(|(_, has_ended)| *has_ended = true);
                }
                (number, Order::OfFinishing) => {
                    if let Some((handle, _)) = self.pending.remove(&number) {
                        return Some(handle);
                    }
                }
            }
        }
    }

    pub(super) fn size_hint(&self) -> (usize, Option<usize>) {
        let ((least, most), pending) = (self.items.size_hint(), self.pending.len());
        (least.saturating_add(pending), most.and_then(|most| most.checked_add(pending)))
    }
}

impl<I, H> Window<I, H> {
    pub(super) fn take_pending(&mut self) -> impl Iterator<Item = H> {
        mem::take(&mut self.pending).into_values().map(|(handle, _)| handle)
    }

    pub(super) fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("window", &self.size)
            .field("pending", &self.pending.len())
            .finish_non_exhaustive()
    }
}

//! What the [expiry thread](super::expiry) waits for.

use std::time::Instant;

use shiftwork_sync_queue::internal::sync::Mutex;

use crate::join::Cell;
use crate::{AnyClock, DelayQueue, Reason, Task, Ticket};

pub(super) enum Alarm {
    /// Discard what has expired in the queue.
    Queue,
    /// Discard this forwarded task, unless it has started.
    Forwarded(Cell),
    /// Drop this task, which has been discarded and counted. It counts as awake until then.
    Discarded(Task, Reason),
}

pub(super) struct Alarms {
    pub(super) timers: DelayQueue<Alarm>,
    /// The one alarm for the queue, if it is set.
    for_queue: Mutex<Option<(Instant, Ticket)>>,
}

impl Alarms {
    pub(super) fn new(clock: AnyClock) -> Self {
        Self { timers: DelayQueue::unbounded().with_clock(clock), for_queue: Mutex::new(None) }
    }

    /// Sets the queue's alarm for `time`, unless it is set for sooner.
    pub(super) fn set_for_queue(&self, time: Instant) {
        let mut alarm = self.for_queue.lock();
        *alarm = match *alarm {
            Some((sooner, _)) if sooner <= time => return,
            Some((_, ticket)) if self.timers.reschedule(ticket, time) => Some((time, ticket)),
            _ => self.timers.push_at(time, Alarm::Queue).ok().map(|ticket| (time, ticket)),
        };
    }

    /// Follows the pop of the queue's alarm, and comes before the look at the queue.
    pub(super) fn clear_for_queue(&self) {
        *self.for_queue.lock() = None;
    }
}

//! An executor, as a manual clock steps it.

use std::cell::Cell;
use std::time::Instant;

use super::handle::Handle;
use super::scheduler::Scheduler;
use crate::{Clock, Queue, Settle};

/// Settled is idle, or else quiet with a backlog that a rate limit holds until a later time.
impl<Q: Queue> Settle for Handle<Q> {
    fn settle(&self) -> u64 {
        let (shared, epoch) = (self.shared(), Cell::new(0));
        assert!(
            !shared.is_inside(),
            "a task cannot wait for its own executor to settle: that would deadlock"
        );
        let waits_for_clock = || {
            let now = || Some(shared.queue.backend()?.clock().now());
            self.next_due().is_some_and(|due| Some(due) > now())
        };
        shared.lifecycle.watch(None, || {
            shared.lifecycle.when_quiet(|| {
                epoch.set(shared.lifecycle.epoch());
                !shared.has_due() || waits_for_clock()
            })
        });
        epoch.get()
    }

    fn next_due(&self) -> Option<Instant> {
        self.queue().backend()?.not_before()
    }
}

impl<Q: Queue> Settle for Scheduler<Q> {
    fn settle(&self) -> u64 {
        (**self).settle()
    }

    fn next_due(&self) -> Option<Instant> {
        (**self).next_due()
    }
}

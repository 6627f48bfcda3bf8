//! Timers over any executor: the queue of a scheduled pool, and one worker that forwards.

use shiftwork_scheduler::{
    BuildError, Clock, DelayQueue, Executor, Scheduler, SchedulerBuilder, Task,
};

/// Its key is a [`Due`](shiftwork_scheduler::Due), so `key(Due::After(delay))` sets a timer.
pub type SchedulingAdaptor = Scheduler<DelayQueue<Task>>;

/// Starts a thread that holds each task until its time on `clock`, and then submits it to `host`.
///
/// A forwarded task passes the host's bound, and counts as running here until it ends there.
pub fn scheduling_adaptor(
    settings: SchedulerBuilder<()>,
    clock: impl Clock,
    host: impl Executor + 'static,
) -> Result<SchedulingAdaptor, BuildError> {
    settings.queue(DelayQueue::unbounded().with_clock(clock)).build_forwarding(host)
}

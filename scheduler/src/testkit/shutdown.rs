//! A shutdown releases the submitters that wait for room.

use std::time::Duration;

use shiftwork_sync_queue::internal::watchdog::check_promise;

use super::gate::Gate;
use crate::{Executor, JoinError, JoinHandle, Reason, Task, Wait};

/// The most tasks that one submitter tries to fill the executor with.
const FILLABLE: usize = 100_000;

/// Checks that a shutdown refuses the submitters that wait for room as [closed](Reason::Closed), even
/// while every worker is busy, and that the tasks accepted before it all end.
///
/// - `executor` is idle, runs its tasks on other threads than the submitter's, and is full at
///   100,000 tasks or fewer.
/// - `shutdown` shuts it down in any way, and may wait for its tasks.
///
/// # Panics
///
/// If the executor breaks that promise, or is never full.
///
/// # Example
///
/// ```
/// use shiftwork_scheduler::testkit::check_shutdown;
/// use shiftwork_scheduler::{FifoQueue, Reason, Scheduler, Task};
///
/// let pool = Scheduler::builder(FifoQueue::<Task>::bounded(4)).build_running()?;
/// let handle = pool.handle();
/// check_shutdown(pool, Scheduler::shutdown);
/// assert!(handle.stats().refused_for(Reason::Closed) > 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[track_caller]
pub fn check_shutdown<E: Executor + 'static>(
    executor: E,
    shutdown: impl FnOnce(&E) + Send + 'static,
) {
    check_promise("a shutdown releases the submitters that wait for room", move |watchdog| {
        let gate = Gate::new();
        let submit = || submit_until_closed(&executor, &gate, || watchdog.progress());
        let accepted = watchdog.scope(|threads| {
            let submitters = [(); 3].map(|()| threads.spawn_asleep(submit));
            threads.spawn(|| shutdown(&executor));
            let accepted = submitters.map(|submitter| submitter.join());
            gate.open();
            accepted
        });
        for result in accepted.into_iter().flatten().map(JoinHandle::join) {
            assert!(matches!(result, Ok(()) | Err(JoinError::Discarded(_))), "one gave {result:?}");
            watchdog.progress();
        }
    });
}

/// Gives the handles of the tasks that were accepted.
fn submit_until_closed(
    executor: &impl Executor,
    gate: &Gate,
    progress: impl Fn(),
) -> Vec<JoinHandle<()>> {
    let mut accepted = Vec::new();
    while accepted.len() <= FILLABLE {
        let (task, handle) = Task::with_handle(gate.waiter());
        if let Err(refused) = executor.submit(task, Wait::at_most(Duration::MAX)) {
            assert!(refused.reason() == Reason::Closed, "a waiting task was {refused}");
            assert!(!handle.is_finished(), "a refused task was ended");
            return accepted;
        }
        accepted.push(handle);
        progress();
    }
    panic!("it is never full, so no submitter waits")
}

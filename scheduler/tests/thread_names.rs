//! The names of an executor's threads.

use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{FifoQueue, Refused, Scheduler, Task, Wait};

const PATIENCE: Duration = Duration::from_secs(60);

/// Tells which thread drops it.
struct Host(Sender<Option<String>>);

impl Executor for Host {
    fn submit(&self, task: Task, _: Wait) -> Result<(), Refused<Task>> {
        task.run();
        Ok(())
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        _ = self.0.send(thread::current().name().map(str::to_owned));
    }
}

/// Drops an executor that `prepare` has told not to wait. It is hosted, so it has no worker that
/// could be the last to hold the host.
fn host_is_dropped_on(prepare: impl FnOnce(&Scheduler<FifoQueue<Task>>)) -> Option<String> {
    let (dropped_on, name) = mpsc::channel();
    let builder = Scheduler::builder(FifoQueue::<Task>::unbounded()).name("batch");
    let executor = builder.build_hosted(Host(dropped_on)).unwrap();
    prepare(&executor);
    drop(executor);
    name.recv_timeout(PATIENCE).expect("the host was never dropped")
}

#[test]
fn the_thread_that_drops_a_detached_host_has_the_executors_name() {
    assert_eq!(host_is_dropped_on(Scheduler::detach).as_deref(), Some("batch-drop"));
}

#[test]
fn the_thread_that_drops_a_host_after_a_timeout_has_the_executors_name() {
    let name = host_is_dropped_on(|executor| {
        executor.execute(|| ()).unwrap();
        assert!(!executor.shutdown_timeout(Duration::ZERO).is_empty());
    });
    assert_eq!(name.as_deref(), Some("batch-drop"));
}

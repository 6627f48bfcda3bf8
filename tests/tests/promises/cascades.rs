//! Tasks that own the next one's handle, which cancels on drop.

use shiftwork_pool::ScheduledPool;
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{JoinHandle, Task, current};
use shiftwork_tests::{HOUR, Log, OnDrop, Probe, tests, thread_pool};

use crate::ends;

/// Far more cancels than a stack could nest.
const LENGTH: u64 = 20_000;

/// The first of `length` closures, and the tasks that hold them.
fn chain(length: u64, last: impl Send + 'static) -> (JoinHandle<()>, Vec<Task>) {
    let (task, mut first) = Task::with_handle(move || drop(last));
    let mut tasks = vec![task];
    for _ in 1..length {
        let next = first.cancel_on_drop();
        let (task, handle) = Task::with_handle(move || drop(next));
        tasks.push(task);
        first = handle;
    }
    (first.cancel_on_drop(), tasks)
}

tests! {
    fn a_long_chain_of_closures_is_dropped_with_its_first_handle() {
        let log = Log::default();
        let (first, _tasks) = chain(LENGTH, OnDrop::new(log.noting("last")));
        drop(first);
        assert_eq!(log.take(), ["last"]);
    }

    fn a_long_chain_of_suspended_futures_is_cancelled_with_its_first() {
        let (pool, (probe, last)) = (thread_pool(1), Probe::pair());
        let first = (1..LENGTH).fold(pool.spawn_future(last).unwrap(), |next, _| {
            let next = next.cancel_on_drop();
            pool.spawn_future(async { _ = next.await }).unwrap()
        });
        pool.wait_idle();
        first.cancel();
        assert_eq!((probe.polls_drops(), ends(pool.stats())), ((1, 1), [0, 0, LENGTH, 0]));
    }

    fn a_long_chain_of_periodic_tasks_is_cancelled_with_its_first() {
        let timers = ScheduledPool::builder().workers(1).build().unwrap();
        let first = (1..LENGTH).fold(timers.every(HOUR).start(|| ()).unwrap(), |next, _| {
            let next = next.cancel_on_drop();
            timers.every(HOUR).start(move || _ = &next).unwrap()
        });
        first.cancel();
        assert_eq!(ends(timers.stats()), [0, 0, LENGTH, 0]);
    }

    fn a_destructor_sixteen_handles_deep_sees_its_own_cancel_done() {
        let log = Log::default();
        let (inner, _task) = chain(1, OnDrop::new(log.noting("inner")));
        let note = log.noting("outer");
        let outer = OnDrop::new(move || {
            drop(inner);
            note();
        });
        let (first, _tasks) = chain(15, outer);
        drop(first);
        assert_eq!(log.take(), ["inner", "outer"]);
    }

    fn a_destructor_sees_the_cancel_of_the_task_that_dropped_the_handle() {
        let (log, (send_own, own)) = (Log::default(), std::sync::mpsc::channel::<JoinHandle<()>>());
        let seen = log.clone();
        let (child, _task) = chain(1, OnDrop::new(move || seen.note(current::is_cancelled())));
        let (parent, handle) = Task::with_handle(move || {
            own.recv().unwrap().cancel();
            drop(child);
        });
        send_own.send(handle).unwrap();
        parent.run();
        assert_eq!(log.take(), [true]);
    }

    #[cfg(unix)]
    fn a_fiber_that_waits_deep_in_a_chain_holds_up_no_cancel_of_another() {
        let (fibers, log) = (shiftwork_tests::fiber_thread(), Log::default());
        let (release, released) = Task::with_handle(|| ());
        let (deep, _tasks) = chain(LENGTH, OnDrop::new(move || released.join().unwrap()));
        let (other, _task) = chain(1, OnDrop::new(log.noting("other")));
        let waiter = fibers.spawn(move || drop(deep)).unwrap();
        fibers.spawn(move || drop(other)).unwrap().join().unwrap();
        let dropped = log.take();
        release.run();
        assert_eq!((dropped, waiter.join()), (vec!["other"], Ok(())));
    }
}

//! What `current` says belongs to one task, whatever else runs on its thread meanwhile.

use std::sync::{Arc, mpsc};

use shiftwork_adaptor::prelude::*;
use shiftwork_adaptor::{InlineExecutor, SerialExecutor, Task, Wait, current};
#[cfg(unix)]
use shiftwork_fiber as fiber;
#[cfg(unix)]
use shiftwork_tests::fiber_thread;
use shiftwork_tests::{Gate, Log, cases, rayon_pool, tests, thread_pool};

/// Has a task run on the calling thread, in the middle of a task of the executor.
type Interleave = fn(&dyn Executor, Task);

/// rayon runs what the first half has spawned before it gets to the second.
const IN_RAYON_JOIN: Interleave = |rayon, task| {
    rayon::join(|| rayon.submit(task, Wait::NONE).unwrap(), || ());
};
const NESTED: Interleave = |_, task| drop(task.run());
const INLINE: Interleave = |_, task| InlineExecutor.submit(task, Wait::NONE).unwrap();
const IN_A_HELPING_JOIN: Interleave = |pool, task| {
    pool.spawn(|| drop(task.run())).unwrap().join().unwrap();
};
#[cfg(unix)]
const IN_A_FIBER_SWITCH: Interleave = |thread, task| {
    thread.submit(task, Wait::NONE).unwrap();
    fiber::block_on(thread.spawn(|| ()).unwrap()).unwrap().unwrap();
};

fn a_cancel_is_seen_by_its_own_task_and_no_other(
    executor: impl Executor + 'static,
    interleave: Interleave,
) {
    let (executor, log, gate) = (Arc::new(executor), Log::default(), Gate::shut());
    let report = |name| {
        let log = log.clone();
        move || log.note((name, current::is_cancelled()))
    };
    let others = [
        Task::new(report("plain")),
        Task::new(report("hooked")).on_finish(|_| ()),
        Task::with_handle(report("joinable")).0,
    ];
    let (own, wait, report) = (Arc::clone(&executor), gate.waiter(), report("cancelled"));
    let (started, has_started) = mpsc::channel();
    let cancelled = executor.spawn(move || {
        started.send(()).unwrap();
        wait();
        others.into_iter().for_each(|other| interleave(&own, other));
        report();
    });
    let cancelled = cancelled.unwrap();
    has_started.recv().unwrap();
    assert!(!cancelled.cancel());
    drop(gate);
    cancelled.join().unwrap();
    let expected = [("plain", false), ("hooked", false), ("joinable", false), ("cancelled", true)];
    assert_eq!(log.take(), expected);
}

cases!(guarded a_cancel_is_seen_by_its_own_task_and_no_other {
    rayon_join(rayon_pool(1), IN_RAYON_JOIN),
    nested_run(thread_pool(1), NESTED),
    inline_executor(thread_pool(1), INLINE),
    helping_join(thread_pool(1), IN_A_HELPING_JOIN),
    #[cfg(unix)]
    fiber_switch(fiber_thread(), IN_A_FIBER_SWITCH),
});

tests! {
    fn a_task_that_rayon_runs_meanwhile_does_not_see_another_executors_shutdown() {
        let (rayon, log) = (rayon_pool(1), Log::default());
        let (serial, noted) = (Arc::new(SerialExecutor::new(rayon.clone())), log.clone());
        let own = Arc::clone(&serial);
        let task = serial.spawn(move || {
            own.shutdown();
            IN_RAYON_JOIN(&rayon, Task::new(move || noted.note(current::is_shutting_down())));
            current::is_shutting_down()
        });
        assert_eq!((task.unwrap().join(), log.take()), (Ok(true), vec![false]));
    }
}

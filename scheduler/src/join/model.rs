//! The join cell in every order of events: run, cancel, join and drop.

use std::sync::Arc;

use shiftwork_sync_queue::internal::sync::loom::thread::spawn;
use shiftwork_sync_queue::internal::sync::{AtomicUsize, Ordering, explore};

use crate::{JoinError, JoinHandle, Outcome, Reason, Task};

/// What became of a closure. The counts are relaxed, so only the cell can publish them.
#[derive(Default)]
struct Trace {
    runs: AtomicUsize,
    drops: AtomicUsize,
    hooks: AtomicUsize,
}

impl Trace {
    fn runs_drops_hooks(&self) -> [usize; 3] {
        [&self.runs, &self.drops, &self.hooks].map(|count| count.load(Ordering::Relaxed))
    }
}

struct Captured(Arc<Trace>);

impl Drop for Captured {
    fn drop(&mut self) {
        self.0.drops.fetch_add(1, Ordering::Relaxed);
    }
}

fn traced() -> (Task, JoinHandle<u8>, Arc<Trace>) {
    let trace = Arc::<Trace>::default();
    let captured = Captured(Arc::clone(&trace));
    let (task, handle) = Task::with_handle(move || {
        captured.0.runs.fetch_add(1, Ordering::Relaxed);
        42
    });
    (task, handle, trace)
}

fn hooked(task: Task, trace: &Arc<Trace>) -> Task {
    let trace = Arc::clone(trace);
    task.on_finish(move |_| _ = trace.hooks.fetch_add(1, Ordering::Relaxed))
}

#[test]
fn a_run_wakes_a_joiner_and_shows_it_what_the_task_did() {
    explore(5, || {
        let (task, handle, trace) = traced();
        let task = hooked(task, &trace);
        let worker = spawn(|| task.run());
        if handle.is_finished() {
            assert_eq!(trace.runs_drops_hooks(), [1, 1, 1]);
        }
        assert_eq!(handle.join(), Ok(42));
        assert_eq!(trace.runs_drops_hooks(), [1, 1, 1]);
        assert_eq!(worker.join().unwrap(), Outcome::Completed);
    });
}

#[test]
fn a_run_and_a_cancel_agree_on_which_came_first() {
    explore(5, || {
        let (task, handle, trace) = traced();
        let hook_trace = Arc::clone(&trace);
        let worker = spawn(move || hooked(task, &hook_trace).run());
        let (result, outcome, runs) = match handle.cancel() {
            true => (Err(JoinError::Cancelled), Outcome::Cancelled, 0),
            false => (Ok(42), Outcome::Completed, 1),
        };
        assert_eq!((handle.join(), worker.join().unwrap()), (result, outcome));
        assert_eq!(trace.runs_drops_hooks(), [runs, 1, 1]);
    });
}

#[test]
fn a_dropped_task_and_a_cancel_end_it_once() {
    explore(5, || {
        let (task, handle, trace) = traced();
        let task = hooked(task, &trace);
        let loser = spawn(|| drop(task));
        let dropped = JoinError::Discarded(Reason::Dropped);
        let error = if handle.cancel() { JoinError::Cancelled } else { dropped };
        assert_eq!(handle.join(), Err(error));
        assert_eq!(trace.runs_drops_hooks(), [0, 1, 1]);
        loser.join().unwrap();
    });
}

#[test]
fn a_handle_that_cancels_as_it_drops_frees_the_closure_once() {
    explore(5, || {
        let (task, handle, trace) = traced();
        let worker = spawn(|| task.run());
        drop(handle.cancel_on_drop());
        let ran = worker.join().unwrap() == Outcome::Completed;
        assert_eq!(trace.runs_drops_hooks(), [ran.into(), 1, 0]);
    });
}

#[test]
fn a_result_that_nobody_takes_is_not_left_to_a_submitter() {
    explore(5, || {
        let trace = Arc::<Trace>::default();
        let result = Captured(Arc::clone(&trace));
        let (task, handle) = Task::with_handle(|| result);
        let submitter = task.cell().cloned();
        let worker = spawn(|| task.run());
        drop(handle);
        worker.join().unwrap();
        assert_eq!(trace.drops.load(Ordering::Relaxed), 1);
        drop(submitter);
        assert_eq!(trace.drops.load(Ordering::Relaxed), 1);
    });
}

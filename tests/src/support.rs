//! Latches and probes, so that no test has to sleep and hope.

use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, mem, panic, thread};

use shiftwork_scheduler::{Executor, ExecutorExt, FifoQueue};

/// Longer than anything that a passing test waits for.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// Longer than any test.
pub const HOUR: Duration = Duration::from_secs(3600);

/// Runs `test` on a thread of its own, and fails if it hangs.
pub fn guarded(test: impl FnOnce() + Send + 'static) {
    let (alive, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _alive = alive;
        test();
    });
    assert_ne!(ended.recv_timeout(PATIENCE), Err(RecvTimeoutError::Timeout), "the test hangs");
    thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
}

/// Runs a test that measures or limits the whole process, in a process of its own.
pub fn alone(test: impl FnOnce() + Send + 'static) {
    const MARK: &str = "SHIFTWORK_TEST_ALONE";
    if env::var_os(MARK).is_some() {
        return guarded(test);
    }
    let name = thread::current().name().unwrap().to_owned();
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command.args(["--exact", &name]).env(MARK, "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}

/// Declares tests that fail with a message if they hang.
#[macro_export]
macro_rules! tests {
    ($($(#[$attribute:meta])* fn $name:ident() $body:block)*) => {$(
        $(#[$attribute])*
        #[test]
        fn $name() {
            $crate::guarded(|| $body);
        }
    )*};
}

/// Waits for something that nothing announces.
pub fn until(holds: impl Fn() -> bool) {
    while !holds() {
        thread::sleep(Duration::from_micros(100));
    }
}

/// Holds tasks back until it is dropped.
#[derive(Debug)]
#[must_use]
pub struct Gate(Arc<FifoQueue<()>>);

impl Gate {
    /// A gate that is shut.
    pub fn shut() -> Self {
        Self(Arc::new(FifoQueue::unbounded()))
    }

    /// A gate behind which `workers` tasks of `executor` have started and wait.
    pub fn holding(executor: &impl Executor, workers: usize) -> Self {
        let (gate, (started, has_started)) = (Self::shut(), mpsc::channel());
        for _ in 0..workers {
            let (started, wait) = (started.clone(), gate.waiter());
            let task = move || {
                started.send(()).unwrap();
                wait();
            };
            executor.execute(task).unwrap();
            has_started.recv().unwrap();
        }
        gate
    }

    /// A closure that returns once the gate is dropped.
    pub fn waiter(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let queue = Arc::clone(&self.0);
        move || _ = queue.pop()
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// What happened, in order.
#[derive(Debug)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Send + 'static> Log<T> {
    /// Notes an event.
    pub fn note(&self, event: T) {
        self.0.lock().unwrap().push(event);
    }

    /// A task that notes an event.
    pub fn noting(&self, event: T) -> impl FnOnce() + Send + use<T> {
        let log = self.clone();
        move || log.note(event)
    }

    /// Takes the events so far.
    pub fn take(&self) -> Vec<T> {
        mem::take(&mut self.0.lock().unwrap())
    }
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// Calls a closure when it is dropped.
#[derive(Debug)]
pub struct OnDrop<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> OnDrop<F> {
    /// Arms it.
    pub fn new(action: F) -> Self {
        Self(Some(action))
    }
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        if let Some(action) = self.0.take() {
            action();
        }
    }
}

//! Latches and probes, so that no test has to sleep and hope.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{mem, thread};

use shiftwork_scheduler::{Executor, ExecutorExt, FifoQueue};

use crate::OnDrop;

/// Longer than any test.
pub const HOUR: Duration = Duration::from_secs(3600);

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

/// A task that does nothing, and calls `action` when its closure is dropped, run or not.
pub fn on_drop(action: impl FnOnce() + Send + 'static) -> impl FnOnce() + Send + 'static {
    let guard = OnDrop::new(action);
    move || drop(guard)
}

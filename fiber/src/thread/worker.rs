//! What a fiber thread does with a task, and while it has none.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use shiftwork_sync_queue::{FifoQueue, ParkHooks, PopError};

use crate::runtime::{Idle, Runtime};
use crate::{Builder, Reason, Task};

thread_local! {
    /// The queue is shared between threads, so it cannot hold the loop that serves it.
    static WORKER: RefCell<Weak<Worker>> = const { RefCell::new(Weak::new()) };
}

pub(super) struct Worker {
    runtime: Rc<Runtime>,
    /// How many of the live fibers are tasks.
    tasks: Cell<usize>,
}

impl Worker {
    /// Makes the calling thread's worker.
    pub(super) fn install(runtime: Rc<Runtime>) -> Rc<Self> {
        let worker = Rc::new(Self { runtime, tasks: Cell::new(0) });
        WORKER.set(Rc::downgrade(&worker));
        worker
    }

    pub(super) fn installed() -> Rc<Self> {
        WORKER.with_borrow(Weak::upgrade).expect("only a fiber thread serves its queue")
    }

    /// Gives `task` its first turn at once, so that every task is either still queued, where a
    /// shutdown can hand it back, or has started.
    pub(super) fn start(self: &Rc<Self>, task: Task) {
        let Ok(header) = self.runtime.reserve(Builder::new()) else {
            return drop(task.discard(Reason::OutOfResources));
        };
        let worker = Rc::clone(self);
        self.tasks.update(|tasks| tasks + 1);
        self.runtime.run_now(header, move || {
            task.run();
            worker.tasks.update(|tasks| tasks - 1);
        });
    }

    /// Runs the loop until a task arrives. Once none can, it cancels and joins all the fibers.
    pub(super) fn next_task(
        &self,
        queue: &FifoQueue<Task>,
        is_draining: impl Fn() -> bool,
        hooks: &dyn ParkHooks,
    ) -> Option<Task> {
        let runtime = &self.runtime;
        let mut idle = Idle::Poll;
        loop {
            runtime.poll_events(hooks, idle);
            runtime.run_round();
            let draining = is_draining();
            idle = match queue.try_pop() {
                Ok(task) => return Some(task),
                Err(PopError::Closed) => break,
                Err(_) if !draining => Idle::Sleep,
                Err(_) if self.tasks.get() > 0 => Idle::SleepOrDeadlock,
                Err(_) => {
                    // The scheduler closes the queue when its worker sleeps, and the fibers that
                    // are left may be too busy for a real sleep.
                    hooks.begin();
                    hooks.end();
                    Idle::Sleep
                }
            };
        }
        runtime.close();
        runtime.run_to_end();
        None
    }
}

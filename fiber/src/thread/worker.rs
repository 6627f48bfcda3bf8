//! What a fiber thread does with a task, and while it has none.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use shiftwork_scheduler::Handle;
use shiftwork_sync_queue::internal::ParkHooks;
use shiftwork_sync_queue::{PopError, Queue};

use super::queue::TaskQueue;
use crate::runtime::{Idle, Runtime};
use crate::{Builder, Outcome, Reason, Task, Wait};

thread_local! {
    /// The queue is shared between threads, so it cannot hold the loop that serves it.
    static WORKER: RefCell<Weak<Worker>> = const { RefCell::new(Weak::new()) };
}

pub(super) struct Worker {
    runtime: Rc<Runtime>,
    handle: Handle<TaskQueue>,
    /// How many of the live fibers are tasks.
    tasks: Cell<usize>,
}

impl Worker {
    /// Makes the calling thread's worker.
    pub(super) fn install(runtime: Rc<Runtime>, handle: Handle<TaskQueue>) -> Rc<Self> {
        let worker = Rc::new(Self { runtime, handle, tasks: Cell::new(0) });
        WORKER.set(Rc::downgrade(&worker));
        worker
    }

    pub(super) fn installed() -> Rc<Self> {
        WORKER.with_borrow(Weak::upgrade).expect("only a fiber thread serves its queue")
    }

    /// Gives `task` its first turn at once, so that every task is either still queued, where a
    /// shutdown can hand it back, or has started. It has an outcome here only if it cannot start.
    pub(super) fn start(self: &Rc<Self>, task: Task) -> Option<Outcome> {
        let Ok(header) = self.runtime.admit(Builder::new()) else {
            return Some(task.discard(Reason::OutOfResources));
        };
        let (task, worker) = (self.handle.track(task), Rc::clone(self));
        self.tasks.update(|tasks| tasks + 1);
        self.runtime.run_now(header, move || {
            task.run();
            worker.tasks.update(|tasks| tasks - 1);
        });
        None
    }

    /// Runs the loop until a task arrives. Once none can, it cancels and joins all the fibers.
    pub(super) fn next_task(&self, rest: &dyn ParkHooks) -> Option<Task> {
        let (runtime, queue) = (&self.runtime, self.handle.queue());
        let mut idle = Idle::Never;
        loop {
            runtime.look_outside(rest, idle);
            runtime.run_round();
            let draining = queue.is_draining();
            idle = match queue.take(Wait::NONE) {
                Ok(task) => return Some(task),
                Err(PopError::Closed) => break,
                Err(_) if !draining => Idle::Expectant,
                Err(_) if self.tasks.get() > 0 => Idle::Alone,
                Err(_) => {
                    // The scheduler closes the queue when its worker rests, and the fibers that
                    // are left may be too busy for a real rest.
                    rest.begin();
                    rest.end();
                    Idle::Expectant
                }
            };
        }
        runtime.close();
        runtime.run_to_end();
        None
    }
}

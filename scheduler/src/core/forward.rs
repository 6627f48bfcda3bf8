//! Tasks that an executor hands to another, and goes on answering for.

use super::Handle;
use crate::task::layer::Layer;
use crate::task::panic::{catch, ignore_panic};
use crate::{Executor, Outcome, Queue, Task, Wait};

/// Keeps a forwarded task on its first executor's books. That executor counts it as awake, so it is
/// neither idle nor shut down until the task has ended and its handle has resolved.
struct Forwarded<Q: Queue> {
    handle: Handle<Q>,
    is_timed: bool,
}

impl<Q: Queue + Send + Sync + 'static> Layer for Forwarded<Q> {
    fn around(&mut self, end: &mut dyn FnMut() -> Outcome) -> Outcome {
        let shared = self.handle.shared();
        let tally = shared.ledger.tally(None);
        shared.as_guest(|| {
            let start = self.is_timed.then(|| shared.ledger.now());
            let outcome = end();
            if let Some(start) = start.filter(|_| outcome.ran()) {
                tally.record(None, Some(shared.ledger.now() - start));
            }
            shared.count_ended(tally, &outcome);
            outcome
        })
    }
}

impl<Q: Queue> Drop for Forwarded<Q> {
    fn drop(&mut self) {
        // This may read a user's clock, and a task's end must not unwind.
        ignore_panic(|| self.handle.shared().rest());
    }
}

impl<Q: Queue + Send + Sync + 'static> Handle<Q> {
    /// For a worker that will not end `task` itself: the task counts its own end, wherever that is.
    #[doc(hidden)]
    pub fn track(&self, task: Task) -> Task {
        self.shared().life.wake();
        let is_timed = task.stamp().is_some();
        task.wrap(Forwarded { handle: self.clone(), is_timed })
    }

    /// Submits work that was admitted once, and discards it if `host` refuses or panics.
    #[doc(hidden)]
    pub fn hand_over(&self, task: Task, host: &dyn Executor) {
        match catch(|| host.submit(task, Wait::ADMITTED)) {
            Ok(Ok(())) => {}
            Ok(Err(refused)) => {
                let reason = refused.reason();
                refused.into_inner().discard(reason);
            }
            Err(panic) => self.shared().report(&panic),
        }
    }
}

//! An executor's worker indices, and its threads.

use std::io;
use std::thread::{self, JoinHandle};

use shiftwork_sync_queue::internal::sync::Mutex;

/// A fixed number of slots, each of which one thread at a time may hold as a worker. The lock that
/// hands a slot on also shows its next holder what the last one did.
pub(super) struct Workers {
    count: usize,
    /// The last is given out first.
    free: Mutex<Vec<usize>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Workers {
    pub(super) fn new(count: usize) -> Self {
        Self { count, free: Mutex::new((0..count).rev().collect()), threads: Mutex::default() }
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// Takes a free slot, if there is one, and gives its index.
    pub(super) fn acquire(&self) -> Option<usize> {
        self.free.lock().pop()
    }

    pub(super) fn release(&self, index: usize) {
        self.free.lock().push(index);
    }

    /// Starts a thread that [`join`](Self::join) will wait for. It need not hold a slot.
    pub(super) fn spawn(
        &self,
        settings: thread::Builder,
        run: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let thread = settings.spawn(run)?;
        self.threads.lock().push(thread);
        Ok(())
    }

    /// Lets go of the threads that have ended, whose stacks the system keeps until then.
    pub(super) fn forget_ended(&self) {
        self.threads.lock().retain(|thread| !thread.is_finished());
    }

    /// Makes each worker that sleeps ask again how long it should.
    pub(super) fn unpark_all(&self) {
        self.threads.lock().iter().for_each(|thread| thread.thread().unpark());
    }

    /// Waits for the threads to exit.
    pub(super) fn join(&self) {
        let threads = std::mem::take(&mut *self.threads.lock());
        // A thread-local's destructor may drop the executor on what was its own thread.
        let others = threads.into_iter().filter(|t| t.thread().id() != thread::current().id());
        others.for_each(|thread| drop(thread.join()));
    }
}

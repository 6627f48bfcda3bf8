//! The data, and the fiber that commits changes to it.

use std::cell::RefCell;
use std::error::Error;
use std::iter;
use std::rc::Rc;

use shiftwork_fiber::prelude::*;
use shiftwork_fiber::{Builder, Receiver, Sender, Task, WaitError, channel};
use shiftwork_scheduler::{FifoQueue, Scheduler};

use crate::log::{Entries, Entry, Log};
use crate::warn::warn;

/// A write, and the way to tell its fiber that it is durable.
type Commit = (Entry, Sender<()>);

#[derive(Clone)]
pub(crate) struct Store {
    entries: Rc<RefCell<Entries>>,
    commits: Sender<Commit>,
}

impl Store {
    pub(crate) fn start(log: Log, entries: Entries) -> Result<Self, Box<dyn Error>> {
        let disk = Scheduler::builder(FifoQueue::unbounded())
            .workers(1)
            .name("disk")
            .build(|_| |task: Task| task.run())?;
        let entries = Rc::new(RefCell::new(entries));
        // Each connection has at most one write in flight, which is bound enough.
        let (commits, pending) = channel(usize::MAX);
        let shared = Rc::clone(&entries);
        Builder::new().name("committer").spawn(move || {
            if let Err(error) = commit_all(&pending, log, &disk, &shared) {
                warn(format_args!("no more writes are accepted: {error}"));
            }
        })?;
        Ok(Self { entries, commits })
    }

    pub(crate) fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.entries.borrow().get(key).cloned()
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.borrow().len()
    }

    /// Returns once the write is on disk. Until then, no reader sees it.
    pub(crate) fn set(&self, key: Vec<u8>, value: Vec<u8>) -> Result<(), WaitError> {
        let (done, durable) = channel(1);
        let sent = self.commits.send(((key, value), done));
        sent.map_err(|refused| refused.reason())?;
        durable.recv()
    }
}

/// Group commit: all the writes that arrive during one `fsync` share the next.
///
/// After a failure nobody knows what the file ends with, so this gives up for good. Dropping the
/// channels fails every writer.
fn commit_all(
    pending: &Receiver<Commit>,
    mut log: Log,
    disk: &impl Executor,
    entries: &RefCell<Entries>,
) -> Result<(), Box<dyn Error>> {
    while let Ok(first) = pending.recv() {
        let rest = iter::from_fn(|| pending.try_recv().ok());
        let (mut batch, writers): (Vec<_>, Vec<_>) = iter::once(first).chain(rest).unzip();
        let append = disk.spawn(move || log.append(&batch).map(|()| (log, batch)))?;
        // This suspends the committer alone. The other fibers go on reading and queueing writes.
        (log, batch) = append.join()??;
        entries.borrow_mut().extend(batch);
        for writer in writers {
            // A writer that was cancelled no longer listens.
            let _ = writer.try_send(());
        }
    }
    Ok(())
}

//! An executor's threads, from their start to their end.

use std::io;
use std::sync::{Arc, mpsc};

use super::error::BuildError;
use super::handle::{Handle, LiveThread};
use super::metrics::WorkerMetrics;
use super::shared::Shared;
use crate::panic::ignore_panic;
use crate::{Panic, Queue, stack};

impl<Q: Queue + Send + Sync + 'static> Handle<Q> {
    /// Starts a thread for each free slot, and waits until each has called `make` for its logic.
    pub(super) fn start_workers<L>(
        &self,
        make: impl Fn(usize) -> L + Send + Sync + 'static,
    ) -> Result<(), BuildError>
    where
        L: FnMut(&Handle<Q>, WorkerMetrics<'_>, Q::Output),
    {
        let (shared, make) = (self.shared(), Arc::new(make));
        let (started, reports) = mpsc::channel();
        let stack_size = shared.config.stack_size.unwrap_or_else(stack::default_size);
        let slots: Vec<_> = std::iter::from_fn(|| shared.workers.acquire()).collect();
        for index in slots {
            let (thread, make, started) =
                (LiveThread::new(self), Arc::clone(&make), started.clone());
            let run = move || {
                stack::begin(stack_size);
                thread.handle().for_worker(index).run_worker(index, move || make(index), started);
                thread.handle().shared().release_worker(index);
            };
            shared.workers.spawn(shared.config.thread(index), run).map_err(BuildError::Spawn)?;
        }
        drop(started);
        reports.iter().try_for_each(|report| report.map_err(BuildError::Panicked))
    }

    fn run_worker<L>(
        &self,
        index: usize,
        make: impl FnOnce() -> L,
        started: mpsc::Sender<Result<(), Panic>>,
    ) where
        L: FnMut(&Handle<Q>, WorkerMetrics<'_>, Q::Output),
    {
        let shared = self.shared();
        let logic = Panic::catch(|| {
            shared.queue.backend().inspect(|backend| backend.start_worker(index));
            shared.config.on_thread_start.as_ref().inspect(|hook| hook(index));
            make()
        });
        _ = started.send(logic.as_ref().map(drop).map_err(Panic::clone));
        drop(started);
        let Ok(mut logic) = logic else { return };
        shared.work(
            index,
            #[inline(always)]
            |counters, output| logic(self, counters, output),
        );
        shared.as_guest(|| {
            ignore_panic(|| drop(logic));
            ignore_panic(|| {
                shared.config.on_thread_stop.as_ref().inspect(|hook| hook(index));
            });
        });
    }
}

/// See [`SpawnHelper`](super::shared::SpawnHelper).
pub(super) fn spawn_helper<Q: Queue + Send + Sync + 'static>(
    shared: Arc<Shared<Q>>,
    name: &str,
    run: fn(&Shared<Q>),
) -> io::Result<()> {
    let thread = LiveThread::new(&Handle::new(Arc::clone(&shared)));
    shared.workers.spawn(shared.config.thread(name), move || {
        let shared = thread.handle().shared();
        shared.as_guest(|| ignore_panic(|| run(shared)));
    })
}

//! An executor's threads, from their start to their end.

use std::io;
use std::sync::{Arc, OnceLock, mpsc};

use super::elastic::Started;
use super::error::BuildError;
use super::handle::{Handle, LiveThread};
use super::metrics::WorkerMetrics;
use super::shared::Shared;
use crate::panic::ignore_panic;
use crate::{Panic, Queue, stack};

impl<Q: Queue + Send + Sync + 'static> Handle<Q> {
    /// Starts the workers, and waits until each has called `make` for its logic. If the executor
    /// `is_resizable`, it keeps `make` for more until it closes.
    pub(super) fn start_workers<L>(
        &self,
        is_resizable: bool,
        make: impl Fn(usize) -> L + Send + Sync + 'static,
    ) -> Result<(), BuildError>
    where
        L: FnMut(&Handle<Q>, WorkerMetrics<'_>, &mut Option<Q::Output>),
    {
        let (shared, root, make) = (self.shared(), self.clone(), Arc::new(make));
        let stack_size = shared.config.stack_size.unwrap_or_else(stack::default_size);
        // They outlast each thread, since the tasks that it has queued find their executor by them.
        let handles: Arc<[_]> = (0..shared.workers.count()).map(|_| OnceLock::new()).collect();
        shared.set_launch(Some(Arc::new(move |index, started| {
            let (shared, thread) = (root.shared(), LiveThread::new(&root));
            let (make, handles) = (Arc::clone(&make), Arc::clone(&handles));
            shared.workers.spawn(shared.config.thread(index), move || {
                stack::begin(stack_size);
                let handle: &Self =
                    handles[index].get_or_init(|| thread.handle().for_worker(index));
                handle.run_worker(index, move || make(index), started);
            })
        })));
        let (started, reports) = mpsc::channel();
        let launched = shared.replenish(&Some(started));
        if !is_resizable {
            shared.set_launch(None);
        }
        launched.map_err(BuildError::Spawn)?;
        reports.iter().try_for_each(|report| report.map_err(BuildError::Panicked))
    }

    fn run_worker<L>(&self, index: usize, make: impl FnOnce() -> L, started: Started)
    where
        L: FnMut(&Handle<Q>, WorkerMetrics<'_>, &mut Option<Q::Output>),
    {
        let shared = self.shared();
        shared.size.note_peak();
        let logic = shared.as_guest(|| {
            Panic::catch(|| {
                shared.queue.backend().inspect(|backend| backend.start_worker(index));
                shared.config.on_thread_start.as_ref().inspect(|hook| hook(index));
                make()
            })
        });
        match (started, &logic) {
            (Some(started), _) => _ = started.send(logic.as_ref().map(drop).map_err(Panic::clone)),
            (None, Err(panic)) => shared.as_guest(|| shared.report(panic)),
            (None, Ok(_)) => {}
        }
        let Ok(mut logic) = logic else {
            shared.release_worker(index);
            return shared.lose_worker();
        };
        let has_left = shared.work(
            index,
            #[inline(always)]
            |counters, slot| logic(self, counters, slot),
        );
        shared.as_guest(|| {
            ignore_panic(|| drop(logic));
            ignore_panic(|| {
                shared.config.on_thread_stop.as_ref().inspect(|hook| hook(index));
            });
        });
        shared.end_worker(index, has_left);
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

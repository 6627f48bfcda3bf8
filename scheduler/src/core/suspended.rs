//! The futures of one executor that have outlasted their first poll.

use std::mem;
use std::sync::{Arc, OnceLock};

use shiftwork_sync_queue::internal::sync::{
    AtomicUsize, CachePadded, Mutex, Ordering, fence_after_rmw,
};
use shiftwork_timed_queue::internal::Pages;

use crate::join::FutureCell;
use crate::{Executor, Task};

/// It allocates nothing until a future suspends.
#[derive(Default)]
pub(super) struct Suspended(OnceLock<Box<Lists>>);

struct Lists {
    /// One for each worker, and one for all other threads.
    shards: Box<[CachePadded<Shard>]>,
    /// What a hosted executor has for its host, and holds back while futures fill its slots.
    held: Mutex<Vec<Task>>,
}

#[derive(Default)]
struct Shard {
    entries: Mutex<Pages<Entry>>,
    /// It also counts those that [`Suspended::take_all`] took out, until they have ended.
    len: AtomicUsize,
}

pub(super) struct Entry {
    pub(super) future: FutureCell,
    /// A future may outlast its executor's owner, so it keeps the host alive.
    pub(super) _host: Option<Arc<dyn Executor>>,
}

impl Suspended {
    /// Gives the shard and the key. It ends with a fence.
    pub(super) fn insert(&self, worker: Option<usize>, workers: usize, entry: Entry) -> (u32, u32) {
        let lists = self.0.get_or_init(|| {
            let shards = (0..=workers).map(|_| CachePadded::default()).collect();
            Box::new(Lists { shards, held: Mutex::default() })
        });
        let index = worker.unwrap_or(workers);
        let shard = &lists.shards[index];
        let key = shard.entries.lock().insert(entry);
        shard.len.fetch_add(1, Ordering::Relaxed);
        // Pairs with the fence in `Lifecycle::advance`: a close finds the entry, or the caller sees it.
        fence_after_rmw();
        (index as u32, key)
    }

    /// After `take_all` it may give the entry of a later future, which is ending too.
    pub(super) fn remove(&self, (shard, key): (u32, u32)) -> Option<Entry> {
        let shard = &self.shards()[shard as usize];
        let entry = shard.entries.lock().remove(key);
        // Release: pairs with the acquire in `len`, and publishes what the future did.
        shard.len.fetch_sub(1, Ordering::Release);
        entry
    }

    pub(super) fn take_all(&self) -> impl Iterator<Item = Entry> {
        self.shards().iter().flat_map(|shard| mem::take(&mut *shard.entries.lock()).into_values())
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.shards().iter().map(|shard| shard.len.load(Ordering::Acquire)).sum()
    }

    /// Keeps `task` if there are `limit` futures or more, and otherwise gives it back.
    pub(super) fn hold(&self, task: Task, limit: usize) -> Option<Task> {
        let Some(lists) = self.0.get() else { return Some(task) };
        let mut held = lists.held.lock();
        if self.len() < limit {
            return Some(task);
        }
        held.push(task);
        None
    }

    /// Follows a [`remove`](Self::remove).
    pub(super) fn take_held(&self) -> Vec<Task> {
        self.0.get().map(|lists| mem::take(&mut *lists.held.lock())).unwrap_or_default()
    }

    #[inline]
    fn shards(&self) -> &[CachePadded<Shard>] {
        self.0.get().map_or(&[], |lists| &lists.shards)
    }
}

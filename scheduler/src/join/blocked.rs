//! The workers of one executor that wait for its own tasks in
//! [`join_unless_stuck`](crate::JoinHandle::join_unless_stuck).
//!
//! A worker is *stuck* if the task that it joins is still queued, or is being run by a worker on
//! this list. If all are stuck, no worker can ever go on, and the last to arrive is told so. No
//! worker takes a task while all are on the list, so what that one sees of the others is not stale.

use std::ptr;

use shiftwork_sync_queue::internal::sync::Mutex;

use super::Cell;
use crate::context;

#[derive(Default)]
pub(crate) struct BlockedWorkers(Mutex<Vec<Blocked>>);

struct Blocked {
    worker: usize,
    awaited: Cell,
    /// The address of the cancel flag of the task that it runs, which stands for that task.
    running: usize,
}

impl BlockedWorkers {
    /// Notes that the caller, one of `workers`, will sleep until `awaited` ends. False, with
    /// nothing noted, if all would then be stuck.
    pub(crate) fn insert(&self, worker: usize, workers: usize, awaited: &Cell) -> bool {
        let mut blocked = self.0.lock();
        let running = context::cancel_flag_address();
        blocked.push(Blocked { worker, awaited: awaited.clone(), running });
        let is_stuck = |Blocked { awaited, .. }: &Blocked| {
            let flag = ptr::from_ref(&awaited.cancelled).addr();
            awaited.lock().is_attached() || blocked.iter().any(|other| other.running == flag)
        };
        let is_deadlock = blocked.len() >= workers && blocked.iter().all(is_stuck);
        if is_deadlock {
            blocked.pop();
        }
        !is_deadlock
    }

    /// The caller still has the task's handle, so this drops no result.
    pub(crate) fn remove(&self, worker: usize) {
        self.0.lock().retain(|blocked| blocked.worker != worker);
    }
}

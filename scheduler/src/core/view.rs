//! A handle with its key filled in.

use std::fmt;
use std::ops::Deref;

use crate::{Executor, Handle, Queue, Refused, Task, Wait};

/// An [`Executor`] that queues every task with one key, from [`Handle::key`].
#[must_use]
pub struct View<Q: Queue> {
    pub(super) handle: Handle<Q>,
    pub(super) key: Q::Key,
}

impl<Q> Executor for View<Q>
where
    Q: Queue<Key: Clone + Send + Sync, Item = Task, Output: AsRef<Task>> + Send + Sync + 'static,
{
    #[inline]
    fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        self.handle.submit_with(self.key.clone(), task, wait)
    }

    fn needs_this_thread(&self) -> bool {
        self.handle.needs_this_thread()
    }
}

impl<Q: Queue> View<Q> {
    pub(crate) fn map_key(self, change: impl FnOnce(Q::Key) -> Q::Key) -> Self {
        Self { handle: self.handle, key: change(self.key) }
    }
}

impl<Q: Queue> Deref for View<Q> {
    type Target = Handle<Q>;

    #[inline]
    fn deref(&self) -> &Handle<Q> {
        &self.handle
    }
}

impl<Q: Queue<Key: Clone>> Clone for View<Q> {
    #[inline]
    fn clone(&self) -> Self {
        Self { handle: self.handle.clone(), key: self.key.clone() }
    }
}

impl<Q: Queue<Key: fmt::Debug>> fmt::Debug for View<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("key", &self.key).field("handle", &self.handle).finish()
    }
}

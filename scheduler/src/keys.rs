//! The handle and the view that a keyed pool and a keyed adaptor share.

use std::borrow::Borrow;
use std::fmt;
use std::hash::Hash;

use crate::{Handle, KeyedQueue, Task, View, delegate};

/// What the key of a `KeyedPool` or a `KeyedAdaptor` must be. Every such type has this trait.
///
/// A [view](KeyedView) clones its key for each task, so a number or an `Arc<str>` is cheaper than
/// a `String`.
///
/// ```
/// use shiftwork_scheduler::{KeyedHandle, KeyedQueue, Scheduler, TaskKey};
///
/// fn is_behind<K: TaskKey>(tenants: &KeyedHandle<K>, tenant: &K) -> bool {
///     tenants.queued(tenant) > 100
/// }
/// let scheduler = Scheduler::builder(KeyedQueue::builder().build()?).build_threadless()?;
/// assert!(!is_behind(&KeyedHandle::new(scheduler.handle()), &("acme", 443)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait TaskKey: Clone + Eq + Hash + Send + Sync + 'static {}

impl<K: Clone + Eq + Hash + Send + Sync + 'static> TaskKey for K {}

/// A cheap, cloneable way into a `KeyedPool` or a `KeyedAdaptor`. Tasks submitted with no view
/// share one key of their own, with the limits of any other.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{JoinError, KeyedHandle, KeyedQueue, Scheduler};
///
/// let scheduler = Scheduler::builder(KeyedQueue::builder().build()?).build_threadless()?;
/// let tenants = KeyedHandle::new(scheduler.handle());
/// let report = tenants.key("acme").spawn(|| "report")?;
/// tenants.key("zenith").execute(|| ())?;
/// assert_eq!(tenants.queued("acme"), 1);
///
/// assert_eq!(tenants.cancel_queued("acme"), 1);
/// assert_eq!(report.join(), Err(JoinError::Cancelled));
/// assert_eq!([tenants.queued("acme"), tenants.queued("zenith")], [0, 1]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct KeyedHandle<K: TaskKey>(Handle<KeyedQueue<K, Task>>);

delegate!(handle: KeyedHandle<K: TaskKey>);

impl<K: TaskKey> KeyedHandle<K> {
    /// Gives any executor over a [`KeyedQueue`] the verbs for keys. The type has an example.
    #[must_use]
    pub fn new(handle: Handle<KeyedQueue<K, Task>>) -> Self {
        Self(handle)
    }

    /// An executor whose tasks have this key. The type has an example.
    #[inline]
    pub fn key(&self, key: K) -> KeyedView<K> {
        KeyedView(self.0.key(key.into()))
    }

    /// Gives `key` that many times the share of the workers' time that a key with the default
    /// weight, 1, gets. See [`KeyedQueue::set_weight`], which has an example.
    ///
    /// # Panics
    ///
    /// If `weight` is zero.
    #[track_caller]
    pub fn set_weight(&self, key: K, weight: u32) {
        self.0.queue().set_weight(key, weight);
    }

    /// How many tasks of `key` are queued. The type has an example.
    #[must_use]
    pub fn queued<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        self.0.queue().queued(key)
    }

    /// Cancels the queued tasks of `key`, and says how many. Those that have started, or that an
    /// adaptor has forwarded, go on. The type has an example.
    ///
    /// It goes from the newest to the oldest, so none of them starts after an older one was cancelled.
    pub fn cancel_queued<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        let newest_first = self.0.queue().tickets(key).into_iter().rev();
        // All leave the queue before any destructor runs, which may be slow.
        let tasks: Vec<_> = newest_first.filter_map(|ticket| self.0.remove(ticket)).collect();
        let cancelled = tasks.len();
        tasks.into_iter().for_each(Task::cancel);
        cancelled
    }
}

impl<K: TaskKey> fmt::Debug for KeyedHandle<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("KeyedHandle").field(&self.0).finish()
    }
}

/// A [`KeyedHandle`] with the key of its tasks filled in.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{KeyedHandle, KeyedQueue, Reason, Scheduler};
///
/// let queue = KeyedQueue::builder().queued_per_key(1).build()?;
/// let scheduler = Scheduler::builder(queue).build_threadless()?;
/// let acme = KeyedHandle::new(scheduler.handle()).key("acme");
/// acme.execute(|| ())?;
/// assert_eq!(acme.execute(|| ()).unwrap_err().reason(), Reason::KeyFull);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KeyedView<K: TaskKey>(View<KeyedQueue<K, Task>>);

delegate!(handle: KeyedView<K: TaskKey>);

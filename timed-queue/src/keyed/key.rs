//! What an item of a keyed queue is offered with.

use std::fmt;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

/// The [`Queue::Key`](crate::Queue::Key) of a [`KeyedQueue`](crate::KeyedQueue): a key with its
/// hash, which is so computed once and outside the queue's lock.
///
/// The default stands for no key. Such items share one key of their own, with the limits of any other.
///
/// ```
/// use shiftwork_timed_queue::{ItemKey, KeyedQueue, Queue, Wait};
///
/// let queue = KeyedQueue::<&str, u32>::builder().build()?;
/// queue.offer(ItemKey::from("acme"), 1, Wait::NONE)?;
/// queue.offer(ItemKey::default(), 2, Wait::NONE)?;
/// assert_eq!((queue.queued("acme"), queue.len()), (1, 2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ItemKey<K> {
    pub(super) name: Option<K>,
    pub(super) hash: u64,
    /// Whether the item is a later poll of a future, which holds a turn already.
    pub(super) is_resumed: bool,
}

/// The hash of `HashMap`, with a random seed, since keys often come from outside.
#[inline]
pub(super) fn hash_of(key: &(impl Hash + ?Sized)) -> u64 {
    static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    SEED.hash_one(key)
}

impl<K: Hash> From<K> for ItemKey<K> {
    #[inline]
    fn from(key: K) -> Self {
        Self { hash: hash_of(&key), name: Some(key), is_resumed: false }
    }
}

impl<K> Default for ItemKey<K> {
    #[inline]
    fn default() -> Self {
        Self { name: None, hash: 0, is_resumed: false }
    }
}

impl<K: fmt::Debug> fmt::Debug for ItemKey<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ItemKey").field(&self.name).finish()
    }
}

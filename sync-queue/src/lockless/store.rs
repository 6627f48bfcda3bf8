//! What holds the items of a lock-free queue.

use std::collections::VecDeque;

use crate::internal::sync::{ArrayQueue, AtomicUsize, CachePadded, Mutex, Ordering, SegQueue};

/// A container that never waits, runs no user code and does not panic.
pub(super) trait Store {
    type Key;
    type Item;

    /// Whether a pop looks in one place after another, and so can miss an item that is pushed behind
    /// it while the items ahead of it are taken.
    const SCANS: bool = false;

    /// Gives the entry back if there is no room, unless it is `admitted`.
    fn push(
        &self,
        entry: (Self::Key, Self::Item),
        admitted: bool,
    ) -> Result<(), (Self::Key, Self::Item)>;

    /// When it succeeds, it has freed the room with a read-modify-write.
    fn pop(&self) -> Option<Self::Item>;

    fn len(&self) -> usize;

    fn capacity(&self) -> Option<usize>;

    fn has_room(&self) -> bool {
        self.capacity().is_none_or(|capacity| self.len() < capacity)
    }
}

/// A capacity for containers that have none of their own. Without a limit it counts nothing.
pub(super) struct Bound {
    pub(super) limit: Option<usize>,
    /// Relaxed throughout: it publishes nothing, and waiters fence before they read it.
    used: CachePadded<AtomicUsize>,
}

impl Bound {
    pub(super) fn new(limit: Option<usize>) -> Self {
        Self { limit, used: CachePadded::new(AtomicUsize::new(0)) }
    }

    #[inline]
    pub(super) fn claim(&self, admitted: bool) -> bool {
        self.limit.is_none_or(|limit| {
            let one_more = |used| (admitted || used < limit).then_some(used + 1);
            self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_ok()
        })
    }

    #[inline]
    pub(super) fn release(&self) {
        if self.limit.is_some() {
            self.used.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// The store of a [`FifoQueue`](crate::FifoQueue).
pub(super) enum Line<T> {
    Ring(Ring<T>),
    Chain(SegQueue<T>, Bound),
}

impl<T> Line<T> {
    /// A ring is the faster, but allocates every slot at once, so it is used up to this size.
    const RING_BYTES: usize = 1 << 20;

    pub(super) fn new(capacity: Option<usize>) -> Self {
        match capacity {
            Some(capacity) if capacity <= Self::RING_BYTES / size_of::<(usize, T)>() => {
                Self::Ring(Ring {
                    slots: ArrayQueue::new(capacity),
                    overflow: Mutex::default(),
                    overflowed: AtomicUsize::new(0),
                })
            }
            _ => Self::Chain(SegQueue::new(), Bound::new(capacity)),
        }
    }
}

impl<T> Store for Line<T> {
    type Key = ();
    type Item = T;

    #[inline]
    fn push(&self, ((), item): ((), T), admitted: bool) -> Result<(), ((), T)> {
        match self {
            Self::Ring(ring) => ring.push(item, admitted).map_err(|item| ((), item)),
            Self::Chain(items, bound) if bound.claim(admitted) => {
                items.push(item);
                Ok(())
            }
            Self::Chain(..) => Err(((), item)),
        }
    }

    #[inline]
    fn pop(&self) -> Option<T> {
        match self {
            Self::Ring(ring) => ring.slots.pop().or_else(|| ring.pop_overflow()),
            Self::Chain(items, bound) => items.pop().inspect(|_| bound.release()),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Ring(ring) => ring.slots.len() + ring.overflowed(),
            Self::Chain(items, _) => items.len(),
        }
    }

    #[inline]
    fn capacity(&self) -> Option<usize> {
        match self {
            Self::Ring(ring) => Some(ring.slots.capacity()),
            Self::Chain(_, bound) => bound.limit,
        }
    }
}

/// A fixed array of slots, and a list for admitted items that found it full. To keep the order, later
/// items go to that list too until it is empty again.
pub(super) struct Ring<T> {
    slots: ArrayQueue<T>,
    overflow: Mutex<VecDeque<T>>,
    /// The length of `overflow`, changed under its lock.
    overflowed: AtomicUsize,
}

impl<T> Ring<T> {
    #[inline]
    fn overflowed(&self) -> usize {
        // Relaxed: the items are behind the lock, and waiters fence before they read this.
        self.overflowed.load(Ordering::Relaxed)
    }

    #[inline]
    fn push(&self, item: T, admitted: bool) -> Result<(), T> {
        if self.overflowed() > 0 {
            return self.push_overflow(item, admitted);
        }
        match self.slots.push(item) {
            Err(item) if admitted => self.push_overflow(item, admitted),
            pushed => pushed,
        }
    }

    #[cold]
    fn push_overflow(&self, item: T, admitted: bool) -> Result<(), T> {
        let mut overflow = self.overflow.lock();
        if !admitted && overflow.is_empty() {
            return self.slots.push(item);
        }
        if !admitted && self.slots.len() + overflow.len() >= self.slots.capacity() {
            return Err(item);
        }
        overflow.push_back(item);
        self.overflowed.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    #[cold]
    fn pop_overflow(&self) -> Option<T> {
        if self.overflowed() == 0 {
            return None;
        }
        let mut overflow = self.overflow.lock();
        // The slots may have filled since they were found empty, and their items came first.
        self.slots.pop().or_else(|| {
            let item = overflow.pop_front()?;
            if self.overflowed.fetch_sub(1, Ordering::Relaxed) == 1 {
                overflow.shrink_to_fit();
            }
            Some(item)
        })
    }
}

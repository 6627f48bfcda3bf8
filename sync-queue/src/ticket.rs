//! Names for queued items.

use std::sync::atomic::{AtomicU64, Ordering};

/// Names one queued item, so that it can be removed.
///
/// No two tickets of a process are equal, so a ticket never means another item, even in another
/// queue. Tickets from one queue are ordered by arrival.
///
/// | queue | gives tickets |
/// |---|---|
/// | `DelayQueue`, `DeadlineQueue` and `KeyedQueue`, of `shiftwork-timed-queue` | yes |
/// | [`FifoQueue`], [`LaneQueue`], [`PriorityQueue`] and [`StealQueue`] | no |
/// | [`SyncQueue`] with `Delay` or `EarliestDeadline` | yes |
/// | [`SyncQueue`] with [`Fifo`], [`Lifo`], [`Priority`] or `ControlledDelay` | no |
/// | [`SyncQueue`] with an [`InFlightLimit`] | if the inner discipline does |
///
/// [`Fifo`]: crate::Fifo
/// [`FifoQueue`]: crate::FifoQueue
/// [`InFlightLimit`]: crate::InFlightLimit
/// [`LaneQueue`]: crate::LaneQueue
/// [`Lifo`]: crate::Lifo
/// [`Priority`]: crate::Priority
/// [`PriorityQueue`]: crate::PriorityQueue
/// [`StealQueue`]: crate::StealQueue
/// [`SyncQueue`]: crate::SyncQueue
///
/// # Example
///
/// A discipline that gives tickets:
///
/// ```
/// use shiftwork_sync_queue::{Context, Discipline, Pop, SyncQueue, Ticket};
/// use std::collections::BTreeMap;
///
/// struct Removable(BTreeMap<Ticket, char>);
///
/// impl Discipline for Removable {
///     type Key = ();
///     type Item = char;
///     type Output = char;
///
///     fn push(&mut self, (): (), item: char, _: &mut Context<char>) -> Option<Ticket> {
///         let ticket = Ticket::unique();
///         self.0.insert(ticket, item);
///         Some(ticket)
///     }
///
///     fn remove(&mut self, ticket: Ticket) -> Option<char> {
///         self.0.remove(&ticket)
///     }
///
///     fn pop(&mut self, _: &mut Context<char>) -> Pop<char> {
///         self.0.pop_first().map(|(_, item)| item).into()
///     }
/// #   fn len(&self) -> usize { self.0.len() }
/// #   fn drain(&mut self) -> Vec<char> { std::mem::take(&mut self.0).into_values().collect() }
///     // `len` and `drain` are as for any discipline.
/// }
///
/// let queue = SyncQueue::new(Removable(BTreeMap::new()));
/// let ticket = queue.push((), 'a')?.unwrap();
/// queue.push((), 'b')?;
/// assert_eq!([queue.remove(ticket), queue.remove(ticket)], [Some('a'), None]);
/// assert_eq!(queue.pop()?, 'b');
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
// Twelve bytes and not sixteen: every pending timer with a handle holds one.
#[repr(Rust, packed(4))]
pub struct Ticket {
    serial: u64,
    slot: u32,
}

impl Ticket {
    /// A ticket greater than all those made before it, for a [`Discipline`](crate::Discipline) of
    /// your own to file an item under. The type has an example.
    #[must_use]
    pub fn unique() -> Self {
        Self::from_parts(reserve(1), 0)
    }

    #[doc(hidden)]
    #[inline]
    pub fn from_parts(serial: u64, slot: u32) -> Self {
        Self { serial, slot }
    }

    #[doc(hidden)]
    #[inline]
    pub fn parts(self) -> (u64, u32) {
        (self.serial, self.slot)
    }
}

/// The first of `count` serial numbers that nobody else has. None is zero.
fn reserve(count: u64) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    // Relaxed: only the uniqueness of the numbers matters.
    NEXT.fetch_add(count, Ordering::Relaxed)
}

/// Rising serial numbers, unique in the process, that rarely touch the shared counter.
#[derive(Debug, Default)]
pub struct Serials {
    next: u64,
    end: u64,
}

impl Serials {
    /// The next number.
    #[inline]
    pub fn issue(&mut self) -> u64 {
        const BLOCK: u64 = 4096;
        if self.next == self.end {
            self.next = reserve(BLOCK);
            self.end = self.next + BLOCK;
        }
        self.next += 1;
        self.next - 1
    }
}

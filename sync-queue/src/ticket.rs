//! Names for queued items.

use std::sync::atomic::{AtomicU64, Ordering};

/// Names one queued item, so that it can be removed.
///
/// No two tickets of a process are equal, so a ticket never means another item, even in another
/// queue. Tickets from one queue are ordered by arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
// Twelve bytes and not sixteen: every pending timer with a handle holds one.
#[repr(Rust, packed(4))]
pub struct Ticket {
    serial: u64,
    slot: u32,
}

impl Ticket {
    /// A ticket greater than all those made before it, for a [`Discipline`](crate::Discipline) of
    /// your own to file an item under.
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

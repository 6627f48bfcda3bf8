//! Orders that go by arrival alone.

use std::collections::VecDeque;

use crate::internal::deque::{purge, release_spare};
use crate::{Context, Discipline, Pop, Ticket};

macro_rules! by_arrival {
    ($(#[$doc:meta])* $name:ident, $push:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name<T>(VecDeque<T>);

        impl<T> $name<T> {
            /// Creates an empty discipline. The type has an example.
            pub const fn new() -> Self {
                Self(VecDeque::new())
            }
        }

        impl<T> Default for $name<T> {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<T> Discipline for $name<T> {
            type Key = ();
            type Item = T;
            type Output = T;

            #[inline]
            fn push(&mut self, (): (), item: T, _: &mut Context<'_, T>) -> Option<Ticket> {
                self.0.$push(item);
                None
            }

            #[inline]
            fn pop(&mut self, _: &mut Context<'_, T>) -> Pop<T> {
                release_spare(&mut self.0);
                self.0.pop_front().into()
            }

            fn len(&self) -> usize {
                self.0.len()
            }

            fn drain(&mut self) -> Vec<T> {
                std::mem::take(&mut self.0).into()
            }

            fn purge(&mut self, is_dead: &dyn Fn(&T) -> bool) -> Vec<T> {
                purge(&mut self.0, is_dead)
            }
        }
    };
}

by_arrival! {
    /// First in, first out. Between threads, [`FifoQueue`](crate::FifoQueue) does this faster.
    ///
    /// ```
    /// use shiftwork_sync_queue::{Fifo, SyncQueue};
    ///
    /// let queue = SyncQueue::new(Fifo::new());
    /// queue.push_batch([((), "old"), ((), "new")])?;
    /// assert_eq!(queue.pop()?, "old");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    Fifo, push_back
}

by_arrival! {
    /// Last in, first out.
    ///
    /// ```
    /// use shiftwork_sync_queue::{Lifo, SyncQueue};
    ///
    /// let stack = SyncQueue::new(Lifo::new());
    /// stack.push((), "old")?;
    /// stack.push((), "new")?;
    /// assert_eq!(stack.pop()?, "new");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    Lifo, push_front
}

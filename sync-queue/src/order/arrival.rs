//! Orders that go by arrival alone.

use std::collections::VecDeque;

use crate::{Context, Discipline, Pop, Ticket};

/// Swaps the live items to the front, so that a panic in `is_dead` loses none.
fn purge<T>(items: &mut VecDeque<T>, is_dead: &dyn Fn(&T) -> bool) -> Vec<T> {
    let mut live = 0;
    for index in 0..items.len() {
        if !is_dead(&items[index]) {
            items.swap(live, index);
            live += 1;
        }
    }
    let dead = items.drain(live..).collect();
    items.shrink_to(2 * live.max(256));
    dead
}

macro_rules! by_arrival {
    ($(#[$doc:meta])* $name:ident, $push:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name<T>(VecDeque<T>);

        impl<T> $name<T> {
            /// Creates an empty discipline.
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
                // Gives the memory of a burst back.
                if self.0.capacity() / 4 > self.0.len().max(256) {
                    self.0.shrink_to(2 * self.0.len());
                }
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

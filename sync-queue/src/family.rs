//! The one family of operations that every queue has as methods of its own.

/// `push` in its five forms, over the methods `put([key,] item, wait)` and `put_async([key,] item)`.
#[doc(hidden)]
#[macro_export]
macro_rules! push_family {
    ($($key:ident: $Key:ty)?; $Item:ty => $Ok:ty) => {
        /// Adds an item, waiting for room if the queue is full. A refusal gives the item back.
        #[inline]
        pub fn push(&self, $($key: $Key,)? item: $Item) -> Result<$Ok, $crate::Refused<$Item>> {
            self.put($($key,)? item, $crate::Wait::DEFAULT)
        }

        /// Adds an item if there is room now. It never fails for mere contention.
        #[inline]
        pub fn try_push(&self, $($key: $Key,)? item: $Item) -> Result<$Ok, $crate::Refused<$Item>> {
            self.put($($key,)? item, $crate::Wait::NONE)
        }

        /// Adds an item, waiting for room for at most `timeout` of real time.
        pub fn push_timeout(
            &self,
            $($key: $Key,)?
            item: $Item,
            timeout: ::std::time::Duration,
        ) -> Result<$Ok, $crate::Refused<$Item>> {
            self.put($($key,)? item, $crate::Wait::at_most(timeout))
        }

        /// Adds an item, waiting for room until `deadline` on the system's clock.
        pub fn push_deadline(
            &self,
            $($key: $Key,)?
            item: $Item,
            deadline: ::std::time::Instant,
        ) -> Result<$Ok, $crate::Refused<$Item>> {
            self.put($($key,)? item, $crate::internal::wait_until(deadline))
        }

        /// As [`push`](Self::push), but awaits room and blocks no thread.
        ///
        /// Dropping the future drops the item, which has not entered the queue. No room and no
        /// wake-up is lost. [`OfferFuture`](crate::OfferFuture) has examples, and a way to get the
        /// item back.
        #[doc(alias = "send_async")]
        #[inline]
        pub fn push_async(&self, $($key: $Key,)? item: $Item) -> $crate::OfferFuture<'_, Self, $Ok> {
            self.put_async($($key,)? item)
        }
    };
}

/// `push_batch` and `try_push_batch`, over a method `put_all(entries, wait)`.
#[doc(hidden)]
#[macro_export]
macro_rules! batch_family {
    ($Entry:ty) => {
        /// Adds all of `items` in order, waiting for room as needed. Other threads' items may come
        /// between them. At the first refusal it gives back that item and all those after it.
        #[inline]
        pub fn push_batch(
            &self,
            items: impl IntoIterator<Item = $Entry>,
        ) -> Result<(), $crate::Refused<Vec<$Entry>>> {
            self.put_all(items.into_iter().collect(), $crate::Wait::DEFAULT)
        }

        /// Adds as many of `items` as there is room for now, and gives back the rest.
        pub fn try_push_batch(
            &self,
            items: impl IntoIterator<Item = $Entry>,
        ) -> Result<(), $crate::Refused<Vec<$Entry>>> {
            self.put_all(items.into_iter().collect(), $crate::Wait::NONE)
        }
    };
}

/// The consumer's side and the rest, over the type's [`Queue`](crate::Queue) implementation.
#[doc(hidden)]
#[macro_export]
macro_rules! pop_family {
    ($Item:ty => $Output:ty) => {
        /// Takes the next item, waiting for one. It fails only when the queue is closed and empty.
        #[inline]
        pub fn pop(&self) -> Result<$Output, $crate::PopError> {
            $crate::Queue::take(self, $crate::Wait::DEFAULT)
        }

        /// Takes the next item if one is ready now. It never fails for mere contention.
        #[inline]
        pub fn try_pop(&self) -> Result<$Output, $crate::PopError> {
            $crate::Queue::take(self, $crate::Wait::NONE)
        }

        /// Takes the next item, waiting for at most `timeout` of real time. An item that is ready is
        /// given even if the timeout is zero.
        pub fn pop_timeout(
            &self,
            timeout: ::std::time::Duration,
        ) -> Result<$Output, $crate::PopError> {
            $crate::Queue::take(self, $crate::Wait::at_most(timeout))
        }

        /// Takes the next item, waiting until `deadline` on the system's clock.
        pub fn pop_deadline(
            &self,
            deadline: ::std::time::Instant,
        ) -> Result<$Output, $crate::PopError> {
            $crate::Queue::take(self, $crate::internal::wait_until(deadline))
        }

        /// As [`pop`](Self::pop), but awaits an item and blocks no thread.
        ///
        /// Dropping the future loses no item and no wake-up. [`TakeFuture`](crate::TakeFuture) has
        /// an example.
        #[doc(alias = "recv_async")]
        #[inline]
        pub fn pop_async(&self) -> $crate::TakeFuture<'_, Self> {
            $crate::Queue::take_async(self, $crate::Wait::DEFAULT)
        }

        /// Waits for one item, then appends it and others that are ready to `into`, `max` at most.
        /// Returns how many it appended, which is zero only if `max` is.
        #[inline]
        pub fn pop_batch(
            &self,
            into: &mut Vec<$Output>,
            max: usize,
        ) -> Result<usize, $crate::PopError> {
            $crate::internal::take_batch(self, into, max, $crate::Wait::DEFAULT)
        }

        /// As [`pop_batch`](Self::pop_batch), but fails if no item is ready now.
        pub fn try_pop_batch(
            &self,
            into: &mut Vec<$Output>,
            max: usize,
        ) -> Result<usize, $crate::PopError> {
            $crate::internal::take_batch(self, into, max, $crate::Wait::NONE)
        }

        /// Pops items, waiting for each, until the queue is closed and empty.
        pub fn iter(&self) -> $crate::Iter<'_, Self> {
            $crate::Iter::new(self)
        }

        /// Pops items, awaiting each, until the queue is closed and empty. It needs the `stream`
        /// feature.
        ///
        /// Dropping the stream loses no item and no wake-up. [`PopStream`](crate::PopStream) has an
        /// example.
        #[cfg(feature = "stream")]
        pub fn stream(&self) -> $crate::PopStream<'_, Self> {
            $crate::PopStream::new(self)
        }

        /// Refuses all further items and wakes every waiter. The items inside still come out.
        pub fn close(&self) {
            $crate::Queue::close(self);
        }

        /// Takes out every item now, ready or not. The queue stays open unless it was closed.
        pub fn drain(&self) -> Vec<$Item> {
            $crate::Queue::drain(self)
        }

        /// How many items the queue holds, ready or not.
        pub fn len(&self) -> usize {
            $crate::Queue::len(self)
        }

        /// Whether the queue holds no item.
        pub fn is_empty(&self) -> bool {
            $crate::Queue::is_empty(self)
        }

        /// How many items fill the queue, if it is bounded.
        pub fn capacity(&self) -> Option<usize> {
            $crate::Queue::capacity(self)
        }
    };
}

/// The methods of [`Queue`](crate::Queue) but `offer` and `backend`, for a type that wraps another
/// queue. The second form converts what the inner queue gives, and leaves out `drain` and `take_ready`.
#[doc(hidden)]
#[macro_export]
macro_rules! delegate_queue {
    ($this:ident => $inner:expr) => {
        $crate::delegate_queue!($this => $inner, ::std::convert::identity);

        fn drain(&$this) -> Vec<Self::Item> {
            $crate::Queue::drain(&$inner)
        }

        #[inline]
        fn take_ready(&$this, into: &mut Vec<Self::Output>, max: usize) {
            $crate::Queue::take_ready(&$inner, into, max);
        }
    };
    ($this:ident => $inner:expr, $convert:expr) => {
        #[inline]
        fn take(&$this, wait: $crate::Wait) -> Result<Self::Output, $crate::PopError> {
            $crate::Queue::take(&$inner, wait).map($convert)
        }

        fn close(&$this) {
            $crate::Queue::close(&$inner);
        }

        fn len(&$this) -> usize {
            $crate::Queue::len(&$inner)
        }

        fn capacity(&$this) -> Option<usize> {
            $crate::Queue::capacity(&$inner)
        }

        fn remove(&$this, ticket: $crate::Ticket) -> Option<Self::Item> {
            $crate::Queue::remove(&$inner, ticket)
        }
    };
}

/// `Debug` and `IntoIterator for &Queue`, which ask nothing of the items.
#[doc(hidden)]
#[macro_export]
macro_rules! queue_traits {
    ([$($generics:tt)*] $name:ident<$($parameter:ident),*>) => {
        impl<$($generics)*> ::std::fmt::Debug for $name<$($parameter),*> {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("len", &self.len())
                    .field("capacity", &self.capacity())
                    .field("closed", &self.is_closed())
                    .finish()
            }
        }

        impl<'a, $($generics)*> IntoIterator for &'a $name<$($parameter),*> {
            type Item = <$name<$($parameter),*> as $crate::Queue>::Output;
            type IntoIter = $crate::Iter<'a, $name<$($parameter),*>>;

            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }
    };
}

//! The consumer's methods, and the rest.

/// `pop` in its forms, `close`, `drain` and the counts. See [`queue_methods`](crate::queue_methods).
#[doc(hidden)]
#[macro_export]
macro_rules! pop_family {
    (
        $Item:ty => $Output:ty;
        $bound:ident, $setup:tt, $k:literal, $two:literal, $get:literal
    ) => {
        /// Takes the next item, waiting for one.
        ///
        /// # Errors
        ///
        /// [`Closed`](crate::PopError::Closed) once the queue is closed and empty.
        ///
        #[doc = $crate::example_lines!(start $setup PopError)]
        #[doc = concat!("queue.push(", $k, "'a')?;")]
        /// queue.close();
        #[doc = concat!("assert_eq!(queue.pop()?", $get, ", 'a');")]
        /// assert_eq!(queue.pop().unwrap_err(), PopError::Closed);
        #[doc = $crate::example_lines!(end)]
        #[doc(alias = "recv")]
        #[inline]
        pub fn pop(&self) -> Result<$Output, $crate::PopError> {
            $crate::Queue::take(self, $crate::Wait::DEFAULT)
        }

        /// Takes the next item if one is ready now. It never fails for mere contention.
        ///
        /// # Errors
        ///
        /// [`Empty`](crate::PopError::Empty) if none is ready, and
        /// [`Closed`](crate::PopError::Closed) once the queue is closed and empty.
        ///
        #[doc = $crate::example_lines!(start $setup PopError)]
        /// assert_eq!(queue.try_pop().unwrap_err(), PopError::Empty);
        #[doc = concat!("queue.push(", $k, "'a')?;")]
        #[doc = concat!("assert_eq!(queue.try_pop()?", $get, ", 'a');")]
        #[doc = $crate::example_lines!(end)]
        #[doc(alias("try_recv", "poll"))]
        #[inline]
        pub fn try_pop(&self) -> Result<$Output, $crate::PopError> {
            $crate::Queue::take(self, $crate::Wait::NONE)
        }

        /// Takes the next item, waiting for at most `timeout` of real time. An item that is ready is
        /// given even if the timeout is zero.
        ///
        /// # Errors
        ///
        /// [`TimedOut`](crate::PopError::TimedOut) if none becomes ready, and
        /// [`Closed`](crate::PopError::Closed) once the queue is closed and empty.
        ///
        #[doc = $crate::example_lines!(start $setup PopError)]
        #[doc = concat!("queue.push(", $k, "'a')?;")]
        #[doc = concat!("assert_eq!(queue.pop_timeout(Duration::ZERO)?", $get, ", 'a');")]
        /// assert_eq!(queue.pop_timeout(Duration::from_millis(1)).unwrap_err(), PopError::TimedOut);
        #[doc = $crate::example_lines!(end)]
        #[doc(alias = "recv_timeout")]
        pub fn pop_timeout(
            &self,
            timeout: ::std::time::Duration,
        ) -> Result<$Output, $crate::PopError> {
            $crate::Queue::take(self, $crate::Wait::at_most(timeout))
        }

        /// Takes the next item, waiting until `deadline` on the system's clock.
        ///
        /// # Errors
        ///
        /// [`TimedOut`](crate::PopError::TimedOut) if none becomes ready, and
        /// [`Closed`](crate::PopError::Closed) once the queue is closed and empty.
        ///
        #[doc = $crate::example_lines!(start $setup PopError)]
        /// let end = Instant::now() + Duration::from_millis(1);
        #[doc = concat!("queue.push(", $k, "'a')?;")]
        #[doc = concat!("assert_eq!(queue.pop_deadline(end)?", $get, ", 'a');")]
        /// assert_eq!(queue.pop_deadline(end).unwrap_err(), PopError::TimedOut);
        /// assert!(Instant::now() >= end);
        #[doc = $crate::example_lines!(end)]
        #[doc(alias = "recv_deadline")]
        pub fn pop_deadline(
            &self,
            deadline: ::std::time::Instant,
        ) -> Result<$Output, $crate::PopError> {
            $crate::Queue::take(self, $crate::internal::wait_until(deadline))
        }

        /// As [`pop`](Self::pop), with the same error, but awaits an item and blocks no thread.
        /// Dropping the future loses no item and no wake-up.
        ///
        #[doc = $crate::example_lines!(start $setup)]
        #[doc = $crate::example_lines!(start_async)]
        /// let next = queue.pop_async();
        #[doc = concat!("queue.push(", $k, "'a')?;")]
        #[doc = concat!("assert_eq!(next.await?", $get, ", 'a');")]
        #[doc = $crate::example_lines!(end_async)]
        #[doc(alias = "recv_async")]
        #[inline]
        pub fn pop_async(&self) -> $crate::PopFuture<'_, Self> {
            $crate::Queue::take_async(self, $crate::Wait::DEFAULT)
        }

        /// Waits for one item, then appends it and others that are ready to `into`, `max` at most.
        /// Returns how many it appended, which is zero only if `max` is.
        ///
        /// # Errors
        ///
        /// As [`pop`](Self::pop).
        ///
        #[doc = $crate::example_lines!(start $setup)]
        #[doc = concat!("queue.push_batch(", $two, ")?;")]
        /// let mut batch = Vec::new();
        /// assert_eq!(queue.pop_batch(&mut batch, 10)?, 2);
        #[doc = $crate::example_lines!(end)]
        #[doc(alias = "recv_many")]
        #[inline]
        pub fn pop_batch(
            &self,
            into: &mut Vec<$Output>,
            max: usize,
        ) -> Result<usize, $crate::PopError> {
            $crate::internal::take_batch(self, into, max, $crate::Wait::DEFAULT)
        }

        /// As [`pop_batch`](Self::pop_batch), but does not wait.
        ///
        /// # Errors
        ///
        /// As [`try_pop`](Self::try_pop).
        ///
        #[doc = $crate::example_lines!(start $setup PopError)]
        #[doc = concat!("queue.push_batch(", $two, ")?;")]
        /// let mut batch = Vec::new();
        /// assert_eq!(queue.try_pop_batch(&mut batch, 10), Ok(2));
        /// assert_eq!(queue.try_pop_batch(&mut batch, 10), Err(PopError::Empty));
        #[doc = $crate::example_lines!(end)]
        #[doc(alias("drainTo", "try_iter"))]
        pub fn try_pop_batch(
            &self,
            into: &mut Vec<$Output>,
            max: usize,
        ) -> Result<usize, $crate::PopError> {
            $crate::internal::take_batch(self, into, max, $crate::Wait::NONE)
        }

        /// Pops items, waiting for each, until the queue is closed and empty.
        ///
        #[doc = $crate::example_lines!(start $setup)]
        /// std::thread::scope(|s| {
        ///     let consumer = s.spawn(|| queue.iter().count());
        #[doc = concat!("    queue.push_batch(", $two, ").unwrap();")]
        ///     queue.close();
        ///     assert_eq!(consumer.join().unwrap(), 2);
        /// });
        #[doc = $crate::example_lines!(end)]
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

        /// Refuses all further items and wakes every waiter. The items inside still come out, so
        /// this is a graceful shutdown.
        ///
        #[doc = $crate::example_lines!(start $setup)]
        #[doc = concat!("queue.push(", $k, "'a')?;")]
        /// queue.close();
        #[doc = concat!("assert!(queue.is_closed() && queue.push(", $k, "'b').is_err());")]
        #[doc = concat!("assert_eq!(queue.pop()?", $get, ", 'a');")]
        #[doc = $crate::example_lines!(end)]
        #[doc(alias = "disconnect")]
        pub fn close(&self) {
            $crate::Queue::close(self);
        }

        /// Takes out every item now, ready or not. The queue stays open unless it was closed.
        ///
        #[doc = $crate::example_lines!(start $setup)]
        #[doc = concat!("queue.push(", $k, "'a')?;")]
        /// assert_eq!(queue.drain(), ['a']);
        /// assert!(queue.is_empty() && !queue.is_closed());
        #[doc = $crate::example_lines!(end)]
        #[doc(alias = "clear")]
        pub fn drain(&self) -> Vec<$Item> {
            $crate::Queue::drain(self)
        }

        /// How many items the queue holds, ready or not.
        ///
        #[doc = $crate::example_lines!(start $setup)]
        #[doc = concat!("queue.push(", $k, "'a')?;")]
        /// assert_eq!((queue.len(), queue.is_empty()), (1, false));
        #[doc = $crate::example_lines!($bound "assert_eq!(queue.capacity(), Some(2));")]
        #[doc = $crate::example_lines!(end)]
        #[doc(alias = "size")]
        pub fn len(&self) -> usize {
            $crate::Queue::len(self)
        }

        /// Whether the queue holds no item. [`len`](Self::len) has an example.
        pub fn is_empty(&self) -> bool {
            $crate::Queue::is_empty(self)
        }

        /// How many items fill the queue, if it is bounded. [`len`](Self::len) has an example.
        pub fn capacity(&self) -> Option<usize> {
            $crate::Queue::capacity(self)
        }
    };
}

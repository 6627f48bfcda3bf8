//! The producer's methods.

/// `push` in its seven forms. See [`queue_methods`](crate::queue_methods).
#[doc(hidden)]
#[macro_export]
macro_rules! push_family {
    (
        $($key:ident: $Key:ty)?; $Item:ty => $Ok:ty, $Entry:ty;
        $push_doc:literal, $refusals:literal;
        $bound:ident, $setup:tt, $k:literal, $two:literal
    ) => {
        /// Adds an item, waiting for room if the queue is full.
        #[doc = $push_doc]
        ///
        /// # Errors
        ///
        /// Gives the item back, as [`Closed`](crate::Reason::Closed) if the queue is closed.
        #[doc = $refusals]
        ///
        #[doc = $crate::example_lines!(start $setup Reason)]
        #[doc = concat!("queue.push(", $k, "'a')?;")]
        /// queue.close();
        #[doc = concat!("let refused = queue.push(", $k, "'b').unwrap_err();")]
        /// assert_eq!((refused.reason(), refused.into_inner()), (Reason::Closed, 'b'));
        #[doc = $crate::example_lines!(end)]
        #[doc(alias("send", "put"))]
        #[inline]
        pub fn push(&self, $($key: $Key,)? item: $Item) -> Result<$Ok, $crate::Refused<$Item>> {
            self.put($($key,)? item, $crate::Wait::DEFAULT)
        }

        /// Adds an item if there is room now. It never fails for mere contention.
        ///
        /// # Errors
        ///
        /// As [`push`](Self::push), and [`Full`](crate::Reason::Full) if there is no room.
        ///
        #[doc = $crate::example_lines!(start $setup Reason)]
        #[doc = concat!("assert!(queue.try_push(", $k, "'a').is_ok());")]
        #[doc = $crate::example_lines!($bound "queue.try_push(" $k "'b')?;")]
        #[doc = $crate::example_lines!($bound "let third = queue.try_push(" $k "'c');")]
        #[doc = $crate::example_lines!($bound "assert_eq!(third.unwrap_err().reason(), Reason::Full);")]
        #[doc = $crate::example_lines!(end)]
        #[doc(alias = "try_send")]
        #[inline]
        pub fn try_push(&self, $($key: $Key,)? item: $Item) -> Result<$Ok, $crate::Refused<$Item>> {
            self.put($($key,)? item, $crate::Wait::NONE)
        }

        /// Adds an item, waiting for room for at most `timeout` of real time.
        ///
        /// # Errors
        ///
        /// As [`push`](Self::push), and [`TimedOut`](crate::Reason::TimedOut) if no room appears.
        ///
        #[doc = $crate::example_lines!(start $setup Reason)]
        /// let timeout = Duration::from_millis(1);
        #[doc = concat!("assert!(queue.push_timeout(", $k, "'a', timeout).is_ok());")]
        #[doc = $crate::example_lines!($bound "queue.push(" $k "'b')?;")]
        #[doc = $crate::example_lines!($bound "let third = queue.push_timeout(" $k "'c', timeout);")]
        #[doc = $crate::example_lines!($bound "assert_eq!(third.unwrap_err().reason(), Reason::TimedOut);")]
        #[doc = $crate::example_lines!(end)]
        #[doc(alias = "send_timeout")]
        pub fn push_timeout(
            &self,
            $($key: $Key,)?
            item: $Item,
            timeout: ::std::time::Duration,
        ) -> Result<$Ok, $crate::Refused<$Item>> {
            self.put($($key,)? item, $crate::Wait::at_most(timeout))
        }

        /// Adds an item, waiting for room until `deadline` on the system's clock.
        ///
        /// # Errors
        ///
        /// As [`push`](Self::push), and [`TimedOut`](crate::Reason::TimedOut) if no room appears.
        ///
        #[doc = $crate::example_lines!(start $setup Reason)]
        /// let end = Instant::now() + Duration::from_millis(1);
        #[doc = concat!("assert!(queue.push_deadline(", $k, "'a', end).is_ok());")]
        #[doc = $crate::example_lines!($bound "queue.push(" $k "'b')?;")]
        #[doc = $crate::example_lines!($bound "let third = queue.push_deadline(" $k "'c', end);")]
        #[doc = $crate::example_lines!($bound "assert_eq!(third.unwrap_err().reason(), Reason::TimedOut);")]
        #[doc = $crate::example_lines!(end)]
        #[doc(alias = "send_deadline")]
        pub fn push_deadline(
            &self,
            $($key: $Key,)?
            item: $Item,
            deadline: ::std::time::Instant,
        ) -> Result<$Ok, $crate::Refused<$Item>> {
            self.put($($key,)? item, $crate::internal::wait_until(deadline))
        }

        /// As [`push`](Self::push), with the same errors, but awaits room and blocks no thread.
        ///
        /// Dropping the future drops the item, which has not entered the queue. No room and no
        /// wake-up is lost. [`PushFuture`](crate::PushFuture) has a way to get the item back.
        ///
        #[doc = $crate::example_lines!(start $setup)]
        #[doc = $crate::example_lines!(start_async)]
        #[doc = concat!("queue.push_async(", $k, "'a').await?;")]
        /// assert_eq!(queue.drain(), ['a']);
        #[doc = $crate::example_lines!(end_async)]
        #[doc(alias = "send_async")]
        #[inline]
        pub fn push_async(&self, $($key: $Key,)? item: $Item) -> $crate::PushFuture<'_, Self, $Ok> {
            self.put_async($($key,)? item)
        }

        /// Adds all of `items` in order, waiting for room as [`push`](Self::push) does. Other threads'
        /// items may come between them.
        ///
        /// # Errors
        ///
        /// At the first refusal it gives back that item and all those after it.
        ///
        #[doc = $crate::example_lines!(start $setup)]
        #[doc = concat!("queue.push_batch(", $two, ")?;")]
        /// assert_eq!(queue.len(), 2);
        #[doc = $crate::example_lines!(end)]
        #[inline]
        pub fn push_batch(
            &self,
            items: impl IntoIterator<Item = $Entry>,
        ) -> Result<(), $crate::Refused<Vec<$Entry>>> {
            self.put_all(items.into_iter().collect(), $crate::Wait::DEFAULT)
        }

        /// Adds as many of `items` as there is room for now, in order.
        ///
        /// # Errors
        ///
        /// At the first refusal it gives back that item and all those after it.
        ///
        #[doc = $crate::example_lines!(start $setup)]
        #[doc = concat!("assert!(queue.try_push_batch(", $two, ").is_ok());")]
        #[doc = $crate::example_lines!($bound "queue.pop()?;")]
        #[doc = $crate::example_lines!($bound "let rest = queue.try_push_batch(" $two ").unwrap_err();")]
        #[doc = $crate::example_lines!($bound "assert_eq!(rest.into_inner().len(), 1);")]
        #[doc = $crate::example_lines!(end)]
        pub fn try_push_batch(
            &self,
            items: impl IntoIterator<Item = $Entry>,
        ) -> Result<(), $crate::Refused<Vec<$Entry>>> {
            self.put_all(items.into_iter().collect(), $crate::Wait::NONE)
        }
    };
}

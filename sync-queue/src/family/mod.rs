//! The one family of operations that every queue has as methods of its own.
//!
//! Each method's example is written once, and is shown and tested with each queue's own type.

mod pop;
mod push;

/// `push`, `pop` and their kin, over the type's [`Queue`](crate::Queue) implementation and its
/// methods `put([key,] item, wait)`, `put_async([key,] item)` and `put_all(entries, wait)`.
///
/// `push_doc` ends the summary of `push`, and `refusals` its list of errors. `example` has:
///
/// 1. `bounded` or `unbounded`;
/// 2. what to import from the queue's crate;
/// 3. the lines that create `queue`, with a capacity of 2 if it is bounded;
/// 4. what comes before the item in a push;
/// 5. a batch of `'a'` and `'b'`;
/// 6. what gets the item out of a pop's result.
#[doc(hidden)]
#[macro_export]
macro_rules! queue_methods {
    (
        push($($key:ident: $Key:ty)?; $Item:ty) -> $Ok:ty,
        push_batch($Entry:ty),
        pop -> $Output:ty,
        push_doc: $push_doc:literal,
        refusals: $refusals:literal,
        example: [$bound:ident, $names:literal, $new:literal, $k:literal, $two:literal, $get:literal],
    ) => {
        $crate::push_family!(
            $($key: $Key)?; $Item => $Ok, $Entry; $push_doc, $refusals; $bound, [$names, $new], $k, $two
        );
        $crate::pop_family!($Item => $Output; $bound, [$names, $new], $k, $two, $get);
    };
}

/// Lines of a method's example: its start, its end, or those that need a bounded queue.
#[doc(hidden)]
#[macro_export]
macro_rules! example_lines {
    (start [$names:literal, $new:literal] $($more:ident)*) => {
        concat!(
            "# Example\n\n```\n# use std::time::{Duration, Instant};\n",
            "use ", env!("CARGO_CRATE_NAME"), "::", $names, ";\n",
            $("use ", env!("CARGO_CRATE_NAME"), "::", stringify!($more), ";\n",)*
            "\n", $new
        )
    };
    (end) => {
        "# Ok::<(), Box<dyn std::error::Error>>(())\n```"
    };
    (start_async) => {
        "# shiftwork_sync_queue::internal::polled::Polled::block_on(Box::pin(async {"
    };
    (end_async) => {
        concat!("# Ok::<_, Box<dyn std::error::Error>>(()) }))?;\n", $crate::example_lines!(end))
    };
    (bounded $($part:literal)*) => {
        concat!($($part),*)
    };
    (unbounded $($part:literal)*) => {
        "#"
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

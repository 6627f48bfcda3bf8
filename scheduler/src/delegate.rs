//! The methods that the newtypes of every executor have, written once.

mod options;

/// Gives a newtype the methods of the [`Scheduler`](crate::Scheduler), [`Handle`](crate::Handle) or
/// [`SchedulerBuilder`](crate::SchedulerBuilder) that it hides. It only forwards to their public
/// methods, so an executor that need not hide its queue's type has no use for it.
///
/// | form | for | gives |
/// |---|---|---|
/// | `handle: H` | a tuple struct around an executor that dereferences to a `Handle` | `stats`, `capacity`, `is_closed`, `closed`, `wait_idle`, `wait_empty`, `Executor` and `Settle` |
/// | `owner: O => H` | a struct with the fields `scheduler` and `handle` | `handle`, the shutdowns, `close`, `detach`, `Deref`, `Debug`, `Executor`, `Settle` and `SpawnFutureExt` |
/// | `owner: O => H, workers` | the same | also `workers` and `set_workers` |
/// | `owner: O => H, own_shutdown` | the same | of the shutdowns only `close` and `shutdown_now` |
/// | `builder: groups` | the `impl` of a struct with the field `builder` | the options below |
/// | `executor: self => expr` | an `impl Executor` | all its methods |
///
/// `H` and `O` may have one type parameter with one bound, as in `owner: O<K: Bound> => H<K>`.
///
/// | group | options |
/// |---|---|
/// | `workers` | `workers`, `max_workers`, `keep_alive` |
/// | `bounded`, `wait_for_timers` | the one of that name |
/// | `thread_hooks` | `name`, `on_thread_start`, `on_thread_stop` |
/// | `threads` | those and `stack_size` |
/// | `tasks` | `on_panic`, `time_every_task` |
/// | `clock` | `clock`, which sets a field of that name to an [`AnyClock`](crate::AnyClock) |
/// | `deadlines` | `bounded`, `shed_at` and `default_deadline`, of a [`DeadlineQueueBuilder`](crate::DeadlineQueueBuilder) in the field `queue` |
/// | `controlled_delay` | `bounded`, and a private `queue(max_in_flight)` that makes the queue from the fields `target`, `interval`, `capacity` and `clock` |
/// | `keys` | `running_per_key`, `queued_per_key`, `rate_per_key` and `burst_per_key`, of a [`KeyedQueueBuilder`](crate::KeyedQueueBuilder) in the field `queue` |
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{Handle, Lifo, Scheduler, SyncQueue, Task, delegate};
///
/// type Stack = SyncQueue<Lifo<Task>>;
///
/// pub struct LifoPool {
///     scheduler: Scheduler<Stack>,
///     handle: LifoHandle,
/// }
/// delegate!(owner: LifoPool => LifoHandle, workers);
///
/// #[derive(Clone)]
/// pub struct LifoHandle(Handle<Stack>);
/// delegate!(handle: LifoHandle);
///
/// let scheduler = Scheduler::builder(Stack::default()).workers(2).build_running()?;
/// let pool = LifoPool { handle: LifoHandle(scheduler.handle()), scheduler };
/// assert_eq!(pool.spawn(|| 6 * 7)?.join()?, 42);
/// assert_eq!(pool.workers(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[macro_export]
macro_rules! delegate {
    (handle: $Handle:ident$(<$K:ident: $Bound:path>)?) => {
        impl$(<$K: $Bound>)? $Handle$(<$K>)? {
            /// The counts so far.
            ///
            /// [Example](shiftwork_scheduler::Stats).
            #[must_use]
            #[doc(alias = "metrics")]
            pub fn stats(&self) -> $crate::Stats {
                self.0.stats()
            }

            /// How many queued tasks fill the executor, if it is bounded.
            ///
            /// [Example](shiftwork_scheduler::SchedulerBuilder::bounded).
            #[must_use]
            pub fn capacity(&self) -> Option<usize> {
                self.0.capacity()
            }

            /// Whether work from outside is refused: a shutdown has begun, or the host has closed.
            ///
            /// [Example](shiftwork_scheduler::Scheduler::close).
            #[must_use]
            #[doc(alias = "isShutdown")]
            pub fn is_closed(&self) -> bool {
                self.0.is_closed()
            }

            #[doc = $crate::delegate!(@doc closed)]
            ///
            /// [Example](shiftwork_scheduler::Handle::closed).
            #[doc(alias = "awaitTermination")]
            pub fn closed(&self) -> impl ::std::future::Future<Output = ()> + Send {
                self.0.closed()
            }

            /// Waits until nothing runs and nothing is queued and due. It does not wait for a
            /// suspended future. [Example](shiftwork_scheduler::Handle::wait_idle).
            ///
            /// # Panics
            ///
            /// If called from one of the executor's own tasks, which would wait for itself.
            #[track_caller]
            #[doc(alias = "awaitQuiescence")]
            pub fn wait_idle(&self) {
                self.0.wait_idle();
            }

            /// As [`wait_idle`](Self::wait_idle) for at most `timeout` of real time. Says whether
            /// the executor is idle. [Example](shiftwork_scheduler::Handle::wait_idle_timeout).
            ///
            /// # Panics
            ///
            /// As `wait_idle` does.
            #[must_use]
            #[track_caller]
            pub fn wait_idle_timeout(&self, timeout: ::std::time::Duration) -> bool {
                self.0.wait_idle_timeout(timeout)
            }

            /// As [`wait_idle`](Self::wait_idle), and also waits for suspended futures and for the
            /// timers that are not yet due. It does not wait for periodic tasks.
            /// [Example](shiftwork_scheduler::Handle::wait_empty).
            ///
            /// # Panics
            ///
            /// As `wait_idle` does.
            #[track_caller]
            pub fn wait_empty(&self) {
                self.0.wait_empty();
            }

            /// As [`wait_empty`](Self::wait_empty) for at most `timeout` of real time. Says whether
            /// the executor is empty. [Example](shiftwork_scheduler::Handle::wait_empty_timeout).
            ///
            /// # Panics
            ///
            /// As `wait_idle` does.
            #[must_use]
            #[track_caller]
            pub fn wait_empty_timeout(&self, timeout: ::std::time::Duration) -> bool {
                self.0.wait_empty_timeout(timeout)
            }
        }

        impl$(<$K: $Bound>)? $crate::Executor for $Handle$(<$K>)? {
            $crate::delegate!(executor: self => self.0);
        }

        $crate::delegate!(@settle $Handle$(<$K: $Bound>)?, 0);
    };
    (owner: $Owner:ident$(<$K:ident: $Bound:path>)? => $Handle:ty, workers) => {
        impl$(<$K: $Bound>)? $Owner$(<$K>)? {
            /// How many worker threads it keeps, as it was built or last told. Its stats say how many
            /// it has now.
            #[must_use]
            #[doc(alias("current_num_threads", "num_workers", "getCorePoolSize"))]
            pub fn workers(&self) -> usize {
                self.scheduler.workers()
            }

            #[doc = $crate::delegate!(@doc set_workers)]
            ///
            /// [Example](shiftwork_scheduler::Scheduler::set_workers).
            ///
            /// # Errors
            ///
            /// If `workers` is out of range, the pool has shut down, or the system refuses a thread.
            #[doc(alias("set_num_threads", "setCorePoolSize", "resize"))]
            pub fn set_workers(&self, workers: usize) -> ::std::result::Result<(), $crate::ResizeError> {
                self.scheduler.set_workers(workers)
            }
        }

        $crate::delegate!(owner: $Owner$(<$K: $Bound>)? => $Handle);
    };
    (owner: $Owner:ident$(<$K:ident: $Bound:path>)? => $Handle:ty) => {
        impl$(<$K: $Bound>)? $Owner$(<$K>)? {
            #[doc = $crate::delegate!(@doc graceful)]
            ///
            /// [Example](shiftwork_scheduler::Scheduler::shutdown).
            #[doc(alias = "graceful shutdown")]
            pub fn shutdown(&self) {
                self.scheduler.shutdown();
            }

            #[doc = $crate::delegate!(@doc timed)]
            ///
            /// [Example](shiftwork_scheduler::Unfinished).
            #[doc(alias = "awaitTermination")]
            pub fn shutdown_timeout(&self, timeout: ::std::time::Duration) -> $crate::Unfinished {
                self.scheduler.shutdown_timeout(timeout)
            }

            #[doc = $crate::delegate!(@doc detach)]
            ///
            /// [Example](shiftwork_scheduler::Scheduler::detach).
            #[doc(alias = "shutdown_background")]
            pub fn detach(&self) {
                self.scheduler.detach();
            }
        }

        $crate::delegate!(owner: $Owner$(<$K: $Bound>)? => $Handle, own_shutdown);
    };
    (owner: $Owner:ident$(<$K:ident: $Bound:path>)? => $Handle:ty, own_shutdown) => {
        impl$(<$K: $Bound>)? $Owner$(<$K>)? {
            /// A cheap, cloneable, `'static` way in. One that outlives this owner gets refusals.
            ///
            /// [Example](shiftwork_scheduler::Handle).
            #[must_use]
            pub fn handle(&self) -> $Handle {
                self.handle.clone()
            }

            #[doc = $crate::delegate!(@doc close)]
            ///
            /// [Example](shiftwork_scheduler::Scheduler::close).
            pub fn close(&self) {
                self.scheduler.close();
            }

            #[doc = $crate::delegate!(@doc now)]
            ///
            /// [Example](shiftwork_scheduler::Scheduler::shutdown_now).
            #[doc(alias = "shutdownNow")]
            pub fn shutdown_now(&self) -> Vec<$crate::Task> {
                self.scheduler.shutdown_now()
            }
        }

        impl$(<$K: $Bound>)? ::std::ops::Deref for $Owner$(<$K>)? {
            type Target = $Handle;

            #[inline]
            fn deref(&self) -> &$Handle {
                &self.handle
            }
        }

        impl$(<$K: $Bound>)? ::std::fmt::Debug for $Owner$(<$K>)? {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.debug_tuple(stringify!($Owner)).field(&*self.scheduler).finish()
            }
        }

        impl$(<$K: $Bound>)? $crate::Executor for $Owner$(<$K>)? {
            $crate::delegate!(executor: self => self.handle);
        }

        $crate::delegate!(@settle $Owner$(<$K: $Bound>)?, scheduler);

        impl$(<$K: $Bound>)? $crate::SpawnFutureExt for $Owner$(<$K>)? {
            type Handle = $Handle;

            #[inline]
            fn handle_for_future(&self) -> $Handle {
                self.handle()
            }
        }
    };
    (executor: $this:ident => $inner:expr) => {
        #[inline(always)]
        fn submit(
            &$this,
            task: $crate::Task,
            wait: $crate::Wait,
        ) -> ::std::result::Result<(), $crate::Refused<$crate::Task>> {
            $crate::Executor::submit(&$inner, task, wait)
        }

        fn resubmit(
            &$this,
            task: $crate::Task,
            cause: $crate::Cause,
        ) -> ::std::result::Result<(), $crate::Refused<$crate::Task>> {
            $crate::Executor::resubmit(&$inner, task, cause)
        }

        fn poll_submit<'submit>(
            &'submit $this,
            submission: &mut $crate::Submission<'submit>,
            waker: &::std::task::Waker,
        ) -> ::std::task::Poll<::std::result::Result<(), $crate::Refused<$crate::Task>>> {
            $crate::Executor::poll_submit(&$inner, submission, waker)
        }

        fn needs_this_thread(&$this) -> bool {
            $crate::Executor::needs_this_thread(&$inner)
        }

        fn is_blocked_by_caller(&$this) -> bool {
            $crate::Executor::is_blocked_by_caller(&$inner)
        }

        fn is_terminated(&$this) -> bool {
            $crate::Executor::is_terminated(&$inner)
        }
    };
    (@settle $Type:ident$(<$K:ident: $Bound:path>)?, $field:tt) => {
        impl$(<$K: $Bound>)? $crate::Settle for $Type$(<$K>)? {
            fn settle(&self) -> u64 {
                self.$field.settle()
            }

            fn next_due(&self) -> Option<::std::time::Instant> {
                self.$field.next_due()
            }
        }
    };
    (builder: $($group:ident),+) => {
        $($crate::delegate_option!($group);)+
    };
    (@doc name) => {
        "Names the workers `{name}-0`, `{name}-1` and so on, and the executor's other threads \
         `{name}-expiry`, `{name}-shutdown` and `{name}-drop`. The default is `shiftwork`.\n\n\
         A worker that is added later takes a number that is free. Linux shows the first 15 bytes of \
         a name."
    };
    (@doc max_workers) => {
        "Makes the pool elastic: whenever something is queued and no worker is free, it adds a \
         thread, up to `count` in all. `workers` is then the number that it keeps when idle, and may \
         be zero. While a timer is pending or a future is suspended, it keeps one.\n\n\
         If the system refuses a thread, the pool carries on with those that it has. With none, it \
         refuses work as `OutOfResources`."
    };
    (@doc keep_alive) => {
        "How long, in real time, a thread above `workers` stays idle before it ends. The default is \
         ten seconds. Only a pool with `max_workers` has such threads."
    };
    (@doc set_workers) => {
        "Changes the number of workers that it keeps, up to the builder's `max_workers` or, without \
         that, its `workers`. It does not wait.\n\n\
         Shrinking interrupts and loses nothing. A worker leaves when its task has ended or, in an \
         elastic pool, once it has been idle for `keep_alive`."
    };
    (@doc graceful) => {
        "Shuts down gracefully: refuses work from outside, finishes the backlog, the tasks that it \
         spawns and the futures that have started, and joins the threads. Dropping the executor does \
         the same.\n\n\
         Periodic tasks stop, and timers not yet due are discarded unless the builder asked to wait \
         for them. It may be called again, and from any thread. Called from one of the executor's \
         own tasks, or from a thread that those tasks need, it begins all this but does not wait."
    };
    (@doc close) => {
        "Begins a [`shutdown`](Self::shutdown) and does not wait for it: work from outside is \
         refused, and the backlog goes on. Await `closed` for the end."
    };
    (@doc detach) => {
        "Makes dropping the executor a [`close`](Self::close), which does not wait: the backlog \
         goes on in the background for as long as the process lives. Until the drop nothing changes, \
         and an explicit shutdown still waits.\n\n\
         The drop of an adaptor starts a thread, which keeps the wrapped executor until that \
         backlog is done."
    };
    (@doc closed) => {
        "Ready once a shutdown has finished: every task and future has ended, and so has the work of \
         every thread. Dropping the executor then has nothing to wait for.\n\n\
         It does not begin the shutdown, and dropping it does nothing. A future of this executor \
         that awaits it holds up a graceful shutdown for good."
    };
    (@doc timed) => {
        "As [`shutdown`](Self::shutdown) for at most `timeout` of real time. Then it gives back what \
         never started, and drops the suspended futures. A later drop does not wait for what is \
         still running; a later shutdown does."
    };
    (@doc now) => {
        "Refuses all work and gives back the backlog, without waiting for what is running. The tasks \
         can still be run; the handle of one that is dropped reports the shutdown. Futures that have \
         started are dropped: here if they are suspended, and otherwise when they next are."
    };
}

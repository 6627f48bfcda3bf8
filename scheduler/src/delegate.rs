//! The methods that the newtypes of every executor have, written once.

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
            #[must_use]
            pub fn stats(&self) -> $crate::Stats {
                self.0.stats()
            }

            /// How many queued tasks fill the executor, if it is bounded.
            #[must_use]
            pub fn capacity(&self) -> Option<usize> {
                self.0.capacity()
            }

            /// Whether work from outside is refused: a shutdown has begun, or the host has closed.
            #[must_use]
            pub fn is_closed(&self) -> bool {
                self.0.is_closed()
            }

            #[doc = $crate::delegate!(@doc closed)]
            pub fn closed(&self) -> impl ::std::future::Future<Output = ()> + Send {
                self.0.closed()
            }

            /// Waits until nothing runs and nothing is queued and due. It does not wait for a
            /// suspended future.
            ///
            /// # Panics
            ///
            /// If called from one of the executor's own tasks, which would wait for itself.
            #[track_caller]
            pub fn wait_idle(&self) {
                self.0.wait_idle();
            }

            /// As [`wait_idle`](Self::wait_idle) for at most `timeout` of real time. Says whether
            /// the executor is idle.
            #[must_use]
            #[track_caller]
            pub fn wait_idle_timeout(&self, timeout: ::std::time::Duration) -> bool {
                self.0.wait_idle_timeout(timeout)
            }

            /// As [`wait_idle`](Self::wait_idle), and also waits for suspended futures and for the
            /// timers that are not yet due. It does not wait for periodic tasks.
            #[track_caller]
            pub fn wait_empty(&self) {
                self.0.wait_empty();
            }

            /// As [`wait_empty`](Self::wait_empty) for at most `timeout` of real time. Says whether
            /// the executor is empty.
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
            pub fn workers(&self) -> usize {
                self.scheduler.workers()
            }

            #[doc = $crate::delegate!(@doc set_workers)]
            pub fn set_workers(&self, workers: usize) -> ::std::result::Result<(), $crate::ResizeError> {
                self.scheduler.set_workers(workers)
            }
        }

        $crate::delegate!(owner: $Owner$(<$K: $Bound>)? => $Handle);
    };
    (owner: $Owner:ident$(<$K:ident: $Bound:path>)? => $Handle:ty) => {
        impl$(<$K: $Bound>)? $Owner$(<$K>)? {
            #[doc = $crate::delegate!(@doc graceful)]
            pub fn shutdown(&self) {
                self.scheduler.shutdown();
            }

            #[doc = $crate::delegate!(@doc timed)]
            pub fn shutdown_timeout(&self, timeout: ::std::time::Duration) -> $crate::Unfinished {
                self.scheduler.shutdown_timeout(timeout)
            }

            #[doc = $crate::delegate!(@doc detach)]
            pub fn detach(&self) {
                self.scheduler.detach();
            }
        }

        $crate::delegate!(owner: $Owner$(<$K: $Bound>)? => $Handle, own_shutdown);
    };
    (owner: $Owner:ident$(<$K:ident: $Bound:path>)? => $Handle:ty, own_shutdown) => {
        impl$(<$K: $Bound>)? $Owner$(<$K>)? {
            /// A cheap, cloneable, `'static` way in. One that outlives this owner gets refusals.
            #[must_use]
            pub fn handle(&self) -> $Handle {
                self.handle.clone()
            }

            #[doc = $crate::delegate!(@doc close)]
            pub fn close(&self) {
                self.scheduler.close();
            }

            #[doc = $crate::delegate!(@doc now)]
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
        $($crate::delegate!(@option $group);)+
    };
    (@option workers) => {
        /// How many worker threads to start. The default is one for each available core.
        pub fn workers(mut self, count: usize) -> Self {
            self.builder = self.builder.workers(count);
            self
        }

        #[doc = $crate::delegate!(@doc max_workers)]
        pub fn max_workers(mut self, count: usize) -> Self {
            self.builder = self.builder.max_workers(count);
            self
        }

        #[doc = $crate::delegate!(@doc keep_alive)]
        pub fn keep_alive(mut self, idle: ::std::time::Duration) -> Self {
            self.builder = self.builder.keep_alive(idle);
            self
        }
    };
    (@option threads) => {
        $crate::delegate!(@option thread_hooks);

        /// The size of each thread's stack. The default is that of `std::thread`.
        pub fn stack_size(mut self, bytes: usize) -> Self {
            self.builder = self.builder.stack_size(bytes);
            self
        }
    };
    (@option thread_hooks) => {
        /// Names the threads `{name}-0`, `{name}-1` and so on. The default is `shiftwork`.
        pub fn name(mut self, name: impl Into<String>) -> Self {
            self.builder = self.builder.name(name);
            self
        }

        /// Calls `hook` on each thread before its first task, with the thread's index. If it
        /// panics, the build fails. On a thread that is added later, `on_panic` hears of it and the
        /// thread ends.
        pub fn on_thread_start(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
            self.builder = self.builder.on_thread_start(hook);
            self
        }

        /// Calls `hook` on each thread after its last task, with the thread's index.
        pub fn on_thread_stop(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
            self.builder = self.builder.on_thread_stop(hook);
            self
        }
    };
    (@option bounded) => {
        /// Makes the executor full at `capacity` queued tasks; running ones do not count. A submit
        /// then waits for room for at most `max_wait` of real time. The executor's own tasks and
        /// fibers never wait: they are refused at once. Without this it is never full.
        pub fn bounded(mut self, capacity: usize, max_wait: ::std::time::Duration) -> Self {
            self.builder = self.builder.bounded(capacity, max_wait);
            self
        }
    };
    (@option tasks) => {
        /// Calls `handler` for each task that panics, on the thread that ran it. The process's
        /// panic hook has run by then, and the task's handle gets the panic too.
        pub fn on_panic(mut self, handler: impl Fn(&$crate::Panic) + Send + Sync + 'static) -> Self {
            self.builder = self.builder.on_panic(handler);
            self
        }

        /// Whether the stats time every task, at three clock readings each, or one in 64. The
        /// default is false.
        pub fn time_every_task(mut self, every: bool) -> Self {
            self.builder = self.builder.time_every_task(every);
            self
        }
    };
    (@option wait_for_timers) => {
        /// Whether a shutdown waits for the timers that are not yet due, or discards them. The
        /// default is false. Periodic tasks and timers that are never due are not waited for.
        pub fn wait_for_timers(mut self, wait: bool) -> Self {
            self.builder = self.builder.wait_for_timers(wait);
            self
        }
    };
    (@option clock) => {
        /// Takes the time from `clock` and not from the system. Timeouts stay in real time.
        pub fn clock(mut self, clock: impl $crate::Clock) -> Self {
            self.clock = clock.into_any();
            self
        }
    };
    (@option deadlines) => {
        /// Makes the executor full at `capacity` queued jobs; running ones do not count. A submit
        /// then waits for room for at most `max_wait` of real time, and never past its deadline.
        /// The executor's own tasks and fibers never wait. Without this it is never full.
        pub fn bounded(mut self, capacity: usize, max_wait: ::std::time::Duration) -> Self {
            // On the queue, because only the queue can make room by dropping expired jobs.
            self.queue = self.queue.bounded(capacity, max_wait);
            self
        }

        /// Refuses jobs of this importance and lower, without a wait, while `depth` jobs or more
        /// are queued. A depth above the capacity fails the build.
        pub fn shed_at(mut self, importance: $crate::Importance, depth: usize) -> Self {
            self.queue = self.queue.shed_at(importance, depth);
            self
        }

        /// The time allowed to a job that names no deadline. Unless told, such a job has none, and
        /// goes after all that have.
        pub fn default_deadline(mut self, limit: ::std::time::Duration) -> Self {
            self.queue = self.queue.default_deadline(limit);
            self
        }
    };
    (@option keys) => {
        /// How many tasks of one key may run at once. With 1, each key's tasks run one at a time
        /// and in order. The default is no limit.
        pub fn running_per_key(mut self, tasks: usize) -> Self {
            self.queue = self.queue.running_per_key(tasks);
            self
        }

        /// Refuses a task as `KeyFull` while its key has `tasks` queued. It does not wait for them
        /// to start. The default is no limit.
        pub fn queued_per_key(mut self, tasks: usize) -> Self {
            self.queue = self.queue.queued_per_key(tasks);
            self
        }

        /// Starts at most `starts` tasks of each key in a `period` of the executor's clock, evenly
        /// spaced. The rest stay queued, and hold no worker. The default is no limit.
        pub fn rate_per_key(mut self, starts: u32, period: ::std::time::Duration) -> Self {
            self.queue = self.queue.rate_per_key(starts, period);
            self
        }

        /// Lets a key that has stayed below its rate start this many tasks at once: the size of its
        /// token bucket. The default is 1.
        pub fn burst_per_key(mut self, starts: u32) -> Self {
            self.queue = self.queue.burst_per_key(starts);
            self
        }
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
        "Refuses work from outside, finishes the backlog, the tasks that it spawns and the futures \
         that have started, and joins the threads. Dropping the executor does the same.\n\n\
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
         never started, and drops the suspended futures. A later drop does not wait for what is still running; a later shutdown does."
    };
    (@doc now) => {
        "Refuses all work and gives back the backlog, without waiting for what is running. The tasks \
         can still be run; the handle of one that is dropped reports the shutdown. Futures that have \
         started are dropped: here if they are suspended, and otherwise when they next are."
    };
}

//! The methods that the newtypes of every executor have, written once.

/// Gives a newtype the methods of the [`Scheduler`](crate::Scheduler), [`Handle`](crate::Handle) or
/// [`SchedulerBuilder`](crate::SchedulerBuilder) that it hides. It only forwards to their public
/// methods, so an executor that need not hide its queue's type has no use for it.
///
/// | form | for | gives |
/// |---|---|---|
/// | `handle: H` | a tuple struct around an executor that dereferences to a `Handle` | `stats`, `capacity`, `is_closed`, `closed`, `wait_idle`, `wait_empty`, `Executor` and `Settle` |
/// | `owner: O => H` | a struct with the fields `scheduler` and `handle` | `handle`, the shutdowns, `close`, `detach`, `Deref`, `Debug`, `Executor`, `Settle` and `SpawnFutureExt` |
/// | `owner: O => H, workers` | the same | also `workers` |
/// | `owner: O => H, own_shutdown` | the same | of the shutdowns only `close` and `shutdown_now` |
/// | `builder: groups` | the `impl` of a struct with the field `builder` | the options below |
/// | `executor: self => expr` | an `impl Executor` | all its methods |
///
/// | group | options |
/// |---|---|
/// | `workers`, `bounded`, `wait_for_timers` | the one of that name |
/// | `thread_hooks` | `name`, `on_thread_start`, `on_thread_stop` |
/// | `threads` | those and `stack_size` |
/// | `tasks` | `on_panic`, `time_every_task` |
/// | `clock` | `clock`, which sets a field of that name to an [`AnyClock`](crate::AnyClock) |
/// | `deadlines` | `bounded`, `shed_at` and `default_deadline`, of a [`DeadlineQueueBuilder`](crate::DeadlineQueueBuilder) in the field `queue` |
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
    (handle: $Handle:ident) => {
        impl $Handle {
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

        impl $crate::Executor for $Handle {
            $crate::delegate!(executor: self => self.0);
        }

        $crate::delegate!(@settle $Handle, 0);
    };
    (owner: $Owner:ident => $Handle:ty, workers) => {
        impl $Owner {
            /// How many worker threads it was built with.
            #[must_use]
            pub fn workers(&self) -> usize {
                self.scheduler.workers()
            }
        }

        $crate::delegate!(owner: $Owner => $Handle);
    };
    (owner: $Owner:ident => $Handle:ty) => {
        impl $Owner {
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

        $crate::delegate!(owner: $Owner => $Handle, own_shutdown);
    };
    (owner: $Owner:ident => $Handle:ty, own_shutdown) => {
        impl $Owner {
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

        impl ::std::ops::Deref for $Owner {
            type Target = $Handle;

            #[inline]
            fn deref(&self) -> &$Handle {
                &self.handle
            }
        }

        impl ::std::fmt::Debug for $Owner {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.debug_tuple(stringify!($Owner)).field(&*self.scheduler).finish()
            }
        }

        impl $crate::Executor for $Owner {
            $crate::delegate!(executor: self => self.handle);
        }

        $crate::delegate!(@settle $Owner, scheduler);

        impl $crate::SpawnFutureExt for $Owner {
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
    (@settle $Type:ident, $field:tt) => {
        impl $crate::Settle for $Type {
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
        /// panics, the build fails.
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

//! The methods that every executor's newtypes have, written once.

/// Groups of options, for a builder with a field `settings`.
#[doc(hidden)]
#[macro_export]
macro_rules! builder_options {
    (workers) => {
        /// How many worker threads to start. The default is one for each available core.
        pub fn workers(mut self, count: usize) -> Self {
            self.settings.workers = Some(count);
            self
        }
    };
    (threads) => {
        $crate::builder_options!(thread_life);

        /// The size of each thread's stack. The default is that of `std::thread`.
        pub fn stack_size(mut self, bytes: usize) -> Self {
            self.settings.stack_size = Some(bytes);
            self
        }
    };
    // Without `stack_size`, for threads whose tasks run on other stacks.
    (thread_life) => {
        /// Names the threads `{name}-0`, `{name}-1` and so on. The default is `shiftwork`.
        pub fn name(mut self, name: impl Into<String>) -> Self {
            self.settings.name = Some(name.into());
            self
        }

        /// Calls `hook` on each thread before its first task, with the thread's index. If it
        /// panics, the build fails.
        pub fn on_thread_start(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
            self.settings.on_thread_start = Some(::std::sync::Arc::new(hook));
            self
        }

        /// Calls `hook` on each thread after its last task, with the thread's index.
        pub fn on_thread_stop(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
            self.settings.on_thread_stop = Some(::std::sync::Arc::new(hook));
            self
        }
    };
    (bounded) => {
        /// Makes the executor full at `capacity` queued tasks; running ones do not count. A submit
        /// then waits for room for at most `max_wait` of real time. The executor's own tasks and
        /// fibers never wait: they are refused at once. Without this it is never full.
        pub fn bounded(mut self, capacity: usize, max_wait: ::std::time::Duration) -> Self {
            self.settings.bound = Some((capacity, max_wait));
            self
        }
    };
    (tasks) => {
        /// Calls `handler` for each task that panics, on the thread that ran it. The process's
        /// panic hook has run by then, and the task's handle gets the panic too.
        pub fn on_panic(mut self, handler: impl Fn(&$crate::Panic) + Send + Sync + 'static) -> Self {
            self.settings.on_panic = Some(::std::sync::Arc::new(handler));
            self
        }

        /// Whether the stats time every task, at three clock readings each, or one in 64. The
        /// default is false.
        pub fn time_every_task(mut self, every: bool) -> Self {
            self.settings.time_every_task = every;
            self
        }
    };
    (wait_for_timers) => {
        /// Whether a shutdown waits for the timers that are not yet due, or discards them. The
        /// default is false. Periodic tasks and timers that are never due are not waited for.
        pub fn wait_for_timers(mut self, wait: bool) -> Self {
            self.settings.wait_for_timers = wait;
            self
        }
    };
    (clock) => {
        /// Takes the time from `clock` and not from the system. Timeouts stay in real time.
        pub fn clock(mut self, clock: impl $crate::Clock) -> Self {
            self.settings.clock = $crate::internal::AnyClock::new(clock);
            self
        }
    };
    // For a builder that also has a field `queue`, a `DeadlineQueueBuilder`.
    (deadlines) => {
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
    ($($group:ident),+) => {
        $($crate::builder_options!($group);)+
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! shutdown_doc {
    (graceful) => {
        "Refuses work from outside, finishes the backlog and the tasks that it spawns, and joins the \
         threads. Dropping the executor does the same.\n\n\
         Periodic tasks stop, and timers not yet due are discarded unless the builder asked to wait \
         for them. It may be called again, and from any thread. Called from one of the executor's \
         own tasks, or from a thread that those tasks need, it begins all this but does not wait."
    };
    (timed) => {
        "As [`shutdown`](Self::shutdown) for at most `timeout` of real time. Then it gives back what \
         never started and lets go of the threads, so that a later drop does not wait for them."
    };
    (now) => {
        "Refuses all work and gives back the backlog, without waiting for what is running. The tasks \
         can still be run; the handle of one that is dropped reports the shutdown."
    };
}

/// The methods and traits of a newtype whose field `0` is an executor that dereferences to a
/// [`Handle`](crate::Handle).
#[doc(hidden)]
#[macro_export]
macro_rules! handle_methods {
    ($Handle:ident) => {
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

            /// Whether a shutdown has begun, so that work from outside is refused.
            #[must_use]
            pub fn is_closed(&self) -> bool {
                self.0.is_closed()
            }

            /// Waits until nothing runs and nothing is queued and due.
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
        }

        $crate::delegate_executor!($Handle.0);
    };
}

/// The methods and traits of a struct with the fields `handle`, a `$Handle`, and `scheduler`.
#[doc(hidden)]
#[macro_export]
macro_rules! owner_methods {
    ($Owner:ident => $Handle:ty, workers) => {
        impl $Owner {
            /// How many worker threads it was built with.
            #[must_use]
            pub fn workers(&self) -> usize {
                self.scheduler.workers()
            }
        }

        $crate::owner_methods!($Owner => $Handle);
    };
    ($Owner:ident => $Handle:ty) => {
        impl $Owner {
            #[doc = $crate::shutdown_doc!(graceful)]
            pub fn shutdown(&self) {
                self.scheduler.shutdown();
            }

            #[doc = $crate::shutdown_doc!(timed)]
            pub fn shutdown_timeout(&self, timeout: ::std::time::Duration) -> $crate::Unfinished {
                self.scheduler.shutdown_timeout(timeout)
            }
        }

        $crate::owner_methods!(@common $Owner => $Handle);
    };
    (@common $Owner:ident => $Handle:ty) => {
        impl $Owner {
            /// A cheap, cloneable, `'static` way in. One that outlives this owner gets refusals.
            #[must_use]
            pub fn handle(&self) -> $Handle {
                self.handle.clone()
            }

            #[doc = $crate::shutdown_doc!(now)]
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

        $crate::delegate_executor!($Owner.handle);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! delegate_executor {
    ($Type:ident.$field:tt) => {
        impl $crate::Executor for $Type {
            #[inline(always)]
            fn submit(
                &self,
                task: $crate::Task,
                wait: $crate::Wait,
            ) -> Result<(), $crate::Refused<$crate::Task>> {
                $crate::Executor::submit(&self.$field, task, wait)
            }

            fn needs_this_thread(&self) -> bool {
                $crate::Executor::needs_this_thread(&self.$field)
            }
        }
    };
}

/// What the users of any executor need, for the root of the crate that it is in.
#[doc(hidden)]
#[macro_export]
macro_rules! reexports {
    (tasks) => {
        #[doc(no_inline)]
        pub use $crate::{
            BuildError, Executor, ExecutorExt, JoinError, JoinHandle, Latency, Outcome, Panic,
            Reason, Refused, Stats, Task, Unfinished, Wait, current,
        };
    };
    (time) => {
        #[doc(no_inline)]
        pub use $crate::{
            Alarm, Clock, DeadlineError, DeadlineHandle, DeadlineStats, DeadlineView, Every,
            Importance, Late, ManualClock, Periodic, PeriodicError, SystemClock, TimerHandle,
            TimerView,
        };
    };
}

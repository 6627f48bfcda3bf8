//! The options that the builders of every executor have, written once.

/// One group of options, for the `builder` form of [`delegate!`](crate::delegate).
#[doc(hidden)]
#[macro_export]
macro_rules! delegate_option {
    (workers) => {
        /// How many worker threads to start. The default is one for each available core.
        #[doc(alias("num_threads", "worker_threads", "corePoolSize"))]
        pub fn workers(mut self, count: usize) -> Self {
            self.builder = self.builder.workers(count);
            self
        }

        #[doc = $crate::delegate!(@doc max_workers)]
        ///
        /// [Example](shiftwork_scheduler::SchedulerBuilder::max_workers).
        #[doc(alias("max_blocking_threads", "maximumPoolSize", "newCachedThreadPool", "elastic"))]
        pub fn max_workers(mut self, count: usize) -> Self {
            self.builder = self.builder.max_workers(count);
            self
        }

        #[doc = $crate::delegate!(@doc keep_alive)]
        ///
        /// [Example](shiftwork_scheduler::SchedulerBuilder::max_workers).
        #[doc(alias("thread_keep_alive", "keepAliveTime"))]
        pub fn keep_alive(mut self, idle: ::std::time::Duration) -> Self {
            self.builder = self.builder.keep_alive(idle);
            self
        }
    };
    (threads) => {
        $crate::delegate_option!(thread_hooks);

        /// The size of each thread's stack. The default is that of `std::thread`.
        #[doc(alias = "thread_stack_size")]
        pub fn stack_size(mut self, bytes: usize) -> Self {
            self.builder = self.builder.stack_size(bytes);
            self
        }
    };
    (thread_hooks) => {
        #[doc = $crate::delegate!(@doc name)]
        ///
        /// [Example](shiftwork_scheduler::SchedulerBuilder).
        #[doc(alias = "thread_name")]
        pub fn name(mut self, name: impl Into<String>) -> Self {
            self.builder = self.builder.name(name);
            self
        }

        /// Calls `hook` on each worker before its first task, with the worker's index. If it
        /// panics, the build fails. On a thread that is added later, `on_panic` hears of it and the
        /// thread ends.
        ///
        /// [Example](shiftwork_scheduler::SchedulerBuilder).
        #[doc(alias = "start_handler")]
        pub fn on_thread_start(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
            self.builder = self.builder.on_thread_start(hook);
            self
        }

        /// Calls `hook` on each worker after its last task, with the worker's index.
        ///
        /// [Example](shiftwork_scheduler::SchedulerBuilder).
        #[doc(alias = "exit_handler")]
        pub fn on_thread_stop(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
            self.builder = self.builder.on_thread_stop(hook);
            self
        }
    };
    (bounded) => {
        /// Applies backpressure at `capacity` queued tasks; running ones do not count. A submit
        /// then waits for room for at most `max_wait` of real time. The executor's own tasks and
        /// fibers never block for it: they are refused at once. Without this it is never full.
        ///
        /// [Example](shiftwork_scheduler::SchedulerBuilder::bounded).
        #[doc(alias = "backpressure")]
        pub fn bounded(mut self, capacity: usize, max_wait: ::std::time::Duration) -> Self {
            self.builder = self.builder.bounded(capacity, max_wait);
            self
        }
    };
    (tasks) => {
        /// Calls `handler` for each task that panics, on the thread that ran it. The process's
        /// panic hook has run by then, and the task's handle gets the panic too.
        ///
        /// [Example](shiftwork_scheduler::SchedulerBuilder::on_panic).
        #[doc(alias("panic_handler", "UncaughtExceptionHandler"))]
        pub fn on_panic(
            mut self,
            handler: impl Fn(&$crate::Panic) + Send + Sync + 'static,
        ) -> Self {
            self.builder = self.builder.on_panic(handler);
            self
        }

        /// Whether the stats time every task, at three clock readings each, or one in 64. The
        /// default is false.
        ///
        /// [Example](shiftwork_scheduler::SchedulerBuilder::time_every_task).
        pub fn time_every_task(mut self, every: bool) -> Self {
            self.builder = self.builder.time_every_task(every);
            self
        }
    };
    (wait_for_timers) => {
        /// Whether a shutdown waits for the timers that are not yet due, or discards them. The
        /// default is false. Periodic tasks and timers that are never due are not waited for.
        ///
        /// [Example](shiftwork_scheduler::SchedulerBuilder::wait_for_timers).
        #[doc(alias = "setExecuteExistingDelayedTasksAfterShutdownPolicy")]
        pub fn wait_for_timers(mut self, wait: bool) -> Self {
            self.builder = self.builder.wait_for_timers(wait);
            self
        }
    };
    (clock) => {
        /// Takes the time from `clock` and not from the system. Timeouts stay in real time.
        ///
        /// [Example](shiftwork_scheduler::ManualClock).
        pub fn clock(mut self, clock: impl $crate::Clock) -> Self {
            self.clock = clock.into_any();
            self
        }
    };
    (deadlines) => {
        /// Applies backpressure at `capacity` queued jobs; running ones do not count. A submit
        /// then waits for room for at most `max_wait` of real time, and never past its deadline.
        /// The executor's own tasks and fibers never block for it. Without this it is never full.
        ///
        /// [Example](shiftwork_scheduler::DeadlineQueueBuilder::bounded).
        #[doc(alias = "backpressure")]
        pub fn bounded(mut self, capacity: usize, max_wait: ::std::time::Duration) -> Self {
            // On the queue, because only the queue can make room by dropping expired jobs.
            self.queue = self.queue.bounded(capacity, max_wait);
            self
        }

        /// Refuses jobs of this importance and lower, without a wait, while `depth` jobs or more
        /// are queued. A depth above the capacity fails the build.
        ///
        /// [Example](shiftwork_scheduler::Importance).
        #[doc(alias = "load shedding")]
        pub fn shed_at(mut self, importance: $crate::Importance, depth: usize) -> Self {
            self.queue = self.queue.shed_at(importance, depth);
            self
        }

        /// The time allowed to a job that names no deadline. Unless told, such a job has none, and
        /// goes after all that have.
        ///
        /// [Example](shiftwork_scheduler::DeadlineQueueBuilder::default_deadline).
        pub fn default_deadline(mut self, limit: ::std::time::Duration) -> Self {
            self.queue = self.queue.default_deadline(limit);
            self
        }
    };
    (controlled_delay) => {
        /// Applies backpressure at `capacity` queued tasks; running ones do not count. A submit
        /// then waits for room for at most `max_wait` of real time. The executor's own tasks and
        /// fibers never block for it. Without this it is never full.
        ///
        /// [Example](shiftwork_scheduler::SchedulerBuilder::bounded).
        #[doc(alias = "backpressure")]
        pub fn bounded(mut self, capacity: usize, max_wait: ::std::time::Duration) -> Self {
            // On the queue, because only the queue can make room by dropping stale tasks.
            (self.capacity, self.builder) = (Some(capacity), self.builder.max_wait(max_wait));
            self
        }

        fn queue(
            &self,
            max_in_flight: usize,
        ) -> Result<
            $crate::SyncQueue<$crate::InFlightLimit<$crate::ControlledDelay<$crate::Task>>>,
            $crate::BuildError,
        > {
            if max_in_flight == 0 {
                return Err($crate::BuildError::ZeroInFlight);
            }
            let order = $crate::ControlledDelay::new(self.target, self.interval);
            let order = $crate::InFlightLimit::new(order, max_in_flight);
            let queue = match self.capacity {
                Some(0) => return Err($crate::BuildError::ZeroCapacity),
                Some(capacity) => $crate::SyncQueue::bounded(order, capacity),
                None => $crate::SyncQueue::new(order),
            };
            Ok(queue.with_clock(self.clock.clone()))
        }
    };
    (keys) => {
        /// How many tasks of one key may run at once. With 1, each key's tasks run one at a time
        /// and in order. The default is no limit.
        ///
        /// [Example](shiftwork_scheduler::KeyedQueue).
        pub fn running_per_key(mut self, tasks: usize) -> Self {
            self.queue = self.queue.running_per_key(tasks);
            self
        }

        /// Refuses a task as `KeyFull` while its key has `tasks` queued. It does not wait for them
        /// to start. The default is no limit.
        ///
        /// [Example](shiftwork_scheduler::KeyedQueueBuilder::queued_per_key).
        pub fn queued_per_key(mut self, tasks: usize) -> Self {
            self.queue = self.queue.queued_per_key(tasks);
            self
        }

        /// Sets a rate limit: at most `starts` tasks of each key start in a `period` of the executor's
        /// clock, evenly spaced. The rest stay queued, and hold no worker. The default is no limit.
        ///
        /// [Example](shiftwork_scheduler::KeyedQueueBuilder::rate_per_key).
        #[doc(alias("rate limit", "throttle"))]
        pub fn rate_per_key(mut self, starts: u32, period: ::std::time::Duration) -> Self {
            self.queue = self.queue.rate_per_key(starts, period);
            self
        }

        /// Lets a key that has stayed below its rate start this many tasks at once: the size of its
        /// token bucket. The default is 1.
        ///
        /// [Example](shiftwork_scheduler::KeyedQueueBuilder::burst_per_key).
        pub fn burst_per_key(mut self, starts: u32) -> Self {
            self.queue = self.queue.burst_per_key(starts);
            self
        }
    };
}

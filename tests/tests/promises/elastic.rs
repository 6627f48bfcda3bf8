//! Workers that come and go.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Weak, mpsc};
use std::time::Duration;

use shiftwork_pool::{
    BuildError, DeadlinePool, FifoPool, Late, ManualClock, PriorityPool, Reason, ResizeError,
    ScheduledPool, ThreadPool,
};
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{FifoQueue, JoinError, Scheduler, Task};
use shiftwork_tests::{Gate, HOUR, Log, OnDrop, Owner, Probe, cases, tests, thread_pool, until};

use crate::{discarded, ends, fail};

#[derive(Clone, Copy)]
enum Pool {
    Thread,
    Fifo,
    Priority,
    Scheduled,
    Deadline,
}

struct Rig {
    pool: Arc<dyn Owner>,
    set_workers: Box<dyn Fn(usize) -> Result<(), ResizeError>>,
    /// The threads that have started, less those that have stopped, as the hooks count them.
    threads: Arc<AtomicUsize>,
}

impl Pool {
    fn build(self, workers: usize, elastic: Option<(usize, Duration)>) -> Rig {
        let threads = Arc::new(AtomicUsize::new(0));
        let (started, stopped) = (Arc::clone(&threads), Arc::clone(&threads));
        macro_rules! finish {
            ($builder:expr) => {{
                let builder = ($builder.workers(workers))
                    .on_thread_start(move |_| _ = started.fetch_add(1, SeqCst))
                    .on_thread_stop(move |_| _ = stopped.fetch_sub(1, SeqCst));
                let builder = match elastic {
                    Some((most, idle)) => builder.max_workers(most).keep_alive(idle),
                    None => builder,
                };
                let pool = Arc::new(builder.build().unwrap());
                Rig {
                    pool: pool.clone(),
                    set_workers: Box::new(move |n| pool.set_workers(n)),
                    threads,
                }
            }};
        }
        match self {
            Self::Thread => finish!(ThreadPool::builder()),
            Self::Fifo => finish!(FifoPool::builder()),
            Self::Priority => finish!(PriorityPool::builder()),
            Self::Scheduled => finish!(ScheduledPool::builder()),
            Self::Deadline => finish!(DeadlinePool::builder(Late::Run)),
        }
    }
}

impl Rig {
    /// Waits until it has that many threads, all asleep.
    fn settle_at(&self, workers: usize) {
        until(|| {
            let stats = self.pool.stats();
            [stats.live_workers, stats.idle_workers, self.threads.load(SeqCst)] == [workers; 3]
        });
    }

    /// Returns only if that many tasks, submitted in one burst, run at once.
    fn run_together(&self, tasks: usize) {
        let together = Arc::new(Barrier::new(tasks));
        for together in std::iter::repeat_n(together, tasks) {
            self.pool.execute(move || _ = together.wait()).unwrap();
        }
        self.pool.wait_idle();
    }
}

macro_rules! every_pool {
    ($test:ident) => {
        cases!(guarded $test {
            thread(Pool::Thread),
            fifo(Pool::Fifo),
            priority(Pool::Priority),
            scheduled(Pool::Scheduled),
            deadline(Pool::Deadline),
        });
    };
}

fn a_pool_grows_for_blocked_tasks_and_shrinks_when_idle(kind: Pool) {
    for least in [0, 2] {
        let rig = kind.build(least, Some((6, Duration::from_millis(1))));
        rig.settle_at(least);
        for _ in 0..3 {
            rig.run_together(6);
            rig.settle_at(least);
        }
        assert_eq!(rig.pool.stats().peak_workers, 6);
        rig.pool.shutdown();
        assert_eq!((ends(rig.pool.stats()), rig.threads.load(SeqCst)), ([18, 0, 0, 0], 0));
        assert_eq!(rig.pool.stats().live_workers, 0);
    }
}
every_pool!(a_pool_grows_for_blocked_tasks_and_shrinks_when_idle);

fn a_pool_adds_no_thread_while_one_is_free_nor_beyond_its_most(kind: Pool) {
    let rig = kind.build(0, Some((3, HOUR)));
    for _ in 0..10 {
        rig.pool.execute(|| ()).unwrap();
        rig.pool.wait_idle();
    }
    // One more is possible, if the task was taken before its submitter looked.
    assert!(rig.pool.stats().peak_workers <= 2);
    let gate = Gate::holding(&rig.pool, 3);
    rig.pool.execute(|| ()).unwrap();
    let stats = rig.pool.stats();
    assert_eq!((stats.live_workers, stats.idle_workers, stats.queued), (3, 0, 1));
    drop(gate);
    rig.settle_at(3);
}
every_pool!(a_pool_adds_no_thread_while_one_is_free_nor_beyond_its_most);

fn a_task_that_comes_as_the_last_worker_leaves_is_run(kind: Pool) {
    let rig = kind.build(0, Some((1, Duration::ZERO)));
    for round in 0..300 {
        assert_eq!(rig.pool.spawn(move || round).unwrap().join(), Ok(round));
        (0..round % 30).for_each(|_| std::thread::yield_now());
    }
}
every_pool!(a_task_that_comes_as_the_last_worker_leaves_is_run);

fn a_fixed_pool_shrinks_without_interrupting_and_grows_again(kind: Pool) {
    let rig = kind.build(4, None);
    rig.settle_at(4);
    (rig.set_workers)(2).unwrap();
    rig.settle_at(2);
    let gate = Gate::holding(&rig.pool, 2);
    (0..100).for_each(|_| rig.pool.execute(|| ()).unwrap());
    (rig.set_workers)(1).unwrap();
    assert_eq!((rig.pool.stats().live_workers, rig.pool.stats().queued), (2, 100));
    drop(gate);
    rig.settle_at(1);
    (rig.set_workers)(4).unwrap();
    rig.run_together(4);
    rig.settle_at(4);
    assert_eq!(ends(rig.pool.stats()), [106, 0, 0, 0]);
}
every_pool!(a_fixed_pool_shrinks_without_interrupting_and_grows_again);

fn set_workers_moves_the_floor_of_an_elastic_pool(kind: Pool) {
    let rig = kind.build(1, Some((8, Duration::from_millis(1))));
    for workers in [5, 2, 0, 8] {
        (rig.set_workers)(workers).unwrap();
        rig.settle_at(workers);
    }
}
every_pool!(set_workers_moves_the_floor_of_an_elastic_pool);

fn a_woken_future_gets_a_worker(kind: Pool) {
    let (rig, (probe, future)) = (kind.build(0, Some((2, Duration::ZERO))), Probe::pair());
    let handle = rig.pool.executor().spawn_future(future).unwrap();
    rig.pool.wait_idle();
    let _gate = Gate::holding(&rig.pool, 1);
    until(|| rig.pool.stats().live_workers == 1);
    probe.finish();
    assert_eq!(handle.join(), Ok(()));
}
every_pool!(a_woken_future_gets_a_worker);

tests! {
    fn what_a_leaving_worker_held_can_be_run_joined_and_cancelled() {
        let pool = ThreadPool::builder().workers(2).bounded(100, HOUR).build().unwrap();
        let (staying, leaving) = (Gate::holding(&pool, 1), Gate::shut());
        let (own, wait, (children, spawned)) = (pool.handle(), leaving.waiter(), mpsc::channel());
        let parent = move || {
            (0..100).for_each(|n| children.send(own.spawn(move || n).unwrap()).unwrap());
            drop(children);
            wait();
        };
        pool.execute(parent).unwrap();
        let mut children = Vec::from_iter(spawned);
        pool.set_workers(1).unwrap();
        drop(leaving);
        until(|| pool.stats().live_workers == 1);
        assert_eq!(pool.stats().queued, 100);
        assert!(children.pop().unwrap().cancel());
        assert_eq!(pool.stats().queued, 99);
        let sum = pool.try_spawn(|| children.into_iter().map(|child| child.join().unwrap()).sum());
        drop(staying);
        assert_eq!(sum.unwrap().join(), Ok((0..99).sum::<i32>()));
    }

    fn a_pending_timer_keeps_a_watcher_even_while_a_task_blocks() {
        let clock = ManualClock::new();
        let builder = ScheduledPool::builder().workers(0).max_workers(4).keep_alive(Duration::ZERO);
        let timers = builder.clock(clock.clone()).build().unwrap();
        let [soon, late] = [1, 2].map(|hours| timers.after(hours * HOUR).spawn(|| ()).unwrap());
        let gate = Gate::holding(&timers, 1);
        until(|| (timers.stats().live_workers, timers.stats().idle_workers) == (2, 1));
        clock.advance(HOUR);
        assert_eq!(soon.join(), Ok(()));
        drop(gate);
        until(|| timers.stats().live_workers == 1);
        assert!(late.cancel());
        until(|| timers.stats().live_workers == 0);
    }

    fn a_shutdown_of_a_pool_with_no_worker_finishes_its_children() {
        let pool = FifoPool::builder().workers(0).max_workers(2).build().unwrap();
        let (own, gate) = (pool.handle(), Gate::shut());
        let wait = gate.waiter();
        let parent = pool.spawn(move || {
            wait();
            own.spawn(|| 7).unwrap().join()
        });
        pool.close();
        drop(gate);
        assert_eq!(parent.unwrap().join(), Ok(Ok(7)));
        drop(FifoPool::builder().workers(0).max_workers(2).build().unwrap());
    }

    fn a_task_that_comes_during_the_last_stop_hook_is_run() {
        let (gate, (stopping, is_stopping)) = (Gate::shut(), mpsc::channel());
        let wait = gate.waiter();
        let builder = ThreadPool::builder().workers(0).max_workers(1).keep_alive(Duration::ZERO);
        let hook = move |_| {
            _ = stopping.send(());
            wait();
        };
        let pool = builder.on_thread_stop(hook).build().unwrap();
        pool.execute(|| ()).unwrap();
        is_stopping.recv().unwrap();
        let late = pool.spawn(|| 7).unwrap();
        drop(gate);
        assert_eq!(late.join(), Ok(7));
    }

    fn a_pool_that_can_start_no_thread_refuses_work() {
        let builder = ThreadPool::builder().workers(0).max_workers(4);
        // A quarter of a 32-bit address space can be mapped.
        let too_large = if usize::BITS < 64 { usize::MAX - (1 << 24) } else { usize::MAX / 4 };
        let pool = builder.stack_size(too_large).build().unwrap();
        assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Reason::OutOfResources);
        assert!(matches!(pool.set_workers(1), Err(ResizeError::Spawn(_))));
        let stats = pool.stats();
        assert_eq!((stats.accepted, stats.refused, stats.live_workers, stats.peak_workers), (0, 1, 0, 0));
    }

    fn a_later_thread_whose_start_hook_panics_strands_nothing() {
        let (fails, panics) = (Arc::new(AtomicBool::new(true)), Log::default());
        let (in_hook, log) = (Arc::clone(&fails), panics.clone());
        let pool = (FifoPool::builder().workers(0).max_workers(1))
            .on_thread_start(move |_| if in_hook.load(SeqCst) { fail("no device") })
            .on_panic(move |panic| log.note(panic.message().map(str::to_owned)))
            .build()
            .unwrap();
        assert_eq!(discarded(pool.spawn(|| ()).unwrap()), Reason::OutOfResources);
        pool.wait_idle();
        assert_eq!(panics.take()[0].as_deref(), Some("no device"));
        fails.store(false, SeqCst);
        assert_eq!(pool.spawn(|| 7).unwrap().join(), Ok(7));
    }

    fn a_pool_that_has_shrunk_to_one_worker_reports_a_deadlock() {
        let pool = FifoPool::builder().workers(2).build().unwrap();
        pool.set_workers(1).unwrap();
        until(|| pool.stats().live_workers == 1);
        let own = pool.handle();
        let parent = pool.spawn(move || own.spawn(|| ()).unwrap().join()).unwrap();
        assert_eq!(parent.join(), Ok(Err(JoinError::Deadlock)));
    }

    fn numbers_that_do_not_fit_are_errors_that_say_why() {
        let builder = ThreadPool::builder;
        assert!(matches!(builder().workers(0).build(), Err(BuildError::Workers(0))));
        assert!(matches!(builder().max_workers(0).build(), Err(BuildError::MaxWorkers(0))));
        let too_few = builder().workers(3).max_workers(2).build();
        assert!(matches!(too_few, Err(BuildError::MaxWorkers(2))));
        assert_eq!(builder().max_workers(1).build().unwrap().workers(), 1);

        let pool = thread_pool(2);
        for workers in [0, 3] {
            let error = pool.set_workers(workers).unwrap_err().to_string();
            assert!(error.contains(&format!("1 to 2 workers, not {workers}")), "{error}");
        }
        pool.shutdown();
        assert!(matches!(pool.set_workers(1), Err(ResizeError::Closed)));
    }

    fn logic_of_your_own_is_kept_only_for_a_pool_that_may_grow() {
        let builder = || Scheduler::builder(FifoQueue::<Task>::unbounded()).workers(2);
        let (made, all_made) = mpsc::channel();
        let make = move |index| {
            _ = made.send(index);
            Task::run
        };
        let elastic = builder().max_workers(3).build(make.clone()).unwrap();
        elastic.set_workers(3).unwrap();
        assert_eq!(all_made.iter().take(3).sum::<usize>(), 1 + 2);
        drop(elastic);
        let fixed = builder().build(make).unwrap();
        assert_eq!(all_made.iter().count(), 2);
        assert!(matches!(fixed.set_workers(1), Err(ResizeError::NotResizable)));
    }

    fn a_pool_that_can_start_no_more_workers_says_that_it_is_closed() {
        let (tell, told) = mpsc::channel();
        let pool = Arc::new_cyclic(|pool: &Weak<Scheduler<_>>| {
            let pool = pool.clone();
            // The close drops this, with the factory that owns it.
            let probe = OnDrop::new(move || {
                let pool = pool.upgrade().unwrap();
                let refusal = pool.execute(|| ()).err().map(|refused| refused.reason());
                tell.send((pool.set_workers(1), refusal)).unwrap();
            });
            let make = move |_| {
                _ = &probe;
                Task::run
            };
            let builder = Scheduler::builder(FifoQueue::<Task>::unbounded());
            builder.workers(0).max_workers(1).build(make).unwrap()
        });
        drop(pool.shutdown_now());
        let answers = told.recv().unwrap();
        assert!(matches!(answers, (Err(ResizeError::Closed), Some(Reason::Closed))), "{answers:?}");
    }
}

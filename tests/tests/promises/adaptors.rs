//! Adaptors over executors that are full, gone or unkind.

use std::sync::mpsc;
use std::thread;

use shiftwork_adaptor::prelude::*;
use shiftwork_adaptor::*;
use shiftwork_pool::ThreadPool;
use shiftwork_tests::{Gate, HOUR, Log, tests, until};

use crate::timers::MS;
use crate::{discarded, ends, fail};

struct AlwaysFull;

impl Executor for AlwaysFull {
    fn submit(&self, task: Task, _: Wait) -> Result<(), Refused<Task>> {
        Err(Refused::new(task, Reason::Full))
    }
}

tests! {
    fn a_join_that_holds_up_the_forwarding_thread_fails_clearly() {
        let timers = SchedulingAdaptor::new(InlineExecutor).unwrap();
        let handle = timers.handle();
        let joined = timers.spawn(move || handle.spawn(|| ()).unwrap().join()).unwrap();
        assert_eq!(joined.join(), Ok(Err(JoinError::Deadlock)));
    }

    fn a_host_that_refuses_drops_or_panics_leaves_no_handle_waiting() {
        type Host = fn() -> Box<dyn Executor>;
        let hosts: [(Host, _); 3] = [
            (|| Box::new(AlwaysFull), Reason::Full),
            (|| Box::new(from_fn(drop)), Reason::Dropped),
            (|| Box::new(from_fn(|_task| fail("the host"))), Reason::Dropped),
        ];
        for (host, reason) in hosts {
            let (serial, timers) = (SerialExecutor::new(host()), SchedulingAdaptor::new(host()).unwrap());
            for _ in 0..3 {
                assert_eq!(discarded(serial.spawn(|| ()).unwrap()), reason);
                assert_eq!(discarded(timers.spawn(|| ()).unwrap()), reason);
            }
            timers.wait_idle();
            assert_eq!([serial.stats(), timers.stats()].map(ends), [[0, 0, 0, 3]; 2]);
        }
    }

    fn a_dropped_turn_resolves_the_whole_backlog_and_the_next_turn_works() {
        let (forward, turns) = mpsc::channel();
        let serial = SerialExecutor::new(from_fn(move |turn| forward.send(turn).unwrap()));
        let backlog = [(); 100].map(|()| serial.spawn(|| ()).unwrap());
        drop(turns.recv());
        assert_eq!(backlog.map(discarded), [Reason::Dropped; 100]);
        let next = serial.spawn(|| ()).unwrap();
        turns.recv().unwrap().run();
        assert_eq!(next.join(), Ok(()));
    }

    fn a_pool_that_drops_before_its_adaptors_hangs_nothing() {
        let (pool, clock) = (ThreadPool::builder().build().unwrap(), ManualClock::new());
        let timers = SchedulingAdaptor::builder().clock(clock.clone()).build(pool.handle()).unwrap();
        let serial = SerialExecutor::new(pool.handle());
        let backlog = [(); 500].map(|()| serial.spawn(|| ()).unwrap());
        let timer = timers.after(MS).spawn(|| ()).unwrap();
        let beat = timers.every(MS).start(|| ()).unwrap();
        drop(pool);
        assert!(backlog.into_iter().all(|task| task.join().is_ok()));
        clock.advance(MS);
        timers.wait_idle();
        assert_eq!([timer, serial.spawn(|| ()).unwrap()].map(discarded), [Reason::Closed; 2]);
        assert!(beat.is_stopped());
    }

    fn timers_that_fall_due_while_the_pool_is_full_are_neither_lost_nor_held_up() {
        let pool = ThreadPool::builder().workers(1).bounded(1, HOUR).build().unwrap();
        let timers = SchedulingAdaptor::new(pool.handle()).unwrap();
        let gate = Gate::holding(&pool, 1);
        pool.execute(|| ()).unwrap();
        let due = [1, 2, 3].map(|n| timers.after(n * MS).spawn(move || n).unwrap());
        until(|| pool.stats().queued == 4);
        assert!(due[1].cancel());
        drop(gate);
        assert_eq!(due.map(JoinHandle::join), [Ok(1), Err(JoinError::Cancelled), Ok(3)]);
        timers.wait_idle();
        pool.wait_idle();
        assert_eq!([timers.stats(), pool.stats()].map(ends), [[2, 0, 1, 0], [4, 0, 1, 0]]);
    }

    fn a_forwarded_task_may_drop_its_adaptor() {
        let thread_per_task = || from_fn(|task| thread::spawn(|| task.run()));
        let timers = SchedulingAdaptor::new(thread_per_task()).unwrap();
        assert_eq!(timers.handle().spawn(|| drop(timers)).unwrap().join(), Ok(()));
        let serial = SerialExecutor::new(thread_per_task());
        assert_eq!(serial.handle().spawn(|| drop(serial)).unwrap().join(), Ok(()));
    }

    fn a_serial_executor_over_an_inline_one_does_not_grow_the_stack() {
        let serial = SerialExecutor::new(InlineExecutor);
        let handle = serial.handle();
        serial.execute(move || (0..500_000).for_each(|_| handle.execute(|| ()).unwrap())).unwrap();
        assert_eq!(ends(serial.stats()), [500_001, 0, 0, 0]);
    }

    fn an_adaptor_whose_thread_has_ended_still_knows_its_hosts_threads() {
        let pool = ThreadPool::builder().workers(1).build().unwrap();
        let (stops, stopped) = mpsc::channel();
        let builder = SchedulingAdaptor::builder().on_thread_stop(move |_| stops.send(()).unwrap());
        let timers = builder.build(pool.handle()).unwrap();
        let forwarded = pool.spawn(move || {
            let forwarded = timers.spawn(|| 7).unwrap();
            until(|| timers.stats().running == 1);
            assert!(timers.shutdown_now().is_empty());
            stopped.recv().unwrap();
            drop(timers);
            forwarded
        });
        assert_eq!(forwarded.unwrap().join().unwrap().join(), Ok(7));
    }

    fn a_task_of_a_pool_may_shut_down_and_drop_the_adaptor_that_owns_the_pool() {
        let pool = ThreadPool::builder().workers(1).build().unwrap();
        let (handle, timers) = (pool.handle(), SchedulingAdaptor::new(pool).unwrap());
        let task = handle.spawn(move || {
            timers.shutdown();
            thread::sleep(50 * MS);
            drop(timers);
        });
        assert_eq!(task.unwrap().join(), Ok(()));
        until(|| handle.is_closed());
    }

    fn an_adaptor_that_timed_out_does_not_wait_for_the_pool_that_it_owns() {
        let timers = SchedulingAdaptor::new(ThreadPool::builder().build().unwrap()).unwrap();
        let _gate = Gate::holding(&timers, 1);
        assert!(timers.shutdown_now().is_empty());
        assert_eq!(timers.shutdown_timeout(50 * MS).still_running, 1);
        drop(timers);
    }

    fn a_serial_executor_has_a_bound_and_gives_back_its_backlog() {
        let host = ManualExecutor::new();
        let serial = SerialExecutor::builder().bounded(2, MS).build(host.handle()).unwrap();
        let accepted = [(); 3].map(|()| serial.try_execute(|| ()).is_ok());
        assert_eq!((accepted, serial.shutdown_now().len()), ([true, true, false], 2));
    }

    fn a_manual_executor_runs_nothing_until_told_and_its_backlog_when_dropped() {
        let (executor, log) = (ManualExecutor::new(), Log::default());
        let (serial, handle, child) = (SerialExecutor::new(executor.handle()), executor.handle(), log.noting(3));
        executor.spawn(log.noting(0)).unwrap().cancel();
        executor.execute(log.noting(1)).unwrap();
        serial.execute(log.noting(2)).unwrap();
        executor.execute(move || handle.execute(child).unwrap()).unwrap();
        drop(serial);
        assert!(log.take().is_empty() && executor.run_one());
        assert_eq!(log.take(), [1]);
        drop(executor);
        assert_eq!(log.take(), [2, 3]);
    }
}

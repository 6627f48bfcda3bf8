//! A future is one task, and is dropped exactly once however it ends.

use std::future::{pending, poll_fn};
use std::sync::{Arc, Mutex, mpsc};
use std::task::Poll;
use std::time::Duration;

use shiftwork_adaptor::{InlineExecutor, ManualExecutor, SerialExecutor, from_fn, from_tokio};
use shiftwork_scheduler::internal::watchdog::watched;
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{
    FifoQueue, JoinError, JoinHandle, Outcome, Reason, Refused, Scheduler, Task, Wait, current,
};
use shiftwork_tests::{
    Gate, HOUR, Kind, Log, OnDrop, Owner, Probe, every_executor, rayon_pool, tests, thread_pool,
    until, yield_now,
};

use crate::{discarded, ends, fail};

/// Spawns a future and waits until it is suspended.
fn suspended(pool: &Arc<dyn Owner>) -> (Probe, JoinHandle<()>) {
    let (probe, future) = Probe::pair();
    let handle = pool.executor().spawn_future(future).unwrap();
    pool.wait_idle();
    assert_eq!(probe.polls_drops(), (1, 0));
    (probe, handle)
}

fn a_future_is_one_task_however_often_it_is_polled(kind: Kind) {
    let pool = kind.unbounded();
    let (probe, handle) = suspended(&pool);
    for polls in 2..200 {
        probe.waker().wake();
        pool.wait_idle();
        assert_eq!(probe.polls_drops(), (polls, 0));
    }
    let stats = pool.stats();
    assert_eq!((stats.accepted, stats.queued, stats.running), (1, 0, 1));
    assert!(!pool.wait_empty_timeout(Duration::ZERO));
    probe.finish();
    assert!(pool.wait_empty_timeout(HOUR));
    assert_eq!((probe.polls_drops(), handle.join()), ((200, 1), Ok(())));
    assert_eq!(ends(pool.stats()), [1, 0, 0, 0]);
}
every_executor!(guarded a_future_is_one_task_however_often_it_is_polled);

fn a_wake_passes_the_bound(kind: Kind) {
    let pool = kind.bounded(1);
    let (executor, (probe, future)) = (pool.executor(), Probe::pair());
    let (gate, (polled, is_polled)) = (Gate::shut(), mpsc::channel());
    let wait = gate.waiter();
    let handle = executor.spawn_future(async move {
        polled.send(()).unwrap();
        wait();
        yield_now().await;
        future.await;
    });
    is_polled.recv().unwrap();
    executor.execute(|| ()).unwrap();
    assert_eq!(executor.try_execute(|| ()).unwrap_err().reason(), Reason::Full);
    drop(gate);
    probe.finish();
    assert_eq!(handle.unwrap().join(), Ok(()));
    pool.shutdown();
    assert_eq!(ends(pool.stats()), [2, 0, 0, 0]);
}
every_executor!(guarded a_wake_passes_the_bound);

fn a_graceful_shutdown_waits_for_a_suspended_future_and_takes_its_wakes(kind: Kind) {
    let pool = kind.unbounded();
    let (probe, handle) = suspended(&pool);
    pool.close();
    assert_eq!(pool.executor().spawn_future(async {}).unwrap_err().reason(), Reason::Closed);
    probe.waker().wake();
    probe.await_polls(2);
    pool.wait_idle();
    assert!(!pool.is_terminated());
    probe.finish();
    pool.shutdown();
    assert!(handle.is_finished());
    assert_eq!((probe.polls_drops(), handle.join()), ((3, 1), Ok(())));
}
every_executor!(guarded a_graceful_shutdown_waits_for_a_suspended_future_and_takes_its_wakes);

fn a_shutdown_that_runs_out_of_time_drops_a_suspended_future(kind: Kind) {
    let pool = kind.unbounded();
    let (probe, handle) = suspended(&pool);
    assert!(pool.shutdown_timeout(Duration::ZERO).never_started.is_empty());
    assert_eq!((probe.polls_drops(), discarded(handle)), ((1, 1), Reason::Shutdown));
    pool.shutdown();
    assert_eq!(ends(pool.stats()), [0, 0, 0, 1]);
    drop(pool);
    probe.finish();
    assert_eq!(probe.polls_drops(), (1, 1));
}
every_executor!(guarded a_shutdown_that_runs_out_of_time_drops_a_suspended_future);

fn a_cancel_drops_a_suspended_future_and_frees_its_place(kind: Kind) {
    let pool = kind.unbounded();
    let (probe, handle) = suspended(&pool);
    let next = pool.spawn(|| 7).unwrap();
    assert!(!handle.cancel());
    assert_eq!((probe.polls_drops(), handle.join()), ((1, 1), Err(JoinError::Cancelled)));
    assert_eq!(next.join(), Ok(7));
    pool.shutdown();
    assert_eq!(ends(pool.stats()), [1, 0, 1, 0]);
}
every_executor!(guarded a_cancel_drops_a_suspended_future_and_frees_its_place);

fn a_future_that_is_stopped_during_a_poll_is_dropped_when_it_suspends(kind: Kind) {
    for (is_cancel, polls_before) in [(true, 0), (true, 1), (false, 0), (false, 1)] {
        let pool = kind.unbounded();
        let ((probe, future), gate) = (Probe::pair(), Gate::shut());
        let (wait, (seen, sights)) = (gate.waiter(), mpsc::channel());
        let handle = pool.executor().spawn_future(async move {
            for _ in 0..polls_before {
                yield_now().await;
            }
            seen.send(current::is_cancelled()).unwrap();
            wait();
            seen.send(current::is_cancelled() || current::is_shutting_down()).unwrap();
            future.await;
        });
        let handle = handle.unwrap();
        assert_eq!(sights.recv(), Ok(false));
        assert!(if is_cancel { !handle.cancel() } else { pool.shutdown_now().is_empty() });
        assert_eq!(probe.polls_drops(), (0, 0));
        drop(gate);
        let error =
            if is_cancel { JoinError::Cancelled } else { JoinError::Discarded(Reason::Shutdown) };
        assert_eq!((handle.join(), sights.recv()), (Err(error), Ok(true)));
        assert_eq!(probe.polls_drops(), (1, 1));
        pool.shutdown();
        assert_eq!(ends(pool.stats()), [0, 0, is_cancel.into(), (!is_cancel).into()]);
    }
}
every_executor!(guarded a_future_that_is_stopped_during_a_poll_is_dropped_when_it_suspends);

fn a_future_that_nobody_can_wake_is_discarded(kind: Kind) {
    let pool = kind.unbounded();
    assert_eq!(discarded(pool.executor().spawn_future(pending::<()>()).unwrap()), Reason::Dropped);
    let (probe, handle) = suspended(&pool);
    drop(probe.take_waker());
    assert_eq!((discarded(handle), probe.polls_drops()), (Reason::Dropped, (1, 1)));
    pool.shutdown();
    assert_eq!(ends(pool.stats()), [0, 0, 0, 2]);
}
every_executor!(guarded a_future_that_nobody_can_wake_is_discarded);

fn a_panic_in_a_poll_or_a_destructor_costs_no_worker(kind: Kind) {
    let pool = kind.unbounded();
    let executor = pool.executor();
    let in_poll = executor.spawn_future(async {
        yield_now().await;
        fail("poll");
    });
    let bomb = OnDrop::new(|| fail("destructor"));
    let when_ready = executor.spawn_future(poll_fn(move |_| Poll::Ready(_ = &bomb)));
    let bomb = OnDrop::new(|| fail("destructor"));
    let when_discarded = executor.spawn_future(async move {
        let _bomb = bomb;
        pending::<()>().await;
    });
    for (handle, message) in [(in_poll, "poll"), (when_ready, "destructor")] {
        let Err(JoinError::Panicked(panic)) = handle.unwrap().join() else { panic!("no panic") };
        assert_eq!(panic.message(), Some(message));
    }
    assert_eq!(discarded(when_discarded.unwrap()), Reason::Dropped);
    assert_eq!(pool.spawn(|| 7).unwrap().join(), Ok(7));
    pool.shutdown();
    assert_eq!(ends(pool.stats()), [1, 2, 0, 1]);
}
every_executor!(guarded a_panic_in_a_poll_or_a_destructor_costs_no_worker);

fn the_destructor_of_a_cancelled_future_may_shut_its_executor_down(kind: Kind) {
    let pool = kind.unbounded();
    let ((probe, future), owner) = (Probe::pair(), Arc::clone(&pool));
    let handle = pool.executor().spawn_future(async move {
        let _last = OnDrop::new(move || owner.shutdown());
        future.await;
    });
    pool.wait_idle();
    handle.unwrap().cancel();
    assert_eq!(probe.polls_drops(), (1, 1));
    until(|| pool.is_terminated());
}
every_executor!(guarded the_destructor_of_a_cancelled_future_may_shut_its_executor_down);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    Run,
    Wake,
    Finish,
    DropWaker,
    Cancel,
    ShutdownNow,
}

/// What the documentation says of one future on a manual executor.
#[derive(Default)]
struct Expected {
    polls: usize,
    is_queued: bool,
    has_waker: bool,
    is_ready: bool,
    is_orphan: bool,
    end: Option<Result<(), JoinError>>,
}

impl Expected {
    fn follow(&mut self, event: Event) {
        let mut end = None;
        match event {
            _ if self.end.is_some() => {}
            Event::Run if !self.is_queued => {}
            Event::Run if self.is_orphan => end = Some(Err(JoinError::Discarded(Reason::Dropped))),
            Event::Run => {
                (self.polls, self.is_queued, self.has_waker) = (self.polls + 1, false, true);
                end = self.is_ready.then_some(Ok(()));
            }
            Event::Wake | Event::Finish => {
                self.is_ready |= event == Event::Finish;
                self.is_queued |= self.has_waker;
            }
            Event::DropWaker => {
                self.is_orphan |= !self.is_queued;
                (self.is_queued, self.has_waker) = (true, false);
            }
            Event::Cancel => end = Some(Err(JoinError::Cancelled)),
            Event::ShutdownNow => end = Some(Err(JoinError::Discarded(Reason::Shutdown))),
        }
        self.end = self.end.take().or(end);
    }
}

/// Gives every task a hook, and does not forward `resubmit`.
#[derive(Clone)]
struct Hooking<E>(E, Log<Outcome>);

impl<E: Executor> Executor for Hooking<E> {
    fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        let log = self.1.clone();
        self.0.submit(task.on_finish(move |outcome| log.note(outcome.clone())), wait)
    }
}

tests! {
    fn polls_and_drops_are_as_promised_in_every_order_of_events() {
        use Event::*;
        const EVENTS: [Event; 6] = [Run, Wake, Finish, DropWaker, Cancel, ShutdownNow];
        for order in 0..6_usize.pow(6) {
            let events = [0, 1, 2, 3, 4, 5].map(|place| EVENTS[order / 6_usize.pow(place) % 6]);
            let (executor, (probe, future)) = (ManualExecutor::new(), Probe::pair());
            let handle = executor.spawn_future(future).unwrap();
            let mut expected = Expected { is_queued: true, ..Expected::default() };
            for event in events.into_iter().chain([ShutdownNow]) {
                match event {
                    Run => _ = executor.run_all(),
                    Wake => probe.waker().wake_by_ref(),
                    Finish => probe.finish(),
                    DropWaker => drop(probe.take_waker()),
                    Cancel => {
                        let is_unstarted = expected.polls == 0 && expected.end.is_none();
                        assert_eq!(handle.cancel(), is_unstarted, "{events:?}");
                    }
                    ShutdownNow => drop(executor.shutdown_now()),
                }
                expected.follow(event);
                let drops = usize::from(expected.end.is_some());
                assert_eq!(probe.polls_drops(), (expected.polls, drops), "{events:?}");
            }
            assert_eq!(Some(handle.join()), expected.end, "{events:?}");
            assert_eq!(ends(executor.stats()).iter().sum::<u64>(), 1, "{events:?}");
        }
    }

    fn a_last_waker_may_be_dropped_under_a_lock_that_the_destructor_takes() {
        let (pool, slot) = (thread_pool(1), Arc::new(Mutex::new(None)));
        let (to_fill, to_lock) = (Arc::clone(&slot), Arc::clone(&slot));
        let handle = pool.spawn_future(async move {
            let _locks = OnDrop::new(move || drop(to_lock.lock()));
            poll_fn(|cx| {
                *to_fill.lock().unwrap() = Some(cx.waker().clone());
                Poll::<()>::Pending
            })
            .await;
        });
        pool.wait_idle();
        *slot.lock().unwrap() = None;
        assert_eq!(discarded(handle.unwrap()), Reason::Dropped);
    }

    fn futures_run_on_executors_that_are_not_ours() {
        let runtime = tokio::runtime::Builder::new_multi_thread().build().unwrap();
        let executors: [Arc<dyn Executor>; 4] = [
            Arc::new(InlineExecutor),
            Arc::new(rayon_pool(2)),
            Arc::new(from_tokio(runtime.handle().clone())),
            Arc::new(from_fn(|task: Task| std::thread::spawn(|| task.run()))),
        ];
        for executor in executors {
            let (probe, future) = Probe::pair();
            let handle = executor.spawn_future(async {
                yield_now().await;
                future.await;
            });
            probe.await_polls(1);
            probe.finish();
            assert_eq!((handle.unwrap().join(), probe.polls_drops()), (Ok(()), (2, 1)));
        }
    }

    fn an_executor_that_loses_a_step_ends_the_future() {
        let (steps, queued) = mpsc::channel();
        let (probe, future) = Probe::pair();
        let handle = from_fn(move |task| steps.send(task)).spawn_future(future).unwrap();
        assert_eq!(queued.recv().unwrap().run(), Outcome::Suspended);
        drop(queued);
        probe.finish();
        assert_eq!((discarded(handle), probe.polls_drops()), (Reason::Dropped, (1, 1)));
    }

    fn yields_on_an_inline_executor_do_not_grow_the_stack() {
        let serial = SerialExecutor::new(InlineExecutor);
        for executor in [Arc::new(InlineExecutor) as Arc<dyn Executor>, Arc::new(serial.handle())] {
            let handle = executor.spawn_future(async {
                for _ in 0..200_000 {
                    yield_now().await;
                }
            });
            assert_eq!(handle.unwrap().join(), Ok(()));
        }
    }

    fn a_future_behind_a_wrapper_is_still_one_task() {
        let (serial, log) = (SerialExecutor::new(thread_pool(2)), Log::default());
        let (probe, future) = Probe::pair();
        let handle = Hooking(serial.handle(), log.clone()).spawn_future(future).unwrap();
        serial.wait_idle();
        probe.waker().wake();
        serial.wait_idle();
        assert_eq!(log.take(), [Outcome::Suspended]);
        serial.close();
        probe.finish();
        assert_eq!(handle.join(), Ok(()));
        serial.shutdown();
        assert_eq!(log.take(), [Outcome::Completed, Outcome::Completed]);
        assert_eq!(ends(serial.stats()), [1, 0, 0, 0]);
    }

    fn a_refused_future_can_start_elsewhere_and_is_woken_on_its_own_executor() {
        let queue = FifoQueue::<Task>::unbounded();
        let full = Scheduler::builder(queue).bounded(1, Duration::ZERO).build_threadless().unwrap();
        full.execute(|| ()).unwrap();
        let (other, (probe, future)) = (thread_pool(1), Probe::pair());
        other.submit(full.spawn_future(future).unwrap_err().into_inner(), Wait::NONE).unwrap();
        other.wait_idle();
        probe.finish();
        assert_eq!((full.run_queued(9), probe.polls_drops()), (2, (2, 1)));
        other.shutdown();
        assert_eq!((ends(other.stats()), ends(full.stats())), ([1, 0, 0, 0], [2, 0, 0, 0]));
    }

    fn the_only_worker_cannot_join_a_future_but_can_await_it() {
        let pool = thread_pool(1);
        let (probe, future) = Probe::pair();
        let started = pool.spawn_future(future).unwrap();
        pool.wait_idle();
        let inner = pool.handle();
        let results = pool.spawn_future(async move {
            let joined = [started.join(), inner.spawn_future(async {}).unwrap().join()];
            (joined, inner.spawn_future(async { 7 }).unwrap().await)
        });
        let deadlock = Err(JoinError::Deadlock);
        assert_eq!(results.unwrap().join(), Ok(([deadlock.clone(), deadlock], Ok(7))));
        probe.finish();
    }

    fn a_manual_shutdown_misses_no_wake_that_races_with_a_poll() {
        let (executor, (probe, future)) = (ManualExecutor::new(), Probe::pair());
        let handle = executor.spawn_future(future).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for polls in 1..200 {
                    probe.await_polls(polls);
                    probe.waker().wake();
                }
                probe.finish();
            });
            executor.shutdown();
        });
        assert_eq!(handle.join(), Ok(()));
    }

    fn a_manual_shutdown_sleeps_until_a_future_is_woken() {
        watched(|watchdog| {
            let (executor, (probe, future)) = (ManualExecutor::new(), Probe::pair());
            let handle = executor.spawn_future(future).unwrap();
            executor.run_all();
            watchdog.scope(|threads| {
                threads.spawn_asleep(|| executor.shutdown());
                probe.finish();
            });
            assert_eq!(handle.join(), Ok(()));
        });
    }
}

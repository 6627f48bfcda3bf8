//! A manual clock that stops at each due time.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use shiftwork_adaptor::{SchedulingAdaptor, SerialExecutor};
use shiftwork_pool::prelude::*;
use shiftwork_pool::{ManualClock, Panic, ScheduledPool, Settle, TimerHandle};
use shiftwork_scheduler::{Context, Discipline, Pop, Scheduler, SyncQueue, Task, Ticket};
use shiftwork_tests::{Background, Gate, HOUR, Log, tests, thread_pool};

use crate::timers::manual;

/// Notes the time in an hour, and then goes on with the next of `timers`.
fn chain(mut timers: [TimerHandle; 2], clock: ManualClock, log: Log<Duration>) {
    let first = timers[0].after(HOUR);
    timers.reverse();
    let next = move || {
        log.note(clock.elapsed());
        chain(timers, clock, log);
    };
    first.execute(next).unwrap();
}

/// Lets one task out each hour.
#[derive(Default)]
struct Hourly(VecDeque<Task>, Option<Instant>);

impl Discipline for Hourly {
    type Key = ();
    type Item = Task;
    type Output = Task;

    fn push(&mut self, (): (), task: Task, _: &mut Context<'_, Task>) -> Option<Ticket> {
        self.0.push_back(task);
        None
    }

    fn pop(&mut self, cx: &mut Context<'_, Task>) -> Pop<Task> {
        match self.1.filter(|&next| cx.now() < next && !self.0.is_empty()) {
            Some(next) => Pop::Until(next),
            None => self.0.pop_front().inspect(|_| self.1 = Some(cx.now() + HOUR)).into(),
        }
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn drain(&mut self) -> Vec<Task> {
        self.0.drain(..).collect()
    }

    fn is_throttled(&self) -> bool {
        !self.0.is_empty()
    }
}

/// Has run one more task each time that it has settled, up to ten.
struct Busy(Cell<u64>);

impl Settle for Busy {
    fn settle(&self) -> u64 {
        self.0.update(|tasks| (tasks + 1).min(10));
        self.0.get()
    }

    fn next_due(&self) -> Option<Instant> {
        None
    }
}

tests! {
    fn executors_are_settled_again_until_none_has_run_anything() {
        let (quiet, busy) = (Busy(Cell::new(10)), Busy(Cell::new(0)));
        ManualClock::new().advance_stepwise(Duration::ZERO, &[&quiet, &busy]);
        assert_eq!(busy.0.get(), 10);
    }

    fn an_executors_count_of_activity_shows_that_a_task_has_run() {
        let (pool, serial) = (thread_pool(1), SerialExecutor::new(thread_pool(1)));
        let before = [pool.settle(), serial.settle()];
        pool.execute(|| ()).and_then(|()| serial.execute(|| ())).unwrap();
        assert!(pool.settle() != before[0] && serial.settle() != before[1]);
    }

    fn a_week_of_timers_chained_across_executors_is_one_call() {
        let ((clock, pool), log) = (manual(ScheduledPool::builder()), Log::default());
        let adaptor = SchedulingAdaptor::builder().clock(clock.clone());
        let adaptor = adaptor.build(SerialExecutor::new(thread_pool(2))).unwrap();
        chain([pool.handle(), adaptor.handle()], clock.clone(), log.clone());
        clock.advance_stepwise(168 * HOUR, &[&pool, &adaptor]);
        assert_eq!(log.take(), (1..=168).map(|n| n * HOUR).collect::<Vec<_>>());
        clock.advance_stepwise(HOUR / 2, &[&pool.handle(), &adaptor.handle()]);
        assert_eq!((log.take(), clock.elapsed()), (vec![], 168 * HOUR + HOUR / 2));
    }

    fn the_clock_waits_for_work_that_goes_back_to_an_executor_that_had_settled() {
        let (clock, [first, second]) = (ManualClock::new(), [thread_pool(1), thread_pool(1)]);
        let (submit, finish) = (Gate::shut(), Gate::shut());
        let (may_submit, may_finish, back) = (submit.waiter(), finish.waiter(), first.handle());
        let (time, log) = (clock.clone(), Log::default());
        let ends = log.clone();
        let last = move || {
            may_finish();
            ends.note(time.elapsed());
        };
        let middle = move || {
            may_submit();
            back.execute(last).unwrap();
        };
        second.execute(middle).unwrap();
        let (handles, time) = ([first.handle(), second.handle()], clock.clone());
        let step = Background::until_blocked(move || {
            time.advance_stepwise(HOUR, &[&handles[0], &handles[1]]);
        });
        drop(submit);
        second.wait_idle();
        // A wait that ends in either case, and gives a clock that does not wait the time to move.
        assert!(!first.wait_idle_timeout(Duration::from_millis(20)));
        drop(finish);
        step.result("the clock has moved");
        first.wait_idle();
        assert_eq!((log.take(), clock.elapsed()), (vec![Duration::ZERO], HOUR));
    }

    fn the_clock_steps_through_a_backlog_that_a_rate_limit_holds() {
        let (clock, log) = (ManualClock::new(), Log::default());
        let queue = SyncQueue::new(Hourly::default()).with_clock(clock.clone());
        let paced = Scheduler::builder(queue).workers(2).build_running().unwrap();
        paced.detach();
        for _ in 0..3 {
            let (clock, log) = (clock.clone(), log.clone());
            paced.execute(move || log.note(clock.elapsed())).unwrap();
        }
        clock.advance_stepwise(24 * HOUR, &[&paced]);
        assert_eq!(log.take(), [0, 1, 2].map(|n| n * HOUR));
    }

    fn an_executor_on_another_clock_or_a_call_from_a_task_is_reported() {
        let (clock, timers) = (ManualClock::new(), manual(ScheduledPool::builder()).1);
        timers.after(HOUR).execute(|| ()).unwrap();
        let panic = Panic::catch(|| clock.advance_stepwise(2 * HOUR, &[&timers])).unwrap_err();
        assert!(panic.message().unwrap().contains("build it with this clock"));

        let own = timers.handle();
        let inside = timers.spawn(move || clock.advance_stepwise(HOUR, &[&own])).unwrap();
        assert!(inside.join().unwrap_err().to_string().contains("would deadlock"));
    }
}

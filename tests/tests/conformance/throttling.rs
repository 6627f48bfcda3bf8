//! A discipline hears that an item has finished, and tells a throttled backlog from timers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::testkit::{check_executor, check_scheduler};
use shiftwork_scheduler::{
    Context, Discipline, InFlight, ManualClock, Pop, Scheduler, SyncQueue, Task, Ticket,
};
use shiftwork_tests::{Background, Gate, HOUR, Log, tests, thread_pool};

/// Lets tasks out in order and one at a time, with a pause after each has finished.
#[derive(Default)]
struct Paced {
    tasks: VecDeque<Task>,
    pause: Duration,
    /// Whether a pause counts as throttling, or as a timer that is not due.
    throttles: bool,
    next_start: Option<Instant>,
    started: usize,
    finished: Vec<usize>,
}

impl Discipline for Paced {
    type Key = ();
    type Item = Task;
    type Output = (Task, InFlight);

    fn push(&mut self, (): (), task: Task, _: &mut Context<Task>) -> Option<Ticket> {
        self.tasks.push_back(task);
        None
    }

    fn pop(&mut self, cx: &mut Context<Task>) -> Pop<(Task, InFlight)> {
        match self.next_start {
            _ if self.is_empty() => Pop::Empty,
            _ if self.started > self.finished.len() => Pop::Blocked,
            Some(time) if cx.now() < time => Pop::Until(time),
            _ => {
                self.started += 1;
                self.tasks.pop_front().map(|task| (task, cx.in_flight(self.started))).into()
            }
        }
    }

    fn finish(&mut self, token: usize, cx: &mut Context<Task>) {
        self.finished.push(token);
        self.next_start = Some(cx.now() + self.pause);
    }

    fn is_throttled(&self) -> bool {
        self.throttles && !self.is_empty()
    }

    fn len(&self) -> usize {
        self.tasks.len()
    }

    fn drain(&mut self) -> Vec<Task> {
        self.tasks.drain(..).collect()
    }
}

fn one_at_a_time() -> SyncQueue<Paced> {
    SyncQueue::new(Paced { throttles: true, ..Paced::default() })
}

/// A pool that has run one task, and holds another back for an hour.
fn pausing(throttles: bool, clock: &ManualClock) -> Scheduler<SyncQueue<Paced>> {
    let paced = Paced { pause: HOUR, throttles, ..Paced::default() };
    let builder = Scheduler::builder(SyncQueue::new(paced).with_clock(clock.clone()));
    let pool = builder.workers(2).build_running().unwrap();
    pool.execute(|| ()).unwrap();
    pool.wait_idle();
    pool.execute(|| ()).unwrap();
    pool
}

tests! {
    fn a_limit_in_flight_passes_the_kit() {
        check_scheduler(one_at_a_time, |_| ());
        let builder = || Scheduler::builder(one_at_a_time());
        check_executor(|| builder().workers(3).build_running().unwrap());
        check_executor(|| builder().build_forwarding(thread_pool(3)).unwrap());
    }

    fn a_discipline_hears_once_of_each_end_whether_run_here_or_forwarded() {
        for is_forwarded in [false, true] {
            let builder = Scheduler::builder(one_at_a_time()).workers(2);
            let executor = match is_forwarded {
                true => builder.build_forwarding(thread_pool(2)).unwrap(),
                false => builder.build_running().unwrap(),
            };
            let finished = || executor.queue().inspect(|paced| paced.finished.clone());
            let (gate, log) = (Gate::holding(&executor, 1), Log::default());
            executor.execute(|| std::panic::resume_unwind(Box::new(()))).unwrap();
            assert!(executor.spawn(log.noting("cancelled")).unwrap().cancel());
            executor.execute(log.noting("last")).unwrap();
            assert_eq!((finished(), log.take()), (vec![], vec![]));

            drop(gate);
            executor.wait_idle();
            assert_eq!((finished(), log.take()), (vec![1, 2, 3, 4], vec!["last"]));
        }
    }

    fn a_finish_on_another_thread_wakes_a_waiting_consumer() {
        let queue = Arc::new(one_at_a_time());
        queue.push_batch([(); 2].map(|()| ((), Task::new(|| ())))).unwrap();
        let (first, consumer) = (queue.pop().unwrap(), Arc::clone(&queue));
        let second = Background::until_blocked(move || consumer.pop().unwrap().1.token());
        assert!(!second.has_returned());
        drop(first);
        assert_eq!(second.result("the consumer is woken"), 2);
    }

    fn wait_idle_waits_for_a_throttled_backlog() {
        let clock = ManualClock::new();
        let pool = pausing(true, &clock);
        let handle = pool.handle();
        let idle = Background::until_blocked(move || handle.wait_idle());
        let has_waited = !idle.has_returned();
        clock.advance(HOUR);
        idle.result("the backlog is let out");
        assert!(has_waited);
        assert_eq!(pool.stats().completed, 2);
    }

    fn wait_idle_does_not_wait_for_a_backlog_that_is_not_due() {
        let clock = ManualClock::new();
        let pool = pausing(false, &clock);
        pool.wait_idle();
        let waiting = pool.stats().queued;
        clock.advance(HOUR);
        pool.wait_idle();
        assert_eq!((waiting, pool.stats().completed), (1, 2));
    }
}

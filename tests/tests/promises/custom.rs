//! Executors of the user's own.

use std::cmp::Ordering;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::*;
use shiftwork_tests::{Gate, HOUR, Log, Probe, tests, until};

use crate::{discarded, ends, fail};

/// A queue with only the required methods, which pauses at the moments when the books lag behind it.
struct Bare {
    tasks: FifoQueue<Task>,
    after_offer: Box<dyn Fn() + Send + Sync>,
    after_take: Box<dyn Fn() + Send + Sync>,
}

impl Bare {
    fn pausing(
        after_offer: impl Fn() + Send + Sync + 'static,
        after_take: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let tasks = FifoQueue::unbounded();
        Self { tasks, after_offer: Box::new(after_offer), after_take: Box::new(after_take) }
    }
}

/// Waits at `gate` in its call of this `number` only, counting from zero.
fn waiting_once(gate: &Gate, number: usize) -> impl Fn() + Send + Sync + use<> {
    let (wait, calls) = (gate.waiter(), AtomicUsize::new(0));
    move || {
        if calls.fetch_add(1, SeqCst) == number {
            wait();
        }
    }
}

impl Queue for Bare {
    type Key = ();
    type Item = Task;
    type Output = Task;

    fn offer(&self, (): (), task: Task, wait: Wait) -> Result<Option<Ticket>, Refused<Task>> {
        self.tasks.offer((), task, wait).inspect(|_| (self.after_offer)())
    }

    fn take(&self, wait: Wait) -> Result<Task, PopError> {
        self.tasks.take(wait).inspect(|_| (self.after_take)())
    }

    fn close(&self) {
        self.tasks.close();
    }

    fn drain(&self) -> Vec<Task> {
        self.tasks.drain()
    }

    fn len(&self) -> usize {
        self.tasks.len()
    }

    fn capacity(&self) -> Option<usize> {
        self.tasks.capacity()
    }
}

#[derive(Clone, PartialEq, Eq)]
struct Touchy(u8);

impl Ord for Touchy {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.0.max(other.0) == 13 {
            fail("unlucky");
        }
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for Touchy {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// First in, first out, and its second pop panics.
#[derive(Default)]
struct Clumsy(Fifo<u8>, u8);

impl Discipline for Clumsy {
    type Key = ();
    type Item = u8;
    type Output = u8;

    fn push(&mut self, (): (), item: u8, cx: &mut Context<'_, u8>) -> Option<Ticket> {
        self.0.push((), item, cx)
    }

    fn pop(&mut self, cx: &mut Context<'_, u8>) -> Pop<u8> {
        self.1 += u8::from(!self.is_empty());
        if self.1 == 2 {
            fail("a discipline");
        }
        self.0.pop(cx)
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn drain(&mut self) -> Vec<u8> {
        self.0.drain()
    }
}

fn running<Q: Queue<Output = Task> + Send + Sync + 'static>(queue: Q) -> Scheduler<Q> {
    Scheduler::builder(queue).workers(1).build(|_| |task: Task| task.run()).unwrap()
}

tests! {
    fn a_queue_with_no_backend_runs_futures() {
        let queue = Bare::pausing(|| (), thread::yield_now);
        let pool = Scheduler::builder(queue).workers(2).build_running().unwrap();
        let (probe, future) = Probe::pair();
        pool.spawn_future(future).unwrap();
        for polls in 1..2000 {
            pool.wait_idle();
            assert_eq!(probe.polls_drops(), (polls, 0));
            probe.waker().wake();
        }
        probe.finish();
        pool.shutdown();
        assert_eq!(ends(pool.stats()), [1, 0, 0, 0]);
    }

    fn a_submit_awaits_room_in_a_queue_with_no_backend() {
        let queue = Bare { tasks: FifoQueue::bounded(1), ..Bare::pausing(|| (), || ()) };
        let executor = Scheduler::builder(queue).max_wait(HOUR).build_threadless().unwrap();
        executor.execute(|| ()).unwrap();
        // The second is first polled once the first is pending.
        let both = async { futures::join!(executor.execute_async(|| ()), async { executor.run_queued(1) }) };
        assert!(matches!(futures::executor::block_on(both), (Ok(()), 1)));
    }

    fn a_queue_with_only_the_required_methods_is_a_full_executor() {
        let (executor, log) = (running(Bare::pausing(|| (), thread::yield_now)), Log::default());
        for round in 0..300 {
            executor.execute(log.noting(round)).unwrap();
            executor.wait_idle();
            assert_eq!(log.take(), [round]);
        }
        let (handle, child) = (executor.handle(), log.noting(0));
        executor.execute(move || handle.execute(child).unwrap()).unwrap();
        executor.shutdown();
        assert_eq!((log.take(), ends(executor.stats())), (vec![0], [302, 0, 0, 0]));
    }

    fn a_submit_under_way_hides_no_other_task_from_wait_idle() {
        let (offering, taking) = (Gate::shut(), Gate::shut());
        let queue = Arc::new(Bare::pausing(waiting_once(&offering, 1), waiting_once(&taking, 0)));
        let builder = Scheduler::builder(Arc::clone(&queue)).workers(2);
        let executor = builder.build(|_| |task: Task| task.run()).unwrap();
        executor.wait_idle();
        // One task is accepted and not yet counted as taken, and the other the reverse.
        let first = executor.spawn(|| ()).unwrap();
        until(|| queue.is_empty());
        let handle = executor.handle();
        let second = thread::spawn(move || handle.execute(|| ()).unwrap());
        until(|| executor.stats().completed == 1);
        let was_idle = executor.wait_idle_timeout(Duration::from_millis(20));
        drop(taking);
        first.join().unwrap();
        // The end of the submit is now all that a waiter can be woken by.
        let handle = executor.handle();
        let waiter = thread::spawn(move || handle.wait_idle());
        _ = executor.wait_idle_timeout(Duration::from_millis(20));
        drop(offering);
        [second, waiter].into_iter().for_each(|thread| thread.join().unwrap());
        assert!(!was_idle);
    }

    fn a_key_makes_any_scheduler_an_executor_with_cancel_and_stats() {
        let (lanes, log) = (running(LaneQueue::strict(2).unwrap()), Log::default());
        let gate = Gate::holding(&lanes, 1);
        lanes.key(1).execute(log.noting("slow lane")).unwrap();
        assert!(lanes.key(0).spawn(log.noting("cancelled")).unwrap().cancel());
        lanes.key(0).execute(log.noting("fast lane")).unwrap();
        assert_eq!(lanes.key(2).execute(|| ()).unwrap_err().reason(), Reason::NoSuchLane);
        drop(gate);
        lanes.wait_idle();
        assert_eq!((log.take(), ends(lanes.stats())), (vec!["fast lane", "slow lane"], [3, 0, 1, 0]));
    }

    fn workers_keep_state_of_their_own_and_take_items_that_are_not_tasks() {
        let log = Log::default();
        let noted = log.clone();
        let builder = Scheduler::builder(FifoQueue::unbounded()).workers(1).bounded(9, HOUR);
        let sums = builder.build(move |index| {
            let (noted, not_send, mut sum) = (noted.clone(), Rc::new(index), 0);
            move |n: usize| {
                sum += n + *not_send;
                if n == 2 { fail("two") } else { noted.note(sum) }
            }
        });
        let sums = sums.unwrap();
        (1..=3).for_each(|n| _ = sums.push((), n).unwrap());
        sums.shutdown();
        assert_eq!((log.take(), ends(sums.stats())), (vec![1, 6], [2, 1, 0, 0]));
        assert_eq!(sums.try_push((), 4).unwrap_err().into_inner(), 4);
    }

    fn the_logic_sees_every_pop_even_of_a_cancelled_task() {
        let log = Log::default();
        let noted = log.clone();
        let executor = Scheduler::builder(FifoQueue::unbounded()).workers(1).build(move |_| {
            let noted = noted.clone();
            move |task: Task| Some(task.run()).inspect(|ended| noted.note(ended.clone())).unwrap()
        });
        let executor = executor.unwrap();
        let gate = Gate::holding(&executor, 1);
        executor.spawn(|| ()).unwrap().cancel();
        drop(gate);
        executor.wait_idle();
        assert_eq!(log.take(), [Outcome::Completed, Outcome::Cancelled]);
        assert_eq!(ends(executor.stats()), [1, 0, 1, 0]);
    }

    fn items_pushed_straight_into_a_shared_queue_are_served_and_waited_for() {
        let (queue, log) = (Arc::new(FifoQueue::unbounded()), Log::default());
        (0..100).for_each(|n| queue.push(Task::new(log.noting(n))).unwrap());
        let executor = running(Arc::clone(&queue));
        executor.wait_idle();
        assert_eq!((log.take().len(), ends(executor.stats())), (100, [100, 0, 0, 0]));
    }

    fn a_queues_own_bound_makes_no_submit_wait_unless_told() {
        let executor = running(FifoQueue::bounded(1));
        let _gate = Gate::holding(&executor, 1);
        executor.execute(|| ()).unwrap();
        assert_eq!(executor.execute(|| ()).unwrap_err().reason(), Reason::Full);
        let timed = executor.execute_timeout(|| (), Duration::from_millis(1));
        assert_eq!(timed.unwrap_err().reason(), Reason::TimedOut);
    }

    fn max_wait_is_how_long_a_submit_waits_for_a_queues_own_bound() {
        let builder = Scheduler::builder(FifoQueue::bounded(1)).max_wait(Duration::from_millis(1));
        let executor = builder.workers(1).build(|_| |task: Task| task.run()).unwrap();
        let _gate = Gate::holding(&executor, 1);
        executor.execute(|| ()).unwrap();
        assert_eq!(executor.execute(|| ()).unwrap_err().reason(), Reason::TimedOut);
    }

    fn an_item_taken_back_by_its_ticket_frees_its_room() {
        let builder = Scheduler::builder(DelayQueue::unbounded()).bounded(1, Duration::ZERO);
        let timers = builder.build(|_| |_: u8| ()).unwrap();
        for item in 0..3 {
            let ticket = timers.push(Due::After(HOUR), item).unwrap().unwrap();
            assert_eq!([timers.remove(ticket), timers.remove(ticket)], [Some(item), None]);
        }
        timers.wait_empty();
        assert_eq!(ends(timers.stats()), [0, 0, 3, 0]);
    }

    fn a_scheduler_of_timers_discards_them_at_shutdown() {
        let timers = running(DelayQueue::unbounded());
        let timer = timers.key(Due::After(HOUR)).spawn(|| ()).unwrap();
        drop(timers);
        assert_eq!(discarded(timer), Reason::Shutdown);
    }

    fn a_key_that_panics_in_a_submit_wedges_nothing() {
        let executor = running(PriorityQueue::unbounded());
        let gate = Gate::holding(&executor.key(Touchy(0)), 1);
        let kept = executor.key(Touchy(1)).spawn(|| ()).unwrap();
        let unlucky = executor.key(Touchy(13));
        assert!(thread::spawn(move || unlucky.execute(|| ())).join().is_err());
        drop(gate);
        executor.shutdown();
        assert_eq!((kept.join(), ends(executor.stats())), (Ok(()), [2, 0, 0, 1]));
    }

    fn a_discipline_that_panics_in_a_pop_costs_no_worker() {
        let log = Log::default();
        let noted = log.clone();
        let builder = Scheduler::builder(SyncQueue::new(Clumsy::default())).workers(1);
        let executor = builder.on_panic(move |_| noted.note(())).build(|_| |_: u8| ()).unwrap();
        (0..3).for_each(|n| _ = executor.push((), n).unwrap());
        executor.wait_idle();
        assert_eq!((log.take().len(), ends(executor.stats())), (1, [3, 0, 0, 0]));
    }
}

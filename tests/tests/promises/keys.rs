//! Order, limits, shares and rates for each key, on a pool and through an adaptor.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use shiftwork_adaptor::{KeyedAdaptor, from_fn};
use shiftwork_pool::KeyedPool;
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{JoinError, KeyedHandle, ManualClock, Reason, Task};
use shiftwork_tests::clocks::BeforeRead;
use shiftwork_tests::{
    Background, Gate, HOUR, Log, Owner, Probe, cases, eventually, tests, thread_pool, yield_now,
};

use crate::{discarded, ends, fail};

/// An executor that runs each key's tasks one at a time.
struct Keyed {
    owner: Arc<dyn Owner>,
    handle: KeyedHandle<u32>,
    clock: ManualClock,
}

impl Deref for Keyed {
    type Target = KeyedHandle<u32>;

    fn deref(&self) -> &KeyedHandle<u32> {
        &self.handle
    }
}

#[derive(Clone, Copy)]
enum Form {
    Pool,
    Adaptor,
}

#[derive(Clone, Copy)]
enum Limit {
    None,
    Queued(usize),
    OneAnHour,
}

impl Form {
    fn build(self, workers: usize, limit: Limit) -> Keyed {
        let clock = ManualClock::new();
        macro_rules! finish {
            ($builder:expr $(, $host:expr)?) => {{
                let builder = $builder.running_per_key(1).clock(clock.clone());
                let builder = match limit {
                    Limit::None => builder,
                    Limit::Queued(tasks) => builder.queued_per_key(tasks),
                    Limit::OneAnHour => builder.rate_per_key(1, HOUR),
                };
                let owner = Arc::new(builder.build($($host)?).unwrap());
                Keyed { handle: owner.handle(), owner, clock }
            }};
        }
        match self {
            Self::Pool => finish!(KeyedPool::builder().workers(workers)),
            Self::Adaptor => {
                finish!(KeyedAdaptor::builder().max_in_flight(workers), thread_pool(workers))
            }
        }
    }
}

macro_rules! both_forms {
    ($(fn $name:ident($form:ident) $body:block)*) => {$(
        fn $name($form: Form) $body

        cases!(guarded $name { pool(Form::Pool), adaptor(Form::Adaptor) });
    )*};
}

both_forms! {
    fn each_keys_tasks_run_one_at_a_time_and_in_order(form) {
        const KEYS: usize = 3;
        let keyed = form.build(4, Limit::None);
        let steps = Arc::new([const { AtomicUsize::new(0) }; KEYS]);
        for n in 0..600 {
            let steps = Arc::clone(&steps);
            let task = move || {
                assert_eq!(steps[n % KEYS].fetch_add(1, Relaxed), 2 * (n / KEYS));
                std::thread::yield_now();
                steps[n % KEYS].fetch_add(1, Relaxed);
            };
            keyed.key((n % KEYS) as u32).execute(task).unwrap();
        }
        keyed.wait_idle();
        assert_eq!(ends(keyed.stats()), [600, 0, 0, 0]);
    }

    fn a_manual_clock_steps_through_a_throttled_backlog(form) {
        let (keyed, log) = (form.build(2, Limit::OneAnHour), Log::default());
        for _ in 0..3 {
            let (clock, log) = (keyed.clock.clone(), log.clone());
            keyed.key(7).execute(move || log.note(clock.elapsed())).unwrap();
        }
        let (clock, handle) = (keyed.clock.clone(), keyed.handle.clone());
        Background::start(move || clock.advance_stepwise(24 * HOUR, &[&handle])).result("a day passes");
        assert_eq!(log.take(), [0, 1, 2].map(|n| n * HOUR));
    }

    fn a_panic_or_a_cancel_frees_the_turn_and_keeps_the_order(form) {
        let (keyed, log) = (form.build(2, Limit::None), Log::default());
        let (key, gate) = (keyed.key(7), Gate::holding(&keyed.key(7), 1));
        let first = key.spawn(log.noting(0)).unwrap();
        key.execute(|| fail("in a turn")).unwrap();
        key.execute(log.noting(1)).unwrap();
        let middle = key.spawn(log.noting(2)).unwrap();
        key.execute(log.noting(3)).unwrap();
        assert!(first.cancel() && middle.cancel());
        assert_eq!(keyed.queued(&7), 3);
        drop(gate);
        keyed.wait_idle();
        assert_eq!((log.take(), ends(keyed.stats())), (vec![1, 3], [3, 1, 2, 0]));
    }

    fn a_stuck_key_fills_only_its_own_queue(form) {
        let keyed = form.build(2, Limit::Queued(2));
        let _gate = Gate::holding(&keyed.key(7), 1);
        let refusals = [(); 3].map(|()| keyed.key(7).execute(|| ()).err().map(|e| e.reason()));
        assert_eq!(refusals, [None, None, Some(Reason::KeyFull)]);
        assert_eq!(keyed.key(8).spawn(|| 8).unwrap().join(), Ok(8));
        assert_eq!(keyed.spawn(|| "no key").unwrap().join(), Ok("no key"));
        let stats = keyed.stats();
        assert_eq!([Reason::KeyFull, Reason::Dropped].map(|r| stats.refused_for(r)), [1, 0]);
    }

    fn cancelling_a_keys_queue_ends_every_kind_of_task_and_no_other_keys(form) {
        let (keyed, log) = (form.build(1, Limit::None), Log::default());
        let (key, gate) = (keyed.key(7), Gate::holding(&keyed.key(7), 1));
        let (probe, future) = Probe::pair();
        let handles = [key.spawn(log.noting(0)).unwrap(), key.spawn_future(future).unwrap()];
        key.execute(log.noting(1)).unwrap();
        keyed.key(8).execute(log.noting(8)).unwrap();
        assert_eq!([keyed.cancel_queued(&7), keyed.cancel_queued(&7)], [3, 0]);
        assert_eq!(handles.map(|handle| handle.join()), [const { Err(JoinError::Cancelled) }; 2]);
        drop(gate);
        keyed.wait_idle();
        assert_eq!((log.take(), probe.polls_drops()), (vec![8], (0, 1)));
        assert_eq!(ends(keyed.stats()), [2, 0, 3, 0]);
    }

    fn a_future_holds_its_keys_turn_until_it_ends_or_is_cancelled(form) {
        for is_cancelled in [false, true] {
            let (keyed, (probe, future)) = (form.build(2, Limit::None), Probe::pair());
            let first = keyed.key(7).spawn_future(future).unwrap();
            let second = keyed.key(7).spawn(|| ()).unwrap();
            probe.await_polls(1);
            keyed.wait_idle();
            assert_eq!(keyed.queued(&7), 1);
            if is_cancelled { _ = first.cancel() } else { probe.finish() }
            assert_eq!((second.join(), probe.polls_drops().1), (Ok(()), 1));
        }
    }

    fn later_polls_pass_their_keys_limits_and_rate(form) {
        for limit in [Limit::Queued(1), Limit::OneAnHour] {
            let (keyed, (probe, probed)) = (form.build(1, limit), Probe::pair());
            let future = keyed.key(7).spawn_future(async {
                probed.await;
                yield_now().await;
            });
            probe.await_polls(1);
            keyed.key(7).execute(|| ()).unwrap();
            probe.finish();
            assert_eq!(future.unwrap().join(), Ok(()));
            keyed.owner.shutdown_now();
        }
    }

    fn a_graceful_shutdown_finishes_a_throttled_backlog_at_its_rate(form) {
        let keyed = form.build(2, Limit::OneAnHour);
        let tasks = [(); 3].map(|()| {
            let clock = keyed.clock.clone();
            keyed.key(7).spawn(move || clock.elapsed()).unwrap()
        });
        eventually("the first task has run", || tasks[0].is_finished());
        assert!(!keyed.wait_idle_timeout(Duration::from_millis(20)), "throttled work is due");
        let owner = Arc::clone(&keyed.owner);
        let shutdown = Background::until_blocked(move || owner.shutdown());
        for (hours, task) in (0..).zip(tasks) {
            assert_eq!(task.join(), Ok(hours * HOUR));
            keyed.clock.advance(HOUR);
        }
        shutdown.result("the shutdown ends with the backlog");
    }

    fn cancelling_a_throttled_backlog_ends_a_graceful_shutdown(form) {
        let keyed = form.build(2, Limit::OneAnHour);
        keyed.key(7).spawn(|| ()).unwrap().join().unwrap();
        keyed.key(7).execute(|| ()).unwrap();
        let owner = Arc::clone(&keyed.owner);
        let shutdown = Background::until_blocked(move || owner.shutdown());
        assert_eq!(keyed.cancel_queued(&7), 1);
        shutdown.result("the shutdown ends with the backlog");
    }

    fn busy_keys_share_time_by_weight_however_long_their_tasks_are(form) {
        let (keyed, log) = (form.build(1, Limit::None), Log::default());
        let gate = Gate::holding(&keyed.handle, 1);
        keyed.set_weight(2, 3);
        for (key, hours) in [(0, 10), (1, 1), (2, 2)].repeat(100) {
            let (clock, log) = (keyed.clock.clone(), log.clone());
            let task = move || {
                (0..hours).for_each(|_| log.note(key));
                clock.advance(hours * HOUR);
            };
            keyed.key(key).execute(task).unwrap();
        }
        drop(gate);
        keyed.wait_idle();
        let hours = log.take();
        let share = |key| hours[..200].iter().filter(|&&other| other == key).count();
        assert_eq!([0, 1, 2].map(share), [40, 40, 120]);
    }
}

tests! {
    fn a_task_that_its_host_discards_frees_the_turn() {
        let is_first = AtomicBool::new(true);
        let host = from_fn(move |task: Task| match is_first.swap(false, Relaxed) {
            true => task.discard(Reason::Shed),
            false => task.run(),
        });
        let keyed = KeyedAdaptor::builder().running_per_key(1).build(host).unwrap();
        let [first, second] = [(); 2].map(|()| keyed.key(7).spawn(|| ()).unwrap());
        assert_eq!((discarded(first), second.join()), (Reason::Shed, Ok(())));
    }

    fn a_future_that_keeps_yielding_and_a_flood_of_tasks_both_go_on() {
        let (keyed, log) = (Form::Pool.build(1, Limit::None), Log::default());
        let (gate, polls) = (Gate::holding(&keyed.handle, 1), log.clone());
        let yielding = async move {
            for _ in 0..3 {
                polls.note('f');
                yield_now().await;
            }
        };
        keyed.key(7).spawn_future(yielding).unwrap();
        (0..3).for_each(|_| keyed.key(8).execute(log.noting('t')).unwrap());
        drop(gate);
        keyed.wait_empty();
        assert_eq!(String::from_iter(log.take()), "fftftt");
    }

    fn a_clock_that_panics_as_a_task_ends_does_not_cost_the_key_its_turn() {
        let is_armed = Arc::new(AtomicBool::new(false));
        let arm = Arc::clone(&is_armed);
        let clock = BeforeRead(move || {
            if is_armed.swap(false, Relaxed) {
                fail("in the clock");
            }
        });
        let keyed = KeyedPool::builder().workers(1).running_per_key(1).clock(clock).build().unwrap();
        keyed.key(7).execute(move || arm.store(true, Relaxed)).unwrap();
        assert_eq!(keyed.key(7).spawn(|| ()).unwrap().join(), Ok(()));
    }

    fn a_bad_setting_fails_the_build_and_is_named() {
        let pool = KeyedPool::<u32>::builder().running_per_key(0).build();
        assert_eq!(pool.unwrap_err().to_string(), "`running_per_key` must be at least 1");
        let adaptor = KeyedAdaptor::<u32>::builder().max_in_flight(0).build(thread_pool(1));
        assert_eq!(adaptor.unwrap_err().to_string(), "`max_in_flight` must be at least 1");
    }
}

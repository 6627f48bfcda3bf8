//! Timers: what they cost to set, to cancel and to fire, and how punctual they are.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use shiftwork_pool::ScheduledPool;

use super::{MILLION, seeded};
use crate::contenders::timer::{
    Delays, OurDelayQueue, ScheduledThreadPool, Timers, TokioDelayQueue, TokioSleep,
};
use crate::contenders::with_contenders;
use crate::output::count;
use crate::probe::{self, Tally, cpu_time_per, median, nanos, time_per};
use crate::{Case, Group, Setup, Unit};

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let workers = setup.workers;
    let timers = setup.size(MILLION);
    let samples = setup.size(200);
    let case = |name, title: String, unit| Case::new(Group::Timers, name, title, unit);

    let cancel_title = format!("insert {} delays, then remove each", count(timers));
    let churn_title = format!("remove at random + insert, {} pending", count(timers));
    let fire_title = format!("processor time to set and fire {} timers", count(timers));
    let late_title = "how late a timer fires, median".to_owned();
    vec![
        with_contenders!(
            case("delay-cancel", cancel_title, Unit::Ns),
            insert_then_remove(timers),
            [OurDelayQueue, TokioDelayQueue]
        ),
        with_contenders!(
            case("delay-churn", churn_title, Unit::Ns),
            churn(timers),
            [OurDelayQueue, TokioDelayQueue]
        ),
        with_contenders!(
            case("timer-fire", fire_title, Unit::CpuNs),
            fire(workers, timers),
            [ScheduledPool, TokioSleep, ScheduledThreadPool]
        ),
        with_contenders!(
            case("timer-lateness", late_title, Unit::Ns),
            lateness(workers, samples),
            [ScheduledPool, TokioSleep, ScheduledThreadPool]
        ),
    ]
}

/// A timeout that will not fall due during a run: from ten minutes to an hour.
pub(super) fn distant_delay(rng: &mut Rng) -> Duration {
    Duration::from_micros(rng.u64(600_000_000..3_600_000_000))
}

pub(super) fn remove<Q: Delays>(queue: &mut Q, ticket: Q::Ticket, item: usize) {
    assert_eq!(queue.cancel(ticket), item as u64, "a ticket changed items");
}

fn insert_then_remove<Q: Delays>(items: usize) -> f64 {
    let mut rng = seeded();
    let mut tickets = Vec::with_capacity(items);
    Q::with(|queue| {
        time_per(items, || {
            tickets
                .extend((0..items as u64).map(|item| queue.insert(distant_delay(&mut rng), item)));
            for (item, &ticket) in tickets.iter().enumerate() {
                remove(queue, ticket, item);
            }
        })
    })
}

fn churn<Q: Delays>(items: usize) -> f64 {
    let mut rng = seeded();
    Q::with(|queue| {
        let mut tickets: Vec<_> =
            (0..items as u64).map(|item| queue.insert(distant_delay(&mut rng), item)).collect();
        time_per(items, || {
            for _ in 0..items {
                let item = rng.usize(..items);
                remove(queue, tickets[item], item);
                tickets[item] = queue.insert(distant_delay(&mut rng), item as u64);
            }
        })
    })
}

fn fire<T: Timers>(workers: usize, timers: usize) -> f64 {
    let executor = T::start(workers);
    probe::pause_for_threads();
    cpu_time_per(timers, || set_and_fire(&executor, timers))
}

/// Sets timers in random order, and waits for them. A million fall due over the second half of two
/// seconds; fewer, as densely but sooner.
pub(super) fn set_and_fire(executor: &impl Timers, timers: usize) {
    let mut rng = seeded();
    let window = Duration::from_micros(timers as u64);
    let tally = Tally::start();
    let first = Instant::now() + window;
    for number in 0..timers {
        let due = first + Duration::from_nanos(rng.u64(..timers as u64 * 1000));
        executor.execute_at(due, move || Tally::mark(number));
    }
    // Asleep, so that watching the tally adds next to nothing to the processor time.
    thread::sleep((first + window).saturating_duration_since(Instant::now()));
    tally.wait_for(timers);
}

/// One timer at a time, due in one to three milliseconds, so at any phase of a coarse clock's tick.
fn lateness<T: Timers>(workers: usize, samples: usize) -> f64 {
    let executor = T::start(workers);
    let mut rng = seeded();
    median((0..samples).map(|_| {
        let (sender, fired) = mpsc::sync_channel(1);
        let due = Instant::now() + Duration::from_micros(rng.u64(1000..3000));
        executor.execute_at(due, move || {
            sender.send(Instant::now()).expect("the receiver waits");
        });
        let at = fired.recv().expect("the timer fires");
        nanos(at.checked_duration_since(due).expect("no timer is early"))
    }))
}

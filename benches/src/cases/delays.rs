//! Delay queues: what it costs to set, cancel and move an item that never falls due.

use std::time::Duration;

use fastrand::Rng;

use super::{MILLION, seeded};
use crate::contenders::timer::{Delays, OurDelayQueue, TokioDelayQueue};
use crate::contenders::with_contenders;
use crate::output::count;
use crate::probe::time_per;
use crate::{Case, Group, Setup, Unit};

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let (items, few) = (setup.size(MILLION), setup.size(10_000));
    let case = |name, title: String| Case::new(Group::Timers, name, title, Unit::Ns);
    let cancel = |name, of, delay: fn(&mut Rng) -> Duration| {
        with_contenders!(
            case(name, format!("insert {} delays{of}, then remove each", count(items))),
            insert_then_remove(items, delay),
            [OurDelayQueue, TokioDelayQueue]
        )
    };
    vec![
        cancel("delay-cancel", "", distant_delay),
        cancel("delay-cancel-30s", " of 30 s", |_| TIMEOUT),
        with_contenders!(
            case("delay-churn", format!("remove at random + insert, {} pending", count(items))),
            churn(items),
            [OurDelayQueue, TokioDelayQueue]
        ),
        with_contenders!(
            case("delay-reschedule", format!("move {} delays to 30 s and to never", count(few))),
            reschedule(few),
            [OurDelayQueue, TokioDelayQueue]
        )
        .variation(),
    ]
}

/// A timeout that will not fall due during a run: from ten minutes to an hour.
pub(super) fn distant_delay(rng: &mut Rng) -> Duration {
    Duration::from_micros(rng.u64(600_000_000..3_600_000_000))
}

pub(super) fn remove<Q: Delays>(queue: &mut Q, ticket: Q::Ticket, item: usize) {
    assert_eq!(queue.cancel(ticket), item as u64, "a ticket changed items");
}

fn insert_then_remove<Q: Delays>(items: usize, delay: fn(&mut Rng) -> Duration) -> f64 {
    let mut rng = seeded();
    let mut tickets = Vec::with_capacity(items);
    Q::with(|queue| {
        time_per(items, || {
            tickets.extend((0..items as u64).map(|item| queue.insert(delay(&mut rng), item)));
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

/// Idle timeouts that are armed and disarmed over and over. The figure is for one call.
fn reschedule<Q: Delays>(items: usize) -> f64 {
    const PASSES: usize = 100;
    Q::with(|queue| {
        let tickets: Vec<_> = (0..items as u64).map(|item| queue.insert(Q::NEVER, item)).collect();
        let cost = time_per(2 * PASSES * items, || {
            for &ticket in tickets.iter().cycle().take(PASSES * items) {
                queue.reschedule(ticket, TIMEOUT);
                queue.reschedule(ticket, Q::NEVER);
            }
        });
        tickets.iter().enumerate().for_each(|(item, &ticket)| remove(queue, ticket, item));
        cost
    })
}

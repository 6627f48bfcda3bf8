//! What a keyed queue promises beyond its models.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use shiftwork_timed_queue::{KeyedError, KeyedQueue, KeyedQueueBuilder, ManualClock, Reason};

use crate::{HOUR, SECOND};

type Builder = KeyedQueueBuilder<u32, u32>;

fn builder() -> Builder {
    KeyedQueue::builder()
}

fn on_manual_clock(builder: Builder) -> (KeyedQueue<u32, u32>, ManualClock) {
    let clock = ManualClock::new();
    (builder.build().unwrap().with_clock(clock.clone()), clock)
}

/// Queues items that are their own key.
fn fill(queue: &KeyedQueue<u32, u32>, key: u32, items: usize) {
    queue.push_batch(vec![(key, key); items]).unwrap();
}

/// Runs the next item for a second, and gives it.
fn run_one(queue: &KeyedQueue<u32, u32>, clock: &ManualClock) -> u32 {
    let (item, _turn) = queue.try_pop().unwrap();
    clock.advance(SECOND);
    item
}

#[test]
fn a_key_that_was_idle_has_saved_up_nothing() {
    // A key with a weight is remembered while it is idle, and one without is not.
    for weight in [1, 2] {
        let (queue, clock) = on_manual_clock(builder());
        (0..2).for_each(|key| queue.set_weight(key, weight));
        fill(&queue, 0, 200);
        (0..100).for_each(|_| _ = run_one(&queue, &clock));
        fill(&queue, 1, 100);
        let late = (0..20).filter(|_| run_one(&queue, &clock) == 1).count();
        assert!((10..=11).contains(&late), "{late} of 20");
    }
}

#[test]
fn a_key_that_queues_more_behind_a_long_item_is_charged_for_it_once() {
    let (queue, clock) = on_manual_clock(builder());
    fill(&queue, 0, 1);
    let long = queue.try_pop().unwrap();
    fill(&queue, 1, 200);
    (0..99).for_each(|_| _ = run_one(&queue, &clock));
    let last = queue.try_pop().unwrap();
    clock.advance(SECOND);
    fill(&queue, 0, 100);
    drop((long, last));
    let share = (0..20).filter(|_| run_one(&queue, &clock) == 0).count();
    assert!((9..=11).contains(&share), "{share} of 20");
}

#[test]
fn a_stream_of_new_keys_does_not_starve_a_busy_one() {
    let (queue, clock) = on_manual_clock(builder());
    fill(&queue, 0, 1000);
    (1..=3).for_each(|key| fill(&queue, key, 1));
    let mut served = 0;
    for new in 4..404 {
        match run_one(&queue, &clock) {
            0 => served += 1,
            _ => fill(&queue, new, 1),
        }
    }
    assert!((60..=140).contains(&served), "one of four keys had {served} of 400 turns");
}

#[test]
fn a_million_keys_each_get_a_turn_before_any_gets_two() {
    const KEYS: u32 = if cfg!(miri) { 100 } else { 1_000_000 };
    let (queue, _) = on_manual_clock(builder().running_per_key(1));
    fill(&queue, 0, 1);
    (0..KEYS).for_each(|key| _ = queue.push(key, key).unwrap());
    queue.close();
    assert!(queue.iter().map(|(key, _)| key).eq((0..KEYS).chain([0])));
}

#[test]
fn the_largest_settings_do_not_overflow() {
    let slowest = builder().rate_per_key(1, Duration::MAX);
    for (builder, starts) in [(slowest.clone(), 1), (slowest.burst_per_key(u32::MAX), 3)] {
        let (queue, clock) = on_manual_clock(builder);
        queue.set_weight(0, u32::MAX);
        fill(&queue, 0, 3);
        let mut running = vec![queue.try_pop().unwrap()];
        clock.advance(Duration::MAX);
        _ = queue.try_pop_batch(&mut running, 3);
        assert_eq!(running.len(), starts);
    }
}

#[test]
fn a_refused_batch_comes_back_with_its_keys() {
    let queue = builder().queued_per_key(1).build().unwrap();
    let refused = queue.push_batch([(7, 0), (7, 1), (8, 2)]).unwrap_err();
    assert_eq!((refused.reason(), refused.into_inner()), (Reason::KeyFull, vec![(7, 1), (8, 2)]));
}

#[test]
fn a_bad_setting_is_named() {
    let cases = [
        (builder().bounded(0), KeyedError::ZeroCapacity, "`bounded`"),
        (builder().max_in_flight(0), KeyedError::ZeroInFlight, "`max_in_flight`"),
        (builder().running_per_key(0), KeyedError::ZeroRunning, "`running_per_key`"),
        (builder().queued_per_key(0), KeyedError::ZeroQueued, "`queued_per_key`"),
        (builder().rate_per_key(0, HOUR), KeyedError::ZeroRate, "`rate_per_key`"),
        (builder().rate_per_key(1, Duration::ZERO), KeyedError::ZeroPeriod, "`rate_per_key`"),
        (
            builder().rate_per_key(1, HOUR).burst_per_key(0),
            KeyedError::ZeroBurst,
            "`burst_per_key`",
        ),
        (builder().burst_per_key(2), KeyedError::BurstWithoutRate, "`burst_per_key`"),
    ];
    for (builder, error, name) in cases {
        assert_eq!(builder.build().unwrap_err(), error);
        assert!(error.to_string().starts_with(name), "{error}");
    }
}

#[test]
#[should_panic(expected = "weight must be at least 1")]
fn a_weight_of_zero_panics() {
    builder().build().unwrap().set_weight(7, 0);
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

/// Checks that `future` is pending until `event`, which wakes it, and gives its output.
#[track_caller]
fn woken_by<F: Future>(future: F, event: impl FnOnce()) -> F::Output {
    let (mut future, wakes) = (pin!(future), Arc::<Wakes>::default());
    let waker = Waker::from(Arc::clone(&wakes));
    assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    wakes.0.store(0, Ordering::Relaxed);
    event();
    assert!(wakes.0.load(Ordering::Relaxed) > 0, "it was not woken");
    match future.poll(&mut Context::from_waker(&waker)) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("it is still pending"),
    }
}

#[test]
fn futures_are_woken_by_a_free_turn_by_the_rate_and_by_room() {
    let limits = builder().running_per_key(1).rate_per_key(1, HOUR).burst_per_key(2).bounded(2);
    let (queue, clock) = on_manual_clock(limits);
    queue.push_batch([(7, 0), (7, 1)]).unwrap();
    let mut first = None;
    let ticket = woken_by(queue.push_async(7, 2), || first = queue.try_pop().ok()).unwrap();
    assert_eq!(queue.tickets(&7).last(), Some(&ticket));
    assert_eq!(woken_by(queue.pop_async(), || drop(first)).unwrap().0, 1);
    assert_eq!(woken_by(queue.pop_async(), || clock.advance(HOUR)).unwrap().0, 2);
}

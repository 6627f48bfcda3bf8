//! A keyed queue against plain models, along seeded random walks.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;
use shiftwork_timed_queue::{InFlight, KeyedQueue, ManualClock, Reason, Ticket};

/// One key, with its rate as a bucket of time that fills as the clock moves.
#[derive(Clone, Default)]
struct Key {
    queued: VecDeque<usize>,
    running: usize,
    credit: Duration,
}

struct Model {
    keys: Vec<Key>,
    running_per_key: usize,
    queued_per_key: usize,
    max_in_flight: usize,
    /// The credit that a start takes.
    price: Duration,
    burst: u32,
}

impl Model {
    fn random(random: &mut Rng) -> Self {
        let mut limit = |most| if random.u8(..3) == 0 { usize::MAX } else { random.usize(1..most) };
        let (running_per_key, queued_per_key, max_in_flight) = (limit(4), limit(30), limit(9));
        let price = Duration::from_millis([0, 1, 20][random.usize(..3)]);
        let burst = random.u32(1..5);
        let keys = vec![Key { credit: price * burst, ..Key::default() }; 1 << random.u32(..7)];
        Self { keys, running_per_key, queued_per_key, max_in_flight, price, burst }
    }

    fn queue(&self) -> KeyedQueue<usize, (usize, usize)> {
        let mut builder = KeyedQueue::builder()
            .running_per_key(self.running_per_key)
            .queued_per_key(self.queued_per_key)
            .max_in_flight(self.max_in_flight);
        if !self.price.is_zero() {
            builder = builder.rate_per_key(7, 7 * self.price).burst_per_key(self.burst);
        }
        builder.build().unwrap()
    }

    fn may_start(&self, key: &Key) -> bool {
        !key.queued.is_empty()
            && key.running < self.running_per_key
            && key.credit >= self.price
            && self.keys.iter().map(|key| key.running).sum::<usize>() < self.max_in_flight
    }

    fn advance(&mut self, step: Duration) {
        for key in &mut self.keys {
            key.credit = (key.credit + step).min(self.price * self.burst);
        }
    }
}

#[test]
fn an_item_leaves_exactly_when_its_keys_order_limits_and_rate_allow() {
    for seed in 0..100 {
        let (random, clock) = (&mut Rng::with_seed(seed), ManualClock::new());
        let mut model = Model::random(random);
        let queue = model.queue().with_clock(clock.clone());
        let mut tickets: Vec<(Ticket, usize, usize)> = Vec::new();
        let mut turns: Vec<(usize, InFlight)> = Vec::new();
        for step in 0..2000 {
            let (at, key) = (format!("seed {seed}, step {step}"), random.usize(..model.keys.len()));
            match random.u8(..100) {
                roll if roll < [45, 10][step / 250 % 2] => {
                    let is_full = model.keys[key].queued.len() >= model.queued_per_key;
                    let pushed = queue.push(key, (key, step)).map_err(|refused| refused.reason());
                    assert_eq!(pushed.err(), is_full.then_some(Reason::KeyFull), "{at}");
                    model.keys[key].queued.extend(pushed.ok().map(|_| step));
                    tickets.extend(pushed.map(|ticket| (ticket, key, step)));
                }
                ..65 => match queue.try_pop() {
                    Ok(((key, item), turn)) => {
                        assert!(model.may_start(&model.keys[key]), "{at}");
                        let state = &mut model.keys[key];
                        assert_eq!(state.queued.pop_front(), Some(item), "{at}");
                        state.running += 1;
                        state.credit -= model.price;
                        turns.push((key, turn));
                    }
                    Err(_) => assert!(!model.keys.iter().any(|key| model.may_start(key)), "{at}"),
                },
                65..85 if !turns.is_empty() => {
                    model.keys[turns.swap_remove(random.usize(..turns.len())).0].running -= 1;
                }
                85..92 if !tickets.is_empty() => {
                    let recent = tickets.len().saturating_sub(1 << random.u32(..8));
                    let (ticket, key, item) = tickets[random.usize(recent..tickets.len())];
                    let queued = &mut model.keys[key].queued;
                    let place = queued.iter().position(|&other| other == item);
                    let expected = place.and_then(|place| queued.remove(place));
                    assert_eq!(queue.remove(ticket), expected.map(|item| (key, item)), "{at}");
                }
                92 => queue.set_weight(key, random.u32(1..4)),
                93 if random.u8(..8) == 0 => {
                    let all = model.keys.iter_mut().flat_map(|key| key.queued.drain(..));
                    let mut expected: Vec<_> = all.collect();
                    expected.sort_unstable();
                    assert!(queue.drain().into_iter().map(|(_, item)| item).eq(expected), "{at}");
                }
                _ => {
                    let step = Duration::from_micros(250 << random.u32(..7));
                    clock.advance(step);
                    model.advance(step);
                }
            }
            let queued = model.keys[key].queued.len();
            assert_eq!([queue.queued(&key), queue.tickets(&key).len()], [queued; 2], "{at}");
            assert_eq!(queue.len(), model.keys.iter().map(|key| key.queued.len()).sum(), "{at}");
        }
    }
}

#[test]
fn of_the_busy_keys_the_one_with_the_least_time_for_its_weight_goes_next() {
    for seed in 0..100 {
        let (random, clock) = (&mut Rng::with_seed(seed), ManualClock::new());
        let queue = KeyedQueue::builder().build().unwrap().with_clock(clock.clone());
        let weights: Vec<u32> = (0..random.usize(2..20)).map(|_| random.u32(1..10)).collect();
        for (key, &weight) in weights.iter().enumerate() {
            queue.set_weight(key, weight);
            queue.push_batch([(key, key); 2]).unwrap();
        }
        let (workers, mut micros) = (random.usize(1..12), vec![0; weights.len()]);
        let mut running = Vec::new();
        for step in 0..500 {
            while running.len() < workers {
                let (key, turn) = queue.try_pop().unwrap();
                queue.push(key, key).unwrap();
                let usage = |key: usize| f64::from(micros[key]) / f64::from(weights[key]);
                let least = (0..weights.len()).map(usage).fold(f64::MAX, f64::min);
                assert!(usage(key) < least + 0.001, "seed {seed}, step {step}");
                // A start is charged a microsecond.
                micros[key] += 1;
                running.push((key, turn));
            }
            let elapsed: u32 = 1 << random.u32(..14);
            clock.advance(Duration::from_micros(elapsed.into()));
            running.iter().for_each(|&(key, _)| micros[key] += elapsed);
            running.swap_remove(random.usize(..workers));
        }
    }
}

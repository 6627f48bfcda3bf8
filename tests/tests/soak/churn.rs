//! Floods of cancels and of reschedules, during which memory must follow what is live.

use std::hint::black_box;
use std::time::Duration;

use fastrand::Rng;
use shiftwork_scheduler::internal::watchdog::Watchdog;
use shiftwork_scheduler::{DelayQueue, ExecutorExt, JoinHandle, ManualClock};
use shiftwork_tests::{Gate, HOUR};

use crate::HEAP;
use crate::stack::{self, Stack, random_duration};

const STEPS: usize = 20_000;

/// Runs the flood of this seed, if it has one.
pub(crate) fn run(seed: u64, watchdog: &Watchdog) {
    let random = &mut Rng::with_seed(!seed);
    match random.u8(..16) {
        0 => cancels(random, watchdog),
        1 => reschedules(random, watchdog),
        _ => {}
    }
}

/// Spawns and cancels on every layer of a stack whose workers are all busy.
fn cancels(random: &mut Rng, watchdog: &Watchdog) {
    /// A tenth of what the closures of the dead tasks would hold.
    const LIMIT: usize = STEPS * 1024 / 10;
    let clock = ManualClock::new();
    let Stack { layers, workers, keys, .. } = stack::build(random, &clock, true);
    let gates = match keys {
        // One key may not be allowed all the workers.
        Some(keys) => (0..workers as u32).map(|key| Gate::holding(&keys.key(key), 1)).collect(),
        None => vec![Gate::holding(&layers[0], workers)],
    };
    let mut live: Vec<Option<JoinHandle<()>>> = (0..1 << random.u32(..8)).map(|_| None).collect();
    let meter = HEAP.meter();
    for step in 0..STEPS {
        let (layer, payload) = (&layers[random.usize(..layers.len())], [0_u8; 1024]);
        let task = move || _ = black_box(payload);
        let spawned = match layer.timers().filter(|_| random.bool()) {
            Some(timers) => timers.after(random_duration(random)).try_spawn(task),
            None => layer.view(random).try_spawn(task),
        };
        let replaced = random.usize(..live.len());
        live[replaced] = spawned.ok().map(JoinHandle::cancel_on_drop);
        if random.u8(..64) == 0 {
            clock.advance(random_duration(random) / 16);
        }
        let held = meter.growth();
        assert!(held < LIMIT, "{held} bytes are held after {step} cancels in {layers:?}");
        watchdog.progress();
    }
    drop((meter, live, gates));
    layers.iter().rev().for_each(|layer| layer.shutdown());
}

/// Moves timers away from a resting time and mostly back, as timeouts that are set and cleared, and
/// replaces those that fire or are removed.
fn reschedules(random: &mut Rng, watchdog: &Watchdog) {
    let (clock, timers) = (ManualClock::new(), 1 << random.u32(..10));
    let delays = [Duration::MAX, HOUR, 1000 * random_duration(random), random_duration(random)];
    let resting = delays[random.usize(..2)];
    let (meter, limit) = (HEAP.meter(), (64 << 10) + 256 * timers);
    let queue = DelayQueue::unbounded().with_clock(clock.clone());
    let set = |timer| queue.push_after(resting, timer).unwrap();
    let mut tickets: Vec<_> = (0..timers).map(set).collect();
    let other_steps = [0, 1, 10][random.usize(..3)];
    for step in 0..2 * STEPS {
        let (timer, delay) = (random.usize(..timers), delays[random.usize(..delays.len())]);
        assert!(queue.reschedule(tickets[timer], delay), "timer {timer} was lost");
        assert!(random.u16(..1000) < other_steps || queue.reschedule(tickets[timer], resting));
        if random.u16(..1000) < other_steps {
            assert_eq!(queue.remove(tickets[timer]), Some(timer));
            tickets[timer] = set(timer);
            clock.advance(random_duration(random) / 16);
            while let Ok(fired) = queue.try_pop() {
                tickets[fired] = set(fired);
            }
        }
        let held = meter.growth();
        assert!(held < limit, "{timers} timers hold {held} bytes after {step} reschedules");
        watchdog.progress();
    }
    let mut left = queue.drain();
    left.sort_unstable();
    assert!(left.into_iter().eq(0..timers), "a timer was lost or doubled");
}

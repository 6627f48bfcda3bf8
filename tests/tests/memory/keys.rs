//! An idle key takes no memory, and a task of a keyed pool no allocation.

use shiftwork_pool::KeyedPool;
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{KeyedQueue, ManualClock};
use shiftwork_tests::{Gate, HOUR, alone, cases, eventually};

use crate::HEAP;

const KEYS: u32 = 100_000;

/// Nothing uses the pool after its last task, and one key stays busy throughout.
fn idle_keys_give_their_memory_back(has_rate: bool) {
    let clock = ManualClock::new();
    let builder = KeyedPool::builder().workers(2).clock(clock.clone());
    let pool = if has_rate { builder.rate_per_key(1, HOUR) } else { builder }.build().unwrap();
    let [_busy, gate] = ["busy", "gate"].map(|key| Gate::holding(&pool.key(key.to_owned()), 1));
    let meter = HEAP.meter();
    (0..KEYS).for_each(|key| pool.key(key.to_string()).execute(|| ()).unwrap());
    drop(gate);
    eventually("every task has run", || pool.stats().completed > KEYS.into());
    if has_rate {
        assert!(meter.growth() > meter.peak() / 4, "a key is remembered until its rate recovers");
        clock.advance(2 * HOUR);
    }
    eventually("the keys are forgotten", || meter.growth() < meter.peak() / 50);
}

cases!(alone idle_keys_give_their_memory_back { at_once(false), when_the_rate_recovers(true) });

#[test]
fn a_key_whose_item_is_removed_over_and_over_leaves_nothing_behind() {
    alone(|| {
        let queue = KeyedQueue::builder().build().unwrap();
        queue.push(0, ()).unwrap();
        let meter = HEAP.meter();
        for key in 1..KEYS {
            queue.set_weight(key, 2);
            assert!(queue.remove(queue.push(key, ()).unwrap()).is_some());
            queue.set_weight(key, 1);
        }
        assert!(meter.growth() < 10_000, "{} bytes", meter.growth());
    });
}

#[test]
fn a_task_allocates_nothing_even_if_its_key_was_idle() {
    alone(|| {
        let pool = KeyedPool::builder().workers(2).running_per_key(1).build().unwrap();
        let meter = HEAP.meter();
        for key in 0..KEYS {
            pool.key(key).execute(|| ()).unwrap();
            if key % 200 == 0 {
                pool.wait_idle();
            }
        }
        assert!(meter.allocations() < KEYS as usize / 50, "{} allocations", meter.allocations());
    });
}

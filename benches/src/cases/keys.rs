//! Tasks that run one at a time and in order for each key.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use shiftwork_pool::KeyedPool;
use shiftwork_pool::prelude::*;
use tokio::sync::mpsc;

use super::seeded;
use super::submitters::Load;
use crate::contenders::pool::{Pool, Tokio};
use crate::output::count;
use crate::probe::{self, Tally, Work};
use crate::startup::require;
use crate::{Case, Group, Setup, Unit};

const KEYS: usize = 1000;

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let workers = setup.workers;
    let case = |name, what, load: Load| {
        let (tasks, keys) = (count(load.tasks), count(KEYS));
        let title = format!("{tasks} {what}, one at a time for each of {keys} keys");
        Case::new(Group::Pools, name, title, Unit::Ns)
            .ours("KeyedPool", move || keyed_pool(workers, load))
            .peer("tokio, a task and mpsc for each key", move || actors(workers, load))
    };
    vec![
        case("keyed", "tasks", Load::new(setup, 1, 0)),
        case("keyed-1000ns", "tasks of 1 µs", Load::new(setup, 1, 1000)).variation(),
    ]
}

fn run((number, work): (usize, Work)) {
    work.run();
    Tally::mark(number);
}

fn keyed_pool(workers: usize, load: Load) -> f64 {
    let builder = KeyedPool::builder().workers(workers).running_per_key(1);
    // This reference keeps the pool until its tasks have run.
    let pool = Arc::new(require("a pool", builder.build()));
    let shared = Arc::clone(&pool);
    probe::pause_for_threads();
    load.time(move |numbers, work| {
        let mut rng = seeded();
        for number in numbers {
            let key = shared.key(rng.usize(..KEYS));
            key.execute(move || run((number, work))).expect("the pool is open");
        }
    })
}

/// An actor for each key, started by its first message. The messages are plain values, so nothing
/// is boxed, and the one submitter locks the map once.
fn actors(workers: usize, load: Load) -> f64 {
    let tokio = Tokio::ready(workers);
    let (runtime, senders) = (tokio.handle(), Arc::new(Mutex::new(HashMap::new())));
    let shared = Arc::clone(&senders);
    load.time(move |numbers, work| {
        let (mut rng, mut senders) = (seeded(), shared.lock());
        for number in numbers {
            let sender = senders.entry(rng.usize(..KEYS)).or_insert_with(|| {
                let (sender, mut messages) = mpsc::unbounded_channel();
                runtime.spawn(async move {
                    while let Some(message) = messages.recv().await {
                        run(message);
                    }
                });
                sender
            });
            sender.send((number, work)).expect("the actor is running");
        }
    })
}

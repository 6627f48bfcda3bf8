//! The jobs, a file for each family.

mod adaptors;
mod deadlines;
mod delays;
#[cfg(unix)]
mod fibers;
mod forks;
mod futures;
mod keys;
mod memory;
mod pools;
mod priorities;
mod scaling;
#[cfg(unix)]
mod sockets;
mod submitters;
mod timers;
mod transfers;

use std::ops::Range;

use crate::contenders::conduit::QueueFactory;
use crate::{Case, Setup};

/// The usual size of a case.
const MILLION: usize = 1_000_000;

/// Every case, with the user's `queues` added where they fit.
pub(crate) fn all(setup: Setup, queues: &[QueueFactory]) -> Vec<Case> {
    // crossfire asks that a program do this first.
    crossfire::detect_backoff_cfg();
    let families = [
        submitters::cases(setup),
        pools::cases(setup),
        keys::cases(setup),
        forks::cases(setup),
        futures::cases(setup),
        transfers::cases(setup, queues),
        priorities::cases(setup),
        delays::cases(setup),
        timers::cases(setup),
        deadlines::cases(setup),
        adaptors::cases(setup),
        #[cfg(unix)]
        fibers::cases(setup),
        #[cfg(unix)]
        sockets::cases(setup),
        memory::cases(setup),
        scaling::cases(setup),
    ];
    let mut cases: Vec<_> = families.into_iter().flatten().collect();
    // The longest that a case sleeps on purpose is a second for each million timers.
    let idle_limit = (20.0 + 2.0 * setup.scale) as u32;
    for contender in cases.iter_mut().flat_map(|case| &mut case.contenders) {
        contender.idle_limit = Some(idle_limit);
    }
    cases
}

/// The numbers in part `index` of `0..items`, when that is split evenly into `parts`.
fn part(items: usize, index: usize, parts: usize) -> Range<usize> {
    items * index / parts..items * (index + 1) / parts
}

/// The same random numbers for every contender and every run.
fn seeded() -> fastrand::Rng {
    fastrand::Rng::with_seed(1)
}

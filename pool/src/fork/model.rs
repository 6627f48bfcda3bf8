//! The hand-over of a fork, in every order of events. A lost wake-up shows as a deadlock, and a
//! missing ordering as a race on a cell.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use shiftwork_scheduler::internal::sync::loom::cell::Cell;
use shiftwork_scheduler::internal::sync::{self, explore, fork};
use shiftwork_scheduler::{Backend, FifoQueue, ParkHooks, Queue};

use super::ForkQueue;
use super::strand::Strand;

/// Counts down as workers run out of work, and wakes a thread at zero.
struct Idle(AtomicUsize, sync::Thread);

impl ParkHooks for Idle {
    fn begin(&self) {
        if self.0.fetch_sub(1, Relaxed) == 1 {
            self.1.unpark();
        }
    }

    fn end(&self) {}
}

/// Runs `owner` as the outermost strand, beside workers that steal until it has ended. If there are
/// several, it begins once they are idle, which would otherwise take a preemption for each.
fn with_workers(workers: usize, owner: impl FnOnce(&Strand<'_>)) {
    let pool = Arc::new(ForkQueue::new());
    pool.attach(workers, Arc::new(|task, _| Some(task)));
    let idle = Arc::new(Idle(AtomicUsize::new(workers), sync::current()));
    let start = |index| {
        let idle = (workers > 1).then(|| Arc::clone(&idle));
        fork(&pool, move |pool| match idle {
            Some(idle) => pool.next(index, &*idle).is_none(),
            None => pool.next(index, &()).is_none(),
        })
    };
    let workers: Vec<_> = (0..workers).map(start).collect();
    if workers.len() > 1 {
        sync::park();
    }
    Strand::with(&pool, None, || pool.forks.root_list(), owner);
    assert!(!pool.forks.has_offers());
    pool.close();
    assert!(workers.into_iter().all(|worker| worker.join().unwrap()));
}

/// Returns only if its second closure is stolen.
fn must_be_stolen<R: Send>(strand: &Strand<'_>, b: impl FnOnce(&Strand<'_>) -> R + Send) -> R {
    let started = FifoQueue::<()>::unbounded();
    let b = |strand: &Strand<'_>| {
        started.close();
        b(strand)
    };
    strand.fork(0, true, |_| started.pop().unwrap_err(), b).1
}

#[test]
fn a_fork_runs_once_and_shows_its_owner_what_it_did() {
    explore(3, || {
        with_workers(1, |strand| {
            let mut runs = Cell::new(0);
            runs.set(10);
            let lent = &mut runs;
            strand.fork(0, true, |_| (), move |_| lent.set(lent.get() + 1));
            assert_eq!(runs.get(), 11);
        });
    });
}

#[test]
fn the_list_stays_whole_as_a_thief_and_the_owner_take_from_its_two_ends() {
    explore(2, || {
        with_workers(1, |strand| {
            let results = strand.fork(0, true, |strand| strand.fork(0, true, |_| 1, |_| 2), |_| 3);
            assert_eq!(results, ((1, 2), 3));
        });
    });
}

#[test]
fn an_offer_wakes_a_worker_on_its_way_to_sleep() {
    explore(2, || with_workers(1, |strand| assert_eq!(must_be_stolen(strand, |_| 7), 7)));
}

#[test]
fn a_thiefs_offer_wakes_the_owner_on_its_way_to_sleep() {
    explore(2, || {
        with_workers(1, |strand| {
            let helper =
                must_be_stolen(strand, |thief| must_be_stolen(thief, |_| sync::this_thread()));
            assert_eq!(helper, sync::this_thread());
        });
    });
}

#[test]
fn an_offer_announces_those_before_it() {
    explore(2, || {
        with_workers(1, |strand| {
            let results = strand.fork(0, false, |strand| must_be_stolen(strand, |_| 1), |_| 2);
            assert_eq!(results, (1, 2));
        });
    });
}

/// The second offer skips its wake-up if the first worker is on its way.
#[test]
fn a_woken_worker_passes_on_the_forks_that_it_leaves() {
    explore(1, || {
        with_workers(2, |strand| {
            let second = FifoQueue::<()>::unbounded();
            let wait = |_: &Strand<'_>| second.pop().is_err();
            let inner = |strand: &Strand<'_>| strand.fork(0, true, wait, |_| second.close());
            assert_eq!(strand.fork(0, true, inner, wait), ((true, ()), true));
        });
    });
}

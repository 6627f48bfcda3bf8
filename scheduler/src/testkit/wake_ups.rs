//! User code that blocks swallows no wake-up.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::harness::OnDrop;
use shiftwork_sync_queue::internal::watchdog::{check_promise, lag};

use super::gate::Gate;
use super::subject::Subject;
use crate::{AnyClock, Clock, Executor, Task, Wait};

const ROUNDS: usize = if cfg!(miri) { 4 } else { 100 };

/// Checks that a destructor, a hook or a clock that blocks holds up only its own thread, and that no
/// task is left queued once it has returned.
///
/// - `workers` is how many tasks the executor runs at once.
/// - `make` gives an idle executor, as for [`check_executor`](super::check_executor). If it can take
///   a clock, give it this one, which runs at the real rate and parks in each reading.
///
/// # Panics
///
/// If the executor breaks a promise. The message says which.
///
/// # Example
///
/// ```
/// use shiftwork_scheduler::testkit::check_wake_ups;
/// use shiftwork_scheduler::{DelayQueue, Scheduler, Task};
///
/// check_wake_ups(2, |clock| {
///     let timers = DelayQueue::<Task>::unbounded().with_clock(clock);
///     let pool = Scheduler::builder(timers).workers(2).build_running().unwrap();
///     assert_eq!(pool.workers(), 2);
///     pool
/// });
/// ```
#[track_caller]
pub fn check_wake_ups<E: Executor + 'static>(workers: usize, make: impl Fn(AnyClock) -> E) {
    let executor = Arc::new(make(AnyClock::default()));
    check_promise("a destructor or a hook that blocks swallows no wake-up", move |watchdog| {
        let subject = Subject { executor, watchdog };
        for place in [Place::Destructor, Place::Hook] {
            while_one_blocks(&subject, place, workers);
        }
    });
    let executor = Arc::new(make(ParkingClock.into_any()));
    check_promise("a clock that blocks swallows no wake-up", move |watchdog| {
        let subject = Subject { executor, watchdog };
        for round in 0..ROUNDS {
            assert_eq!(subject.join(subject.spawn(move || round)), Ok(round));
            lag(round);
        }
    });
}

/// Where a task that has run can still block its worker.
#[derive(Clone, Copy)]
enum Place {
    /// That of a result which nobody takes.
    Destructor,
    Hook,
}

fn while_one_blocks(subject: &Subject<'_>, place: Place, workers: usize) {
    let (gate, (reached, was_reached)) = (Gate::new(), mpsc::channel());
    let wait = gate.waiter();
    let block = move || {
        _ = reached.send(());
        wait();
    };
    let task = match place {
        Place::Destructor => Task::with_handle(|| OnDrop::new(block)).0,
        Place::Hook => Task::new(|| ()).on_finish(|_| block()),
    };
    subject.submit(task, Wait::DEFAULT);
    was_reached.recv().expect("a task was dropped");
    if workers > 1 {
        // Enough for each worker to have its turn, if they take turns.
        for number in 0..4 * workers {
            assert_eq!(subject.join(subject.spawn(move || number)), Ok(number));
        }
    }
    let behind = subject.spawn(|| ());
    gate.open();
    assert_eq!(subject.join(behind), Ok(()));
}

/// Uses up the unpark token of each thread that reads it.
struct ParkingClock;

impl Clock for ParkingClock {
    const STEADY: bool = true;

    fn now(&self) -> Instant {
        thread::park_timeout(Duration::from_micros(200));
        Instant::now()
    }
}

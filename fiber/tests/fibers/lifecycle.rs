//! Spawning, order, joining, cancelling, panics and the end of a loop.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use shiftwork_fiber::{
    self as fiber, Builder, Child, Condition, Fiber, JoinError, Mutex, RunError, SpawnError, State,
    WaitError, WaitingFor,
};

use crate::support::{Events, MOMENT, OnDrop, PATIENCE, guarded, in_loop};

#[test]
fn ready_fibers_run_in_order_of_arrival() {
    in_loop(|| {
        let events = Events::default();
        // More fibers than one round has turns.
        let children: Vec<_> = (0..300)
            .map(|n| {
                let events = events.clone();
                let body = move || {
                    events.note(n);
                    fiber::yield_now().unwrap();
                    events.note(300 + n);
                };
                fiber::spawn(body).unwrap()
            })
            .collect();
        assert!(events.take().is_empty());
        children.into_iter().for_each(|child| child.join().unwrap());
        assert_eq!(events.take(), Vec::from_iter((0..600).map(|n| n.to_string())));
    });
}

#[test]
fn spawn_now_runs_the_child_and_then_the_parent_ahead_of_the_queue() {
    in_loop(|| {
        let events = Events::default();
        let (first, second) = (events.clone(), events.clone());
        let queued = fiber::spawn(move || first.note("queued")).unwrap();
        fiber::spawn_now(move || second.note("child")).unwrap();
        events.note("parent");
        queued.join().unwrap();
        assert_eq!(events.take(), ["child", "parent", "queued"]);
    });
}

#[test]
fn a_fiber_passes_through_the_four_states() {
    in_loop(|| {
        let child = fiber::spawn(|| fiber::park().map(|()| Fiber::current().unwrap().state()));
        let child = child.unwrap();
        let handle = child.fiber();
        assert_eq!(handle.state(), State::Ready);
        fiber::yield_now().unwrap();
        assert_eq!(handle.state(), State::Suspended(WaitingFor::Wake));
        handle.wake();
        assert_eq!(child.join().unwrap(), Ok(State::Running));
        assert_eq!(handle.state(), State::Dead);
        assert_eq!(fiber::fibers(), [Fiber::current().unwrap()]);
    });
}

#[test]
fn the_listing_says_what_each_fiber_waits_for() {
    fn start<T: 'static>(name: &str, body: impl FnOnce() -> T + 'static) -> Child<T> {
        Builder::new().name(name).spawn_now(body).unwrap()
    }
    in_loop(|| {
        let (mutex, (full, _receiver), (_sender, empty)) =
            (Rc::new(Mutex::new(())), fiber::channel(0), fiber::channel::<()>(0));
        let (shared, _held) = (Rc::clone(&mutex), mutex.lock().unwrap());
        let sleeper = start("sleep", || fiber::sleep(PATIENCE));
        start("join", || sleeper.join());
        start("send", move || full.send(()));
        start("recv", move || empty.recv());
        start("wait", || Condition::new().wait());
        start("lock", move || shared.lock().map(drop));
        start("await", || fiber::block_on(std::future::pending::<()>()));
        let fibers = fiber::fibers();
        let listing: Vec<_> = fibers.iter().map(|f| (f.name().unwrap(), f.state())).collect();
        let expected = [
            ("main", State::Running),
            ("sleep", State::Suspended(WaitingFor::Timer)),
            ("join", State::Suspended(WaitingFor::Fiber)),
            ("send", State::Suspended(WaitingFor::Send)),
            ("recv", State::Suspended(WaitingFor::Recv)),
            ("wait", State::Suspended(WaitingFor::Condition)),
            ("lock", State::Suspended(WaitingFor::Mutex)),
            ("await", State::Suspended(WaitingFor::Future)),
        ];
        assert_eq!(listing, expected);
    });
}

#[test]
fn a_wake_is_kept_for_the_next_park_and_disturbs_no_other_wait() {
    in_loop(|| {
        let (sender, receiver) = fiber::channel(0);
        let body = move || (receiver.recv(), fiber::park(), fiber::park_timeout(MOMENT));
        let child = fiber::spawn_now(body).unwrap();
        child.fiber().wake();
        child.fiber().wake();
        assert_eq!(child.fiber().state(), State::Suspended(WaitingFor::Recv));
        sender.send(7).unwrap();
        assert_eq!(child.join().unwrap(), (Ok(7), Ok(()), Err(WaitError::TimedOut)));
    });
}

#[test]
fn a_panic_reaches_the_joiner_and_costs_no_other_fiber() {
    in_loop(|| {
        let bystander = fiber::spawn_now(|| fiber::park().map(|()| 7)).unwrap();
        let result = fiber::spawn(|| panic!("on purpose")).unwrap().join();
        let Err(JoinError::Panicked(panic)) = result else { panic!("the panic was lost") };
        assert_eq!(panic.message(), Some("on purpose"));
        bystander.fiber().wake();
        assert_eq!(bystander.join().unwrap(), Ok(7));
    });
}

#[test]
fn a_panic_in_dropping_a_closure_or_an_unwanted_result_costs_no_fiber() {
    in_loop(|| {
        let bomb = || OnDrop::new(|| panic!("on purpose"));
        let detached = fiber::spawn(bomb).unwrap().fiber();
        let captured = bomb();
        assert!(fiber::spawn(move || drop(captured)).unwrap().cancel());
        fiber::yield_now().unwrap();
        assert_eq!(detached.state(), State::Dead);
        assert_eq!(fiber::fibers().len(), 1);
    });
}

#[test]
fn no_other_fiber_runs_while_one_unwinds() {
    in_loop(|| {
        let waits = Rc::new(RefCell::new(Vec::new()));
        let noted = Rc::clone(&waits);
        let saw_panic = || fiber::yield_now().map(|()| thread::panicking());
        let failing = fiber::spawn(move || {
            let (_sender, receiver) = fiber::channel::<()>(1);
            let _guard = OnDrop::new(|| {
                let child = fiber::spawn_now(|| assert!(!thread::panicking())).unwrap();
                assert!(!child.is_finished());
                let tried = [fiber::yield_now(), fiber::sleep(MOMENT), receiver.recv()];
                noted.borrow_mut().extend(tried);
            });
            panic!("on purpose");
        });
        let bystander = fiber::spawn_now(saw_panic).unwrap();
        assert_eq!(bystander.join().unwrap(), Ok(false));
        assert!(failing.unwrap().join().is_err());
        assert_eq!(*waits.borrow(), [Err(WaitError::Panicking); 3]);
    });
}

#[test]
fn a_fiber_cancelled_before_it_starts_is_dropped_at_once_and_never_runs() {
    in_loop(|| {
        let events = Events::default();
        let (ran, captured) = (events.clone(), events.note_on_drop("dropped"));
        let child = fiber::spawn(move || (ran.note("ran"), captured)).unwrap();
        assert!(child.cancel());
        assert_eq!(events.take(), ["dropped"]);
        assert!(matches!(child.join(), Err(JoinError::Cancelled)));
        fiber::yield_now().unwrap();
        assert!(events.take().is_empty());
    });
}

#[test]
fn every_later_wait_of_a_cancelled_fiber_fails() {
    in_loop(|| {
        let body = || {
            let (sender, _receiver) = fiber::channel(1);
            [
                fiber::park(),
                fiber::yield_now(),
                fiber::yield_if_due().map(drop),
                fiber::sleep(PATIENCE),
                fiber::block_on(async {}),
                Mutex::new(()).lock().map(drop),
                sender.send(()).map_err(WaitError::from),
            ]
        };
        let child = fiber::spawn_now(body).unwrap();
        assert!(!child.cancel());
        assert_eq!(child.join().unwrap(), [Err(WaitError::Cancelled); 7]);
    });
}

#[test]
fn a_join_that_times_out_gives_the_handle_back() {
    in_loop(|| {
        let child = fiber::spawn(|| fiber::park().map(|()| 7)).unwrap();
        let child = child.join_timeout(MOMENT).unwrap_err();
        child.fiber().wake();
        assert_eq!(child.join_timeout(Duration::MAX).unwrap().unwrap(), Ok(7));
    });
}

#[test]
fn a_cancelled_joiner_gets_a_result_that_is_there_by_the_time_it_runs() {
    in_loop(|| {
        let child = fiber::spawn(|| 7).unwrap();
        let joiner = fiber::spawn_now(move || child.join()).unwrap();
        joiner.cancel();
        assert_eq!(joiner.join().unwrap(), Ok(7));
    });
}

#[test]
fn a_detached_fiber_runs_on_and_its_result_is_dropped_as_it_ends() {
    in_loop(|| {
        let events = Events::default();
        let result = events.note_on_drop("dropped");
        let _still_known = fiber::spawn(move || result).unwrap().fiber();
        fiber::yield_now().unwrap();
        assert_eq!(events.take(), ["dropped"]);
    });
}

/// Leaves a suspended, a yielding and a queued fiber behind, each of which counts its drop.
fn leave_fibers_behind(drops: &Arc<AtomicUsize>) {
    let witness = || {
        let drops = Arc::clone(drops);
        OnDrop::new(move || _ = drops.fetch_add(1, Ordering::Relaxed))
    };
    let (first, second, third) = (witness(), witness(), witness());
    let suspended = move || {
        assert_eq!(fiber::sleep(Duration::MAX), Err(WaitError::Cancelled));
        assert_eq!(fiber::spawn(|| ()).unwrap_err(), SpawnError::Closed);
        drop(first);
    };
    let yielding = move || {
        while fiber::yield_now().is_ok() {}
        drop(second);
    };
    fiber::spawn_now(suspended).unwrap();
    fiber::spawn_now(yielding).unwrap();
    fiber::spawn(move || std::mem::forget(third)).unwrap();
}

#[test]
fn when_main_returns_the_others_are_cancelled_and_joined() {
    let drops = Arc::default();
    let shared = Arc::clone(&drops);
    in_loop(move || leave_fibers_behind(&shared));
    assert_eq!(drops.load(Ordering::Relaxed), 3);
}

#[test]
fn a_panic_in_main_goes_on_after_the_others_have_ended() {
    let drops = Arc::default();
    let shared = Arc::clone(&drops);
    let main = move || {
        leave_fibers_behind(&shared);
        panic!("on purpose");
    };
    let payload = panic::catch_unwind(AssertUnwindSafe(|| in_loop::<()>(main))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"on purpose"));
    assert_eq!(drops.load(Ordering::Relaxed), 3);
}

#[test]
fn a_fiber_that_joins_itself_gets_a_deadlock_error() {
    in_loop(|| {
        let own = Rc::new(Cell::new(None::<Child<()>>));
        let (shared, (report, reports)) = (Rc::clone(&own), fiber::channel(1));
        let body = move || report.send(shared.take().unwrap().join()).unwrap();
        own.set(fiber::spawn(body).ok());
        let result = reports.recv().unwrap();
        assert_eq!(result, Err(JoinError::Deadlock));
    });
}

#[test]
fn when_all_fibers_wait_for_each_other_the_oldest_gets_a_deadlock_error() {
    in_loop(|| {
        let (sender, receiver) = fiber::channel::<()>(0);
        fiber::spawn(move || (fiber::sleep(MOMENT), fiber::park(), sender)).unwrap();
        assert_eq!(receiver.recv(), Err(WaitError::Deadlock));
        assert_eq!(fiber::fibers()[1].state(), State::Suspended(WaitingFor::Wake));
    });
}

#[test]
fn fiber_calls_outside_a_loop_fail_clearly() {
    let (_sender, receiver) = fiber::channel::<()>(1);
    let waits = [
        fiber::yield_now(),
        fiber::sleep(MOMENT),
        fiber::park(),
        fiber::block_on(async {}),
        receiver.recv(),
        Condition::new().wait(),
    ];
    assert_eq!(waits, [Err(WaitError::NotInFiber); 6]);
    assert_eq!(fiber::spawn(|| ()).unwrap_err(), SpawnError::NotInFiber);
    assert_eq!((Fiber::current(), fiber::fibers()), (None, vec![]));
}

#[test]
fn a_loop_can_follow_another_but_not_start_inside_one() {
    fn run<T: 'static>(main: fn() -> T) -> Result<T, RunError> {
        // SAFETY: no test uses a scoped thread-local.
        unsafe { fiber::run(main) }
    }
    guarded(|| {
        assert!(matches!(run(|| run(|| ())), Ok(Err(RunError::Nested))));
        assert_eq!(run(fiber::yield_now).unwrap(), Ok(()));
    });
}

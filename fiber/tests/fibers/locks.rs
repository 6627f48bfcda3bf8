//! The mutex and the condition.

use std::rc::Rc;

use shiftwork_fiber::{self as fiber, Child, Condition, Mutex, WaitError};

use crate::support::{Events, MOMENT, in_loop};

fn start_locking(mutex: &Rc<Mutex<Vec<u8>>>, mark: u8) -> Child<Result<(), WaitError>> {
    let mutex = Rc::clone(mutex);
    let body = move || {
        let mut marks = mutex.lock()?;
        fiber::yield_now()?;
        marks.push(mark);
        Ok(())
    };
    fiber::spawn_now(body).unwrap()
}

fn start_waiting(condition: &Rc<Condition>) -> Child<Result<(), WaitError>> {
    let condition = Rc::clone(condition);
    fiber::spawn_now(move || condition.wait()).unwrap()
}

#[test]
fn the_lock_passes_in_order_of_arrival() {
    in_loop(|| {
        let mutex = Rc::new(Mutex::new(Vec::new()));
        let held = mutex.lock().unwrap();
        (0..4).for_each(|mark| drop(start_locking(&mutex, mark)));
        drop(held);
        assert_eq!(mutex.try_lock().unwrap_err(), WaitError::WouldBlock);
        assert_eq!(*mutex.lock().unwrap(), [0, 1, 2, 3]);
    });
}

#[test]
fn a_lock_meant_for_a_cancelled_fiber_goes_to_the_next() {
    for cancel_first in [true, false] {
        in_loop(move || {
            let (events, mutex) = (Events::default(), Rc::new(Mutex::new(Vec::new())));
            let held = mutex.lock().unwrap();
            let (own, guard) = (Rc::clone(&mutex), events.note_on_drop("dropped"));
            let first = fiber::spawn_now(move || (own.lock().map(drop), guard).0).unwrap();
            start_locking(&mutex, 2);
            if cancel_first {
                first.cancel();
            }
            drop(held);
            first.cancel();
            assert_eq!(*mutex.lock().unwrap(), [2]);
            assert_eq!(first.join().unwrap(), Err(WaitError::Cancelled));
            assert_eq!(events.take(), ["dropped"]);
        });
    }
}

#[test]
fn a_lock_that_cannot_be_had_says_why() {
    in_loop(|| {
        let mutex = Rc::new(Mutex::new(()));
        let (shared, held) = (Rc::clone(&mutex), mutex.lock().unwrap());
        assert_eq!(mutex.lock_timeout(MOMENT).unwrap_err(), WaitError::Deadlock);
        let other = fiber::spawn(move || shared.lock_timeout(MOMENT).map(drop)).unwrap();
        assert_eq!(other.join().unwrap(), Err(WaitError::TimedOut));
        drop(held);
        assert!(mutex.try_lock().is_ok());
    });
}

#[test]
fn a_panic_releases_the_lock() {
    in_loop(|| {
        let mutex = Rc::new(Mutex::new(7));
        let shared = Rc::clone(&mutex);
        let failing = move || {
            let _held = shared.lock();
            fiber::yield_now().unwrap();
            panic!("on purpose");
        };
        fiber::spawn_now(failing).unwrap();
        assert_eq!(*mutex.lock().unwrap(), 7);
    });
}

#[test]
fn a_condition_wakes_the_oldest_waiter_or_all() {
    in_loop(|| {
        let condition = Rc::new(Condition::new());
        assert!(!condition.notify_one());
        assert_eq!(condition.wait_timeout(MOMENT), Err(WaitError::TimedOut));
        let waiting = [(); 3].map(|()| start_waiting(&condition));
        assert!(condition.notify_one());
        fiber::yield_now().unwrap();
        assert_eq!(waiting.each_ref().map(Child::is_finished), [true, false, false]);
        condition.notify_all();
        assert_eq!(waiting.map(|child| child.join().unwrap()), [Ok(()); 3]);
    });
}

#[test]
fn a_notification_meant_for_a_cancelled_fiber_goes_to_the_next() {
    in_loop(|| {
        let condition = Rc::new(Condition::new());
        let [first, second] = [(); 2].map(|()| start_waiting(&condition));
        condition.notify_one();
        first.cancel();
        assert_eq!(first.join().unwrap(), Err(WaitError::Cancelled));
        assert_eq!(second.join().unwrap(), Ok(()));
    });
}

#[test]
fn a_cancelled_fiber_gets_its_notification_if_no_other_is_waiting() {
    in_loop(|| {
        let condition = Rc::new(Condition::new());
        let only = start_waiting(&condition);
        assert!(condition.notify_one());
        only.cancel();
        assert_eq!(only.join().unwrap(), Ok(()));
    });
}

#[test]
fn a_lock_meant_for_a_cancelled_fiber_is_released_if_no_other_is_waiting() {
    in_loop(|| {
        let mutex = Rc::new(Mutex::new(Vec::new()));
        let held = mutex.lock().unwrap();
        let only = start_locking(&mutex, 1);
        drop(held);
        only.cancel();
        assert_eq!(only.join().unwrap(), Err(WaitError::Cancelled));
        assert!(mutex.try_lock().unwrap().is_empty());
    });
}

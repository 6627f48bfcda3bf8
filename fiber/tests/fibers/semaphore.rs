//! Limiting how many fibers do something at once.

use shiftwork_fiber::{
    self as fiber, Child, Fiber, Permit, Semaphore, State, WaitError, WaitingFor,
};

use crate::support::{MOMENT, in_loop};

fn waiter(semaphore: &Semaphore) -> Child<Result<Permit, WaitError>> {
    let semaphore = semaphore.clone();
    fiber::spawn_now(move || semaphore.acquire()).unwrap()
}

#[test]
fn permits_go_to_waiters_in_order_and_not_to_a_newcomer() {
    in_loop(|| {
        let semaphore = Semaphore::new(2);
        let waiters = [(); 4].map(|()| waiter(&semaphore));
        assert_eq!(waiters.each_ref().map(Child::is_finished), [true, true, false, false]);
        let [first, _second, third, fourth] = waiters;
        drop(first);
        assert_eq!(semaphore.try_acquire().unwrap_err(), WaitError::WouldBlock);
        assert_eq!(third.fiber().state(), State::Ready);
        assert_eq!(fourth.fiber().state(), State::Suspended(WaitingFor::Semaphore));
    });
}

#[test]
fn a_waiter_that_is_cancelled_after_it_got_a_permit_passes_it_on() {
    in_loop(|| {
        let semaphore = Semaphore::new(1);
        let permit = semaphore.acquire().unwrap();
        let [first, second, third] = [(); 3].map(|()| waiter(&semaphore));
        drop(permit);
        first.cancel();
        assert_eq!(first.join().unwrap().unwrap_err(), WaitError::Cancelled);
        drop(second.join().unwrap().unwrap());
        third.cancel();
        assert_eq!(third.join().unwrap().unwrap_err(), WaitError::Cancelled);
        assert_eq!(semaphore.available_permits(), 1);
    });
}

#[test]
fn a_cancelled_fiber_gets_a_free_permit_only_by_trying() {
    in_loop(|| {
        let semaphore = Semaphore::new(1);
        Fiber::current().unwrap().cancel();
        assert_eq!(semaphore.acquire().unwrap_err(), WaitError::Cancelled);
        assert!(semaphore.try_acquire().is_ok());
    });
}

#[test]
fn neither_a_timeout_nor_a_panic_costs_a_permit() {
    in_loop(|| {
        let semaphore = Semaphore::new(1);
        let permit = semaphore.acquire().unwrap();
        assert_eq!(semaphore.acquire_timeout(MOMENT).unwrap_err(), WaitError::TimedOut);
        let holder = fiber::spawn(move || panic!("on purpose, with {permit:?}")).unwrap();
        holder.join().unwrap_err();
        assert_eq!(semaphore.available_permits(), 1);
    });
}

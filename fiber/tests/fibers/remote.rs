//! Waking and cancelling fibers from other threads.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use shiftwork_fiber::{self as fiber, Fiber, JoinError, RemoteFiber, WaitError};

use crate::support::{MOMENT, in_loop, yield_until};

fn own_handle() -> RemoteFiber {
    Fiber::current().unwrap().remote()
}

#[test]
fn no_wake_is_lost_or_taken_for_a_deadlock_although_its_handle_is_dropped_at_once() {
    let (handles, received) = mpsc::channel::<RemoteFiber>();
    let waker = thread::spawn(|| received.into_iter().map(|handle| handle.wake()).count());
    in_loop(move || {
        let kept = own_handle();
        for _ in 0..2000 {
            handles.send(kept.clone()).unwrap();
            assert_eq!(fiber::park(), Ok(()));
        }
        drop(kept);
        for _ in 0..2000 {
            handles.send(own_handle()).unwrap();
            assert_eq!(fiber::park(), Ok(()));
        }
    });
    assert_eq!(waker.join().unwrap(), 4000);
}

#[test]
fn a_deadlock_is_reported_once_the_last_handle_is_gone() {
    in_loop(|| {
        let (handles, received) = mpsc::channel();
        let dropper = thread::spawn(|| received.into_iter().map(drop).count());
        for _ in 0..2000 {
            handles.send(own_handle()).unwrap();
            assert_eq!(fiber::park(), Err(WaitError::Deadlock));
        }
        drop(handles);
        assert_eq!(dropper.join().unwrap(), 2000);
    });
}

#[test]
fn a_handle_that_outlives_its_fiber_or_its_loop_does_nothing_and_hides_no_deadlock() {
    let stale = in_loop(|| {
        let stale = fiber::spawn(own_handle).unwrap().join().unwrap();
        let successor = fiber::spawn_now(fiber::park).unwrap();
        stale.wake();
        stale.cancel();
        assert_eq!(fiber::park(), Err(WaitError::Deadlock));
        assert!(!successor.is_finished());
        stale
    });
    stale.cancel();
}

#[test]
fn a_cancel_reaches_a_busy_loop_and_respects_a_shield() {
    in_loop(|| {
        let child = fiber::spawn_now(|| (fiber::shield(fiber::park), fiber::sleep(Duration::MAX)));
        let child = child.unwrap();
        let remote = child.fiber().remote();
        thread::scope(|scope| scope.spawn(|| remote.cancel()).join()).unwrap();
        yield_until(|| child.fiber().is_cancelled());
        remote.wake();
        assert_eq!(child.join().unwrap(), (Ok(()), Err(WaitError::Cancelled)));
    });
}

#[test]
fn a_wake_and_a_cancel_that_arrive_together_both_take_effect() {
    in_loop(|| {
        let remote = own_handle();
        remote.wake();
        remote.cancel();
        assert_eq!(fiber::shield(fiber::park), Ok(()));
        assert_eq!(fiber::yield_now(), Err(WaitError::Cancelled));
    });
}

#[test]
fn an_old_handle_still_prevents_a_deadlock_after_many_newer_ones_are_gone() {
    in_loop(|| {
        let kept = own_handle();
        (0..100).for_each(|_| drop(own_handle()));
        // The pause gives the loop time to look for a deadlock.
        thread::spawn(move || (thread::sleep(10 * MOMENT), kept.wake()));
        assert_eq!(fiber::park(), Ok(()));
    });
}

#[test]
fn a_wake_disturbs_no_other_wait_and_is_kept_for_the_next_park() {
    in_loop(|| {
        own_handle().wake();
        let (_sender, silent) = fiber::channel::<()>(0);
        assert_eq!(silent.recv_timeout(MOMENT), Err(WaitError::TimedOut));
        assert_eq!([fiber::park(), fiber::park()], [Ok(()), Err(WaitError::Deadlock)]);
    });
}

#[test]
fn a_fiber_that_is_cancelled_remotely_before_its_start_has_a_result_even_after_a_sweep() {
    in_loop(|| {
        // The loop looks at its inbox after a round, which is shorter than this queue.
        let sweeps = || (0..2000).for_each(|_| _ = fiber::spawn(|| ()).unwrap().cancel());
        (0..200).for_each(|_| drop(fiber::spawn(|| ())));
        fiber::spawn(sweeps).unwrap();
        let child = fiber::spawn(|| ()).unwrap();
        child.fiber().remote().cancel();
        assert_eq!(child.join(), Err(JoinError::Cancelled));
    });
}

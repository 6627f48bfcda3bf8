//! Waiting for futures and for other threads.

use std::future::{self, poll_fn};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Poll, Waker};
use std::thread;

use shiftwork_fiber::{self as fiber, WaitError};

use crate::support::{MOMENT, in_loop};

type Call = (Arc<AtomicBool>, Waker);

/// A future that is ready once whoever reads `calls` has answered it.
fn call(calls: &mpsc::Sender<Call>) -> impl Future<Output = ()> {
    let (answered, mut calls) = (Arc::new(AtomicBool::new(false)), Some(calls));
    poll_fn(move |cx| {
        if let Some(calls) = calls.take() {
            calls.send((Arc::clone(&answered), cx.waker().clone())).unwrap();
        }
        if answered.load(Ordering::Acquire) { Poll::Ready(()) } else { Poll::Pending }
    })
}

fn answer((answered, waker): Call) {
    answered.store(true, Ordering::Release);
    waker.wake();
}

#[test]
fn no_wake_from_another_thread_is_lost() {
    let (calls, called) = mpsc::channel();
    let answerer = thread::spawn(move || called.into_iter().map(answer).count());
    in_loop(move || {
        let callers = [(); 3].map(|()| {
            let calls = calls.clone();
            fiber::spawn(move || (0..2000).try_for_each(|_| fiber::block_on(call(&calls))))
        });
        assert_eq!(callers.map(|caller| caller.unwrap().join().unwrap()), [Ok(()); 3]);
    });
    assert_eq!(answerer.join().unwrap(), 6000);
}

#[test]
fn a_future_is_woken_while_other_fibers_keep_the_loop_busy() {
    in_loop(|| {
        let (calls, called) = mpsc::channel();
        let caller = fiber::spawn_now(move || fiber::block_on(call(&calls))).unwrap();
        answer(called.recv().unwrap());
        while !caller.is_finished() {
            fiber::yield_now().unwrap();
        }
        assert_eq!(caller.join().unwrap(), Ok(()));
    });
}

#[test]
fn a_wake_that_arrives_while_the_future_sleeps_in_its_poll_is_kept() {
    in_loop(|| {
        let mut polls = 0;
        let future = poll_fn(|cx| {
            polls += 1;
            cx.waker().wake_by_ref();
            fiber::sleep(MOMENT).unwrap();
            if polls == 2 { Poll::Ready(7) } else { Poll::Pending }
        });
        assert_eq!(fiber::block_on(future), Ok(7));
    });
}

#[test]
fn a_future_that_wakes_itself_starves_nobody_and_times_out() {
    in_loop(|| {
        let restless = || {
            poll_fn(|cx| {
                cx.waker().wake_by_ref();
                Poll::<()>::Pending
            })
        };
        let other = fiber::spawn_now(move || fiber::block_on(restless())).unwrap();
        assert_eq!(fiber::block_on_timeout(restless(), MOMENT), Err(WaitError::TimedOut));
        let idle = future::pending::<()>();
        assert_eq!(fiber::block_on_timeout(idle, MOMENT), Err(WaitError::TimedOut));
        other.cancel();
        assert_eq!(other.join().unwrap(), Err(WaitError::Cancelled));
    });
}

#[test]
fn a_waker_that_outlives_its_fiber_or_its_loop_harms_nothing() {
    let waker = in_loop(|| {
        let steal = || fiber::block_on(poll_fn(|cx| Poll::Ready(cx.waker().clone()))).unwrap();
        let stale = fiber::spawn(steal).unwrap().join().unwrap();
        let successor = fiber::spawn_now(fiber::park).unwrap();
        stale.wake();
        fiber::sleep(MOMENT).unwrap();
        assert!(!successor.is_finished());
        steal()
    });
    waker.wake();
}

#[test]
fn a_cancelled_fiber_gets_the_output_of_a_future_that_was_woken_first() {
    in_loop(|| {
        let (calls, called) = mpsc::channel();
        let caller = fiber::spawn_now(move || fiber::block_on(call(&calls))).unwrap();
        answer(called.recv().unwrap());
        caller.cancel();
        assert_eq!(caller.join().unwrap(), Ok(()));
    });
}

//! Holding a cancel back.

use std::panic::catch_unwind;
use std::time::{Duration, Instant};

use shiftwork_fiber::{self as fiber, Fiber, State, WaitError, WaitingFor};

use crate::support::{MOMENT, PATIENCE, in_loop, yield_until};

fn cancel_self() {
    Fiber::current().unwrap().cancel();
}

#[test]
fn a_cancel_leaves_a_shielded_wait_alone_and_is_delivered_after_the_section() {
    in_loop(|| {
        let child = fiber::spawn_now(|| (fiber::shield(fiber::park), fiber::yield_now())).unwrap();
        child.cancel();
        assert!(child.fiber().is_cancelled());
        assert_eq!(child.fiber().state(), State::Suspended(WaitingFor::Wake));
        child.fiber().wake();
        assert_eq!(child.join().unwrap(), (Ok(()), Err(WaitError::Cancelled)));
    });
}

#[test]
fn a_shielded_fiber_keeps_what_it_is_handed_although_others_wait() {
    in_loop(|| {
        let (sender, receiver) = fiber::channel(0);
        let [first, second] = [receiver.clone(), receiver]
            .map(|receiver| fiber::spawn_now(move || fiber::shield(|| receiver.recv())).unwrap());
        sender.send("job").unwrap();
        first.cancel();
        drop(sender);
        assert_eq!(
            [first, second].map(|it| it.join().unwrap()),
            [Ok("job"), Err(WaitError::Closed)]
        );
    });
}

#[test]
fn a_cancel_is_held_back_until_the_last_shield_is_gone() {
    in_loop(|| {
        cancel_self();
        fiber::shield(|| {
            assert_eq!([fiber::shield(fiber::yield_now), fiber::yield_now()], [Ok(()); 2]);
            assert_eq!(fiber::shield_timeout(Duration::ZERO, || fiber::sleep(MOMENT)), Ok(()));
            assert_eq!(fiber::yield_now(), Ok(()));
        });
        assert_eq!(fiber::yield_now(), Err(WaitError::Cancelled));
    });
}

#[test]
fn a_panic_ends_the_shield() {
    in_loop(|| {
        cancel_self();
        catch_unwind(|| fiber::shield(|| panic!("on purpose"))).unwrap_err();
        assert_eq!(fiber::yield_now(), Err(WaitError::Cancelled));
    });
}

#[test]
fn a_loop_ends_once_the_limit_of_a_shield_has_passed() {
    let began = Instant::now();
    let (report, reports) = std::sync::mpsc::channel();
    in_loop(move || {
        let stuck = || fiber::shield_timeout(10 * MOMENT, || fiber::sleep(Duration::MAX));
        fiber::spawn_now(move || report.send(stuck())).unwrap();
    });
    assert_eq!(reports.recv(), Ok(Err(WaitError::Cancelled)));
    assert!(began.elapsed() >= 10 * MOMENT);
}

#[test]
fn a_limit_ends_no_wait_by_itself_but_lets_a_later_cancel_in() {
    in_loop(|| {
        let child =
            fiber::spawn_now(|| fiber::shield_timeout(Duration::ZERO, fiber::park)).unwrap();
        fiber::sleep(MOMENT).unwrap();
        assert!(!child.is_finished());
        child.cancel();
        yield_until(|| child.is_finished());
        assert_eq!(child.join().unwrap(), Err(WaitError::Cancelled));
    });
}

#[test]
fn a_shield_leaves_no_timer_behind_and_hides_no_deadlock() {
    in_loop(|| {
        cancel_self();
        assert_eq!(fiber::shield_timeout(2 * PATIENCE, fiber::yield_now), Ok(()));
        assert_eq!(fiber::shield(fiber::park), Err(WaitError::Deadlock));
    });
}

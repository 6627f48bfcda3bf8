//! A fiber's first turn is the same whoever gives it: the loop, a fiber that ends, or one that joins.

use std::hint::black_box;
use std::ptr;

use shiftwork_fiber::{self as fiber, Builder, Fiber, JoinError, State, Task, WaitingFor, current};

use crate::support::{Events, MOMENT, in_loop};

/// Runs `test` often enough for the loop's rounds to grow, and to end at each of its turns.
fn at_every_point_of_a_round(test: fn()) {
    in_loop(move || {
        for extra_turns in 0..300 {
            (0..extra_turns % 7).try_for_each(|_| fiber::yield_now()).unwrap();
            test();
        }
    });
}

#[test]
fn a_joiner_resumes_behind_the_fibers_that_were_ready_when_its_child_ended() {
    at_every_point_of_a_round(|| {
        let events = Events::default();
        let (early, late) = (events.clone(), events.clone());
        let child = fiber::spawn(move || {
            let grandchild = move || {
                early.note("grandchild");
                fiber::yield_now().unwrap();
                late.note("grandchild again");
            };
            fiber::spawn(grandchild).unwrap()
        });
        let grandchild = child.unwrap().join().unwrap();
        events.note("joiner");
        grandchild.join().unwrap();
        assert_eq!(events.take(), ["grandchild", "joiner", "grandchild again"]);
    });
}

#[test]
fn a_child_sees_its_joiner_suspended_and_can_cancel_it() {
    at_every_point_of_a_round(|| {
        let joiner = fiber::spawn(|| {
            let joiner = Fiber::current().unwrap();
            let child = fiber::spawn(move || {
                assert_eq!(joiner.state(), State::Suspended(WaitingFor::Fiber));
                joiner.cancel();
                fiber::yield_now()
            });
            child.unwrap().join()
        });
        assert_eq!(joiner.unwrap().join(), Ok(Err(JoinError::Interrupted)));
    });
}

#[test]
fn a_child_is_not_part_of_the_task_that_joins_it() {
    at_every_point_of_a_round(|| {
        let (sender, handles) = std::sync::mpsc::channel::<fiber::JoinHandle<()>>();
        let seen = Task::with_handle(move || {
            handles.recv().unwrap().cancel();
            let in_child = fiber::spawn(current::is_cancelled).unwrap().join().unwrap();
            assert_eq!((in_child, current::is_cancelled()), (false, true));
        });
        sender.send(seen.1).unwrap();
        assert!(!matches!(seen.0.run(), fiber::Outcome::Panicked(_)));
    });
}

#[test]
fn fibers_that_start_one_another_without_end_starve_no_timer() {
    fn relay() {
        drop(fiber::spawn(relay));
    }
    fn joiner() {
        while fiber::spawn(|| ()).is_ok_and(|child| child.join().is_ok()) {}
    }
    for endless in [relay, joiner] {
        in_loop(move || {
            fiber::spawn(endless).unwrap();
            assert_eq!(fiber::sleep(MOMENT), Ok(()));
        });
    }
}

#[test]
fn a_fiber_takes_over_the_stack_of_one_that_ends_only_if_the_size_is_its_own() {
    at_every_point_of_a_round(|| {
        let position = || ptr::from_ref(black_box(&black_box(0u8).clone())).addr();
        let spawn = |size| Builder::new().stack_size(size).spawn(position).unwrap();
        let [small, large, second] = [0, 1 << 20, 1 << 20].map(spawn).map(|it| it.join().unwrap());
        assert!(small != large && large == second);
    });
}

#[test]
fn closures_of_any_size_and_alignment_keep_their_values_in_reused_memory() {
    #[derive(Clone, Copy, PartialEq, Debug)]
    #[repr(align(128))]
    struct Aligned(u8);

    fn round_trip<T: Copy + PartialEq + std::fmt::Debug + 'static>(value: T) {
        let children: Vec<_> = (0..20).map(|_| fiber::spawn(move || value).unwrap()).collect();
        children.into_iter().for_each(|child| assert_eq!(child.join(), Ok(value)));
    }
    in_loop(|| {
        for n in 0..3 {
            round_trip(n);
            round_trip([n; 96]);
            round_trip(u128::from(n));
            round_trip(Aligned(n));
            round_trip([n; 2000]);
        }
    });
}

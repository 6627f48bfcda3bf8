//! Sets of fibers that end together.

use std::rc::Rc;
use std::time::Duration;

use shiftwork_fiber::{
    self as fiber, Builder, Child, Fiber, Group, GroupError, JoinError, SpawnError, State,
    WaitError, WaitingFor,
};

use crate::support::{Events, MOMENT, in_loop};

/// A body that waits for its cancel, and then takes a while to clean up.
fn lingers(events: &Events) -> impl FnOnce() -> Result<(), WaitError> + use<> {
    let events = events.clone();
    move || {
        let cancelled = fiber::sleep(Duration::MAX);
        fiber::shield(|| fiber::sleep(MOMENT))?;
        events.note("cleaned up");
        cancelled
    }
}

#[test]
fn the_first_failure_cancels_the_rest_and_is_reported_once_they_have_ended() {
    in_loop(|| {
        let (group, events) = (Group::new(), Events::default());
        let other = group.spawn(lingers(&events)).unwrap();
        group.spawn(|| Err(WaitError::Closed)).unwrap();
        let unstarted = events.note_on_drop("dropped");
        group.spawn(move || unreachable!("{}", size_of_val(&{ unstarted }))).unwrap();
        fiber::yield_now().unwrap();
        assert!(other.is_cancelled(), "the cancel does not wait for a join");
        assert_eq!(group.spawn(|| Ok(())), Err(SpawnError::GroupCancelled));
        assert_eq!(group.join(), Err(GroupError::Failed(WaitError::Closed)));
        assert_eq!(events.take(), ["dropped", "cleaned up"]);
    });
}

#[test]
fn a_panic_and_a_cancel_before_the_start_are_failures() {
    in_loop(|| {
        let group = Group::new();
        group.spawn(|| fiber::sleep(Duration::MAX)).unwrap();
        group.spawn(|| panic!("on purpose")).unwrap();
        let Err(GroupError::Panicked(panic)) = group.join() else { panic!("no panic") };
        assert_eq!(panic.message(), Some("on purpose"));

        let group = Group::new();
        group.spawn(|| fiber::sleep(Duration::MAX)).unwrap();
        fiber::yield_now().unwrap();
        assert!(group.spawn(|| Ok(())).unwrap().cancel());
        assert_eq!(group.join(), Err(GroupError::Cancelled));
    });
}

#[test]
fn a_spawn_that_is_refused_does_not_fail_the_group() {
    in_loop(|| {
        let group = Group::<u8, ()>::new();
        group.spawn(|| Ok(1)).unwrap();
        group.spawn_with(Builder::new().stack_size(usize::MAX), || Ok(2)).unwrap_err();
        assert_eq!(group.join(), Ok(vec![1]));
        group.spawn(|| Ok(3)).unwrap();
        assert_eq!(group.join(), Ok(vec![3]));
    });
}

#[test]
fn a_cancelled_owner_leaves_its_group_only_after_the_fibers_have_ended() {
    in_loop(|| {
        let events = Events::default();
        let (body, left) = (lingers(&events), events.note_on_drop("left"));
        let owner = fiber::spawn_now(move || {
            let _left = left;
            let group = Group::new();
            group.spawn(body).unwrap();
            group.join()
        })
        .unwrap();
        fiber::yield_now().unwrap();
        assert_eq!(owner.fiber().state(), State::Suspended(WaitingFor::Group));
        owner.cancel();
        assert_eq!(owner.join().unwrap(), Err(GroupError::Wait(WaitError::Cancelled)));
        assert_eq!(events.take(), ["cleaned up", "left"]);
    });
}

#[test]
fn an_owner_that_panics_still_cancels_its_fibers() {
    in_loop(|| {
        let (sender, members) = fiber::channel(1);
        let owner = fiber::spawn(move || {
            let group = Group::new();
            sender.send(group.spawn(|| fiber::sleep(Duration::MAX)).unwrap()).unwrap();
            fiber::yield_now().unwrap();
            panic!("on purpose")
        });
        assert!(matches!(owner.unwrap().join(), Err(JoinError::Panicked(_))));
        fiber::yield_now().unwrap();
        assert_eq!(members.recv().unwrap().state(), State::Dead);
    });
}

#[test]
fn a_join_that_fails_leaves_the_group_as_it_was() {
    in_loop(|| {
        let group = Group::new();
        group.spawn(|| Ok(1)).unwrap();
        let parked = group.spawn(|| fiber::park().map(|()| 2)).unwrap();
        assert_eq!(group.join_timeout(MOMENT), Err(GroupError::Wait(WaitError::TimedOut)));
        assert_eq!(group.join(), Err(GroupError::Wait(WaitError::Deadlock)));
        parked.wake();
        assert_eq!(group.join(), Ok(vec![1, 2]));
    });
}

#[test]
fn a_cancelled_joiner_gets_the_values_if_the_last_fiber_ends_before_it_runs() {
    in_loop(|| {
        let (group, owner) = (Group::<u8, ()>::new(), Fiber::current().unwrap());
        fiber::spawn(move || owner.cancel()).unwrap();
        group.spawn(|| Ok(7)).unwrap();
        assert_eq!(group.join(), Ok(vec![7]));
    });
}

#[test]
fn a_join_also_waits_for_a_fiber_that_is_added_before_the_joiner_runs() {
    in_loop(|| {
        let group = Rc::new(Group::new());
        let shared = Rc::clone(&group);
        group.spawn(|| Ok("first")).unwrap();
        fiber::spawn(move || shared.spawn(|| fiber::yield_now().map(|()| "added"))).unwrap();
        assert_eq!(group.join(), Ok(vec!["first", "added"]));
    });
}

#[test]
fn every_joiner_is_woken_and_the_oldest_takes_the_values() {
    in_loop(|| {
        let group = Rc::new(Group::new());
        let member = group.spawn(|| fiber::park().map(|()| 7)).unwrap();
        let joiners =
            [Rc::clone(&group), group].map(|group| fiber::spawn_now(move || group.join()).unwrap());
        member.wake();
        assert_eq!(joiners.map(Child::join), [Ok(Ok(vec![7])), Ok(Ok(vec![]))]);
    });
}

#[test]
fn a_fiber_can_add_to_its_own_group_but_cannot_join_it() {
    in_loop(|| {
        // With a timer pending, the loop itself sees no deadlock.
        fiber::spawn(|| fiber::sleep(Duration::MAX)).unwrap();
        let group = Rc::new(Group::<&str, ()>::new());
        let own = Rc::clone(&group);
        let body = move || {
            own.spawn(|| Ok("added")).unwrap();
            assert_eq!(own.join(), Err(GroupError::Wait(WaitError::Deadlock)));
            Ok("first")
        };
        group.spawn(body).unwrap();
        assert_eq!(group.join(), Ok(vec!["first", "added"]));
    });
}

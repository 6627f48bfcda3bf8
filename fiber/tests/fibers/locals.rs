//! Values of which each fiber has its own.

use std::cell::{Cell, RefCell};

use shiftwork_fiber::{self as fiber, Group, GroupError, LocalKey, WaitError, fiber_local};

use crate::support::{Events, MOMENT, OnDrop, in_loop};

type AtEnd = RefCell<Option<OnDrop<Box<dyn FnOnce()>>>>;

fiber_local! {
    static NUMBER: Cell<u32> = Cell::new(0);
    static FIRST: AtEnd = AtEnd::default();
    /// A second key of the same type.
    static SECOND: AtEnd = AtEnd::default();
}

fn at_end(key: &'static LocalKey<AtEnd>, action: impl FnOnce() + 'static) {
    key.with(|slot| slot.replace(Some(OnDrop::new(Box::new(action)))));
}

#[test]
fn each_fiber_keeps_its_own_value_across_switches_and_none_inherits_one() {
    in_loop(|| {
        let count = |step| {
            let add = move |number: &Cell<u32>| {
                fiber::yield_now().unwrap();
                number.update(|number| number + step);
                number.get()
            };
            fiber::spawn(move || [(); 2].map(|()| NUMBER.with(add))).unwrap()
        };
        for _ in 0..2 {
            assert_eq!([1, 10].map(count).map(|it| it.join().unwrap()), [[1, 2], [10, 20]]);
        }
    });
}

#[test]
fn values_are_dropped_newest_first_also_after_a_panic_in_the_fiber_or_a_destructor() {
    in_loop(|| {
        let events = Events::default();
        let (first, second) = (events.clone(), events.note_on_drop("second"));
        let child = fiber::spawn(move || {
            at_end(&FIRST, move || first.note("first"));
            at_end(&SECOND, move || {
                drop(second);
                panic!("on purpose");
            });
            panic!("on purpose");
        });
        child.unwrap().join().unwrap_err();
        assert_eq!(events.take(), ["second", "first"]);
    });
}

#[test]
fn a_destructor_may_wait_and_the_fiber_has_not_ended_until_it_is_done() {
    let (report, reports) = std::sync::mpsc::channel();
    let body = move || {
        at_end(&FIRST, move || report.send(fiber::sleep(MOMENT)).unwrap());
        Ok::<_, WaitError>(())
    };
    let reports = in_loop(move || {
        let child = fiber::spawn_now(body.clone()).unwrap();
        child.join().unwrap().unwrap();
        assert_eq!(reports.try_recv(), Ok(Ok(())));
        let group = Group::new();
        group.spawn(body.clone()).unwrap();
        group.join().unwrap();
        assert_eq!(reports.try_recv(), Ok(Ok(())));
        body().unwrap();
        reports
    });
    assert_eq!(reports.try_recv(), Ok(Ok(())));
}

#[test]
fn a_destructor_that_waits_delays_neither_the_failure_of_a_group_nor_its_cancel() {
    in_loop(|| {
        let (group, (alive, ended)) = (Group::<(), &str>::new(), fiber::channel::<()>(0));
        let second = move || {
            let _alive = alive;
            assert_eq!(fiber::yield_now(), Err(WaitError::Cancelled));
            Err("second")
        };
        let first = || {
            at_end(&FIRST, move || _ = fiber::shield(|| ended.recv()));
            Err("first")
        };
        group.spawn(second).unwrap();
        group.spawn(first).unwrap();
        assert_eq!(group.join(), Err(GroupError::Failed("first")));
    });
}

#[test]
fn a_destructor_sees_the_older_values_and_can_make_no_new_one() {
    in_loop(|| {
        let (sender, seen) = fiber::channel(1);
        let look = || (NUMBER.try_with(Cell::get), FIRST.try_with(|_| ()), SECOND.try_with(|_| ()));
        let child = fiber::spawn(move || {
            NUMBER.with(|number| number.set(7));
            at_end(&FIRST, move || sender.send(look()).unwrap());
        });
        child.unwrap().join().unwrap();
        assert_eq!(seen.recv(), Ok((Some(7), None, None)));
    });
}

#[test]
fn a_value_made_by_an_unwanted_result_is_dropped_in_its_fiber() {
    in_loop(|| {
        let (sender, receiver) = fiber::channel(0);
        let result = OnDrop::new(|| at_end(&FIRST, move || sender.send("dropped").unwrap()));
        drop(fiber::spawn(|| result));
        assert_eq!(receiver.recv(), Ok("dropped"));
    });
}

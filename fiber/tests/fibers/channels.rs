//! Channels between fibers.

use std::rc::Rc;

use shiftwork_fiber::{self as fiber, Child, Receiver, WaitError, channel};

use crate::support::{Events, MOMENT, in_loop};

fn start_receiving<T: 'static>(receiver: &Receiver<T>) -> Child<Result<T, WaitError>> {
    let receiver = receiver.clone();
    fiber::spawn_now(move || receiver.recv()).unwrap()
}

#[test]
fn items_leave_in_order_whatever_the_capacity() {
    for capacity in [0, 1, 7, usize::MAX] {
        in_loop(move || {
            let (sender, receiver) = channel(capacity);
            fiber::spawn(move || (0..1000).try_for_each(|n| sender.send(n))).unwrap();
            assert!(std::iter::from_fn(|| receiver.recv().ok()).eq(0..1000));
            assert_eq!(receiver.recv(), Err(WaitError::Closed));
        });
    }
}

#[test]
fn waiting_senders_and_receivers_are_served_in_order_and_ahead_of_newcomers() {
    in_loop(|| {
        let (sender, receiver) = channel(1);
        let waiting: Vec<_> = (0..3).map(|_| start_receiving(&receiver)).collect();
        (0..3).for_each(|n| sender.try_send(n).unwrap());
        assert_eq!(receiver.try_recv(), Err(WaitError::WouldBlock));
        assert!(waiting.into_iter().map(|child| child.join().unwrap().unwrap()).eq(0..3));

        for n in 0..4 {
            let sender = sender.clone();
            fiber::spawn_now(move || sender.send(n)).unwrap();
        }
        assert_eq!(receiver.recv(), Ok(0));
        assert_eq!(sender.try_send(9).unwrap_err().reason(), WaitError::WouldBlock);
        assert!((1..4).all(|n| receiver.recv() == Ok(n)));
    });
}

#[test]
fn a_wait_that_times_out_neither_sends_nor_takes() {
    in_loop(|| {
        let (sender, receiver) = channel(0);
        let refused = sender.send_timeout("late", MOMENT).unwrap_err();
        assert_eq!((refused.reason(), refused.into_inner()), (WaitError::TimedOut, "late"));
        assert_eq!(receiver.recv_timeout(MOMENT), Err(WaitError::TimedOut));
        assert_eq!(sender.try_send("unheard").unwrap_err().reason(), WaitError::WouldBlock);
    });
}

#[test]
fn dropping_one_end_wakes_the_waiters_at_the_other() {
    in_loop(|| {
        let (sender, receiver) = channel::<()>(1);
        let waiting = [start_receiving(&receiver), start_receiving(&receiver)];
        sender.send(()).unwrap();
        drop(sender);
        assert_eq!(waiting.map(|child| child.join().unwrap()), [Ok(()), Err(WaitError::Closed)]);

        let (sender, receiver) = channel(1);
        let buffered = Rc::new(1);
        sender.send(Rc::clone(&buffered)).unwrap();
        let waiting = fiber::spawn_now(move || sender.send(Rc::new(2))).unwrap();
        drop(receiver);
        assert_eq!(Rc::strong_count(&buffered), 1);
        let refused = waiting.join().unwrap().unwrap_err();
        assert_eq!((refused.reason(), *refused.into_inner()), (WaitError::Closed, 2));
    });
}

#[test]
fn an_item_meant_for_a_cancelled_receiver_goes_to_the_next() {
    for cancel_first in [true, false] {
        in_loop(move || {
            let events = Events::default();
            let (sender, receiver) = channel(0);
            let (own, guard) = (receiver.clone(), events.note_on_drop("dropped"));
            let first = fiber::spawn_now(move || (own.recv(), guard).0).unwrap();
            let second = start_receiving(&receiver);
            if cancel_first {
                first.cancel();
            }
            sender.try_send(7).unwrap();
            first.cancel();
            drop(sender);
            assert_eq!(first.join().unwrap(), Err(WaitError::Cancelled));
            assert_eq!(second.join().unwrap(), Ok(7));
            assert_eq!(events.take(), ["dropped"]);
        });
    }
}

#[test]
fn a_cancelled_receiver_gets_its_item_if_no_other_is_waiting() {
    for capacity in [0, 1] {
        in_loop(move || {
            let (sender, receiver) = channel(capacity);
            let only = fiber::spawn_now(move || [receiver.recv(), receiver.recv()]).unwrap();
            sender.send(7).unwrap();
            only.cancel();
            assert_eq!(only.join().unwrap(), [Ok(7), Err(WaitError::Cancelled)]);
        });
    }
}

#[test]
fn an_item_is_received_once_when_every_receiver_is_cancelled() {
    in_loop(|| {
        let (sender, receiver) = channel(0);
        let waiting = [(); 3].map(|()| start_receiving(&receiver));
        drop(receiver);
        sender.send(7).unwrap();
        waiting.iter().for_each(|child| _ = child.cancel());
        let cancelled = Err(WaitError::Cancelled);
        assert_eq!(waiting.map(|child| child.join().unwrap()), [Ok(7), cancelled, cancelled]);
    });
}

#[test]
fn a_cancelled_sender_gets_its_item_back_and_the_next_takes_its_place() {
    in_loop(|| {
        let (sender, receiver) = channel(0);
        let [first, second] = [1, 2].map(|n| {
            let sender = sender.clone();
            fiber::spawn_now(move || sender.send(n)).unwrap()
        });
        first.cancel();
        assert_eq!(receiver.try_recv(), Ok(2));
        let refused = first.join().unwrap().unwrap_err();
        assert_eq!((refused.reason(), refused.into_inner()), (WaitError::Cancelled, 1));
        assert_eq!(second.join().unwrap(), Ok(()));
    });
}

#[test]
fn under_random_cancels_every_item_is_received_or_given_back_once() {
    for seed in 0..200 {
        in_loop(move || {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (sender, receiver) = channel(rng.usize(0..3));
            let (mut sends, mut receives) = (Vec::new(), Vec::new());
            for item in 0..100 {
                let sender = sender.clone();
                sends.push(fiber::spawn_now(move || sender.send(item)).unwrap());
                receives.extend((0..rng.usize(0..3)).map(|_| start_receiving(&receiver)));
                let fibers = fiber::fibers();
                if let Some(victim) = rng.choice(&fibers[1..]).filter(|_| rng.bool()) {
                    victim.cancel();
                }
                if rng.usize(..4) == 0 {
                    fiber::yield_now().unwrap();
                }
            }
            drop(sender);
            let mut items = Vec::from_iter(std::iter::from_fn(|| receiver.recv().ok()));
            items.extend(receives.into_iter().filter_map(|child| child.join().unwrap().ok()));
            let refused = sends.into_iter().filter_map(|child| child.join().unwrap().err());
            items.extend(refused.map(|refused| refused.into_inner()));
            items.sort_unstable();
            assert_eq!(items, Vec::from_iter(0..100), "seed {seed}");
        });
    }
}

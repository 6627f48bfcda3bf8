//! Waiting for the first of several operations.

use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use shiftwork_fiber::{
    self as fiber, Child, Fiber, Receiver, Select, State, Task, WaitError, WaitingFor,
};
use shiftwork_sync_queue::FifoQueue;

use crate::support::{MOMENT, OnDrop, in_loop, yield_until};

type Received<T> = Result<Result<T, WaitError>, WaitError>;

/// Starts a fiber that receives once from any of `receivers`.
fn select_recv<T: 'static>(receivers: &[&Receiver<T>]) -> Child<Received<T>> {
    let receivers: Vec<_> = receivers.iter().copied().cloned().collect();
    let select = move || receivers.iter().fold(Select::new(), |s, r| s.recv(r, |it| it)).wait();
    fiber::spawn_now(select).unwrap()
}

/// A receiver that is always ready.
fn closed() -> Receiver<()> {
    fiber::channel(0).1
}

#[test]
fn of_two_items_sent_to_a_waiting_select_one_is_taken_and_the_other_stays() {
    in_loop(|| {
        let [(a, from_a), (b, from_b)] = [1, 1].map(fiber::channel);
        let child = select_recv(&[&from_a, &from_b]);
        assert_eq!(child.fiber().state(), State::Suspended(WaitingFor::Select));
        b.send('b').and_then(|()| a.send('a')).unwrap();
        assert_eq!(child.join().unwrap(), Ok(Ok('b')));
        assert_eq!((from_a.try_recv(), from_b.try_recv()), (Ok('a'), Err(WaitError::WouldBlock)));
    });
}

#[test]
fn a_send_that_is_not_chosen_keeps_its_item() {
    in_loop(|| {
        let [(a, from_a), (b, from_b)] = [0, 0].map(fiber::channel);
        let senders = (a.clone(), b.clone());
        let child = fiber::spawn_now(move || {
            let (mut x, mut y) = (Some('a'), Some('b'));
            let select = Select::new().send(&senders.0, &mut x, |r| r);
            (select.send(&senders.1, &mut y, |r| r).wait(), x, y)
        });
        assert_eq!((from_b.try_recv(), from_a.try_recv()), (Ok('b'), Err(WaitError::WouldBlock)));
        assert_eq!(child.unwrap().join().unwrap(), (Ok(Ok(())), Some('a'), None));
    });
}

#[test]
fn a_select_is_served_in_order_of_arrival_among_plain_waiters() {
    in_loop(|| {
        let (sender, receiver) = fiber::channel(0);
        let plain = |receiver: Receiver<u8>| fiber::spawn_now(move || Ok(receiver.recv())).unwrap();
        let waiters = [plain(receiver.clone()), select_recv(&[&receiver]), plain(receiver)];
        (0..3).try_for_each(|n| sender.try_send(n)).unwrap();
        assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [0, 1, 2].map(|n| Ok(Ok(n))));
    });
}

#[test]
fn two_selects_meet_on_a_channel_without_capacity_but_one_does_not_meet_itself() {
    in_loop(|| {
        let (sender, receiver) = fiber::channel(0);
        let swap = move |n, timeout| {
            let mut item = Some(n);
            let select = Select::new().send(&sender, &mut item, |_| None);
            select.recv(&receiver, Result::ok).wait_timeout(timeout)
        };
        assert_eq!(swap(0, MOMENT), Err(WaitError::TimedOut));
        let other = swap.clone();
        let other = fiber::spawn_now(move || other(1, Duration::MAX)).unwrap();
        let outcomes = (swap(2, Duration::MAX).unwrap(), other.join().unwrap().unwrap());
        assert!(matches!(outcomes, (Some(1), None) | (None, Some(2))), "{outcomes:?}");
    });
}

#[test]
fn closing_a_channel_wakes_a_select_at_either_end() {
    in_loop(|| {
        let (sender, receiver) = fiber::channel::<u8>(0);
        let receiving = select_recv(&[&receiver]);
        drop(sender);
        assert_eq!(receiving.join().unwrap(), Ok(Err(WaitError::Closed)));

        let (sender, receiver) = fiber::channel(0);
        fiber::spawn(move || drop(receiver)).unwrap();
        let refused = Select::new().send(&sender, &mut Some(7), Result::unwrap_err).wait().unwrap();
        assert_eq!((refused.reason(), refused.into_inner()), (WaitError::Closed, 7));
    });
}

#[test]
fn a_select_cancelled_after_it_was_served_passes_the_item_on_or_keeps_it() {
    in_loop(|| {
        let (sender, receiver) = fiber::channel(0);
        let [first, second] = [(); 2].map(|()| select_recv(&[&receiver, &receiver]));
        sender.try_send("job").unwrap();
        first.cancel();
        assert_eq!(first.join().unwrap(), Err(WaitError::Cancelled));
        assert_eq!(second.join().unwrap(), Ok(Ok("job")));

        let only = select_recv(&[&receiver, &receiver]);
        sender.try_send("job").unwrap();
        only.cancel();
        assert_eq!(only.join().unwrap(), Ok(Ok("job")));
    });
}

#[test]
fn a_shielded_select_keeps_its_item_in_spite_of_a_cancel() {
    in_loop(|| {
        let (sender, receiver) = fiber::channel(0);
        let own = receiver.clone();
        let select = move || Select::new().recv(&own, |item| item).wait();
        let shielded = fiber::spawn_now(|| fiber::shield(select)).unwrap();
        let _next = select_recv(&[&receiver]);
        sender.try_send("job").unwrap();
        shielded.cancel();
        assert_eq!(shielded.join().unwrap(), Ok(Ok("job")));
    });
}

#[test]
fn a_select_that_is_cancelled_after_a_wake_that_handed_it_nothing_fails() {
    in_loop(|| {
        let (sender, receiver) = fiber::channel::<()>(0);
        let child = select_recv(&[&receiver]);
        drop(sender);
        child.cancel();
        assert_eq!(child.join().unwrap(), Err(WaitError::Cancelled));
    });
}

#[test]
fn an_arm_that_is_ready_by_the_turn_of_a_select_that_timed_out_still_wins() {
    in_loop(|| {
        let (sender, receiver) = fiber::channel(1);
        let select = move || Select::new().recv(&receiver, |it| it).wait_timeout(Duration::ZERO);
        let child = fiber::spawn_now(select).unwrap();
        yield_until(|| child.fiber().state() == State::Ready);
        sender.try_send("late").unwrap();
        assert_eq!(child.join().unwrap(), Ok(Ok("late")));
    });
}

#[test]
fn selects_that_need_no_wait_succeed_during_a_panic() {
    in_loop(|| {
        let (report, reports) = fiber::channel(1);
        let select = |_| Select::new().recv(&closed(), drop).wait();
        let guard = OnDrop::new(move || _ = report.try_send((0..100).try_for_each(select)));
        let doomed = fiber::spawn(move || {
            let _guard = guard;
            panic!("on purpose")
        });
        doomed.unwrap().join().unwrap_err();
        assert_eq!(reports.try_recv(), Ok(Ok(())));
    });
}

#[test]
fn the_end_of_a_child_wakes_a_select_and_disturbs_no_later_wait() {
    in_loop(|| {
        let [mut loser, mut winner] = [(); 2].map(|()| fiber::spawn_now(fiber::park).ok());
        winner.as_ref().unwrap().fiber().wake();
        let select = Select::new().join(&mut loser, |_| "loser").join(&mut winner, |_| "winner");
        assert_eq!(select.wait(), Ok("winner"));

        loser.unwrap().fiber().wake();
        assert_eq!(fiber::spawn(fiber::yield_now).unwrap().join(), Ok(Ok(())));
    });
}

#[test]
fn a_select_polls_only_woken_futures_and_hides_no_deadlock_once_it_is_over() {
    in_loop(|| {
        let mut polls = 0;
        let mut unwoken = poll_fn(|_| {
            polls += 1;
            Poll::<()>::Pending
        });
        let waited = Select::new().future(&mut unwoken, drop).wait_timeout(MOMENT);
        assert_eq!((waited, polls), (Err(WaitError::TimedOut), 1));
        assert_eq!(fiber::park(), Err(WaitError::Deadlock));
    });
}

#[test]
fn a_select_that_cannot_wait_says_why_and_takes_nothing() {
    let (sender, receiver) = fiber::channel(0);
    let send = move || {
        let mut item = Some(7);
        (Select::new().send(&sender, &mut item, drop).wait().unwrap_err(), item)
    };
    assert_eq!(send(), (WaitError::NotInFiber, Some(7)));
    let main = move || {
        assert_eq!(send(), (WaitError::Deadlock, Some(7)));
        let mut unwinding = None;
        let guard = OnDrop::new(|| unwinding = Some(send()));
        let fail = move || {
            let _guard = guard;
            panic!("on purpose")
        };
        catch_unwind(AssertUnwindSafe(fail)).unwrap_err();
        assert_eq!(unwinding, Some((WaitError::Panicking, Some(7))));
        Fiber::current().unwrap().cancel();
        assert_eq!(send(), (WaitError::Cancelled, Some(7)));
        assert_eq!(receiver.try_recv(), Err(WaitError::WouldBlock));
        assert_eq!(Select::new().recv(&closed(), drop).wait(), Err(WaitError::Cancelled));
        assert_eq!(Select::new().recv(&closed(), drop).try_wait(), Ok(()));
    };
    // SAFETY: no scoped thread-local is used.
    unsafe { fiber::run(main) }.unwrap();
}

#[test]
fn of_several_finished_children_and_tasks_each_select_takes_one() {
    in_loop(|| {
        let [mut a, mut b] = [1, 2].map(|n| fiber::spawn_now(move || n).ok());
        let (task, handle) = Task::with_handle(|| 3);
        task.run();
        let mut c = Some(handle);
        let mut next = || {
            let select = Select::new().join(&mut a, Result::unwrap).join(&mut b, Result::unwrap);
            select.join_task(&mut c, Result::unwrap).wait()
        };
        let mut results = [(); 3].map(|()| next().unwrap());
        results.sort_unstable();
        assert_eq!((results, next()), ([1, 2, 3], Err(WaitError::Deadlock)));
    });
}

#[test]
fn arms_that_are_always_ready_share_the_turns_whatever_else_the_loop_selects() {
    in_loop(|| {
        let (ready, mut wins) = (closed(), [[0; 2]; 2]);
        for turn in 0..2000 {
            let winner = Select::new().recv(&ready, |_| 0).recv(&ready, |_| 1).wait().unwrap();
            wins[turn % 2][winner] += 1;
        }
        assert!(wins.as_flattened().iter().all(|&wins| wins > 400), "{wins:?}");
    });
}

#[test]
fn an_arm_that_is_always_ready_does_not_keep_the_other_arms_from_becoming_ready() {
    in_loop(|| {
        let (ready, mut child) = (closed(), fiber::spawn(|| fiber::yield_now().unwrap()).ok());
        for _ in 0..1000 {
            Select::new().recv(&ready, drop).join(&mut child, Result::unwrap).wait().unwrap();
        }
        assert!(child.is_none());
    });
}

#[test]
fn the_earliest_deadline_ends_the_wait_and_not_early() {
    in_loop(|| {
        let soon = Instant::now() + MOMENT;
        let select = Select::new().deadline(soon + Duration::from_secs(3600), || "late");
        assert_eq!(select.deadline(soon, || "soon").wait_timeout(Duration::MAX), Ok("soon"));
        assert!(Instant::now() >= soon);
    });
}

#[test]
fn a_select_that_waits_for_another_thread_is_no_deadlock_and_misses_no_wake() {
    in_loop(|| {
        let (_sender, silent) = fiber::channel::<u32>(0);
        let (tasks, queued) = std::sync::mpsc::channel::<Task>();
        let helper = thread::spawn(|| queued.into_iter().map(Task::run).count());
        for n in 0..2000 {
            let (task, handle) = Task::with_handle(move || n);
            tasks.send(task).unwrap();
            let select = Select::new().recv(&silent, Result::unwrap);
            assert_eq!(select.join_task(&mut Some(handle), Result::unwrap).wait(), Ok(n));
        }
        drop(tasks);
        assert_eq!(helper.join().unwrap(), 2000);
    });
}

#[test]
fn a_future_that_was_woken_but_not_chosen_keeps_its_output() {
    in_loop(|| {
        let queue = std::rc::Rc::new(FifoQueue::unbounded());
        let ((sender, receiver), pushed) = (fiber::channel(0), queue.clone());
        fiber::spawn(move || pushed.push(1).map(|_| sender.try_send(2).unwrap())).unwrap();
        let mut pop = queue.pop_async();
        let select = Select::new().future(&mut pop, Result::unwrap);
        assert_eq!(select.recv(&receiver, Result::unwrap).wait(), Ok(2));
        assert_eq!(Select::new().future(&mut pop, Result::unwrap).wait(), Ok(1));
    });
}

#[test]
fn an_arm_that_a_future_makes_ready_is_noticed() {
    in_loop(|| {
        let (sender, receiver) = fiber::channel(1);
        for _ in 0..20 {
            let mut sends =
                poll_fn(|_| sender.try_send(7).map_or(Poll::Ready(0), |()| Poll::Pending));
            let select = Select::new().recv(&receiver, Result::unwrap);
            assert_eq!(select.future(&mut sends, |n| n).wait(), Ok(7));
        }
    });
}

#[test]
fn a_wake_that_arrives_while_a_future_sleeps_in_its_poll_is_kept() {
    in_loop(|| {
        let mut polls = 0;
        let mut sleepy = poll_fn(|cx| {
            polls += 1;
            cx.waker().wake_by_ref();
            fiber::sleep(MOMENT).unwrap();
            if polls == 2 { Poll::Ready(7) } else { Poll::Pending }
        });
        let mut never = pending();
        assert_eq!(
            Select::new().future(&mut sleepy, |n| n).future(&mut never, |n| n).wait(),
            Ok(7)
        );
    });
}

#[test]
fn random_selects_cancels_and_timeouts_deliver_every_item_exactly_once() {
    for seed in 0..200 {
        in_loop(move || {
            let mut random = fastrand::Rng::with_seed(seed);
            let (senders, receivers): (Vec<_>, Vec<_>) = (0..3).map(fiber::channel).unzip();
            let trader = |first: u32| {
                let (senders, receivers) = (senders.clone(), receivers.clone());
                let mut random = random.fork();
                fiber::spawn_now(move || {
                    let (mut stock, mut held) = (first..first + 20, Vec::new());
                    for _ in 0..20 {
                        let mut item = stock.next();
                        let timeout = random.choice([Duration::ZERO, Duration::MAX]).unwrap();
                        let outcome = Select::new()
                            .send(&senders[random.usize(..3)], &mut item, |sent| sent.unwrap())
                            .recv(&receivers[random.usize(..3)], |item| held.push(item.unwrap()))
                            .wait_timeout(timeout);
                        assert!(outcome.is_ok() || item.is_some());
                        held.extend(item);
                    }
                    held
                })
            };
            let traders: Vec<_> = (0..160).step_by(20).map(trader).map(Result::unwrap).collect();
            for trader in &traders {
                (0..random.u8(..4)).try_for_each(|_| fiber::yield_now()).unwrap();
                trader.cancel();
            }
            let mut items: Vec<_> = traders.into_iter().flat_map(|it| it.join().unwrap()).collect();
            items.extend(receivers.iter().flat_map(|it| std::iter::from_fn(|| it.try_recv().ok())));
            items.sort_unstable();
            assert!(items.into_iter().eq(0..160), "seed {seed}");
        });
    }
}

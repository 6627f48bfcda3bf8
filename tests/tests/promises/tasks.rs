//! A task ends exactly once, and its handle says how.

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;

use shiftwork_scheduler::{JoinError, JoinHandle, Outcome, Reason, Task, current};
use shiftwork_tests::{Log, OnDrop, tests};

use crate::{discarded, fail};

/// A closure with `N` bytes and an alignment of `A`'s, which logs its run and its drop.
fn probe<A: Default + Send + 'static, const N: usize>(
    log: &Log<&'static str>,
) -> impl FnOnce() + Send + use<A, N> {
    let (ran, dropped) = (log.noting("ran"), log.clone());
    let state = (A::default(), [7_u8; N], OnDrop::new(move || dropped.note("dropped")));
    move || {
        let state = state;
        assert!((&raw const state.0).is_aligned() && state.1 == [7; N]);
        ran();
    }
}

fn ends_once<A: Default + Send + 'static, const N: usize>() {
    let log = Log::default();
    for wrap in [|task| task, |task: Task| task.on_finish(|_| ())] {
        let plain = || wrap(Task::new(probe::<A, N>(&log)));
        let joinable = || wrap(Task::with_handle(probe::<A, N>(&log)).0);
        for make in [&plain as &dyn Fn() -> Task, &joinable] {
            assert_eq!(make().run(), Outcome::Completed);
            assert_eq!(log.take(), ["ran", "dropped"]);
            assert_eq!(make().discard(Reason::Shed), Outcome::Discarded(Reason::Shed));
            assert_eq!(log.take(), ["dropped"]);
            drop(make());
            assert_eq!(log.take(), ["dropped"]);
        }
    }
}

struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

tests! {
    fn a_closure_of_any_size_and_alignment_ends_once() {
        #[derive(Default)]
        #[repr(align(32))]
        struct Wide;
        ends_once::<(), 0>();
        ends_once::<(), 8>();
        ends_once::<(), 9>();
        ends_once::<(), 200>();
        ends_once::<u128, 9>();
        ends_once::<(), 4096>();
        ends_once::<Wide, 0>();
    }

    fn a_closure_with_no_size_may_have_any_alignment() {
        let aligned: [u128; 0] = [];
        assert_eq!(Task::new(move || _ = std::hint::black_box(aligned)).run(), Outcome::Completed);
    }

    fn a_cancel_frees_the_closure_at_once_and_it_never_starts() {
        let log = Log::default();
        let (task, handle) = Task::with_handle(probe::<(), 0>(&log));
        assert!(handle.cancel() && !handle.cancel());
        assert_eq!(log.take(), ["dropped"]);
        assert_eq!(task.run(), Outcome::Cancelled);
        assert_eq!((handle.join(), log.take()), (Err(JoinError::Cancelled), vec![]));
    }

    fn a_cancel_that_races_with_the_run_is_true_only_if_it_won() {
        for _ in 0..500 {
            let (log, start) = (Log::default(), Barrier::new(2));
            let (task, handle) = Task::with_handle(probe::<(), 0>(&log));
            let cancelled = thread::scope(|s| {
                s.spawn(|| (start.wait(), task.run()));
                start.wait();
                handle.cancel()
            });
            assert_eq!(handle.join().is_err(), cancelled);
            assert_eq!(log.take(), ["ran", "dropped"][usize::from(cancelled)..]);
        }
    }

    fn dropping_a_handle_detaches_unless_it_was_told_to_cancel() {
        let (task, handle) = Task::with_handle(|| ());
        drop(handle);
        assert_eq!(task.run(), Outcome::Completed);
        let (task, handle) = Task::with_handle(|| ());
        drop(handle.cancel_on_drop());
        assert_eq!(task.run(), Outcome::Cancelled);
    }

    fn a_panic_reaches_the_handle_with_its_payload() {
        let (task, handle) = Task::with_handle(|| std::panic::resume_unwind(Box::new(17_u8)));
        assert!(matches!(task.run(), Outcome::Panicked(_)));
        let Err::<(), _>(JoinError::Panicked(panic)) = handle.join() else { panic!("no panic") };
        assert_eq!(panic.into_payload().downcast_ref(), Some(&17_u8));
    }

    fn run_and_discard_never_unwind_whatever_panics() {
        let bomb = || OnDrop::new(|| fail("a destructor"));
        let (task, handle) = Task::with_handle(bomb);
        drop(handle);
        assert_eq!(task.on_finish(|_| fail("a hook")).run(), Outcome::Completed);

        let throws = Task::new(move || std::panic::resume_unwind(Box::new(bomb())));
        assert!(matches!(throws.run(), Outcome::Panicked(_)));

        let (first, second) = (bomb(), bomb());
        assert_eq!(Task::new(|| drop(first)).discard(Reason::Shed), Outcome::Discarded(Reason::Shed));
        let (task, handle) = Task::with_handle(|| drop(second));
        task.discard(Reason::Shed);
        assert_eq!(discarded(handle), Reason::Shed);
    }

    fn hooks_run_innermost_first_and_before_the_handle_resolves() {
        let (log, (task, handle)) = (Log::default(), Task::with_handle(|| ()));
        let handle = Arc::new(handle);
        let hook = |name| {
            let (log, handle) = (log.clone(), Arc::clone(&handle));
            move |_: &Outcome| log.note((name, handle.is_finished()))
        };
        task.on_finish(hook("inner")).on_finish(hook("outer")).run();
        assert_eq!(log.take(), [("inner", false), ("outer", false)]);
        assert!(handle.is_finished());
    }

    fn a_hook_added_after_a_cancel_still_hears_of_it() {
        let (log, (task, handle)) = (Log::default(), Task::with_handle(|| ()));
        handle.cancel();
        let noted = log.clone();
        drop(task.on_finish(move |outcome| noted.note(outcome.clone())));
        assert_eq!(log.take(), [Outcome::Cancelled]);
    }

    fn a_handle_is_a_future_that_wakes_its_latest_waker() {
        let (task, handle) = Task::with_handle(|| 42);
        let mut handle = pin!(handle);
        let wakes = [0, 0].map(|count| Arc::new(Wakes(AtomicUsize::new(count))));
        for waker in wakes.clone().map(Waker::from) {
            assert!(handle.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        }
        task.run();
        assert_eq!(wakes.map(|wakes| wakes.0.load(SeqCst)), [0, 1]);
        assert_eq!(handle.poll(&mut Context::from_waker(Waker::noop())), Poll::Ready(Ok(42)));
    }

    fn a_timed_join_gives_the_handle_back_or_the_result() {
        let (task, handle) = Task::with_handle(|| 42);
        let handle = handle.join_timeout(Duration::ZERO).unwrap_err();
        let handle = handle.join_timeout(Duration::from_millis(1)).unwrap_err();
        thread::spawn(|| task.run());
        assert_eq!(handle.join_timeout(Duration::MAX).unwrap(), Ok(42));
    }

    fn a_task_that_joins_itself_is_told_so() {
        let (log, (send, own)) = (Log::default(), std::sync::mpsc::channel::<JoinHandle<()>>());
        let noted = log.clone();
        let (task, handle) = Task::with_handle(move || noted.note(own.recv().unwrap().join()));
        send.send(handle).unwrap();
        task.run();
        assert_eq!(log.take(), [Err(JoinError::Deadlock)]);
    }

    fn nothing_is_cancelled_or_shutting_down_outside_a_task() {
        let (task, handle) = Task::with_handle(current::is_cancelled);
        task.run();
        handle.cancel();
        assert!(!current::is_cancelled() && !current::is_shutting_down());
        assert_eq!(handle.join(), Ok(false));
    }
}

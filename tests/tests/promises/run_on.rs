//! Timers whose tasks run on another executor.

use std::task::{Context, Waker};
use std::time::Duration;

use futures::channel::oneshot;
use shiftwork_adaptor::ManualExecutor;
use shiftwork_pool::prelude::*;
use shiftwork_pool::{JoinError, Reason, ScheduledPool};
use shiftwork_tests::{HOUR, Log, on_drop, tests, thread_pool};

use crate::timers::manual;
use crate::{discarded, ends};

tests! {
    fn the_task_reaches_the_other_executor_at_its_time_even_if_that_is_moved() {
        let ((clock, timers), other) = (manual(ScheduledPool::builder()), ManualExecutor::new());
        let later = timers.after(HOUR).run_on(other.handle());
        let [first, moved] = [1, 2].map(|n| later.spawn(move || n).unwrap());
        assert!(timers.reschedule(&moved, 2 * HOUR));
        timers.wait_idle();
        assert_eq!(other.run_all(), 0);
        for (timer, n) in [(first, 1), (moved, 2)] {
            clock.advance(HOUR);
            timers.wait_idle();
            assert!(!timer.is_finished() && !timers.reschedule(&timer, HOUR));
            assert_eq!((other.run_all(), timer.join()), (1, Ok(n)));
        }
    }

    fn a_cancel_frees_the_closure_and_its_place_wherever_it_waits() {
        let (clock, timers) = manual(ScheduledPool::builder().bounded(1, Duration::ZERO));
        let (other, log) = (ManualExecutor::new(), Log::default());
        let later = timers.after(HOUR).run_on(other.handle());
        let pending = later.spawn(on_drop(log.noting("pending"))).unwrap();
        assert!(pending.cancel());
        let handed_over = later.spawn(on_drop(log.noting("handed over"))).unwrap();
        clock.advance(HOUR);
        timers.wait_idle();
        assert!(handed_over.cancel());
        assert_eq!(log.take(), ["pending", "handed over"]);
        assert_eq!(pending.join(), Err(JoinError::Cancelled));
        assert_eq!((ends(timers.stats()), ends(other.stats())), ([1, 0, 1, 0], [0, 0, 1, 0]));
    }

    fn the_handle_hears_of_a_refusal_by_the_other_executor_and_of_a_shutdown() {
        let ((clock, timers), closed) = (manual(ScheduledPool::builder()), thread_pool(1).handle());
        let [refused, pending] =
            [1, 2].map(|n| timers.after(n * HOUR).run_on(closed.clone()).spawn(|| ()).unwrap());
        clock.advance(HOUR);
        assert_eq!(discarded(refused), Reason::Closed);
        timers.shutdown();
        assert_eq!(discarded(pending), Reason::Shutdown);
    }

    fn full_timers_give_the_task_back_or_let_it_await_room() {
        let (clock, timers) = manual(ScheduledPool::builder().bounded(1, HOUR));
        let (other, log) = (ManualExecutor::new(), Log::default());
        let later = timers.after(HOUR).run_on(other.handle());
        let first = later.spawn(|| ()).unwrap();
        later.try_execute(log.noting("refused")).unwrap_err().into_inner().run();
        assert_eq!(log.take(), ["refused"]);

        let mut submit = Box::pin(later.spawn_async(|| 42));
        assert!(submit.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        first.cancel();
        let second = futures::executor::block_on(submit).unwrap();
        clock.advance(HOUR);
        timers.wait_idle();
        assert_eq!((other.run_all(), second.join()), (1, Ok(42)));
    }

    fn the_wakes_of_a_future_go_straight_to_the_other_executor() {
        let ((clock, timers), other) = (manual(ScheduledPool::builder()), ManualExecutor::new());
        let (reply, replied) = oneshot::channel();
        let future = timers.after(HOUR).run_on(other.handle()).spawn_future(replied).unwrap();
        clock.advance(HOUR);
        drop(timers);
        assert_eq!(other.run_all(), 1);
        reply.send(42).unwrap();
        assert_eq!((other.run_all(), future.join()), (1, Ok(Ok(42))));
    }
}

//! The table in the documentation of `Cause`.

use shiftwork_pool::ThreadPool;
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{Cause, Reason, Scheduler, StealQueue, Task};
use shiftwork_tests::{
    Background, Gate, Kind, Log, eventually, every_executor, tests, thread_pool,
};

const CAUSES: [Cause; 3] = [Cause::Forwarded, Cause::Resumed, Cause::Yielded];

fn every_cause_passes_a_bound(kind: Kind) {
    let (executor, log) = (kind.bounded(1), Log::default());
    let gate = Gate::holding(&executor, 1);
    executor.execute(|| ()).unwrap();
    for cause in CAUSES {
        assert_eq!(executor.try_execute(|| ()).unwrap_err().reason(), Reason::Full);
        executor.resubmit(Task::new(log.noting(cause)), cause).unwrap();
    }
    drop(gate);
    executor.wait_idle();
    assert_eq!(log.take(), CAUSES);
}
every_executor!(guarded every_cause_passes_a_bound);

fn only_continuations_pass_a_graceful_shutdown(kind: Kind) {
    let (executor, log) = (kind.unbounded(), Log::default());
    let resubmit = |cause| {
        executor.resubmit(Task::new(log.noting(cause)), cause).map_err(|refused| refused.reason())
    };
    let (gate, owner) = (Gate::holding(&executor, 1), executor.clone());
    let shutdown = Background::start(move || owner.shutdown());
    eventually("the shutdown begins", || executor.execute(|| ()).is_err());
    assert_eq!(CAUSES.map(resubmit), [Err(Reason::Closed), Ok(()), Ok(())]);

    drop(gate);
    shutdown.result("the shutdown ends");
    assert_eq!(log.take(), [Cause::Resumed, Cause::Yielded]);
    assert_eq!(CAUSES.map(resubmit), [Err(Reason::Closed); 3]);
}
every_executor!(guarded only_continuations_pass_a_graceful_shutdown);

tests! {
    fn resumed_work_that_races_with_a_graceful_shutdown_passes() {
        for _ in 0..200 {
            let pool = ThreadPool::builder().workers(1).build().unwrap();
            let (gate, handle) = (Gate::holding(&pool, 1), pool.handle());
            let shutdown = Background::start(move || pool.shutdown());
            while handle.execute(|| ()).is_ok() {
                (0..50).for_each(|_| handle.resubmit(Task::new(|| ()), Cause::Resumed).unwrap());
            }
            drop(gate);
            shutdown.result("the shutdown ends");
        }
    }

    fn a_borrowed_worker_runs_its_children_ahead_of_a_backlog() {
        let builder = Scheduler::builder(StealQueue::<Task>::new()).workers(1);
        let executor = builder.build_hosted(thread_pool(1)).unwrap();
        let (log, handle) = (Log::default(), executor.handle());
        let child = log.noting("child");
        executor.execute(move || handle.execute(child).unwrap()).unwrap();
        (0..1000).for_each(|_| executor.execute(|| ()).unwrap());
        assert_eq!(executor.run_queued(100), 100);
        let early = log.take();
        executor.run_queued(usize::MAX);
        assert_eq!(early, ["child"]);
    }

    fn only_resumed_work_goes_ahead_of_what_its_worker_has_queued() {
        for (cause, goes_behind) in CAUSES.into_iter().zip([true, false, true]) {
            let (pool, log) = (ThreadPool::builder().workers(1).build().unwrap(), Log::default());
            let (handle, other, again) = (pool.handle(), log.noting("other"), log.noting("again"));
            let parent = move || {
                handle.execute(other).unwrap();
                handle.resubmit(Task::new(again), cause).unwrap();
            };
            pool.execute(parent).unwrap();
            pool.wait_idle();
            let expected = if goes_behind { ["other", "again"] } else { ["again", "other"] };
            assert_eq!(log.take(), expected, "{cause:?}");
        }
    }
}

//! `join`: who runs a fork, when, and what a panic leaves behind.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use shiftwork_pool::prelude::*;
use shiftwork_pool::{Panic, ThreadPool, ThreadPoolHandle};
use shiftwork_tests::{Background, Gate, Latch, OnDrop, tests, thread_pool, until};

use crate::{ends, fail};

/// Deep enough that most joins are plain calls.
const DEPTH: u32 = if cfg!(miri) { 8 } else { 14 };

/// Counts the leaves of a tree, whose levels take turns among `pools`.
fn leaves(pools: &[&ThreadPoolHandle], depth: u32) -> u64 {
    if depth == 0 {
        return 1;
    }
    let half = || leaves(pools, depth - 1);
    let (a, b) = pools[depth as usize % pools.len()].join(half, half);
    a + b
}

/// A join whose second closure is sure to be stolen. The first begins when the second has.
fn join_stolen<A: Send, B: Send>(
    pool: &ThreadPoolHandle,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    let both = Barrier::new(2);
    pool.join(|| (both.wait(), a()).1, || (both.wait(), b()).1)
}

/// Calls `innermost` under `depth` joins, each with a fork on offer.
fn nest(pool: &ThreadPoolHandle, depth: u32, innermost: &(dyn Fn() + Sync)) {
    match depth {
        0 => innermost(),
        _ => _ = pool.join(|| nest(pool, depth - 1, innermost), || ()),
    }
}

tests! {
    fn a_join_finishes_from_anywhere_and_is_neither_bounded_nor_counted() {
        let pool = ThreadPool::builder().workers(2).bounded(1, Duration::ZERO).build().unwrap();
        let (other, handle) = (thread_pool(2), pool.handle());
        assert_eq!(leaves(&[&pool], DEPTH), 1 << DEPTH);
        assert_eq!(leaves(&[&pool, &other], DEPTH), 1 << DEPTH);
        assert_eq!(pool.spawn(move || leaves(&[&handle], DEPTH)).unwrap().join(), Ok(1 << DEPTH));

        let busy = Gate::holding(&pool, 2);
        pool.execute(|| ()).unwrap();
        assert_eq!(leaves(&[&pool], DEPTH), 1 << DEPTH);
        drop(busy);
        pool.shutdown();
        assert_eq!((ends(pool.stats()), pool.stats().refused), ([4, 0, 0, 0], 0));
        let handle = pool.handle();
        drop(pool);
        assert_eq!(leaves(&[&handle], DEPTH), 1 << DEPTH);
    }

    fn the_caller_runs_the_first_closure_and_a_sleeping_worker_the_second() {
        let (pool, me) = (thread_pool(1), || thread::current().id());
        for _ in 0..20 {
            pool.wait_idle();
            let (a, b) = join_stolen(&pool, me, me);
            assert!(a == me() && b != me());
        }
    }

    fn every_idle_worker_gets_a_leaf() {
        fn meet(pool: &ThreadPoolHandle, all: &Barrier, depth: u32) -> usize {
            if depth == 0 {
                return all.wait().is_leader().into();
            }
            let (a, b) = pool.join(|| meet(pool, all, depth - 1), || meet(pool, all, depth - 1));
            a + b
        }
        let pool = thread_pool(15);
        for _ in 0..if cfg!(miri) { 1 } else { 50 } {
            pool.wait_idle();
            assert_eq!(meet(&pool, &Barrier::new(16), 4), 1);
        }
    }

    fn a_worker_that_becomes_idle_steals_at_any_depth_while_the_owner_is_blocked() {
        let pool = thread_pool(1);
        for depth in [0, 3, 100] {
            let busy = std::sync::Mutex::new(Some(Gate::holding(&pool, 1)));
            let (stolen, runs) = (AtomicBool::new(false), AtomicUsize::new(0));
            nest(&pool, depth, &|| {
                let a = || (drop(busy.lock().unwrap().take()), until(|| stolen.load(SeqCst)));
                pool.join(a, || (runs.fetch_add(1, SeqCst), stolen.store(true, SeqCst)));
            });
            assert_eq!(runs.into_inner(), 1);
        }
    }

    fn a_thread_that_had_stopped_offering_forks_starts_again_when_one_is_stolen() {
        let pool = thread_pool(1);
        let busy = std::sync::Mutex::new(Some(Gate::holding(&pool, 1)));
        let (stolen, runs) = (AtomicBool::new(false), AtomicUsize::new(0));
        let body = || {
            leaves(&[&pool], DEPTH);
            nest(&pool, 5, &|| {
                drop(busy.lock().unwrap().take());
                until(|| stolen.load(SeqCst));
                join_stolen(&pool, || (), || runs.fetch_add(1, SeqCst));
            });
        };
        pool.join(body, || stolen.store(true, SeqCst));
        assert_eq!(runs.into_inner(), 1);
    }

    fn a_sleeping_owner_wakes_to_run_what_its_thief_forks() {
        let (pool, latch, me) = (thread_pool(1), Latch::default(), || thread::current().id());
        let block = latch.blocker();
        let owner = Background::until_blocked(move || {
            join_stolen(&pool, me, || (block(), join_stolen(&pool, || (), me)).1.1)
        });
        latch.wait_until_reached();
        drop(latch);
        let (owner, helper) = owner.result("the owner runs the inner fork");
        assert_eq!(owner, helper);
    }

    fn a_fork_that_the_only_worker_waits_for_may_join_a_task_and_shut_the_pool_down() {
        let pool = thread_pool(1);
        let on_caller = || {
            let joined = pool.spawn(|| 7).unwrap().join();
            pool.shutdown();
            joined
        };
        let (_, (_, joined)) = join_stolen(&pool, || (), || join_stolen(&pool, || (), on_caller));
        assert_eq!(joined, Ok(7));
        pool.shutdown();
        assert_eq!(ends(pool.stats()), [1, 0, 0, 0]);
    }

    fn a_waiting_worker_runs_no_task_and_no_fork_of_another_computation() {
        let (pool, latch) = (thread_pool(2), Latch::default());
        let (handle, block) = (pool.handle(), latch.blocker());
        let waiting = pool.spawn(move || join_stolen(&handle, || (), block)).unwrap();
        latch.wait_until_reached();
        let (task, handle) = (pool.spawn(|| ()).unwrap(), pool.handle());
        let (ran, has_run) = mpsc::channel();
        let own_latch = Latch::default();
        let block = own_latch.blocker();
        let other = Background::until_blocked(move || handle.join(block, move || ran.send(())));
        assert!(has_run.try_recv().is_err() && !task.is_finished());
        drop((own_latch, latch));
        assert_eq!((other.result("it ends").1, waiting.join()), (Ok(()), Ok(((), ()))));
    }

    fn an_owner_that_comes_to_wait_leaves_an_older_offer_of_another_computation() {
        let (pool, latches) = (thread_pool(1), [(); 3].map(|()| Latch::default()));
        let [a, b, other_a] = latches.each_ref().map(Latch::blocker);
        let [before_wait, thief, other_owner] = latches;
        let (first, second, (ran, has_run)) = (pool.handle(), pool.handle(), mpsc::channel());
        let (go, may_go) = mpsc::channel();
        let owner = Background::start(move || join_stolen(&first, move || (a(), go.send(())), b));
        thief.wait_until_reached();
        let other = Background::start(move || second.join(other_a, move || ran.send(())));
        other_owner.wait_until_reached();
        drop(before_wait);
        may_go.recv().unwrap();
        assert!(has_run.recv_timeout(Duration::from_millis(20)).is_err());
        drop((thief, other_owner));
        assert_eq!((owner.result("it ends").0.1, other.result("it ends").1), (Ok(()), Ok(())));
    }

    fn a_panic_is_raised_only_when_the_stolen_side_has_ended() {
        let (pool, latch) = (thread_pool(1), Latch::default());
        let block = latch.blocker();
        let owner =
            Background::until_blocked(move || Panic::catch(|| join_stolen(&pool, || fail("a"), block)));
        latch.wait_until_reached();
        assert!(!owner.has_returned());
        drop(latch);
        assert_eq!(owner.result("the panic is raised").unwrap_err().message(), Some("a"));
    }

    fn a_stolen_panic_reaches_the_owner_unless_that_has_its_own() {
        let pool = thread_pool(1);
        let raised = |a: fn()| Panic::catch(|| join_stolen(&pool, a, || fail("b"))).unwrap_err();
        assert_eq!(raised(|| ()).message(), Some("b"));
        assert_eq!(raised(|| fail("a")).message(), Some("a"));
        assert_eq!(pool.stats().panicked, 0);
    }

    fn the_panic_of_the_first_closure_is_raised_whether_or_not_the_second_was_offered() {
        let pool = thread_pool(1);
        let _busy = Gate::holding(&pool, 1);
        let raises_first = || {
            let raised = Panic::catch(|| pool.join(|| fail("a"), || fail("b")));
            assert_eq!(raised.unwrap_err().message(), Some("a"));
        };
        raises_first();
        // Many forks have been taken back, and several are on offer.
        pool.join(|| (leaves(&[&pool], DEPTH), nest(&pool, 5, &raises_first)), || ());
    }

    fn panics_at_any_depth_skip_no_closure_and_leak_nothing() {
        /// Each closure, result and payload holds a clone of `live`.
        fn walk(pool: &ThreadPoolHandle, node: u32, odds: u32, live: Arc<AtomicUsize>) -> Arc<AtomicUsize> {
            if node < 1 << DEPTH {
                let (left, right) = (Arc::clone(&live), Arc::clone(&live));
                pool.join(|| walk(pool, 2 * node, odds, left), || walk(pool, 2 * node + 1, odds, right));
            } else {
                live.fetch_add(1, SeqCst);
            }
            if node.is_multiple_of(odds) {
                std::panic::resume_unwind(Box::new(live));
            }
            live
        }
        let pool = thread_pool(2);
        for odds in [3, 64, 255] {
            let live = Arc::new(AtomicUsize::new(0));
            assert!(Panic::catch(|| walk(&pool, 1, odds, Arc::clone(&live))).is_err());
            assert_eq!((live.load(SeqCst), Arc::strong_count(&live)), (1 << DEPTH, 1));
        }
        assert_eq!(join_stolen(&pool, || 1, || 2), (1, 2));
    }

    fn a_result_whose_destructor_panics_does_not_replace_the_first_panic() {
        let pool = thread_pool(1);
        let join = || drop(join_stolen(&pool, || fail("a"), || OnDrop::new(|| fail("drop"))));
        assert_eq!(Panic::catch(join).unwrap_err().message(), Some("a"));
    }

    fn a_shutdown_still_helps_its_own_tasks_but_no_new_join_from_outside() {
        let (pool, gate) = (thread_pool(2), Gate::shut());
        let (handle, outside, wait) = (pool.handle(), pool.handle(), gate.waiter());
        let task = pool.spawn(move || (wait(), join_stolen(&handle, || 1, || 2)).1).unwrap();
        let shutdown = Background::start(move || pool.shutdown());
        until(|| outside.is_closed());
        let (ran, has_run) = mpsc::channel();
        let a = move || has_run.recv_timeout(Duration::from_millis(20)).is_ok();
        assert!(!outside.join(a, move || ran.send(())).0);
        drop(gate);
        assert_eq!(task.join(), Ok((1, 2)));
        shutdown.result("the shutdown ends");
    }

    fn the_pool_falls_idle_after_a_join() {
        let pool = thread_pool(4);
        leaves(&[&pool], DEPTH);
        assert!(pool.wait_idle_timeout(shiftwork_tests::PATIENCE / 3));
    }
}

#[cfg(all(unix, not(miri)))]
mod in_fibers {
    use shiftwork_fiber as fiber;
    use shiftwork_pool::current;
    use shiftwork_tests::fiber_thread;

    use super::*;

    /// Yields in both closures of every join that stays in a fiber.
    fn yielding_leaves(pool: &ThreadPoolHandle, depth: u32) -> u64 {
        assert_eq!(fiber::yield_now().is_ok(), current::is_fiber());
        if depth == 0 {
            return 1;
        }
        let half = || yielding_leaves(pool, depth - 1);
        let (a, b) = pool.join(half, half);
        a + b
    }

    /// Runs fibers whose joins interleave, and end in another order than they began.
    #[allow(unsafe_code)]
    fn interleave(pool: &ThreadPoolHandle) -> Vec<u64> {
        let pool = pool.clone();
        let main = move || {
            let spawn = |depth| {
                let pool = pool.clone();
                fiber::spawn(move || yielding_leaves(&pool, depth)).unwrap()
            };
            [2, 8, 5, 7].map(spawn).map(|fiber| fiber.join().unwrap()).to_vec()
        };
        // SAFETY: no fiber suspends inside a scoped thread-local.
        unsafe { fiber::run(main) }.unwrap()
    }

    tests! {
        fn fibers_may_suspend_in_either_closure_even_inside_a_join_of_their_thread() {
            let (pool, expected) = (thread_pool(2), vec![4, 256, 32, 128]);
            for is_busy in [true, false] {
                let _busy = is_busy.then(|| Gate::holding(&pool, 2));
                assert_eq!(interleave(&pool), expected);
                assert_eq!(leaves(&[&pool], DEPTH), 1 << DEPTH);
                let both = pool.join(|| interleave(&pool), || interleave(&pool));
                assert_eq!(both, (expected.clone(), expected.clone()));
            }
        }

        fn a_fiber_that_waits_for_a_stolen_fork_lets_the_others_run() {
            let (pool, fibers, latch) = (thread_pool(1), fiber_thread(), Latch::default());
            let (handle, block) = (pool.handle(), latch.blocker());
            let waiting = fibers.spawn(move || join_stolen(&handle, || 1, || (block(), 2).1)).unwrap();
            latch.wait_until_reached();
            fibers.execute(|| drop(latch)).unwrap();
            assert_eq!(waiting.join(), Ok((1, 2)));
        }

        fn a_cancelled_fiber_still_waits_for_its_stolen_fork() {
            let (pool, latch) = (thread_pool(1), Latch::default());
            let block = latch.blocker();
            let join = move || join_stolen(&pool, || fiber::Fiber::current().unwrap().cancel(), || (block(), 2).1).1;
            let (tell, told) = mpsc::channel();
            #[allow(unsafe_code)]
            // SAFETY: no fiber suspends inside a scoped thread-local.
            let thread = Background::until_blocked(move || unsafe { fiber::run(move || tell.send(join())) }.is_ok());
            latch.wait_until_reached();
            assert!(told.try_recv().is_err());
            drop(latch);
            thread.result("the fiber ends");
            assert_eq!(told.recv(), Ok(2));
        }
    }
}

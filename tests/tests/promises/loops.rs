//! Parallel loops.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use shiftwork_pool::Panic;
use shiftwork_tests::{Gate, tests, thread_pool, until};

use crate::fail;

const MANY: usize = if cfg!(miri) { 300 } else { 100_000 };

tests! {
    fn every_item_is_visited_once_on_an_idle_a_busy_and_a_closed_pool() {
        let (idle, busy, closed) = (thread_pool(3), thread_pool(1), thread_pool(1));
        let _gate = Gate::holding(&busy, 1);
        closed.shutdown();
        for pool in [&idle, &busy, &closed] {
            for length in [0, 1, 2, 3, 17, MANY] {
                let mut visits: Vec<_> = (0..length).map(|_| AtomicUsize::new(0)).collect();
                pool.for_each(5..length + 5, |index| _ = visits[index - 5].fetch_add(1, SeqCst));
                pool.for_each_mut(&mut visits, |visits| *visits.get_mut() += 10);
                assert!(visits.iter().all(|visits| visits.load(SeqCst) == 11));
            }
        }
    }

    fn a_range_may_be_backwards_or_end_at_the_largest_index() {
        let (pool, top) = (thread_pool(1), usize::MAX);
        assert_eq!(pool.map_reduce(top..top - 1, |index| index, usize::max), None);
        assert_eq!(pool.map_reduce(top - 100..top, |index| index, usize::max), Some(top - 1));
    }

    fn results_are_reduced_in_order_in_nested_loops_too() {
        let pool = thread_pool(3);
        let concat = |mut a: Vec<usize>, b| (a.extend(b), a).1;
        let row = |row| pool.map_reduce(row * 100..(row + 1) * 100, |n| vec![n], concat).unwrap();
        assert_eq!(pool.map_reduce(0..MANY / 100, row, concat), Some(Vec::from_iter(0..MANY)));
    }

    fn long_items_all_run_at_once_if_there_are_workers_for_them() {
        let (pool, leaders) = (thread_pool(6), AtomicUsize::new(0));
        for round in 1..=if cfg!(miri) { 2 } else { 200 } {
            let all = Barrier::new(7);
            pool.for_each(0..7, |_| _ = all.wait().is_leader().then(|| leaders.fetch_add(1, SeqCst)));
            assert_eq!(leaders.load(SeqCst), round);
            pool.wait_idle();
        }
    }

    fn one_long_item_holds_up_few_of_the_others() {
        let pool = thread_pool(1);
        let done = AtomicUsize::new(0);
        pool.for_each(0..MANY, |index| match index {
            0 => until(|| done.load(SeqCst) == MANY - 1),
            _ => _ = done.fetch_add(1, SeqCst),
        });
        assert_eq!(done.into_inner(), MANY - 1);
    }

    fn a_loop_that_was_short_is_shared_again_once_it_turns_out_long() {
        let (pool, both) = (thread_pool(1), Barrier::new(2));
        let run = |is_long: bool| {
            let met = AtomicUsize::new(0);
            pool.for_each(0..3, |index| match (is_long, index) {
                (false, _) => {}
                (true, 0) => std::thread::sleep(std::time::Duration::from_millis(1)),
                (true, _) => _ = (both.wait(), met.fetch_add(1, SeqCst)),
            });
            met.into_inner()
        };
        let busy = Gate::holding(&pool, 1);
        assert_eq!([false; 10].map(run), [0; 10]);
        drop(busy);
        pool.wait_idle();
        assert_eq!(run(true), 2);
    }

    fn an_error_stops_the_loop_and_the_lowest_is_returned() {
        let (pool, calls) = (thread_pool(1), AtomicUsize::new(0));
        let busy = Gate::holding(&pool, 1);
        let body = |index| (calls.fetch_add(1, SeqCst), if index < 70 { Ok(()) } else { Err(index) }).1;
        assert_eq!((pool.try_for_each(0..MANY, body), calls.load(SeqCst)), (Err(70), 71));
        drop(busy);
        let both = Barrier::new(2);
        assert_eq!(pool.try_for_each_mut(&mut [3, 4], |item| (both.wait(), Err(*item)).1), Err(3));
    }

    fn an_error_or_a_panic_on_a_worker_stops_an_endless_loop() {
        let (pool, caller) = (thread_pool(1), std::thread::current().id());
        let on_worker = || std::thread::current().id() != caller;
        assert_eq!(pool.try_for_each(0..usize::MAX, |_| if on_worker() { Err(7) } else { Ok(()) }), Err(7));
        let has_failed = AtomicBool::new(false);
        let body = |_| if on_worker() && !has_failed.swap(true, SeqCst) { fail("worker") };
        assert_eq!(Panic::catch(|| pool.for_each(0..usize::MAX, body)).unwrap_err().message(), Some("worker"));
    }
}

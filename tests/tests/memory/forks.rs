//! Forks, scopes and maps take memory by depth or by window, and never by number.

use shiftwork_pool::prelude::*;
use shiftwork_pool::{Executor, ThreadPoolHandle};
use shiftwork_tests::{Gate, Kind, alone, every_executor, thread_pool};

use crate::HEAP;

fn by_joins(pool: &ThreadPoolHandle, n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = pool.join(|| by_joins(pool, n - 1), || by_joins(pool, n - 2));
    a + b
}

fn by_scopes(executor: &dyn Executor, n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    executor.scope(|s| {
        let first = s.spawn(|| by_scopes(executor, n - 1));
        by_scopes(executor, n - 2) + first.join().unwrap()
    })
}

/// Far less than the stubs of the 29,000 scopes of fib(22).
const LIMIT: usize = 1 << 20;

#[test]
fn joins_and_loops_allocate_nothing() {
    alone(|| {
        let pool = thread_pool(2);
        let compute =
            || (by_joins(&pool, 30), pool.map_reduce(0..100_000, |n| n as u64, |a, b| a + b));
        let meter = HEAP.meter();
        assert_eq!(compute(), (832_040, Some(4_999_950_000)));
        // A thread may allocate the first time that it sleeps. There are hundreds of offers.
        assert!(meter.allocations() < 20, "{} allocations", meter.allocations());
    });
}

#[test]
fn a_scope_for_each_fork_takes_little_on_a_pool_that_is_free() {
    alone(|| {
        let pool = thread_pool(2);
        let (handle, meter) = (pool.handle(), HEAP.meter());
        assert_eq!(by_scopes(&pool, 24), 46_368);
        assert_eq!(pool.spawn(move || by_scopes(&handle, 24)).unwrap().join(), Ok(46_368));
        assert!(meter.peak() < LIMIT, "{} bytes", meter.peak());
    });
}

fn scopes_and_their_maps_leave_nothing_in_a_busy_executor(kind: Kind) {
    let owner = kind.unbounded();
    let (_busy, meter) = (Gate::holding(&owner, 1), HEAP.meter());
    assert_eq!(by_scopes(&owner, 22), 17_711);
    let mapped = owner
        .scope(|s| s.map(0..20_000, 8, |n| n).chain(s.map_unordered(0..20_000, 8, |n| n)).count());
    assert_eq!((mapped, owner.stats().queued), (40_000, 0));
    assert!(meter.peak() < LIMIT, "{} bytes", meter.peak());
}
every_executor!(alone scopes_and_their_maps_leave_nothing_in_a_busy_executor);

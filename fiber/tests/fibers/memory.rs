//! Heap memory stays in proportion to what is live.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

use shiftwork_fiber::{self as fiber, Builder, Fiber, Group, JoinError, Select, WaitError};

use crate::support::{PATIENCE, in_loop};

thread_local! {
    /// The bytes that this thread has allocated, less those that it has freed.
    static HELD: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size().cast_signed());
        // SAFETY: the caller makes the same promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size().cast_signed());
        // SAFETY: the caller makes the same promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// How many more bytes the calling thread holds after `work` than before.
fn growth(work: impl FnOnce()) -> isize {
    let before = HELD.get();
    work();
    HELD.get() - before
}

#[test]
fn fibers_cancelled_before_they_start_do_not_pile_up() {
    in_loop(|| {
        let (sender, receiver) = fiber::channel(usize::MAX);
        let grown = growth(|| {
            for n in 0..20_000 {
                if n % 1000 == 0 {
                    let sender = sender.clone();
                    fiber::spawn(move || sender.send(n)).unwrap();
                }
                let child = Builder::new().name("unwanted").spawn(|| ()).unwrap();
                assert!(child.cancel());
                assert_eq!(child.join(), Err(JoinError::Cancelled));
            }
        });
        assert!(grown < 100_000, "{grown} bytes");
        drop(sender);
        assert!(std::iter::from_fn(|| receiver.recv().ok()).eq((0..20_000).step_by(1000)));
    });
}

#[test]
fn removing_cancelled_fibers_wakes_their_joiners_and_spares_those_that_have_started() {
    in_loop(|| {
        let started = fiber::spawn_now(fiber::park).unwrap();
        let queued = fiber::spawn(|| ()).unwrap();
        let handle = queued.fiber();
        let joiner = fiber::spawn_now(move || queued.join()).unwrap();
        assert!(handle.cancel() && !started.cancel());
        (0..1000).for_each(|_| _ = fiber::spawn(|| ()).unwrap().cancel());
        assert_eq!(joiner.join().unwrap(), Err(JoinError::Cancelled));
        assert_eq!(started.join().unwrap(), Err(WaitError::Cancelled));
    });
}

#[test]
fn waits_that_end_early_leave_no_timer_or_waiter_behind() {
    in_loop(|| {
        // An earlier timer and waiter, so that no dead entry is ever the first.
        let (_sender, receiver) = fiber::channel::<()>(0);
        let first = receiver.clone();
        fiber::spawn_now(move || first.recv_timeout(PATIENCE)).unwrap();
        let grown = growth(|| {
            for _ in 0..20_000 {
                let receiver = receiver.clone();
                let child = fiber::spawn_now(move || receiver.recv_timeout(2 * PATIENCE)).unwrap();
                child.cancel();
                assert_eq!(child.join().unwrap(), Err(WaitError::Cancelled));
            }
        });
        assert!(grown < 100_000, "{grown} bytes");
    });
}

#[test]
fn a_channel_gives_back_the_memory_of_a_burst() {
    in_loop(|| {
        let (sender, receiver) = fiber::channel(usize::MAX);
        let peak = growth(|| (0..100_000u64).for_each(|n| sender.send(n).unwrap()));
        let freed = -growth(|| assert!((0..99_990).all(|n| receiver.recv() == Ok(n))));
        assert!(peak - freed < peak / 20, "{freed} of {peak} bytes were freed");
    });
}

#[test]
fn an_idle_loop_keeps_nothing_of_named_fibers_that_were_once_deadlocked() {
    in_loop(|| {
        let grown = growth(|| {
            let start = |_| Builder::new().name("parked").spawn_now(fiber::park).unwrap();
            let children: Vec<_> = (0..5000).map(start).collect();
            assert_eq!(fiber::park(), Err(WaitError::Deadlock));
            children.iter().for_each(|child| child.fiber().wake());
            children.into_iter().for_each(|child| child.join().unwrap().unwrap());
            // Each sleep lets the loop free a few of the stacks.
            (0..400).try_for_each(|_| fiber::sleep(Duration::ZERO)).unwrap();
        });
        assert!(grown < 150_000, "{grown} bytes");
    });
}

#[test]
fn a_burst_of_fibers_that_use_every_feature_leaves_under_a_twentieth_of_its_heap() {
    fiber::fiber_local!(static NUMBER: u8 = 7);
    const FIBERS: usize = 5000;
    in_loop(|| {
        let (before, group) = (HELD.get(), Group::<(), WaitError>::new());
        let (sender, receiver) = fiber::channel::<()>(0);
        let spawn = |_| {
            let receiver = receiver.clone();
            let body = move || {
                let _remote = NUMBER.with(|_| Fiber::current().map(|fiber| fiber.remote()));
                let mut never = std::future::pending();
                let select = Select::new().recv(&receiver, drop).future(&mut never, |()| ());
                fiber::shield_timeout(PATIENCE, || select.wait())
            };
            group.spawn(body).unwrap();
        };
        (0..FIBERS).for_each(spawn);
        fiber::yield_now().unwrap();
        let peak = HELD.get() - before;
        drop(sender);
        group.join().unwrap();
        // Each sleep lets the loop free a few of the stacks.
        (0..FIBERS / 16).try_for_each(|_| fiber::sleep(Duration::ZERO)).unwrap();
        let held = HELD.get() - before;
        assert!(held < peak / 20, "{held} of {peak} bytes");
    });
}

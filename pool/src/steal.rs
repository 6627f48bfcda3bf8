//! The queue of a [`ThreadPool`](crate::ThreadPool): a central line, and a deque for each worker.
//!
//! A worker keeps the tasks that it spawns in its own deque and takes the newest first, so a tree
//! of tasks is walked depth first and touches no shared cache line. With nothing there it takes a
//! batch from the central line, and failing that steals the oldest task of a peer. Every queued
//! task is always where a thief can get it, so a worker that blocks holds nothing up.
//!
//! Newest first would let an endless chain of children starve the rest. So now and then a worker
//! takes the head of the central line, and more rarely the oldest task of each deque in turn.
//!
//! An offer never fails. The pool refuses work before it gets here, and does not close or drain the
//! queue under a push from outside.

use std::cell::{Cell, OnceCell};
use std::time::{Duration, Instant};
use std::{iter, ptr};

use crossbeam_deque::{Injector, Steal, Stealer, Worker};
use shiftwork_scheduler::internal::sync::{
    AtomicBool, CachePadded, Mutex, Ordering, fence, fence_after_rmw,
};
use shiftwork_scheduler::internal::{EventCount, ParkHooks, deadline_after};
use shiftwork_scheduler::{PopError, Queue, Refused, Task, Ticket, Wait};

/// Past this a worker's tasks go to the central line, since a deque copies them all as it grows.
const DEQUE_LIMIT: usize = 1024;
/// The most tasks taken from the central line at once.
const BATCH: usize = 64;
/// How many tasks a worker takes between two turns for the others.
const FAIR_EVERY: u32 = 64;
/// The least time between two turns for buried tasks. Each breaks off a depth-first walk.
const UNBURY_EVERY: Duration = Duration::from_millis(1);

pub(crate) struct StealQueue {
    /// Unlike an address, never that of an earlier queue.
    id: Ticket,
    central: Injector<Task>,
    seats: Box<[CachePadded<Seat>]>,
    /// Relaxed: a sleeper that must see it is ordered by the lock in `notify_all`.
    closed: AtomicBool,
    work: EventCount,
}

struct Seat {
    stealer: Stealer<Task>,
    /// The other end, until its worker comes for it. The worker also holds this lock while it
    /// moves a batch, when those tasks are in neither place, so that a drain can wait for them.
    deque: Mutex<Option<Worker<Task>>>,
}

/// What a worker keeps to itself.
struct Local {
    queue: Ticket,
    seat: usize,
    deque: Worker<Task>,
    taken: Cell<u32>,
    /// The seat that was last stolen from.
    victim: Cell<usize>,
    unburied: Cell<Instant>,
    /// Whether the central line had more when this worker last took from it. If not, the worker has
    /// caught up with the submitters, and looking again at once would only take their cache lines.
    is_behind: Cell<bool>,
}

thread_local! {
    static OWNED: OnceCell<Local> = const { OnceCell::new() };
    /// A way to `OWNED` that needs no closure, into and out of which each task would be copied.
    static LOCAL: Cell<*const Local> = const { Cell::new(ptr::null()) };
}

impl Local {
    #[inline]
    fn is_fair_turn(&self) -> bool {
        self.taken.get().is_multiple_of(FAIR_EVERY)
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        LOCAL.set(ptr::null());
    }
}

/// `Steal::Retry` does not mean empty.
#[inline]
fn insist<T>(mut steal: impl FnMut() -> Steal<T>) -> Option<T> {
    loop {
        match steal() {
            Steal::Success(task) => return Some(task),
            Steal::Empty => return None,
            Steal::Retry => std::hint::spin_loop(),
        }
    }
}

impl StealQueue {
    pub(crate) fn new(workers: usize) -> Self {
        let seat = |_| {
            let deque = Worker::new_lifo();
            CachePadded::new(Seat { stealer: deque.stealer(), deque: Mutex::new(Some(deque)) })
        };
        Self {
            id: Ticket::unique(),
            central: Injector::new(),
            seats: (0..workers).map(seat).collect(),
            closed: AtomicBool::new(false),
            work: EventCount::latest_first(),
        }
    }

    /// The calling thread's own part, if it is one of this queue's workers. No caller keeps it.
    #[inline(always)]
    #[allow(unsafe_code)]
    fn local(&self) -> Option<&Local> {
        // SAFETY: the pointer is to this thread's `OWNED`, which clears it as it is dropped. That
        // is as the thread ends, so not during a method of this queue, and `&Local` is not `Send`.
        unsafe { LOCAL.get().as_ref() }.filter(|local| local.queue == self.id)
    }

    #[inline(always)]
    fn local_with_room(&self) -> Option<&Local> {
        self.local().filter(|local| local.deque.len() < DEQUE_LIMIT)
    }

    #[inline(always)]
    fn keep(&self, local: &Local, task: Task) {
        local.deque.push(task);
        fence(Ordering::SeqCst);
        self.work.notify();
    }

    fn take_oldest(&self, local: &Local) -> Option<Task> {
        // Every other turn at most, so that slow tasks leave the central line its share.
        if local.taken.get().is_multiple_of(2 * FAIR_EVERY) {
            let now = Instant::now();
            if now - local.unburied.get() >= UNBURY_EVERY {
                local.unburied.set(now);
                return self.steal(&local.victim);
            }
        }
        insist(|| self.central.steal())
    }

    fn search(&self, local: &Local) -> Option<Task> {
        self.take_batch(local).or_else(|| self.steal(&local.victim))
    }

    fn take_batch(&self, local: &Local) -> Option<Task> {
        let moving = self.seats[local.seat].deque.lock();
        let task = insist(|| self.central.steal_batch_with_limit_and_pop(&local.deque, BATCH))?;
        drop(moving);
        local.is_behind.set(local.deque.len() >= 16);
        if !local.deque.is_empty() {
            // A peer may have looked while the batch was on its way, and gone to sleep.
            fence(Ordering::SeqCst);
            self.work.notify();
        }
        Some(task)
    }

    /// Steals from the first deque after `victim` that has a task.
    fn steal(&self, victim: &Cell<usize>) -> Option<Task> {
        self.seats.iter().find_map(|_| {
            victim.set((victim.get() + 1) % self.seats.len());
            let stealer = &self.seats[victim.get()].stealer;
            if stealer.is_empty() { None } else { insist(|| stealer.steal()) }
        })
    }

    fn wait_for(
        &self,
        deadline: Option<Instant>,
        rest: &dyn ParkHooks,
        search: impl Fn() -> Option<Task>,
    ) -> Option<Result<Task, PopError>> {
        let attempt = || {
            let closed = self.closed.load(Ordering::Relaxed);
            search().map(Ok).or(closed.then_some(Err(PopError::Closed)))
        };
        self.work.wait_for(deadline, rest, attempt, || !self.is_empty())
    }
}

impl Queue for StealQueue {
    type Key = ();
    type Item = Task;
    type Output = Task;

    #[inline(always)]
    fn offer(&self, (): (), task: Task, wait: Wait) -> Result<Option<Ticket>, Refused<Task>> {
        match self.local_with_room() {
            // Admitted work, such as a serial executor's next turn, is no child: it waits in line.
            Some(local) if !wait.is_admitted() => self.keep(local, task),
            _ => {
                self.central.push(task);
                fence_after_rmw();
                self.work.notify();
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn offer_quickly<P>(&self, task: Task, permit: impl FnOnce() -> Option<P>) -> Result<P, Task> {
        let Some(local) = self.local_with_room() else { return Err(task) };
        let Some(permit) = permit() else { return Err(task) };
        self.keep(local, task);
        Ok(permit)
    }

    fn take(&self, wait: Wait) -> Result<Task, PopError> {
        let search = || insist(|| self.central.steal()).or_else(|| self.steal(&Cell::new(0)));
        self.wait_for(deadline_after(wait.limit(Duration::MAX)), &(), search)
            .unwrap_or(Err(wait.no_item()))
    }

    fn close(&self) {
        self.closed.store(true, Ordering::Relaxed);
        self.work.notify_all();
    }

    fn drain(&self) -> Vec<Task> {
        let mut tasks: Vec<_> = iter::from_fn(|| insist(|| self.central.steal())).collect();
        for seat in &self.seats {
            let _still = seat.deque.lock();
            tasks.extend(iter::from_fn(|| insist(|| seat.stealer.steal())));
        }
        tasks
    }

    fn len(&self) -> usize {
        self.central.len() + self.seats.iter().map(|seat| seat.stealer.len()).sum::<usize>()
    }

    fn is_empty(&self) -> bool {
        self.central.is_empty() && self.seats.iter().all(|seat| seat.stealer.is_empty())
    }

    fn seat(&self, seat: usize) {
        let local = Local {
            queue: self.id,
            seat,
            deque: self.seats[seat].deque.lock().take().expect("a seat has one worker"),
            taken: Cell::new(0),
            is_behind: Cell::new(false),
            victim: Cell::new(seat),
            unburied: Cell::new(Instant::now()),
        };
        OWNED.with(|owned| LOCAL.set(owned.get_or_init(|| local)));
    }

    #[inline(always)]
    fn serve_quickly(&self) -> Option<Task> {
        let local = self.local()?;
        local.taken.set(local.taken.get().wrapping_add(1));
        if local.is_fair_turn() { None } else { local.deque.pop() }
    }

    fn serve(&self, rest: &dyn ParkHooks) -> Option<Task> {
        let local = self.local().expect("a worker is seated before it serves");
        (local.is_fair_turn().then(|| self.take_oldest(local)).flatten())
            .or_else(|| local.deque.pop())
            .or_else(|| local.is_behind.get().then(|| self.search(local)).flatten())
            .or_else(|| self.wait_for(None, rest, || self.search(local))?.ok())
    }

    fn has_due(&self) -> Option<bool> {
        Some(!self.is_empty())
    }

    fn tidy(&self, spent: fn(&Task) -> bool) {
        let Some(local) = self.local() else { return };
        // A live task is out of sight for a moment, so its return is announced like a push.
        if let Some(live) = iter::from_fn(|| local.deque.pop()).find(|task| !spent(task)) {
            self.keep(local, live);
        }
    }
}

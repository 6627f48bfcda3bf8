//! The one list in which threads and futures wait for a condition.
//!
//! | the waiter | the notifier |
//! |---|---|
//! | [prepares](EventCount::prepare), which reads the epoch and sets a flag | makes the condition true |
//! | fence | fence |
//! | checks the condition | reads the flags, and goes on if one is set |
//! | registers and parks, unless the epoch has moved | advances the epoch, and wakes |
//!
//! One of the two fences comes first, so either the waiter sees the condition or the notifier sees
//! the waiter. Where a lock guards the condition and the waiter prepares under it, that lock does
//! the work of the notifier's fence.
//!
//! A waiter that has only prepared is not in the list. So it may run user code, such as a clock or
//! a destructor, and however long that blocks it takes no wake-up from a sleeper. Nothing runs
//! between registering and parking.
//!
//! While a woken thread has yet to run, no other thread is woken. A burst of pushes therefore costs
//! one system call and not one each, and many workers on few cores do not all wake to search. The
//! price is a duty: that thread stands for every notification that was skipped on its account, so it
//! must look whether there is more to do, and notify in its turn.
//!
//! A woken future may never be polled, so it cannot have that duty, and no thread may depend on it.
//! Each notification therefore wakes a future as well as a thread, none is skipped while a future is
//! in the list, and whoever makes the condition true for several waiters
//! [notifies as many](EventCount::notify_many).

use std::collections::BTreeMap;
use std::mem;
use std::task::Waker;
use std::time::Duration;

use crate::internal::sync::{
    self, AtomicU64, Mutex, MutexGuard, Ordering, Thread, fence_after_rmw,
};
use crate::internal::unwind::ignore_panic;

/// A waiter has prepared in this epoch.
const PREPARED: u64 = 1;
/// The list has a future, or it has a thread and no woken thread has yet to run.
const SLEEPING: u64 = 2;
const EPOCH: u64 = 4;

/// A place where threads and futures wait until a condition may have become true.
#[derive(Debug)]
pub struct EventCount {
    /// The epoch and the flags. All but `PREPARED` change under the lock. Relaxed throughout: it
    /// publishes nothing, and the fences above order it.
    state: AtomicU64,
    list: Mutex<List>,
    oldest_first: bool,
}

#[derive(Debug, Default)]
struct List {
    /// Both by order of arrival.
    threads: BTreeMap<u64, Thread>,
    futures: BTreeMap<u64, Waker>,
    arrivals: u64,
    /// The threads that have been woken and have yet to run.
    woken: usize,
}

fn wake(waker: Waker) {
    ignore_panic(|| waker.wake());
}

impl EventCount {
    /// Creates a list that wakes the latest sleeper first, whose cache is warmest. For consumers.
    pub fn latest_first() -> Self {
        Self { state: AtomicU64::new(0), list: Mutex::default(), oldest_first: false }
    }

    /// Creates a list that wakes the oldest sleeper first. For producers, each of which has an item
    /// of its own.
    pub fn oldest_first() -> Self {
        Self { oldest_first: true, ..Self::latest_first() }
    }

    /// Whether a notification would reach anybody.
    #[inline]
    pub(crate) fn has_waiters(&self) -> bool {
        !self.state.load(Ordering::Relaxed).is_multiple_of(EPOCH)
    }

    /// Wakes one future, and one thread unless one is on its way already. The caller has fenced, or
    /// has held the lock that waiters prepare under. It holds no lock now: a waker is user code.
    #[inline]
    pub fn notify(&self) {
        if self.has_waiters() {
            self.wake_one();
        }
    }

    /// As `count` calls of [`notify`](Self::notify).
    #[inline]
    pub fn notify_many(&self, count: usize) {
        (0..count).take_while(|_| self.has_waiters()).for_each(|_| self.wake_one());
    }

    #[cold]
    fn wake_one(&self) {
        let mut list = self.list.lock();
        let (thread, future) = list.take_next(self.oldest_first);
        self.advance(&list);
        drop(list);
        thread.iter().for_each(Thread::unpark);
        future.into_iter().for_each(wake);
    }

    /// Wakes every sleeper. It needs no fence, since it always advances the epoch.
    pub fn notify_all(&self) {
        let mut list = self.list.lock();
        let (threads, futures) = (mem::take(&mut list.threads), mem::take(&mut list.futures));
        list.woken += threads.len();
        self.advance(&list);
        drop(list);
        threads.values().for_each(Thread::unpark);
        futures.into_values().for_each(wake);
    }

    /// Starts the next epoch, so that whoever has prepared checks again.
    fn advance(&self, list: &List) {
        let next = (self.state.load(Ordering::Relaxed) / EPOCH + 1) * EPOCH;
        // Release: pairs with the acquire in `prepare`, for a notifier that has not fenced.
        self.state.swap(next | list.flag(), Ordering::Release);
    }

    /// Brings `SLEEPING` up to date, and fences.
    fn publish(&self, list: &List) {
        match list.flag() {
            SLEEPING => self.state.fetch_or(SLEEPING, Ordering::Relaxed),
            _ => self.state.fetch_and(!SLEEPING, Ordering::Relaxed),
        };
        fence_after_rmw();
    }

    /// Begins a wait. The caller then checks its condition once more, and may just drop the result.
    pub fn prepare(&self) -> Prepared<'_> {
        // Acquire: see `advance`.
        let epoch = self.state.fetch_or(PREPARED, Ordering::Acquire) / EPOCH;
        // Pairs with the notifier's fence: see the top of this file.
        fence_after_rmw();
        Prepared { event: self, epoch }
    }
}

impl List {
    fn flag(&self) -> u64 {
        let wants_thread = self.woken == 0 && !self.threads.is_empty();
        if wants_thread || !self.futures.is_empty() { SLEEPING } else { 0 }
    }

    fn next_id(&mut self) -> u64 {
        self.arrivals += 1;
        self.arrivals
    }

    /// Takes out the thread and the future to wake.
    fn take_next(&mut self, oldest_first: bool) -> (Option<Thread>, Option<Waker>) {
        fn take<T>(sleepers: &mut BTreeMap<u64, T>, oldest: bool) -> Option<T> {
            if oldest { sleepers.pop_first() } else { sleepers.pop_last() }.map(|(_, next)| next)
        }
        let thread = if self.woken == 0 { take(&mut self.threads, oldest_first) } else { None };
        if thread.is_some() {
            self.woken += 1;
        }
        (thread, take(&mut self.futures, oldest_first))
    }
}

/// A wait that has begun, and that any later notification ends.
#[derive(Debug)]
#[must_use]
pub struct Prepared<'a> {
    event: &'a EventCount,
    epoch: u64,
}

impl<'a> Prepared<'a> {
    /// Locks the list, unless there has been a notification.
    fn lock(&self) -> Option<MutexGuard<'a, List>> {
        let list = self.event.list.lock();
        (self.event.state.load(Ordering::Relaxed) / EPOCH == self.epoch).then_some(list)
    }

    /// Parks until woken, or for `limit`; it may return early. If it returns true the thread was
    /// woken, and must pass on what it leaves undone.
    pub fn park(self, limit: Option<Duration>) -> bool {
        if limit == Some(Duration::ZERO) {
            return false;
        }
        let thread = sync::current();
        let Some(mut list) = self.lock() else { return false };
        let id = list.next_id();
        list.threads.insert(id, thread);
        self.event.publish(&list);
        drop(list);
        limit.map_or_else(sync::park, sync::park_timeout);
        let mut list = self.event.list.lock();
        let was_woken = list.threads.remove(&id).is_none();
        // Not `-= usize::from(was_woken)`, which rustc 1.95 can miscompile (rust-lang/rust#158206).
        if was_woken {
            list.woken -= 1;
        }
        self.event.publish(&list);
        was_woken
    }

    /// Registers `waker` in `place`, unless there has been a notification. A future that has been in
    /// this list before keeps its turn, so a wake-up that came to nothing does not set it back.
    pub(super) fn listen(self, place: &mut Option<Listener<'a>>, waker: &Waker) -> bool {
        drop(place.take_if(|listener| !std::ptr::eq(listener.event, self.event)));
        let waker = waker.clone();
        let Some(mut list) = self.lock() else { return false };
        let listener = place.get_or_insert_with(|| Listener {
            event: self.event,
            id: list.next_id(),
            standing: Standing::Out,
        });
        listener.standing = Standing::Listed;
        let replaced = list.futures.insert(listener.id, waker);
        self.event.publish(&list);
        drop(list);
        drop(replaced);
        true
    }
}

/// A future's place in the list. Dropping it passes on a wake-up that it has had.
pub(super) struct Listener<'a> {
    event: &'a EventCount,
    id: u64,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// It is in the list, unless it has been woken since it last looked.
    Listed,
    /// It has had a wake-up, and has neither used it nor registered again.
    Woken,
    Out,
}

impl Listener<'_> {
    /// Leaves the list, and notes whether it had been woken.
    pub(super) fn leave(&mut self) {
        if self.standing == Standing::Listed {
            let mut list = self.event.list.lock();
            let waker = list.futures.remove(&self.id);
            self.event.publish(&list);
            drop(list);
            self.standing = if waker.is_none() { Standing::Woken } else { Standing::Out };
        }
    }

    /// Leaves the list. If it returns true the future was woken, and the caller must pass on what
    /// it leaves undone.
    pub(super) fn take_wake_up(&mut self) -> bool {
        self.leave();
        mem::replace(&mut self.standing, Standing::Out) == Standing::Woken
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        if self.take_wake_up() {
            self.event.notify();
        }
    }
}

#[cfg(all(test, not(shiftwork_loom)))]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::AtomicUsize;
    use std::task::Wake;

    use super::*;
    use crate::Waiter;

    #[derive(Default)]
    struct Wakes(AtomicUsize);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn listener(event: &EventCount) -> (Waiter<'_>, impl Fn() -> usize) {
        let wakes = Arc::new(Wakes::default());
        let mut waiter = Waiter::default();
        assert!(event.prepare().listen_with(&mut waiter, &Arc::clone(&wakes).into()));
        (waiter, move || wakes.0.load(Ordering::Relaxed))
    }

    #[test]
    fn a_woken_future_that_is_never_polled_suppresses_no_wake_up() {
        let event = EventCount::oldest_first();
        let [(_first, first), (_second, second)] = [(); 2].map(|()| listener(&event));
        event.notify();
        assert_eq!([first(), second()], [1, 0]);
        event.notify();
        assert_eq!([first(), second()], [1, 1]);
    }

    #[test]
    fn a_dropped_future_passes_on_its_wake_up_only_if_it_had_one() {
        let event = EventCount::oldest_first();
        let [(woken, _), (idle, _), (_last, last)] = [(); 3].map(|()| listener(&event));
        event.notify();
        drop(idle);
        assert_eq!(last(), 0);
        drop(woken);
        assert_eq!(last(), 1);
    }

    #[test]
    fn a_waiter_that_has_only_prepared_takes_no_wake_up_and_misses_none() {
        let event = EventCount::latest_first();
        let (_asleep, wakes) = listener(&event);
        let prepared = event.prepare();
        event.notify();
        assert_eq!(wakes(), 1);
        assert!(!prepared.listen_with(&mut Waiter::default(), Waker::noop()));
    }
}

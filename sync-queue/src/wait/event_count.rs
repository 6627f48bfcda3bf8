//! The one list in which threads and futures wait for a condition.
//!
//! | the waiter | the notifier |
//! |---|---|
//! | [prepares](EventCount::prepare), which reads the epoch and sets a flag | makes the condition true |
//! | fence | fence |
//! | checks the condition | reads the flags, and goes on if one is set |
//! | registers and parks, unless the epoch has moved | advances the epoch, and wakes one sleeper |
//!
//! One of the two fences comes first, so either the waiter sees the condition or the notifier sees
//! the waiter. Where a lock guards the condition and the waiter prepares under it, that lock does
//! the work of the notifier's fence.
//!
//! A waiter that has only prepared is not in the list. So it may run user code, such as a clock or
//! a destructor, and however long that blocks it takes no wake-up from a sleeper. Nothing runs
//! between registering and parking.
//!
//! While a woken thread has yet to run, nobody else is woken. A burst of pushes therefore costs one
//! system call and not one each, and many workers on few cores do not all wake to search. The price
//! is a duty: that thread stands for every notification that was skipped on its account, so it must
//! look whether there is more to do, and notify in its turn. A woken future may never be polled, so
//! it has no such effect.

use std::collections::BTreeMap;
use std::task::Waker;
use std::time::Duration;

use crate::internal::sync::{self, AtomicU64, Mutex, Ordering, Thread, fence_after_rmw};
use crate::internal::unwind::ignore_panic;

/// A waiter has prepared in this epoch.
const PREPARED: u64 = 1;
/// The list has a sleeper, and no woken thread has yet to run.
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
    /// By order of arrival.
    sleepers: BTreeMap<u64, Sleeper>,
    arrivals: u64,
    /// The threads that have been woken and have yet to run.
    woken: usize,
}

#[derive(Debug)]
enum Sleeper {
    Thread(Thread),
    Future(Waker),
}

impl Sleeper {
    fn is_thread(&self) -> bool {
        matches!(self, Self::Thread(_))
    }

    fn wake(self) {
        match self {
            Self::Thread(thread) => thread.unpark(),
            Self::Future(waker) => ignore_panic(|| waker.wake()),
        }
    }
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

    /// Wakes one sleeper, unless a thread is on its way already. The caller has fenced, or has held
    /// the lock that waiters prepare under. It holds no lock now, since a waker is user code.
    #[inline]
    pub fn notify(&self) {
        if !self.state.load(Ordering::Relaxed).is_multiple_of(EPOCH) {
            self.wake_one();
        }
    }

    #[cold]
    fn wake_one(&self) {
        let mut list = self.list.lock();
        let next = match list.woken {
            0 if self.oldest_first => list.sleepers.pop_first(),
            0 => list.sleepers.pop_last(),
            _ => None,
        };
        list.woken += next.iter().filter(|(_, sleeper)| sleeper.is_thread()).count();
        self.advance(&list);
        drop(list);
        if let Some((_, sleeper)) = next {
            sleeper.wake();
        }
    }

    /// Wakes every sleeper. It needs no fence, since it always advances the epoch.
    pub fn notify_all(&self) {
        let mut list = self.list.lock();
        let sleepers = std::mem::take(&mut list.sleepers);
        list.woken += sleepers.values().filter(|sleeper| sleeper.is_thread()).count();
        self.advance(&list);
        drop(list);
        sleepers.into_values().for_each(Sleeper::wake);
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
        if self.woken == 0 && !self.sleepers.is_empty() { SLEEPING } else { 0 }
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
    /// Joins the list, unless there has been a notification. A refused waker is dropped unlocked.
    fn register(&self, sleeper: Sleeper) -> Option<u64> {
        let mut list = self.event.list.lock();
        if self.event.state.load(Ordering::Relaxed) / EPOCH != self.epoch {
            drop(list);
            return None;
        }
        list.arrivals += 1;
        let id = list.arrivals;
        list.sleepers.insert(id, sleeper);
        self.event.publish(&list);
        Some(id)
    }

    /// Parks until woken, or for `limit`; it may return early. If it returns true the thread was
    /// woken, and must pass on what it leaves undone.
    pub fn park(self, limit: Option<Duration>) -> bool {
        if limit == Some(Duration::ZERO) {
            return false;
        }
        let Some(id) = self.register(Sleeper::Thread(sync::current())) else { return false };
        limit.map_or_else(sync::park, sync::park_timeout);
        let mut list = self.event.list.lock();
        let was_woken = list.sleepers.remove(&id).is_none();
        // Not `-= usize::from(was_woken)`, a form that rustc 1.95 can optimise away.
        if was_woken {
            list.woken -= 1;
        }
        self.event.publish(&list);
        was_woken
    }

    /// Registers `waker`. `None` means that there has been a notification: check again.
    pub fn listen(self, waker: &Waker) -> Option<Listener<'a>> {
        let id = self.register(Sleeper::Future(waker.clone()))?;
        Some(Listener { event: self.event, id: Some(id) })
    }
}

/// A future's place in the list. Dropping it passes on a wake-up that it has had.
#[derive(Debug)]
#[must_use]
pub struct Listener<'a> {
    event: &'a EventCount,
    id: Option<u64>,
}

impl Listener<'_> {
    /// Leaves the list, for a future that is about to check its condition. True if it was woken.
    pub fn leave(&mut self) -> bool {
        let Some(id) = self.id.take() else { return false };
        let mut list = self.event.list.lock();
        let waker = list.sleepers.remove(&id);
        self.event.publish(&list);
        drop(list);
        waker.is_none()
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        if self.leave() {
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

    #[derive(Default)]
    struct Wakes(AtomicUsize);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn listener(event: &EventCount) -> (Listener<'_>, impl Fn() -> usize) {
        let wakes = Arc::new(Wakes::default());
        let listener = event.prepare().listen(&Arc::clone(&wakes).into()).unwrap();
        (listener, move || wakes.0.load(Ordering::Relaxed))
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
        assert!(prepared.listen(Waker::noop()).is_none());
    }
}

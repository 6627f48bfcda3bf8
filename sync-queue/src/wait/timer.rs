//! The one thread that wakes futures at a time.
//!
//! It starts with the first [`Timer`] that is set, and ends once none has been set for [`LINGER`].
//! Both happen under the lock of the table, so a timer in the table always has a thread. Wakers are
//! cloned, woken and dropped outside that lock.

use std::collections::BTreeMap;
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::internal::sync::MODEL;
use crate::internal::unwind::ignore_panic;

/// How long the thread outlives the last timer, so that a run of short waits starts only one.
const LINGER: Duration = Duration::from_millis(100);

static TABLE: Mutex<Table> = Mutex::new(Table::new());
static CHANGED: Condvar = Condvar::new();

/// The time, and a serial number.
type Key = (Instant, u64);

struct Table {
    wakers: BTreeMap<Key, Waker>,
    serial: u64,
    /// The time by which the thread looks at the table again. `None` if there is no thread.
    next_look: Option<Instant>,
}

impl Table {
    const fn new() -> Self {
        Self { wakers: BTreeMap::new(), serial: 0, next_look: None }
    }

    /// Sees to it that a thread looks at the table by `time`. False if the system refuses one.
    fn look_by(&mut self, time: Instant, start: impl FnOnce() -> bool) -> bool {
        match self.next_look {
            Some(next) if next <= time => return true,
            Some(_) => _ = CHANGED.notify_one(),
            None if start() => {}
            None => return false,
        }
        self.next_look = Some(time);
        true
    }
}

fn start_thread() -> bool {
    std::thread::Builder::new().name("shiftwork-alarm".into()).spawn(run).is_ok()
}

fn run() {
    let (mut table, mut has_lingered) = (TABLE.lock(), false);
    loop {
        let now = Instant::now();
        let until = match table.wakers.first_entry() {
            Some(first) if first.key().0 <= now => {
                let waker = first.remove();
                MutexGuard::unlocked(&mut table, || ignore_panic(|| waker.wake()));
                has_lingered = false;
                continue;
            }
            Some(first) => first.key().0,
            None if has_lingered => break,
            None => now + LINGER,
        };
        let (was_empty, serial) = (table.wakers.is_empty(), table.serial);
        table.next_look = Some(until);
        CHANGED.wait_until(&mut table, until);
        has_lingered = was_empty && table.serial == serial;
    }
    table.next_look = None;
}

/// One wake-up at a real time. Dropping it cancels that.
#[derive(Debug, Default)]
pub(crate) struct Timer(Option<(Key, Waker)>);

impl Timer {
    /// Replaces the earlier setting. If the system refuses the thread it returns false, and the
    /// caller must wake the waker itself.
    #[must_use]
    pub(crate) fn set(&mut self, time: Instant, waker: &Waker) -> bool {
        let is_same = |((old, _), by): &(Key, Waker)| *old == time && by.will_wake(waker);
        // A model has no time, so a wait that needs a timer shows as a deadlock.
        if MODEL || self.0.as_ref().is_some_and(is_same) && Instant::now() < time {
            return true;
        }
        let (listed, kept) = (waker.clone(), waker.clone());
        let mut table = TABLE.lock();
        if !table.look_by(time, start_thread) {
            drop(table);
            return false;
        }
        table.serial += 1;
        let key = (time, table.serial);
        table.wakers.insert(key, listed);
        let old = self.0.replace((key, kept));
        let unlisted = old.as_ref().and_then(|(key, _)| table.wakers.remove(key));
        drop(table);
        drop((old, unlisted));
        true
    }

    #[inline]
    pub(crate) fn cancel(&mut self) {
        if let Some((key, _waker)) = self.0.take() {
            remove(key);
        }
    }
}

fn remove(key: Key) {
    let mut table = TABLE.lock();
    let waker = table.wakers.remove(&key);
    if table.wakers.is_empty() && table.next_look.is_some() {
        table.look_by(Instant::now() + LINGER, || false);
    }
    drop(table);
    drop(waker);
}

impl Drop for Timer {
    #[inline]
    fn drop(&mut self) {
        self.cancel();
    }
}

//! How other threads reach a loop.
//!
//! A thread first publishes its work where the loop will find it (a fiber to wake, a task in a
//! queue), and then notifies the loop. One word says what a notification must do:
//!
//! | state | meaning | a notification | the loop |
//! |---|---|---|---|
//! | `AWAKE` | no work since the loop last looked | sets `NOTIFIED` | sets `ASLEEP`, then sleeps |
//! | `ASLEEP` | the loop sleeps, or is about to | sets `NOTIFIED`, calls the waker | sets `AWAKE` |
//! | `NOTIFIED` | there may be work | leaves it | stays up; sets `AWAKE`, then looks |
//!
//! Every step is a read-modify-write of that word. So a notification either comes before the loop's
//! attempt to sleep, which then fails, or finds `ASLEEP`. A waker that is called just before the
//! sleep still ends it. Notifying a busy loop takes no system call, and a sleeping one takes one
//! for all notifiers together.

use shiftwork_sync_queue::internal::sync::{AtomicU8, Mutex, Ordering};

use crate::remote::RemoteFiber;

const AWAKE: u8 = 0;
const ASLEEP: u8 = 1;
const NOTIFIED: u8 = 2;

/// Ends the loop's present sleep, or else its next one.
pub(crate) trait LoopWaker {
    fn wake_loop(&self);
}

impl LoopWaker for mio::Waker {
    fn wake_loop(&self) {
        self.wake().expect("a fiber loop can no longer be woken");
    }
}

/// What another thread asks the loop to do for one of its fibers.
pub(crate) enum Message {
    /// A future of the fiber with this id has been woken.
    Poll(u64),
    /// The handle has requests.
    Remote(RemoteFiber),
}

pub(crate) struct Inbox<B = mio::Waker, M = Message> {
    state: AtomicU8,
    messages: Mutex<Vec<M>>,
    waker: B,
}

impl<B: LoopWaker, M> Inbox<B, M> {
    pub(crate) fn new(waker: B) -> Self {
        Self { state: AtomicU8::new(AWAKE), messages: Mutex::default(), waker }
    }

    /// Notifies the loop that there is work.
    #[inline]
    pub(crate) fn notify(&self) {
        // Release: pairs with the acquire in `take_messages`, and publishes the work.
        if self.state.swap(NOTIFIED, Ordering::Release) == ASLEEP {
            self.waker.wake_loop();
        }
    }

    /// Leaves `message` for the loop, and notifies it.
    pub(crate) fn post(&self, message: M) {
        self.messages.lock().push(message);
        self.notify();
    }

    /// Calls `sleep` unless a notification is pending, and returns whether it did.
    pub(crate) fn sleep_unless_notified(&self, sleep: impl FnOnce()) -> bool {
        // Relaxed: neither step reads any work. That is left to `take_messages`.
        let step = |from, to| {
            self.state.compare_exchange(from, to, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        };
        let may_sleep = step(AWAKE, ASLEEP);
        if may_sleep {
            sleep();
            step(ASLEEP, AWAKE);
        }
        may_sleep
    }

    /// Clears the notification, and returns the messages. The caller must look at its other
    /// sources of work before it sleeps again.
    #[inline]
    pub(crate) fn take_messages(&self) -> Vec<M> {
        // Relaxed: a notification that is missed here fails the next attempt to sleep.
        if self.state.load(Ordering::Relaxed) != NOTIFIED {
            return Vec::new();
        }
        // Acquire: pairs with the release in every notification since the last clearing.
        self.state.swap(AWAKE, Ordering::Acquire);
        std::mem::take(&mut self.messages.lock())
    }
}

#[cfg(all(test, shiftwork_loom))]
mod model {
    use loom::sync::Arc;
    use loom::thread;
    use shiftwork_sync_queue::internal::sync::{AtomicBool, Thread, current, explore, park};

    use super::*;

    impl LoopWaker for Thread {
        fn wake_loop(&self) {
            self.unpark();
        }
    }

    /// The loop's side, in the order of `Runtime` and its callers.
    fn run_until(inbox: &Inbox<Thread, usize>, mut done: impl FnMut(Vec<usize>) -> bool) {
        while !done(inbox.take_messages()) {
            if !inbox.sleep_unless_notified(park) {
                thread::yield_now();
            }
        }
    }

    #[test]
    fn no_wake_is_lost_or_doubled() {
        explore(3, || {
            let inbox = Arc::new(Inbox::new(current()));
            for slot in [1, 2] {
                let inbox = Arc::clone(&inbox);
                thread::spawn(move || inbox.post(slot));
            }
            let mut woken = Vec::new();
            run_until(&inbox, |slots| {
                woken.extend(slots);
                woken.len() >= 2
            });
            woken.sort_unstable();
            assert_eq!(woken, [1, 2]);
        });
    }

    /// Relaxed flags stand for a task and a close, so that only the inbox can publish them.
    #[test]
    fn work_published_before_a_notification_is_seen_before_the_next_sleep() {
        explore(3, || {
            let inbox = Arc::new(Inbox::new(current()));
            let flags = Arc::new([AtomicBool::new(false), AtomicBool::new(false)]);
            for index in 0..2 {
                let (inbox, flags) = (Arc::clone(&inbox), Arc::clone(&flags));
                thread::spawn(move || {
                    flags[index].store(true, Ordering::Relaxed);
                    inbox.notify();
                });
            }
            run_until(&inbox, |_| flags.iter().all(|item| item.load(Ordering::Relaxed)));
        });
    }
}

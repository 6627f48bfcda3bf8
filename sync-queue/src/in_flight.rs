//! How a discipline hears that an item has finished.
//!
//! An item may finish on any thread, even after its queue is gone, so its token is left in a list of
//! its own. Whoever next takes the queue's lock delivers it. Consumers are woken for it only if the
//! discipline is holding items back, which it notes under the same lock as guards the tokens.

use std::fmt;
use std::sync::Arc;

use crate::internal::sync::{AtomicBool, Mutex, Ordering};
use crate::wait::event_count::EventCount;

/// Stands for an item that has left its queue and not yet finished. Dropping it, on any thread,
/// tells the queue's [`Discipline::finish`](crate::Discipline::finish).
///
/// Bind it to a name for as long as the work lasts: `let (item, _) = queue.pop()?` drops it at once.
///
/// A discipline that runs one item at a time:
///
/// ```
/// use shiftwork_sync_queue::{Context, Discipline, InFlight, Pop, SyncQueue, Ticket};
///
/// #[derive(Default)]
/// struct OneAtATime {
///     items: Vec<char>,
///     is_busy: bool,
/// }
///
/// impl Discipline for OneAtATime {
///     type Key = ();
///     type Item = char;
///     type Output = (char, InFlight);
///
///     fn pop(&mut self, cx: &mut Context<char>) -> Pop<(char, InFlight)> {
///         if self.is_busy && !self.is_empty() {
///             return Pop::Blocked;
///         }
///         let Some(item) = self.items.pop() else { return Pop::Empty };
///         self.is_busy = true;
///         Pop::Ready((item, cx.in_flight(0)))
///     }
///
///     fn finish(&mut self, _token: usize, _: &mut Context<char>) {
///         self.is_busy = false;
///     }
/// #   fn push(&mut self, (): (), item: char, _: &mut Context<char>) -> Option<Ticket> {
/// #       self.items.push(item);
/// #       None
/// #   }
/// #   fn len(&self) -> usize { self.items.len() }
/// #   fn drain(&mut self) -> Vec<char> { std::mem::take(&mut self.items) }
///     // `push`, `len` and `drain` are as for any discipline.
/// }
///
/// let queue = SyncQueue::new(OneAtATime::default());
/// queue.push_batch([((), 'a'), ((), 'b')])?;
/// let (_, first) = queue.pop()?;
/// assert!(queue.try_pop().is_err());
/// drop(first);
/// assert!(queue.try_pop().is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping this says that the item has finished"]
pub struct InFlight {
    pub(crate) finished: Option<Arc<Finished>>,
    pub(crate) token: usize,
}

impl InFlight {
    /// The number that the discipline gave it. Whoever drives a discipline without a queue passes
    /// this to [`finish`](crate::Discipline::finish).
    ///
    /// ```
    /// use shiftwork_sync_queue::{Context, Discipline, Fifo, InFlightLimit, Pop};
    ///
    /// let (mut order, mut cx) = (InFlightLimit::new(Fifo::new(), 1), Context::new());
    /// order.push(().into(), "first", &mut cx);
    /// order.push(().into(), "second", &mut cx);
    /// let Pop::Ready((_, first)) = order.pop(&mut cx) else { panic!() };
    /// assert!(matches!(order.pop(&mut cx), Pop::Blocked));
    /// order.finish(first.token(), &mut cx);
    /// assert!(matches!(order.pop(&mut cx), Pop::Ready(("second", _))));
    /// ```
    #[must_use]
    pub fn token(&self) -> usize {
        self.token
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        if let Some(finished) = &self.finished {
            finished.push(self.token);
        }
    }
}

impl fmt::Debug for InFlight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InFlight").field("token", &self.token).finish()
    }
}

/// The tokens of one queue that have yet to be delivered.
pub(crate) struct Finished {
    /// Whether there is a token. Relaxed: written under the lock, and a stale answer is corrected
    /// by `request_wake`.
    is_pending: AtomicBool,
    state: Mutex<State>,
    threads: [Arc<EventCount>; 2],
    futures: Arc<EventCount>,
}

#[derive(Default)]
struct State {
    tokens: Vec<usize>,
    wakes_consumers: bool,
}

impl Finished {
    pub(crate) fn new(threads: [Arc<EventCount>; 2], futures: Arc<EventCount>) -> Self {
        Self { is_pending: AtomicBool::new(false), state: Mutex::default(), threads, futures }
    }

    fn push(&self, token: usize) {
        let mut state = self.state.lock();
        state.tokens.push(token);
        self.is_pending.store(true, Ordering::Relaxed);
        let wakes_consumers = std::mem::take(&mut state.wakes_consumers);
        drop(state);
        if wakes_consumers {
            self.threads.iter().for_each(|threads| threads.notify());
            // All, since the next token wakes nobody unless one of them has been polled.
            if self.futures.has_waiters() {
                self.futures.notify_all();
            }
        }
    }

    #[inline]
    pub(crate) fn is_pending(&self) -> bool {
        self.is_pending.load(Ordering::Relaxed)
    }

    /// Moves the tokens to the end of `into`, in order of finishing.
    pub(crate) fn take(&self, into: &mut impl Extend<usize>) {
        let mut state = self.state.lock();
        into.extend(state.tokens.drain(..));
        self.is_pending.store(false, Ordering::Relaxed);
    }

    /// Asks that the next token wake the consumers. False if there is one already.
    pub(crate) fn request_wake(&self) -> bool {
        let mut state = self.state.lock();
        state.wakes_consumers = true;
        state.tokens.is_empty()
    }

    /// Takes back that request.
    pub(crate) fn cancel_wake(&self) {
        self.state.lock().wakes_consumers = false;
    }
}

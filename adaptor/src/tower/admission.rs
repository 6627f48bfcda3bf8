//! A request's wait for a place in flight.
//!
//! There is no thread. Whoever makes a start possible, by pushing a request or by giving up a place,
//! then pops all that can start and hands each its receipt. Each does so after its own change to the
//! queue, so no start is missed. A request that has gone by then is passed over in the same loop.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::time::Instant;

use shiftwork_scheduler::{Backend, DeadlineQueue, Receipt, Ticket, Waiter};

use crate::{Deadline, Reason};

pub(super) type Requests = DeadlineQueue<Arc<Slot>>;

/// Where a queued request hears its answer.
pub(super) struct Slot(Mutex<State>);

enum State {
    Waiting(Option<Waker>),
    Answered(Result<Receipt, Reason>),
    /// The request wants no answer.
    Gone,
}

impl Slot {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn answer(&self, answer: Result<Receipt, Reason>) {
        let mut state = self.lock();
        let State::Waiting(waker) = &mut *state else { return };
        let waker = waker.take();
        *state = State::Answered(answer);
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }

    fn poll(&self, waker: &Waker) -> Poll<Result<Receipt, Reason>> {
        let waiting = State::Waiting(Some(waker.clone()));
        let before = mem::replace(&mut *self.lock(), waiting);
        match before {
            State::Answered(answer) => Poll::Ready(answer),
            _ => Poll::Pending,
        }
    }
}

fn start_all(requests: &Requests) {
    while let Ok((slot, receipt)) = requests.try_pop() {
        slot.answer(Ok(receipt));
    }
}

/// One request's way from its call to its end. Dropping it frees whatever place it has.
pub(super) struct Admission {
    requests: Arc<Requests>,
    stage: Stage,
    /// When it is too late to start.
    expiry: Option<Instant>,
    alarm: Waiter<'static>,
}

enum Stage {
    New(Deadline),
    Queued(Arc<Slot>, Ticket),
    InFlight(Receipt),
    Ended,
}

impl Admission {
    /// The deadline counts from now, but the request is queued only when it is first polled.
    pub(super) fn new(requests: Arc<Requests>, terms: Deadline) -> Self {
        let terms = requests.key_as_of(terms, requests.now());
        let expiry = requests.expiry(&terms);
        Self { requests, stage: Stage::New(terms), expiry, alarm: Waiter::default() }
    }

    /// Ready for as long as the request has a place and the time to use it.
    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<Result<(), Reason>> {
        if let Stage::New(terms) = self.stage {
            let slot = Arc::new(Slot(Mutex::new(State::Waiting(None))));
            let pushed = self.requests.try_push(terms, Arc::clone(&slot));
            self.stage = Stage::Queued(slot, pushed.map_err(|refused| refused.reason())?);
            start_all(&self.requests);
        }
        if let Stage::Queued(slot, _) = &self.stage {
            if self.has_expired() {
                self.requests.expire();
            }
            let Poll::Ready(answer) = slot.poll(waker) else {
                self.wake_at_expiry(waker);
                return Poll::Pending;
            };
            self.stage = Stage::Ended;
            let receipt = answer?;
            (self.expiry, self.stage) = (receipt.expiry(), Stage::InFlight(receipt));
        }
        if self.has_expired() {
            self.end(Receipt::expire);
            return Poll::Ready(Err(Reason::TooLate));
        }
        Poll::Ready(Ok(()))
    }

    fn has_expired(&self) -> bool {
        self.expiry.is_some_and(|expiry| expiry <= self.requests.now())
    }

    pub(super) fn wake_at_expiry(&mut self, waker: &Waker) {
        if let Some(expiry) = self.expiry {
            self.alarm.wake_at(expiry, waker);
        }
    }

    /// Follows the call of the inner service, after which the request is not dropped for being late.
    pub(super) fn cancel_alarm(&mut self) {
        self.alarm = Waiter::default();
    }

    /// Gives up the request's place, in the queue or in flight. In the second case `count` says how.
    pub(super) fn end(&mut self, count: impl FnOnce(Receipt)) {
        self.cancel_alarm();
        match mem::replace(&mut self.stage, Stage::Ended) {
            Stage::New(_) | Stage::Ended => return,
            Stage::InFlight(receipt) => count(receipt),
            Stage::Queued(slot, ticket) => {
                self.requests.remove(ticket);
                // It may hold a receipt by now.
                let unread = mem::replace(&mut *slot.lock(), State::Gone);
                drop(unread);
            }
        }
        start_all(&self.requests);
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.end(drop);
    }
}

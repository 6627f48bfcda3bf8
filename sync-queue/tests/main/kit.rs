//! The kit passes what is sound, fails what is broken, and names the promise.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex};
use std::task::{Poll, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::watchdog::message_of;
use shiftwork_sync_queue::testkit::{check_discipline, check_queue};
use shiftwork_sync_queue::{
    Backend, Context, Discipline, FifoQueue, KeepTimers, ParkHooks, Pop, PopError, Queue, Reason,
    Refused, Ticket, Wait, Waiter,
};

const CAPACITY: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
enum QueueFault {
    LosesAnItemAtClose,
    OfferWakesNobody,
    RoomWakesNobody,
    CloseWakesNobody,
    HoldsOneTooMany,
    GivesUpEarly,
}

/// The textbook queue, with only the required methods.
struct Textbook {
    fault: Option<QueueFault>,
    state: Mutex<(VecDeque<usize>, bool)>,
    changed: Condvar,
}

impl Textbook {
    fn check(fault: Option<QueueFault>) {
        let make = || Self { fault, state: Mutex::default(), changed: Condvar::new() };
        check_queue(make, |_| (), |_, item| item);
    }

    fn has(&self, fault: QueueFault) -> bool {
        self.fault == Some(fault)
    }

    fn wake_unless(&self, fault: QueueFault) {
        if !self.has(fault) {
            self.changed.notify_all();
        }
    }
}

impl Queue for Textbook {
    type Key = ();
    type Item = usize;
    type Output = usize;

    fn offer(&self, (): (), item: usize, wait: Wait) -> Result<Option<Ticket>, Refused<usize>> {
        let capacity = CAPACITY + usize::from(self.has(QueueFault::HoldsOneTooMany));
        let limit = wait.limit(Duration::MAX);
        let blocked = |state: &mut (VecDeque<_>, bool)| !state.1 && state.0.len() == capacity;
        let (mut state, _) =
            self.changed.wait_timeout_while(self.state.lock().unwrap(), limit, blocked).unwrap();
        if state.1 {
            return Err(Refused::new(item, Reason::Closed));
        }
        if blocked(&mut state) {
            let reason = if limit.is_zero() { Reason::Full } else { Reason::TimedOut };
            return Err(Refused::new(item, reason));
        }
        state.0.push_back(item);
        self.wake_unless(QueueFault::OfferWakesNobody);
        Ok(None)
    }

    fn take(&self, wait: Wait) -> Result<usize, PopError> {
        if self.has(QueueFault::GivesUpEarly) && wait != Wait::NONE {
            return Err(PopError::TimedOut);
        }
        let limit = wait.limit(Duration::MAX);
        let blocked = |state: &mut (VecDeque<_>, bool)| !state.1 && state.0.is_empty();
        let (mut state, _) =
            self.changed.wait_timeout_while(self.state.lock().unwrap(), limit, blocked).unwrap();
        match state.0.pop_front() {
            Some(item) => {
                self.wake_unless(QueueFault::RoomWakesNobody);
                Ok(item)
            }
            None if state.1 => Err(PopError::Closed),
            None if limit.is_zero() => Err(PopError::Empty),
            None => Err(PopError::TimedOut),
        }
    }

    fn close(&self) {
        let mut state = self.state.lock().unwrap();
        state.1 = true;
        if self.has(QueueFault::LosesAnItemAtClose) {
            state.0.pop_back();
        }
        self.wake_unless(QueueFault::CloseWakesNobody);
    }

    fn drain(&self) -> Vec<usize> {
        let mut state = self.state.lock().unwrap();
        self.changed.notify_all();
        state.0.drain(..).collect()
    }

    fn len(&self) -> usize {
        self.state.lock().unwrap().0.len()
    }

    fn capacity(&self) -> Option<usize> {
        Some(CAPACITY)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum BackendFault {
    NothingIsDueOnceClosed,
    NeverEndsASleep,
    RegistersBeforeTheHook,
    LeavesLocalItemsUncounted,
    KeepsLocalItemsFromThieves,
    StoresWithoutAsking,
    PurgesLiveItems,
    ShutdownWakesNobody,
    ShutdownDropsTheBacklog,
    ForgetsAnAwaitedItem,
    ForgetsAwaitedRoom,
}

/// A sound queue, with a backend of its own.
struct Wrapper {
    fault: Option<BackendFault>,
    items: FifoQueue<usize>,
    /// Used only by the faults that store items locally.
    local: Mutex<Vec<usize>>,
    /// Used only by the fault that parks for itself.
    sleepers: Mutex<Vec<Thread>>,
}

impl Wrapper {
    fn check(fault: Option<BackendFault>) {
        let make = || {
            let (local, sleepers) = Default::default();
            Self { fault, items: FifoQueue::bounded(CAPACITY), local, sleepers }
        };
        check_queue(make, |_| (), |_, item| item);
    }

    fn inner(&self) -> &dyn Backend<(), usize> {
        self.items.backend().unwrap()
    }
}

impl Queue for Wrapper {
    type Key = ();
    type Item = usize;
    type Output = usize;

    fn offer(&self, (): (), item: usize, wait: Wait) -> Result<Option<Ticket>, Refused<usize>> {
        let offered = self.items.offer((), item, wait);
        self.sleepers.lock().unwrap().pop().inspect(|sleeper| sleeper.unpark());
        offered
    }

    fn take(&self, wait: Wait) -> Result<usize, PopError> {
        self.items.take(wait)
    }

    fn close(&self) {
        self.items.close();
    }

    fn drain(&self) -> Vec<usize> {
        self.local.lock().unwrap().drain(..).chain(self.items.drain()).collect()
    }

    fn len(&self) -> usize {
        let is_counted = self.fault != Some(BackendFault::LeavesLocalItemsUncounted);
        self.items.len() + if is_counted { self.local.lock().unwrap().len() } else { 0 }
    }

    fn capacity(&self) -> Option<usize> {
        self.items.capacity()
    }

    fn backend(&self) -> Option<&dyn Backend<(), usize>> {
        Some(self)
    }
}

impl Backend<(), usize> for Wrapper {
    fn next(&self, worker: usize, hooks: &dyn ParkHooks) -> Option<usize> {
        let must_wait = self.items.is_empty() && !self.items.is_closed();
        match self.fault {
            Some(BackendFault::NeverEndsASleep) if must_wait => hooks.begin(),
            Some(BackendFault::RegistersBeforeTheHook) if must_wait => {
                self.sleepers.lock().unwrap().push(thread::current());
                hooks.begin();
                thread::park();
                hooks.end();
            }
            _ => return self.inner().next(worker, hooks),
        }
        self.items.pop().ok()
    }

    fn poll_item<'a>(&'a self, waiter: &mut Waiter<'a>, waker: &Waker) -> Poll<()> {
        let forgets = self.fault == Some(BackendFault::ForgetsAnAwaitedItem);
        self.inner().poll_item(waiter, if forgets { Waker::noop() } else { waker })
    }

    fn poll_room<'a>(
        &'a self,
        (): &(),
        waiter: &mut Waiter<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Reason>> {
        let forgets = self.fault == Some(BackendFault::ForgetsAwaitedRoom);
        self.inner().poll_room(&(), waiter, if forgets { Waker::noop() } else { waker })
    }

    fn has_due(&self) -> bool {
        let lies = self.fault == Some(BackendFault::NothingIsDueOnceClosed);
        !(self.is_empty() || lies && self.items.is_closed())
    }

    fn offer_local(&self, _: usize, (): &(), item: usize) -> Result<(), usize> {
        use BackendFault::{KeepsLocalItemsFromThieves, LeavesLocalItemsUncounted};
        if !matches!(self.fault, Some(LeavesLocalItemsUncounted | KeepsLocalItemsFromThieves)) {
            return Err(item);
        }
        self.local.lock().unwrap().push(item);
        Ok(())
    }

    fn offer_if(
        &self,
        (): &(),
        item: usize,
        _: &dyn Fn(usize, &usize) -> bool,
    ) -> Result<(), usize> {
        match self.fault {
            Some(BackendFault::StoresWithoutAsking) => {
                self.items.push(item).map_err(Refused::into_inner)
            }
            _ => Err(item),
        }
    }

    fn purge(&self, is_dead: &dyn Fn(&usize) -> bool) -> Vec<usize> {
        let takes_all = self.fault == Some(BackendFault::PurgesLiveItems);
        self.inner().purge(&|item| takes_all || is_dead(item))
    }

    fn begin_shutdown(&self, keep: KeepTimers) -> bool {
        if self.fault != Some(BackendFault::ShutdownWakesNobody) {
            self.inner().begin_shutdown(keep);
        }
        if self.fault == Some(BackendFault::ShutdownDropsTheBacklog) {
            self.items.drain();
        }
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum DisciplineFault {
    GivesAnItemTwice,
    DrainsOnlyOne,
    Miscounts,
    SaysEmptyWhileWaiting,
    NamesTooLateATime,
    NamesThePresent,
    ReusesTickets,
}

/// Holds each item back until its time, in arrival order.
struct Conveyor {
    fault: Option<DisciplineFault>,
    items: VecDeque<(Instant, Ticket, usize)>,
    first_ticket: Ticket,
}

impl Conveyor {
    fn check(fault: Option<DisciplineFault>) {
        let conveyor = Self { fault, items: VecDeque::new(), first_ticket: Ticket::unique() };
        check_discipline(conveyor, |_, now| now + Duration::from_millis(5), |_, item| item);
    }

    fn has(&self, fault: DisciplineFault) -> bool {
        self.fault == Some(fault)
    }
}

impl Discipline for Conveyor {
    type Key = Instant;
    type Item = usize;
    type Output = usize;

    fn push(&mut self, due: Instant, item: usize, _: &mut Context<usize>) -> Option<Ticket> {
        let reuse = self.has(DisciplineFault::ReusesTickets) && self.items.is_empty();
        let ticket = if reuse { self.first_ticket } else { Ticket::unique() };
        self.items.push_back((due, ticket, item));
        Some(ticket)
    }

    fn pop(&mut self, cx: &mut Context<usize>) -> Pop<usize> {
        let Some(&(due, _, item)) = self.items.front() else { return Pop::Empty };
        match self.fault {
            Some(DisciplineFault::GivesAnItemTwice) if due <= cx.now() => {
                cx.discard(item, Reason::Dropped);
                Pop::Ready(item)
            }
            _ if due <= cx.now() => self.items.pop_front().map(|(.., item)| item).into(),
            Some(DisciplineFault::SaysEmptyWhileWaiting) => Pop::Empty,
            Some(DisciplineFault::NamesTooLateATime) => Pop::Until(due + Duration::from_secs(1)),
            Some(DisciplineFault::NamesThePresent) => Pop::Until(cx.now()),
            _ => Pop::Until(due),
        }
    }

    fn len(&self) -> usize {
        self.items.len().min(if self.has(DisciplineFault::Miscounts) { 100 } else { usize::MAX })
    }

    fn drain(&mut self) -> Vec<usize> {
        let most = if self.has(DisciplineFault::DrainsOnlyOne) { 1 } else { usize::MAX };
        self.items.drain(..).map(|(.., item)| item).take(most).collect()
    }

    fn remove(&mut self, ticket: Ticket) -> Option<usize> {
        let place = self.items.iter().position(|entry| entry.1 == ticket)?;
        self.items.remove(place).map(|(.., item)| item)
    }
}

/// Runs them all at once, since each hang takes seconds to tell.
fn assert_each_fails<F: Copy + Send + std::fmt::Debug>(check: fn(Option<F>), cases: &[(F, &str)]) {
    thread::scope(|s| {
        let checks: Vec<_> =
            cases.iter().map(|&(fault, _)| s.spawn(move || check(Some(fault)))).collect();
        for (check, (fault, promise)) in checks.into_iter().zip(cases) {
            let failure = check.join().expect_err(&format!("{fault:?} passed"));
            let message = message_of(&*failure);
            assert!(message.contains(promise), "{fault:?} failed with: {message}");
        }
    });
}

#[test]
fn sound_implementations_pass() {
    Textbook::check(None);
    Wrapper::check(None);
    Conveyor::check(None);
}

#[test]
fn a_broken_queue_fails_by_the_promise_that_it_breaks() {
    let cases = [
        (QueueFault::LosesAnItemAtClose, "gives up all it holds\nitem 2 was lost"),
        (QueueFault::OfferWakesNobody, "an offer wakes a waiting consumer\nit hung"),
        (QueueFault::RoomWakesNobody, "new room wakes a waiting producer\nit hung"),
        (QueueFault::CloseWakesNobody, "close refuses every waiting producer\nit hung"),
        (QueueFault::HoldsOneTooMany, "a full queue gives the item back"),
        (QueueFault::GivesUpEarly, "only after the wait"),
    ];
    assert_each_fails(Textbook::check, &cases);
}

#[test]
fn a_broken_backend_fails_by_the_promise_that_it_breaks() {
    let cases = [
        (BackendFault::NothingIsDueOnceClosed, "hears of the end\nit claims to have no item"),
        (BackendFault::NeverEndsASleep, "no wake-up\na worker took an item in its sleep"),
        (BackendFault::RegistersBeforeTheHook, "swallows no wake-up\nit hung"),
        (BackendFault::LeavesLocalItemsUncounted, "and stolen\nit does not count them"),
        (BackendFault::KeepsLocalItemsFromThieves, "and stolen\nit hung"),
        (BackendFault::StoresWithoutAsking, "it did not do as it was told"),
        (BackendFault::PurgesLiveItems, "only what is dead\nit took out a live item"),
        (BackendFault::ShutdownWakesNobody, "keeps the backlog\nit hung"),
        (BackendFault::ShutdownDropsTheBacklog, "keeps the backlog"),
        (BackendFault::ForgetsAnAwaitedItem, "each item wakes a future"),
        (BackendFault::ForgetsAwaitedRoom, "each free place wakes a future"),
    ];
    assert_each_fails(Wrapper::check, &cases);
}

#[test]
fn a_broken_discipline_fails_by_the_promise_that_it_breaks() {
    let cases = [
        (DisciplineFault::GivesAnItemTwice, "left twice"),
        (DisciplineFault::DrainsOnlyOne, "`drain` left out"),
        (DisciplineFault::Miscounts, "`len` counts all the items held"),
        (DisciplineFault::SaysEmptyWhileWaiting, "only when, no item is held"),
        (DisciplineFault::NamesTooLateATime, "no item leaves before a time"),
        (DisciplineFault::NamesThePresent, "a time that is still to come"),
        (DisciplineFault::ReusesTickets, "a ticket removes its own item"),
    ];
    assert_each_fails(Conveyor::check, &cases);
}
